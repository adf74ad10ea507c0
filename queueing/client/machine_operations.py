"""The calls that a provisioner makes for its check. Each is tried once, since it retries for as long as it runs."""

from queueing.client.calls import Call, Operation, given, path
from queueing.schemas import Json, MachineList, MachineOrder, NewMachine

_TIMEOUT_SECONDS = 30


def list_machines(check: str, after: str | None = None, wait: float = 0) -> Operation[MachineList]:
    query = given(after=after, wait=wait)
    return MachineList.of((yield Call("GET", _path(check), query, waits=wait, timeout=_TIMEOUT_SECONDS)).json)


def record(check: str, provisioner: str, order: MachineOrder, pod: int) -> Operation[NewMachine]:
    named = {key: order[key] for key in ("namespace", "workload", "reservation", "podSet")}
    body = named | {"provisioner": provisioner, "pod": pod}
    return NewMachine.of((yield Call("POST", _path(check), body=body, timeout=_TIMEOUT_SECONDS)).json)


def end_creation(check: str, name: str, creation: str) -> Operation[Json]:
    return (yield Call("PATCH", _path(check, name), body={"creation": creation}, timeout=_TIMEOUT_SECONDS)).json


def forget(check: str, name: str) -> Operation[Json]:
    return (yield Call("DELETE", _path(check, name), timeout=_TIMEOUT_SECONDS)).json


def _path(check: str, *name: str) -> str:
    return path(None, "admissionchecks", check, "machines", *name)
