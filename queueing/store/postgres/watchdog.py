"""Detects that Postgres has stopped answering, and cuts the connections so that no thread waits for ever.

A frozen server keeps its sockets open, and its own time-outs do not fire. From one connection it looks like a slow
statement. So when a transaction is slow, the watchdog probes on a new connection. If that gets no answer either, it
cuts every connection, and refuses transactions until Postgres answers again.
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

_CHECK_SECONDS = 1.0
_SLOW_SECONDS = 2.0
_ANSWER_SECONDS = 5
_LONGEST_SECONDS = 60.0
"""The limit for any transaction. The probe does not notice a stuck disk or a single frozen backend."""


@dataclass(eq=False)
class OpenTransaction:
    began: float
    connection: psycopg.Connection[Any] | None = None


class Watchdog:
    def __init__(self, conninfo: str) -> None:
        self._conninfo = conninfo
        self._connections: WeakSet[psycopg.Connection[Any]] = WeakSet()
        self._lock = threading.Lock()
        self._under_way: set[OpenTransaction] = set()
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
        # A new connection runs statements before its transaction gets it, and those may hang too.
        if watched := getattr(self._thread, "watched", None):
            watched.connection = connection

    def enter(self) -> OpenTransaction:
        """Registers a transaction. While Postgres is silent it refuses at once, so that requests do not pile up."""
        if self._is_silent:
            raise Unavailable("Postgres is not reachable (it has stopped answering); try again shortly")
        watched = self._thread.watched = OpenTransaction(time.monotonic())
        self._under_way.add(watched)
        return watched

    def leave(self, watched: OpenTransaction) -> None:
        watched.connection = None
        self._under_way.remove(watched)

    def _run(self) -> None:
        while not self._stopping.wait(_CHECK_SECONDS):
            try:
                self._check()
            # It may be out of descriptors. This thread must survive, to notice when Postgres is back.
            except Exception:
                log.exception("Watching Postgres failed")

    def _check(self) -> None:
        now = time.monotonic()
        slow = [watched for watched in self._under_way.copy() if now - watched.began >= _SLOW_SECONDS]
        for watched in slow:
            if now - watched.began > _LONGEST_SECONDS and (connection := watched.connection):
                log.warning("Cutting the connection of a transaction that has run for %.0f s", now - watched.began)
                watched.connection = None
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
    """Shuts the socket down, which wakes the thread that waits on it. That thread closes it."""
    with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(connection.fileno())) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)
