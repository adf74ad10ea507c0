"""A rollout as the API shows it."""

from collections.abc import Mapping

import msgspec

from queueing.model.views import View
from queueing.rollouts.state import Counts, Rollout, Stage
from queueing.rollouts.versions import strategy_of

_NODES_NAMED = 20
_SUMMED = ("desiredTotal", "updated", "healthy", "outdated", "desiredCanaries", "canaries", "healthyCanaries", "full")


def status_of(
    rollout: Rollout,
    counts: Mapping[str, Counts] | None = None,
    hindrance: str | None = None,
    in_line: int = 0,
    quota_shortage: str | None = None,
) -> View:
    """Without `counts`, it has not been looked at yet."""
    pod_sets = {
        name: msgspec.to_builtins(each)
        | {"full": len(each.full_nodes), "fullNodes": sorted(each.full_nodes)[:_NODES_NAMED]}
        for name, each in (counts or {}).items()
    }
    totals = {field: sum(each[field] for each in pod_sets.values()) for field in _SUMMED}
    message = _message(rollout, totals) if counts is not None else f"Version {rollout.version} is starting"
    if in_line:
        message += f"; {in_line} {'waits' if in_line == 1 else 'wait'} "
        message += f"for quota, since {quota_shortage}" if quota_shortage else "in line for a node that has room"
    if hindrance:
        message += f"; nothing is started or stopped while {hindrance}"
    view: View = msgspec.to_builtins(
        {
            "namespace": rollout.namespace,
            "name": rollout.name,
            "version": rollout.version,
            "stableVersion": rollout.stable,
            "revertedFrom": rollout.reverted_from,
            "state": rollout.stage,
            "message": message,
            "startedAt": rollout.started_at,
            "promotedAt": rollout.promoted_at,
            "deadlineAt": rollout.deadline_at,
            "finishedAt": rollout.finished_at,
            **totals,
            "podSets": pod_sets,
        }
    )
    return view


def _message(rollout: Rollout, totals: Mapping[str, int]) -> str:
    subject = f"Version {rollout.version}"
    if rollout.reverted_from:
        subject += f", which undoes version {rollout.reverted_from},"
    if rollout.promoted or not totals["desiredCanaries"]:
        health = f"{totals['healthy']} of {totals['desiredTotal']} instances are healthy"
    else:
        health = f"{totals['healthyCanaries']} of {totals['desiredCanaries']} canaries are healthy"
    if full := totals["full"]:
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
