"""The calls that an agent makes for its node. Each is tried once, since an agent retries for as long as it runs."""

from collections.abc import Mapping, Sequence

from queueing.client.calls import Call, Operation, path
from queueing.schemas import AssignedPod, Json, Registered

_TIMEOUT_SECONDS = 10


def register(node: str, registration: Json) -> Operation[Registered]:
    return Registered.of((yield Call("PUT", path(None, "nodes", node, "agent"), body=registration, timeout=60)).json)


def leave(node: str, agent: str) -> Operation[Json]:
    return (yield Call("POST", path(None, "nodes", node, "agent", "leave"), body={"agent": agent}, timeout=3)).json


def assigned_pods(node: str, agent: str, known: Mapping[str, str | None], wait: float) -> Operation[list[AssignedPod]]:
    body = {"agent": agent, "known": known, "wait": wait}
    where = path(None, "nodes", node, "agent", "pods")
    answer = yield Call("POST", where, body=body, waits=wait, timeout=_TIMEOUT_SECONDS)
    return [AssignedPod.of(each) for each in answer.json["items"]]


def report_pods(node: str, agent: str, reports: Sequence[Json]) -> Operation[list[str]]:
    """Returns the ids of the pods whose reports must be sent again."""
    where = path(None, "nodes", node, "agent", "reports")
    answer = yield Call("POST", where, body={"agent": agent, "items": reports}, timeout=60)
    return list(answer.json["locked"])


def report_measurements(node: str, agent: str, items: Sequence[Json]) -> Operation[Json]:
    where = path(None, "nodes", node, "agent", "measurements")
    return (yield Call("POST", where, body={"agent": agent, "items": items}, timeout=_TIMEOUT_SECONDS)).json
