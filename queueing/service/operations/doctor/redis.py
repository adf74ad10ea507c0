"""The doctor's checks of Redis, and of whether workers take the tasks that are put there."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from kombu.exceptions import KombuError
from redis import RedisError

from queueing import broker
from queueing.model.errors import Invalid
from queueing.service.operations.doctor.findings import Verdict, cause_of, failed, ok, skipped, warning

TASK_SECONDS = 5.0
# These tasks are harmless: no scheduling group has this name, and the sweep would call the webhooks anyway.
_TASKS = {broker.ADMISSION_QUEUE: (broker.ADMIT, ("doctor/",)), broker.HOOKS_QUEUE: (broker.CALL_HOOKS, ())}
_EFFECT = "work waits up to 1.5 s for a worker's sweep"


def connection(url: str) -> Iterator[Verdict]:
    try:
        with _connected(url) as (_, connected):
            # A replica, or a server that is out of memory, answers PING too.
            connected.default_channel.client.set("queueing:doctor", 1, px=1)
    except Invalid as error:
        yield failed(f"{error.detail.rstrip('.')}.", "Correct it. No API process or worker starts with this one.")
    except (KombuError, RedisError, OSError, ValueError) as error:
        remedy = "Start Redis, or correct QUEUEING_REDIS_URL. Nothing is lost meanwhile."
        yield failed(f"Redis takes no messages, so {_EFFECT}: {cause_of(error, url)}.", remedy)
    else:
        yield ok("Redis answers, and takes writes.")


def tasks(url: str, queues: Sequence[str]) -> Iterator[Verdict]:
    """Sends a task to each queue. A worker's sweep reports it alive even if Celery is stuck or uses another Redis."""
    if not queues:
        yield skipped("No worker is alive.")
        return
    with _connected(url) as (app, connected):
        redis = connected.default_channel.client
        waiting = {
            queue: app.send_task(*task, queue=queue, connection=connected, ignore_result=True).id.encode()
            for queue, task in _TASKS.items()
            if queue in queues
        }
        deadline = time.monotonic() + TASK_SECONDS
        while waiting and time.monotonic() < deadline:
            time.sleep(0.02)
            # Tasks join on the left.
            waiting = {
                queue: id for queue, id in waiting.items() if any(id in each for each in redis.lrange(queue, 0, 999))
            }
    for queue in waiting:
        yield warning(
            f"No worker took a task from the queue {queue} within {TASK_SECONDS:g} s, so {_EFFECT}.",
            "Give the workers this QUEUEING_REDIS_URL. If they have it, they are busy or stuck: add or restart some.",
        )
    if not waiting:
        yield ok(f"Workers took a task from {' and '.join(queues)}.")


@contextmanager
def _connected(url: str) -> Iterator[tuple[Any, Any]]:
    app = broker.celery_app(url, socket_timeout=2)
    with app.connection_for_write() as connected:
        connected.ensure_connection(max_retries=0)
        yield app, connected
