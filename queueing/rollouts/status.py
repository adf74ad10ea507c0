"""Builds the status of a rollout, as the API shows it: its counts, and a message that sums them up."""

from collections.abc import Collection, Mapping

from queueing import schemas
from queueing.rollouts.state import Counts, Rollout, Stage
from queueing.rollouts.versions import strategy_of, undo_target
from queueing.schemas.base import fields_of

_NODES_NAMED = 20


def status_of(
    rollout: Rollout,
    counts: Mapping[str, Counts] | None = None,
    hindrance: str | None = None,
    in_line: int = 0,
    quota_shortage: str | None = None,
    kept_back: Collection[str] = (),
) -> schemas.Rollout:
    """`counts` is None until the rollout has been reconciled for the first time.

    `kept_back` has a reason for each instance that stays in an older version.
    """
    pod_sets = {name: _pod_set_status(each) for name, each in (counts or {}).items()}
    keys = [field.key for field in fields_of(schemas.RolloutCounts)]
    totals = schemas.RolloutCounts.of({key: sum(each[key] for each in pod_sets.values()) for key in keys})
    message = _message(rollout, totals) if counts is not None else f"{_subject(rollout)} is starting"
    if in_line:
        message += f"; {in_line} {'waits' if in_line == 1 else 'wait'} "
        message += f"for quota, since {quota_shortage}" if quota_shortage else "in line for a node that has room"
    if kept_back:
        message += f"; {len(kept_back)} {'keeps' if len(kept_back) == 1 else 'keep'} an older version, since "
        message += next(iter(kept_back))
    if hindrance:
        message += f"; it starts and stops no instance while {hindrance}"
    return schemas.Rollout(
        namespace=rollout.namespace,
        name=rollout.name,
        version=rollout.version,
        **versions_of(rollout),
        state=rollout.stage,
        message=message,
        startedAt=rollout.started_at,
        promotedAt=rollout.promoted_at,
        deadlineAt=rollout.deadline_at,
        finishedAt=rollout.finished_at,
        **totals,
        podSets=pod_sets,
    )


def versions_of(rollout: Rollout) -> schemas.RolloutVersions:
    return schemas.RolloutVersions(
        stableVersion=rollout.stable,
        revertedFrom=rollout.reverted_from,
        revertedTo=rollout.reverted_to,
        revertedBy=None if rollout.applied is None else "Undo" if rollout.undone else "AutoRevert",
        undoTo=undo_target(rollout),
    )


def _pod_set_status(counts: Counts) -> schemas.PodSetRollout:
    return schemas.PodSetRollout(
        desiredTotal=counts.desired_total,
        updated=counts.updated,
        healthy=counts.healthy,
        outdated=counts.outdated,
        desiredCanaries=counts.desired_canaries,
        canaries=counts.canaries,
        healthyCanaries=counts.healthy_canaries,
        fullNodes=sorted(counts.full_nodes)[:_NODES_NAMED],
        full=len(counts.full_nodes),
    )


def _subject(rollout: Rollout) -> str:
    """A revert comes first, so that nobody takes the rest for the success of what was applied."""
    if rollout.applied is None:
        return f"Version {rollout.version}"
    fate = "was undone" if rollout.undone else "failed, and was reverted"
    origin = f", with the spec of version {rollout.reverted_to}," if rollout.reverted_to else ""
    return f"Version {rollout.reverted_from} {fate}. Version {rollout.version}{origin}"


def _message(rollout: Rollout, totals: schemas.RolloutCounts) -> str:
    subject = _subject(rollout)
    if rollout.promoted or not totals.desired_canaries:
        health = f"{totals.healthy} of {totals.desired_total} instances are healthy"
    else:
        health = f"{totals.healthy_canaries} of {totals.desired_canaries} canaries are healthy"
    if full := totals.full:
        health += f", and {full} {'has no room on its node' if full == 1 else 'have no room on their nodes'}"
    match rollout.stage:
        case Stage.PROGRESSING:
            return f"{subject} is rolling out: {health}"
        case Stage.AWAITING_PROMOTION:
            return f"{subject} awaits promotion: {health}"
        case Stage.SUCCEEDED:
            return f"{subject} is rolled out: {health}"
        case Stage.FAILED:
            seconds = strategy_of(rollout.specs[rollout.version]).deadline_seconds
            return f"{subject} failed, as no instance turned healthy for {seconds} s: {health}"
