"""Builds the environment variables and the hostfile that tell a command about its admission."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from tempfile import NamedTemporaryFile

from queueing.schemas import Admission, Workload

LONGEST_VALUE = 100_000
"""Linux refuses to start a program if one of its variables exceeds 128 KiB."""
_NOT_ALWAYS_SET = ("QUEUEING_NODES", "QUEUEING_NODE_PODS", "QUEUEING_HOSTFILE", "QUEUEING_INDEX")


@contextmanager
def environment_for(workload: Workload, admission: Admission, restarts: int) -> Iterator[dict[str, str]]:
    """Yields the runner's environment plus the QUEUEING_ variables. The hostfile is deleted when the block ends."""
    # A nested `queueing run` must not pass on the nodes or the index of the outer one.
    variables = {name: value for name, value in os.environ.items() if name not in _NOT_ALWAYS_SET}
    variables |= admission_variables(workload.namespace, workload.name, admission, restarts)
    if workload.element:
        variables["QUEUEING_INDEX"] = str(workload.element.index)
    if not admission.nodes:
        yield variables
        return
    with NamedTemporaryFile("w", prefix="hosts-") as hostfile:
        hostfile.write(hosts_of(admission))
        hostfile.flush()
        yield variables | {"QUEUEING_HOSTFILE": hostfile.name}


def admission_variables(namespace: str, name: str, admission: Admission, restarts: int) -> dict[str, str]:
    variables = {
        "QUEUEING_NAMESPACE": namespace,
        "QUEUEING_WORKLOAD": name,
        "QUEUEING_ATTEMPT": str(admission.attempt),
        "QUEUEING_RESTARTS": str(restarts),
        "QUEUEING_FLAVOR": ",".join(admission.flavors),
        "QUEUEING_ASSIGNMENT": _assignment(admission),
    }
    nodes = admission.nodes
    lists = {"QUEUEING_NODES": ",".join(nodes), "QUEUEING_NODE_PODS": ",".join(map(str, nodes.values()))}
    # Lists that are too long are both left out, because a truncated list would look complete.
    return variables | lists if nodes and max(map(len, lists.values())) <= LONGEST_VALUE else variables


def hosts_of(admission: Admission) -> str:
    """Returns a hostfile, as MPI and DeepSpeed read it."""
    return "".join(f"{node} slots={pods}\n" for node, pods in admission.nodes.items())


def _assignment(admission: Admission) -> str:
    if len(whole := json.dumps(admission)) <= LONGEST_VALUE:
        return whole
    pod_sets = {
        name: {field: value for field, value in each.items() if field != "nodes"}
        for name, each in admission.pod_sets.items()
    }
    return json.dumps(admission | {"podSets": pod_sets})
