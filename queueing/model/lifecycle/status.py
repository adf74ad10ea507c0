"""Derives a workload's state, which of its variants are queued, their shapes, and its next deadline."""

from datetime import datetime, timedelta

from queueing.model.config.rules import Ageing, ClusterQueue
from queueing.model.dependencies import Ending
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.maintenance import eviction_times
from queueing.model.matching import meets
from queueing.model.shape_keys import ShapeKeys
from queueing.model.states import HOLDING, CheckState, Reason, State
from queueing.model.workload import Variant, Workload

_AT_AN_END = (State.FINISHED, State.INACTIVE)


def could_replace(queue: ClusterQueue, variant: Variant, running: Variant) -> bool:
    """Whether the workload may migrate from the running variant to this one."""
    return variant.name in queue.migration_targets and variant.rank < running.rank


def competing(workload: Workload, queue: ClusterQueue, now: datetime) -> set[str]:
    """Returns the names of the variants that may queue for quota, or keep a reservation. The pin leaves only one."""
    if not workload.active or workload.run.ending:
        return set()
    variants, running = workload.variants, workload.running
    if workload.pinned_variant is not None:
        variants = [each for each in variants if each.name == workload.pinned_variant]
    if queue.race and any(each.min_availability is not None for each in workload.pod_sets):
        variants = [each for each in variants if is_reliable_enough(workload, each, queue)]
    if running is None:
        return {each.name for each in variants if not each.rejected}
    too_late = {name for name, cutoff in _migration_cutoffs(workload, queue).items() if cutoff <= now}
    better = {each.name for each in variants if each.rank < running.rank and not each.rejected}
    return better & (queue.migration_targets - too_late)


def is_reliable_enough(workload: Workload, variant: Variant, queue: ClusterQueue) -> bool:
    """Whether the variant has, for each pod set, a flavor that meets its minAvailability or has nodes that may."""
    for pod_set in workload.pod_sets:
        if pod_set.min_availability is not None and not any(
            pod_set.agent_namespace
            or flavor in queue.placing
            or meets(queue.availability.get(flavor), pod_set.min_availability)
            for flavor in variant.flavors or ()
        ):
            return False
    return True


def is_at_cap(workload: Workload, queue: ClusterQueue) -> bool:
    """Whether as many of its variants hold quota as maxReservedVariants allows."""
    cap = queue.race.max_reserved_variants if queue.race else None
    return cap is not None and len([each for each in workload.variants if each.state in HOLDING]) >= cap


def add_check_deadlines(workload: Workload, reserved: Variant, queue: ClusterQueue) -> None:
    """Updates the workload's deadline after one variant has left the line with a reservation."""
    if queue.ageing:  # It may have been the last that aged.
        workload.due_at = _next_deadline(workload, queue)
    else:
        workload.due_at = min(filter(None, (workload.due_at, *_check_deadlines(reserved))), default=None)


