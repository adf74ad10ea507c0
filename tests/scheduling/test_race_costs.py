"""What a race costs on 16 flavors and on 2. Work is counted in calls, never in time.

`test_race_steps` has the races whose requests grow faster than their flavors.
"""

import cProfile
from contextlib import suppress
from functools import partial

import pytest

from queueing.model.errors import Conflict
from queueing.model.lifecycle import check_reports
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.scheduling.pass_state import PassState
from tests.support import quota_builders as build
from tests.support.queues import PREEMPTS, whole_queue
from tests.support.races import HOLD, PREFER, RACERS, ProductCalls, anywhere, flavors, report, workload, world_for
from tests.support.world import World


def calls_of_a_race(count, mode, on_nodes, reports=None, **case):
    world = world_for(names := flavors(count), mode, on_nodes, has_check=bool(reports), **case)
    with cProfile.Profile() as profile:
        world.submit_copies(workload("w", priority=1), len(RACERS))
        for state, flavor in reports(names) if reports else ():
            report(world, state, flavor)
        assert {world[name].state for name in RACERS} == {"Admitted"}
        with world.at_once():
            for name in RACERS:
                world.finish(name)
    return sum(each.callcount for each in profile.getstats())


def ready_after(verdict, names):
    return [*((verdict, name) for name in names[:-1] if verdict), ("Ready", names[-1])]


def ratio(*arguments, **case):
    calls_of_a_race(2, *arguments, **case)  # The first fills caches.
    return calls_of_a_race(16, *arguments, **case) / calls_of_a_race(2, *arguments, **case)


RACES = {
    "no checks": {},
    "checks": {"reports": partial(ready_after, None)},
    "all but the last are rejected": {"reports": partial(ready_after, "Rejected")},
    "only the last is free": {"free": slice(-1, None)},
    "victims": {"full": True, "preempts": True},
}


@anywhere
@pytest.mark.parametrize("mode", [HOLD, PREFER])
@pytest.mark.parametrize("race", RACES)
def test_sixteen_flavors_cost_at_most_eight_times_as_much_as_two(race, mode, on_nodes):
    assert ratio(mode, on_nodes, **RACES[race]) <= 8


@pytest.mark.parametrize("mode", [HOLD, PREFER])
@pytest.mark.parametrize("racers", [1, 50, 300])
def test_so_do_the_passes_alone_that_reserve_every_flavor_for_a_batch(racers, mode):
    def calls(count):
        world = World(whole_queue("team", dict.fromkeys(flavors(count), racers), mode=mode, checks=["capacity"]))
        world.auto = False
        world.submit_copies(workload("w"), racers)
        with ProductCalls() as counted:
            world.settle()
        assert sum(each.type == "QuotaReserved" for each in world.events) == racers * count
        return counted.count

    calls(2)  # The first fills caches.
    assert calls(16) <= 8 * calls(2)


@anywhere
def test_so_do_migrations_from_the_worst_flavor_through_each_to_the_best(on_nodes):
    assert ratio(PREFER, on_nodes, reports=lambda names: [("Ready", name) for name in reversed(names)]) <= 8


@anywhere
def test_retries_cost_little_more_than_in_proportion_to_their_reservations(on_nodes):
    reservations = (16 + 15) / (2 + 1)
    assert ratio(HOLD, on_nodes, reports=partial(ready_after, "Retry")) <= 1.15 * reservations


@anywhere
def test_a_release_plans_only_the_variants_of_the_flavor_that_it_frees(monkeypatch, on_nodes):
    world, planned, plan = world_for(flavors(16), PREFER, on_nodes, full=True), [], PassState.plan
    world.submit(workload("w"))
    monkeypatch.setattr(PassState, "plan", lambda *given: planned.append(given[1].variant.name) or plan(*given))

    for flavor in ("f9", "f6", "f3"):
        world.finish(f"{flavor}-0")

    assert (world.flavor("w"), planned) == ("f3", ["f9", "f6", "f3"])


@pytest.mark.parametrize("mode", [HOLD, PREFER])
def test_a_report_leaves_what_it_would_if_all_were_reconciled_first(monkeypatch, mode):
    def play():
        def configured(*checks, **spec):
            return [*(build.check(each, timeoutSeconds=60) for each in checks), *whole(checks=checks, **spec)[-2:]]

        whole = partial(whole_queue, "team", dict.fromkeys(flavors(4), 1), mode=mode)
        world, states = World(whole(checks=["a"])), []
        world.submit(workload("w"))
        world.auto = False
        for change, check, flavor in (
            (configured("a", "b"), "a", "f3"),
            (None, "b", "f2"),
            (configured("b"), "b", "f1"),
            (configured("b", stopPolicy="Hold"), "b", "f0"),
        ):
            if change:
                world.apply(change)
            with suppress(Conflict):
                world.report("w", check, "Ready", flavor=flavor)
            states.append((world["w"].variants, world["w"].due_at))
        return states, world.events

    def reconcile_in_full(journal, workload):
        workload.run.revision = None
        reconcile(journal, workload)

    quick = play()
    for name in ("catch_up", "reconcile"):
        monkeypatch.setattr(check_reports, name, reconcile_in_full)

    assert quick == play()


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
