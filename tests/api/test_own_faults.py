"""A fault of the API process harms no request but the one that met it."""

import asyncio
import http.client
import json
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from urllib.parse import urlsplit

import psycopg
import pytest

from queueing import settings
from queueing.client import Client
from queueing.store.postgres import listener
from tests.api.test_agents import Node
from tests.support.agents import Lab
from tests.support.commands import ROOT, queueing
from tests.support.waiting import wait_until

QUICKSTART = [("quickstart.yaml", (ROOT / "examples/quickstart.yaml").read_bytes())]
WORKLOAD = {"name": "a", "queue": "team", "requests": {"cpu": 1}}
# The driver raises UnicodeError for this host name, before it looks anything up.
UNUSABLE = "postgresql://two..dots/db"


def test_a_500_says_that_the_connection_ends(new_stack):
    stack = new_stack(workers=0)
    with Client(stack.url, stack.token) as client:
        client.apply(QUICKSTART)
    with psycopg.connect(stack.database_url) as database:
        database.execute("ALTER TABLE workloads ADD CHECK (name <> 'a')")

    with closing(http.client.HTTPConnection(urlsplit(stack.url).netloc)) as connection:
        # With a query, the request takes the way through FastAPI.
        for path in ("/v1/workloads", "/v1/workloads?dryRun=false", "/v1/workloads"):
            connection.request("POST", path, json.dumps(WORKLOAD), {"Authorization": f"Bearer {stack.token}"})
            answer = connection.getresponse()
            assert (answer.status, answer.getheader("Connection")) == (500, "close")
            assert json.load(answer)["status"] == 500


def test_waiting_clients_are_woken_although_the_listener_fails(new_stack):
    stack = new_stack(workers=0, environment={settings.LISTEN_URL: UNUSABLE})
    wait_until(lambda: settings.LISTEN_URL in stack.apis[0].log.read_text(), timeout=10)

    with Client(stack.url, stack.token) as client:
        client.apply(QUICKSTART)
        cursor = client.cursor()
        with stack.http.stream("GET", f"/v1/events?after={cursor}", headers={"Accept": "text/event-stream"}) as stream:
            client.submit(WORKLOAD)
            assert "Submitted" in next(line for line in stream.iter_lines() if line.startswith("data:"))


def test_an_agents_poll_is_woken_although_the_listener_fails(new_stack, tmp_path):
    stack = new_stack(environment={settings.LISTEN_URL: UNUSABLE})
    with closing(Lab(stack, tmp_path).open()) as lab, ThreadPoolExecutor() as threads:
        node = Node(lab, "a").register()
        lab.settle()
        registered_at = seen_at(stack)
        poll = threads.submit(node.pods, wait=10)
        wait_until(lambda: seen_at(stack) != registered_at)
        lab.submit("job", command=["true"])

        # A poll that nothing wakes ends with the answer that it read first.
        assert [pod["name"] for pod in poll.result()] == ["job"]


def seen_at(stack):
    with psycopg.connect(stack.database_url) as database:
        return database.execute("SELECT seen_at FROM agents").fetchone()


def test_a_listener_that_keeps_failing_says_so_once(monkeypatch, caplog):
    tries = []

    async def pause(_):
        tries.append(None)
        if len(tries) == 3:
            raise asyncio.CancelledError

    monkeypatch.setattr(asyncio, "sleep", pause)

    with pytest.raises(asyncio.CancelledError):
        asyncio.run(listener.listen(UNUSABLE, lambda _: None))

    assert len(caplog.records) == 1


def test_the_api_does_not_start_on_a_listen_url_that_cannot_be_read(stack):
    port = urlsplit(stack.url).port  # It is taken, so a process that got past its settings ends too.

    result = queueing("api", "--port", port, environment={**stack.environment, settings.LISTEN_URL: "no-url"})

    assert result.returncode == 1
    assert result.stderr.startswith("QUEUEING_DATABASE_LISTEN_URL cannot be read")