def update_status(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    now, run, running = journal.now, workload.run, workload.running
    without_quota = [variant for variant in workload.variants if variant.state not in HOLDING]
    held = len(workload.variants) - len(without_quota)
    if run.requeue_at is not None and run.requeue_at <= now:
        journal.touch(workload)
        run.requeue_at = None
        if workload.reason is Reason.RETRYING:  # Or ageing would lift it from the back of the line at once.
            run.queued_at = now
    if run.not_before is not None and run.not_before <= now:
        run.not_before = None
        note_eligible(journal, workload, queue)
    is_held = run.awaits_dependencies or run.not_before is not None or run.requeue_at is not None
    may_wait = run.eviction is None and not is_held and not is_at_cap(workload, queue)
    for variant in workload.variants:
        variant.priority = workload.priority
    if without_quota:
        _update_variants(journal, workload, queue, without_quota, may_wait)
    if running is not None:
        grace, ended_by = timedelta(seconds=workload.grace_seconds), running.ends_by
        running.ends_by = run.eviction.quota_held_until if run.eviction else run.must_end_by and run.must_end_by + grace
        if run.old_limit_until and running.ends_by and not run.eviction:
            running.ends_by = max(running.ends_by, run.old_limit_until)
    if workload.starting and not held:
        workload.starting = False
    before = workload.state
    if workload.outcome is not None:
        workload.state = State.FINISHED
    elif running is not None:
        workload.state = running.state
    elif held:
        workload.state = State.QUOTA_RESERVED
    else:
        workload.state = State.PENDING if workload.active else State.INACTIVE
    if workload.state is not before and (before in _AT_AN_END or workload.state in _AT_AN_END):
        _note_ending(journal, workload)
    due_at = _next_deadline(workload, queue)
    if held and journal.catalog.windows:
        evicted_at, gone_by = eviction_times(journal, workload)
        due_at = min(filter(None, (due_at, evicted_at)), default=None)
        if running is not None:
            running.ends_by = gone_by or running.ends_by
            if running.ends_by != ended_by:  # A node's new labels may change nothing else.
                journal.touch(workload)
    if due_at != workload.due_at:
        journal.touch(workload)
        workload.due_at = due_at


def note_eligible(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    """Starts its waiting time anew, so that it gains no age, and skips no variant's delay, while it is held back."""
    journal.touch(workload)
    workload.run.queued_at = journal.now
    for variant in workload.variants:
        if (rule := queue.variants.get(variant.name)) and rule.create_delay_seconds:
            variant.not_before = journal.after(rule.create_delay_seconds)


def _note_ending(journal: Journal, workload: Workload) -> None:
    if workload.has_dependants or workload.array_index is not None:
        ending = Ending(workload.namespace, workload.id, workload.array_id, workload.array_index, workload.ended_as)
        journal.endings[workload.id] = ending


def _update_variants(
    journal: Journal, workload: Workload, queue: ClusterQueue, without_quota: list[Variant], may_wait: bool
) -> None:
    """Sets the states of those variants, and puts each in its shape or takes it out."""
    in_the_race, shapes = competing(workload, queue, journal.now), None
    priority = _aged_priority(workload, queue.ageing, journal.now) if queue.ageing else workload.priority
    if may_wait and in_the_race:
        shapes = ShapeKeys(workload, queue, priority)
    wakeup = None
    for variant in without_quota:
        state = State.PENDING if variant.name in in_the_race else State.INACTIVE
        if workload.outcome is not None:
            state = State.FINISHED
        if state is not variant.state or variant.not_before is not None:
            _update_state(journal, workload, variant, state)
        shape = None
        if shapes and state is State.PENDING and variant.not_before is None:
            variant.priority, shape = priority, shapes.of(variant)
        if shape == variant.shape:
            continue
        if wakeup is None:
            journal.touch(workload)
            # Leaving the queue needs a pass too, since the variant may have been the head that blocked others.
            wakeup = journal.wake(workload.cluster_queue, Reason.LINE_CHANGED)
        if variant.shape is not None:
            wakeup.left_shapes.add(variant.shape)
        variant.shape = shape
        if shape is not None:
            wakeup.shapes.add(shape)


def _update_state(journal: Journal, workload: Workload, variant: Variant, state: State) -> None:
    """Moves the variant to that state, and ends its delay if the time has come."""
    if variant.not_before is not None and variant.not_before <= journal.now:
        journal.touch(workload)
        variant.not_before = None
    if state is not variant.state:
        journal.touch(workload)
        variant.move_to(state)
        if state is not State.PENDING:
            variant.checks = {}


def _aged_priority(workload: Workload, ageing: Ageing, now: datetime) -> int:
    steps = (now - workload.queued_at) // timedelta(seconds=ageing.interval_seconds)
    return max(workload.priority, min(workload.priority + steps * ageing.step, ageing.max_priority))


def _next_ageing(workload: Workload, variant: Variant, ageing: Ageing) -> datetime | None:
    if variant.shape is None or variant.priority >= ageing.max_priority:
        return None
    steps = (variant.priority - workload.priority) // ageing.step + 1
    return workload.queued_at + timedelta(seconds=steps * ageing.interval_seconds)


def _migration_cutoffs(workload: Workload, queue: ClusterQueue) -> dict[str, datetime]:
    if not queue.migration_seconds or (admitted_at := workload.admitted_at) is None:
        return {}
    return {name: admitted_at + timedelta(seconds=seconds) for name, seconds in queue.migration_seconds.items()}


def _check_deadlines(variant: Variant) -> list[datetime | None]:
    return [check.deadline for check in variant.checks.values() if check.state is CheckState.PENDING]


def _next_deadline(workload: Workload, queue: ClusterQueue) -> datetime | None:
    if workload.outcome is not None:
        return None
    run = workload.run
    deadlines = [run.ready_by, run.must_end_by, run.requeue_at]
    if run.eviction and not workload.awaits_bridge:
        deadlines.append(run.eviction.quota_held_until)
    deadlines += (run.protected_until, run.wake_at, run.not_before)
    if run.failing_nodes:
        deadlines += (each.deadline for each in run.failing_nodes.values())
    has_timeouts = queue.checks and any(each.timeout_seconds for each in queue.checks)
    cutoffs = _migration_cutoffs(workload, queue) if workload.state is State.ADMITTED else {}
    for variant in workload.variants:
        if variant.state not in HOLDING:  # An Evicting variant's delay matters only after its release.
            if variant.not_before:
                deadlines.append(variant.not_before)
            if queue.ageing:
                deadlines.append(_next_ageing(workload, variant, queue.ageing))
        elif variant.state is State.QUOTA_RESERVED and has_timeouts:
            deadlines += _check_deadlines(variant)
        if cutoffs and variant.state in (State.PENDING, State.QUOTA_RESERVED):
            deadlines.append(cutoffs.get(variant.name))
    return min(filter(None, deadlines), default=None)
