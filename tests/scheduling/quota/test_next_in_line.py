"""Quota that its owner's waiting work is about to take is not lent first."""

import pytest

from tests.support import quota_builders as build
from tests.support.world import World


def after_a_finish(own, reclaim="Any", configuration=()):
    """The owner's quota of 6 comes free, while `own` of its workloads and six of a borrower wait."""
    world = World(
        [
            *build.queue("owner", {"a": 6}, "all", reclaim=reclaim),
            *build.queue("guest", {"a": 0}, "all"),
            *configuration,
        ]
    )
    world.submit(build.job("large", 6, "owner"))
    world.submit(*(build.job(f"guest-{index}", 1, "guest") for index in range(6)))
    world.submit(*(build.job(f"own-{index}", 1, "owner") for index in range(own)))
    world.finish("large")
    evicted = [each.name for each in world.events if each.type == "Evicted"]
    return sum(name.startswith("own") for name in world.admitted), len(world.admitted), evicted


FAIR = [{"apiVersion": "config.kueue.x-k8s.io/v1beta2", "kind": "Configuration", "fairSharing": {}}]


@pytest.mark.parametrize("configuration", [(), FAIR], ids=["classical", "fair"])
@pytest.mark.parametrize("own", [1, 2, 4, 6, 9])
def test_borrowers_get_only_what_the_owner_leaves(own, configuration):
    assert after_a_finish(own, configuration=configuration) == (min(own, 6), 6, [])


def test_an_owner_that_does_not_reclaim_takes_turns_with_borrowers_as_in_kueue():
    assert after_a_finish(6, reclaim="Never") == (3, 6, [])


@pytest.mark.parametrize("configuration", [(), FAIR], ids=["classical", "fair"])
def test_a_borrower_that_waits_for_the_owner_is_not_overtaken(configuration):
    world = World(
        build.queue("owner", {"a": 6}, "all", reclaim="Any"),
        build.queue("first", {"a": 0}, "all", weight=100),
        build.queue("second", {"a": 0}, "all"),
        build.queue("idle", {"a": 2}, "all"),
        *configuration,
    )
    world.submit(build.job("large", 8, "owner"), build.job("own", 1, "owner"))
    world.submit(build.job("high", 7, "first", priority=9), build.job("low", 2, "second"))

    world.finish("large")

    assert world.admitted == ["high", "own"]


def test_nobody_preempts_for_quota_that_a_borrower_ahead_of_it_is_about_to_get():
    world = World(
        build.queue("owner", {"a": 6}, "all", reclaim="Any"),
        build.queue("first", {"a": 0}, "all"),
        build.queue("second", {"a": 9}, "all", within="LowerPriority"),
        build.queue("idle", {"a": 2}, "all"),
    )
    world.submit(build.job("stays", 7, "second", priority=5), build.job("victim", 2, "second", grace=600))
    world.submit(build.job("large", 8, "owner"), build.job("own", 1, "owner"))
    world.submit(build.job("high", 7, "first", priority=9), build.job("low", 9, "second", priority=1))

    world.finish("large")

    assert world.admitted == ["high", "own", "stays", "victim"]
