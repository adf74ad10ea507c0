"""Admission checks on a plain workload."""

import pytest

from queueing.model.errors import Conflict
from tests.support.quota_builders import check, job, queue
from tests.support.world import World

BUDGET = {"budget": None}


def checked(quota=1, **spec):
    return World(check("budget", **spec), check("audit"), queue("q", quota, checks=BUDGET))


def test_a_reservation_needs_the_checks_of_the_flavors_that_it_holds():
    world = checked()
    world.apply(queue("q", {"x": 1, "y": 1}, checks={"budget": None, "audit": ["y"]}))
    world.submit(job("on-x"), job("on-y"))
    world.report("on-x", "budget", "Ready")
    world.report("on-y", "budget", "Ready")
    assert world.admitted == ["on-x"]
    world.report("on-y", "audit", "Ready")
    assert world.admitted == ["on-x", "on-y"]


@pytest.mark.parametrize("state", ["Ready", "Retry", "Rejected"])
@pytest.mark.parametrize(("name", "reported"), [("waiting", "budget"), ("leaving", "budget"), ("reserved", "audit")])
def test_a_report_that_does_not_count_is_refused_and_changes_nothing(name, reported, state):
    world = checked(2)
    world.submit(job("leaving", grace=30), job("reserved"), job("waiting"))
    world.report("leaving", "budget", "Ready")
    world.deactivate("leaving")
    before = world[name], len(world.events)
    with pytest.raises(Conflict):
        world.report(name, reported, state)
    assert (world[name], len(world.events)) == before


def test_after_a_retry_those_already_waiting_go_first():
    world = checked()
    world.submit(job("retried"), job("waiting", "500m"))
    world.report("retried", "budget", "Retry")
    assert world.names("QuotaReserved") == ["waiting"]


def test_the_queue_number_of_a_retry_lasts_until_the_next_grant():
    world = checked()
    world.submit(job("first"), job("second"))
    world.report("first", "budget", "Retry")
    world.report("second", "budget", "Retry")
    world.report("first", "budget", "Ready")
    world.requeue("first")
    assert world.names("QuotaReserved") == ["first"]


def test_a_retry_evicts_an_admitted_workload_and_resets_all_its_checks():
    world = checked()
    world.apply(queue("q", 1, checks={"budget": None, "audit": None}))
    world.submit(job("w"))
    world.report("w", "audit", "Ready")
    world.report("w", "budget", "Ready")
    world.report("w", "budget", "Retry")
    assert world.evictions() == [("w", "CheckRetry")]
    assert [each.state for each in world["w"].variants[0].checks.values()] == ["Pending", "Pending"]


def test_a_retry_with_a_delay_stays_out_of_the_line_that_long():
    world = checked()
    world.submit(job("w"))
    world.report("w", "budget", "Retry", retry_after_seconds=10)
    world.wait(9)
    assert world["w"].state == "Pending"
    world.wait(1)
    assert world["w"].state == "QuotaReserved"


@pytest.mark.parametrize(("delay", "back_after"), [(10, 30), (40, 40)])
def test_a_retry_delay_runs_alongside_the_grace_period(delay, back_after):
    world = checked()
    world.submit(job("w", grace=30))
    world.report("w", "budget", "Ready")
    world.report("w", "budget", "Retry", retry_after_seconds=delay)
    world.wait(back_after - 1)
    assert world["w"].state != "QuotaReserved"
    world.wait(1)
    assert world["w"].state == "QuotaReserved"


def test_a_rejected_workload_waits_in_its_old_place_once_activated():
    world = checked()
    world.submit(job("rejected"), job("second"), job("third"))
    world.report("rejected", "budget", "Rejected")
    assert (world["rejected"].state, world["rejected"].reason) == ("Inactive", "CheckRejected")
    world.activate("rejected")
    world.finish("second")
    assert world.names("QuotaReserved") == ["rejected"]


def test_a_check_that_does_not_answer_in_time_counts_as_retry():
    world = checked(timeoutSeconds=20)
    world.submit(job("slow"), job("next"))
    world.wait(19)
    assert world.names("QuotaReserved") == ["slow"]
    world.wait(1)
    assert (world.names("QuotaReserved"), world["slow"].reason) == (["next"], "CheckTimeout")


def test_a_check_that_has_answered_does_not_time_out():
    world = checked(timeoutSeconds=20)
    world.apply(queue("q", 1, checks={"budget": None, "audit": None}))
    world.submit(job("w"))
    world.report("w", "budget", "Ready")
    world.wait(100)
    assert "QuotaReleased" not in world.history("w")


def test_an_added_check_binds_reservations_but_not_admitted_work():
    world = checked(2)
    world.submit(job("admitted"), job("reserved"))
    world.report("admitted", "budget", "Ready")
    with world.at_once():  # No pass has seen the new check when the report comes.
        world.apply(queue("q", 2, checks={"budget": None, "audit": None}))
        world.report("reserved", "budget", "Ready")
    assert world.admitted == ["admitted"]
    world.report("admitted", "audit", "Rejected")
    assert world["admitted"].state == "Inactive"


def test_removing_the_last_missing_check_admits():
    world = checked()
    world.submit(job("w"))
    world.apply(queue("q", 1))
    assert world.admitted == ["w"]


def test_ready_outlasts_a_hold_only_for_checks_that_cover_every_flavor():
    world, checks = checked(), {"budget": None, "audit": ["x"], "last": None}
    world.apply(check("last"), queue("q", {"x": 1, "y": 1}, checks=checks))
    world.submit(job("w"))
    world.report("w", "budget", "Ready")
    world.report("w", "audit", "Ready")
    world.apply(queue("q", {"x": 1, "y": 1}, checks=checks, stopPolicy="Hold"))
    assert world["w"].state == "Pending"
    world.apply(queue("q", {"x": 1, "y": 1}, checks=checks))
    assert [name for name, each in world["w"].variants[0].checks.items() if each.state == "Ready"] == ["budget"]
