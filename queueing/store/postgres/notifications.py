"""Tells the API processes that a transaction has committed.

A commit that notifies holds a lock on the whole server until it is on disk and on the synchronous standby. So the
notification is a transaction of its own, which writes nothing and waits for neither.
"""

import logging
from typing import Any

import psycopg

from queueing.model.notices import EVERYTHING

log = logging.getLogger(__name__)

CHANNEL = "queueing"
_NOTIFY = f"SELECT pg_notify('{CHANNEL}', $1)".encode()
_LONGEST_PAYLOAD = 8000


def send(driver: psycopg.Connection[Any], topics: set[str]) -> None:
    payload = " ".join(topics)
    try:
        psycopg.RawCursor(driver).execute(_NOTIFY, [payload if len(payload) < _LONGEST_PAYLOAD else EVERYTHING])
    except psycopg.Error as error:  # The work is committed, and those who wait for it also look by themselves.
        log.warning("A notification was not sent: %r", error)
