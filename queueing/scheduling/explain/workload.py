"""Explains why a workload waits. It is planned as if it were its queue's head, so its place in line does not matter."""

from collections.abc import Iterator
from datetime import datetime
from itertools import count

from queueing.model.amounts import split
from queueing.model.config.bridges import silence_of
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import ClusterQueue
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.status import is_reliable_enough
from queueing.model.quantity import to_quantity
from queueing.model.states import CheckState, Reason, State
from queueing.model.visibility import OTHER_TENANT, UNRESTRICTED, Visibility, message_for
from queueing.model.workload import Variant, Workload
from queueing.scheduling.explain.blockers import Blocker, Explanation, readable, time_of
from queueing.scheduling.explain.flavors import FlavorExplainer, within_minimum_runtime
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.plan import Plan
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.queues.shapes import PendingVariant, place_of
from queueing.scheduling.snapshot import Snapshot

_OF_ITS_ARRAY = ("MaxParallel", "ArrayCancelled", "ArrayEdited")
"""Each flavor is refused for these alike, so they are said once."""


def explain(
    snapshot: Snapshot, workload: Workload, now: datetime, visibility: Visibility = UNRESTRICTED
) -> Explanation:
    """Returns what blocks the workload, or what keeps an admitted one from a better flavor. It decides nothing."""
    if workload.running and (blocker := _of_bridge(snapshot.catalog, workload)):
        return Explanation([blocker], hopeless=True)
    if not workload.active:
        why = message_for(visibility.caller, workload.reason, workload.message) or workload.reason
        return Explanation([Blocker("Inactive", f"It is deactivated ({why}), and waits to be activated.")])
    if eviction := workload.run.eviction:
        cause = workload.run.ending or eviction.reason
        why = message_for(visibility.caller, eviction.reason, eviction.message) or cause
        message = f"It was told to stop ({why}), and keeps its quota until it has"
        if workload.awaits_bridge:
            return Explanation([Blocker("Evicting", f"{message}: bridge {workload.bridge} waits for its pods to go.")])
        return Explanation([Blocker("Evicting", f"{message}, or until {time_of(eviction.quota_held_until)}.")])
    return explain_in(state_for(snapshot, now), workload, visibility)


def state_for(snapshot: Snapshot, now: datetime) -> PassState:
    state = PassState(snapshot, Journal(snapshot.catalog, now, count(-1, -1).__next__))
    state.refresh_constraints()
    return state


def explain_in(state: PassState, workload: Workload, visibility: Visibility) -> Explanation:
    """Explains a workload that is active and not Evicting. The state can then serve for another."""
    workload = state.group.workloads.current(workload)
    claim = state.group.claim_of(workload)
    with state.preemptors.without([claim] if claim else []):
        return _explain(state, workload, visibility)


def _explain(state: PassState, workload: Workload, visibility: Visibility) -> Explanation:
    group, snapshot = state.group, state.group.snapshot
    queue = group.catalog.queue(workload.cluster_queue)
    waits = workload.running is None or any(variant.state is State.PENDING for variant in workload.variants)
    general = list(_of_workload(state, visibility, workload, queue)) if waits else []
    if not (visibility.is_whole or group.catalog.serves(queue, workload.namespace)):
        # Its namespace may not see the queue, and so may not see the queue's amounts either.
        return Explanation([each for each in general if each.reason == "NamespaceNotSelected"])
    blockers = general.copy()
    lasting = [each for each in general if each.reason == "FlavorNotAllowed"]
    # What a queue could have is not known while its configuration is incomplete.
    may_start = queue.inactive is not None and queue.inactive[0] != "Stopped"
    for variant in workload.variants:
        permanent: list[Blocker] = []
        own = list(_of_variant(state, visibility, workload, variant, queue, permanent))
        lasting += permanent
        may_start = may_start or not (permanent or any(each.reason in ("Rejected", "Pinned") for each in own))
        if variant.shape is not None and not (own or general or snapshot.wakeups):
            own = [_passed_over(state, visibility, snapshot, PendingVariant.as_head(workload, variant))]
        for blocker in own:
            if blocker.reason in _OF_ITS_ARRAY:
                if (whole := Blocker(blocker.reason, blocker.message)) not in blockers:
                    blockers.append(whole)
                continue
            blocker.variant = variant.name if queue.race else None
            blocker.flavor = blocker.flavor or variant.flavor
            blockers.append(blocker)
    if may_start or not lasting:
        return Explanation(blockers)
    return Explanation(lasting + [each for each in blockers if each not in lasting], hopeless=True)


