"""The client's calls for nodes, repair and rollouts. As in `operations`, each is a method of both clients."""

from queueing.client.calls import Call, Operation, given, path
from queueing.model.access import OWN_NAMESPACE
from queueing.schemas import DrainedOccupant, Json, Repair, Rollout


def cordon(node: str) -> Operation[Json]:
    """Keep new pods off the node, and leave those that it has. Returns its manifest."""
    return (yield Call("POST", path(None, "nodes", node, "cordon"), body={})).json


def uncordon(node: str) -> Operation[Json]:
    """Undoes `cordon`, also that of `drain`."""
    return (yield Call("POST", path(None, "nodes", node, "uncordon"), body={})).json


def drain(node: str) -> Operation[list[DrainedOccupant]]:
    """Cordon the node, and evict all but the instances of SystemWorkloads. It does not wait for grace periods."""
    answer = yield Call("POST", path(None, "nodes", node, "drain"), body={})
    return [DrainedOccupant.of(each) for each in answer.json["items"]]


def repair(*, dry_run: bool = False) -> Operation[Repair]:
    """Evict the workloads whose pods violate their own anti-affinity. Never repeated: its caps are for one run."""
    return Repair.of(
        (yield Call("POST", "/v1/repair", given(dryRun=dry_run or None), body={}, repeatable=dry_run)).json
    )


def latest_repair() -> Operation[Repair]:
    """Returns the report of the latest periodic run. Raises `NotFound` if there has been none."""
    return Repair.of((yield Call("GET", "/v1/repair")).json)


def rollout_status(name: str, *, namespace: str = OWN_NAMESPACE) -> Operation[Rollout]:
    """Returns the status of a SystemWorkload's rollout."""
    return Rollout.of((yield Call("GET", path(namespace, "systemworkloads", name))).json["status"])


def promote_rollout(name: str, *, namespace: str = OWN_NAMESPACE, version: int | None = None) -> Operation[Rollout]:
    """Go on from the canaries. Raises `Conflict` until enough are healthy, or if `version` is not the current one."""
    return _rollout_command(name, namespace, "promote", version)


def undo_rollout(name: str, *, namespace: str = OWN_NAMESPACE, version: int | None = None) -> Operation[Rollout]:
    """Go back to the status's `undo_to`. Raises `Conflict` if that is None, or `version` is not the current one."""
    return _rollout_command(name, namespace, "undo", version)


def _rollout_command(name: str, namespace: str, verb: str, version: int | None) -> Operation[Rollout]:
    # Without a version, a repeat could hit the next one.
    where = path(namespace, "systemworkloads", name, verb)
    return Rollout.of((yield Call("POST", where, body=given(version=version), repeatable=version is not None)).json)
