"""Arrays, dependencies, retries and reruns through the clients."""

import asyncio
import subprocess
import threading
from functools import partial

import pytest

from queueing.client import AsyncClient, Conflict, Invalid, NotAdmitted, NotFound, Retrying, TimedOut
from tests.support.waiting import wait_until


def test_an_array_is_run_element_by_element_and_its_failed_ones_again(team, client):
    team.open({"plain": 3})
    assert team.submit("a", array={"indexes": "0-2"}).counts.total == 3
    with pytest.raises(TimedOut, match="not Finished"):
        client.wait_array("a", namespace=team.name, timeout=0.05)
    for element in team.all():
        with client.admitted(element) as attempt:
            attempt.finish(["Succeeded", "Failed", "Cancelled"][element.element.index])

    ended = client.wait_array("a", namespace=team.name, timeout=60)
    assert (ended.outcome, ended.counts.failed, ended.counts.cancelled) == ("Failed", 1, 1)
    assert client.list_arrays(namespace=team.name, unfinished=True) == []
    assert client.rerun_array("a", namespace=team.name).rerun == 1
    assert team.reaches("a-1", "Admitted").admission.attempt == 2
    with pytest.raises(Conflict):
        client.cancel_array("a", namespace=team.name, uid="another")
    client.cancel_array("a", namespace=team.name, uid=ended.uid)
    assert client.wait_array("a", namespace=team.name, timeout=60).outcome == "Cancelled"
    client.delete_array("a", namespace=team.name)
    with pytest.raises(NotFound):
        client.get_array("a", namespace=team.name)


def test_an_array_is_open_as_soon_as_one_element_is_run_again(team, client):
    team.open().submit("a", array={"indexes": "0"})
    for _ in range(5):
        team.finish("a-0", outcome="Failed")
        client.wait_array("a", namespace=team.name, timeout=60)
        client.rerun("a-0", namespace=team.name)
        assert client.get_array("a", namespace=team.name).outcome is None


def test_a_long_poll_is_woken_when_the_array_ends(team, client):
    team.open().submit("a", array={"indexes": "0"})
    answers = []
    poll = partial(client.get_array, "a", namespace=team.name, wait_for="Finished", timeout=3600)
    threading.Thread(target=lambda: answers.append(poll()), daemon=True).start()
    team.reaches("a-0", "Admitted")
    team.settle()
    team.finish("a-0")
    assert wait_until(lambda: answers, message="the poll to be woken")[0].outcome == "Succeeded"


def test_the_list_of_arrays_spans_pages(team, client):
    team.open()
    names = [f"a{number}" for number in range(101)]
    client.submit_many(team.workload(name, cpu=9, array={"indexes": "0"}) for name in names)
    assert [each.name for each in client.list_arrays(namespace=team.name)] == names


def test_a_block_refuses_a_whole_array(team, client):
    team.open()
    with pytest.raises(Invalid, match="each element"), client.admitted(team.workload("a", array={"indexes": "0-1"})):
        pass
    assert team.all() == []


def test_a_failed_block_is_retried_for_its_exit_code_and_the_last_failure_is_its_own(team, client):
    team.open()
    workload = team.workload("a", retries=5, retryBackoffSeconds=0, retryOnExitCodes=[3])
    with pytest.raises(Retrying) as raised, client.admitted(workload):
        subprocess.run(["sh", "-c", "exit 3"], check=True)
    assert isinstance(raised.value.__cause__, subprocess.CalledProcessError)
    with pytest.raises(Retrying) as again, client.admitted(raised.value.workload) as attempt:
        attempt.finish("Failed", exit_code=3)
    with pytest.raises(KeyError), client.admitted(again.value.workload):
        raise KeyError
    ended = team.get("a")
    assert (ended.outcome, ended.exit_code, ended.failures) == ("Failed", 1, 2)


def test_a_block_says_which_dependency_was_not_met(team, client):
    team.open().submit("first")
    team.submit("many", array={"indexes": "0-1"}, after=[{"name": "first"}])
    assert [(each.name, each.state) for each in client.dependencies("many", namespace=team.name)] == [
        ("first", "Waiting")
    ]
    team.finish("first", outcome="Failed")
    with (
        pytest.raises(NotAdmitted, match="needed first to succeed"),
        client.admitted(team.workload("next", after=[{"name": "first"}])),
    ):
        pass
    assert [each.state for each in client.dependencies("next", namespace=team.name)] == ["NotMet"]
    with pytest.raises(NotFound, match="no workload"):
        client.dependencies("none", namespace=team.name)


def test_the_async_client_retries_and_reruns(team, stack):
    async def scenario():
        async with AsyncClient(stack.url, stack.token) as client:
            with pytest.raises(Retrying) as raised:
                async with client.admitted(team.workload("a", retries=1, retryBackoffSeconds=0)):
                    raise KeyError
            async with client.admitted(raised.value.workload):
                pass
            assert team.get("a").exit_code == 0
            async with client.admitted(await client.rerun("a", namespace=team.name, attempt=2)) as attempt:
                assert attempt.admission.attempt == 3

    team.open()
    asyncio.run(scenario())
