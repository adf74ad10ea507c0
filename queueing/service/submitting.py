"""Submitting workloads. Many share one transaction, and each has a result of its own."""

import base64
import hashlib
import secrets
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from queueing.model.access import SERVICE, Caller
from queueing.model.catalog import Catalog
from queueing.model.errors import Conflict, Forbidden, Invalid, QueueingError
from queueing.model.instances import refuse_marks
from queueing.model.lifecycle import arrival, ceilings
from queueing.model.lifecycle.journal import Journal
from queueing.model.record import Record
from queueing.model.submission import Submission
from queueing.service import crowding
from queueing.service.context import Service
from queueing.store import saving, workloads
from queueing.store.database import Contended, Transaction


class Named(NamedTuple):
    submission: Submission
    name: str
    caller: Caller


class Submitted(NamedTuple):
    record: Record
    created: bool
    catalog: Catalog


def named(submission: Submission, idempotency_key: str | None = None, caller: Caller = SERVICE) -> Named:
    """A generated name is fixed before the transaction, so a retry cannot submit twice. A key always gives the same."""
    if not submission.names_namespace and submission.namespace != caller.default_namespace:
        submission = replace(submission, namespace=caller.default_namespace)
    caller.require_namespace(submission.namespace)
    if submission.name is not None:
        return Named(submission, submission.name, caller)
    seed = hashlib.sha256(idempotency_key.encode()).digest() if idempotency_key else secrets.token_bytes(10)
    suffix = base64.b32encode(seed[:10]).decode().lower()[: 16 if idempotency_key else 10]
    prefix = submission.generate_name or "workload-"
    return Named(submission, prefix[: 253 - len(suffix)] + suffix, caller)


def submit(service: Service, items: Sequence[Named]) -> list[Submitted | QueueingError]:
    return service.write(lambda transaction, journal: enter(transaction, journal, items), numbers=len(items))


def warnings_for(item: Named, result: Submitted) -> tuple[str, ...]:
    return (*item.submission.warnings, *ceilings.reclaim_warnings(result.catalog, result.record.workload))


def enter(transaction: Transaction, journal: Journal, items: Sequence[Named]) -> list[Submitted | QueueingError]:
    made = [make(journal, item) for item in items]
    if away := crowding.turned_away(transaction, list(journal.changed.values())):
        journal.keep_only(journal.changed.keys() - away.keys())
        made = [(away.get(each.workload.id) or each) if isinstance(each, Record) else each for each in made]
    inserted = saving.insert_workloads(transaction, journal) if journal.changed else set()
    new = {index: each for index, each in enumerate(made) if isinstance(each, Record) and each.workload.id in inserted}
    journal.keep_only(inserted)
    saving.save(transaction, journal, list(new.values()), inserted=True)
    others = [(item.submission.namespace, item.name) for index, item in enumerate(items) if index not in new]
    existing = workloads.find(transaction, others) if others else {}
    return [
        Submitted(new[index], True, journal.catalog)
        if index in new
        else judge_repeat(item, made[index], existing.get((item.submission.namespace, item.name)), journal.catalog)
        for index, item in enumerate(items)
    ]


def make(journal: Journal, item: Named) -> Record | QueueingError:
    journal.actor = item.caller.name
    try:
        refuse_marks(f"workload {item.submission.namespace}/{item.name}", item.submission.labels)
        workload = arrival.submit(journal, item.submission, item.name, str(uuid.uuid4()), item.caller)
    except (Invalid, Forbidden) as error:
        return error
    return Record(workload, item.submission.document | {"priority": workload.priority}, item.submission.labels)


def judge_repeat(
    item: Named, made: Record | QueueingError, existing: Record | None, catalog: Catalog
) -> Submitted | QueueingError:
    if existing is not None and existing.came_from(item.submission):
        return Submitted(existing, False, catalog)
    if isinstance(made, QueueingError):
        return made
    if existing is None:
        raise Contended  # Deleted between the two statements.
    fields = sorted(existing.document.keys() | made.document.keys())
    field = next((each for each in fields if existing.document.get(each) != made.document.get(each)), "priority")
    return Conflict(
        f"{existing.workload} already exists with other content ({field} differs); rename this one, or delete that",
        field=field,
    )
