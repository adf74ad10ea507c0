"""One end of a connection to Postgres freezes, and keeps it open. The limits are shortened here."""

import os
import socket
import struct
import sys
from contextlib import closing, contextmanager, suppress

import psutil
import psycopg
import pytest

from queueing.model.errors import Unavailable
from queueing.service.operations import upkeep
from queueing.store import database
from queueing.store.config import objects
from queueing.store.locks import CONFIGURATION_GATE
from queueing.store.postgres import watchdog
from queueing.store.postgres.hosts import Hosts
from queueing.store.scheduling.snapshots import Pass
from queueing.store.workloads import feed
from tests.support.queues import whole_queue
from tests.support.waiting import wait_until


def test_whoever_takes_a_lock_has_told_postgres_when_to_take_it_away(service):
    service.apply(whole_queue("team", {"spot": 1}))

    def limits(transaction):
        names = ("idle_in_transaction_session_timeout", "tcp_user_timeout", "lock_timeout")
        return [transaction.value(f"SHOW {name}") for name in names]

    assert [
        service.database.workload_transaction(limits),
        service.database.transaction(limits),
        service.database.once(lambda transaction: objects.begin(transaction) or limits(transaction)),
        service.database.once(lambda transaction: Pass(transaction, "queue/team").lock() and limits(transaction)),
    ] == [["10s", "10000" if sys.platform == "linux" else "0", "5s"]] * 4


def test_a_postgres_without_the_socket_option_is_not_asked_for_it(service):
    """It would write a line to its log each time."""
    service.sql("CREATE FUNCTION version() RETURNS text RETURN 'PostgreSQL 18.0 on aarch64-apple-darwin24.6.0'")
    service.sql(f"ALTER DATABASE {service.database.url.rpartition('/')[2]} SET search_path = public, pg_catalog")

    def limit(transaction):
        feed.publish(transaction)
        return transaction.value("SHOW tcp_user_timeout")

    assert service.database.workload_transaction(limit) == "0"


def while_receiving(connection):
    """With no `tcp_user_timeout`, as on a Unix socket."""
    connection.pgconn.send_query(b"SELECT repeat('x', 100000) FROM generate_series(1, 10000)")
    return "ClientWrite"


def while_sending(connection):
    """A whole Parse message, and the first bytes of its Bind."""
    parse = b"\0SELECT 1\0\0\0"
    os.write(connection.fileno(), b"P" + struct.pack("!i", len(parse) + 4) + parse + b"B" + struct.pack("!i", 9000))
    return "ClientRead"


@contextmanager
def frozen_with_the_gate(service, freeze, name="queueing"):
    """Gives a function that says whether the session is still there."""
    connection = psycopg.connect(service.database.url, application_name=name)
    try:
        connection.execute(f"SELECT pg_advisory_xact_lock({CONFIGURATION_GATE})")
        session = f"SELECT pid FROM pg_stat_activity WHERE pid = {connection.info.backend_pid}"
        stuck = f"{session} AND state = 'active' AND wait_event = '{freeze(connection)}'"
        wait_until(lambda: service.sql(stuck))
        yield lambda: bool(service.sql(session))
    finally:
        connection.close()


@pytest.mark.parametrize("freeze", [while_receiving, while_sending])
def test_the_sweep_ends_a_session_that_froze_in_a_statement_once_its_time_is_up(service, monkeypatch, caplog, freeze):
    with frozen_with_the_gate(service, freeze, "queueing-api-7") as is_there:
        upkeep.free_frozen_locks(service)
        assert caplog.messages == []

        monkeypatch.setattr(database, "FROZEN_SECONDS", 0)
        upkeep.free_frozen_locks(service)

        wait_until(lambda: not is_there())
        assert "queueing-api-7" in caplog.text


def test_a_backup_that_reads_slowly_is_left_alone(service, monkeypatch, caplog):
    monkeypatch.setattr(database, "FROZEN_SECONDS", 0)
    with frozen_with_the_gate(service, while_receiving, "pg_dump") as is_there:
        upkeep.free_frozen_locks(service)

        assert is_there() and caplog.messages == []


def test_a_backup_that_shares_the_services_url_is_left_alone(service, monkeypatch, caplog):
    monkeypatch.setattr(database, "FROZEN_SECONDS", 0)
    with closing(psycopg.connect(service.database.url, application_name="queueing")) as backup:
        backup.pgconn.send_query(b"COPY (SELECT repeat('x', 1000) FROM generate_series(1, 100000)) TO STDOUT")
        stuck = "SELECT 1 FROM pg_stat_activity WHERE pid = %s AND wait_event = 'ClientWrite'"
        wait_until(lambda: service.sql(stuck, backup.info.backend_pid))

        upkeep.free_frozen_locks(service)

        assert caplog.messages == []


def test_a_domain_that_is_stuck_hides_no_other_from_the_sweep(service):
    service.apply(whole_queue("team", {"spot": 1}) + whole_queue("other", {"spot": 1}))
    service.settle()
    service.sql(
        "INSERT INTO wakeups (cluster_queue, causes, shapes, released, created_at) "
        "SELECT 'team', '[]', '[]', '{}', now() - interval '5 s' FROM generate_series(1, 500)"
    )
    service.submit("a", queue="other")

    assert upkeep.overdue(service, 0).groups == ["queue/team", "queue/other"]


