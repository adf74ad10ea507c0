"""Keeps the reasons behind the view `pending_reasons` fresh, outside the passes and within a bounded effort.

A group is explained again when it has changed. If it has not, and its reasons cannot change by themselves, they are
only marked as still true. The view ignores whatever has been neither for a minute, so a bound that is hit leaves work
unexplained, and never wrongly explained.
"""

import logging
import time
from collections import defaultdict
from collections.abc import Collection, Iterator
from datetime import UTC, datetime, timedelta
from functools import partial

from queueing.model.errors import Unavailable
from queueing.scheduling.explain.lines import LineExplainer, LineReason, unexplained
from queueing.service.context import Service
from queueing.store import locks
from queueing.store.database import StatementFailed
from queueing.store.reporting import reasons
from queueing.store.reporting.reasons import ExplainedQueue, Line
from queueing.store.scheduling import snapshots
from queueing.store.transaction import Transaction

log = logging.getLogger(__name__)

GROUP_SECONDS, WORKER_SECONDS = 0.25, 1.0
"""How long a worker explains one group, and all groups, at a time."""
MOST_SHAPES = 10_000
"""Of one group. It bounds the rows that are replaced when the group changes."""
_SHAPES_AT_ONCE = 100
_SOONEST, _LATEST = timedelta(seconds=4), timedelta(seconds=20)
_GROUP_REST, _WORKER_REST = 80, 15
"""How many times as long as the work took a group, and a worker, then rests."""
_NEVER_EXPLAINED = datetime.min.replace(tzinfo=UTC)


def refresh(service: Service) -> float:
    """Explains the groups that are due, those that have waited longest first. Returns the seconds to rest."""
    began = time.monotonic()
    for group in service.database.transaction(_due_groups):
        tried = time.monotonic()
        try:
            service.database.transaction(partial(_explain_group, group=group), snapshots.ISOLATION)
        except Exception as error:
            if isinstance(error, Unavailable) and not isinstance(error, StatementFailed):
                raise  # The group is not at fault.
            # A timeout counts too, or the group would be tried first each time.
            rest = max(_LATEST, _group_rest(_since(tried)))
            service.database.transaction(partial(_give_up, group=group, rest=rest))
            log.exception("The lines of %s could not be explained", group, extra={"domain": group})
        if time.monotonic() - began >= WORKER_SECONDS:
            break
    # After a longer rest, the reasons of every group would be a minute old.
    return min(max(_SOONEST, _WORKER_REST * _since(began)), _LATEST).total_seconds()


def _since(began: float) -> timedelta:
    return timedelta(seconds=time.monotonic() - began)


def _group_rest(spent: timedelta) -> timedelta:
    """A worker's own rest is capped, so a very slow group rests longer, even if its reasons then lapse."""
    return max(_SOONEST, min(_GROUP_REST * spent, _LATEST), _WORKER_REST * spent)


def _due_groups(transaction: Transaction) -> list[str]:
    """Also marks the reasons of the other groups as still true."""
    if not locks.try_lock_reasons(transaction):
        return []
    reasons.forget_empty_lines(transaction)
    groups: dict[str, list[Line]] = defaultdict(list)
    for line in reasons.lines(transaction):
        groups[line.group].append(line)
    now = transaction.now
    if ageing := [each for lines in groups.values() if _still_hold(lines) for each in lines if _is_ageing(each, now)]:
        reasons.confirm(transaction, [each.cluster_queue for each in ageing])
    due = [group for group, lines in groups.items() if _is_due(lines, now)]
    return sorted(due, key=lambda group: min(each.due_at or _NEVER_EXPLAINED for each in groups[group]))


def _still_hold(lines: list[Line]) -> bool:
    return all(each.is_unchanged and each.is_lasting for each in lines)


def _is_ageing(line: Line, now: datetime) -> bool:
    return line.checked_at is None or line.checked_at + _LATEST <= now


def _is_due(lines: list[Line], now: datetime) -> bool:
    if _still_hold(lines) and all(each.is_complete for each in lines):
        return False
    is_quiet = all(each.is_unchanged and not each.is_lasting for each in lines)
    if is_quiet and not any(_is_ageing(each, now) for each in lines):
        return False
    return all(each.due_at is None or each.due_at <= now for each in lines)


def _explain_group(transaction: Transaction, group: str) -> None:
    began = time.monotonic()
    if not locks.try_lock_reasons(transaction) or not _is_due(
        lines := reasons.lines(transaction, group), transaction.now
    ):
        return  # Another worker is at it, or has been.
    queues, goes_on = [each.cluster_queue for each in lines], _still_hold(lines)
    explainer = LineExplainer(snapshots.Pass(transaction, group).preview(), transaction.now)
    shapes = reasons.shapes(transaction, queues, MOST_SHAPES)
    known = reasons.explained(transaction, queues) if goes_on else set()
    exceptions = (each for each in explainer.exceptions.values() if each.cluster_queue in queues)
    found = {(each.id, False): unexplained(each) for each in exceptions if (each.id, False) not in known}
    deadline, is_complete = time.monotonic() + GROUP_SECONDS, True
    for each in _explanations(transaction, explainer, [id for id, _ in found], shapes, known):
        found[each.subject, each.is_shape] = each
        known.add((each.subject, each.is_shape))
        if time.monotonic() >= deadline:
            is_complete = False
            break
    # Otherwise a workload without a reason is new, and may be the first in its line.
    whole_lines = explainer.whole_lines if not is_complete or len(shapes) == MOST_SHAPES else {}
    checked_at = reasons.began_at(transaction)
    due_at = checked_at + _group_rest(_since(began))
    rows = []
    for line in lines:
        row = ExplainedQueue(line.cluster_queue, line.version, explainer.is_lasting, is_complete, checked_at, due_at)
        blocker = whole_lines.get(line.cluster_queue)
        rows.append(row._replace(reason=blocker.reason, message=blocker.message) if blocker else row)
    reasons.save(transaction, rows, found.values(), replacing=not goes_on)


def _explanations(
    transaction: Transaction,
    explainer: LineExplainer,
    exceptions: list[int],
    shapes: list[int],
    known: Collection[tuple[int, bool]],
) -> Iterator[LineReason]:
    """Yields the reasons of the exceptions, and then those of the shapes that are not known by their turn."""
    for id in exceptions:
        yield explainer.of_exception(explainer.exceptions[id])
    for start in range(0, len(shapes), _SHAPES_AT_ONCE):
        if wanted := [each for each in shapes[start : start + _SHAPES_AT_ONCE] if (each, True) not in known]:
            for workload in reasons.first_pending(transaction, wanted, explainer.exceptions):
                yield from explainer.of_shapes(workload)


def _give_up(transaction: Transaction, group: str, rest: timedelta) -> None:
    """Drops the group's reasons, and puts off the next try, so that the other groups get their turn."""
    if locks.try_lock_reasons(transaction):
        now = reasons.began_at(transaction)
        queues = (each.cluster_queue for each in reasons.lines(transaction, group))
        rows = [ExplainedQueue(each, None, False, False, now, now + rest) for each in queues]
        reasons.save(transaction, rows, (), replacing=True)
