"""Binds a command's pods to the machines that a provisioner has made for them, when its check reports Ready.

Nobody else may use those nodes, so this needs only the workload's lock, and not that of a scheduling group.
"""

from msgspec.structs import replace

from queueing.model.config.rules import ClusterQueue, Machine
from queueing.model.errors import Conflict
from queueing.model.lifecycle.journal import Journal
from queueing.model.node_loads import add_loads, loads_of
from queueing.model.provisioning import provisioner_of, shortage_of, why_unready
from queueing.model.states import CheckState, Reason
from queueing.model.submission import PodSet
from queueing.model.workload import Variant, Workload


def will_get_nodes(variant: Variant, queue: ClusterQueue) -> bool:
    """Whether each pod set of a command has its nodes, or a check whose Ready will bring them."""
    for held in variant.assignment.values():
        if held.count and not held.nodes:
            found = provisioner_of(queue, held)
            if found is None or variant.checks[found[0]].state is not CheckState.PENDING:
                return False
    return True


def bind_to_machines(journal: Journal, workload: Workload, variant: Variant, check: str, is_simulated: bool) -> None:
    """Gives each pod that waits for this check a machine. Raises Conflict before it has changed anything."""
    queue, bound = journal.catalog.queue(workload.cluster_queue), {}
    for pod_set in workload.pod_sets:
        held = variant.assignment[pod_set.name]
        if held.nodes or (found := provisioner_of(queue, held)) is None or found[0] != check:
            continue
        if is_simulated:
            names = [f"{variant.reservation}/{pod_set.name}/{pod}" for pod in range(held.count)]
        else:
            machines = _made_for(journal, variant, pod_set)
            if missing := _what_is_missing(machines, pod_set, held.count):
                raise Conflict(f"{workload}: check {check} cannot be Ready, since {missing}")
            names = sorted(each.name for each in machines)[: held.count]
        bound[pod_set.name] = replace(held, nodes=dict.fromkeys(names, 1))
    if not bound:
        return
    variant.assignment = variant.assignment | bound
    loads = loads_of(workload.pod_sets, bound)
    journal.moved.add(workload.id)
    # Only a pass writes the nodes' usage, so the room is taken as a negative release.
    add_loads(journal.vacated, loads, -1)
    if not is_simulated:
        # A node may be failing just now, and the pass that hears of it may not see these pods yet.
        journal.wake(workload.cluster_queue, Reason.CHECK_READY).nodes.update(loads)


def _made_for(journal: Journal, variant: Variant, pod_set: PodSet) -> list[Machine]:
    return [
        each
        for each in journal.catalog.fleet.machines.values()
        if each.agent
        and (dedication := each.agent.dedication)
        and (dedication.reservation, dedication.pod_set) == (variant.reservation, pod_set.name)
    ]


def _what_is_missing(machines: list[Machine], pod_set: PodSet, count: int) -> str | None:
    if len(machines) < count:
        return (
            f"agents have registered on {len(machines)} of the {count} machines of pod set {pod_set.name}; "
            "`queueing provisioner` makes those, and reports this check"
        )
    return next(filter(None, (why_unready(each) or shortage_of(each, pod_set.requests) for each in machines)), None)
