"""`queueing run`. The runner itself is `queueing.execution`."""

from typing import Annotated

import typer

from queueing.cli.commands.reports import whole_seconds
from queueing.cli.connection import NAMESPACE, connect
from queueing.cli.help import Command
from queueing.cli.inputs import workload_flags as flags
from queueing.cli.options import not_blank
from queueing.cli.output.terminal import note
from queueing.model.errors import QueueingError


class RunCommand(Command):
    # Whatever follows the command's name is the command's, with or without `--`.
    allow_interspersed_args = False


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Run as it is, without a shell.")],
    request: Annotated[list[str], flags.REQUEST],
    queue: flags.Queue = None,
    name: flags.Name = None,
    owner: flags.Owner = None,
    namespace: Annotated[
        str | None,
        typer.Option(
            "--namespace",
            "-n",
            envvar=NAMESPACE,
            callback=not_blank,
            show_default="the token's only one, or default",
            help="The namespace.",
        ),
    ] = None,
    count: Annotated[
        int | None, typer.Option(min=1, help="How many pods to charge for. The command runs once.")
    ] = None,
    priority: flags.Priority = None,
    priority_class: flags.PriorityClass = None,
    label: flags.Labels = None,
    allowed_flavor: Annotated[
        list[str] | None, typer.Option(metavar="NAME", help="Use no other flavors. Repeatable.")
    ] = None,
    require_topology: flags.RequireTopology = None,
    prefer_topology: flags.PreferTopology = None,
    unconstrained_topology: flags.UnconstrainedTopology = False,
    node: flags.NodeName = None,
    min_availability: flags.MinAvailability = None,
    lease: Annotated[
        str, typer.Option(metavar="DURATION", help="How long it may go on while the service cannot be reached.")
    ] = "11m",
    grace_period: Annotated[str, typer.Option(metavar="DURATION", help="From SIGTERM to SIGKILL.")] = "30s",
    max_time: flags.MaxTime = None,
) -> None:
    """Run a command once it is admitted, and again after each eviction.

    Exits with the command's status. Its own are 75 (out of touch with the service), 124 (out of time), 125 (refused,
    or ended by someone else), and 126 or 127 (the command cannot be started).
    """
    from queueing.execution import runner

    flavors = allowed_flavor and [each.strip() for each in ",".join(allowed_flavor).split(",")]
    fields = {
        "namespace": namespace,
        "generateName": "run-" if name is None else None,
        **flags.fields(name, owner, queue, request, count, priority, priority_class, label, max_time),
        **flags.placing_fields(require_topology, prefer_topology, unconstrained_topology, node, min_availability),
        "allowedFlavors": flavors or None,
        "leaseSeconds": whole_seconds(lease, "--lease", least=1),
        "gracePeriodSeconds": whole_seconds(grace_period, "--grace-period", least=0),
    }
    workload = {field: value for field, value in fields.items() if value is not None}
    try:
        with connect() as client:
            url, token = client.url, client.token
    except QueueingError as error:
        _tell(f"error: {error.detail}")
        raise typer.Exit(runner.REFUSED) from None
    raise typer.Exit(runner.run(url, token, workload, command, _tell))


def _tell(text: str) -> None:
    """Marked, because the command writes to the same place."""
    note(f"queueing: {text}")
