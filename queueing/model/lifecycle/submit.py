"""Checks a submission against its queue and its caller's limits, and makes it a pending workload."""

from collections.abc import Iterable, Iterator, Sequence
from difflib import get_close_matches
from itertools import islice

from msgspec.structs import replace

from queueing.model.access import ADMIN_NAME, SERVICE, Caller
from queueing.model.amounts import split
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import ClusterQueue
from queueing.model.errors import Forbidden, Invalid
from queueing.model.events import EventType
from queueing.model.lifecycle import submitter_limits
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.journal import Journal
from queueing.model.requests import likely_resources
from queueing.model.states import Reason
from queueing.model.submission import DEFAULT_PRIORITY_CLASS, DEFAULT_QUEUE, PodSet, Submission, Terms
from queueing.model.workload import Run, Workload

_MOST_UNCOVERED = 5
"""Only so many resources without quota are checked for typos, because that happens inside a transaction."""


def submit(
    journal: Journal, submission: Submission, name: str, uid: str, caller: Caller = SERVICE, array_id: int | None = None
) -> Workload:
    """Raises Invalid or Forbidden before it has changed anything. With `array_id`, it joins that array."""
    subject = f"workload {submission.namespace}/{name}"
    owner = owner_of(submission, caller, subject)
    queue = _cluster_queue(journal.catalog, submission, subject)
    submitter_limits.check_served(caller, journal.catalog, queue, subject, submission.namespace)
    if not submission.literal_requests and (uncovered := _without_quota(queue, submission.pod_sets)):
        refuse_misnamed(queue, uncovered, subject)
    priority = _priority(journal.catalog, submission, subject)
    terms = _terms(queue, submission.terms, subject)
    if terms.kubernetes:
        _check_for_kubernetes(submission, subject)
    if queue.race and any(each.min_count not in (None, each.count) for each in submission.pod_sets):
        raise Invalid(
            f"{subject}: minCount: ClusterQueue {queue.name} uses concurrent admission, which admits whole workloads "
            "only; remove minCount",
            field="minCount",
        )
    if terms.maximum_execution_time_seconds is None and terms.system_workload is None:
        _refuse_if_budgeted(journal.catalog, queue, submission, subject)
    by_class = submission.priority is None and priority_class_of(journal.catalog, submission) is not None
    submitter_limits.check_priority(caller, queue, subject, priority, "priorityClass" if by_class else "priority")
    submitter_limits.check_grace_period(caller, queue, subject, terms.grace_period_seconds or 0)
    workload = Workload(
        id=(id := journal.draw()),
        uid=uid,
        namespace=submission.namespace,
        name=name,
        owner=owner,
        queue=submission.queue,
        cluster_queue=queue.name,
        priority=priority,
        pod_sets=pod_sets_of(submission),
        terms=terms,
        active=submission.active,
        run=Run(labels=submission.labels, awaits_dependencies=bool(submission.after), not_before=terms.not_before),
        array_id=id if submission.indexes else array_id,
        created_at=journal.now,
    )
    journal.record(workload, EventType.SUBMITTED, Reason.SUBMITTED)
    reconcile(journal, workload)
    return workload


def pod_sets_of(submission: Submission) -> tuple[PodSet, ...]:
    """The namespace is known only now, since a submission may leave it to its token."""
    if work := submission.terms.kubernetes:
        namespace = None if work.bridge else submission.namespace
        return tuple(replace(each, bridge=work.bridge, dispatch_namespace=namespace) for each in submission.pod_sets)
    if submission.pod_sets[0].agent_namespace is None:
        return submission.pod_sets
    return tuple(replace(each, agent_namespace=submission.namespace) for each in submission.pod_sets)


def owner_of(submission: Submission, caller: Caller, subject: str) -> str:
    own = caller.name or ADMIN_NAME
    if submission.owner not in (None, own) and not caller.is_admin:
        raise Forbidden(
            f"{subject}: owner: only an admin may submit for {submission.owner}; leave it out, and {own} is the owner",
            field="owner",
        )
    return submission.owner or own


def priority_class_of(catalog: Catalog, submission: Submission) -> str | None:
    names_none = submission.priority is None and submission.priority_class is None
    if names_none and catalog.priority_of(DEFAULT_PRIORITY_CLASS) is not None:
        return DEFAULT_PRIORITY_CLASS
    return submission.priority_class


def refuse_misnamed(queue: ClusterQueue, resources: Iterable[str], subject: str) -> None:
    for resource in _uncovered(queue, resources):
        if likely := likely_resources(resource, queue.group_of):
            raise Invalid(
                f"{subject}: requests.{resource}: ClusterQueue {queue.name} has no quota of {resource}; did you mean "
                f"{' or '.join(likely)}?",
                field=f"requests.{resource}",
            )