def _of_bridge(catalog: Catalog, workload: Workload) -> Blocker | None:
    if silence := silence_of(catalog.bridges.get(workload.bridge or "")):
        state = "was told to stop" if workload.run.eviction else "is admitted"
        message = f"It {state}, but {silence}. It keeps its quota until that is back, since its Job may be running."
        return Blocker("BridgeSilent", message)
    if workload.run.job_message and not (workload.run.ready or workload.run.eviction):
        message = f"It is admitted, but bridge {workload.bridge} cannot start it yet: {workload.run.job_message}."
        return Blocker("BridgeBlocked", message)
    return None


def _of_workload(
    state: PassState, visibility: Visibility, workload: Workload, queue: ClusterQueue
) -> Iterator[Blocker]:
    group = state.group
    local = group.catalog.local_queue(workload.namespace, workload.queue)
    if queue.inactive:
        reason = "ClusterQueueStopped" if queue.inactive[0] == "Stopped" else queue.inactive[0]
        yield Blocker(reason, f"ClusterQueue {queue.name} admits nothing: {queue.inactive[1]}.")
    if local and local.stop_policy != "None":
        yield Blocker(
            "LocalQueueStopped", f"LocalQueue {workload.queue} is stopped: its stopPolicy is {local.stop_policy}."
        )
    if not group.catalog.serves(queue, workload.namespace):
        message = f"The namespaceSelector of ClusterQueue {queue.name} does not match namespace {workload.namespace}."
        yield Blocker("NamespaceNotSelected", message)
    if workload.run.awaits_dependencies:
        yield Blocker("WaitingForDependency", "It is not queued until its dependencies are met.")
    if not_before := workload.run.not_before:
        yield Blocker("NotBefore", f"It is not queued before {time_of(not_before)}.", until=not_before)
    if workload.run.requeue_at:
        why = (
            f"It failed in attempt {workload.attempt}"
            if workload.reason is Reason.RETRYING
            else "It did not start in time"
        )
        yield Blocker("BackingOff", f"{why}, and waits until {time_of(workload.run.requeue_at)}.")
    if group.is_gated(workload):
        starting = visibility.name_of(group.workloads[min(group.starting)])
        yield Blocker("AdmissionBlocked", f"Under blockAdmission, {starting} must report ready first.")
    if not workload.variants:
        allowed = ", ".join(workload.terms.allowed_flavors or ())
        yield Blocker("FlavorNotAllowed", f"ClusterQueue {queue.name} offers none of its allowedFlavors ({allowed}).")
    if queue.name in group.admitting and any(variant.shape is not None for variant in workload.variants):
        yield from _ahead_in_line(state, visibility, workload, queue)


def _ahead_in_line(
    state: PassState, visibility: Visibility, workload: Workload, queue: ClusterQueue
) -> Iterator[Blocker]:
    group = state.group
    if not queue.strict_fifo:
        return
    claim, head = state.preemptors.first_in(queue.name), state.heads().get(queue.name)
    if claim and claim.head.place < min(place_of(each) for each in workload.variants if each.shape is not None):
        first = visibility.name_of(claim.workload)
        message = f"ClusterQueue {queue.name} is StrictFIFO, and {first} waits for its victims to leave."
        yield Blocker("BehindPreemptor", message)
    elif head and head.workload.id != workload.id and not group.claim_of(workload):
        first = visibility.name_of(head.workload)
        yield Blocker("BehindInLine", f"ClusterQueue {queue.name} is StrictFIFO, and {first} is first in line.")


