"""What the agent, the provisioner and the bridge share, as clients that run until they are stopped."""

import asyncio
import random
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any


async def until_stopped(work: Coroutine[Any, Any, None]) -> None:
    """Cancels the work on SIGTERM or Ctrl-C. It takes over those signals, so it must run in the main thread."""
    running = asyncio.create_task(work)
    for number in (signal.SIGINT, signal.SIGTERM):
        asyncio.get_running_loop().add_signal_handler(number, running.cancel)
    with suppress(asyncio.CancelledError):
        await running


def poll_seconds(longest: float) -> float:
    """Jitter spreads out the polls of clients that were answered together, which would otherwise stay in step."""
    return longest * random.uniform(0.7, 1)


def backoff_seconds(failures: int, first: float, longest: float) -> float:
    """Jitter keeps a fleet of clients from coming back all at once."""
    return float(min(first * 2 ** min(failures, 10), longest) * random.uniform(0.5, 1))


async def wait_for_event(event: asyncio.Event, seconds: float | None) -> None:
    with suppress(TimeoutError):
        async with asyncio.timeout(seconds):
            await event.wait()
