"""The versions of a SystemWorkload. Each change of its spec is one, and so is going back to an earlier spec."""

from datetime import datetime, timedelta

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from queueing.manifests.kinds.system_workloads import SystemWorkloadSpec, instance_of, is_for_agents
from queueing.manifests.unvalidated import decoder_for
from queueing.model.config.catalog import Catalog
from queueing.model.errors import Conflict
from queueing.model.lifecycle.submit import priority_class_of
from queueing.model.node_loads import Load, load_of
from queueing.model.submission import PodSet, Submission
from queueing.rollouts.state import Rollout, Spec, Stage


class Template(Struct, frozen=True):
    """A pod set in one version."""

    name: str
    submission: Submission
    immutable: tuple[object, ...]
    """The fields that cannot change in a running instance. If they differ, it must be replaced."""
    is_for_agents: bool
    load: Load
    """What an instance takes up on its node."""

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


def fields_of(spec: Spec) -> SystemWorkloadSpec:
    return decoder_for(SystemWorkloadSpec)(msgspec.json.encode(spec))


def strategy_of(spec: Spec) -> Strategy:
    each = fields_of(spec).update
    return Strategy(
        each.max_parallel, each.canary_percent, each.auto_promote, each.auto_revert, each.progress_deadline_seconds
    )


def templates_of(spec: Spec) -> dict[str, Template]:
    immutable, templates = _immutable_fields(spec), {}
    for index, each in enumerate(fields_of(spec).pod_sets):
        instance = instance_of(spec, index)
        load = load_of(instance.pod_sets[0], 1)
        templates[each.name] = Template(each.name, instance, immutable[each.name], is_for_agents(each), load)
    return templates


def priority_of(catalog: Catalog, instance: Submission) -> int:
    if instance.priority is not None:
        return instance.priority
    return catalog.priority_of(priority_class_of(catalog, instance) or "") or 0


def _immutable_fields(spec: Spec) -> dict[str, tuple[object, ...]]:
    """Returns them for each pod set, by its name."""
    fields = fields_of(spec)
    return {
        each.name: (
            *(fields.queue, each.requests, each.limits),
            *(each.image, each.command, each.env, each.working_dir, bool(each.expand_env)),
        )
        for each in fields.pod_sets
    }


def _has_passed_canaries(spec: Spec, before: Rollout) -> bool:
    """What has passed its canaries once need not pass them again. A pod set that is new has nothing to replace."""
    wanted, present = _immutable_fields(spec), _immutable_fields(before.specs[before.version])
    tried = [
        _immutable_fields(before.specs[each]) for each in (before.stable, before.promoted and before.version) if each
    ]
    return any(all(each.get(name) == wanted[name] for name in wanted.keys() & present.keys()) for each in tried)


def begin(before: Rollout | None, namespace: str, name: str, spec: Spec, now: datetime) -> Rollout:
    """Starts the next version, which cancels any rollout under way. Its deadline is set when it is first planned."""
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
    promoted = not strategy.canary_percent or _has_passed_canaries(spec, before)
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


def undo_target(rollout: Rollout) -> int | None:
    """Returns the version that going back would restore: the last stable one, or from that the one before."""
    target = _stable_before(rollout)
    return None if target is None or rollout.specs[target] == rollout.specs[rollout.version] else target


def _stable_before(rollout: Rollout) -> int | None:
    found = rollout.earlier_stable if rollout.stable == rollout.version else rollout.stable
    # In a rollout that an earlier release stored, the version that was left may still count as stable.
    return None if found == rollout.reverted_from else found


def go_back(rollout: Rollout, now: datetime, *, by_operator: bool = False) -> Rollout:
    """Starts a version with the spec of `undo_target`, without canaries. Only an apply restores the spec it leaves."""
    subject, left = f"SystemWorkload {rollout.namespace}/{rollout.name}", rollout.specs[rollout.version]
    if (target := _stable_before(rollout)) is None:
        raise Conflict(
            f"{subject} has no earlier version that succeeded and was not undone; apply the spec that you want"
        )
    if rollout.specs[target] == left:
        remedy = "apply the spec that you want" if rollout.stage is Stage.FAILED else "wait for it"
        raise Conflict(f"{subject} already has the spec of version {target}, the last that succeeded; {remedy}")
    earlier = rollout.earlier_stable
    return replace(
        begin(rollout, rollout.namespace, rollout.name, rollout.specs[target], now),
        stable=target,
        earlier_stable=None if earlier is None or earlier == target or rollout.specs[earlier] == left else earlier,
        promoted=True,
        reverted_from=rollout.version,
        reverted_to=target,
        applied=rollout.applied or left,
        undone=by_operator or rollout.undone,
    )


def stays_undone(rollout: Rollout, spec: Spec) -> bool:
    """Returns whether an operator has undone this spec, so that applying its file again changes nothing."""
    return rollout.undone and not rollout.deleted and rollout.applied == spec != rollout.specs[rollout.version]