def _of_variant(
    state: PassState,
    visibility: Visibility,
    workload: Workload,
    variant: Variant,
    queue: ClusterQueue,
    lasting: list[Blocker],
) -> Iterator[Blocker]:
    """Yields the variant's blockers, and adds to `lasting` those that rule it out for good."""
    if variant.state is State.QUOTA_RESERVED:
        yield from _awaited_checks(variant)
    elif variant.state is State.INACTIVE and workload.running is None:
        if variant.rejected:
            yield Blocker("Rejected", f"A check rejected {variant.name}; activating the workload lets it race again.")
        elif workload.pinned_variant:
            yield Blocker(
                "Pinned", f"It keeps {workload.pinned_variant} after an eviction, so {variant.name} does not race."
            )
        elif not is_reliable_enough(workload, variant, queue):
            lasting.append(
                Blocker(
                    "BelowMinAvailability", f"{variant.name} does not meet its minAvailability, and so does not race."
                )
            )
            yield lasting[-1]
    elif variant.state is State.PENDING:
        if variant.not_before:
            yield Blocker("Delayed", f"It joins the line at {time_of(variant.not_before)}.")
        cap = queue.race and queue.race.max_reserved_variants
        if cap and sum(each.holds_quota for each in workload.variants) >= cap:
            yield Blocker(
                "MaxReservedVariants", f"It already holds quota for {cap} variants, the most its queue allows."
            )
        yield from _of_plan(state, visibility, PendingVariant.as_head(workload, variant), lasting)


def _awaited_checks(variant: Variant) -> Iterator[Blocker]:
    for name, check in variant.checks.items():
        if check.state is CheckState.PENDING:
            message = f"It has held quota since {time_of(variant.reserved_at)}, and waits for check {name}"
            message += f": {check.message}." if check.message else "."
            yield Blocker("WaitingForCheck", message, check=name)


def _of_plan(
    state: PassState, visibility: Visibility, head: PendingVariant, lasting: list[Blocker]
) -> Iterator[Blocker]:
    own = state.group.claim_of(head.workload)
    if own and own.awaited and not own.is_early:
        yield waiting_for(state.group.catalog, [each.workload for each in own.awaited.values()], visibility)
        return
    if own and own.awaited and own.evicts_at:
        message = f"It preempts at {time_of(own.evicts_at)}, once its victims have run for a second."
        yield Blocker("WaitingForVictims", message)
        return
    plan = state.plan(head, {})
    if claim := _claim_in_the_way(state, plan):
        who = visibility.name_of(claim.workload)
        victims = "within their minimum runtime" if claim.is_early else "still leaving"
        victims = "about to be evicted" if claim.evicts_at else victims
        yield Blocker("QuotaClaimed", f"What it needs is being kept for {who}, whose victims are {victims}.")
    elif not plan.viable:
        explainer = FlavorExplainer(state, visibility, head)
        if not (shortfalls := list(explainer.of(plan)) or explainer.of_whole(plan)):
            message = (
                "Each part has a flavor with room, but the flavors that are tried first leave no room for the rest."
            )
            shortfalls = [Blocker("InsufficientQuota", message)]
        lasting += explainer.lasting
        if plan.has_spared:
            _add_minimum_runtime(state, head, explainer.needing_victims)
        for constraint in state.constraints:
            yield from constraint.notes(head)
        yield from shortfalls
    elif leaving := [each.holder.workload for each in plan.victims if each.holder.leaving]:
        yield waiting_for(state.group.catalog, leaving, visibility)


def _add_minimum_runtime(state: PassState, head: PendingVariant, blockers: list[Blocker]) -> None:
    """Adds it to constraints' blockers. A blocker about quota already says why the head takes no victims."""
    if blockers and (victims := state.plan(head, {}, is_early=True).victims):
        for blocker in blockers:
            blocker.preemption = "MinimumRuntime"
            blocker.message += f" {within_minimum_runtime(victims)}"


