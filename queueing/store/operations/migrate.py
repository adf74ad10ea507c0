"""Creates a database, and brings its schema up to date.

A migration is one transaction. It begins by waiting for every transaction that has checked the schema's revision, and
holds new ones at that check, so none that was meant for one schema ends under another.
"""

import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace
from typing import TypeVar

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from psycopg import sql
from sqlalchemy import Connection, NullPool, exc

from queueing.model.config.catalog import Catalog
from queueing.model.errors import Conflict, Unavailable
from queueing.store import locks
from queueing.store.config import node_groups
from queueing.store.database import engine_for, unreachable
from queueing.store.operations import dashboard_login
from queueing.store.postgres.session_settings import LIMIT_UNREAD_ANSWERS
from queueing.store.transaction import Transaction

log = logging.getLogger(__name__)

T = TypeVar("T")

DASHBOARD_ROLE = dashboard_login.ROLE
PATIENCE_SECONDS = 60.0
"""How long to keep trying while another migration runs or the tables are locked."""
LOCK_SECONDS = 2.0
"""Requests queue behind a migration that waits for a lock. So it gives up after this long, and pauses as long."""

_SPLIT_BY_NODES = "0032"
"""Before this revision, all queues that placed pods were in one scheduling group."""
_LOCKED_OUT = ("55P03", "40P01")  # lock not available, deadlock
_NOT_PERMITTED = "42501"
_SERVER_TROUBLE = ("08", "25", "53", "57", "58")  # connection, transaction state, resources, shutdown, system
_SET_UP = f"""
    SELECT set_config('lock_timeout', %s, true), set_config('statement_timeout', '0', true),
           set_config('idle_in_transaction_session_timeout', '10s', true), {LIMIT_UNREAD_ANSWERS}
"""
_HOLDERS = """
    SELECT DISTINCT pid, virtualtransaction, 'pid ' || pid || ' (user ' || usename || ')'
    FROM pg_locks JOIN pg_stat_activity USING (pid)
    WHERE granted AND datname = current_database() AND pid <> pg_backend_pid() AND usename IS NOT NULL
      AND locktype IN ('relation', 'advisory')
"""


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "queueing.migrations:")
    return config


def migrate(database_url: str, dashboard_password: str | None = None, *, replace_password: bool = True) -> bool:
    """Applies all pending migrations or none. Concurrent calls take turns, and the later ones find nothing to do.

    Returns true if it has set the dashboard login's password, which needs a user who may manage roles. Without
    `replace_password`, an existing login stays as it is.
    """
    known = [each.revision for each in ScriptDirectory.from_config(alembic_config()).walk_revisions()]
    with _connected(database_url) as connection:

        def upgrade() -> None:
            _upgrade(connection, known)
            dashboard_login.grant_views(connection)

        _with_migration_lock(connection, upgrade, "Nothing was migrated")
        return dashboard_password is not None and _provide_login(connection, dashboard_password, replace_password)


def _provide_login(connection: Connection, password: str, replace: bool) -> bool:
    """This has transactions of its own, because a hosted Postgres may refuse a password only at the commit."""

    def provide(hashed: bool) -> bool:
        if not replace and dashboard_login.exists(connection):
            return False
        dashboard_login.provide(connection, password, hashed=hashed)
        return True

    # A hash keeps the password out of the server's log. But a server that checks passwords, as Neon does, takes none.
    for hashed in (True, False):
        try:
            return _with_migration_lock(connection, partial(provide, hashed), "The dashboard login was not set up")
        except exc.DBAPIError as error:
            state, cause = getattr(error.orig, "sqlstate", None), str(error.orig).split("\n")[0]
            if state is None or state.startswith(_SERVER_TROUBLE):
                # The original quotes the statement, and with it the password.
                raise unreachable(error.orig) from None
            if state == _NOT_PERMITTED:
                break
    log.warning(
        "Postgres refused to set up the login %s (%s); docs/how-to/dashboards.md has the statements to run",
        DASHBOARD_ROLE,
        cause.replace(password, "***"),
    )
    return False


