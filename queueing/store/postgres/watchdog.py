"""Noticing that Postgres has stopped answering, which no time-out of its own can tell us.

A frozen server keeps its sockets open, so whoever waits for it would wait for ever. A slow statement looks the same
from its own connection. So when a transaction is slow, the watchdog asks on a new one. If that gets no answer either,
it cuts every connection, and turns transactions away until Postgres answers again.
"""

import logging
import os
import selectors
import socket
import threading
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from typing import Any
from weakref import WeakSet

import psycopg

from queueing.model.errors import Unavailable

log = logging.getLogger(__name__)

_LOOK_SECONDS = 1.0
_SLOW_SECONDS = 2.0
_ANSWER_SECONDS = 5
_LONGEST_SECONDS = 60.0
"""For any transaction. With a stuck disk, or one frozen backend, a new connection is answered as usual."""


@dataclass(eq=False)
class Ticket:
    """A transaction that is under way."""

    began: float
    connection: psycopg.Connection[Any] | None = None


class Watchdog:
    def __init__(self, conninfo: str) -> None:
        self._conninfo = conninfo
        self._connections: WeakSet[psycopg.Connection[Any]] = WeakSet()
        self._lock = threading.Lock()
        self._under_way: set[Ticket] = set()
        self._thread = threading.local()
        self._is_silent = False
        self.answered_at = 0.0
        """When a transaction last succeeded. Behind a pooler that is full, only the probe goes unanswered."""
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="watchdog", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def adopt(self, connection: psycopg.Connection[Any]) -> None:
        with self._lock:
            self._connections.add(connection)
        # A new connection is asked things before its transaction gets it.
        if ticket := getattr(self._thread, "ticket", None):
            ticket.connection = connection

    def enter(self) -> Ticket:
        """Before a transaction. Refusing at once keeps requests from queuing up for threads that all wait."""
        if self._is_silent:
            raise Unavailable("Postgres is not reachable (it has stopped answering); try again shortly")
        ticket = self._thread.ticket = Ticket(time.monotonic())
        self._under_way.add(ticket)
        return ticket

    def leave(self, ticket: Ticket) -> None:
        ticket.connection = None
        self._under_way.remove(ticket)

    def _run(self) -> None:
        while not self._stopping.wait(_LOOK_SECONDS):
            try:
                self._look()
            except Exception:  # Such as having no descriptor left. This thread must live to end a silence.
                log.exception("Watching Postgres failed")

    def _look(self) -> None:
        now = time.monotonic()
        slow = [ticket for ticket in self._under_way.copy() if now - ticket.began >= _SLOW_SECONDS]
        for ticket in slow:
            if now - ticket.began > _LONGEST_SECONDS and (connection := ticket.connection):
                log.warning("Cutting the connection of a transaction that has run for %.0f s", now - ticket.began)
                ticket.connection = None
                _cut(connection)
        if not (slow or self._is_silent):
            return
        is_there = self._answers() or self.answered_at > now
        was_silent, self._is_silent = self._is_silent, not is_there
        if self._is_silent:
            self._cut_connections()
        if self._is_silent != was_silent:
            log.warning("Postgres has stopped answering" if self._is_silent else "Postgres answers again")

    def _answers(self) -> bool:
        try:
            with (
                closing(psycopg.connect(self._conninfo, connect_timeout=_ANSWER_SECONDS)) as connection,
                selectors.DefaultSelector() as selector,
            ):
                # A pooler accepts connections by itself, so only a statement shows that Postgres is behind it.
                connection.pgconn.send_query(b"SELECT")
                selector.register(connection.fileno(), selectors.EVENT_READ)
                return bool(selector.select(_ANSWER_SECONDS))
        except psycopg.errors.ConnectionTimeout:
            return False
        except psycopg.Error:
            return True  # A refusal is an answer. It may only mean that there is no room for another connection.

    def _cut_connections(self) -> None:
        with self._lock:
            connections = list(self._connections)
        for connection in connections:
            _cut(connection)


def _cut(connection: psycopg.Connection[Any]) -> None:
    """Only shut down, which wakes the thread that waits on it. Closing is left to that thread."""
    with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(connection.fileno())) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)
