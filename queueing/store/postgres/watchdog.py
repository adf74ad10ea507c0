"""Detects that Postgres has stopped answering, and cuts the connections so that no thread waits for ever.

A frozen server keeps its sockets open, and its own time-outs do not fire. From one connection it looks like a slow
statement. So when a transaction is slow, the watchdog probes on a new connection. If that gets no answer either, it
cuts every connection, and refuses transactions until Postgres answers again.

The probe goes to the very server that keeps the transaction waiting, since after a failover another one would answer.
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
from weakref import WeakKeyDictionary

import psycopg

from queueing.model.errors import Unavailable
from queueing.store.postgres.hosts import Hosts, Server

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
        self.hosts = Hosts(conninfo)
        self._connections: WeakKeyDictionary[psycopg.Connection[Any], Server] = WeakKeyDictionary()
        self._lock = threading.Lock()
        self._under_way: set[OpenTransaction] = set()
        self._thread = threading.local()
        self._is_silent = False
        self._answered_at: dict[Server | None, float] = {}
        """When a transaction last succeeded on each server, and under None on any.

        Behind a pooler that is full, only the probe goes unanswered.
        """
        self._stopping = threading.Event()

    def start(self) -> None:
        threading.Thread(target=self._run, name="watchdog", daemon=True).start()

    def stop(self) -> None:
        self._stopping.set()

    def adopt(self, connection: psycopg.Connection[Any]) -> None:
        with self._lock:
            server = self._connections[connection] = Server.of(connection)
            self.hosts.put_first(server)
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

    def note_answer(self, connection: psycopg.Connection[Any]) -> None:
        self._answered_at[None] = self._answered_at[self._connections.get(connection)] = time.monotonic()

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
        suspect = None if self._is_silent else self._server_of_oldest(slow)
        is_there = self._answers(suspect) or self._answered_at.get(suspect, 0) > now
        was_silent, self._is_silent = self._is_silent, not (is_there or self._answered_at.get(None, 0) > now)
        if not is_there:
            self._give_up(suspect)
        if self._is_silent != was_silent:
            log.warning("Postgres has stopped answering" if self._is_silent else "Postgres answers again")

    def _server_of_oldest(self, slow: list[OpenTransaction]) -> Server | None:
        """Returns None if all of them still wait for a connection."""
        connections = (watched.connection for watched in sorted(slow, key=lambda watched: watched.began))
        return next((self._connections.get(each) for each in connections if each is not None), None)

    def _answers(self, server: Server | None) -> bool:
        try:
            with (
                closing(psycopg.connect(self.hosts.conninfo(server), connect_timeout=_ANSWER_SECONDS)) as connection,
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

    def _give_up(self, server: Server | None) -> None:
        """Cuts the connections to that server, or to all."""
        with self._lock:
            if server is not None:
                self.hosts.put_last(server)
            connections = [each for each, own in self._connections.items() if server in (None, own)]
        for connection in connections:
            _cut(connection)


def _cut(connection: psycopg.Connection[Any]) -> None:
    """Shuts the socket down, which wakes the thread that waits on it. That thread closes it."""
    with suppress(psycopg.Error, OSError), socket.socket(fileno=os.dup(connection.fileno())) as duplicate:
        duplicate.shutdown(socket.SHUT_RDWR)
