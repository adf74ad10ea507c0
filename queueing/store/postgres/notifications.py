"""Tells the API processes that a transaction has committed.

A commit that notifies holds a lock on the whole server until it is on disk and on the synchronous standby. So the
notification is a transaction of its own, which writes nothing and waits for neither.
"""

from typing import Any

import psycopg
from psycopg import sql

from queueing.model.notices import EVERYTHING

CHANNEL = "queueing"
_COMMIT_AND_NOTIFY = sql.SQL(f"COMMIT; SELECT pg_notify('{CHANNEL}', {{}})")
_LONGEST_PAYLOAD = 8000


def commit_and_notify(driver: psycopg.Connection[Any], topics: set[str]) -> None:
    """Sends both as one message, so that Postgres notifies even if this process dies during the commit."""
    payload = " ".join(topics)
    driver.execute(_COMMIT_AND_NOTIFY.format(payload if len(payload) < _LONGEST_PAYLOAD else EVERYTHING), prepare=False)
