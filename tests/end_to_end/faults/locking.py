from contextlib import contextmanager

import psycopg

LOCK = "SELECT FROM workloads WHERE namespace = %s AND name = ANY(%s) FOR UPDATE"
UPDATE = "UPDATE workloads SET version = version WHERE namespace = %s AND name = ANY(%s)"


@contextmanager
def locked(url, *names, namespace="default", how=LOCK):
    """As by an operator who has left a transaction open in psql."""
    with psycopg.connect(url) as connection:
        assert connection.execute(how, (namespace, list(names))).rowcount == len(names)
        yield
        connection.rollback()
