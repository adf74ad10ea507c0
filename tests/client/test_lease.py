"""When work must be gone, by this machine's clock. The service's clock is decades away from it."""

from datetime import UTC, datetime, timedelta

import pytest

from queueing.client import Workload
from queueing.client import lease as leases
from queueing.client.lease import Lease


def at(seconds):
    return (datetime(1999, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)).isoformat()


def answer(renewed_at=0, state="Admitted", attempt=1, **fields):
    held = {"admission": {"attempt": attempt, "variant": "v"}, "variants": [{"name": "v", "reservation": 7}]}
    terms = {"leaseSeconds": 60, "gracePeriodSeconds": 30, "leaseExpiresAt": at(renewed_at + 60)}
    return Workload({"uid": "u", "state": state, "reason": state, **held, **terms, **fields})


def test_the_lease_counts_from_the_sending_of_the_heartbeat(monkeypatch):
    lease = Lease(answer(), sent=1000, runner="me")
    lease.renew(answer(renewed_at=19), sent=1010)
    assert lease.deadline == 1068
    for now, stops in ((1055, False), (1056, True)):
        monkeypatch.setattr(leases, "now", lambda now=now: now)
        assert lease.must_stop() is stops
    lease.renew(answer(renewed_at=57), sent=1057)
    assert lease.must_stop() and lease.reason == "Unreachable"


def test_a_look_renews_nothing():
    lease = Lease(answer(), sent=1000, runner="me")
    lease.observe(answer(renewed_at=30), sent=1030)
    assert lease.deadline == 1058


def test_an_eviction_heard_of_late_leaves_only_the_rest_of_its_grace_period():
    lease = Lease(answer(), sent=1000, runner="me")
    lease.observe(answer(state="Evicting", graceEndsAt=at(35)), sent=1025)
    assert lease.deadline == 1033
    lease.renew(answer(renewed_at=4), sent=1004)
    assert (lease.deadline, lease.workload.state) == (1033, "Evicting")


def test_without_a_lease_the_grace_period_counts_from_the_last_good_news():
    unleased = {"leaseSeconds": None, "leaseExpiresAt": None}
    lease = Lease(answer(**unleased), sent=1000, runner="me")
    lease.renew(answer(state="Evicting", graceEndsAt=at(39), **unleased), sent=1010)
    assert lease.deadline == 1028


@pytest.mark.parametrize("news", [answer(attempt=2), answer(uid="other"), answer(state="Pending", admission=None)])
def test_an_attempt_that_is_no_longer_live_has_no_time_left(news):
    lease = Lease(answer(), sent=1000, runner="me")
    lease.observe(news, sent=1001)
    assert lease.reason == "Lost" and lease.deadline < 1000
