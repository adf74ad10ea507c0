"""The responses about nodes: what runs on them, a drain, and anti-affinity repair."""

from datetime import datetime
from typing import Annotated, Literal

from queueing.model.states import State
from queueing.schemas.base import Json, Schema, optional, required
from queueing.schemas.configuration import KubernetesList


class Occupant(Schema):
    """The part of a workload's variant that is on one node."""

    namespace: str
    name: str
    uid: str
    priority: int
    variant: str
    state: Annotated[str, State] = required("The variant's")
    attempt: int | None = required("Null for a variant that only has a reservation")
    system_workload: str | None = required("The SystemWorkload whose instance it is", alias="systemWorkload")
    pod_sets: dict[str, int] = required("How many pods of each are there", alias="podSets")
    allocated: dict[str, str]


class AgentStatus(Schema):
    version: str
    limits_enforced: bool = required("Whether it holds pods to their cpu and memory", alias="limitsEnforced")
    silent_since: datetime | None = optional("While the agent is silent: its last call", init=False)
    problem: str | None = optional("While the agent can start no pods: why", init=False)


class NodeStatus(Schema):
    allocatable: dict[str, str] = optional(init=False)
    conditions: list[Json] = optional(init=False)
    agent: AgentStatus | None = optional("If an agent has registered the node", init=False)
    allocated: dict[str, str] = required("The requests of all pods there, whoever's they are")
    pods: int
    flavors: list[str] = required("Those that place pods on it")
    workloads: list[Occupant] = optional("Not in lists. The oldest 1,000 that the token may see", init=False)


class Node(Schema):
    api_version: Literal["v1"] = required(alias="apiVersion")
    kind: Literal["Node"]
    metadata: Json
    spec: Json = optional(init=False)
    status: NodeStatus


class NodeList(KubernetesList):
    nodes: list[Node] = required(alias="items")


class DrainedOccupant(Occupant):
    action: Annotated[str, Literal["evicted", "leaving", "kept"]] = required(
        "Evicted by this call; told to stop before it; or left alone, as an instance of a SystemWorkload"
    )


class Drained(Schema):
    node: str
    occupants: list[DrainedOccupant] = required("Those whose `state` is Evicting have yet to leave", alias="items")


class AvoidedPod(Schema):
    name: str = required("Its workload's, in the same namespace")
    pod_set: str = required(alias="podSet")
    node: str


class Violation(Schema):
    namespace: str
    name: str
    uid: str
    variant: str
    pod_set: str = required(alias="podSet")
    node: str
    topology_key: str = required(alias="topologyKey")
    avoids: AvoidedPod
    message: str
    reason: str | None = optional("Why it was not evicted", init=False)


class Repair(Schema):
    ran_at: datetime = required(alias="ranAt")
    dry_run: bool = required(alias="dryRun")
    evicted: list[Violation] = required("In a dry run, those that would be")
    unfixable: list[Violation]
