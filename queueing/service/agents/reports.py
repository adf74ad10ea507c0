"""Stores what an agent reports about its pods: their output, their progress and their ends.

Output and result commit together, so whoever sees that a pod has ended can read all that it printed.
"""

from collections.abc import Sequence
from datetime import timedelta
from typing import NamedTuple

from msgspec.structs import replace

from queueing.manifests.measurements import Measurement
from queueing.model import notices
from queueing.model.access import Caller
from queueing.model.errors import Conflict
from queueing.model.lifecycle import pod_reports
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.pod_reports import PodReport
from queueing.model.pods import pod_id
from queueing.model.states import Reason
from queueing.model.workload import Eviction
from queueing.service.agents.measurements import row_for
from queueing.service.agents.node_pods import placed_pod
from queueing.service.agents.registration import require_agent
from queueing.service.context import Service
from queueing.store import locks
from queueing.store.agents import logs, measurements, pods, presence
from queueing.store.transaction import Transaction
from queueing.store.workloads import journals, records


class Report(NamedTuple):
    namespace: str
    name: str
    uid: str
    pod: PodReport
    ended_seconds_ago: float
    """An age in place of a time, so that the agent's clock may be wrong."""
    output: logs.Piece | None
    checkpointed_seconds_ago: float | None = None
    measured: Measurement | None = None
    """The pod's last totals, which come with its end."""

    @property
    def id(self) -> str:
        return pod_id(self.uid, self.pod.attempt, self.pod.rank)


def take(service: Service, node: str, agent: str, reports: Sequence[Report], caller: Caller) -> list[str]:
    """Returns the ids of the pods whose workloads are locked. A report on a pod that is not the node's is dropped."""

    def work(transaction: Transaction, journal: Journal) -> list[str]:
        require_agent(presence.of_nodes(transaction, [node]).get(node), node, agent, caller)
        locked, held_by_others = records.try_lock(
            transaction, journal, [(each.namespace, each.name) for each in reports]
        )
        journal.now, journal.actor, outputs, measured = transaction.now, caller.name, {}, []
        for each in reports:
            record, pod = locked.get((each.namespace, each.name)), each.pod
            if record is None or (workload := record.workload).uid != each.uid or workload.id in journal.deleted:
                continue
            if not pod_reports.is_placed_on(workload, node, pod.attempt, pod.rank):
                continue
            if each.output and each.output.data:
                outputs[each.id] = logs.Output(workload.id, pod.attempt, pod.rank, *each.output, workload.namespace)
            if each.output or pod.end:
                journal.notices.add(notices.of_logs(workload.namespace, workload.name))
            ended_at = journal.now - timedelta(seconds=each.ended_seconds_ago)
            if each.measured:
                measured.append(row_for(placed_pod(workload, pod.rank), each.measured, ended_at, has_ended=True))
            age = each.checkpointed_seconds_ago
            checkpointed_at = None if age is None else journal.now - timedelta(seconds=age)
            pod_reports.report(journal, workload, replace(pod, ended_at=ended_at, checkpointed_at=checkpointed_at))
        logs.append(transaction, list(outputs.values()))
        journals.save(transaction, journal, also=measurements.writes(measured))
        return [each.id for each in reports if (each.namespace, each.name) in held_by_others]

    return service.workload_transaction(work)


def give_up_pods(service: Service, node: str) -> None:
    """Counts the pods of an agent's node as stopped, because an admin is deleting that node."""

    def work(transaction: Transaction, journal: Journal) -> None:
        machine = transaction.catalog.fleet.machines.get(node)
        if machine is None or machine.agent is None or not (there := pods.running_on(transaction, [node])):
            return
        if machine.ready or machine.problem:
            # A drain leaves the instances of SystemWorkloads running.
            first = min(there, key=lambda each: each.terms.system_workload is not None)
            remedy = "stop that agent" if first.terms.system_workload else "drain the node"
            raise Conflict(f"Node {node} runs {first}, and its agent is alive; {remedy} first")
        locked, held_by_others = locks.lock_workloads(transaction, [each.id for each in there])
        if held_by_others:
            raise locks.Locked(f"A workload on node {node} is locked by another transaction; try again")
        journal.now = transaction.now
        for record in records.for_change(transaction, journal, locked):
            if (running := record.workload.running) and not record.workload.has_ended_on(node, running):
                eviction = Eviction(Reason.NODE_FAILED, f"node {node} was deleted")
                pod_reports.lose_pods(journal, record.workload, node, eviction)
        journals.save(transaction, journal)

    service.workload_transaction(work)
