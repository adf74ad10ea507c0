"""Submits a batch that may have arrays and dependencies. Its submissions may depend on each other, in any order."""

from collections.abc import Mapping, Sequence

from queueing.model.arrays import MAX_ELEMENTS
from queueing.model.errors import Invalid, QueueingError
from queueing.model.lifecycle import dependants
from queueing.model.lifecycle.journal import Journal
from queueing.model.record import Record
from queueing.model.states import Reason
from queueing.service.context import Service
from queueing.service.pipelines import follow_ups, names
from queueing.service.pipelines.names import key_of
from queueing.service.workloads import submissions
from queueing.service.workloads.pending_limits import PendingRoom
from queueing.service.workloads.submissions import Named, Submitted
from queueing.store.database import Contended
from queueing.store.pipelines import arrays, dependencies
from queueing.store.pipelines.dependencies import Target
from queueing.store.transaction import Transaction
from queueing.store.workloads import journals, records
from queueing.store.workloads.records import Name

Result = Submitted | QueueingError


def submit(service: Service, items: Sequence[Named]) -> list[Result]:
    return service.workload_transaction(lambda each, journal: enter(each, journal, items), numbers=len(items))


def enter(transaction: Transaction, journal: Journal, items: Sequence[Named]) -> list[Result]:
    """Stores the submissions in the caller's transaction, and returns a result for each."""
    if not (namespaces := {each.submission.namespace for each in items if each.submission.is_in_a_pipeline}):
        return submissions.enter(transaction, journal, items)
    follow_ups.begin(transaction, journal, namespaces)
    batch = Batch(transaction, journal, items)
    batch.refuse_over_limits(exact=True)
    batch.store()
    return batch.results()


