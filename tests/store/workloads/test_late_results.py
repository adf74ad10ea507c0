"""A result that arrives late counts once, and is charged to when the work ended."""

from datetime import timedelta
from functools import partial

import pytest

from queueing.model.errors import Conflict
from queueing.model.lifecycle import commands, runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.service.operations import upkeep
from tests.scheduling.constraints.test_stored import HOUR, LIMIT, hours
from tests.support.quota_builders import budget, queue
from tests.upgrades.population import START, at

FIRST = Fence(attempt=1, runner="first")


def moment(seconds):
    return START + timedelta(seconds=seconds)


def started(service, *, heartbeats=(0, 100), **terms):
    with at(service, 0):
        service.apply([*queue("team", 1), budget("b", 10, "Total", clusterQueue="team")])
        service.submit("w", **{"leaseSeconds": 660, LIMIT: 2 * HOUR} | terms)
    for seconds in heartbeats:
        with at(service, seconds):
            service.change("w", partial(runner_reports.heartbeat, fence=FIRST))


def finish(service, ended, fence=FIRST):
    return service.change("w", partial(commands.finish, fence=fence, ended_at=moment(ended)))


def charged(service):
    """The seconds in the ledger, which the budget must agree with."""
    rows = service.sql("SELECT date_part('epoch', ended_at - admitted_at), reason FROM past_holdings ORDER BY attempt")
    assert hours(service, "b") == (pytest.approx(sum(seconds for seconds, _ in rows) / HOUR, abs=1e-4), 0)
    return rows


@pytest.mark.parametrize(
    ("terms", "arrives", "ended", "seconds"),
    [
        ({}, 600, 130, 130),
        ({}, 5000, 130, 130),
        ({}, 600, 10, 100),
        ({}, 600, 9999, 600),
        ({"heartbeats": ()}, 600, 130, 600),
        ({"leaseSeconds": None}, 600, 130, 600),
        ({"leaseSeconds": 86400}, 5000, 130, 4100),
    ],
)
def test_the_end_counts_back_to_the_last_heartbeat(service, terms, arrives, ended, seconds):
    started(service, **terms)
    with at(service, arrives):
        first, again = finish(service, ended), finish(service, ended)
        assert first == again and (first["finishedAt"], first["executionSeconds"]) == (moment(seconds), seconds)
        assert charged(service) == [(seconds, "Finished")]


def test_a_heartbeat_that_was_held_up_does_not_prolong_the_charge(service):
    started(service)
    service.sql("UPDATE contact SET reachable_at = %s", moment(110))
    with at(service, 600):
        service.change("w", partial(runner_reports.heartbeat, fence=FIRST, sent_at=moment(120)))
        finish(service, 130)
        assert charged(service) == [(130, "Finished")]


@pytest.mark.parametrize("call", [runner_reports.requeue, runner_reports.abandon])
@pytest.mark.parametrize(("outage_since", "seconds"), [(None, 600), (110, 130), (500, 500)])
def test_other_reports_count_back_only_into_a_recorded_outage(service, call, outage_since, seconds):
    started(service)
    if outage_since:
        service.sql("UPDATE contact SET reachable_at = %s", moment(outage_since))
        upkeep.note_reachable(service)
    with at(service, 600, settle=False):
        assert service.change("w", partial(call, fence=FIRST, ended_at=moment(130)))["executionSeconds"] == seconds


def test_without_an_outage_a_heartbeat_counts_when_it_arrives(service):
    started(service)
    with at(service, 600):
        service.change("w", partial(runner_reports.heartbeat, fence=FIRST, sent_at=moment(120)))
        assert finish(service, 130)["executionSeconds"] == 600


def test_a_grace_period_that_ends_during_an_outage_is_charged_to_its_end(service):
    started(service)
    with at(service, 110):
        service.change("w", commands.deactivate)
        service.change("w", partial(runner_reports.heartbeat, fence=FIRST))
    with at(service, 600):
        upkeep.fire_timers(service)
        assert charged(service) == [(140, "Deactivated")]


@pytest.mark.parametrize(
    "jobs", [(upkeep.fire_timers, upkeep.expire_leases), (upkeep.expire_leases, upkeep.fire_timers)]
)
def test_a_runner_that_never_hears_of_its_eviction_loses_its_lease_whichever_job_comes_first(service, jobs):
    started(service, onLeaseExpiry="Deactivate")
    with at(service, 100):
        service.apply(queue("team", 1, stopPolicy="HoldAndDrain"))
    with at(service, 760):
        for job in jobs:
            job(service)
        assert charged(service) == [(760, "ClusterQueueStopped")]
        assert service.sql("SELECT state, reason FROM workloads") == [("Inactive", "LeaseExpired")]


@pytest.mark.parametrize("policy", ["Deactivate", "Requeue"])
def test_a_result_after_the_lease_has_expired_ends_the_workload_and_corrects_the_charge(service, policy):
    started(service, onLeaseExpiry=policy)
    with at(service, 760):
        assert upkeep.expire_leases(service) == 1
    with at(service, 760):
        with pytest.raises(Conflict, match="attempt 1 is not live"):
            finish(service, 130, Fence(attempt=1, runner="other"))
        first, again = finish(service, 130), finish(service, 130)
    with at(service, 800):
        assert first == again and (first["state"], first["outcome"]) == ("Finished", "Succeeded")
        assert first["executionSeconds"] == 130
        assert charged(service)[0] == (130, "Finished")
        assert len(service.events("w", "Finished")) == 1


def test_a_late_result_does_not_end_an_attempt_that_another_runner_has_claimed(service):
    started(service, onLeaseExpiry="Requeue")
    with at(service, 760):
        upkeep.expire_leases(service)
    with at(service, 800):
        service.change("w", partial(runner_reports.heartbeat, fence=Fence(attempt=2, runner="second")))
        with pytest.raises(Conflict, match="attempt 2 is"):
            finish(service, 130)
        with pytest.raises(Conflict, match="belongs to runner second"):
            service.change("w", partial(runner_reports.abandon, fence=Fence(runner="first")))
        assert service.states("w") == ["Admitted"]
