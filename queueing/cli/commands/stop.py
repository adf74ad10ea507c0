"""`queueing stop` deactivates workloads or stops queues from admitting, and `queueing resume` undoes that."""

from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import arrays
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.exits import Usage, for_each
from queueing.cli.kinds import ARRAYS, CLUSTER_QUEUES, LOCAL_QUEUES, WORKLOADS
from queueing.cli.options import Force, Namespace
from queueing.cli.output.terminal import say, warn
from queueing.cli.targets import Target, targets
from queueing.model.errors import Conflict, NotFound
from queueing.model.states import State

if TYPE_CHECKING:
    from queueing.client import Client

_STOPPABLE = (WORKLOADS, ARRAYS, CLUSTER_QUEUES, LOCAL_QUEUES)
Stoppable = Annotated[
    list[str],
    typer.Argument(
        metavar="[KIND] NAME...",
        autocompletion=completion.workloads,
        help="Workloads or arrays, unless KIND is clusterqueue or localqueue.",
    ),
]


def stop(
    words: Stoppable,
    namespace: Namespace = "default",
    drain: Annotated[bool, typer.Option("--drain", help="Also evict the work that a queue has admitted.")] = False,
    force: Force = False,
) -> None:
    """Take a workload out of its queue, or stop a queue admitting.

    A running workload is evicted. A stopped queue lets its admitted work finish, unless --drain is given.
    """
    chosen = targets(words, namespace, among=_STOPPABLE, implied=WORKLOADS)
    if drain and any(target.kind in (WORKLOADS, ARRAYS) for target in chosen):
        raise Usage("--drain is for queues, as in `queueing stop clusterqueue NAME --drain`.")
    if force and any(target.kind not in (WORKLOADS, ARRAYS) for target in chosen):
        raise Usage("--force is for workloads.")
    with connect() as client:

        def stop_one(target: Target) -> None:
            if target.kind is WORKLOADS:
                workload = client.deactivate(target.name, namespace=target.namespace, force=force)
                say(f"{target} {'told to stop' if workload.state == 'Evicting' else 'stopped'}")
            elif target.kind is ARRAYS:
                counts = client.patch_array(target.name, namespace=target.namespace, active=False).counts
                if force:
                    _end_grace_periods(client, target)
                count = counts.pending + counts.running + counts.inactive
                say(f"{target} stopped ({count:,} of its elements)")
            else:
                client.stop_queue(target.name, namespace=target.scope, drain=drain)
                say(f"{target} stopped, and its admitted work {'is being evicted' if drain else 'goes on'}")

        for_each(chosen, lambda target: arrays.or_array(client, target, stop_one))


def resume(words: Stoppable, namespace: Namespace = "default") -> None:
    """Put a workload back in its place, or let a queue admit again."""
    chosen = targets(words, namespace, among=_STOPPABLE, implied=WORKLOADS)
    with connect() as client:

        def resume_one(target: Target) -> None:
            if target.kind is WORKLOADS:
                client.activate(target.name, namespace=target.namespace)
            elif target.kind is ARRAYS:
                warn(client.patch_array(target.name, namespace=target.namespace, active=True).get("warnings", []))
            else:
                client.resume_queue(target.name, namespace=target.scope)
            say(f"{target} resumed")

        for_each(chosen, lambda target: arrays.or_array(client, target, resume_one))


def _end_grace_periods(client: "Client", array: Target) -> None:
    for each in arrays.elements(client, array, [State.ADMITTED, State.EVICTING]):
        with suppress(NotFound, Conflict):  # It has ended meanwhile.
            client.deactivate(each.name, namespace=each.namespace, uid=each.uid, force=True)
