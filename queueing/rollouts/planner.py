"""Plans a rollout: its next steps, and whether it is promoted, has succeeded or has failed."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from queueing import schemas
from queueing.model.config.catalog import Catalog
from queueing.model.errors import Conflict
from queueing.rollouts import node_steps
from queueing.rollouts.decisions import Decisions
from queueing.rollouts.nodes import LoadsOn
from queueing.rollouts.situation import Situation
from queueing.rollouts.starts import Holdings
from queueing.rollouts.state import Action, Phase, Rollout, Slot, Stage, Step
from queueing.rollouts.status import status_of
from queueing.rollouts.versions import strategy_of, succeed

RETRY_FULL_NODES = timedelta(seconds=30)
"""Freed room wakes the rollout. This is for room that was freed while it was being planned, and for quota."""


class Plan(Struct, frozen=True):
    rollout: Rollout
    steps: list[Step]
    """It is safe to take only the first few."""
    status: schemas.Rollout | None
    awaited_nodes: list[str]
    due_at: datetime | None


def plan(
    rollout: Rollout,
    slots: Sequence[Slot],
    phases: Mapping[int, Phase],
    catalog: Catalog,
    loads_on: LoadsOn,
    now: datetime,
    promoting: bool = False,
    holdings: Holdings = lambda _: (),
) -> Plan:
    """`phases` are those of the instances that exist. Raises Conflict if it is `promoting`, and may not.

    An instance that `holdings` lacks is taken to hold the first flavors that fit.
    """

    def decide(rollout: Rollout) -> Decisions:
        return node_steps.decide(Situation(rollout, slots, phases, catalog, now), slots, loads_on, holdings)

    used = {rollout.version, rollout.stable, rollout.earlier_stable, *(slot.version for slot in slots)}
    rollout = replace(rollout, specs={version: spec for version, spec in rollout.specs.items() if version in used})
    strategy = strategy_of(rollout.specs[rollout.version])
    found = decide(rollout)
    if rollout.deleted:
        return Plan(rollout, list(found.steps.values()), None, [], None)
    refusal = _why_not_promotable(rollout, found)
    if promoting and refusal:
        raise Conflict(f"SystemWorkload {rollout.namespace}/{rollout.name} cannot be promoted: {refusal}")
    if (promoting or strategy.auto_promote) and not refusal:
        rollout = replace(rollout, promoted=True, promoted_at=now, deadline_at=strategy.deadline_after(now))
        found = decide(rollout)
    elif not (rollout.promoted or found.on_trial or found.blocked_by):
        rollout = replace(rollout, promoted=True)  # Nothing is left that a canary would stand in for.
    stage, rollout = rollout.stage, _with_stage(rollout, found, now)
    if rollout.stage is Stage.FAILED and stage is not Stage.FAILED:
        found = decide(rollout)  # A failed rollout replaces nothing.
    retry_at = now + RETRY_FULL_NODES if found.awaited_nodes or found.awaits_quota else None
    reopenings = (each.end for each in catalog.windows.values() if now < each.end)
    timers = (rollout.deadline_at, found.restart_at, retry_at, *reopenings)
    return Plan(
        rollout,
        list(found.steps.values()),
        status_of(
            rollout, found.counts, found.blocked_by, found.in_line, found.quota_shortage(), found.kept_back.values()
        ),
        sorted(found.awaited_nodes),
        min(filter(None, timers), default=None),
    )


def _why_not_promotable(rollout: Rollout, found: Decisions) -> str | None:
    if rollout.stage is Stage.FAILED:
        return f"version {rollout.version} has failed; undo it, or apply a new one"
    if found.blocked_by:
        return found.blocked_by
    if not found.on_trial:
        return f"version {rollout.version} has no canaries"
    for name in sorted(found.on_trial):
        counts = found.counts[name]
        reason = next((why for (pod_set, _), why in found.kept_back.items() if pod_set == name), None)
        if reason and not counts.desired_canaries:
            return f"no canary could start, since {reason}; correct that, or undo the rollout"
        if not counts.desired_canaries:
            return f"no node has room for a canary of pod set {name}; make room, or undo the rollout"
        if counts.healthy_canaries < counts.desired_canaries:
            return (
                f"{counts.healthy_canaries} of {counts.desired_canaries} canaries of pod set {name} are healthy; "
                "wait for the rest, or undo the rollout"
            )
    return None


def _with_stage(rollout: Rollout, found: Decisions, now: datetime) -> Rollout:
    if rollout.stage is Stage.SUCCEEDED:
        return rollout
    if rollout.stage is Stage.FAILED:
        # With nothing left to replace, health that comes late is as good as any.
        recovered = _is_complete(rollout, found) and not any(each.outdated for each in found.counts.values())
        return succeed(rollout, now) if recovered else rollout
    if _is_complete(rollout, found):
        return succeed(rollout, now)
    if not _why_not_promotable(rollout, found) or (found.blocked_by and rollout.stage is Stage.AWAITING_PROMOTION):
        return replace(rollout, stage=Stage.AWAITING_PROMOTION, deadline_at=None)
    deadline_at = rollout.deadline_at
    if found.progressed or deadline_at is None:
        deadline_at = strategy_of(rollout.specs[rollout.version]).deadline_after(now)
    if deadline_at is not None and deadline_at <= now:
        return replace(rollout, stage=Stage.FAILED, deadline_at=None, finished_at=now)
    return replace(rollout, stage=Stage.PROGRESSING, deadline_at=deadline_at)


def _is_complete(rollout: Rollout, found: Decisions) -> bool:
    if found.blocked_by or found.kept_back or not rollout.promoted:
        return False
    # A version that has room nowhere, or may have taken its nodes down, is healthy wherever it runs but no success.
    is_healthy = all(
        each.healthy >= each.desired_total
        and (each.healthy or not (each.outdated or each.full_nodes or found.situation.has_unready_nodes(name)))
        for name, each in found.counts.items()
    )
    return is_healthy and not any(each.action is Action.REVISE for each in found.steps.values())
