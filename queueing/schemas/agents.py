"""The responses to agents: the pods that a node must run, and what became of its reports."""

from typing import Annotated, Literal

from queueing.schemas.base import Schema, optional, required
from queueing.schemas.workloads import Admission

_FROM_THE_REQUEST = "In seconds from when the request was sent. A later answer moves it"


class PodProgram(Schema):
    """What an agent needs to start a pod. It never changes."""

    pod_set: str = required(alias="podSet")
    command: list[str] = required("With `$(NAME)` expanded, so it is as secret as `env`")
    program_name: str = required("Its first word as it was written, for messages", alias="programName")
    env: dict[str, str]
    working_dir: str | None = required(alias="workingDir")
    requests: dict[str, int] = required("In thousandths for cpu, and whole units otherwise")
    world_size: int = required(alias="worldSize")
    ready_after_seconds: float = required("How long it must run to count as started", alias="readyAfterSeconds")
    admission: Admission


class Rendezvous(Schema):
    address: str
    port: int


class AssignedPod(Schema):
    id: str = required("It names this pod of this attempt, and is never reused")
    revision: str = required("It changes whenever the agent has something to do")
    namespace: str
    name: str
    uid: str
    attempt: int
    rank: int
    action: Annotated[str, Literal["Prepare", "Run", "Stop"]] = required("A pod with peers is first only prepared")
    started: bool = required("Whether its start has been reported. If so, it must never be started again")
    grace_period_seconds: int = required(alias="gracePeriodSeconds")
    lease_seconds: int = required(alias="leaseSeconds")
    terminate_after: float = required(f"When it gets SIGTERM. {_FROM_THE_REQUEST}", alias="terminateAfter")
    kill_after: float = required(f"When it must be gone. {_FROM_THE_REQUEST}", alias="killAfter")
    rendezvous: Rendezvous | None = required("Where rank 0 listens, once all pods are prepared")
    program: PodProgram | None = optional("Only for a pod that the agent does not know", init=False)


class AssignedPods(Schema):
    pods: list[AssignedPod] = required("All that have not ended. The agent must kill any other", alias="items")


class Registered(Schema):
    flavors: list[str] = required("Those whose `nodeLabels` the node has")
    cordoned: bool


class Left(Schema):
    """It has no fields."""


class ReportsTaken(Schema):
    locked: list[str] = required("The ids of the pods whose reports must be sent again")
