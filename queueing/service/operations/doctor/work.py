"""The doctor's checks of the service's own rows: whether work is getting done, and whether the invariants hold."""

from collections.abc import Iterator
from itertools import groupby

from queueing.broker import ADMISSION_QUEUE, HOOKS_QUEUE
from queueing.service.operations.doctor.findings import Verdict, duration, failed, ok, some, warning
from queueing.store.config import objects
from queueing.store.database import Database
from queueing.store.operations import diagnostics, invariants, worker_status

SILENT_SECONDS = 3 * worker_status.REPORT_EVERY_SECONDS
SLOW_SECONDS, STUCK_SECONDS = 5, 30
_UNSERVED = {ADMISSION_QUEUE: "nothing is admitted, and no timer fires", HOOKS_QUEUE: "no webhook is called"}


def served_queues(database: Database, seconds: float) -> list[str]:
    workers = diagnostics.read(database, worker_status.read_all, seconds)
    return sorted({queue for worker in workers if worker.seconds_ago <= SILENT_SECONDS for queue in worker.queues})


def liveness(database: Database, seconds: float) -> Iterator[Verdict]:
    workers = diagnostics.read(database, worker_status.read_all, seconds)
    alive = [worker for worker in workers if worker.seconds_ago <= SILENT_SECONDS]
    counts = {queue: sum(queue in worker.queues for worker in alive) for queue in _UNSERVED}
    if all(counts.values()):
        yield ok(f"{len(alive)} alive: {', '.join(f'{count} for {queue}' for queue, count in counts.items())}.")
    for queue in (queue for queue, count in counts.items() if not count):
        is_needed = queue == ADMISSION_QUEUE or diagnostics.read(database, diagnostics.has_webhooks, seconds)
        yield (failed if is_needed else warning)(
            f"No live worker serves the queue {queue}, so {_UNSERVED[queue]}.",
            f"Start `queueing worker`, with {queue} among its --queues. If one is running, read its log.",
        )
    if silent := [f"{worker.name} for {duration(worker.seconds_ago)}" for worker in workers if worker not in alive]:
        remedy = "Restart any that is frozen. One that was killed and replaced is forgotten after an hour."
        yield warning(f"Silent without having signed off: {some(silent)}.", remedy)
    if len(versions := sorted({worker.version for worker in alive})) > 1:
        yield warning(f"Workers run different releases: {some(versions)}.", "Restart the older ones on the newest.")


def wakeups(database: Database, seconds: float) -> Iterator[Verdict]:
    waiting = diagnostics.read(database, diagnostics.oldest_wakeups, seconds)
    if slow := [each for each in waiting if each.seconds >= SLOW_SECONDS]:
        yield (failed if slow[0].seconds >= STUCK_SECONDS else warning)(
            f"Domains are waiting for a pass: {some([f'{name} for {duration(lag)}' for name, lag in slow])}.",
            "Start a worker if none is alive. If all are busy, add more; one domain can use only one of them.",
        )
    else:
        yield ok(f"The oldest has waited {duration(waiting[0].seconds)}." if waiting else "None is waiting.")


def timers(database: Database, seconds: float) -> Iterator[Verdict]:
    late = [
        each for each in diagnostics.read(database, diagnostics.overdue_timers, seconds) if each.seconds >= SLOW_SECONDS
    ]
    if late:
        yield (failed if late[0].seconds >= STUCK_SECONDS else warning)(
            f"Overdue: {some([f'{what} by {duration(lag)}' for what, lag in late])}.",
            "Start a worker if none is alive. Otherwise look for `The sweep` in the workers' logs.",
        )
    else:
        yield ok("No deadline, lease or webhook call is overdue.")


def webhooks(database: Database, seconds: float) -> Iterator[Verdict]:
    failing = diagnostics.read(database, diagnostics.failing_hooks, seconds)
    for each in failing:
        yield warning(
            f"The webhook of check {each.check} {each.error}. Calls owed: {each.calls}, "
            f"the oldest for {duration(each.seconds)}.",
            "Mend the hook, or apply the AdmissionCheck with the right URL and secret. The calls are then made again.",
        )
    if not failing:
        yield ok("No call is failing.")


def passes(database: Database, seconds: float) -> Iterator[Verdict]:
    failing = diagnostics.read(database, objects.failing_groups, seconds)
    for name, (failures, error) in sorted(failing.items()):
        yield failed(
            f"Domain {name} admits nothing: its passes fail ({failures} in a row) with {error}",
            "A worker's log has the traceback. Undo the change that it points to, and report the bug.",
        )
    if not failing:
        yield ok("No pass is failing.")


def consistency(database: Database, seconds: float) -> Iterator[Verdict]:
    found = diagnostics.read(database, invariants.check, seconds)
    for rule, broken in groupby(found, lambda each: each.rule):
        yield failed(
            f'"{rule}" does not hold for {some([each.subject for each in broken], "; ")}.',
            "Rows were changed by hand, restored in part, or damaged by a bug. Stop the queues concerned with "
            "`queueing stop`, keep a dump for a bug report, and restore a backup.",
        )
    if not found:
        yield ok(f"All {invariants.COUNT} hold.")
