"""What the runner of an attempt reports."""

from queueing.model.errors import Conflict
from queueing.model.events import EventType
from queueing.model.lifecycle.fencing import Fence
from queueing.model.lifecycle.holding import release_admission, take_away
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.race import settle
from queueing.model.states import Reason, State
from queueing.model.workload import Eviction, Workload


def heartbeat(journal: Journal, workload: Workload, fence: Fence) -> None:
    """Only the first one changes the workload, so that heartbeats never make a pass stale."""
    fence.check(workload)
    if fence.runner is not None and workload.run.runner is None:
        journal.touch(workload)
        workload.run.runner = fence.runner
    journal.renew_lease(workload)


def ready(journal: Journal, workload: Workload, fence: Fence) -> None:
    fence.check(workload)
    if workload.run.ready:
        return
    journal.record(workload, EventType.READY, Reason.READY, workload.running)
    if workload.starting:
        journal.wake(workload.cluster_queue, Reason.READY)
    workload.run.ready, workload.run.ready_by, workload.starting = True, None, False
    settle(journal, workload)


def release(journal: Journal, workload: Workload, fence: Fence) -> None:
    """The attempt has stopped after being told to."""
    if _is_over(workload, fence):
        return
    fence.check(workload)
    running = fence.live(workload)
    if running.state is not State.EVICTING:
        raise Conflict(f"{workload} was not told to stop; to give up attempt {workload.attempt}, finish or requeue it")
    journal.touch(workload)
    workload.run.released_attempt = workload.attempt
    release_admission(journal, workload, running)
    settle(journal, workload)


def requeue(journal: Journal, workload: Workload, fence: Fence) -> None:
    """The attempt has lost its machine, so there is nothing to wait for."""
    if _is_over(workload, fence):
        return
    fence.check(workload)
    journal.touch(workload)
    workload.run.released_attempt = workload.attempt
    take_away(journal, workload, fence.live(workload), Eviction(Reason.REQUEUED), at_once=True)
    settle(journal, workload)


def _is_over(workload: Workload, fence: Fence) -> bool:
    fence.check_uid(workload)
    return fence.attempt is not None and fence.attempt == workload.run.released_attempt
