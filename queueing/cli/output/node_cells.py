"""Nodes and placements, as short text."""

from collections import Counter
from collections.abc import Callable
from decimal import Decimal

from queueing.cli.output.cells import Item, assignments, at

_MOST_NODES = 8
_OWN_COLUMN = ("cpu", "memory", "pods")


def status(node: Item) -> str:
    """In kubectl's words."""
    conditions = at("status", "conditions")(node) or ()
    is_ready = all(each["status"] == "True" for each in conditions if each["type"] == "Ready")
    return ("Ready" if is_ready else "NotReady") + (",SchedulingDisabled" if at("spec", "unschedulable")(node) else "")


def availability(manifest: Item) -> str | None:
    """What a node or a flavor itself declares."""
    spec = manifest.get("spec") or {}
    if "failureProbability" in spec:
        return f"{1 - Decimal(str(spec['failureProbability'])):f}"
    return f"{Decimal(str(spec['availability'])):f}" if "availability" in spec else None


def pods(node: Item) -> str:
    most = at("status", "allocatable", "pods")(node)
    return f"{node['status']['pods']}{'' if most is None else f'/{most}'}"


def use_of(resource: str) -> Callable[[Item], str | None]:
    """Allocated, against allocatable."""

    def read(node: Item) -> str | None:
        allocated = node["status"]["allocated"].get(resource)
        return allocated and f"{allocated}/{at('status', 'allocatable', resource)(node) or 0}"

    return read


def other_use(node: Item) -> str:
    """Kubernetes lists huge pages of every size on every node, so what it has none of is left out."""
    uses = {each: use_of(each)(node) for each in node["status"]["allocated"] if each not in _OWN_COLUMN}
    return assignments({resource: use for resource, use in uses.items() if use != "0/0"})


def levels(topology: Item) -> str:
    return ",".join(each["nodeLabel"] for each in topology["spec"]["levels"])


def nodes(*holders: Item) -> str:
    """Those that admissions, variants or events name, each with its pods. Of many, the first few."""
    placed = Counter[str]()
    for holder in holders:
        for pod_set in (holder.get("podSets") or {}).values():
            placed.update(pod_set.get("nodes"))
    first = assignments(dict(sorted(placed.items())[:_MOST_NODES]))
    return first + (f",+{len(placed) - _MOST_NODES}" if len(placed) > _MOST_NODES else "")


def held_nodes(workload: Item) -> str:
    """Those it runs on, or else those it has reserved."""
    return nodes(workload["admission"]) if workload["admission"] else nodes(*workload["variants"])


def failing_nodes(workload: Item) -> str:
    failing = at("admission", "failingNodes")(workload) or {}
    return assignments({node: each["reason"] for node, each in failing.items()})


def topology_request(pod_set: Item) -> str:
    request = pod_set.get("topologyRequest") or {}
    return ",".join(way if level is True else f"{way} {level}" for way, level in request.items() if level)


def pod_terms(affinity: Item | None) -> str:
    """Of a podAffinity or a podAntiAffinity."""
    required = at("requiredDuringSchedulingIgnoredDuringExecution")(affinity or {}) or ()
    preferred = at("preferredDuringSchedulingIgnoredDuringExecution")(affinity or {}) or ()
    return "; ".join([*map(_term, required), *(f"preferably {_term(each['podAffinityTerm'])}" for each in preferred)])


def _term(term: Item) -> str:
    selector = term.get("labelSelector") or {}
    expressions = (
        f"{each['key']} {each['operator']}" + (f" ({','.join(each['values'])})" if each.get("values") else "")
        for each in selector.get("matchExpressions") or ()
    )
    matches = ",".join(filter(None, (assignments(selector.get("matchLabels")), *expressions)))
    return f"{matches or 'any pod'} by {term['topologyKey']}"


# MERGED: A rollout, as short text.


def canaries(status: Item) -> str | None:
    """Healthy, against desired."""
    return f"{status['healthyCanaries']}/{status['desiredCanaries']}" if status.get("desiredCanaries") else None


def of_pod_sets(field: str) -> Callable[[Item], str]:
    return lambda manifest: ",".join(each[field] for each in manifest["spec"]["podSets"] if each.get(field))
