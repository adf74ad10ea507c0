"""Hearing that a transaction has written events or ended a pass."""

import asyncio
import logging
from collections.abc import Callable

import psycopg

from queueing.store.database import conninfo_for
from queueing.store.saving import CHANNEL

log = logging.getLogger(__name__)


async def listen(url: str, on_change: Callable[[], None]) -> None:
    """Until cancelled. Notifications are lost while it reconnects, so callers also look for themselves."""
    while True:
        try:
            async with await psycopg.AsyncConnection.connect(conninfo_for(url), autocommit=True) as connection:
                await connection.execute(f"LISTEN {CHANNEL}")
                on_change()
                async for _ in connection.notifies():
                    on_change()
        except psycopg.Error as error:
            log.warning("Not listening to Postgres: %s", str(error).split("\n")[0])
            await asyncio.sleep(1)
