"""A new rule is one file. This one adds a limit on software licences, and touches nothing but the registry."""

from collections import Counter
from math import inf

import pytest

from queueing.scheduling.constraints import registry
from queueing.scheduling.constraints.base import Constraint
from queueing.scheduling.explain.blockers import Blocker
from queueing.scheduling.explain.workload import explain
from queueing.scheduling.plan import Refusal
from tests.support.quota_builders import job, queue
from tests.support.world import World

LICENCES = 3


class Licences(Constraint):
    """Every pod takes one of its scheduling group's licences."""

    def __init__(self, group, earlier=()):
        super().__init__(group)
        self.taken = Counter()

    def check(self, head, demand, promises):
        needed = pods_of(head.workload)
        free = LICENCES - self.taken.total() - sum(pods_of(each.workload) for each in promises)
        if needed <= free:
            return None
        message = f"It needs {needed} licences, and {free} are free."
        return Refusal(lambda visibility: Blocker("NoLicence", message), is_permanent=needed > LICENCES)

    def take(self, plan, has_preempted):
        self.taken[plan.head.workload.id] = pods_of(plan.head.workload)

    def refresh(self):
        holders, queues = self.group.holders, self.group.forest.queues.values()
        running = [each.workload for node in queues for each in (*holders.staying(node, inf), *holders.leaving[node])]
        self.taken = Counter({each.id: pods_of(each) for each in running})
        return False


def pods_of(workload):
    return sum(each.count for each in workload.pod_sets)


@pytest.fixture(autouse=True)
def licences(monkeypatch):
    monkeypatch.setattr(registry, "CONSTRAINTS", [Licences, *registry.CONSTRAINTS])


def explanation(world, name):
    workload = world[name]
    return explain(world.snapshot(world.catalog.scheduling_group_of(workload.cluster_queue)), workload, world.now)


def test_it_holds_work_back_until_its_share_is_given_back():
    world = World(queue("q", 99))
    world.submit(job("first", count=2), job("second", count=2), job("small"))
    assert world.admitted == ["first", "small"]

    world.finish("first")

    assert world.admitted == ["second", "small"]


def test_a_grant_takes_its_share_before_the_next_head_of_the_same_round():
    world = World(queue("left", 99, "all"), queue("right", 99, "all"))

    with world.at_once():
        world.submit(job("first", 1, "left", count=2), job("second", 1, "right", count=2))

    assert world.admitted == ["first"]


@pytest.mark.parametrize(("count", "hopeless"), [(2, False), (4, True)])
def test_its_refusal_is_explained_in_its_own_words(count, hopeless):
    world = World(queue("q", {"a": 99}))
    world.submit(job("first", count=2), job("second", count=count))

    found = explanation(world, "second")

    message = f"It needs {count} licences, and 1 are free."
    assert found.blockers == [Blocker("NoLicence", message, pod_set="main", flavor="a")]
    assert found.hopeless is hopeless


def test_it_leaves_free_what_another_constraint_has_promised():
    world = World(queue("q", 10, queueingStrategy="Backfill"))
    world.submit(job("long", 6, limit=100), job("large", 4, count=2), job("brief", limit=10))
    assert (world.admitted, [each.reason for each in explanation(world, "brief").blockers]) == (["long"], ["NoLicence"])

    world.finish("long")

    assert world.admitted == ["brief", "large"]
