"""The Celery app and its tasks."""

import logging

from celery import Celery, Task

from queueing import broker
from queueing.model.errors import Unavailable
from workers.hooks import HookCaller
from workers.passes import Passes

log = logging.getLogger(__name__)


def create_app(redis_url: str, nudger: broker.Nudger, passes: Passes, hooks: HookCaller) -> Celery:
    app = broker.celery_app(redis_url, socket_timeout=5)

    def admit(task: Task, domain: str) -> None:
        try:
            passes.for_task(domain, task.request.id)
        except Unavailable as error:
            nudger.unmark(domain, task.request.id)
            log.warning("No pass over %s: %s", domain, error)

    def call_hooks(task: Task) -> None:
        nudger.unmark(broker.HOOK_CALLS, task.request.id)
        hooks.look()

    app.task(admit, name=broker.ADMIT, bind=True)
    app.task(call_hooks, name=broker.CALL_HOOKS, bind=True)
    return app