def test_a_request_frees_the_lock_itself_when_no_worker_does(service, monkeypatch):
    service.apply(whole_queue("team", {"spot": 1}))
    monkeypatch.setattr(database, "FROZEN_SECONDS", 0)
    monkeypatch.setattr(database, "SET_UP", "SET LOCAL lock_timeout = '200ms'")

    with frozen_with_the_gate(service, while_receiving):
        service.submit("a")

    assert service.states("a") == ["Pending"]


@pytest.fixture
def watched(service, monkeypatch):
    monkeypatch.setattr(watchdog, "_CHECK_SECONDS", 0.02)
    monkeypatch.setattr(watchdog, "_SLOW_SECONDS", 0)
    monkeypatch.setattr(watchdog, "_ANSWER_SECONDS", 2)  # The least that libpq takes.
    service.database.watchdog.start()
    return service.database


@contextmanager
def stopped(*processes):
    try:
        for process in processes:
            process.suspend()
        yield
    finally:
        for process in processes:
            process.resume()


def backend(transaction):
    return psutil.Process(transaction.value("SELECT pg_backend_pid()"))


def answers(watched):
    with suppress(Unavailable):
        return watched.transaction(backend)


def test_a_frozen_postgres_gets_requests_refused_and_a_thawed_one_is_used_again(watched, postgres, monkeypatch):
    with stopped(psutil.Process(postgres.pid), watched.transaction(backend)), monkeypatch.context() as patch:
        with pytest.raises(Unavailable, match="stopped answering"):
            watched.transaction(backend)
        # The next does not so much as wait for a connection.
        patch.setattr(watched, "engine", None)
        with pytest.raises(Unavailable, match="stopped answering"):
            watched.transaction(backend)

    wait_until(lambda: answers(watched))


def test_a_slow_statement_is_no_outage(watched, monkeypatch):
    probes, probe = [], watched.watchdog._answers
    monkeypatch.setattr(watched.watchdog, "_answers", lambda server: probes.append(probe(server)) or probes[-1])

    def slow(transaction):
        before = backend(transaction)
        wait_until(lambda: transaction.run("SELECT pg_sleep(0.02)") and len(probes) > 2)
        return before

    assert watched.once(slow) == watched.transaction(backend)
    assert all(probes)


def test_one_frozen_backend_is_given_up_in_the_end_and_other_transactions_go_on(service, threads):
    store, halfway = service.database, threads.pause(backend)
    younger = threads.start(store.once, lambda transaction: halfway(transaction) == backend(transaction), until=halfway)
    (spared,) = store.watchdog._under_way
    with stopped(store.transaction(backend)):
        older = threads.start(store.once, backend)
        (ticket,) = wait_until(lambda: [each for each in store.watchdog._under_way - {spared} if each.connection])
        ticket.began -= watchdog._LONGEST_SECONDS

        store.watchdog._check()

        assert isinstance(older.exception(30), database.Disconnected)
    halfway.resume()
    assert younger.result(30) and answers(store)


def test_a_backend_that_freezes_under_a_new_connection_is_given_up_too(watched, monkeypatch):
    watched.engine.dispose()

    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="not reachable"):
        patch.setattr(watchdog, "_LONGEST_SECONDS", 0.1)
        patch.setattr(database, "pooling_of", lambda connection: connection.execute("SELECT pg_sleep(30)"))
        watched.once(backend)


def test_postgres_gives_a_statement_up_before_the_watchdog_would(service):
    def endless(transaction):
        limit = transaction.value("SELECT setting::int FROM pg_settings WHERE name = 'statement_timeout'")
        assert 0 < limit < 1000 * watchdog._LONGEST_SECONDS
        transaction.run("SET LOCAL statement_timeout = 10")
        transaction.run("SELECT pg_sleep(30)")

    for enter in (service.database.transaction, service.database.workload_transaction):
        with pytest.raises(database.StatementFailed, match="statement timeout"):
            enter(endless)


@pytest.mark.parametrize("others_get_through", [True, False])
def test_a_full_pooler_is_no_outage_while_transactions_get_through(service, threads, monkeypatch, others_get_through):
    store = service.database
    store.transaction(backend)  # Only the probe needs a new connection.

    def let_in_and_leave_waiting():
        with pooler.accept()[0] as probe:
            probe.recv(4096)
            if others_get_through:
                store.transaction(backend)
            probe.sendall(b"R" + struct.pack("!ii", 8, 0) + b"Z" + struct.pack("!i", 5) + b"I")  # Authenticated; ready.
            while probe.recv(4096):
                pass

    with socket.create_server(("127.0.0.1", 0)) as pooler:
        pooler.settimeout(30)
        place = f"host=127.0.0.1 port={pooler.getsockname()[1]} sslmode=disable gssencmode=disable"
        monkeypatch.setattr(store.watchdog, "hosts", Hosts(place))
        monkeypatch.setattr(watchdog, "_SLOW_SECONDS", 0)
        monkeypatch.setattr(watchdog, "_ANSWER_SECONDS", 0.02)
        served, slow = threads.start(let_in_and_leave_waiting), store.watchdog.enter()

        store.watchdog._check()

        served.result(30)
    store.watchdog.leave(slow)
    assert bool(answers(store)) is others_get_through
    store.watchdog._is_silent = False  # For the look at the invariants that follows every test.
