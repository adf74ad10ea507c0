"""Accepts many connections in each turn of the event loop.

libuv accepts one a turn for each listener, and a busy loop takes long turns. Then the connections of a fleet that comes
back time out in the kernel's queue, and their retries keep it full.
"""

import asyncio
import os
import socket
from collections.abc import Callable, Sequence
from ssl import SSLContext

_LISTENERS = 32


async def more_listeners(
    servers: Sequence[asyncio.Server], protocol: Callable[[], asyncio.Protocol], ssl: SSLContext | None, backlog: int
) -> list[asyncio.Server]:
    """Returns further servers on the same sockets. A socket closes with the last of them."""
    loop = asyncio.get_running_loop()
    return [
        await loop.create_server(protocol, sock=socket.socket(fileno=os.dup(each.fileno())), ssl=ssl, backlog=backlog)
        for server in servers
        for each in server.sockets
        for _ in range(_LISTENERS - 1)
    ]
