"""Commands that lose their quota to others."""

import pytest

from queueing.client import Evicted
from queueing.client.lease import Lease
from tests.support.waiting import wait_until


def test_a_preempted_command_is_stopped_before_its_preemptor_starts_and_later_completes(team, runners):
    team.open()
    low = runners.start("low").stop_slowly().started()
    high = runners.start("high", "--priority 10")
    low.notes("told")
    high.says("is waiting")
    assert (team.get("low").state, team.get("high").state) == ("Evicting", "Pending")
    low.let_stop()
    high.started()
    assert low.survivors == []
    assert high.complete() == 0
    assert low.started(2).complete() == 0
    assert runners.log() == [
        "low started 1 on plain",
        "low told",
        "low stopped",
        "high started 1 on plain",
        "low started 2 on plain",
    ]
    assert [(each.outcome, each.evictions) for each in team.all()] == [("Succeeded", 1), ("Succeeded", 0)]


def test_a_migrating_command_never_runs_twice_at_once(team, runners):
    team.open({"fine": 1, "plain": 1}, mode="TryPreferredFlavors").admit("first")
    film = runners.start("film").stop_slowly().started()
    team.finish("first")
    film.notes("told")
    team.settle()
    assert [each.state for each in team.get("film").variants] == ["QuotaReserved", "Evicting"]
    earlier = film.pids
    film.let_stop()
    assert film.started(2).complete() == 0
    assert runners.log() == ["film started 1 on plain", "film told", "film stopped", "film started 2 on fine"]
    film.pids = earlier
    assert film.survivors == []


def test_a_command_that_ignores_sigterm_is_gone_when_its_preemptor_is_admitted(team, runners):
    team.open()
    stubborn = runners.start("stubborn", "--grace-period 3").stop_slowly().started()
    team.admit("urgent", priority=10)
    assert stubborn.survivors == []
    assert runners.log() == ["stubborn started 1 on plain", "stubborn told"]
    stubborn.says("the command was killed")


def test_without_a_grace_period_the_command_is_killed_and_runs_again(team, runners):
    team.open()
    low = runners.start("low", "--grace-period 0").stop_slowly().started()
    team.admit("urgent", priority=10)
    wait_until(lambda: not low.survivors)
    team.finish("urgent")
    assert low.started(2).complete() == 0


def test_of_two_victims_the_one_that_stops_early_is_not_readmitted(team, runners):
    team.open({"plain": 2})
    early, late = runners.start("early"), runners.start("late").stop_slowly()
    early.started()
    late.started()
    team.submit("big", cpu=2, priority=10)
    late.notes("told")
    team.event("early", "Evicted")
    team.settle()
    assert [team.get(name).state for name in ("early", "late", "big")] == ["Pending", "Evicting", "Pending"]
    late.let_stop()
    team.reaches("big", "Admitted")
    team.settle()
    assert team.story("Admitted", "Evicted")[2:] == [("early", "Evicted"), ("late", "Evicted"), ("big", "Admitted")]
    assert [team.get(name).evictions for name in ("early", "late")] == [1, 1]


def test_a_command_that_runs_out_of_time_is_stopped_for_good(team, runners):
    team.open()
    slow = runners.start("slow", "--max-time 1s")
    assert slow.status() == 124
    slow.says("its limit of 1 s")
    assert team.get("slow").outcome == "Failed"


def test_a_migration_without_a_grace_period_is_heard_of_without_a_heartbeat(team, client, monkeypatch):
    monkeypatch.setattr(Lease, "interval", 3600)
    team.open({"fine": 1, "plain": 1}, mode="TryPreferredFlavors").admit("first")
    with pytest.raises(Evicted), client.admitted(team.workload("film", gracePeriodSeconds=0)) as attempt:
        team.finish("first")
        assert attempt.wait_for_stop(20)
    assert (team.get("film").state, team.get("film").admission.attempt) == ("Admitted", 2)
