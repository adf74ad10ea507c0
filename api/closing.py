"""Ends TLS connections without waiting for the client.

The event loop waits 30 s for a client to confirm that a TLS connection is closed, and reads all that it sends
meanwhile. An idle client never confirms. TLS does not require the wait.
"""

import asyncio
import os
import socket
from collections.abc import Collection
from contextlib import suppress
from typing import Any


def cut_off(transport: asyncio.Transport) -> None:
    """Closes a connection whose client may never stop sending."""
    transport.close()
    if transport.get_extra_info("sslcontext"):
        # The loop first has to send what was written.
        asyncio.get_running_loop().call_later(0.01, transport.abort)


async def keep_ending_closed(connections: Collection[Any]) -> None:
    """Runs while the server stops. What has been written to a connection is still delivered."""
    while True:
        await asyncio.sleep(0.05)
        for transport in [each.transport for each in connections]:
            is_flushed = transport.is_closing() and not transport.get_write_buffer_size()
            if is_flushed and (underlying := transport.get_extra_info("socket")):
                with suppress(OSError), socket.socket(fileno=os.dup(underlying.fileno())) as copy:
                    copy.shutdown(socket.SHUT_RD)
