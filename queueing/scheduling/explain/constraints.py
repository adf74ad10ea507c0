"""What budgets and bookings have against a workload, in words."""

from datetime import datetime, timedelta

from queueing.model.config.catalog import Catalog
from queueing.model.visibility import Visibility
from queueing.model.workload import Workload
from queueing.scheduling.constraints.backfill_forecast import Forecast
from queueing.scheduling.constraints.base import Objection
from queueing.scheduling.constraints.budgets import Overspend
from queueing.scheduling.explain.blockers import Blocker, time_of


def of_own_booking(booked: Forecast, catalog: Catalog) -> Blocker:
    if booked.is_out_of_visibility:
        message = "It is first in line, and room is kept for it, but too much must end first to name a time."
    elif booked.at is None:
        message = "It is first in line, but no time limit guarantees that the work in its way will make room."
    else:
        message = f"It is first in line, and time limits guarantee it room by {time_of(booked.at)}."
    workload = booked.head.workload
    for budget in catalog.budgets_of(workload.cluster_queue, workload.namespace):
        if len(catalog.queues_under(budget)) > 1 and any(limit.part_of(booked.demand) for limit in budget.limits):
            message += f" It loses its turn if work in other queues uses up Budget {budget.name}."
    return Blocker("Reservation", message, until=booked.at)


def of_objection(
    objection: Objection, workload: Workload, has_checks: bool, visibility: Visibility, now: datetime
) -> Blocker:
    if isinstance(objection, Overspend):
        return _of_overspend(objection, now)
    who, at = visibility.name_of(objection.head.workload), objection.at
    if workload.hold_seconds is None:
        why = "it has no time limit"
    elif has_checks:
        why = "its checks leave open when it would end"
    else:
        why = f"it could run for {timedelta(seconds=workload.hold_seconds)}"
    when = f" at {time_of(at)}" if at else ""
    return Blocker("BehindReservation", f"What is free is reserved for {who}{when}, and {why}.", until=at)


def _of_overspend(overspend: Overspend, now: datetime) -> Blocker:
    budget, limit, cost, balance, promised = overspend
    blocker = Blocker("NoTimeLimit", "", budget=budget.name, resource=limit.resource)
    if cost is None:
        blocker.message = f"Budget {budget.name} needs a time limit to hold its cost; submit it again with one."
        return blocker
    blocker.reason, blocker.until = "BudgetExceeded", budget.period_at(now)[1]
    blocker.requested_hours, blocker.available_hours = limit.hours(cost), limit.hours(max(0, balance))
    blocker.reserved_hours = limit.hours(promised) or None
    besides = f", besides {blocker.reserved_hours:g} that are kept for a reservation" if promised else ""
    if cost > limit.cost:
        hope = f"That is more than its whole limit of {limit.hours(limit.cost):g}."
    else:
        hope = "Work that ends early gives some back" + (
            f", and a new period starts at {time_of(blocker.until)}." if blocker.until else "."
        )
    blocker.message = (
        f"Its time limit costs {blocker.requested_hours:g} hours of {limit}, "
        f"and Budget {budget.name} has {blocker.available_hours:g} left{besides}. {hope}"
    )
    return blocker
