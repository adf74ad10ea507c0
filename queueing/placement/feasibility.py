"""Decides whether a pod may use a node, by its labels, taints, health and availability. Free room plays no part."""

from collections.abc import Sequence
from decimal import Decimal
from enum import StrEnum

from queueing.model.config.maintenance import MaintenanceWindow
from queueing.model.config.rules import Flavor, Machine
from queueing.model.matching import Taint, meets
from queueing.model.submission import PodSet


class Unfit(StrEnum):
    NOT_SELECTED = "NotSelected"
    NO_AGENT = "NoAgent"
    NOT_READY = "NotReady"
    CORDONED = "Cordoned"
    TAINTED = "UntoleratedTaint"
    UNRELIABLE = "BelowMinAvailability"
    MAINTENANCE = "MaintenanceWindow"


def why_unfit(
    machine: Machine, pod_set: PodSet, flavors: Sequence[Flavor], closed: Sequence[MaintenanceWindow] = ()
) -> Unfit | None:
    """`flavors` holds the flavors of the pod set's resources. The first is the one that places it.

    `closed` holds the windows that keep it out.
    """
    if not is_selected(machine, pod_set, flavors):
        return Unfit.NOT_SELECTED
    if not has_agent_for(machine, pod_set):
        return Unfit.NO_AGENT
    if not machine.ready:
        return Unfit.NOT_READY
    if machine.cordoned:
        return Unfit.CORDONED
    if machine.taints and untolerated(machine, pod_set, flavors):
        return Unfit.TAINTED
    if pod_set.min_availability is not None and not meets(availability_of(machine, flavors), pod_set.min_availability):
        return Unfit.UNRELIABLE
    if closed and any(each.selects(machine.labels) for each in closed):
        return Unfit.MAINTENANCE
    return None


def has_agent_for(machine: Machine, pod_set: PodSet) -> bool:
    """Whether the node's agent would run the pod set's command. One without a command needs no agent."""
    return pod_set.agent_namespace is None or bool(
        machine.agent and pod_set.agent_namespace in machine.agent.namespaces and not machine.agent.dedication
    )


def is_selected(machine: Machine, pod_set: PodSet, flavors: Sequence[Flavor]) -> bool:
    if machine.agent and machine.agent.dedication:  # Its own pod is bound to it without placement.
        return False
    labels = machine.labels
    if pod_set.node_name not in (None, machine.name) or not pod_set.node_selector.items() <= labels.items():
        return False
    for flavor in flavors[1:]:
        if not flavor.node_labels.items() <= labels.items():
            return False
    terms = pod_set.node_affinity
    return not terms or any(all(each.matches(labels) for each in term) for term in terms)


def untolerated(machine: Machine, pod_set: PodSet, flavors: Sequence[Flavor]) -> list[Taint]:
    tolerations = [*pod_set.tolerations, *(each for flavor in flavors for each in flavor.tolerations)]
    return [taint for taint in machine.taints if not any(each.tolerates(taint) for each in tolerations)]


def availability_of(machine: Machine, flavors: Sequence[Flavor]) -> Decimal | None:
    if machine.availability is not None:
        return machine.availability
    own = machine.agent.dedication.flavor if machine.agent and machine.agent.dedication else None
    return next((each for each in flavors if each.name == own), flavors[0]).availability
