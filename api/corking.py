"""One packet an answer. Uvicorn writes the head and the body apart, which costs a system call and wakes the client
twice.
"""

import asyncio
from typing import Any, cast

from queueing.api.heads import BoundedHeads

_MOST_HELD = 16 * 1024
"""More goes on at once, so that the transport can make a stream wait for a slow reader."""


class _Corked:
    """A transport that sends what was written in one turn of the event loop together."""

    def __init__(self, transport: asyncio.Transport) -> None:
        self._transport = transport
        self._held: list[bytes] = []
        self.is_closing = transport.is_closing

    def __getattr__(self, name: str) -> Any:
        return getattr(self._transport, name)

    def write(self, data: bytes) -> None:
        if not self._held:
            asyncio.get_running_loop().call_soon(self._flush)
        self._held.append(data)
        if sum(map(len, self._held)) > _MOST_HELD:
            self._flush()

    def close(self) -> None:
        self._flush()
        self._transport.close()

    def _flush(self) -> None:
        held, self._held = self._held, []
        if held and not self._transport.is_closing():
            self._transport.write(b"".join(held))


class CorkedProtocol(BoundedHeads):
    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(cast(asyncio.Transport, _Corked(transport)))
