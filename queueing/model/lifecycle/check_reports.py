"""Applies an admission check's report (Ready, Retry or Rejected) to the variant that it is about."""

from typing import Any

from msgspec import Struct

from queueing.model.errors import Conflict, Invalid
from queueing.model.events import EventType
from queueing.model.lifecycle.concurrent_admission import catch_up, reconcile
from queueing.model.lifecycle.fencing import UNFENCED, Fence
from queueing.model.lifecycle.journal import Journal
from queueing.model.lifecycle.machines import bind_to_machines
from queueing.model.lifecycle.quota import deactivate_and_evict, evict
from queueing.model.lifecycle.required_checks import checks_for
from queueing.model.states import CheckState, Reason, State
from queueing.model.workload import Check, Eviction, Variant, Workload

_REASONS = {
    CheckState.READY: Reason.CHECK_READY,
    CheckState.RETRY: Reason.CHECK_RETRY,
    CheckState.REJECTED: Reason.CHECK_REJECTED,
}


class Report(Struct, frozen=True):
    check: str
    state: CheckState
    variant: str | None = None
    flavor: str | None = None
    message: str | None = None
    output: dict[str, Any] | None = None
    retry_after_seconds: int = 0
    is_simulated: bool = False
    """Then a provisioner's machines are taken to exist."""


def report(journal: Journal, workload: Workload, report: Report, fence: Fence = UNFENCED) -> None:
    fence.check_uid(workload)
    if report.state is CheckState.READY and _repeats_an_ended_ready(workload, report, fence):
        return
    # The configuration may have changed since the last pass, and the report must be judged by the new one.
    catch_up(journal, workload)
    fence.check(workload)
    variant = _reported_variant(workload, report, fence)
    _require_reportable(journal, workload, variant, report.check)
    check = variant.checks.setdefault(report.check, Check())
    if check.state is CheckState.READY and report.state is CheckState.READY:
        return
    if report.state is CheckState.READY and workload.runs_on_agents:
        bind_to_machines(journal, workload, variant, report.check, report.is_simulated)
    check.state, check.message, check.deadline = report.state, report.message, None
    if report.output is not None:
        # The release call needs the output after any verdict. Earlier values win, since work may still run on them.
        check.output = report.output | (check.output or {})
    reason = _REASONS[report.state]
    journal.record(workload, EventType.CHECK_REPORTED, reason, variant, report.message).check = report.check
    message = f"check {report.check} answered {report.state}" + (f": {report.message}" if report.message else "")
    if report.state is CheckState.RETRY:
        retry(journal, workload, variant, Eviction(reason, message), report.retry_after_seconds)
    elif report.state is CheckState.REJECTED:
        _reject(journal, workload, variant, Eviction(reason, message))
    reconcile(journal, workload)


def retry(journal: Journal, workload: Workload, variant: Variant, eviction: Eviction, delay: int = 0) -> None:
    """Releases the variant's quota, and sends it to the back of the queue."""
    variant.queue_number = journal.draw()
    if delay:
        variant.not_before = journal.after(delay)
    evict(journal, workload, variant, eviction)


def _reject(journal: Journal, workload: Workload, variant: Variant, eviction: Eviction) -> None:
    if journal.catalog.queue(workload.cluster_queue).race is None:
        deactivate_and_evict(journal, workload, eviction)
    else:
        variant.rejected = True
        evict(journal, workload, variant, eviction)


def _repeats_an_ended_ready(workload: Workload, report: Report, fence: Fence) -> bool:
    """Whether the check had reported Ready for this reservation, which has ended or is being evicted since."""
    if fence.reservation is None:
        return False
    for variant in workload.variants:
        if variant.state is State.EVICTING and variant.reservation == fence.reservation:
            return variant.checks.get(report.check, Check()).state is CheckState.READY
        if variant.receipt and variant.receipt.reservation == fence.reservation:
            return report.check in variant.receipt.checks
    return False


def _reported_variant(workload: Workload, report: Report, fence: Fence) -> Variant:
    matching = [
        variant
        for variant in workload.variants
        if report.variant in (None, variant.name)
        and fence.reservation in (None, variant.reservation)
        and (report.flavor in (None, variant.flavor) or (variant.flavor is None and _holds(variant, report.flavor)))
    ]
    if len(matching) == 1:
        return matching[0]
    names = ", ".join(variant.name for variant in matching or workload.variants)
    if matching:
        raise Invalid(f"{workload} races as {names}; say which with variant, flavor or reservation", field="variant")
    raise Conflict(
        f"{workload}: no variant matches the report's variant, flavor and reservation; its variants are {names}",
        field="variant" if report.variant else "flavor",
    )


def _holds(variant: Variant, flavor: str | None) -> bool:
    return any(flavor in each.flavors.values() for each in variant.assignment.values())


def _require_reportable(journal: Journal, workload: Workload, variant: Variant, check: str) -> None:
    subject = f"{workload}: variant {variant.name}"
    if variant.state is State.EVICTING:
        raise Conflict(f"{subject} is Evicting, and takes no reports")
    if not variant.holds_quota:
        winner = workload.running
        why = f"{winner.name} was admitted" if winner else f"it is {variant.state}"
        raise Conflict(f"{subject} holds no quota ({why}), so the report does not count")
    needed = [rule.name for rule in checks_for(journal.catalog.queue(workload.cluster_queue), variant.assignment)]
    if check not in needed:
        raise Conflict(f"{subject} does not need check {check}; it needs {', '.join(needed) or 'none'}")
