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


def evicting(held_until, grace=30, **fields):
    eviction = {"gracePeriodSeconds": grace, "quotaHeldUntil": at(held_until)}
    return answer(state="Evicting", eviction=eviction, **fields)


@pytest.mark.parametrize(("held_until", "grace", "deadline"), [(65, 30, 1053), (35, 30, 1033), (65, 5, 1029)])
def test_the_grace_period_counts_from_the_news_and_ends_before_the_quota_does(monkeypatch, held_until, grace, deadline):
    monkeypatch.setattr(leases, "now", lambda: 1025)
    lease = Lease(answer(), sent=1000, runner="me")
    lease.observe(evicting(held_until, grace), sent=1025)
    assert lease.deadline == deadline
    lease.renew(answer(renewed_at=4), sent=1004)
    assert (lease.deadline, lease.workload.state) == (deadline, "Evicting")


def test_a_grace_period_can_be_shortened_and_never_grows(monkeypatch):
    lease, deadlines = Lease(answer(), sent=1000, runner="me"), []
    for now, grace in ((1001, 30), (1002, 30), (1010, 5)):
        monkeypatch.setattr(leases, "now", lambda now=now: now)
        lease.observe(evicting(61, grace), sent=now)
        deadlines.append(lease.deadline)
    assert deadlines == [1029, 1029, 1014]


def test_without_a_lease_the_grace_period_counts_from_the_last_good_news(monkeypatch):
    monkeypatch.setattr(leases, "now", lambda: 1010)
    unleased = {"leaseSeconds": None, "leaseExpiresAt": None}
    lease = Lease(answer(**unleased), sent=1000, runner="me")
    lease.renew(evicting(39, **unleased), sent=1010)
    assert lease.deadline == 1028


def test_the_default_lease_rides_out_ten_minutes_from_just_before_a_heartbeat(monkeypatch):
    lease = Lease(answer(leaseSeconds=leases.LEASE_SECONDS), sent=1000, runner="me")
    monkeypatch.setattr(leases, "now", lambda: 1000 + lease.interval + 600)
    assert not lease.must_stop()


def test_a_runner_that_hears_nothing_stops_at_its_time_limit(monkeypatch):
    lease = Lease(answer(admission={"attempt": 1, "variant": "v", "endsAt": at(10)}), sent=1000, runner="me")
    assert lease.deadline == 1038
    for now, stops in ((1010, False), (1011, True)):
        monkeypatch.setattr(leases, "now", lambda now=now: now)
        assert lease.must_stop() is stops


def test_an_end_is_dated_by_the_services_clock():
    assert Lease(answer(renewed_at=7), sent=1000, runner="me").on_service_clock(1020).isoformat() == at(27)


@pytest.mark.parametrize("news", [answer(attempt=2), answer(uid="other"), answer(state="Pending", admission=None)])
def test_an_attempt_that_is_no_longer_live_has_no_time_left(news):
    lease = Lease(answer(), sent=1000, runner="me")
    lease.observe(news, sent=1001)
    assert lease.reason == "Lost" and lease.deadline < 1000
