"""Formats parts of the API's responses as short text, for table cells and the fields of `describe`."""

import shlex
from collections import Counter
from collections.abc import Callable, Iterable, Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

Item = Mapping[str, Any]

_UNITS = ((86400, "d"), (3600, "h"), (60, "m"), (1, "s"))
_MAX_NODES = 8
_MAX_COMMAND = 60
_OWN_COLUMN = ("cpu", "memory", "pods")
_BINARY = [(1024**power, f"{letter}i") for power, letter in reversed(list(enumerate("KMGTPE", 1)))]


def at(*path: str) -> Callable[[Item | None], Any]:
    """Returns a function that reads a nested field, or None if a part of the path is missing."""

    def read(item: Any) -> Any:
        for key in path:
            item = (item or {}).get(key)
        return item

    return read


def identity(item: Item) -> tuple[str, str]:
    """Returns the namespace and name of a workload, an event or a manifest. The Configuration has neither."""
    metadata = item.get("metadata", item)
    return metadata.get("namespace", "default"), metadata.get("name", "default")


def labels(item: Item) -> dict[str, str]:
    return dict(item.get("metadata", item).get("labels") or {})


def assignments(entries: Item | None) -> str:
    return ",".join(f"{key}={value}" for key, value in (entries or {}).items())


def span(seconds: float) -> str:
    whole = max(0, int(seconds))
    size, unit = next((size, unit) for size, unit in _UNITS if whole >= 2 * size or size == 1)
    return f"{whole // size}{unit}"


def age(time: str) -> str:
    return span(_seconds_since(time))


def clock(time: str) -> str:
    return datetime.fromisoformat(time).astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def moment(time: str | None) -> str | None:
    if time is None:
        return None
    past = _seconds_since(time)
    return f"{clock(time)} ({span(past)} ago)" if past > -1 else f"{clock(time)} (in {span(-past)})"


def _seconds_since(time: str) -> float:
    return (datetime.now(UTC) - datetime.fromisoformat(time)).total_seconds()


def state(workload: Item) -> str:
    outcome = workload["outcome"]
    return str(workload["state"] if outcome in (None, "Succeeded") else f"{workload['state']}:{outcome}")


def state_with_cause(workload: Item) -> str:
    """Returns the state, and why the workload has failed, was deactivated, or was cancelled for a dependency."""
    has_cause = workload["outcome"] == "Failed" or workload["reason"] == "DependencyNotMet"
    cause = workload["message"] if has_cause else None
    if workload["state"] == "Inactive":
        cause = ": ".join(filter(None, (workload["reason"], workload["message"])))
    return f"{state(workload)} ({cause})" if cause else state(workload)


def run_time(workload: Item) -> str | None:
    """Returns how much of its time limit it has used, as H:MM:SS."""
    if workload["admittedAt"] is None and not workload["executionSeconds"]:
        return None
    running = max(0, _seconds_since(workload["admittedAt"])) if workload["admission"] else 0
    whole = int(workload["executionSeconds"] + running)
    return f"{whole // 3600}:{whole // 60 % 60:02}:{whole % 60:02}"


def flavors(*sources: Item) -> str:
    """Lists the flavors that admissions, variants or events name."""
    pod_sets = [pod_set for source in sources for pod_set in (source.get("podSets") or {}).values()]
    return ",".join(dict.fromkeys(flavor for pod_set in pod_sets for flavor in pod_set["flavors"].values()))


def held_flavors(workload: Item) -> str:
    """Lists the flavors that the workload is admitted on, or else those that it has reserved."""
    return flavors(workload["admission"]) if workload["admission"] else flavors(*workload["variants"])


def requests(workload: Item) -> str:
    return "+".join(f"{each['count']}x({assignments(each['requests'])})" for each in workload["podSets"])


def commands(workload: Item) -> str:
    """Lists the pod sets' commands. Only the start is shown, or one long script would widen every row."""
    text = "; ".join(dict.fromkeys(shlex.join(each["command"]) for each in workload["podSets"] if "command" in each))
    return text if len(text) <= _MAX_COMMAND else f"{text[: _MAX_COMMAND - 3]}..."


def quota_flavors(manifest: Item) -> str:
    groups = at("spec", "resourceGroups")(manifest) or ()
    return ",".join(flavor["name"] for group in groups for flavor in group["flavors"])


def queue_status(queue: Item) -> str:
    """Returns Active, or the reasons why the queue admits nothing."""
    failed = [each["reason"] for each in queue["status"]["conditions"] if each["status"] != "True"]
    return ",".join(failed) or "Active"


def queue_checks(queue: Item) -> str:
    return ",".join(each["name"] for each in at("spec", "admissionChecksStrategy", "admissionChecks")(queue) or ())


def taints(entries: Iterable[Item] | None) -> str:
    return ",".join(
        f"{each['key']}{'=' if each.get('value') else ''}{each.get('value', '')}:{each['effect']}"
        for each in entries or ()
    )


def check_timeout(check: Item) -> object:
    from queueing.model.config.rules import WEBHOOK_CHECK_TIMEOUT_SECONDS

    is_webhook = check["spec"]["controllerName"] == "queueing/webhook"
    return check["spec"].get("timeoutSeconds", WEBHOOK_CHECK_TIMEOUT_SECONDS if is_webhook else None)


