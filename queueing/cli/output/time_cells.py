"""Hours, budgets, reservations and past use, as short text."""

from queueing.cli.output import cells
from queueing.cli.output.cells import Item, at

_BINARY = [(1024**power, f"{letter}i") for power, letter in reversed(list(enumerate("KMGTPE", 1)))]

past_use = at("status", "fairSharing", "admissionFairSharingStatus")


def hours(resource: str, amount: float) -> str:
    """Byte-hours get a suffix, as in a Budget's manifest."""
    counts_bytes = resource.endswith(("memory", "storage")) or resource.startswith("hugepages-")
    size, suffix = next((each for each in _BINARY if counts_bytes and amount >= each[0]), (1, ""))
    if 0 < amount < 0.01:
        return "<0.01"
    return f"{amount / size:.2f}".rstrip("0").rstrip(".") + suffix


def budget_scope(budget: Item) -> str:
    spec = budget["spec"]
    return f"namespace/{spec['namespace']}" if spec.get("namespace") else f"clusterqueue/{spec['clusterQueue']}"


def hours_left(budget: Item) -> str:
    def left(limit: Item) -> str:
        resource, flavor = limit["resource"], f"@{limit['flavor']}" if limit["flavor"] else ""
        return f"{resource}{flavor}={hours(resource, limit['leftHours'])}/{hours(resource, limit['hours'])}"

    return ",".join(map(left, budget["status"]["limits"]))


def period_end(budget: Item) -> str | None:
    end = budget["status"]["periodEnd"]
    return cells.clock(end) if end else None


def reserved_for(queue: Item) -> str | None:
    if not (reservation := at("status", "reservation")(queue)):
        return None
    return "/".join(cells.identity(reservation)) if reservation["name"] else "(another namespace)"


def reservation(queue: Item) -> str | None:
    if not (who := reserved_for(queue)):
        return None
    if when := cells.moment(queue["status"]["reservation"]["startsBy"]):
        return f"{who}, which starts by {when}"
    return f"{who}, at no known time: work without a time limit is in its way"


def weighted_usage(queue: Item) -> str | None:
    if not (use := past_use(queue)):
        return None
    return "inf" if use["weightedUsage"] is None else f"{use['weightedUsage']:.4g}"


def aged_priority(workload: Item) -> int | None:
    return max((each["agedPriority"] for each in workload["variants"] if "agedPriority" in each), default=None)
