"""The timers that the Configuration sets, for the whole service."""

import pytest

from queueing.client import Client, Gone
from tests.client.teams import Team
from tests.support.queues import configuration
from tests.support.waiting import wait_until


@pytest.fixture
def client(own_stack):
    with Client(own_stack.url, own_stack.token) as client:
        yield client
        Team(client).apply(configuration())


def test_block_admission_admits_the_next_only_when_the_last_is_ready(team, client):
    team.open({"plain": 2}).apply(configuration(waitForPodsReady={"timeout": "10m", "blockAdmission": True}))
    first = team.admit("first")
    team.submit("second")
    team.settle()
    assert team.get("second").state == "Pending"
    client.ready("first", **first.fence("me"))
    team.reaches("second", "Admitted")
    team.finish("second")


def test_work_that_never_gets_ready_backs_off_and_is_deactivated(team):
    strategy = {"backoffLimitCount": 1, "backoffBaseSeconds": 1}
    team.open().apply(configuration(waitForPodsReady={"timeout": "1s", "requeuingStrategy": strategy}))
    team.submit("job")
    assert team.reaches("job", "Inactive").reason == "RequeuingLimitExceeded"
    _, evicted, again, _ = (each for each in team.events() if each.type in ("Admitted", "Evicted"))
    assert evicted.reason == "PodsReadyTimeout" and (again.time - evicted.time).total_seconds() >= 1


def test_finished_workloads_and_old_events_are_removed(team, client):
    before = client.cursor()
    team.open().admit("done")
    team.finish("done")
    team.admit("running")
    team.apply(configuration(objectRetentionPolicies={"workloads": {"afterFinished": "1s"}, "events": {"after": "1s"}}))
    wait_until(lambda: [each.name for each in team.all()] == ["running"])
    wait_until(lambda: not client.history("running", namespace=team.name))
    with pytest.raises(Gone):
        client.event_page(after=before)
