"""The calls that a Kubernetes bridge makes. Each is tried once, since a bridge retries for as long as it runs."""

from queueing.client.calls import Call, Operation, path
from queueing.schemas import Bridge, Json

_TIMEOUT_SECONDS = 30


def call(method: str, bridge: str, route: str | None, body: Json) -> Operation[Json]:
    where = path(None, "bridges", bridge, *([route] if route else []))
    return (yield Call(method, where, body=body, waits=body.get("wait", 0), timeout=_TIMEOUT_SECONDS)).json


def unregister(bridge: str) -> Operation[Bridge]:
    return Bridge.of((yield Call("DELETE", path(None, "bridges", bridge))).json)
