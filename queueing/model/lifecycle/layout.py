"""Keeping a workload's variants in step with the flavors of its queue."""

from datetime import timedelta

from queueing.model.events import EventType
from queueing.model.lifecycle.holding import take_away
from queueing.model.lifecycle.journal import Journal
from queueing.model.matching import meets
from queueing.model.rules import ClusterQueue, VariantRule
from queueing.model.states import Reason
from queueing.model.workload import Eviction, Variant, Workload


def align_variants(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    journal.touch(workload)
    workload.layout = queue.layout
    known = {variant.name: variant for variant in workload.variants}
    aligned = []
    for rank, rule in enumerate(queue.variants.values()):
        if variant := known.pop(rule.name, None) or _new_variant(journal, workload, rule, queue):
            variant.rank = rank
            aligned.append(variant)
    for removed in known.values():
        if removed.holds_quota:
            message = f"flavor {removed.name} left ClusterQueue {queue.name}"
            take_away(journal, workload, removed, Eviction(Reason.FLAVOR_REMOVED, message))
        removed.rank = len(queue.variants)
        aligned.append(removed)
    workload.variants = aligned
    for variant in aligned:
        if variant.holds_quota and (flavor := _too_unreliable(workload, variant, queue)):
            message = f"the availability of flavor {flavor} no longer meets its minAvailability"
            take_away(journal, workload, variant, Eviction(Reason.BELOW_MIN_AVAILABILITY, message))


def _too_unreliable(workload: Workload, variant: Variant, queue: ClusterQueue) -> str | None:
    offered = {flavor for group in queue.groups for flavor in group.flavors} - queue.placing
    for pod_set in workload.pod_sets:
        held = variant.assignment[pod_set.name]
        for flavor in () if held.nodes else sorted(offered.intersection(held.flavors.values())):
            if not meets(queue.availability.get(flavor), pod_set.min_availability):
                return flavor
    return None


def drop_removed_variants(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    """A variant whose flavor has left the queue stays only until it has released its quota."""
    for variant in [each for each in workload.variants if each.name not in queue.variants and not each.holds_quota]:
        journal.touch(workload)
        workload.variants.remove(variant)
        journal.dropped_variants.add((workload.id, variant.name))
        variant.shape = None
        if workload.pinned_variant == variant.name:
            workload.pinned_variant = workload.pinned_flavor = None
            message = f"flavor {variant.name} left ClusterQueue {queue.name}"
            journal.record(workload, EventType.UNPINNED, Reason.FLAVOR_REMOVED, variant, message)


def _new_variant(journal: Journal, workload: Workload, rule: VariantRule, queue: ClusterQueue) -> Variant | None:
    flavors, allowed = rule.flavors, workload.terms.allowed_flavors
    if allowed is not None:
        flavors = allowed if flavors is None else tuple(flavor for flavor in flavors if flavor in allowed)
        if not flavors:
            return None
    joins_at = workload.created_at + timedelta(seconds=rule.create_delay_seconds)
    return Variant(
        workload_id=workload.id,
        name=rule.name,
        cluster_queue=queue.name,
        priority=workload.priority,
        rank=0,
        flavors=flavors,
        flavor=flavors[0] if queue.race and flavors and len(flavors) == 1 else None,
        queue_number=workload.id,
        not_before=joins_at if rule.create_delay_seconds else None,
    )
