"""The Node of an agent. The agent owns its status, `spec.agent` and the labels that it names. Admins own the rest."""

from datetime import datetime
from typing import Annotated

import msgspec
from pydantic import Field

from queueing.manifests import fields
from queueing.manifests.compiler import from_body, node_status
from queueing.manifests.kinds.nodes import Allocatable
from queueing.manifests.strict import Strict
from queueing.model.config.manifest import Body, Key, Manifest
from queueing.model.config.rules import NodeStatus
from queueing.model.provisioning import ProvisionedMachine

MAX_NAMESPACES = 256


class Registration(Strict):
    agent: fields.Name = Field(description="A random id that the agent keeps with its pods, and sends with each call")
    namespaces: list[fields.ShortName] = Field(
        min_length=1, max_length=MAX_NAMESPACES, description="Those whose commands it runs"
    )
    labels: fields.Labels = Field({}, description="Added to those that an admin has given the Node")
    allocatable: Allocatable
    limits_enforced: bool = Field(False, description="Whether it holds pods to their cpu and memory")
    version: Annotated[fields.Text, Field(max_length=64)] = ""
    problem: Annotated[fields.Text, Field(max_length=256)] | None = Field(
        None, description="Why it can start no pods. The node is then not ready, and keeps those that run"
    )


def registered(
    name: str, registration: Registration, stored: Manifest | None, provisioned: ProvisionedMachine | None = None
) -> Manifest:
    """Returns the Node as it is once this agent has it. A provisioned one gets its flavors' labels."""
    new: Body = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "spec": {"unschedulable": False}}
    body = stored.body if stored else new
    earlier = body["spec"].get("agent", {}).get("labels", {})
    labels = {key: value for key, value in body["metadata"].get("labels", {}).items() if key not in earlier}
    own = registration.labels | (provisioned.order.labels if provisioned else {})
    _set_labels(body, labels | own)
    body["spec"]["agent"] = {"namespaces": sorted(set(registration.namespaces)), "labels": own}
    if provisioned:
        body["spec"]["agent"]["dedication"] = msgspec.to_builtins(provisioned.dedication)
    body["status"] = {
        "allocatable": registration.allocatable,
        "conditions": [{"type": "Ready", "status": "False" if registration.problem else "True"}],
        "agent": {"version": registration.version, "limitsEnforced": registration.limits_enforced},
    }
    if registration.problem:
        body["status"]["agent"]["problem"] = registration.problem
    return from_body(Key("Node", "", name), body)


def silent(status: NodeStatus, since: datetime) -> NodeStatus:
    body = msgspec.json.decode(status.json)
    body["conditions"] = [{"type": "Ready", "status": "Unknown"}]
    body["agent"]["silentSince"] = since
    body["agent"].pop("problem", None)
    return node_status(msgspec.json.encode(body).decode())


def keeping_agent(applied: Manifest, stored: Manifest) -> Manifest:
    """Returns an admin's manifest together with the agent's part of the stored one."""
    body, kept = applied.body, stored.body
    agent = body["spec"]["agent"] = kept["spec"]["agent"]
    _set_labels(body, agent["labels"] | body["metadata"].get("labels", {}))
    return from_body(applied.key, body | {"status": kept["status"]})


def _set_labels(body: Body, labels: dict[str, str]) -> None:
    body["metadata"].pop("labels", None)
    if labels:
        body["metadata"]["labels"] = dict(sorted(labels.items()))
