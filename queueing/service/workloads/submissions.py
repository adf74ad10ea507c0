"""Submits workloads in batches. A batch is one transaction, and each submission in it has its own result.

Submitting is idempotent: a repeat with the same name and content returns the workload that exists.
"""

import base64
import hashlib
import secrets
import uuid
from collections.abc import Sequence
from typing import NamedTuple

from msgspec.structs import replace

from queueing.model.access import ADMIN_NAME, SERVICE, Caller
from queueing.model.config.catalog import Catalog
from queueing.model.errors import Conflict, Forbidden, Invalid, QueueingError
from queueing.model.fingerprint import fingerprint
from queueing.model.instances import refuse_marks
from queueing.model.lifecycle import submitter_limits
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.submit import priority_class_of, quota_warnings
from queueing.model.lifecycle.submit import submit as create_workload
from queueing.model.record import Record
from queueing.model.states import State
from queueing.model.submission import Submission
from queueing.service.context import Service
from queueing.service.workloads import pending_limits
from queueing.store.database import Contended
from queueing.store.pipelines import arrays
from queueing.store.transaction import Transaction
from queueing.store.workloads import journals, records


class Named(NamedTuple):
    """A submission whose namespace and name are decided, with its caller."""

    submission: Submission
    name: str
    caller: Caller

    def __str__(self) -> str:
        return f"workload {self.submission.namespace}/{self.name}"


class Submitted(NamedTuple):
    record: Record
    created: bool
    catalog: Catalog
    retried: bool = False
    """True if an earlier try of this same request created the workload."""

    @property
    def failure(self) -> str | None:
        """Explains why the work will not run, if this repeats a workload that has failed or is being deleted."""
        if self.created or not (why := self.record.failure):
            return None
        workload = self.record.workload
        remedy = "wait until it is gone" if workload.run.deleting else "delete it"
        if not workload.run.deleting and workload.state is State.INACTIVE:
            remedy = "resume it, delete it"
        return f"{workload} was submitted before, and {why}; to run it again, {remedy}, or give this one another name"


def named(submission: Submission, idempotency_key: str | None = None, caller: Caller = SERVICE) -> Named:
    """Decides the namespace and the name before the transaction, so that retrying that cannot submit twice.

    An idempotency key always generates the same name.
    """
    if not submission.names_namespace and submission.namespace != caller.default_namespace:
        submission = replace(submission, namespace=caller.default_namespace)
    caller.require_namespace(submission.namespace)
    if submission.program_digest:
        terms = replace(submission.terms, program=fingerprint(submission.program_digest))
        submission = replace(submission, terms=terms)
    if (name := submission.name) is not None:
        if idempotency_key:
            submission = replace(submission, terms=replace(submission.terms, request=fingerprint(idempotency_key)))
        return Named(submission, name, caller)
    seed = hashlib.sha256(idempotency_key.encode()).digest() if idempotency_key else secrets.token_bytes(10)
    suffix = base64.b32encode(seed[:10]).decode().lower()[: 16 if idempotency_key else 10]
    prefix = submission.generate_name or "workload-"
    return Named(submission, prefix[: 253 - len(suffix)] + suffix, caller)


def submit(service: Service, items: Sequence[Named]) -> list[Submitted | QueueingError]:
    return service.workload_transaction(
        lambda transaction, journal: enter(transaction, journal, items), numbers=len(items)
    )


def warnings_for(item: Named, result: Submitted) -> tuple[str, ...]:
    catalog, workload = result.catalog, result.record.workload
    warnings = [*item.submission.warnings]
    # The queue of a finished workload may be gone.
    if workload.state is not State.FINISHED:
        warnings += (*quota_warnings(catalog, workload), *submitter_limits.reclaim_warnings(catalog, workload))
    if item.submission.terms.program is not None and workload.terms.program is None:
        warnings.append(
            f"{workload} was stored without a digest of what it runs, so only the rest was compared; if you have "
            "edited its image, command or env, delete it, or give this one another name"
        )
    return tuple(warnings)


def enter(transaction: Transaction, journal: Journal, items: Sequence[Named]) -> list[Submitted | QueueingError]:
    """Stores the submissions in the caller's transaction, and returns a result for each."""
    assert not any(each.submission.is_in_a_pipeline for each in items)  # `pipelines.submitting` takes those.
    made = [make(journal, item) for item in items]
    if skipped := pending_limits.over_pending_limit(transaction, list(journal.changed.values())):
        journal.keep_only(journal.changed.keys() - skipped.keys())
        made = [(skipped.get(each.workload.id) or each) if isinstance(each, Record) else each for each in made]
    inserted = journals.insert_workloads(transaction, journal) if journal.changed else set()
    new = {index: each for index, each in enumerate(made) if isinstance(each, Record) and each.workload.id in inserted}
    journal.keep_only(inserted)
    journals.save(transaction, journal, list(new.values()), inserted=True)
    others = [(item.submission.namespace, item.name) for index, item in enumerate(items) if index not in new]
    existing = records.find(transaction, others) if others else {}
    if missing := set(others) - existing.keys():
        existing |= arrays.find(transaction, missing)
    return [
        Submitted(new[index], True, journal.catalog)
        if index in new
        else judge_repeat(item, made[index], existing.get((item.submission.namespace, item.name)), journal.catalog)
        for index, item in enumerate(items)
    ]


def make(journal: Journal, item: Named) -> Record | QueueingError:
    """Creates the workload in the journal. A refusal is returned and not raised, so that the batch goes on."""
    journal.actor = item.caller.name
    try:
        if item.submission.labels:
            refuse_marks(str(item), item.submission.labels)
        workload = create_workload(journal, item.submission, item.name, str(uuid.uuid4()), item.caller)
    except (Invalid, Forbidden) as error:
        return error
    document = item.submission.document | {"priority": workload.priority}
    if priority_class := priority_class_of(journal.catalog, item.submission):
        document["priorityClass"] = priority_class
    return Record(workload, document, item.submission.labels)


def judge_repeat(
    item: Named, made: Record | QueueingError, existing: Record | None, catalog: Catalog
) -> Submitted | QueueingError:
    """Returns the result of a submission that was not inserted: the existing workload if it is a repeat, or an error.

    A repeat has the same owner, content and program. It succeeds even if the workload could not be created today.
    """
    if existing is None:
        if isinstance(made, QueueingError):
            return made
        raise Contended  # It was deleted between the two statements.
    if conflict := _conflict(item, existing):
        return made if isinstance(made, QueueingError) else conflict
    request = item.submission.terms.request
    return Submitted(
        existing, False, catalog, retried=request is not None and request == existing.workload.terms.request
    )


def _conflict(item: Named, existing: Record) -> Conflict | None:
    submission, workload, own = item.submission, existing.workload, item.caller.name or ADMIN_NAME
    remedy = "rename this one" if submission.name else "give another idempotency key"
    # Programs are compared only for the owner and for admins, or a teammate could test guesses at a secret.
    has_secrets = submission.terms.program is not None or workload.runs_on_agents
    may_compare = not has_secrets or item.caller.is_admin or own == workload.owner
    if (submission.owner or own) != workload.owner or not may_compare:
        return Conflict(f"{workload} already exists, and belongs to {workload.owner}; {remedy}", field="owner")
    if field := existing.differing_field(submission):
        difference = f"{field} differs"
    elif None not in (programs := {submission.terms.program, workload.terms.program}) and len(programs) > 1:
        field, difference = "programDigest", "what it runs differs, such as the image, command or env"
    else:
        return None
    return Conflict(
        f"{workload} already exists with other content ({difference}); {remedy}, or delete that", field=field
    )
