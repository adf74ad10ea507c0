"""Works out which admission checks a reservation needs, and queues their webhooks' provision and release calls."""

from collections.abc import Collection
from typing import Literal

from queueing.model import notices
from queueing.model.config.rules import CheckRule, ClusterQueue
from queueing.model.lifecycle.journal import Journal
from queueing.model.quantity import to_quantity
from queueing.model.states import CheckState, Reason
from queueing.model.webhook_calls import HookCall
from queueing.model.workload import Assignment, Check, Variant, Workload


def checks_for(queue: ClusterQueue, assignment: Assignment) -> list[CheckRule]:
    if not queue.checks:
        return []
    held = {flavor for pod_set in assignment.values() for flavor in pod_set.flavors.values()}
    return [rule for rule in queue.checks if rule.on_flavors is None or not rule.on_flavors.isdisjoint(held)]


def all_ready(variant: Variant) -> bool:
    for check in variant.checks.values():  # noqa: SIM110 (each report asks it of every variant of a race)
        if check.state is not CheckState.READY:
            return False
    return True


def align_checks(journal: Journal, workload: Workload, variant: Variant, queue: ClusterQueue) -> None:
    """Gives a reservation exactly the checks that it needs now, and starts those that are new."""
    if not (queue.checks or variant.checks):
        return
    needed = {rule.name: rule for rule in checks_for(queue, variant.assignment)}
    if needed.keys() != variant.checks.keys():
        journal.touch(workload)
        drop_checks(journal, workload, variant, Reason.UPDATED, keep=needed)
    for name, rule in needed.items():
        check = variant.checks.setdefault(name, Check())
        if check.state is not CheckState.PENDING:
            continue
        if (rule.timeout_seconds is None) != (check.deadline is None):
            journal.touch(workload)
            check.deadline = journal.after(rule.timeout_seconds) if rule.timeout_seconds else None
            if rule.provisions:
                journal.notices.add(notices.of_check(name))
        if rule.calls_webhook and not check.called:
            journal.touch(workload)
            check.called = True
            _call(journal, workload, variant, name, "provision")


def drop_checks(
    journal: Journal, workload: Workload, variant: Variant, reason: Reason, keep: Collection[str] = ()
) -> None:
    """Removes the checks that are not in `keep`, and queues a release call for each whose webhook was called."""
    for name in [name for name in variant.checks if name not in keep]:
        if variant.checks[name].called:
            _call(journal, workload, variant, name, "release", reason)
        if name in journal.catalog.provisioner_checks:
            journal.notices.add(notices.of_check(name))
        del variant.checks[name]


def _call(
    journal: Journal,
    workload: Workload,
    variant: Variant,
    check: str,
    action: Literal["provision", "release"],
    reason: Reason | None = None,
) -> None:
    assert variant.reservation is not None
    pod_sets = {
        pod_set.name: {
            "count": variant.assignment[pod_set.name].count,
            "flavors": variant.assignment[pod_set.name].flavors,
            "requests": {resource: to_quantity(resource, units) for resource, units in pod_set.requests.items()},
        }
        | ({"nodes": nodes} if (nodes := variant.assignment[pod_set.name].nodes) else {})
        for pod_set in workload.pod_sets
    }
    journal.calls.append(
        HookCall(
            action=action,
            check=check,
            namespace=workload.namespace,
            name=workload.name,
            uid=workload.uid,
            cluster_queue=workload.cluster_queue,
            variant=variant.name,
            flavor=variant.flavor,
            reservation=variant.reservation,
            pod_sets=pod_sets,
            reason=reason,
            output=variant.checks[check].output,
        )
    )
