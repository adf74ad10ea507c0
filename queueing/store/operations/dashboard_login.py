"""Creates the read-only Postgres login for dashboards, with limits that keep it from holding up the service."""

import psycopg
from psycopg import sql
from sqlalchemy import Connection

from queueing.store.database import conninfo_for
from queueing.store.transaction import driver_of

ROLE = "queueing_dashboard"
CONNECTIONS = 20
_SETTINGS = (
    "default_transaction_read_only = on",
    # One old snapshot is enough to keep vacuum from the busiest tables.
    "statement_timeout = '15s'",
    "idle_in_transaction_session_timeout = '15s'",
    "search_path = dashboard",
    # Compiling these views takes longer than running them.
    "jit = off",
    "work_mem = '32MB'",
    # The default is for spinning disks, and has Postgres read a whole history to find a day of it.
    "random_page_cost = 1.1",
)
# Locks with a single bigint key cannot conflict with the service's two-integer keys, so everyone keeps those.
LOCK_FUNCTIONS = tuple(
    f"pg_{how}advisory_{scope}lock{mode}(integer, integer)"
    for how in ("", "try_")
    for scope in ("", "xact_")
    for mode in ("", "_shared")
)
# Whether a role other than the owner, a superuser or the login may log in to this database, or has a part in it.
_IS_SHARED = f"""
    SELECT EXISTS (
        SELECT FROM pg_roles r, pg_database d
        WHERE d.datname = current_database() AND r.oid <> d.datdba AND NOT rolsuper
          AND rolname NOT IN ('{ROLE}', 'pg_database_owner') AND (
            (rolcanlogin AND has_database_privilege(r.oid, d.oid, 'CONNECT')) OR EXISTS (
                SELECT FROM pg_shdepend
                WHERE (refclassid, refobjid) = ('pg_authid'::regclass, r.oid)
                  AND (dbid = d.oid OR (classid, objid) = ('pg_database'::regclass, d.oid))
                  AND (classid, objid) NOT IN (
                      SELECT tableoid, oid FROM pg_class WHERE relnamespace = 'dashboard'::regnamespace
                      UNION ALL SELECT tableoid, oid FROM pg_namespace WHERE nspname = 'dashboard'
                      UNION ALL SELECT tableoid, oid FROM pg_proc WHERE pronamespace = 'dashboard'::regnamespace
                  )
            )
        )
    )
"""
_EVERYONE_MAY_CALL = """
    SELECT bool_or(has_function_privilege('public', oid, 'EXECUTE')) FROM pg_proc
    WHERE pronamespace = to_regnamespace('dashboard')
"""


def exists(connection: Connection) -> bool:
    return bool(connection.exec_driver_sql("SELECT 1 FROM pg_roles WHERE rolname = %s", (ROLE,)).first())


def provide(connection: Connection, password: str, *, hashed: bool) -> None:
    """Creates or updates the login. A password that is not hashed may show in the server's log, and in an error."""
    role = sql.Identifier(ROLE)
    if hashed:
        pgconn = driver_of(connection).pgconn
        password = pgconn.encrypt_password(password.encode(), ROLE.encode(), b"scram-sha-256").decode()
    # Only a new login gets the connection limit, so that one set by an operator is kept.
    verb = "ALTER ROLE {}" if exists(connection) else f"CREATE ROLE {{}} CONNECTION LIMIT {CONNECTIONS}"
    _run(connection, f"{verb} LOGIN PASSWORD {{}}", role, sql.Literal(password))
    for setting in _SETTINGS:
        _run(connection, "ALTER ROLE {} SET {}", role, sql.SQL(setting))
    grant_views(connection)


def grant_views(connection: Connection) -> None:
    """Each migration may have added views, so the grant is renewed every time."""
    # The functions read the whole ledger as their owner. Everyone may call one that is new, or was restored.
    if connection.exec_driver_sql(_EVERYONE_MAY_CALL).scalar():
        _run(connection, "REVOKE EXECUTE ON ALL FUNCTIONS IN SCHEMA dashboard FROM PUBLIC")
    if exists(connection):
        _run(connection, "GRANT USAGE ON SCHEMA dashboard TO {}", sql.Identifier(ROLE))
        _run(connection, "GRANT SELECT ON ALL TABLES IN SCHEMA dashboard TO {}", sql.Identifier(ROLE))
        _run(connection, "GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA dashboard TO {}", sql.Identifier(ROLE))
        _revoke_public_rights(connection)


def can_log_in(url: str) -> bool:
    try:
        psycopg.connect(conninfo_for(url)).close()
    except psycopg.OperationalError:
        return False
    return True


def _revoke_public_rights(connection: Connection) -> None:
    """Takes temporary tables, new tables and advisory locks away from everyone but the database's owner.

    Postgres gives these rights to everyone, and cannot withhold them from one role. So this is done only if no other
    role uses the database. Other databases are not affected.
    """
    if connection.exec_driver_sql(_IS_SHARED).scalar():
        return
    name, may_alter_database, may_alter_schema, is_superuser = connection.exec_driver_sql(
        """
        SELECT datname, pg_has_role(datdba, 'USAGE'),
               (SELECT pg_has_role(nspowner, 'USAGE') FROM pg_namespace WHERE nspname = 'public'),
               current_setting('is_superuser')::boolean
        FROM pg_database WHERE datname = current_database()
        """
    ).one()
    rights = [
        (may_alter_database, sql.SQL("TEMPORARY ON DATABASE {}").format(sql.Identifier(name))),
        (may_alter_schema, sql.SQL("CREATE ON SCHEMA public").format()),  # Everyone's up to Postgres 14.
        (is_superuser, sql.SQL(f"EXECUTE ON FUNCTION {', '.join(LOCK_FUNCTIONS)}").format()),
    ]
    for may_withdraw, right in rights:
        if may_withdraw:
            _run(connection, "GRANT {} TO pg_database_owner", right)
            _run(connection, "REVOKE {} FROM PUBLIC", right)


def _run(connection: Connection, template: str, *parts: sql.Composable) -> None:
    connection.exec_driver_sql(sql.SQL(template).format(*parts).as_string(), execution_options={"no_parameters": True})
