"""Starts one worker process. Passes are bound by the CPU, so more capacity needs more processes."""

import argparse
from pathlib import Path

from queueing.tuning import loading

with loading():
    from queueing import broker, logs, settings, tuning
    from queueing.service.context import Service
    from queueing.store.database import Database
    from queueing.workers.liveness import Liveness
    from queueing.workers.pacing import PassRunner
    from queueing.workers.sweep import Sweep
    from queueing.workers.tasks import create_app
    from queueing.workers.webhooks import HookCaller

QUEUES = (broker.ADMISSION_QUEUE, broker.HOOKS_QUEUE)


def main() -> None:
    parser = argparse.ArgumentParser(prog="queueing worker")
    parser.add_argument("--queues", default=",".join(QUEUES))
    parser.add_argument("--alive-file", type=Path)
    arguments = parser.parse_args()
    queues = arguments.queues.split(",")
    if not set(queues) <= set(QUEUES):
        parser.error(f"--queues takes {' and '.join(QUEUES)}, not {arguments.queues}")

    logs.configure()
    redis_url = settings.required(settings.REDIS_URL)
    with settings.exiting_if_unusable():
        nudger = broker.Nudger(redis_url)
        service = Service(Database(settings.required(settings.DATABASE_URL), connections=7), nudger)
    passes, hooks = PassRunner(service, nudger), HookCaller(service)
    liveness = Liveness(service, queues, arguments.alive_file)
    sweep = Sweep(
        service,
        passes if broker.ADMISSION_QUEUE in queues else None,
        hooks if broker.HOOKS_QUEUE in queues else None,
        liveness,
    )
    worker = create_app(redis_url, nudger, passes, hooks).Worker(
        pool="solo",
        concurrency=1,
        queues=queues,
        hostname=liveness.name,
        without_gossip=True,
        without_mingle=True,
        without_heartbeat=True,
        quiet=True,
    )
    service.database.watchdog.start()
    tuning.tune()
    sweep.start()
    try:
        worker.start()
    finally:
        sweep.stop()
        hooks.stop()
    raise SystemExit(worker.exitcode)


main()