def node_status(node: Item) -> str:
    """Returns the status as `kubectl get nodes` words it."""
    conditions = at("status", "conditions")(node) or ()
    is_ready = all(each["status"] == "True" for each in conditions if each["type"] == "Ready")
    return ("Ready" if is_ready else "NotReady") + (",SchedulingDisabled" if at("spec", "unschedulable")(node) else "")


def agent_namespaces(node: Item) -> str:
    return ",".join(at("spec", "agent", "namespaces")(node) or ())


def agent_limits(node: Item) -> str | None:
    agent = at("status", "agent")(node)
    return agent and ("Enforced" if agent["limitsEnforced"] else "NotEnforced")


def availability(manifest: Item) -> str | None:
    """Returns the availability that a node or a flavor itself declares."""
    spec = manifest.get("spec") or {}
    if "failureProbability" in spec:
        return f"{1 - Decimal(str(spec['failureProbability'])):f}"
    return f"{Decimal(str(spec['availability'])):f}" if "availability" in spec else None


def node_pods(node: Item) -> str:
    most = at("status", "allocatable", "pods")(node)
    return f"{node['status']['pods']}{'' if most is None else f'/{most}'}"


def use_of(resource: str) -> Callable[[Item], str | None]:
    """Returns a function that formats a node's use of the resource as allocated/allocatable."""

    def read(node: Item) -> str | None:
        allocated = node["status"]["allocated"].get(resource)
        return allocated and f"{allocated}/{at('status', 'allocatable', resource)(node) or 0}"

    return read


def other_use(node: Item) -> str:
    """Lists the other resources, except those at 0/0: Kubernetes reports every huge page size on every node."""
    uses = {each: use_of(each)(node) for each in node["status"]["allocated"] if each not in _OWN_COLUMN}
    return assignments({resource: use for resource, use in uses.items() if use != "0/0"})


def levels(topology: Item) -> str:
    return ",".join(each["nodeLabel"] for each in topology["spec"]["levels"])


def nodes(*sources: Item) -> str:
    """Lists the first few nodes that admissions, variants or events name, each with its number of pods."""
    placed = Counter[str]()
    for source in sources:
        for pod_set in (source.get("podSets") or {}).values():
            placed.update(pod_set.get("nodes"))
    first = assignments(dict(sorted(placed.items())[:_MAX_NODES]))
    return first + (f",+{len(placed) - _MAX_NODES}" if len(placed) > _MAX_NODES else "")


def held_nodes(workload: Item) -> str:
    """Lists the nodes that the workload is admitted on, or has reserved, or that its command ended on."""
    if workload["state"] == "Finished":
        return nodes({"podSets": {"all": {"nodes": [each["node"] for each in workload.get("pods", ())]}}})
    return nodes(workload["admission"]) if workload["admission"] else nodes(*workload["variants"])


def failing_nodes(workload: Item) -> str:
    failing = at("admission", "failingNodes")(workload) or {}
    return assignments({node: each["reason"] for node, each in failing.items()})


def topology_request(pod_set: Item) -> str:
    request = pod_set.get("topologyRequest") or {}
    return ",".join(way if level is True else f"{way} {level}" for way, level in request.items() if level)


def pod_terms(affinity: Item | None) -> str:
    """Lists the terms of a podAffinity or a podAntiAffinity."""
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


def rollout_state(status: Item) -> str:
    """Going back is not shown as a success, even once it has succeeded."""
    shown = {"Progressing": "Reverting", "Succeeded": "Reverted"} if status.get("revertedBy") else {}
    return str(shown.get(status["state"], status["state"]))


def canaries(status: Item) -> str | None:
    """Returns the canaries of a rollout as healthy/desired."""
    return f"{status['healthyCanaries']}/{status['desiredCanaries']}" if status.get("desiredCanaries") else None


def of_pod_sets(field: str) -> Callable[[Item], str]:
    return lambda manifest: ",".join(each[field] for each in manifest["spec"]["podSets"] if each.get(field))


def past_use(queue: Item) -> Item | None:
    usage: Item | None = at("status", "fairSharing", "admissionFairSharingStatus")(queue)
    return usage


def hours(resource: str, amount: float) -> str:
    """Formats resource-hours. Byte-hours get a binary suffix, as in a Budget's manifest."""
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
    return clock(end) if end else None


def reserved_for(queue: Item) -> str | None:
    if not (reservation := at("status", "reservation")(queue)):
        return None
    return "/".join(identity(reservation)) if reservation["name"] else "(another namespace)"


def reservation(queue: Item) -> str | None:
    if not (who := reserved_for(queue)):
        return None
    if when := moment(queue["status"]["reservation"]["startsBy"]):
        return f"{who}, which starts by {when}"
    return f"{who}, at no known time: work without a time limit is in its way"


def weighted_usage(queue: Item) -> str | None:
    if not (use := past_use(queue)):
        return None
    return "inf" if use["weightedUsage"] is None else f"{use['weightedUsage']:.4g}"


def aged_priority(workload: Item) -> int | None:
    return max((each["agedPriority"] for each in workload["variants"] if "agedPriority" in each), default=None)
