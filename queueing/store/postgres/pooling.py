"""Detects whether a pooler such as PgBouncer is in front of Postgres, and whether it supports prepared statements."""

import secrets
from typing import Any, NamedTuple

import psycopg


class Pooling(NamedTuple):
    is_pooled: bool
    may_prepare: bool
    """False when a prepared statement would stay in one session, while the next transaction may get another."""


def pooling_of(connection: psycopg.Connection[Any]) -> Pooling:
    """A pooler makes up the pid that it tells its client. One that tracks prepared statements renames them."""
    with connection.transaction():
        if connection.execute("SELECT pg_backend_pid()", prepare=False).fetchone() == (connection.info.backend_pid,):
            return Pooling(is_pooled=False, may_prepare=True)
        name = f"queueing_{secrets.token_hex(8)}"
        connection.pgconn.prepare(name.encode(), b"SELECT 1")
        kept = connection.execute("SELECT 1 FROM pg_prepared_statements WHERE name = %s", (name,), prepare=False)
        if has_its_name := bool(kept.fetchone()):
            connection.execute(f"DEALLOCATE {name}", prepare=False)
        return Pooling(is_pooled=True, may_prepare=not has_its_name)
