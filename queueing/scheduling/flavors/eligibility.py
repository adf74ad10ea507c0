"""Decides whether a pod set may use a flavor, by its taints, labels, topology and availability."""

from queueing.model.agent_advice import agent_command
from queueing.model.config.bridges import why_unserved
from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import HOSTNAME, ClusterQueue, Flavor
from queueing.model.matching import meets
from queueing.model.submission import PodSet


def exclusion(catalog: Catalog, queue: ClusterQueue, name: str, pod_set: PodSet) -> tuple[str, str] | None:
    """Returns a reason and a message if the pod set may not use the flavor."""
    flavor = catalog.flavor(name)
    if (pod_set.bridge or pod_set.dispatch_namespace) and (unserved := why_unserved(catalog, pod_set, name)):
        return unserved
    if pod_set.agent_namespace and name in queue.provisioned:
        return _by_labels(flavor, pod_set) or _by_provisioning(flavor, pod_set)
    # With a provisioner, another resource group's flavor may bring the nodes. If none does, placement refuses.
    if pod_set.agent_namespace and not (queue.has_agents or queue.provisioned):
        command = agent_command(pod_set.agent_namespace, flavor.node_labels, pod_set.node_name)
        return "NoAgent", f"no agent serves namespace {pod_set.agent_namespace}; start one with {command}"
    if pod_set.topology or pod_set.node_name or pod_set.min_availability is not None:
        return _by_labels(flavor, pod_set) or _by_nodes(catalog, queue, flavor, pod_set)
    return _by_labels(flavor, pod_set) if flavor.taints or pod_set.node_selector or pod_set.node_affinity else None


def allows_labels(pod_set: PodSet, labels: dict[str, str]) -> bool:
    """Whether a node with these labels, and any others, could satisfy the required node affinity."""
    return not pod_set.node_affinity or any(
        all(each.matches(labels) for each in term if each.key in labels) for term in pod_set.node_affinity
    )


def _by_nodes(catalog: Catalog, queue: ClusterQueue, flavor: Flavor, pod_set: PodSet) -> tuple[str, str] | None:
    request = pod_set.topology
    if flavor.topology is not None:
        level = request and (request.required or request.preferred)
        if level and level not in catalog.levels(flavor.topology):
            return "TopologyLevelNotFound", f"its Topology {flavor.topology} has no level {level}"
        return None
    if _is_placed_by_another_group(queue, flavor, pod_set):
        return None
    if pod_set.agent_namespace and (request is None or (request.required or request.preferred) in (None, HOSTNAME)):
        return None
    if pod_set.agent_namespace:
        return "NoTopology", f"it has no topology, so the only level of its agents' nodes is {HOSTNAME}"
    # A mere preference does not keep work out of a queue that has no nodes at all.
    if pod_set.node_name or (request and (request.required or queue.placing)):
        return "NoTopology", "it has no topology, and so no nodes to place the pods on"
    return _by_availability(flavor, pod_set)


def _by_provisioning(flavor: Flavor, pod_set: PodSet) -> tuple[str, str] | None:
    if why := _why_a_new_machine_might_not_do(flavor.node_labels, pod_set):
        return "NotProvisionable", f"each pod gets a new machine there, {why}"
    return _by_availability(flavor, pod_set)


def _why_a_new_machine_might_not_do(labels: dict[str, str], pod_set: PodSet) -> str | None:
    """Only its flavor's labels are known of a machine before it is paid for."""
    if pod_set.node_name:
        return f"which is not node {pod_set.node_name}"
    if pod_set.topology and (level := pod_set.topology.required) and pod_set.count > 1 and level not in labels:
        return f"and those need not share {level}"
    if unknown := sorted(pod_set.node_selector.keys() - labels.keys()):
        return f"and the flavor's nodeLabels lack {unknown[0]}"
    if pod_set.node_affinity and not any(all(each.matches(labels) for each in term) for term in pod_set.node_affinity):
        return "and the flavor's nodeLabels satisfy no term of the required node affinity"
    terms = [*pod_set.affinity, *(each for each in pod_set.anti_affinity if each.topology_key != HOSTNAME)]
    return "which need not meet its required pod affinity" if any(not each.weight for each in terms) else None


def _by_availability(flavor: Flavor, pod_set: PodSet) -> tuple[str, str] | None:
    if not meets(flavor.availability, pod_set.min_availability):
        declared = "it declares no availability" if flavor.availability is None else f"it has {flavor.availability}"
        return "BelowMinAvailability", f"the minAvailability is {pod_set.min_availability}, and {declared}"
    return None


def _is_placed_by_another_group(queue: ClusterQueue, flavor: Flavor, pod_set: PodSet) -> bool:
    """Whether another resource group gives the pod set its nodes.

    That is a group whose flavors all have a topology, or else the first group with some that do.
    """
    asked = sorted({queue.group_of[each] for each in (*pod_set.requests, "pods") if each in queue.group_of})
    placing = [
        each
        for each in (queue.groups[resource_group].flavors for resource_group in asked)
        if not queue.placing.isdisjoint(each)
    ]
    return any(map(queue.placing.issuperset, placing)) or (bool(placing) and flavor.name not in placing[0])


def _by_labels(flavor: Flavor, pod_set: PodSet) -> tuple[str, str] | None:
    for taint in flavor.taints:
        if not any(each.tolerates(taint) for each in (*pod_set.tolerations, *flavor.tolerations)):
            return "UntoleratedTaint", f"its taint {taint} is not tolerated"
    # A flavor says nothing about the keys that it does not define, so those are ignored.
    labels = flavor.node_labels
    for key, value in pod_set.node_selector.items():
        if labels.get(key, value) != value:
            return "NodeSelectorMismatch", f"its label {key}={labels[key]} does not match nodeSelector {key}={value}"
    if not allows_labels(pod_set, labels):
        shown = ", ".join(f"{key}={value}" for key, value in labels.items())
        return "NodeAffinityMismatch", f"its labels {shown} satisfy no term of the required node affinity"
    return None
