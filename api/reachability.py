"""Records regularly that the API is reachable, so that leases do not expire during an outage.

It uses the same event loop, threads and configuration lock as a heartbeat, so it fails whenever heartbeats would. Each
record is followed by a notification, which shows whether this process still hears them.
"""

import asyncio
import logging

from queueing.api.backend import Backend
from queueing.model.errors import Unavailable
from queueing.service.operations import upkeep
from queueing.store.workloads.outages import NOTE_EVERY_SECONDS

log = logging.getLogger(__name__)

_RETRY_SECONDS = 0.5


async def keep_contact(backend: Backend) -> None:
    """Runs until it is cancelled."""
    while True:
        try:
            with backend.watcher.expecting_notification():
                await backend.call(upkeep.note_reachable)
                await asyncio.sleep(NOTE_EVERY_SECONDS)
        except Exception as error:
            if not isinstance(error, Unavailable):
                log.exception("Noting that the service is reachable failed")
            await asyncio.sleep(_RETRY_SECONDS)
