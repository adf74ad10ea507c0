"""Postgres has no room for new rows, and can still change a row in place. `make chaos` fills a real disk."""

from contextlib import contextmanager
from datetime import timedelta

import pytest

from queueing.model.errors import Unavailable
from queueing.service.context import Service
from queueing.service.operations import upkeep
from queueing.service.reporting import pending_reasons
from queueing.service.scheduling import admission
from queueing.store.database import Database
from queueing.store.reporting import reasons
from tests.support.queues import whole_queue
from tests.support.service import NoWorkers


@contextmanager
def full_disk(service):
    service.sql("""
        CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE disk_full; END $$;
        CREATE TRIGGER refuse BEFORE INSERT ON new_events FOR EACH ROW EXECUTE FUNCTION refuse()
    """)
    try:
        yield
    finally:
        service.sql("DROP FUNCTION refuse CASCADE")


def let_pass(service, seconds):
    ago = timedelta(seconds=seconds)
    service.sql("UPDATE leases SET expires_at = expires_at - %s", ago)
    service.sql("UPDATE contact SET reachable_at = reachable_at - %s, outage_until = outage_until - %s", ago, ago)


def test_a_full_disk_is_an_outage_for_leases_although_only_one_api_process_has_met_it(service, monkeypatch, request):
    monkeypatch.setattr("queueing.store.workloads.outages._FULL_DISK", timedelta(minutes=10))
    other = Service(Database(service.database.url), NoWorkers())
    request.addfinalizer(other.database.close)
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("alive", leaseSeconds=120)
    service.settle()
    upkeep.note_reachable(service)
    with full_disk(service), pytest.raises(Unavailable, match="disk is full"):
        service.submit("refused")

    upkeep.note_reachable(service)
    for _ in range(70):
        let_pass(service, 2)
        upkeep.note_reachable(other)
    assert upkeep.expire_leases(service) == 0

    let_pass(service, 600)
    upkeep.note_reachable(other)
    assert upkeep.expire_leases(service) == 0
    service.sql("UPDATE leases SET expires_at = expires_at - interval '120 s'")
    upkeep.note_reachable(service)
    assert upkeep.expire_leases(service) == 1


def test_a_pass_that_meets_a_full_disk_does_not_make_its_group_back_off(service):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("w")

    with full_disk(service), pytest.raises(Unavailable, match="disk is full"):
        admission.run(service, "queue/team")

    admission.run(service, "queue/team")
    assert service.states("w") == ["Admitted"]


def test_a_group_whose_reasons_found_no_room_is_explained_as_soon_as_there_is_some(service, monkeypatch, caplog):
    service.apply(whole_queue("team", {"spot": 0}))
    service.submit("w")
    service.settle()

    with monkeypatch.context() as patch, pytest.raises(Unavailable, match="disk is full"):
        patch.setattr(reasons, "shapes", lambda transaction, *_: transaction.run("DO $$ BEGIN RAISE disk_full; END $$"))
        pending_reasons.refresh(service)

    pending_reasons.refresh(service)
    assert service.sql("SELECT reason FROM dashboard.pending_reasons") == [("NeverFits",)]
    assert caplog.records == []
