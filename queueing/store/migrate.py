"""Creating a database, and bringing its schema up to date."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager

from alembic import command
from alembic.config import Config
from alembic.util import CommandError
from psycopg import sql
from sqlalchemy import Connection, NullPool, exc

from queueing.model.errors import Conflict, Unavailable
from queueing.store.database import MIGRATION_LOCK, driver_of, engine_for, unreachable

log = logging.getLogger(__name__)

DASHBOARD_ROLE = "queueing_dashboard"
_DASHBOARD_SETTINGS = (
    "default_transaction_read_only = on",
    # One old snapshot is enough to keep vacuum from the busiest tables.
    "statement_timeout = '15s'",
    "idle_in_transaction_session_timeout = '15s'",
    "search_path = dashboard",
    # Compiling these views takes longer than running them.
    "jit = off",
    "work_mem = '32MB'",
)


def alembic_config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", "migrations:")
    return config


def migrate(database_url: str, dashboard_password: str | None = None) -> bool:
    """All or nothing. Several may run at once: they take turns, and the later ones find nothing to do.

    True when the dashboard login now has the password, which takes a user who may manage roles.
    """
    with _connected(database_url) as connection, connection.begin():
        connection.exec_driver_sql(f"SELECT pg_advisory_xact_lock({MIGRATION_LOCK})")
        # A migration that queued for a table's lock would block every request behind it.
        connection.exec_driver_sql("SET LOCAL lock_timeout = '10s'")
        try:
            command.upgrade(alembic_config(connection), "head")
        except CommandError as error:
            raise Conflict(f"The database is of a newer release than this one ({error}); upgrade queueing") from None
        return _provide_dashboard_login(connection, dashboard_password)


def create_database(admin_url: str, name: str, template: str | None = None) -> None:
    """Unless it exists."""
    with _connected(admin_url) as connection:
        connection.execution_options(isolation_level="AUTOCOMMIT")
        if not connection.exec_driver_sql("SELECT 1 FROM pg_database WHERE datname = %s", (name,)).first():
            _run(
                connection,
                "CREATE DATABASE {} TEMPLATE {}",
                sql.Identifier(name),
                sql.Identifier(template or "template1"),
            )


def _provide_dashboard_login(connection: Connection, password: str | None) -> bool:
    """Each migration may have added views, so the grant is renewed every time."""
    role = sql.Identifier(DASHBOARD_ROLE)
    exists = connection.exec_driver_sql("SELECT 1 FROM pg_roles WHERE rolname = %s", (DASHBOARD_ROLE,)).first()
    if password is not None:
        try:
            with connection.begin_nested():
                verb = sql.SQL("ALTER" if exists else "CREATE")
                verifier = sql.Literal(_verifier(connection, password))
                _run(connection, "{} ROLE {} LOGIN PASSWORD {}", verb, role, verifier)
                for setting in _DASHBOARD_SETTINGS:
                    _run(connection, "ALTER ROLE {} SET {}", role, sql.SQL(setting))
        except exc.DBAPIError as error:
            if getattr(error.orig, "sqlstate", None) != "42501":
                raise
            log.warning("This user may not manage the login %s; docs/dashboards.md has the statements", DASHBOARD_ROLE)
            password = None
    if exists or password is not None:
        _run(connection, "GRANT USAGE ON SCHEMA dashboard TO {}", role)
        _run(connection, "GRANT SELECT ON ALL TABLES IN SCHEMA dashboard TO {}", role)
    return password is not None


def _verifier(connection: Connection, password: str) -> str:
    """Sent in place of the password, which would show in the server's log and in any error."""
    pgconn = driver_of(connection).pgconn
    return pgconn.encrypt_password(password.encode(), DASHBOARD_ROLE.encode(), b"scram-sha-256").decode()


def _run(connection: Connection, template: str, *parts: sql.Composable) -> None:
    connection.exec_driver_sql(sql.SQL(template).format(*parts).as_string(), execution_options={"no_parameters": True})


@contextmanager
def _connected(url: str) -> Iterator[Connection]:
    try:
        with engine_for(url, poolclass=NullPool).connect() as connection:
            yield connection
    except exc.DBAPIError as error:
        state, cause = getattr(error.orig, "sqlstate", None), str(error.orig).split("\n")[0]
        if state == "55P03":
            raise Unavailable("A long transaction holds a table that must change; end it, and migrate again") from None
        if state == "42501":
            raise Conflict(f"The database user lacks a right ({cause}); make it the database's owner") from None
        if isinstance(error, exc.OperationalError):
            raise unreachable(error.orig) from None
        raise
