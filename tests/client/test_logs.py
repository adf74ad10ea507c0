"""Both clients read the output of commands that a real agent runs."""

import asyncio
from contextlib import closing

import pytest

from queueing.client import AsyncClient, Invalid, NotFound, QueueingError
from tests.support.agents import Lab, until


@pytest.fixture(scope="module")
def lab(stack, tmp_path_factory):
    with closing(Lab(stack, tmp_path_factory.mktemp("agent")).open()) as lab:
        lab.agent().start()
        yield lab


def test_following_rides_out_an_outage_and_gives_each_byte_once(lab, relay):
    lab.run("talk", rf"printf 'one\n'; {until('talk')}; printf 'two\377'")
    said = []
    parts = relay.client.follow_logs("talk", namespace=lab.name, on_wait=said.append)
    first = next(parts)

    relay.mishaps += [502, "lost answer"]
    (lab.shared / "talk").touch()

    assert [first.data, *(each.data for each in parts)] == [b"one\n", b"two\xff"]
    assert not relay.mishaps and said[-1].endswith("Still trying.")
    whole = relay.client.logs("talk", namespace=lab.name)
    assert (whole.text, whole.attempt, whole.offset, whole.is_complete) == ("one\ntwo\ufffd", 1, 8, True)
    assert relay.client.logs("talk", namespace=lab.name, after=first.offset).data == b"two\xff"


def test_the_async_client_follows_from_the_tail_and_sees_the_result(lab, stack):
    lab.run("count", f"seq 3; {until('count')}; seq 4 6; exit 7")

    async def scenario():
        async with AsyncClient(stack.url, stack.token) as client:
            assert (await client.logs("count", namespace=lab.name, wait=30)).text == "1\n2\n3\n"
            text = ""
            async for log in client.follow_logs("count", namespace=lab.name, tail=1):
                (lab.shared / "count").touch()
                text += log.text
            return text, await client.get_workload("count", namespace=lab.name)

    text, workload = asyncio.run(scenario())

    assert text == "3\n4\n5\n6\n"
    assert (workload.exit_code, workload.attempts, workload.pods[0].node) == (7, 1, lab.agents[0].name)


def test_following_never_goes_on_in_another_workload_of_the_same_name(lab, client):
    lab.run("reused", f"echo old; {until('reused')}")
    parts = client.follow_logs("reused", namespace=lab.name)
    assert next(parts).text == "old\n"
    (lab.shared / "reused").touch()
    lab.finished("reused")
    client.delete("reused", namespace=lab.name)
    lab.run("reused", "echo a longer and newer line")

    with pytest.raises(NotFound, match="another has its name"):
        next(parts)


def test_the_page_of_a_proxy_is_not_taken_for_output(relay):
    relay.mishaps += [200]
    with pytest.raises(QueueingError, match="not as the queueing API does"):
        relay.client.logs("any")


@pytest.mark.parametrize(
    "workload",
    [
        {"requests": {"cpu": 1}, "command": ["true"]},
        {"podSets": [{"requests": {"cpu": 1}, "command": ["true"]}]},
        {"kind": "Job", "metadata": {"annotations": {"queueing/run": "agent"}}},
    ],
)
def test_admitted_refuses_a_command_before_it_submits(relay, workload):
    with pytest.raises(Invalid, match="an agent runs it"), relay.client.admitted(workload):
        pass
    assert relay.seen == []
