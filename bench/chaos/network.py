"""Drops or delays the IP packets between two parts, in the run's own network namespace.

Every client reaches the servers at a loopback address of its own, so an address and a port name one *link*. A routing
rule sends a link's packets to a TUN device, from which a thread hands them back late, or never. TCP then behaves as on
a real network: nothing is closed or refused, and senders retransmit.
"""

import fcntl
import os
import select
import struct
import threading
import time
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from enum import StrEnum
from pathlib import Path
from typing import NamedTuple

from bench.chaos import namespaces
from queueing.local.ports import HOST

_DEVICE, _TABLE = "chaos", 100
_TUNSETIFF, _IFF_TUN, _IFF_NO_PI = 0x400454CA, 0x0001, 0x1000
_LARGEST_PACKET = 65535
_SETTINGS = {
    "all/rp_filter": "0",
    f"{_DEVICE}/rp_filter": "0",
    f"{_DEVICE}/route_localnet": "1",
    f"{_DEVICE}/accept_local": "1",
}
"""These let packets with loopback addresses pass the device. They hold for this namespace alone."""


class Link(NamedTuple):
    address: str
    port: int


class Direction(StrEnum):
    BOTH = "both ways"
    TO_SERVER = "towards the server"
    TO_CLIENT = "towards the client"


class Detour:
    """Reads the packets that the rules have caught. With no delay it drops them."""

    def __init__(self, device: int, delay: float | None) -> None:
        self.packets = 0
        self.stopping = threading.Event()
        self._device, self._delay = device, delay

    def run(self) -> None:
        held: deque[tuple[float, bytes]] = deque()
        while held or not self.stopping.is_set():
            wait = max(0, held[0][0] - time.monotonic()) if held else 0.1
            # The kernel also sends IPv6 packets of its own through a new device.
            if select.select([self._device], [], [], wait)[0] and (packet := self._read())[0] >> 4 == 4:
                self.packets += 1
                if self._delay is not None:
                    held.append((time.monotonic() + self._delay, packet))
            while held and held[0][0] <= time.monotonic():
                os.write(self._device, held.popleft()[1])

    def _read(self) -> bytes:
        return os.read(self._device, _LARGEST_PACKET)


@contextmanager
def impaired(links: Sequence[Link], delay: float | None, direction: Direction = Direction.BOTH) -> Iterator[Detour]:
    namespaces.require()
    with ExitStack() as cleanup:
        # The device, and its route, go when this is closed.
        cleanup.callback(os.close, device := os.open("/dev/net/tun", os.O_RDWR))
        fcntl.ioctl(device, _TUNSETIFF, struct.pack("16sH22x", _DEVICE.encode(), _IFF_TUN | _IFF_NO_PI))
        for name, value in _SETTINGS.items():
            Path("/proc/sys/net/ipv4/conf", name).write_text(value)
        namespaces.run("ip", "link", "set", _DEVICE, "mtu", _LARGEST_PACKET, "txqueuelen", 10_000, "up")
        namespaces.run("ip", "route", "add", "default", "dev", _DEVICE, "src", HOST, "table", _TABLE)
        detour = Detour(device, delay)
        (thread := threading.Thread(target=detour.run, name="detour")).start()
        cleanup.callback(thread.join)
        cleanup.callback(detour.stopping.set)
        for address, port in links:
            for end, side, other in (("to", "dport", Direction.TO_CLIENT), ("from", "sport", Direction.TO_SERVER)):
                if direction is not other:
                    # `iif lo` matches packets as they are sent, and not as they come back from the device.
                    rule = "priority", 10, "iif", "lo", end, address, "ipproto", "tcp", side, port, "table", _TABLE
                    namespaces.run("ip", "rule", "add", *rule)
                    cleanup.callback(namespaces.run, "ip", "rule", "delete", *rule)
        yield detour
