"""One token cannot use up an API process."""

import socket
import threading
from contextlib import ExitStack, contextmanager

import pytest

from queueing.api import long_polling
from queueing.api.auth import tokens
from queueing.service.workloads import lookups
from tests.api.tenants.acting import waiting_clients
from tests.support.tenant import problem
from tests.support.waiting import wait_until

POLL = "/v1/events?after=now&wait=600"


@contextmanager
def waiting(site, token, path, accept="*/*"):
    """A client that asks, and hangs up at the end of the block."""
    before = waiting_clients(site)
    with socket.create_connection(("127.0.0.1", site.port)) as connection:
        request = f"GET {path} HTTP/1.1\r\nHost: x\r\nAccept: {accept}\r\nAuthorization: Bearer {token}\r\n\r\n"
        connection.sendall(request.encode())
        wait_until(lambda: waiting_clients(site) == before + 1)
        yield
    wait_until(lambda: waiting_clients(site) == before)


@pytest.mark.parametrize(
    ("path", "accept"),
    [
        (POLL, "*/*"),
        (POLL, "text/event-stream"),
        ("/v1/settled?timeout=600", "*/*"),
        ("{}?waitFor=Admitted&timeout=600", "*/*"),
    ],
)
def test_a_client_that_hangs_up_gives_up_its_place(site, path, accept):
    tenant = site.tenant().open(0)
    tenant.submit("a")

    with waiting(site, site.http.token, path.format(tenant.path("a")), accept):
        assert waiting_clients(site) == 1

    assert waiting_clients(site) == 0


def test_a_token_gets_no_more_places_than_it_leaves_free(site, monkeypatch):
    monkeypatch.setattr(long_polling, "MAX_WAITING", 8)
    greedy, modest = site.token("viewer"), site.token("viewer")

    with ExitStack() as clients:
        for _ in range(4):
            clients.enter_context(waiting(site, greedy.token, POLL))

        for headers in ({}, {"Accept": "text/event-stream"}):
            problem(greedy.get(POLL, headers=headers), 503, "4 of them with this token")
        assert greedy.get("/v1/events?after=now").status_code == 200
        assert modest.get("/v1/events?after=now&wait=0.01").status_code == 200

    assert greedy.get("/v1/events?after=now&wait=0.01").status_code == 200


def test_one_tokens_slow_requests_leave_connections_for_the_others(site, pool, monkeypatch):
    greedy, modest = site.token("viewer"), site.token("viewer")
    entered, go_on = [], threading.Event()

    def slow_page(*_):
        entered.append(True)
        assert go_on.wait(30)
        return [], None

    monkeypatch.setattr(lookups, "page", slow_page)
    slow = [pool.submit(greedy.get, "/v1/workloads") for _ in range(14)]
    try:
        wait_until(lambda: len(entered) >= tokens.CALLS_AT_ONCE)
        assert modest.get("/v1/clusterqueues").status_code == 200
        assert len(entered) == tokens.CALLS_AT_ONCE
    finally:
        go_on.set()

    assert {each.result().status_code for each in slow} == {200}
