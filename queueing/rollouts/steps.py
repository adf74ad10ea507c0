"""Takes the steps of a rollout's plan: submits, updates and stops its instances, and notes that in journals."""

from collections.abc import Callable, Mapping
from functools import cache

from msgspec.structs import replace

from queueing.model.errors import Invalid
from queueing.model.instances import LABELS, node_label
from queueing.model.lifecycle import instances, submit
from queueing.model.lifecycle.journal import Journal
from queueing.model.record import Record
from queueing.model.states import HOLDING, State
from queueing.model.submission import Submission
from queueing.model.workload import Workload
from queueing.rollouts.state import Action, Rollout, Slot, Step
from queueing.rollouts.versions import priority_of, templates_of

_LONGEST_STEM = 240


class StepExecutor:
    """New instances have a journal of their own, because the store inserts them and updates the others."""

    def __init__(
        self,
        rollout: Rollout,
        workloads: Mapping[int, Workload],
        journal: Journal,
        arrivals: Journal,
        new_uid: Callable[[], str],
    ) -> None:
        self._rollout, self._workloads, self._new_uid = rollout, workloads, new_uid
        self._journal, self._arrivals = journal, arrivals
        self._templates = cache(lambda version: templates_of(rollout.specs[version]))
        self.started: list[Record] = []
        self.revised: list[Record] = []
        self.slots: list[Slot] = []
        self.forgotten: list[Slot] = []

    def take(self, step: Step) -> None:
        slot, workload = step.slot, self._workloads.get(step.slot.workload_id or 0)
        if step.action is Action.FORGET:
            self._delete_ended(slot)
            self.forgotten.append(slot)
            return
        if step.action is Action.STOP:
            slot = replace(self._stop(slot, workload, step.why), canary=False, replacing=False, restart_at=None)
        elif step.action is Action.START:
            slot = self._start(self._stop(slot, workload, step.why))
        elif workload and step.action is Action.LET_IN:
            instances.activate_replacement(self._journal, workload)
        elif workload and step.action is Action.REVISE and workload.state is not State.FINISHED:
            self._revise(slot, workload)
        self.slots.append(slot)

    def _stop(self, slot: Slot, workload: Workload | None, why: str) -> Slot:
        if workload is not None and instances.has_output_to_keep(workload):
            self._delete_ended(slot)
            slot = replace(slot, ended_id=workload.id)
        elif workload is not None:
            node_is_gone = slot.node not in self._journal.catalog.fleet.machines
            instances.retire(self._journal, workload, why, at_once=node_is_gone)
        for each in (workload, self._workloads.get(slot.leaving_id or 0)):
            if each is not None and each.state in HOLDING:
                return replace(slot, workload_id=None, leaving_id=each.id)
        return replace(slot, workload_id=None, leaving_id=None)

    def _delete_ended(self, slot: Slot) -> None:
        if ended := self._workloads.get(slot.ended_id or 0):
            instances.retire(self._journal, ended, "")

    def _start(self, slot: Slot) -> Slot:
        submission, uid = replace(self._submission(slot), active=slot.leaving_id is None), self._new_uid()
        # The random suffix keeps a submission from taking the name first.
        stem = f"{self._rollout.name}-{slot.pod_set}-{slot.node}"[:_LONGEST_STEM].rstrip(".-")
        try:
            workload = submit.submit(self._arrivals, submission, f"{stem}-{uid[:8]}", uid)
        except Invalid:
            if slot.version == self._rollout.version:
                raise
            return slot  # The queue or the priority class of an older version is gone.
        if slot.leaving_id:
            workload.message = "it waits for the instance before it to stop"
        for variant in workload.variants:
            variant.queue_number = slot.place or workload.id
        self.started.append(_record(workload, submission))
        place = slot.place or workload.id
        return replace(slot, workload_id=workload.id, place=place, started_at=self._arrivals.now, restart_at=None)

    def _revise(self, slot: Slot, workload: Workload) -> None:
        submission, journal = self._submission(slot), self._journal
        priority = priority_of(journal.catalog, submission)
        limit, lease = workload.terms.maximum_execution_time_seconds, workload.terms.lease_seconds
        submission = replace(submission, terms=replace(submission.terms, maximum_execution_time_seconds=limit))
        instances.revise(journal, workload, submission, priority, f"now of version {slot.version}")
        if workload.running and workload.terms.lease_seconds != lease:
            journal.renew_lease(workload)
        self.revised.append(_record(workload, submission))

    def _submission(self, slot: Slot) -> Submission:
        shared, name = self._templates(slot.version)[slot.pod_set].submission, self._rollout.name
        values = (name, slot.pod_set, str(slot.version), node_label(slot.node))
        labels = shared.labels | dict(zip(LABELS, values, strict=True))
        written = shared.document["podSets"][0] | {"nodeName": slot.node}
        agent_namespace = self._rollout.namespace if slot.on_agent else None
        return replace(
            shared,
            namespace=self._rollout.namespace,
            labels=labels,
            pod_sets=(replace(shared.pod_sets[0], node_name=slot.node, agent_namespace=agent_namespace),),
            terms=replace(shared.terms, system_workload=name),
            document=shared.document | {"labels": labels, "podSets": [written], "systemWorkload": name},
        )


def _record(workload: Workload, submission: Submission) -> Record:
    return Record(workload, submission.document | {"priority": workload.priority}, submission.labels)