class Batch:
    """Creating it makes every workload in the journal, and decides which must be refused. It stores nothing."""

    def __init__(self, transaction: Transaction, journal: Journal, items: Sequence[Named]) -> None:
        self._transaction = transaction
        self._journal = journal
        self._items = items
        keys = list(map(key_of, items))
        self._existing = arrays.find(transaction, keys) | records.find(transaction, keys)
        self._made = [submissions.make(journal, item) for item in items]
        self._new: dict[Name, tuple[Named, Record]] = {}
        """The first submission of each name that is free, unless it is refused."""
        self._refused: dict[Name, QueueingError] = {}
        for key, item, made in zip(keys, items, self._made, strict=True):
            if existing := self._existing.get(key):
                if isinstance(repeat := submissions.judge_repeat(item, made, existing, journal.catalog), QueueingError):
                    self._refused[key] = repeat
            elif key not in self._new and key not in self._refused:
                if isinstance(made, QueueingError):
                    self._refused[key] = made
                else:
                    self._new[key] = item, made
        new = {key: item for key, (item, _) in self._new.items()}
        self.targets: dict[Name, Target] = names.stored_targets(transaction, list(new.values()))
        self.targets |= {key: names.new_target(item, made.workload) for key, (item, made) in self._new.items()}
        self._refuse(self._own_errors(new))

    def refuse_over_limits(self, *, exact: bool) -> None:
        room = PendingRoom(self._transaction, [made.workload for _, made in self._new.values()], exact=exact)
        sizes = ((key, made, len(item.submission.indexes) or 1) for key, (item, made) in self._new.items())
        self._refuse({key: full for key, made, size in sizes if (full := room.take(made.workload, size))})

    def store(self) -> None:
        transaction, journal = self._transaction, self._journal
        named = {(key[0], each.name) for key, (item, _) in self._new.items() for each in item.submission.after}
        dependencies.mark_targets(transaction, [self.targets[key].id for key in named if self.targets[key].is_unmarked])
        single = {key: made for key, (item, made) in self._new.items() if not item.submission.indexes}
        for key in named & single.keys():
            single[key].workload.has_dependants = True
        journal.keep_only({each.workload.id for each in single.values()})
        if single and len(journals.insert_workloads(transaction, journal)) < len(single):
            raise Contended  # One of the names has been taken meanwhile.
        journals.save(transaction, journal, list(single.values()), inserted=True)
        for item, made in self._new.values():
            if item.submission.indexes:
                arrays.insert(transaction, made, len(item.submission.indexes))
        self._link(transaction.journal())

    def results(self) -> list[Result]:
        catalog, results = self._journal.catalog, list[Result]()
        for item, made in zip(self._items, self._made, strict=True):
            new = self._new.get(key := key_of(item))
            if new and new[1] is made:
                results.append(Submitted(new[1], True, catalog))
            elif existing := self._existing.get(key) or (new and new[1]):
                results.append(submissions.judge_repeat(item, made, existing, catalog))
            else:
                results.append(made if isinstance(made, QueueingError) else self._refused[key])
        return results

    def _own_errors(self, new: Mapping[Name, Named]) -> dict[Name, QueueingError]:
        errors, elements = dict[Name, QueueingError](), 0
        for key, (item, made) in self._new.items():
            is_in_batch = not self._refused.keys().isdisjoint((key[0], each.name) for each in item.submission.after)
            error: QueueingError | None = None if is_in_batch else names.why_not_after(item, self.targets)
            if item.submission.indexes and not error:
                if (elements := elements + len(item.submission.indexes)) > MAX_ELEMENTS:
                    error = Invalid(f"{item}: one request may make {MAX_ELEMENTS:,} elements in all", field="array")
                else:
                    error = names.why_no_array(self._transaction, item, made.workload, new)
            if error:
                errors[key] = error
        return errors

    def _refuse(self, errors: Mapping[Name, QueueingError]) -> None:
        self._refused |= errors
        new = {key: item for key, (item, _) in self._new.items() if key not in self._refused}
        self._refused |= names.refused_with_others(new, self._refused)
        self._new = {key: each for key, each in self._new.items() if key not in self._refused}

    def _link(self, journal: Journal) -> None:
        """Stores the dependencies, acts on those that have ended already, and then makes the arrays' elements."""
        transaction = self._transaction
        waiting = [(item, made.workload) for item, made in self._new.values() if item.submission.after]
        dependencies.insert(
            transaction,
            [
                (workload.id, number, after, self.targets[workload.namespace, after.name])
                for item, workload in waiting
                for number, after in enumerate(item.submission.after)
                if not after.elementwise
            ],
        )
        if waiting:
            dependencies.look_again(transaction, [workload.id for _, workload in waiting], are_new=True)
        unmet = dependencies.first_unmet(transaction, [workload for _, workload in waiting])
        for item, workload in waiting:
            if not item.submission.indexes:
                dependants.follow(journal, workload, unmet.get(workload.id))
        for item, made in self._new.values():
            if item.submission.indexes:
                self._make_elements(journal, item, made, is_met=made.workload.id not in unmet)
        for _, workload in waiting:
            if workload.array_id and workload.id in unmet:  # If that cannot be met, workers cancel the elements.
                dependencies.request_checks(transaction, workload.namespace, [workload.id])
        journals.save(transaction, journal)
        self._journal.wakeups |= journal.wakeups  # They are stored. The caller nudges the workers for them.

    def _make_elements(self, journal: Journal, item: Named, made: Record, is_met: bool) -> None:
        transaction, template = self._transaction, made.workload
        elementwise = [(number, each) for number, each in enumerate(item.submission.after) if each.elementwise]
        if is_met and not elementwise:
            dependants.follow(transaction.journal(), template, None)
        arrays.insert_elements(transaction, made, item.submission.indexes)
        if shapes := {each.shape for each in template.variants if each.shape is not None}:
            journal.wake(template.cluster_queue, Reason.LINE_CHANGED).shapes.update(shapes)
        for number, after in elementwise:
            target = self.targets[template.namespace, after.name]
            dependencies.insert_elementwise(transaction, template.id, number, after, target)
        if elementwise:
            dependencies.request_element_checks(transaction, template.id)
