"""A rollout, as short text."""

from collections.abc import Callable

from queueing.cli.cells import Item


def canaries(status: Item) -> str | None:
    """Healthy, against desired."""
    return f"{status['healthyCanaries']}/{status['desiredCanaries']}" if status.get("desiredCanaries") else None


def of_pod_sets(field: str) -> Callable[[Item], str]:
    return lambda manifest: ",".join(each[field] for each in manifest["spec"]["podSets"] if each.get(field))
