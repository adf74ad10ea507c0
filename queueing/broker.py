"""Celery as a wake-up channel. A message says only where to look; what to do is in Postgres, so any may be lost."""

import logging
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from enum import IntEnum
from typing import Any

from celery import Celery
from kombu.exceptions import KombuError
from redis import RedisError

log = logging.getLogger(__name__)

ADMIT, CALL_HOOKS = "queueing.admit", "queueing.call_hooks"
ADMISSION_QUEUE, HOOKS_QUEUE = "admission", "hooks"
HOOK_CALLS = "hooks/"
"""Is nudged and marked like a domain, and cannot be the name of one."""
_MARK_MILLISECONDS = 60_000
"""Each time that a mark lapses before its task has run, a second task joins the first."""
_HOOK_MARK_MILLISECONDS = 5000
_FAILURES = (KombuError, RedisError, OSError)


def celery_app(redis_url: str, socket_timeout: float) -> Celery:
    app = Celery("queueing", set_as_current=False)
    app.conf.update(
        broker_url=redis_url,
        task_ignore_result=True,
        # With these defaults a publisher blocks for seconds on a dead Redis, and for ever on a frozen one.
        task_publish_retry=False,
        broker_transport_options={
            "max_retries": 0,
            "socket_connect_timeout": 1,
            "socket_timeout": socket_timeout,
            "ack_emulation": False,  # Nothing needs redelivery, and keeping track of it takes two round trips a task.
        },
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # Tasks are acknowledged early: the sweep makes up for a lost one, and a poisonous one cannot loop.
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return app


class _Urge(IntEnum):
    """When to publish a task."""

    UNLESS_MARKED = 0
    UNLESS_MARKED_AND_QUEUED = 1
    REGARDLESS = 2


class Nudger:
    """Publishes from a thread of its own, so that no request waits for Redis.

    A mark in Redis says that a domain's task is queued or running. The worker looks for wake-ups again after it has
    removed the mark, so whoever finds one need not publish.
    """

    def __init__(self, redis_url: str) -> None:
        self._app = celery_app(redis_url, socket_timeout=1)
        self._local = threading.local()
        self._pending: dict[str, _Urge] = {}
        self._resting: dict[str, float] = {}
        self._changed = threading.Condition()
        self.is_connected = True
        threading.Thread(target=self._run, name="nudger", daemon=True).start()

    def domains(self, names: Iterable[str]) -> None:
        with self._changed:
            for name in names:
                self._pending.setdefault(name, _Urge.UNLESS_MARKED)
            if self._pending:
                self._changed.notify()

    def doubt(self, domain: str) -> None:
        """No task came for it. If none is queued at all, its task was lost, and its mark must not hold others back."""
        with self._changed:
            self._pending[domain] = _Urge.UNLESS_MARKED_AND_QUEUED
            self._changed.notify()

    def again(self, domain: str, after: float) -> None:
        """Keep the domain's mark, and publish its task anew in so many seconds."""
        with self._changed:
            self._resting[domain] = time.monotonic() + after
            self._changed.notify()

    def hooks(self) -> None:
        self.domains([HOOK_CALLS])

    def unmark(self, name: str) -> None:
        try:
            self._connection().default_channel.client.delete(_mark(name))
        except _FAILURES as error:
            self._disconnect(error)

    def _run(self) -> None:
        while True:
            names = self._next()
            try:
                self._publish(names)
            except Exception as error:  # Whatever went wrong, this thread must live to publish the next.
                self._disconnect(error)
            else:
                self.is_connected = True

    def _next(self) -> dict[str, _Urge]:
        """Waits for names to publish."""
        with self._changed:
            while True:
                now = time.monotonic()
                rested = [name for name, until in self._resting.items() if until <= now]
                if rested or self._pending:
                    break
                self._changed.wait(min(self._resting.values()) - now if self._resting else None)
            names, self._pending = self._pending | dict.fromkeys(rested, _Urge.REGARDLESS), {}
            for name in rested:
                del self._resting[name]
            return names

    def _publish(self, names: dict[str, _Urge]) -> None:
        connection = self._connection()
        client, overrules = connection.default_channel.client, _Urge.REGARDLESS
        if _Urge.UNLESS_MARKED_AND_QUEUED in names.values() and not client.llen(ADMISSION_QUEUE):
            overrules = _Urge.UNLESS_MARKED_AND_QUEUED
        marks = client.pipeline(transaction=False)
        for name, urge in names.items():
            # A hook's task that was lost has nobody to doubt it, and one name cannot fill a queue.
            lasts = _HOOK_MARK_MILLISECONDS if name == HOOK_CALLS else _MARK_MILLISECONDS
            marks.set(_mark(name), 1, nx=urge < overrules, px=lasts)
        for name, is_new in zip(names, marks.execute(), strict=True):
            if is_new and name == HOOK_CALLS:
                self._app.send_task(CALL_HOOKS, queue=HOOKS_QUEUE, connection=connection, ignore_result=True)
            elif is_new:
                self._app.send_task(ADMIT, (name,), queue=ADMISSION_QUEUE, connection=connection, ignore_result=True)

    def _connection(self) -> Any:
        if getattr(self._local, "connection", None) is None:
            self._local.connection = self._app.connection_for_write()
            self._local.connection.ensure_connection(max_retries=0)
        return self._local.connection

    def _disconnect(self, error: Exception) -> None:
        if self.is_connected:
            log.warning("Redis is not reachable (%s); until it is, the sweep finds the work", error)
        self.is_connected = False
        connection, self._local.connection = getattr(self._local, "connection", None), None
        if connection is not None:
            with suppress(*_FAILURES):
                connection.collect(socket_timeout=0.1)


def _mark(name: str) -> str:
    return f"queueing:nudged:{name}"