def quota_warnings(catalog: Catalog, workload: Workload) -> Iterator[str]:
    """Warns of missing quota or agents. As in Kueue, such work waits, because an admin may yet add them."""
    queue = catalog.queue(workload.cluster_queue)
    if workload.runs_on_agents and not (queue.has_agents or queue.provisioned):
        yield f"{workload} waits until an agent serves namespace {workload.namespace}; start one with `queueing agent`"
    if workload.pod_sets[0].dispatch_namespace:
        serving = [catalog.bridges_by_flavor[each] for each in queue.flavors if each in catalog.bridges_by_flavor]
        if not any(workload.namespace in each.namespaces for each in serving):
            yield f"{workload} waits until a bridge serves its queue's flavors; start one with `queueing bridge`"
    for resource in _without_quota(queue, workload.pod_sets):
        likely = likely_resources(resource, queue.group_of)
        hint = f"; did you mean {' or '.join(likely)}?" if likely else ""
        yield f"{workload} waits for as long as ClusterQueue {queue.name} has no quota of {resource}{hint}"


def _check_for_kubernetes(submission: Submission, subject: str) -> None:
    if submission.terms.lease_seconds:
        raise Invalid(
            f"{subject}: leaseSeconds: a Job runs on without its bridge, so no lease may free its quota; remove it",
            field="leaseSeconds",
        )
    if submission.indexes:
        raise Invalid(f"{subject}: array: a bridge gives its elements no index; use an Indexed Job", field="array")


def _uncovered(queue: ClusterQueue, resources: Iterable[str]) -> Iterator[str]:
    return islice((each for each in resources if each not in queue.group_of), _MOST_UNCOVERED)


def _without_quota(queue: ClusterQueue, pod_sets: Sequence[PodSet]) -> list[str]:
    """Returns the first few resources that the pod sets request and the queue does not cover."""
    if len(pod_sets) == 1 and pod_sets[0].requests.keys() <= queue.group_of.keys():
        return []  # Each submission asks this twice.
    requested = {name: None for each in pod_sets if each.count for name, amount in each.requests.items() if amount}
    return list(_uncovered(queue, requested))


def _cluster_queue(catalog: Catalog, submission: Submission, subject: str) -> ClusterQueue:
    local = catalog.local_queue(submission.namespace, submission.queue)
    if local is None:
        known = [key.name for key in catalog.of_kind("LocalQueue") if key.namespace == submission.namespace]
        near = get_close_matches(submission.queue, known, n=1)
        remedy = f"did you mean {near[0]}?" if near else "apply a LocalQueue of that name first"
        if submission.queue == DEFAULT_QUEUE:
            choices = f"name one of its own ({', '.join(sorted(known)[:10])}), or " if known else ""
            remedy = f"work that names no queue goes there, so {choices}apply a LocalQueue of that name"
        raise Invalid(
            f"{subject}: queue: namespace {submission.namespace} has no LocalQueue {submission.queue}; {remedy}",
            field="queue",
        )
    if not catalog.has_queue(local.cluster_queue):
        raise Invalid(
            f"{subject}: queue: LocalQueue {submission.queue} leads to ClusterQueue {local.cluster_queue}, which does "
            "not exist; apply it first",
            field="queue",
        )
    return catalog.queue(local.cluster_queue)


def _refuse_if_budgeted(catalog: Catalog, queue: ClusterQueue, submission: Submission, subject: str) -> None:
    for budget in catalog.budgets_of(queue.name, submission.namespace):
        asked = {"pods", *(name for each in submission.pod_sets for name, amount in each.requests.items() if amount)}
        allowed = submission.terms.allowed_flavors
        pairs = [
            each for each in queue.quotas if split(each)[1] in asked and (not allowed or split(each)[0] in allowed)
        ]
        if any(limit.covers(each) for limit in budget.limits for each in pairs):
            raise Invalid(
                f"{subject}: maximumExecutionTimeSeconds: is required, since Budget {budget.name} holds the cost of "
                f"the time limit; set it, or give ClusterQueue {queue.name} an executionTime.defaultSeconds",
                field="maximumExecutionTimeSeconds",
            )


def _priority(catalog: Catalog, submission: Submission, subject: str) -> int:
    if submission.priority is not None or (priority_class := priority_class_of(catalog, submission)) is None:
        return submission.priority or 0
    if (priority := catalog.priority_of(priority_class)) is None:
        raise Invalid(
            f"{subject}: priorityClass: there is no WorkloadPriorityClass {priority_class}; apply it first",
            field="priorityClass",
        )
    return priority


def _terms(queue: ClusterQueue, terms: Terms, subject: str) -> Terms:
    if terms.allowed_flavors is not None:
        listed = [flavor for group in queue.groups for flavor in group.flavors]
        usable = [flavor for rule in queue.variants.values() for flavor in rule.flavors or listed]
        if unknown := [flavor for flavor in terms.allowed_flavors if flavor not in usable]:
            raise Invalid(
                f"{subject}: allowedFlavors: ClusterQueue {queue.name} does not offer {unknown[0]}; choose from "
                + ", ".join(dict.fromkeys(usable)),
                field="allowedFlavors",
            )
    asked, maximum = terms.maximum_execution_time_seconds, queue.maximum_execution_seconds
    if asked is not None and maximum is not None and asked > maximum:
        raise Invalid(
            f"{subject}: maximumExecutionTimeSeconds: ClusterQueue {queue.name} allows at most {maximum}, not {asked}",
            field="maximumExecutionTimeSeconds",
        )
    limit = asked or queue.default_execution_seconds or maximum
    return terms if limit == asked else replace(terms, maximum_execution_time_seconds=limit)
