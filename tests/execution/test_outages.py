"""The API goes away."""

import signal
from datetime import UTC, datetime, timedelta

import pytest

from queueing.client import Client
from tests.support.waiting import wait_until


@pytest.fixture
def client(own_stack):
    with Client(own_stack.url, own_stack.token) as client:
        yield client


def test_running_waiting_and_ending_commands_ride_out_a_restart(own_stack, team, runners):
    (api,) = own_stack.apis
    team.open({"plain": 2})
    running, ending = (runners.start(name) for name in ("running", "ending"))
    running.started()
    ending.started()
    waiting = runners.start("waiting").says("is waiting")
    api.kill()
    try:
        (runners.folder / "ending.done").touch()
        waiting.says("keeps trying")
    finally:
        api.start()
    assert ending.status() == 0
    waiting.started()
    assert (waiting.complete(), running.complete()) == (0, 0)
    assert [(each.outcome, each.evictions) for each in team.all()] == [("Succeeded", 0)] * 3
    assert len(runners.log()) == 3


def test_the_command_is_stopped_before_its_lease_expires_when_the_api_stays_silent(own_stack, team, runners):
    (api,) = own_stack.apis
    team.open()
    run = runners.start("job", "--lease 4").stop_slowly().started()
    api.send(signal.SIGSTOP)
    try:
        wait_until(lambda: not run.survivors)
        gone_at = datetime.now(UTC)
        assert run.status() == 75
    finally:
        api.send(signal.SIGCONT)
    run.says("lease is running out")
    assert gone_at < team.event("job", "Evicted").time


@pytest.mark.parametrize("outage", ["killed", "frozen"])
def test_a_result_from_an_outage_counts_once_and_is_charged_to_the_commands_end(own_stack, team, runners, outage):
    (api,) = own_stack.apis
    team.open({"plain": 2})
    # The short grace period makes heartbeats frequent, so that some wait in the frozen process's socket.
    patient, killed = (runners.start(name, "--grace-period 1") for name in ("patient", "killed"))
    patient.started()
    killed.started()
    api.kill() if outage == "killed" else api.send(signal.SIGSTOP)
    try:
        away_at = datetime.now(UTC)
        wait_until(lambda: datetime.now(UTC) > away_at + timedelta(seconds=1.2))
        for run in (patient, killed):
            (runners.folder / f"{run.name}.done").touch()
        for run in (patient, killed):
            run.says("not yet reported as Succeeded")
        told_at = datetime.now(UTC)
        killed.send(signal.SIGKILL)
    finally:
        api.start() if outage == "killed" else api.send(signal.SIGCONT)
    assert patient.status() == 0
    ended = [team.reaches(name, "Finished") for name in ("patient", "killed")]
    assert [(each.outcome, each.evictions) for each in ended] == [("Succeeded", 0)] * 2
    assert all(away_at < each.finished_at < told_at - timedelta(seconds=3) for each in ended)
    (charge,) = team.client.usage(namespace=team.name, since=away_at - timedelta(hours=1)).charges
    ran = sum((each.finished_at - each.admitted_at).total_seconds() for each in ended)
    assert charge.hours * 3600 == pytest.approx(ran, abs=0.01)
    assert len(runners.log()) == 2
