"""Celery as a wake-up channel. A message says only where to look; what to do is in Postgres, so any may be lost."""

import logging
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import partial
from typing import Any
from uuid import uuid4

from celery import Celery
from kombu.exceptions import KombuError
from redis import RedisError

from queueing import redis_transport

log = logging.getLogger(__name__)

ADMIT, CALL_HOOKS = "queueing.admit", "queueing.call_hooks"
ADMISSION_QUEUE, HOOKS_QUEUE = "admission", "hooks"
HOOK_CALLS = "hooks/"
"""Is nudged and marked like a domain, and cannot be the name of one."""
_MARK_MILLISECONDS = 60_000
"""If a mark lapses before its task has run, a second task joins the first, and takes the mark over."""
_HOOK_MARK_MILLISECONDS = 5000
_FAILURES = (KombuError, RedisError, OSError)
# Redis itself can compare and then set or delete only from 8.4 on.
_HAND_ON = """
    local task = redis.call('GET', KEYS[1])
    if not task or task == ARGV[1] then return redis.call('SET', KEYS[1], ARGV[2], 'PX', ARGV[3]) end
"""
_UNMARK = "if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('DEL', KEYS[1]) end"


def celery_app(redis_url: str, socket_timeout: float) -> Celery:
    """Raises Invalid if the URL cannot be used."""
    # Celery lets these override any setting. Where one is set, it is meant for another project.
    for name in [name for name in os.environ if name.startswith("CELERY_")]:
        del os.environ[name]
    # The only fixup is for Django, and DJANGO_SETTINGS_MODULE would switch it on.
    app = Celery("queueing", set_as_current=False, fixups=[])
    transport_options = {
        # With the defaults a publisher blocks for seconds on a dead Redis, and for ever on a frozen one.
        "max_retries": 0,
        "socket_connect_timeout": 1,
        "socket_timeout": socket_timeout,
        "ack_emulation": False,  # Nothing needs redelivery, and keeping track of it takes two round trips a task.
    }
    app.conf.update(
        redis_transport.celery_settings(redis_url, transport_options),
        task_ignore_result=True,
        task_publish_retry=False,
        # By default an error reply, such as READONLY or OOM, ends the worker.
        broker_channel_error_retry=True,
        broker_connection_retry_on_startup=True,
        broker_connection_max_retries=None,
        # Tasks are acknowledged early: the sweep makes up for a lost one, and a poisonous one cannot loop.
        worker_prefetch_multiplier=1,
        worker_enable_remote_control=False,
        # This concerns only tasks that are acknowledged late. Without it, Celery warns at every reconnection.
        worker_cancel_long_running_tasks_on_connection_loss=True,
        worker_hijack_root_logger=False,
        worker_redirect_stdouts=False,
    )
    return app


class Nudger:
    """Publishes from a thread of its own, so that no request waits for Redis.

    A mark in Redis says that a domain's task is queued or running. The worker looks for wake-ups again after it has
    removed the mark, so whoever finds one need not publish.

    The mark is that task's id, and no other task can remove it or hand it on. So any other has no successor, and a
    busy domain comes back to one task however many it was given.
    """

    def __init__(self, redis_url: str) -> None:
        self._app = celery_app(redis_url, socket_timeout=1)
        self._local = threading.local()
        self._pending: dict[str, bool] = {}
        """Each name with whether its mark is in doubt."""
        self._resting: dict[tuple[str, str], float] = {}
        """By domain and task: which of a domain's tasks has the mark is known only in Redis."""
        self._changed = threading.Condition()
        self.is_connected = True
        threading.Thread(target=self._run, name="nudger", daemon=True).start()

    def groups(self, names: Iterable[str]) -> None:
        with self._changed:
            for name in names:
                self._pending.setdefault(name, False)
            if self._pending:
                self._changed.notify()

    def doubt(self, domain: str) -> None:
        """No task came for it. If none is queued at all, its task was lost, and its mark must not hold others back."""
        with self._changed:
            self._pending[domain] = True
            self._changed.notify()

    def again(self, domain: str, task: str, after: float) -> None:
        """Keep the mark, and hand it on to a new task in so many seconds, unless it is another's by then."""
        with self._changed:
            self._resting[domain, task] = time.monotonic() + after
            self._changed.notify()

    def hooks(self) -> None:
        self.groups([HOOK_CALLS])

    def unmark(self, name: str, task: str) -> None:
        try:
            self._connection().default_channel.client.eval(_UNMARK, 1, _mark(name), task)
        except _FAILURES as error:
            self._disconnect(error)

    def _run(self) -> None:
        while True:
            rested, pending = self._next()
            try:
                self._publish(rested, pending)
            except Exception as error:  # Whatever went wrong, this thread must live to publish the next.
                self._disconnect(error)
            else:
                self.is_connected = True

    def _next(self) -> tuple[list[tuple[str, str]], dict[str, bool]]:
        """Waits for names to publish."""
        with self._changed:
            while True:
                now = time.monotonic()
                rested = [each for each, until in self._resting.items() if until <= now]
                if rested or self._pending:
                    break
                self._changed.wait(min(self._resting.values()) - now if self._resting else None)
            pending, self._pending = self._pending, {}
            for each in rested:
                del self._resting[each]
            return rested, pending

    def _publish(self, rested: list[tuple[str, str]], pending: dict[str, bool]) -> None:
        connection = self._connection()
        client = connection.default_channel.client
        none_is_queued = any(pending.values()) and not client.llen(ADMISSION_QUEUE)
        marks, tasks = client.pipeline(transaction=False), []
        for name, last_task in rested:
            tasks.append((name, task := str(uuid4())))
            marks.eval(_HAND_ON, 1, _mark(name), last_task, task, _MARK_MILLISECONDS)
        for name, is_doubted in pending.items():
            tasks.append((name, task := str(uuid4())))
            # A hook's task that was lost has nobody to doubt it, and one name cannot fill a queue.
            lasts = _HOOK_MARK_MILLISECONDS if name == HOOK_CALLS else _MARK_MILLISECONDS
            marks.set(_mark(name), task, nx=not (is_doubted and none_is_queued), px=lasts)
        send = partial(self._app.send_task, connection=connection, ignore_result=True)
        for (name, task), has_mark in zip(tasks, marks.execute(), strict=True):
            if has_mark and name == HOOK_CALLS:
                send(CALL_HOOKS, queue=HOOKS_QUEUE, task_id=task)
            elif has_mark:
                send(ADMIT, (name,), queue=ADMISSION_QUEUE, task_id=task)

    def _connection(self) -> Any:
        if getattr(self._local, "connection", None) is None:
            self._local.connection = self._app.connection_for_write()
            self._local.connection.ensure_connection(max_retries=0)
        return self._local.connection

    def _disconnect(self, error: Exception) -> None:
        if self.is_connected:
            log.warning("Redis takes no messages (%s); until it does, the sweep finds the work", error)
        self.is_connected = False
        connection, self._local.connection = getattr(self._local, "connection", None), None
        if connection is not None:
            with suppress(*_FAILURES):
                connection.collect(socket_timeout=0.1)


def _mark(name: str) -> str:
    return f"queueing:nudged:{name}"
