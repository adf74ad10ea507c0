"""Takes admission checks' webhook calls from the outbox for a worker to send, and records their results."""

import logging
import random
from collections.abc import Collection
from datetime import datetime, timedelta
from typing import NamedTuple

import msgspec

from queueing.manifests.check_reports import Verdict
from queueing.model.errors import Conflict
from queueing.model.lifecycle import check_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.model.lifecycle.journal import Journal
from queueing.model.states import CheckState
from queueing.model.webhook_calls import HookCall
from queueing.model.workload import Workload
from queueing.service.context import Service
from queueing.store.locks import locked_error
from queueing.store.transaction import Transaction
from queueing.store.workloads import journals, records, webhook_outbox

log = logging.getLogger(__name__)

_MARGIN_SECONDS = 3
"""Added to a webhook's time-out. If a call has no result by then, its worker is assumed to have died."""
_LONGEST_PAUSE_SECONDS = 60
_LONGEST_RETRY_AFTER = timedelta(hours=1)
"""A mistaken header must not put off a release, and with it the end of a machine's bill, for days."""
_GIVE_UP_ON_RELEASE = timedelta(days=7)


class Delivery(NamedTuple):
    """A claimed call, with all that is needed to send it."""

    claimed: webhook_outbox.Claimed
    call: HookCall
    url: str
    secrets: list[str]
    """The call is signed with each of them. There are several while a secret is being rotated."""
    timeout_seconds: int


class Failure(NamedTuple):
    """A call that did not succeed, and will be retried."""

    cause: str
    retry_after: timedelta | datetime | None = None
    """The `Retry-After` header of the webhook's response."""


def claim(service: Service, busy: Collection[str], limit: int) -> list[Delivery]:
    """Claims up to `limit` calls that are due, except those to the checks in `busy`.

    They get the check's current URL and secrets, so correcting a check also corrects its undelivered calls.
    """

    def work(transaction: Transaction) -> list[Delivery]:
        hooks = transaction.catalog.webhooks
        seconds = {name: hook.timeout_seconds + _MARGIN_SECONDS for name, hook in hooks.items()}
        deliveries = []
        for claimed in webhook_outbox.claim(transaction, seconds, busy, limit):
            call = msgspec.json.decode(claimed.body, type=HookCall)
            if hook := hooks.get(call.check):
                deliveries.append(Delivery(claimed, call, hook.url, hook.secrets, hook.timeout_seconds))
        return deliveries

    return service.database.transaction(work)


def record(service: Service, delivery: Delivery, result: Verdict | Failure | None) -> None:
    """Stores a call's verdict and its completion in one transaction. None means accepted, with no verdict yet.

    Raises `Locked`, with nothing stored, if another transaction holds the workload that a verdict is about.
    """
    call = delivery.call

    def work(transaction: Transaction, journal: Journal) -> None:
        if call.action == "provision" and result is not None:
            locked, held = records.try_lock(transaction, journal, [(call.namespace, call.name)])
            if held and isinstance(result, Verdict):
                raise locked_error(call.namespace, call.name)
            journal.now = transaction.now
            found = locked.get((call.namespace, call.name))
            counted = found is not None and _apply_result(journal, found.workload, call, result)
            if isinstance(result, Verdict) and result.output and not counted:
                webhook_outbox.hand_back(transaction, call.reservation, call.check, result.output)
            journals.save(transaction, journal)
        if isinstance(result, Failure):
            _schedule_retry(transaction, delivery, result)
        else:
            webhook_outbox.complete(transaction, delivery.claimed)

    service.workload_transaction(work)


def _apply_result(journal: Journal, workload: Workload, call: HookCall, result: Verdict | Failure) -> bool:
    """Reports the verdict to the workload, or shows the failure in its check's message.

    Returns false if the reservation has ended, as when the variant has lost the race meanwhile.
    """
    variant = workload.variant(call.variant)
    if variant is None or variant.reservation != call.reservation or call.check not in variant.checks:
        return False
    if isinstance(result, Verdict):
        try:
            check_reports.report(
                journal, workload, result.report(call.check), Fence(call.uid, reservation=call.reservation)
            )
        except Conflict:
            return False
        return True
    check, message = variant.checks[call.check], f"its webhook {result.cause}, and will be called again"
    if check.state is CheckState.PENDING and check.message != message:
        journal.touch(workload)
        check.message = message
    return True


def _schedule_retry(transaction: Transaction, delivery: Delivery, failure: Failure) -> None:
    call, claimed = delivery.call, delivery.claimed
    subject = f"The {call.action} call to check {call.check} for reservation {call.reservation}"
    if call.action == "release" and transaction.now - claimed.created_at > _GIVE_UP_ON_RELEASE:
        log.error("%s is given up, so its capacity may have leaked: the hook %s", subject, failure.cause)
        webhook_outbox.complete(transaction, claimed)
        return
    log.warning("%s failed on try %d: the hook %s", subject, claimed.attempts, failure.cause)
    pause = min(2 ** min(claimed.attempts - 1, 10), _LONGEST_PAUSE_SECONDS) * random.uniform(0.5, 1)
    asked = failure.retry_after or timedelta(0)
    asked = asked - transaction.now if isinstance(asked, datetime) else asked
    until = transaction.now + max(timedelta(seconds=pause), min(asked, _LONGEST_RETRY_AFTER))
    webhook_outbox.postpone(transaction, claimed, until, failure.cause)
