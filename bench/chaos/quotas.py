"""The suite's queues and cohorts, random edits of them, and a quota model that shares no code with the scheduler."""

from collections.abc import Mapping
from math import inf
from random import Random
from typing import NamedTuple

from bench.manifests import manifest
from bench.wire import Json

NAMESPACE, CHECK = "chaos", "capacity"
PINNING, MIGRATING, EDITS = "pinning", "migrating", "edits"
LARGEST_REQUEST = 4
METERED, AFFORDABLE_CPU = "metered", 6
"""All work on this flavor has a limit of an hour, and its Budget falls just short of the hours for one more cpu."""

_PREEMPTS = {"preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}}
_TIMED = {
    "executionTime": {"defaultSeconds": 3600},
    "preemption": _PREEMPTS["preemption"] | {"minimumRuntimeSeconds": 1},
}
_QUEUES: dict[str, tuple[list[str], Json]] = {
    "plain": (["reserved"], {}),
    "vision": (["reserved", "spot"], _PREEMPTS),
    "speech": (["reserved", "spot"], _PREEMPTS),
    MIGRATING: (
        ["reserved", "spot"],
        _PREEMPTS | {"concurrentAdmissionPolicy": {"migration": {"mode": "TryPreferredFlavors"}}},
    ),
    PINNING: (
        ["zone-a", "zone-b", "spot"],
        _PREEMPTS
        | {
            "concurrentAdmissionPolicy": {"migration": {"mode": "HoldFirstAdmission"}},
            "admissionChecksStrategy": {"admissionChecks": [{"name": CHECK}]},
        },
    ),
    # These two share the Budget, even while they are in different scheduling groups.
    "backfilling": (
        [METERED, "spot"],
        _TIMED | {"queueingStrategy": "Backfill", "priorityAgeing": {"intervalSeconds": 2, "maxPriority": 2}},
    ),
    "sharing": ([METERED, "spot"], _TIMED | {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}),
}
QUEUES = list(_QUEUES)
_PARENTS: dict[str, list[str | None]] = {
    "all": [None],
    "east": ["all", None],
    "west": ["all", "east", None],
    **{name: ["east", "east", "west", "west", "all", None] for name in QUEUES},
}


class Quota(NamedTuple):
    nominal: int
    borrowing_limit: float = inf
    lending_limit: float = inf


class Node(NamedTuple):
    """A queue or a cohort."""

    parent: str | None
    quotas: dict[str, Quota]
    """The cpu quota of each flavor."""


Tree = dict[str, Node]


def available(tree: Tree, held: Mapping[tuple[str, str], int], queue: str, flavor: str) -> float:
    """Returns how much the queue may still be granted, given what each queue holds of each flavor."""

    def quota(name: str) -> Quota:
        return tree[name].quotas.get(flavor, Quota(0))

    def children(name: str) -> list[str]:
        return [child for child, node in tree.items() if node.parent == name]

    def owned(name: str) -> float:
        return quota(name).nominal + sum(owned(child) - unlent(child) for child in children(name))

    def unlent(name: str) -> float:
        return max(0, owned(name) - quota(name).lending_limit)

    def used(name: str) -> float:
        return held.get((name, flavor), 0) + sum(max(0, used(child) - unlent(child)) for child in children(name))

    def free(name: str) -> float:
        if (parent := tree[name].parent) is None:
            return owned(name) - used(name)
        within_limit = owned(name) + quota(name).borrowing_limit - used(name)
        return min(max(0, unlent(name) - used(name)) + free(parent), within_limit)

    return max(0, free(queue)) if flavor in tree[queue].quotas else 0


def random_tree(random: Random) -> Tree:
    # The workloads that mark the edits must never wait for quota.
    return {name: _random_node(random, name) for name in _PARENTS} | {EDITS: Node(None, {EDITS: Quota(10**6)})}


def edited(random: Random, tree: Tree) -> Tree:
    """Returns the tree with new quotas, and perhaps a new parent, for one queue or cohort."""
    name = random.choice(list(_PARENTS))
    return tree | {name: _random_node(random, name)}


def _random_node(random: Random, name: str) -> Node:
    parent = random.choice(_PARENTS[name])

    def quota(nominal: int) -> Quota:
        limits = (random.randint(0, nominal) if parent and random.random() < 0.3 else inf for _ in range(2))
        return Quota(nominal, *limits)

    if name in _QUEUES:
        return Node(parent, {flavor: quota(random.randint(LARGEST_REQUEST, 12)) for flavor in _QUEUES[name][0]})
    return Node(parent, {"spot": quota(random.randint(0, 6))})


def manifests(tree: Tree) -> list[Json]:
    flavors = sorted({flavor for node in tree.values() for flavor in node.quotas})
    found = [manifest("ResourceFlavor", flavor, {}) for flavor in flavors]
    found.append(manifest("AdmissionCheck", CHECK, {"controllerName": "example.com/capacity"}))
    limit = {"resource": "cpu", "flavor": METERED, "hours": f"{AFFORDABLE_CPU}.9"}
    budget = manifest("Budget", METERED, {"namespace": NAMESPACE, "period": "Total", "limits": [limit]})
    found.append(budget | {"apiVersion": "queueing/v1"})
    for name, (parent, quotas) in tree.items():
        spec: Json = {"resourceGroups": [{"coveredResources": ["cpu"], "flavors": list(map(_flavor, quotas.items()))}]}
        if name in _QUEUES or name == EDITS:
            spec |= {"namespaceSelector": {}, **({"cohortName": parent} if parent else {})}
            found.append(manifest("ClusterQueue", name, spec | (_QUEUES[name][1] if name in _QUEUES else {})))
            found.append(manifest("LocalQueue", name, {"clusterQueue": name}, NAMESPACE))
        else:
            found.append(manifest("Cohort", name, spec | ({"parentName": parent} if parent else {})))
    return found


def _flavor(named: tuple[str, Quota]) -> Json:
    amounts = zip(("nominalQuota", "borrowingLimit", "lendingLimit"), named[1], strict=True)
    return {"name": named[0], "resources": [{"name": "cpu", **{key: each for key, each in amounts if each != inf}}]}


def marker(name: str) -> Json:
    """Returns a workload to apply with an edit. They commit together, so its Submitted event dates the edit."""
    container = {"name": "main", "resources": {"requests": {"cpu": 1}}}
    pod_set = {"name": "main", "count": 1, "template": {"spec": {"containers": [container]}}}
    return manifest("Workload", name, {"queueName": EDITS, "podSets": [pod_set]}, NAMESPACE)
