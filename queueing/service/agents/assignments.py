"""Tells agents which pods their nodes must run. Many agents' questions share one transaction.

Each answer renews the lease of the node's pods, so it is given only once the time of it is stored. That time tells
when those pods must have stopped, and that a pod which was admitted later has never reached the agent.
"""

import time
from collections.abc import Mapping, Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from queueing import schemas
from queueing.model.access import Caller
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Body
from queueing.model.errors import QueueingError
from queueing.model.fingerprint import fingerprint
from queueing.model.pods import pod_id
from queueing.model.variable_references import command_of
from queueing.model.workload import Workload
from queueing.service.agents.registration import not_registered, require_agent
from queueing.service.context import Service
from queueing.service.workloads.views import admission_view
from queueing.store.agents import pods, presence
from queueing.store.transaction import Transaction

_READY_AFTER_SECONDS, _INSTANCE_READY_AFTER_SECONDS = 0.2, 5
"""A command that ends sooner needs no report of its start. An instance that ends sooner must not pass for healthy."""
_LONG_AGO = datetime(2000, 1, 1, tzinfo=UTC)
_WARNING_SHARE = 1 / 60
"""At most this share of a lease lies between SIGTERM and its end, so that the default one still covers ten minutes."""


class Question(NamedTuple):
    node: str
    agent: str
    caller: Caller
    known: Mapping[str, str | None]
    """The revision of each pod that the agent has. It is None for one that has ended there."""
    asked_at: float
    """When the request arrived, on the monotonic clock."""

    def is_news(self, answer: schemas.AssignedPods) -> bool:
        listed = {each["id"]: each["revision"] for each in answer["items"]}
        return not listed.keys() <= self.known.keys() or any(
            revision not in (None, listed.get(id)) for id, revision in self.known.items()
        )


def answer(service: Service, questions: Sequence[Question]) -> list[schemas.AssignedPods | QueueingError]:
    return service.database.transaction(lambda transaction: _answer(transaction, questions))


def _answer(transaction: Transaction, questions: Sequence[Question]) -> list[schemas.AssignedPods | QueueingError]:
    clock, nodes = time.monotonic(), {each.node for each in questions}
    present, refusals = presence.of_nodes(transaction, nodes), dict[int, QueueingError]()
    for index, each in enumerate(questions):
        try:
            require_agent(present.get(each.node), each.node, each.agent, each.caller)
            _require_namespaces(transaction.catalog, each)
        except QueueingError as error:
            refusals[index] = error
    on_node: dict[str, list[tuple[Workload, int]]] = {node: [] for node in nodes}
    for workload in pods.running_on(transaction, nodes):
        assert workload.run.pods is not None
        for node in workload.run.pods.live_nodes & nodes:
            on_node[node] += [(workload, rank) for rank in workload.run.pods.live_on(node)]
    allowed = [each for index, each in enumerate(questions) if index not in refusals]
    unknown = {w.id for each in allowed for w, rank in on_node[each.node] if _id(w, rank) not in each.known}
    written = pods.written_pod_sets(transaction, unknown)
    answered = presence.note_answered(transaction, {each.node: each.agent for each in allowed})

    def pods_for(question: Question) -> schemas.AssignedPods:
        asked_at, items = transaction.now - timedelta(seconds=clock - question.asked_at), []
        for workload, rank in on_node[question.node]:
            pod = _assigned(workload, rank, question.node, asked_at, transaction.now)
            if pod.id not in question.known and workload.id in written and question.caller.covers(workload.namespace):
                pod.program = _program(workload, rank, written[workload.id], transaction.catalog)
            items.append(pod)
        return schemas.AssignedPods(items=items)

    return [
        refusals.get(index) or (pods_for(each) if each.node in answered else not_registered(each.node))
        for index, each in enumerate(questions)
    ]


def _require_namespaces(catalog: Catalog, question: Question) -> None:
    """The token may have been made anew since the registration, for fewer namespaces."""
    machine = catalog.fleet.machines.get(question.node)
    for namespace in machine.agent.namespaces if machine and machine.agent else ():
        question.caller.require_namespace(namespace)


def _id(workload: Workload, rank: int) -> str:
    return pod_id(workload.uid, workload.attempt, rank)


def _assigned(workload: Workload, rank: int, node: str, asked_at: datetime, now: datetime) -> schemas.AssignedPod:
    run, lease = workload.run, workload.pod_lease_seconds
    assert run.pods is not None
    action = "Stop" if run.eviction else "Run" if run.pods.may_start else "Prepare"
    grace = run.eviction.grace_seconds if run.eviction else workload.grace_seconds
    failure = run.failing_nodes.get(node)
    deadlines = (
        run.eviction.quota_held_until if run.eviction else None,
        run.eviction.cutoff if run.eviction else None,
        run.must_end_by and run.must_end_by + timedelta(seconds=grace),
        (failure.stops_at or _LONG_AGO) if failure else None,
    )
    lease_ends_at = now + timedelta(seconds=lease)
    warned_at = lease_ends_at - timedelta(seconds=min(grace, lease * _WARNING_SHARE))
    meeting = run.pods.rendezvous if run.pods.may_start else None
    return schemas.AssignedPod(
        id=_id(workload, rank),
        revision=str(fingerprint((action, grace, lease, deadlines))),
        namespace=workload.namespace,
        name=workload.name,
        uid=workload.uid,
        attempt=workload.attempt,
        rank=rank,
        action=action,
        started=rank in run.pods.started,
        gracePeriodSeconds=grace,
        leaseSeconds=lease,
        terminateAfter=(min(warned_at, run.must_end_by or warned_at) - asked_at).total_seconds(),
        killAfter=(min(filter(None, (lease_ends_at, *deadlines))) - asked_at).total_seconds(),
        rendezvous=schemas.Rendezvous(address=meeting.address, port=meeting.port) if meeting else None,
    )


def _program(workload: Workload, rank: int, written: dict[str, Body], catalog: Catalog) -> schemas.PodProgram:
    assert workload.run.pods is not None and workload.running is not None
    places = workload.run.pods.places
    name = places[rank].pod_set
    index = {} if workload.array_index is None else {"QUEUEING_INDEX": str(workload.array_index)}
    return schemas.PodProgram(
        podSet=name,
        command=command_of(written[name], workload.array_index),
        programName=written[name]["command"][0],
        env=written[name].get("env", {}) | index,
        workingDir=written[name].get("workingDir"),
        requests=next(each.requests for each in workload.pod_sets if each.name == name),
        worldSize=len(places),
        readyAfterSeconds=_INSTANCE_READY_AFTER_SECONDS if workload.terms.system_workload else _READY_AFTER_SECONDS,
        admission=admission_view(workload, workload.running, catalog),
    )