def waiting_for(catalog: Catalog, leaving: list[Workload], visibility: Visibility) -> Blocker:
    ends = [each.run.eviction.quota_held_until for each in leaving if each.run.eviction]
    who = visibility.name_of(leaving[0]) + (f" and {len(leaving) - 1} more" if len(leaving) > 1 else "")
    if in_clusters := [each for each in leaving if each.awaits_bridge]:
        silent = (silence_of(catalog.bridges.get(each.bridge or "")) for each in in_clusters)
        until = "a silent bridge is back" if any(silent) else "a bridge has seen the pods gone"
        return Blocker("WaitingForVictims", f"It waits for {who} to stop after an eviction, and until {until}.")
    by = time_of(max(filter(None, ends), default=None))
    return Blocker("WaitingForVictims", f"It waits for {who} to stop after an eviction, by {by} at the latest.")


def _claim_in_the_way(state: PassState, plan: Plan) -> Claim | None:
    """Returns another workload's claim, if claims are what leaves the head no room."""
    others = [each for each in state.preemptors if each.workload is not plan.head.workload]
    if not others or state.group.has_too_many_claims(plan.head.workload):
        return None
    if plan.viable and any(state.group.quota.is_outgoing(each.holder) for each in plan.victims):
        with state.preemptors.cleared():
            plan = state.plan(plan.head, {}, is_cleared=True)
    if plan.viable and (plan.victims or state.group.held.fits(plan.queue, plan.demand)):
        return None
    if plan.viable and not state.group.quota.claimed().fits(plan.queue, plan.demand):
        return None  # It waits for leaving holders that no claim needs.
    with state.preemptors.without(others):
        alone = state.plan(plan.head, {})
    if not alone.viable:
        return None
    return min(
        others, key=lambda each: (each.queue.root is not plan.queue.root, each.demand.keys().isdisjoint(alone.demand))
    )


def _passed_over(state: PassState, visibility: Visibility, snapshot: Snapshot, head: PendingVariant) -> Blocker:
    """Explains why the passes came to rest without a variant that would fit if it were alone."""
    plan, heads = state.plan(head, {}), state.heads()
    first = heads.pop(plan.queue.name, None)
    for rival in (state.plan(each, {}) for each in heads.values()):
        shared = [each for each, amount in plan.demand.items() if amount and rival.demand.get(each)]
        if shared and rival.queue.root is plan.queue.root and _holds_capacity(rival):
            flavor, resource = split(shared[0])
            requested = to_quantity(resource, plan.demand[shared[0]])
            who = f"{OTHER_TENANT}, which is first in its line"
            if visibility.caller.covers(rival.head.workload.namespace):
                needs = readable(resource, rival.demand[shared[0]])
                who = f"{rival.head.workload}, which is first in line in {rival.queue} and needs {needs}"
            message = (
                f"It needs {readable(resource, plan.demand[shared[0]])} {resource} on {flavor}, "
                f"but what is free is being kept for {who}."
            )
            return Blocker("QuotaHeldBack", message, flavor=flavor, resource=resource, requested=requested)
    if all(shape.key != head.variant.shape for shape in snapshot.open_shapes):
        message = "It did not fit at its last try, and gets another when quota is released or the queues change."
        return Blocker("Parked", message)
    if first is not None and first.workload.id != head.workload.id:
        who = visibility.name_of(first.workload)
        return Blocker("BehindInLine", f"It waits behind {who}, which has room but is not yet granted it.")
    return Blocker("QuotaClaimed", "What is free is being kept for workloads that go before it.")


def _holds_capacity(plan: Plan) -> bool:
    """Whether the head does not fit, and keeps others from borrowing what it could not reclaim."""
    rules = plan.queue.queue
    return not (plan.viable or plan.no_fit) and rules is not None and rules.preemption.reclaim != "Any"
