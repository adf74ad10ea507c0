"""`queueing run`. The runner itself is `queueing.client.runner`."""

from typing import Annotated

import typer

from queueing.cli import completion, placing
from queueing.cli.connection import connect
from queueing.cli.help import Command
from queueing.cli.options import Namespace
from queueing.cli.output import note
from queueing.cli.workloads import pairs, seconds
from queueing.model.errors import QueueingError


class RunCommand(Command):
    # Whatever follows the command's name is the command's, with or without `--`.
    allow_interspersed_args = False


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Run as it is, without a shell.")],
    queue: Annotated[
        str, typer.Option("--queue", "-q", autocompletion=completion.local_queues, help="The LocalQueue.")
    ],
    request: Annotated[
        list[str], typer.Option("--request", "-r", metavar="NAME=AMOUNT", help="Of each pod, as cpu=2. Repeatable.")
    ],
    name: Annotated[str | None, typer.Option(help="Generated, unless given.")] = None,
    namespace: Namespace = "default",
    count: Annotated[
        int | None, typer.Option(min=1, help="How many pods to charge for. The command runs once.")
    ] = None,
    priority: Annotated[int | None, typer.Option(help="Higher goes first.")] = None,
    priority_class: Annotated[str | None, typer.Option(help="A WorkloadPriorityClass.")] = None,
    label: Annotated[list[str] | None, typer.Option("--label", "-l", metavar="KEY=VALUE", help="Repeatable.")] = None,
    allowed_flavor: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Use no other flavors. Repeatable.")
    ] = None,
    require_topology: placing.RequireTopology = None,
    prefer_topology: placing.PreferTopology = None,
    unconstrained_topology: placing.UnconstrainedTopology = False,
    node: placing.NodeName = None,
    min_availability: placing.MinAvailability = None,
    lease: Annotated[
        str, typer.Option(metavar="DURATION", help="Its quota is freed this long after the last heartbeat.")
    ] = "60s",
    grace_period: Annotated[str, typer.Option(metavar="DURATION", help="From SIGTERM to SIGKILL.")] = "30s",
    max_time: Annotated[
        str | None, typer.Option(metavar="DURATION", help="The longest it may run, summed over attempts.")
    ] = None,
) -> None:
    """Run a command once it is admitted, and again after each eviction.

    Exits with the command's status. Its own are 75 (out of touch with the service), 124 (out of time), 125 (refused,
    or ended by someone else), and 126 or 127 (the command cannot be started).
    """
    from queueing.client.runner import running

    flavors = allowed_flavor and [each.strip() for each in ",".join(allowed_flavor).split(",")]
    fields = {
        "namespace": namespace,
        "name": name,
        "generateName": "run-" if name is None else None,
        "queue": queue,
        "requests": pairs(request, "--request", "cpu=2"),
        "count": count,
        "priority": priority,
        "priorityClass": priority_class,
        "labels": pairs(label, "--label", "team=vision") if label else None,
        **placing.fields(require_topology, prefer_topology, unconstrained_topology, node, min_availability),
        "allowedFlavors": flavors or None,
        "leaseSeconds": whole_seconds(lease, "--lease", least=1),
        "gracePeriodSeconds": whole_seconds(grace_period, "--grace-period", least=0),
        "maximumExecutionTimeSeconds": None if max_time is None else whole_seconds(max_time, "--max-time", least=1),
    }
    workload = {field: value for field, value in fields.items() if value is not None}
    try:
        with connect() as client:
            url, token = client.url, client.token
    except QueueingError as error:
        _tell(f"error: {error.detail}")
        raise typer.Exit(running.REFUSED) from None
    raise typer.Exit(running.run(url, token, workload, command, _tell))


def whole_seconds(text: str, option: str, least: int) -> int:
    if not (amount := float(seconds(text, option))).is_integer() or amount < least:
        raise typer.BadParameter(f"{text!r} should be whole seconds, and at least {least}.", param_hint=option)
    return int(amount)


def _tell(text: str) -> None:
    """Marked, because the command writes to the same place."""
    note(f"queueing: {text}")
