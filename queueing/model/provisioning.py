"""Provisioned machines: a check's provisioner makes one for each pod of a reservation, and destroys it afterwards."""

import re
from collections.abc import Mapping
from datetime import datetime
from enum import StrEnum

from msgspec import Struct

from queueing.model.config.rules import ClusterQueue, Dedication, Machine
from queueing.model.quantity import to_quantity
from queueing.model.workload import Identity, PodSetAssignment

POLL_SECONDS = 10
_NAME = re.compile(r"queueing-\d+-[0-9a-f]{8}")


class Creation(StrEnum):
    """How the command that creates a machine has fared."""

    RUNNING = "Running"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    """It has ended in any other way, so the machine may or may not exist."""


class Order(Struct, frozen=True):
    """What each machine of one pod set must be."""

    check: str
    workload: Identity
    variant: str
    reservation: int
    pod_set: str
    flavor: str
    labels: dict[str, str]
    requests: dict[str, int]
    has_command: bool


class ProvisionedMachine(Struct, frozen=True):
    name: str
    """It is also the name of its Node and of its token."""
    order: Order
    pod: int
    """Its number within the pod set."""
    provisioner: str
    creation: Creation
    creation_ends_by: datetime
    """The command has been stopped by then, even if its provisioner is never heard of again."""

    @property
    def dedication(self) -> Dedication:
        return Dedication(self.order.check, self.order.reservation, self.order.pod_set, self.order.flavor)


def machine_name(reservation: int, random: bytes) -> str:
    """The four random bytes keep apart the machines of two services that share a cloud account."""
    return f"queueing-{reservation}-{random.hex()}"


def is_machine_name(name: str) -> bool:
    return _NAME.fullmatch(name) is not None


def provisioner_of(queue: ClusterQueue, held: PodSetAssignment) -> tuple[str, str] | None:
    """Returns the check that makes the pod set's machines, which is the first that covers it, and the flavor."""
    for rule in queue.checks if queue.provisioned and held.count else ():
        covered = sorted(each for each in held.flavors.values() if rule.on_flavors is None or each in rule.on_flavors)
        if rule.provisions and covered:
            return rule.name, covered[0]
    return None


def shortage_of(node: Machine, requests: Mapping[str, int]) -> str | None:
    """Says why the node is too small for a pod with these requests."""
    for resource, needed in sorted(requests.items()):
        if (offered := node.allocatable.get(resource, 0)) < needed:
            has, needs = to_quantity(resource, offered), to_quantity(resource, needed)
            return f"machine {node.name} has {has} {resource}, and its pod needs {needs}"
    return None


def why_unready(node: Machine) -> str | None:
    if node.problem:
        return f"machine {node.name} is not ready, since {node.problem}"
    if not node.ready:
        return f"the agent of machine {node.name} is silent"
    if node.cordoned or node.taints:
        return f"machine {node.name} is {'cordoned' if node.cordoned else 'tainted'}"
    return None
