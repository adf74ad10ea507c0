"""Showing that heartbeats can get through. It takes their way: the event loop, a thread, the configuration gate."""

import asyncio
import logging

from api.backend import Backend
from queueing.model.errors import Unavailable
from queueing.service import sweeping

log = logging.getLogger(__name__)


async def keep_contact(backend: Backend) -> None:
    """Until cancelled."""
    while True:
        pause = 0.5
        try:
            pause = await backend.call(sweeping.note_reachable)
        except Unavailable:
            pass
        except Exception:
            log.exception("Noting that the service is reachable failed")
        await asyncio.sleep(pause)
