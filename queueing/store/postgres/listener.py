"""Listens for the Postgres notification that a transaction has written events or ended a pass."""

import asyncio
import logging
import secrets
from collections.abc import Callable
from typing import Any

from psycopg import AsyncConnection

from queueing.model.errors import Invalid, Unavailable
from queueing.model.notices import EVERYTHING
from queueing.settings import LISTEN_URL
from queueing.store.database import conninfo_for
from queueing.store.postgres.notifications import CHANNEL

log = logging.getLogger(__name__)

PROBE_SECONDS = 5.0
_EFFECT = "waiting clients hear of changes up to 1 s late"


def check_url(url: str) -> None:
    try:
        conninfo_for(url)
    except Unavailable:
        raise Invalid(f"{LISTEN_URL} cannot be read; write it as postgresql://USER:PASSWORD@HOST/NAME") from None


async def listen(url: str, on_change: Callable[[str], None]) -> None:
    """Runs until cancelled, except behind a transaction pooler, where it returns.

    `on_change` gets the topics of the notices, with spaces between them. Notifications are lost while it reconnects, so
    callers must also poll.
    """
    last_logged = None
    while True:
        try:
            async with await _connect(url) as connection:
                if not await _can_listen(connection, url):
                    remedy = f"Set {LISTEN_URL} to Postgres itself"
                    log.warning("The pooler passes no notifications on, so %s. %s", _EFFECT, remedy)
                    return
                await connection.execute(f"LISTEN {CHANNEL}")
                last_logged = None
                on_change(EVERYTHING)
                async for each in connection.notifies():
                    on_change(each.payload)
        except Exception as error:  # The driver also lets others through, such as UnicodeError for a bad host name.
            if (cause := str(error).split("\n")[0]) != last_logged:
                log.warning("Not listening to Postgres (%s), so %s. If it is set, check %s", cause, _EFFECT, LISTEN_URL)
            last_logged = cause
            await asyncio.sleep(1)


async def _connect(url: str) -> AsyncConnection[Any]:
    return await AsyncConnection.connect(conninfo_for(url), autocommit=True, prepare_threshold=None)


async def _can_listen(connection: AsyncConnection[Any], url: str) -> bool:
    """Whether notifications arrive on this connection. Behind a pooler, it tests that on a throwaway channel.

    A transaction pooler leaves a LISTEN on a server connection that it then lends to other clients. On the real channel
    they would get every notification, and their driver would keep each for ever.
    """
    found = await connection.execute("SELECT pg_backend_pid()")
    if await found.fetchone() == (connection.info.backend_pid,):  # A pooler makes up the pid that it tells its client.
        return True
    channel = f"queueing_probe_{secrets.token_hex(8)}"
    await connection.execute(f"LISTEN {channel}")
    async with await _connect(url) as sender:
        await sender.execute(f"NOTIFY {channel}")
    arrived = [each async for each in connection.notifies(timeout=PROBE_SECONDS, stop_after=1)]
    await connection.execute(f"UNLISTEN {channel}")
    return bool(arrived)
