"""Decides on which flavors work for Kubernetes may be admitted, by the bridges that serve them."""

from queueing.model.config.catalog import Catalog
from queueing.model.config.rules import Bridge
from queueing.model.submission import PodSet
from queueing.model.workload import Variant, Workload


def why_unserved(catalog: Catalog, pod_set: PodSet, flavor: str) -> tuple[str, str] | None:
    """Returns a reason and a message if no bridge would start the pod set on the flavor."""
    serving = catalog.bridges_by_flavor.get(flavor)
    if namespace := pod_set.dispatch_namespace:
        if serving is None or namespace not in serving.namespaces:
            command = f"`queueing bridge --flavor {flavor} --namespace {namespace}`"
            return "NoBridge", f"no bridge serves it for namespace {namespace}; start one with {command}"
        bridge: Bridge | None = serving
    else:
        bridge = catalog.bridges.get(pod_set.bridge or "")
        if bridge is None or (serving is not bridge and (serving or bridge.flavors)):
            return "NoBridge", f"bridge {pod_set.bridge}, in whose cluster the Job is, does not serve it"
    return ("BridgeSilent", silence) if (silence := silence_of(bridge)) else None


def why_not_started(catalog: Catalog, workload: Workload, holder: Variant) -> str | None:
    """Returns why no bridge would start the workload on the flavors that it holds."""
    for pod_set in workload.pod_sets:
        for flavor in holder.assignment[pod_set.name].flavors.values():
            if why := why_unserved(catalog, pod_set, flavor):
                return f"flavor {flavor}: {why[1]}"
    return None


def bridge_for(catalog: Catalog, workload: Workload, holder: Variant) -> str:
    """Returns the bridge that runs the attempt. `why_not_started` must have found nothing."""
    assert workload.terms.kubernetes is not None
    flavors = (flavor for each in holder.assignment.values() for flavor in each.flavors.values())
    return workload.terms.kubernetes.bridge or catalog.bridges_by_flavor[next(flavors)].name


def silence_of(bridge: Bridge | None) -> str | None:
    if bridge is None or bridge.silent_since is None:
        return None
    return f"bridge {bridge.name} has been silent since {bridge.silent_since:%Y-%m-%dT%H:%M:%SZ}"
