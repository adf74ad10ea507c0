"""Tells agents which pods their nodes must run. Many agents' questions share one transaction.

Each answer renews the lease of the node's pods, so it is given only once the time of it is stored. That time tells
when those pods must have stopped, and that a pod which was admitted later has never reached the agent.
"""

import time
from collections.abc import Mapping, Sequence
from datetime import datetime, timedelta
from functools import partial
from typing import NamedTuple

from queueing import schemas
from queueing.model.access import Caller
from queueing.model.config.catalog import Catalog
from queueing.model.config.manifest import Body
from queueing.model.errors import QueueingError
from queueing.model.variable_references import command_of
from queueing.model.workload import Workload
from queueing.service.agents.node_pods import LivePod, NodePods
from queueing.service.agents.registration import not_registered, require_agent
from queueing.service.context import Service
from queueing.service.workloads.views import admission_view
from queueing.store.agents import pods, presence
from queueing.store.transaction import Transaction

_READY_AFTER_SECONDS, _INSTANCE_READY_AFTER_SECONDS = 0.2, 5
"""A command that ends sooner needs no report of its start. An instance that ends sooner must not pass for healthy."""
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
    return service.database.transaction(partial(_answer, service.node_pods, questions))


def _answer(
    node_pods: NodePods, questions: Sequence[Question], transaction: Transaction
) -> list[schemas.AssignedPods | QueueingError]:
    clock, nodes = time.monotonic(), {each.node for each in questions}
    present, refusals = presence.of_nodes(transaction, nodes), dict[int, QueueingError]()
    for index, each in enumerate(questions):
        try:
            require_agent(present.get(each.node), each.node, each.agent, each.caller)
            _require_namespaces(transaction.catalog, each)
        except QueueingError as error:
            refusals[index] = error
    allowed, known = [each for index, each in enumerate(questions) if index not in refusals], dict[str, set[str]]()
    for each in allowed:  # An agent that has given up on a request may have two here.
        known[each.node] = each.known.keys() & known.get(each.node, each.known)
    on_node, workloads = node_pods.read(transaction, known)
    unknown = {pod.placed.workload_id for node, ids in known.items() for pod in on_node[node] if pod.id not in ids}
    written = pods.written_pod_sets(transaction, unknown)
    answered = presence.note_answered(transaction, {each.node: each.agent for each in allowed})

    def pods_for(question: Question) -> schemas.AssignedPods:
        asked_at, items = transaction.now - timedelta(seconds=clock - question.asked_at), []
        for live in on_node[question.node]:
            pod, id = _assigned(live, asked_at, transaction.now), live.placed.workload_id
            if live.id not in question.known and id in written and question.caller.covers(pod.namespace):
                pod.program = _program(workloads[id], live.placed.rank, written[id], transaction.catalog)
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


def _assigned(pod: LivePod, asked_at: datetime, now: datetime) -> schemas.AssignedPod:
    lease_ends_at, meeting = now + timedelta(seconds=pod.lease_seconds), pod.rendezvous
    warned_at = lease_ends_at - timedelta(seconds=min(pod.grace_seconds, pod.lease_seconds * _WARNING_SHARE))
    return schemas.AssignedPod(
        id=pod.id,
        revision=pod.revision,
        namespace=pod.placed.namespace,
        name=pod.placed.name,
        uid=pod.placed.uid,
        attempt=pod.placed.attempt,
        rank=pod.placed.rank,
        action=pod.action,
        started=pod.started,
        gracePeriodSeconds=pod.grace_seconds,
        leaseSeconds=pod.lease_seconds,
        terminateAfter=(min(warned_at, pod.terminate_by or warned_at) - asked_at).total_seconds(),
        killAfter=(min(lease_ends_at, pod.kill_by or lease_ends_at) - asked_at).total_seconds(),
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
