"""Creates, updates and drops a workload's variants to match its queue's flavors and concurrentAdmissionPolicy.

In a queue without that policy, a workload has a single variant, which is called *plain*.
"""

from copy import deepcopy
from datetime import timedelta

from queueing.model.config.rules import PLAIN_VARIANT, ClusterQueue, VariantRule
from queueing.model.events import EventType
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.quota import evict
from queueing.model.matching import meets
from queueing.model.states import Reason
from queueing.model.workload import Eviction, Variant, Workload

_KEPT_RANK = -1
"""Marks a plain variant that held quota when its queue began to race. It stays until it releases the quota."""


def align_variants(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    journal.touch(workload)
    is_new, workload.layout = not workload.layout, queue.layout
    is_plain = [(each.name, each.flavor) for each in workload.variants] == [(PLAIN_VARIANT.name, None)]
    starts_racing = is_plain and queue.race is not None
    stops_racing = not (is_new or is_plain or queue.race)
    if starts_racing and workload.variants[0].holds_quota:
        _keep_holder(workload, queue)
    elif starts_racing or stops_racing:
        _replace_variants(journal, workload, queue)
    else:
        _follow_rules(journal, workload, queue)
    for variant in workload.variants:
        if variant.holds_quota and (flavor := _too_unreliable(workload, variant, queue)):
            message = f"the availability of flavor {flavor} no longer meets its minAvailability"
            evict(journal, workload, variant, Eviction(Reason.BELOW_MIN_AVAILABILITY, message))


def _follow_rules(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    known = {variant.name: variant for variant in workload.variants}
    aligned = []
    for rank, rule in enumerate(queue.variants.values()):
        variant, fresh = known.pop(rule.name, None), _new_variant(workload, rule, queue)
        if variant and not variant.holds_quota and variant.name != workload.pinned_variant:
            # An explicit variant may have been given other flavors.
            if fresh is None:
                _drop(journal, workload, variant)
                continue
            variant.flavors, variant.flavor = fresh.flavors, fresh.flavor
        if variant := variant or fresh:
            variant.rank = rank
            aligned.append(variant)
    for removed in known.values():
        if removed.holds_quota:
            message = f"flavor {removed.name} left ClusterQueue {queue.name}"
            evict(journal, workload, removed, Eviction(Reason.FLAVOR_REMOVED, message))
        removed.rank = len(queue.variants)
        aligned.append(removed)
    workload.variants = aligned


def _keep_holder(workload: Workload, queue: ClusterQueue) -> None:
    """Keeps the plain variant alone. Checks report to its name, and migrating to a new variant would evict it."""
    (holder,) = workload.variants
    held = tuple(dict.fromkeys(flavor for each in holder.assignment.values() for flavor in each.flavors.values()))
    holder.rank, holder.flavors = _KEPT_RANK, held or holder.flavors
    pins = queue.race is not None and queue.race.holds_first_admission
    if pins and holder is workload.running and workload.pinned_variant is None:
        workload.pinned_variant, workload.pinned_flavor = holder.name, next(iter(held), None)


def _replace_variants(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    """Replaces the plain variant with those of a race, or the reverse. None of the old ones may hold quota."""
    former = workload.variants
    workload.variants = []
    for rank, rule in enumerate(queue.variants.values()):
        if variant := _new_variant(workload, rule, queue):
            variant.rank = rank
            variant.queue_number = min((each.queue_number for each in former), default=workload.queue_number)
            workload.variants.append(variant)
    for variant in former:
        _drop(journal, workload, variant)
    if queue.race:
        _inherit_from_plain(journal, workload, former[0], queue)
    else:
        # The store only updates a plain workload's variant, unless it hears that the variants were replaced.
        journal.dropped_variants.add((workload.id, PLAIN_VARIANT.name))


def _inherit_from_plain(journal: Journal, workload: Workload, plain: Variant, queue: ClusterQueue) -> None:
    """Copies the plain variant's check results and its pin to the new variants that have its flavors."""
    flavors = set(plain.flavors or ())
    for variant in workload.variants:
        if not flavors or flavors.intersection(variant.flavors or ()):
            variant.rejected, variant.receipt, variant.checks = plain.rejected, plain.receipt, deepcopy(plain.checks)
            variant.not_before = max(filter(None, (variant.not_before, plain.not_before)), default=None)
    if workload.pinned_variant is None:
        return
    if successor := next((each for each in workload.variants if flavors.issubset(each.flavors or ())), None):
        workload.pinned_variant, successor.flavors = successor.name, plain.flavors or successor.flavors
    else:
        _unpin(journal, workload, plain, f"no variant of ClusterQueue {queue.name} has all the flavors that it ran on")


def _too_unreliable(workload: Workload, variant: Variant, queue: ClusterQueue) -> str | None:
    """Returns a flavor that the variant holds and that no longer meets its minAvailability, if there is one."""
    offered = {flavor for group in queue.groups for flavor in group.flavors} - queue.placing
    for pod_set in workload.pod_sets:
        held = variant.assignment[pod_set.name]
        for flavor in () if held.nodes else sorted(offered.intersection(held.flavors.values())):
            if not meets(queue.availability.get(flavor), pod_set.min_availability):
                return flavor
    return None


def drop_removed_variants(journal: Journal, workload: Workload, queue: ClusterQueue) -> None:
    """Drops the variants that the queue no longer has, once they have released their quota."""
    if workload.variants and (kept := workload.variants[0]).rank == _KEPT_RANK:
        if not kept.holds_quota and workload.run.ending is None:
            _replace_variants(journal, workload, queue)
        return
    if not workload.variants or workload.variants[-1].name in queue.variants:
        return  # Removed variants rank last.
    for variant in [each for each in workload.variants if each.name not in queue.variants and not each.holds_quota]:
        workload.variants.remove(variant)
        _drop(journal, workload, variant)
        if workload.pinned_variant == variant.name:
            _unpin(journal, workload, variant, f"flavor {variant.name} left ClusterQueue {queue.name}")


def _drop(journal: Journal, workload: Workload, variant: Variant) -> None:
    journal.touch(workload)
    journal.dropped_variants.add((workload.id, variant.name))
    variant.shape = None


def _unpin(journal: Journal, workload: Workload, variant: Variant, message: str) -> None:
    workload.pinned_variant = workload.pinned_flavor = None
    journal.record(workload, EventType.UNPINNED, Reason.FLAVOR_REMOVED, variant, message)


def _new_variant(workload: Workload, rule: VariantRule, queue: ClusterQueue) -> Variant | None:
    flavors, allowed = rule.flavors, workload.terms.allowed_flavors
    if allowed is not None:
        flavors = allowed if flavors is None else tuple(flavor for flavor in flavors if flavor in allowed)
        if not flavors:
            return None
    joins_at = workload.queued_at + timedelta(seconds=rule.create_delay_seconds)
    return Variant(
        workload_id=workload.id,
        name=rule.name,
        cluster_queue=queue.name,
        priority=workload.priority,
        rank=0,
        flavors=flavors,
        flavor=flavors[0] if queue.race and flavors and len(flavors) == 1 else None,
        queue_number=workload.queue_number,
        not_before=joins_at if rule.create_delay_seconds else None,
    )
