"""A database URL with several hosts. `make chaos` fails over to a real standby."""

import selectors
import socket
import threading
from contextlib import ExitStack, closing, contextmanager

import pytest
from psycopg.conninfo import conninfo_to_dict

from queueing.store.database import Database, conninfo_for
from queueing.store.postgres import watchdog
from queueing.store.postgres.hosts import Hosts, Server
from tests.support.waiting import wait_until


@contextmanager
def relay_to(port, frozen):
    """Yields another port of that server. While `frozen` is set, it keeps connections open and answers none."""
    ending = threading.Event()

    def run():
        with selectors.DefaultSelector() as selector, ExitStack() as sockets:
            selector.register(listener, selectors.EVENT_READ)
            while not ending.is_set():
                for key, _ in selector.select(0.02):
                    if frozen.is_set():
                        ending.wait()
                    elif key.fileobj is listener:
                        ends = listener.accept()[0], socket.create_connection(("127.0.0.1", port))
                        for own, other in (ends, ends[::-1]):
                            selector.register(sockets.enter_context(own), selectors.EVENT_READ, other)
                    elif data := key.fileobj.recv(65536):
                        key.data.sendall(data)
                    else:
                        selector.unregister(key.fileobj)

    with socket.create_server(("127.0.0.1", 0)) as listener:
        (thread := threading.Thread(target=run)).start()
        try:
            yield listener.getsockname()[1]
        finally:
            ending.set()
            thread.join()


def port_of(transaction):
    transaction.run("SELECT")
    return transaction.connection.connection.driver_connection.info.port


@pytest.mark.parametrize("others_get_through", [False, True])
def test_a_frozen_primary_is_given_up_although_the_next_host_answers(
    service, postgres, threads, monkeypatch, others_get_through
):
    monkeypatch.setattr(watchdog, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(watchdog, "_ANSWER_SECONDS", 2)  # The least that libpq takes.
    with relay_to(postgres.port, frozen := threading.Event()) as first:
        url = service.database.url.replace(f":{postgres.port}/", f":{first},127.0.0.1:{postgres.port}/")
        with closing(Database(url)) as store:
            assert store.statement(port_of) == first
            frozen.set()
            hanging = threads.start(store.once, port_of)
            wait_until(lambda: any(each.connection for each in store.watchdog._under_way.copy()))
            checked = threads.start(store.watchdog._check)
            if others_get_through:
                store.watchdog.hosts.put_last(Server("127.0.0.1", "127.0.0.1", str(first)))
                wait_until(lambda: store.statement(port_of) == postgres.port and checked.done())

            checked.result(30)

            assert hanging.exception(30) is not None
            assert store.watchdog._is_silent is not others_get_through
            store.watchdog._check()
            assert conninfo_to_dict(store.watchdog.hosts.conninfo())["port"] == f"{postgres.port},{first}"
            assert store.statement(port_of) == postgres.port


@pytest.mark.parametrize(
    ("url", "wanted"),
    [
        ("postgresql://one/db", None),
        ("postgresql://one,two/db", "read-write"),
        ("hostaddr=192.0.2.1,192.0.2.2", "read-write"),
        ("postgresql://one,two/db?target_session_attrs=primary", "primary"),
    ],
)
def test_of_several_hosts_only_one_that_takes_writes_is_used(url, wanted):
    assert conninfo_to_dict(conninfo_for(url)).get("target_session_attrs") == wanted


@pytest.mark.parametrize(
    ("given", "server", "reordered"),
    [
        ("host=a,b,c port=1,2,3", Server("c", "192.0.2.3", "3"), "host=c,a,b port=3,1,2"),
        ("host=a,b port=7", Server("b", "192.0.2.2", "7"), "host=b,a port=7"),
        ("host=a,b port=7,", Server("b", "192.0.2.2", "5432"), "host=b,a port=,7"),
        ("host=a,a port=1,2", Server("a", "192.0.2.1", "2"), "host=a,a port=2,1"),
        ("host=a port=1", Server("a", "192.0.2.1", "1"), "host=a port=1"),
    ],
)
def test_the_host_that_last_took_a_connection_is_tried_first(given, server, reordered):
    hosts = Hosts(given)

    hosts.put_first(server)

    assert conninfo_to_dict(hosts.conninfo()) == conninfo_to_dict(reordered)
