"""The routes that look after nodes. As in `operations`, each function is a method of both clients."""

from queueing.client.calls import Call, Operation, path
from queueing.client.results import DrainedOccupant, Json


def cordon(node: str) -> Operation[Json]:
    """The node keeps its pods, and gets no more. Returns its manifest."""
    return (yield Call("POST", path(None, "nodes", node, "cordon"), body={})).json


def uncordon(node: str) -> Operation[Json]:
    """Undoes `cordon`, also that of `drain`."""
    return (yield Call("POST", path(None, "nodes", node, "uncordon"), body={})).json


def drain(node: str) -> Operation[list[DrainedOccupant]]:
    """Cordon the node, and evict all but the instances of SystemWorkloads. It does not wait for grace periods."""
    answer = yield Call("POST", path(None, "nodes", node, "drain"), body={})
    return [DrainedOccupant(each) for each in answer.json["items"]]
