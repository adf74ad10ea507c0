"""The responses to provisioners: the machines that reservations need, and those that have been recorded."""

from typing import Annotated

from queueing.model.provisioning import Creation
from queueing.schemas.base import Schema, required


class MachineOrder(Schema):
    """What each machine of one pod set must be."""

    namespace: str
    workload: str
    uid: str
    variant: str
    reservation: int
    pod_set: str = required(alias="podSet")
    flavor: str
    node_labels: dict[str, str] = required("Those of the pod set's flavors", alias="nodeLabels")
    requests: dict[str, int] = required("Of one pod. In thousandths for cpu, and whole units otherwise")
    has_command: bool = required("Then Ready needs an agent on each machine", alias="hasCommand")


class ProvisionedMachine(MachineOrder):
    name: str = required("Also that of its Node and its token. It is never reused")
    pod: int = required("Its number within the pod set")
    provisioner: str = required("The id of the one that recorded it")
    creation: Annotated[str, Creation]
    creation_seconds_left: float = required("After this, its creation runs no more", alias="creationSecondsLeft")
    wanted: bool = required("True for as long as its reservation holds quota")
    waits_for: str | None = required("Why its node cannot take the pod yet", alias="waitsFor")
    shortage: str | None = required("Why its node is too small for the pod")


class NewMachine(ProvisionedMachine):
    token: str = required("For its agent. It is never shown again")


class WantedPodSet(MachineOrder):
    pods: int = required("Each needs a machine")


class WaitingReservation(Schema):
    """A reservation for which the check is Pending."""

    namespace: str
    workload: str
    uid: str
    variant: str
    reservation: int
    seconds_left: float = required("Until the check times out", alias="secondsLeft")
    pod_sets: list[WantedPodSet] = required("Those whose machines this check makes", alias="podSets")


class MachineList(Schema):
    revision: str = required("It changes whenever the provisioner may have something to do")
    waiting: list[WaitingReservation] = required("The oldest first")
    machines: list[ProvisionedMachine] = required(alias="items")
