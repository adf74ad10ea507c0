"""The examples in docs/concepts/scheduling.md that no other scenario runs."""

import pytest

from tests.support.quota_builders import Quota, cohort, configuration, job, queue
from tests.support.world import World


@pytest.mark.parametrize(("a", "b", "usable"), [(4, 6, 10), (Quota(4, borrow=1), 6, 5), (4, Quota(6, lend=2), 6)])
def test_limits_bound_what_a_queue_can_use(a, b, usable):
    world = World(queue("a", a, "all"), queue("b", b, "all"))
    world.submit_copies(job("w", 1, "a"), 12)
    assert len(world.admitted) == usable


def test_fair_sharing_divides_a_cohort_by_weight():
    world = World(configuration(fairSharing={}), cohort("all", quota=12))
    for name, weight in (("a", 1), ("b", 2)):
        world.apply(queue(name, 0, "all", reclaim="Any", weight=weight))
        world.submit_copies(job(name, 1, name), 12)
    assert [world.queues[name].usage["std/cpu"] for name in "ab"] == [4000, 8000]
