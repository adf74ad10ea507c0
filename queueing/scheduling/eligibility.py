"""Which flavors a pod set may use."""

from queueing.model.rules import Flavor
from queueing.model.submission import PodSet


def exclusion(flavor: Flavor, pod_set: PodSet) -> tuple[str, str] | None:
    """The reason and a message, if the flavor is not eligible."""
    for taint in flavor.taints:
        if not any(each.tolerates(taint) for each in (*pod_set.tolerations, *flavor.tolerations)):
            return "UntoleratedTaint", f"its taint {taint} is not tolerated"
    # A flavor says nothing about the keys that it does not define, so those are ignored.
    labels = flavor.node_labels
    for key, value in pod_set.node_selector.items():
        if labels.get(key, value) != value:
            return "NodeSelectorMismatch", f"its label {key}={labels[key]} does not match nodeSelector {key}={value}"
    if pod_set.node_affinity and not any(
        all(each.matches(labels) for each in term if each.key in labels) for term in pod_set.node_affinity
    ):
        shown = ", ".join(f"{key}={value}" for key, value in labels.items())
        return "NodeAffinityMismatch", f"its labels {shown} satisfy no term of the required node affinity"
    return None
