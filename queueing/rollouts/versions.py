"""Each change of a SystemWorkload's spec is a version, and going back to an earlier spec is one too."""

from datetime import datetime, timedelta

from msgspec import Struct
from msgspec.structs import replace

from queueing.manifests.kinds.system_workloads import WHAT_RUNS, instance_of
from queueing.model.errors import Conflict
from queueing.model.submission import PodSet, Submission
from queueing.rollouts.state import Rollout, Spec, Stage


class Template(Struct, frozen=True):
    """A pod set in one version."""

    submission: Submission
    essence: tuple[object, ...]
    """What no running instance can change."""

    @property
    def pod_set(self) -> PodSet:
        return self.submission.pod_sets[0]


class Strategy(Struct, frozen=True):
    max_parallel: int
    canary_percent: int
    auto_promote: bool
    auto_revert: bool
    deadline_seconds: int

    def deadline_after(self, now: datetime) -> datetime | None:
        return now + timedelta(seconds=self.deadline_seconds) if self.max_parallel else None


def strategy_of(spec: Spec) -> Strategy:
    fields = ("maxParallel", "canaryPercent", "autoPromote", "autoRevert", "progressDeadlineSeconds")
    return Strategy(*(spec["update"][each] for each in fields))


def templates_of(spec: Spec) -> dict[str, Template]:
    return {each["name"]: Template(instance_of(spec, each), _essence(spec, each)) for each in spec["podSets"]}


def _essence(spec: Spec, pod_set: Spec) -> tuple[object, ...]:
    return spec["queue"], *(pod_set.get(field) for field in ("requests", "limits", *WHAT_RUNS))


def _essences(spec: Spec) -> dict[str, tuple[object, ...]]:
    return {each["name"]: _essence(spec, each) for each in spec["podSets"]}


def _is_tried(spec: Spec, before: Rollout) -> bool:
    """What has passed its canaries once need not pass them again. A pod set that is new has nothing to replace."""
    wanted, present = _essences(spec), _essences(before.specs[before.version])
    tried = [_essences(before.specs[each]) for each in (before.stable, before.promoted and before.version) if each]
    return any(all(each.get(name) == wanted[name] for name in wanted.keys() & present.keys()) for each in tried)


def begin(before: Rollout | None, namespace: str, name: str, spec: Spec, now: datetime) -> Rollout:
    """The next version, which cancels any rollout that is under way. Its deadline starts with the first look."""
    strategy, version = strategy_of(spec), before.version + 1 if before else 1
    rollout = Rollout(
        namespace=namespace,
        name=name,
        version=version,
        specs=(before.specs if before else {}) | {version: spec},
        promoted=True,
        started_at=now,
    )
    if before is None or before.deleted:
        return rollout
    promoted = not strategy.canary_percent or _is_tried(spec, before)
    return replace(rollout, stable=before.stable, earlier_stable=before.earlier_stable, promoted=promoted)


def end(rollout: Rollout) -> Rollout:
    return replace(rollout, deleted=True, deadline_at=None)


def succeed(rollout: Rollout, now: datetime) -> Rollout:
    is_new = rollout.stable is not None and rollout.specs[rollout.stable] != rollout.specs[rollout.version]
    earlier = rollout.stable if is_new else rollout.earlier_stable
    return replace(
        rollout,
        stage=Stage.SUCCEEDED,
        stable=rollout.version,
        earlier_stable=earlier,
        deadline_at=None,
        finished_at=now,
    )


def must_revert(rollout: Rollout) -> bool:
    """A revert that fails has nothing to go back to, so there is no loop."""
    spec = rollout.specs[rollout.version]
    if rollout.deleted or rollout.stage is not Stage.FAILED or rollout.stable is None:
        return False
    return strategy_of(spec).auto_revert and spec != rollout.specs[rollout.stable]


def go_back(rollout: Rollout, now: datetime, *, by_operator: bool = False) -> Rollout:
    """To the last stable spec, or from that to the one before. It has run well, so it needs no canaries."""
    subject = f"SystemWorkload {rollout.namespace}/{rollout.name}"
    target = rollout.earlier_stable if rollout.stable == rollout.version else rollout.stable
    if target is None:
        raise Conflict(f"{subject} has no earlier version that succeeded; apply the spec that you want")
    if rollout.specs[target] == rollout.specs[rollout.version]:
        raise Conflict(f"{subject} already has the spec of version {target}, the last that succeeded; wait for it")
    begun = begin(rollout, rollout.namespace, rollout.name, rollout.specs[target], now)
    return replace(
        begun,
        promoted=True,
        reverted_from=rollout.version,
        applied=rollout.applied or rollout.specs[rollout.version],
        undone=by_operator or rollout.undone,
    )


def stays_undone(rollout: Rollout, spec: Spec) -> bool:
    """Whether the spec is that of the unchanged file, from which an operator has gone back."""
    return rollout.undone and not rollout.deleted and rollout.applied == spec != rollout.specs[rollout.version]
