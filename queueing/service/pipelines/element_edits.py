"""Applies the edit of a whole array to a batch of its elements, each under the checks of a single workload's edit."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from functools import partial
from itertools import count

from queueing.manifests import read_model
from queueing.manifests.workloads.edit_form import ArrayEdit, Edit
from queueing.model.access import Caller
from queueing.model.errors import Conflict, Forbidden, Invalid
from queueing.model.events import EventType
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.concurrent_admission import reconcile
from queueing.model.lifecycle.fencing import UNFENCED
from queueing.model.lifecycle.journal import Journal
from queueing.model.record import Record
from queueing.model.states import Reason
from queueing.service.workloads import budget_holds, edits
from queueing.service.workloads.changes import Patch, apply_patch
from queueing.store import locks
from queueing.store.pipelines import array_edits
from queueing.store.pipelines.follow_ups import Action, FollowUp
from queueing.store.transaction import Transaction
from queueing.store.workloads import edits as stored_edits

Step = Callable[[], object]


def steps(journal: Journal, record: Record, edit: ArrayEdit, caller: Caller, amend: Step) -> list[Step]:
    """Returns the parts of the edit in order. The priority precedes `amend`, which is judged at the new one."""
    found: list[Step] = []
    if edit.active is False:
        found.append(partial(commands.deactivate, journal, record.workload, caller=caller))
    if edit.priority is not None:
        found.append(partial(apply_patch, journal, record, Patch(UNFENCED, edit.priority, {}, {}), caller))
    if edit.edits_anything:
        found.append(amend)
    if edit.active:
        found.append(partial(commands.activate, journal, record.workload, caller=caller))
    return found


class ElementEdits:
    """Create it before the batch's workloads are locked, since it locks their budgets' accounts."""

    def __init__(self, transaction: Transaction, journal: Journal, namespace: str, batch: Sequence[FollowUp]) -> None:
        self._transaction = transaction
        self._journal = journal
        self._amended: dict[int, Record] = {}
        self._edits: dict[tuple[int | None, int | None], tuple[ArrayEdit, Caller]] = {}
        self.refusals: dict[int | None, list[str]] = {}
        """By array, why elements did not take a part of an edit."""
        array_ids = {each.array_id for each in batch if each.action is Action.EDIT and each.array_id}
        catalog, budgets = journal.catalog, set[str]()
        for array_id, stored in array_edits.under_way(transaction, array_ids).items():
            for number, each in enumerate(stored):
                edit = read_model(ArrayEdit, each.fields, "An array's edit")
                self._edits[array_id, number] = edit, each.caller
                if edit.maximum_execution_time_seconds:
                    budgets.update(budget.name for budget in catalog.budgets_of(each.cluster_queue, namespace))
                if catalog.has_queue(each.cluster_queue):  # No element starts until the last is done, changed or not.
                    journal.wake(each.cluster_queue, Reason.UPDATED)
        locks.lock_accounts(transaction, budgets)

    def apply(self, follow_up: FollowUp, record: Record) -> None:
        """A part that the element refuses is noted in an event, and does not hold up the others."""
        journal, workload = self._journal, record.workload
        if workload.run.ending is not None or workload.ended_as is not None:
            return
        edit, caller = self._edits[follow_up.array_id, follow_up.edit]
        reconcile(journal, workload)  # The configuration may have changed since the last pass.
        for step in steps(journal, record, edit, caller, partial(self._amend, record, edit, caller)):
            try:
                step()
            except (Conflict, Forbidden, Invalid) as error:
                self.refusals.setdefault(follow_up.array_id, []).append(error.detail)
                message = f"its array's edit was refused: {error.detail}"
                journal.record(workload, EventType.UPDATED, Reason.UPDATED, message=message)

    def save(self) -> None:
        if self._amended:
            stored_edits.save(self._transaction, *self._amended.values())

    def _amend(self, record: Record, edit: Edit, caller: Caller) -> None:
        if record.workload.running:
            if not (seconds := edit.maximum_execution_time_seconds):
                return
            edit = Edit.model_construct(maximum_execution_time_seconds=seconds)
            self._change_budget_holds(record, edit, caller)
        if edits.amend(self._journal, record, edit, caller):
            self._amended[record.workload.id] = record

    def _change_budget_holds(self, record: Record, edit: Edit, caller: Caller) -> None:
        """Edits a copy, since a refusal cannot roll back the transaction that the batch shares."""
        journal, workload, trial = self._journal, record.workload, deepcopy(record)
        is_longer = edits.runs_longer(workload, edit)
        if is_longer and edits.backfilling_group(journal.catalog, workload):
            raise Conflict(
                f"{workload}: maximumExecutionTimeSeconds: it is running, and a longer limit must be checked against "
                "Backfill reservations; edit this element by itself"
            )
        edits.amend(Journal(journal.catalog, journal.now, count(1).__next__), trial, edit, caller)
        seconds = edits.held_seconds(trial.workload) - edits.held_seconds(workload)
        budget_holds.change(self._transaction, journal, trial.workload, seconds, is_longer=is_longer)
