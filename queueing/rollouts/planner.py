"""One look at a SystemWorkload: its steps, and whether its rollout is promoted, has succeeded or has failed."""

from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from queueing.model.config.catalog import Catalog
from queueing.model.errors import Conflict
from queueing.model.views import View
from queueing.rollouts.node_steps import Survey
from queueing.rollouts.nodes import LoadsOn
from queueing.rollouts.state import Action, Phase, Post, Rollout, Stage, Step
from queueing.rollouts.status import status_of
from queueing.rollouts.versions import strategy_of, succeed

RETRY_FULL_NODES = timedelta(seconds=30)
"""Freed room wakes the rollout. This is for room that was freed while it was looking."""


class Plan(Struct, frozen=True):
    rollout: Rollout
    steps: list[Step]
    """Any first part of them is safe to take alone."""
    status: View | None
    awaited_nodes: list[str]
    due_at: datetime | None


def plan(
    rollout: Rollout,
    posts: Sequence[Post],
    phases: Mapping[int, Phase],
    catalog: Catalog,
    loads_on: LoadsOn,
    now: datetime,
    promoting: bool = False,
) -> Plan:
    """`phases` are those of the instances that exist. Raises Conflict if it is `promoting`, and may not."""
    used = {rollout.version, rollout.stable, rollout.earlier_stable, *(post.version for post in posts)}
    rollout = replace(rollout, specs={version: spec for version, spec in rollout.specs.items() if version in used})
    strategy = strategy_of(rollout.specs[rollout.version])
    survey = Survey(rollout, posts, phases, catalog, loads_on, now)
    if rollout.deleted:
        return Plan(rollout, list(survey.steps.values()), None, [], None)
    refusal = _why_not_promotable(rollout, survey)
    if promoting and refusal:
        raise Conflict(f"SystemWorkload {rollout.namespace}/{rollout.name} cannot be promoted: {refusal}")
    if (promoting or strategy.auto_promote) and not refusal:
        rollout = replace(rollout, promoted=True, promoted_at=now, deadline_at=strategy.deadline_after(now))
        survey = Survey(rollout, posts, phases, catalog, loads_on, now)
    elif not (rollout.promoted or survey.on_trial or survey.hindrance):
        rollout = replace(rollout, promoted=True)  # Nothing is left that a canary would stand in for.
    stage, rollout = rollout.stage, _judged(rollout, survey, now)
    if rollout.stage is Stage.FAILED and stage is not Stage.FAILED:
        survey = Survey(rollout, posts, phases, catalog, loads_on, now)  # Without the replacements.
    timers = (rollout.deadline_at, survey.restart_at, now + RETRY_FULL_NODES if survey.awaited_nodes else None)
    return Plan(
        rollout,
        list(survey.steps.values()),
        status_of(rollout, survey.counts, survey.hindrance, survey.in_line, survey.quota_shortage()),
        sorted(survey.awaited_nodes),
        min(filter(None, timers), default=None),
    )


def _why_not_promotable(rollout: Rollout, survey: Survey) -> str | None:
    if rollout.stage is Stage.FAILED:
        return f"version {rollout.version} has failed; undo it, or apply a new one"
    if survey.hindrance:
        return survey.hindrance
    if not survey.on_trial:
        return f"version {rollout.version} has no canaries"
    for name in sorted(survey.on_trial):
        counts = survey.counts[name]
        if not counts.desired_canaries:
            return f"no node has room for a canary of pod set {name}; make room, or undo the rollout"
        if counts.healthy_canaries < counts.desired_canaries:
            return (
                f"{counts.healthy_canaries} of {counts.desired_canaries} canaries of pod set {name} are healthy; "
                "wait for the rest, or undo the rollout"
            )
    return None


def _judged(rollout: Rollout, survey: Survey, now: datetime) -> Rollout:
    if rollout.stage is Stage.SUCCEEDED:
        return rollout
    if rollout.stage is Stage.FAILED:
        # With nothing left to replace, health that comes late is as good as any.
        recovered = _is_complete(rollout, survey) and not any(each.outdated for each in survey.counts.values())
        return succeed(rollout, now) if recovered else rollout
    if _is_complete(rollout, survey):
        return succeed(rollout, now)
    if not _why_not_promotable(rollout, survey) or (survey.hindrance and rollout.stage is Stage.AWAITING_PROMOTION):
        return replace(rollout, stage=Stage.AWAITING_PROMOTION, deadline_at=None)
    deadline_at = rollout.deadline_at
    if survey.progressed or deadline_at is None:
        deadline_at = strategy_of(rollout.specs[rollout.version]).deadline_after(now)
    if deadline_at is not None and deadline_at <= now:
        return replace(rollout, stage=Stage.FAILED, deadline_at=None, finished_at=now)
    return replace(rollout, stage=Stage.PROGRESSING, deadline_at=deadline_at)


def _is_complete(rollout: Rollout, survey: Survey) -> bool:
    if survey.hindrance or not rollout.promoted or any(each.action is Action.REVISE for each in survey.steps.values()):
        return False
    # A version that has room nowhere, or may have taken its nodes down, is healthy wherever it runs but no success.
    return all(
        each.healthy >= each.desired_total
        and (each.healthy or not (each.outdated or each.full_nodes or survey.has_unready_nodes(name)))
        for name, each in survey.counts.items()
    )