def _with_migration_lock(connection: Connection, work: Callable[[], T], failure: str) -> T:
    """Runs the work in one transaction that holds the migration lock, and tries again while it is locked out."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    holders: dict[tuple[object, ...], str] = {}
    while True:
        try:
            with connection.begin():
                connection.exec_driver_sql(_SET_UP, (f"{LOCK_SECONDS * 1000:.0f}ms",))
                connection.exec_driver_sql(locks.TAKE_MIGRATION_LOCK)
                return work()
        except exc.DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) not in _LOCKED_OUT:
                raise
        if not holders:
            log.warning("Waiting for another migration, or a long transaction, to give up its locks")
        with connection.begin():
            present = {tuple(row[:2]): row[2] for row in connection.exec_driver_sql(_HOLDERS)}
        # Those that were there the last time too are the ones in the way.
        holders = {key: name for key, name in present.items() if key in holders} or present
        if time.monotonic() >= deadline:
            raise Unavailable(
                f"{failure}: for {PATIENCE_SECONDS:g} s the locks were held by "
                f"{', '.join(sorted(holders.values())[:5]) or 'other sessions'}. That may be another migration, a "
                "backup or a dashboard; let it end, or end it with pg_terminate_backend, and migrate again"
            )
        time.sleep(LOCK_SECONDS)


def _upgrade(connection: Connection, known: list[str]) -> None:
    """`known` are this release's revisions, newest first."""
    found = MigrationContext.configure(connection).get_current_revision()
    if found == known[0]:
        return
    if found is not None:
        if found not in known:
            raise Conflict(
                f"The database is of a newer release than this one (it has schema {found}, and this one knows up to "
                f"{known[0]}); upgrade queueing"
            )
        for statement in locks.STOP_THE_SERVICE:
            connection.exec_driver_sql(statement)
    command.upgrade(alembic_config(connection), "head")
    if found is not None and found < _SPLIT_BY_NODES <= known[0]:
        transaction = Transaction(connection, SimpleNamespace(catalog=Catalog(), bytes_sent=0))
        transaction.observe()
        node_groups.regroup(transaction)


def create_database(admin_url: str, name: str, template: str | None = None) -> None:
    """Creates the database unless it exists."""
    with _connected(admin_url) as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        if not connection.exec_driver_sql("SELECT 1 FROM pg_database WHERE datname = %s", (name,)).first():
            names = sql.Identifier(name), sql.Identifier(template or "template1")
            statement = sql.SQL("CREATE DATABASE {} TEMPLATE {}").format(*names).as_string()
            connection.exec_driver_sql(statement, execution_options={"no_parameters": True})


@contextmanager
def staged_database(admin_url: str, name: str) -> Iterator[str]:
    """Yields the name of an empty database to fill. It is renamed to `name` only if that succeeds."""
    draft = f"{name}_draft"
    with _connected(admin_url) as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")

        def run(template: str, *names: str) -> None:
            connection.exec_driver_sql(sql.SQL(template).format(*map(sql.Identifier, names)).as_string())

        if connection.exec_driver_sql("SELECT 1 FROM pg_database WHERE datname = %s", (name,)).first():
            raise Conflict("There is a database here already, and it is never overwritten; choose a new --data-dir")
        run("DROP DATABASE IF EXISTS {}", draft)
        run("CREATE DATABASE {} TEMPLATE template0", draft)
        yield draft
        run("ALTER DATABASE {} RENAME TO {}", draft, name)


@contextmanager
def _connected(url: str) -> Iterator[Connection]:
    try:
        # The isolation level is fixed, because a migration must see what the one that it waited for has done.
        with engine_for(url, poolclass=NullPool, isolation_level="READ COMMITTED").connect() as connection:
            yield connection
    except exc.DBAPIError as error:
        state, cause = getattr(error.orig, "sqlstate", None), str(error.orig).split("\n")[0]
        if state == _NOT_PERMITTED:
            raise Conflict(f"The database user lacks a right ({cause}); make it the database's owner") from None
        if state == "42P07":
            raise Conflict(f"Nothing was migrated ({cause}); give queueing a database of its own") from None
        if state == "25006":
            raise Conflict(f"The database is read-only ({cause}); migrate the primary server") from None
        if isinstance(error, exc.OperationalError):
            raise unreachable(error.orig) from None
        raise
