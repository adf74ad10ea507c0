"""Time in which no heartbeat could be stored does not count against a lease."""

from datetime import timedelta

import psycopg

from queueing.scheduling.scheduler import run_pass
from queueing.service.operations import upkeep
from queueing.service.scheduling import admission
from queueing.store.workloads import outages
from tests.support.queues import whole_queue
from tests.support.waiting import wait_until


def let_pass(service, seconds):
    """With no API process."""
    service.sql("UPDATE leases SET expires_at = expires_at - %s", timedelta(seconds=seconds))
    service.sql("UPDATE contact SET reachable_at = reachable_at - %s", timedelta(seconds=seconds))


def minutes_left(service, name):
    ends = service.get(name)["leaseExpiresAt"]
    return round((ends - service.sql("SELECT now()")[0][0]) / timedelta(minutes=1))


def test_after_an_outage_each_lease_has_the_time_left_that_it_had_before(service, monkeypatch):
    monkeypatch.setattr(outages, "_OUTAGE", timedelta(minutes=1))
    service.apply(whole_queue("team", {"spot": 3}))
    service.submit("alive", leaseSeconds=600)
    service.submit("dead", leaseSeconds=120)
    service.settle()
    let_pass(service, 180)
    upkeep.note_reachable(service)

    let_pass(service, 3000)
    service.submit("admitted-meanwhile", leaseSeconds=600)
    service.settle()
    let_pass(service, 3000)
    assert upkeep.expire_leases(service) == 0

    upkeep.note_reachable(service)

    assert upkeep.expire_leases(service) == 1
    assert service.states("alive", "dead", "admitted-meanwhile") == ["Admitted", "Inactive", "Admitted"]
    assert [minutes_left(service, name) for name in ("alive", "admitted-meanwhile")] == [7, 10]


def test_a_lease_that_is_stored_by_a_pass_from_before_the_outage_gets_the_time_back_too(service, monkeypatch):
    monkeypatch.setattr(outages, "_OUTAGE", timedelta(minutes=1))
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("w", leaseSeconds=30)

    def interrupted(*arguments):
        service.sql("UPDATE contact SET reachable_at = clock_timestamp() - interval '1 minute'")
        upkeep.note_reachable(service)
        return run_pass(*arguments)

    admission.run(service, "queue/team", interrupted)
    service.sql("UPDATE leases SET expires_at = expires_at - interval '40 s'")  # As if by the pass's old time.

    assert upkeep.expire_leases(service) == 0
    upkeep.note_reachable(service)
    assert (service.database.transaction(outages.is_under_way), upkeep.expire_leases(service)) == (False, 0)


def test_a_transaction_that_is_left_open_under_our_name_does_not_prolong_an_outage_for_ever(service, monkeypatch):
    monkeypatch.setattr(outages, "_OUTAGE", timedelta(minutes=1))
    with psycopg.connect(service.database.url, application_name="queueing-reports") as forgotten:
        forgotten.execute("SELECT 1")
        service.sql("UPDATE contact SET reachable_at = clock_timestamp() - interval '1 minute'")
        assert service.database.workload_transaction(outages.note_reachable) is None

        monkeypatch.setattr(outages, "_LONGEST_TRANSACTION", timedelta(0))

        assert service.database.workload_transaction(outages.note_reachable) >= timedelta(minutes=1)


def test_a_note_from_before_an_outage_does_not_hide_it(service):
    def note(transaction):
        service.sql("UPDATE contact SET reachable_at = %s", transaction.now - timedelta(seconds=1))
        outages.note_reachable(transaction)
        return transaction.now

    began = service.database.workload_transaction(note)

    assert service.sql("SELECT reachable_at FROM contact") == [(began,)]


def test_an_api_process_keeps_saying_that_it_can_be_reached(stack):
    def noted():
        with psycopg.connect(stack.database_url) as connection:
            return connection.execute("SELECT reachable_at FROM contact").fetchone()[0]

    first = wait_until(noted)
    wait_until(lambda: noted() > first)


def test_a_slow_extension_is_not_taken_for_another_outage(service, monkeypatch):
    monkeypatch.setattr(outages, "_EXTEND", "SELECT pg_sleep(0.05)")
    service.sql("UPDATE contact SET reachable_at = now() - interval '1 hour'")

    began = service.database.workload_transaction(
        lambda transaction: outages.note_reachable(transaction) and transaction.now
    )

    assert service.sql("SELECT reachable_at FROM contact")[0][0] - began >= timedelta(seconds=0.05)
