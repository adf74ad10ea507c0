"""A race costs no more than in proportion to its flavors. Work is counted in calls, never in time."""

import cProfile

import pytest

from queueing.scheduling.pass_state import PassState
from tests.support.queues import PREEMPTS, whole_queue
from tests.support.world import World

HOLD, PREFER = "HoldFirstAdmission", "TryPreferredFlavors"


def flavors(count):
    return [f"f{index}" for index in range(count)]


def workload(name, **fields):
    return {"name": name, "queue": "team", "requests": {"cpu": 1}, **fields}


def calls_of_a_race(count, mode=HOLD, checks=(), free=slice(None), victims=False):
    names = flavors(count)
    quotas = dict.fromkeys(names, 0) | dict.fromkeys(names[free], 5)
    world = World(whole_queue("team", quotas, mode=mode, checks=checks, **(PREEMPTS if victims else {})))
    for name in names if victims else ():
        world.submit_copies(workload(name, allowedFlavors=[name]), 5)
    with cProfile.Profile() as profile:
        world.submit_copies(workload("w", priority=1), 5)
        for name in (f"w-{index}" for index in range(5)):
            for check in checks:
                world.report(name, check, "Ready", flavor=names[-1])
            assert world[name].state == "Admitted"
            world.finish(name)
    return sum(each.callcount for each in profile.getstats())


@pytest.mark.parametrize("mode", [HOLD, PREFER])
@pytest.mark.parametrize(
    "case",
    [{}, {"checks": ["capacity"]}, {"free": slice(-1, None)}, {"victims": True}],
    ids=["no checks", "checks", "only the last is free", "victims"],
)
def test_sixteen_flavors_cost_at_most_eight_times_as_much_as_two(mode, case):
    calls_of_a_race(2, mode, **case)  # The first fills caches.

    assert calls_of_a_race(16, mode, **case) <= 8 * calls_of_a_race(2, mode, **case)


@pytest.mark.parametrize("mode", [HOLD, PREFER])
@pytest.mark.parametrize("cap", [None, 3])
@pytest.mark.parametrize("ageing", [None, {"intervalSeconds": 7, "step": 1, "maxPriority": 5}])
def test_a_reservation_that_joins_a_race_leaves_what_reconcile_would(monkeypatch, mode, cap, ageing):
    def play():
        *rest, queue, local = whole_queue("team", dict.fromkeys(flavors(5), 2), mode=mode, checks=["slow"], **PREEMPTS)
        rest[-1]["spec"]["timeoutSeconds"] = 60
        queue["spec"]["admissionChecksStrategy"]["admissionChecks"][0]["onFlavors"] = flavors(4)
        queue["spec"]["concurrentAdmissionPolicy"] |= {"maxReservedVariants": cap} if cap else {}
        queue["spec"] |= {"priorityAgeing": ageing} if ageing else {}
        world, states = World([*rest, queue, local]), []
        for name, priority in (("a", 0), ("b", 0), ("c", 0), ("d", 9)):
            world.submit_copies(workload(name, priority=priority), 2)
            states.append(dict(world.workloads))
            world.wait(25)
        return states, world.events, world.shapes

    joined = play()
    monkeypatch.setattr(PassState, "join_race", lambda self, head: False)

    assert joined == play()
