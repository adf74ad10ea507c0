"""Sends *nudges*: Celery tasks that tell a worker to run a pass over a scheduling group, or to call webhooks.

A nudge carries only a name. The work itself is stored in Postgres, so a lost nudge only delays it.
"""

import logging
import os
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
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
"""The name under which webhook calls are nudged. No scheduling group can have it."""
_MARK_MILLISECONDS = 60_000
"""If a mark expires before its task has run, a second task is queued, and takes the mark over."""
_HOOK_MARK_MILLISECONDS = 5000
_FAILURES = (KombuError, RedisError, OSError)
_MARK_AND_PUBLISH = """
    local message, task, milliseconds, predecessor, is_forced = unpack(ARGV)
    local holder = redis.call('GET', KEYS[1])
    if not holder or holder == predecessor or is_forced == '1' then
        redis.call('SET', KEYS[1], task, 'PX', milliseconds)
        redis.call('LPUSH', KEYS[2], message)
    end
"""
# This is a script because Redis has a command to compare and then delete only from 8.4 on.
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
    """Publishes nudges from a thread of its own, so that no request waits for Redis.

    To avoid duplicates, a key in Redis, the *mark*, says that a group's task is queued or running. A worker checks for
    wake-ups again after removing the mark, so whoever finds a mark need not publish.

    The mark holds that task's id, and only that task can remove it or transfer it to a successor. So a busy group that
    was given several tasks soon has one again.
    """

    def __init__(self, redis_url: str) -> None:
        self._app = celery_app(redis_url, socket_timeout=1)
        self._local = threading.local()
        self._pending: dict[str, bool] = {}
        """The names to publish, each with whether its previous task may have been lost."""
        self._delayed: dict[tuple[str, str], float] = {}
        """When to publish a successor, by group and task. Only Redis knows which of a group's tasks has the mark."""
        self._changed = threading.Condition()
        self.is_connected = True
        threading.Thread(target=self._run, name="nudger", daemon=True).start()

    def groups(self, names: Iterable[str]) -> None:
        with self._changed:
            for name in names:
                self._pending.setdefault(name, False)
            if self._pending:
                self._changed.notify()

    def republish_if_lost(self, group: str) -> None:
        """Nudges a group whose task never came. If no task is queued at all, it was lost, so the mark is replaced."""
        with self._changed:
            self._pending[group] = True
            self._changed.notify()

    def publish_later(self, group: str, task: str, after: float) -> None:
        """Keeps the mark, and transfers it to a new task after `after` seconds, unless another task has it by then."""
        with self._changed:
            self._delayed[group, task] = time.monotonic() + after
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
            due, pending = self._next()
            try:
                self._publish(due, pending)
            except Exception as error:  # Whatever went wrong, this thread must live to publish the next.
                self._disconnect(error)
            else:
                self.is_connected = True

    def _next(self) -> tuple[list[tuple[str, str]], dict[str, bool]]:
        """Waits for names to publish."""
        with self._changed:
            while True:
                now = time.monotonic()
                due = [each for each, until in self._delayed.items() if until <= now]
                if due or self._pending:
                    break
                self._changed.wait(min(self._delayed.values()) - now if self._delayed else None)
            pending, self._pending = self._pending, {}
            for each in due:
                del self._delayed[each]
            return due, pending

    def _publish(self, due: list[tuple[str, str]], pending: dict[str, bool]) -> None:
        client = self._connection().default_channel.client
        none_is_queued = any(pending.values()) and not client.llen(ADMISSION_QUEUE)
        tasks = client.pipeline(transaction=False)
        for name, last_task in due:
            tasks.eval(*_mark_and_publish(name, predecessor=last_task))
        for name, may_be_lost in pending.items():
            tasks.eval(*_mark_and_publish(name, is_forced=may_be_lost and none_is_queued))
        tasks.execute()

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


def _mark_and_publish(name: str, predecessor: str = "", is_forced: bool = False) -> tuple[object, ...]:
    """Returns the arguments of the script that queues a task, unless another than `predecessor` has the mark."""
    # Nobody republishes a lost webhook task, so its mark is brief. A single name cannot flood the queue.
    queue, kind, arguments, lasts = (
        (HOOKS_QUEUE, CALL_HOOKS, [], _HOOK_MARK_MILLISECONDS)
        if name == HOOK_CALLS
        else (ADMISSION_QUEUE, ADMIT, [name], _MARK_MILLISECONDS)
    )
    message = redis_transport.message(queue, kind, task := str(uuid4()), arguments)
    return _MARK_AND_PUBLISH, 2, _mark(name), queue, message, task, lasts, predecessor, int(is_forced)
