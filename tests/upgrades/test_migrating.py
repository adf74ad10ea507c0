"""Migrating beside a running service, to a revision that these tests make up."""

from contextlib import contextmanager
from types import SimpleNamespace

import psycopg
import pytest

from queueing.model.access import ADMIN, Role
from queueing.model.config.manifest import Key
from queueing.model.errors import Conflict, Unavailable
from queueing.service.config import apply, tokens
from queueing.service.operations import health, upkeep
from queueing.service.reporting import counting
from queueing.service.scheduling import admission
from queueing.service.workloads import events, webhooks
from queueing.store import database, tables
from queueing.store.locks import MIGRATION_LOCK
from queueing.store.operations import migrate as migrating
from queueing.store.operations.migrate import migrate
from queueing.store.scheduling import snapshots
from tests.support.queues import whole_queue
from tests.support.service import InProcess, finish
from tests.upgrades import dumps

NEXT = f"""
from alembic import op
revision, down_revision = "9999", "{tables.REVISION}"

def upgrade():
    op.execute("ALTER TABLE tokens ADD COLUMN note text")
    op.get_context().config.attributes["midway"]()
"""


@pytest.fixture
def release(service, tmp_path, monkeypatch):
    """Makes `migrate` that of the next release. Its migration calls `release.midway`."""
    (tmp_path / "9999_next.py").write_text(NEXT)
    release, ours = SimpleNamespace(midway=lambda: None), migrating.alembic_config

    def with_next(connection=None):
        config = ours(connection)
        config.set_main_option("path_separator", "newline")
        config.set_main_option("version_locations", f"queueing.migrations:versions\n{tmp_path}")
        config.attributes["midway"] = release.midway
        return config

    service.apply(whole_queue("team", {"spot": 1}))
    monkeypatch.setattr(migrating, "alembic_config", with_next)
    yield release
    service.sql("UPDATE alembic_version SET version_num = %s", tables.REVISION)


@contextmanager
def holding(service, statement):
    with psycopg.connect(service.database.url) as other:
        other.execute(statement)
        yield other.info.backend_pid


def revision_of(service):
    return service.sql("SELECT version_num FROM alembic_version")[0][0]


def test_of_two_at_once_the_second_waits_and_finds_nothing_to_do(service, threads, release):
    release.midway = threads.pause(lambda: None)
    first = threads.start(migrate, service.database.url, until=release.midway)
    second = threads.as_far_as_it_gets(migrate, service.database.url)
    assert not second.done()

    release.midway.resume()

    first.result(), second.result()
    assert (release.midway.calls, revision_of(service)) == (1, "9999")


def test_one_that_fails_midway_changes_nothing(service, release):
    release.midway = lambda: 1 / 0

    with pytest.raises(ZeroDivisionError):
        migrate(service.database.url)

    assert revision_of(service) == tables.REVISION
    assert service.sql("SELECT 1 FROM information_schema.columns WHERE column_name = 'note'") == []


@pytest.mark.parametrize("statement", [f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})", "SELECT FROM tokens"])
def test_it_gives_up_on_a_lock_and_names_the_holder(service, release, monkeypatch, statement):
    monkeypatch.setattr(migrating, "LOCK_SECONDS", 0.01)
    monkeypatch.setattr(migrating, "PATIENCE_SECONDS", 0.05)

    with holding(service, statement) as pid, pytest.raises(Unavailable, match=rf"held by pid {pid} \(user queueing\)"):
        migrate(service.database.url)

    assert revision_of(service) == tables.REVISION


def test_with_nothing_to_do_it_waits_for_no_table(service, monkeypatch):
    monkeypatch.setattr(migrating, "PATIENCE_SECONDS", 0)

    with holding(service, "SELECT FROM alembic_version, domains FOR UPDATE"):
        assert migrate(service.database.url) is False


def test_requests_get_through_while_it_waits_for_a_long_transaction(service, threads, release, monkeypatch):
    monkeypatch.setattr(migrating, "LOCK_SECONDS", 0.1)

    with holding(service, "SELECT FROM tokens"):
        migration = threads.as_far_as_it_gets(migrate, service.database.url)
        service.submit("a")
        assert service.states("a") == ["Pending"]
        assert not migration.done()

    migration.result()
    assert revision_of(service) == "9999"


