"""The API goes away."""

import signal
from datetime import UTC, datetime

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
    running, ending = (runners.start(name, "--lease 5m") for name in ("running", "ending"))
    running.started()
    ending.started()
    waiting = runners.start("waiting", "--lease 5m").says("is waiting")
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
