"""`queueing stop` deactivates workloads or stops queues from admitting, and `queueing resume` undoes that."""

from typing import Annotated

import typer

from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.exits import Usage, for_each
from queueing.cli.kinds import CLUSTER_QUEUES, LOCAL_QUEUES, WORKLOADS
from queueing.cli.options import Force, Namespace
from queueing.cli.output.terminal import say
from queueing.cli.targets import Target, targets

_STOPPABLE = (WORKLOADS, CLUSTER_QUEUES, LOCAL_QUEUES)
Stoppable = Annotated[
    list[str],
    typer.Argument(
        metavar="[KIND] NAME...",
        autocompletion=completion.workloads,
        help="Workloads, unless KIND is clusterqueue or localqueue.",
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
    if drain and any(target.kind is WORKLOADS for target in chosen):
        raise Usage("--drain is for queues, as in `queueing stop clusterqueue NAME --drain`.")
    if force and any(target.kind is not WORKLOADS for target in chosen):
        raise Usage("--force is for workloads.")
    with connect() as client:

        def stop_one(target: Target) -> None:
            if target.kind is WORKLOADS:
                workload = client.deactivate(target.name, namespace=target.namespace, force=force)
                say(f"{target} {'told to stop' if workload.state == 'Evicting' else 'stopped'}")
            else:
                client.stop_queue(target.name, namespace=target.scope, drain=drain)
                say(f"{target} stopped, and its admitted work {'is being evicted' if drain else 'goes on'}")

        for_each(chosen, stop_one)


def resume(words: Stoppable, namespace: Namespace = "default") -> None:
    """Put a workload back in its place, or let a queue admit again."""
    chosen = targets(words, namespace, among=_STOPPABLE, implied=WORKLOADS)
    with connect() as client:

        def resume_one(target: Target) -> None:
            if target.kind is WORKLOADS:
                client.activate(target.name, namespace=target.namespace)
            else:
                client.resume_queue(target.name, namespace=target.scope)
            say(f"{target} resumed")

        for_each(chosen, resume_one)