def test_a_request_behind_a_long_one_is_told_to_try_again(service, threads, release, monkeypatch):
    impatient = database.SET_UP.replace("lock_timeout = '5s'", "lock_timeout = '10ms'")
    monkeypatch.setattr(database, "SET_UP", impatient)
    release.midway = threads.pause(lambda: None)
    migration = threads.start(migrate, service.database.url, until=release.midway)

    with pytest.raises(Unavailable, match="try again"):
        service.submit("a")

    release.midway.resume()
    migration.result()


def test_a_write_that_has_checked_the_schema_ends_first_and_a_later_one_is_refused(service, threads, release):
    service.submit("a", "b")
    midway = threads.pause(finish)
    early = threads.start(service.change, "a", midway, until=midway)
    migration = threads.as_far_as_it_gets(migrate, service.database.url)
    late = threads.as_far_as_it_gets(service.change, "b", finish)
    assert not migration.done()

    midway.resume()

    assert early.result()["state"] == "Finished"
    migration.result()
    with pytest.raises(Unavailable, match="upgrade this process"):
        late.result()


def test_a_pass_whose_snapshot_shows_the_old_schema_stores_nothing(service, threads, release, monkeypatch):
    service.submit("a")
    snapshot_taken, lock = threads.pause(lambda stored: stored._transaction.run("SELECT")), snapshots.Pass.lock
    monkeypatch.setattr(snapshots.Pass, "lock", lambda stored: snapshot_taken(stored) and lock(stored))
    stale = threads.start(admission.admit, service, "queue/team", until=snapshot_taken)

    migrate(service.database.url)
    snapshot_taken.resume()

    with pytest.raises(Unavailable, match="upgrade this process"):
        stale.result()
    assert service.sql("SELECT state FROM workloads") == [("Pending",)]


def test_a_database_with_somebody_elses_tables_is_refused(empty_database_url):
    with psycopg.connect(empty_database_url) as connection:
        connection.execute("CREATE TABLE events (id int)")

    with pytest.raises(Conflict, match=r'"events" already exists.*a database of its own'):
        migrate(empty_database_url)


WRITES = {
    "submit": lambda service: service.submit("new"),
    "change": lambda service: service.change("pinned", finish),
    "apply": lambda service: service.apply(whole_queue("new", {"spot": 1})),
    "delete": lambda service: apply.delete(service, Key("Namespace", "", "default")),
    "stop": lambda service: apply.set_stop_policy(service, Key("ClusterQueue", "", "team"), "Hold"),
    "pass": lambda service: admission.admit(service, "queue/move"),
    "timers": upkeep.fire_timers,
    "leases": upkeep.expire_leases,
    "retention": upkeep.retire_workloads,
    "sample": upkeep.take_sample,
    "passes": lambda service: counting.meter_of(service).lagged(1) or counting.store_passes(service),
    "count": counting.count_events,
    "trim": counting.retire_counted_events,
    "hooks": lambda service: webhooks.claim(service, [], 9),
    "token": lambda service: tokens.create(service, tokens.Wanted("new", Role.VIEWER), ADMIN),
    "revoke": lambda service: tokens.revoke(service, "vision"),
    "sign off": lambda service: health.sign_off(service, "worker-1@example"),
}


def test_on_an_older_or_a_newer_schema_every_write_is_refused(empty_database_url):
    dumps.load(tables.REVISION, empty_database_url)
    service = InProcess(empty_database_url)
    everything = " UNION ALL ".join(f"SELECT t::text FROM {name} t" for name in tables.metadata.tables)
    events.catch_up(service, None, 0)  # Numbering is a function of the schema's own, and so is right for any.
    before = sorted(service.sql(everything))

    for revision, remedy in (("0001", "run `queueing migrate`"), ("9999", "upgrade this process")):
        service.sql("UPDATE alembic_version SET version_num = %s", revision)
        for name, write in WRITES.items():
            with pytest.raises(Unavailable, match=f"has schema {revision}.*{remedy}"):
                write(service)
                pytest.fail(f"{name} went through")
        health.sign(service, "stale", ["admission"], "0")

    assert sorted(service.sql(everything)) == before
    service.database.close()
