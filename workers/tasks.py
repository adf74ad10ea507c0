"""The Celery app and its two tasks: `admit` runs a pass over a scheduling group, and `call_hooks` calls webhooks."""

import logging
import time

from celery import Celery, Task
from celery.worker.consumer import Consumer
from redis import ResponseError

from queueing import broker
from queueing.model.errors import Unavailable
from queueing.workers.pacing import PassRunner
from queueing.workers.webhooks import HookCaller

log = logging.getLogger(__name__)

_ERROR_REPLY_PAUSE_SECONDS = 2


class _PausingConsumer(Consumer):  # type: ignore[misc]
    """Pauses after an error reply from Redis. Celery pauses only when connecting fails, and would otherwise spin."""

    def on_connection_error_before_connected(self, exc: Exception) -> None:
        super().on_connection_error_before_connected(exc)
        _pause_after(exc)

    def on_connection_error_after_connected(self, exc: Exception) -> None:
        super().on_connection_error_after_connected(exc)
        _pause_after(exc)


def _pause_after(error: Exception) -> None:
    if isinstance(error, ResponseError):
        time.sleep(_ERROR_REPLY_PAUSE_SECONDS)


def create_app(redis_url: str, nudger: broker.Nudger, passes: PassRunner, hooks: HookCaller) -> Celery:
    app = broker.celery_app(redis_url, socket_timeout=5)
    app.conf.worker_consumer = _PausingConsumer

    def admit(task: Task, group: str) -> None:
        try:
            passes.for_task(group, task.request.id)
        except Unavailable as error:
            nudger.unmark(group, task.request.id)
            log.warning("No pass over %s: %s", group, error)

    def call_hooks(task: Task) -> None:
        nudger.unmark(broker.HOOK_CALLS, task.request.id)
        hooks.call_due()

    app.task(admit, name=broker.ADMIT, bind=True)
    app.task(call_hooks, name=broker.CALL_HOOKS, bind=True)
    return app
