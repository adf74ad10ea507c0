"""`queueing run` runs a local command under quota. This module reads the flags; `queueing.execution` does the rest."""

from typing import Annotated

import typer

from queueing.cli.connection import NAMESPACE, connect
from queueing.cli.exits import Usage
from queueing.cli.help import Command
from queueing.cli.inputs import pipeline_flags, workload_flags
from queueing.cli.options import not_blank
from queueing.cli.output.terminal import note
from queueing.model.errors import QueueingError


class RunCommand(Command):
    # Every word after the program's name is that program's argument, with or without `--`.
    allow_interspersed_args = False


def run(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...", help="Run as it is, without a shell.")],
    request: Annotated[list[str], workload_flags.REQUEST],
    queue: workload_flags.Queue = None,
    name: workload_flags.Name = None,
    owner: workload_flags.Owner = None,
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
    priority: workload_flags.Priority = None,
    priority_class: workload_flags.PriorityClass = None,
    label: workload_flags.Labels = None,
    allowed_flavor: workload_flags.AllowedFlavors = None,
    require_topology: workload_flags.RequireTopology = None,
    prefer_topology: workload_flags.PreferTopology = None,
    unconstrained_topology: workload_flags.UnconstrainedTopology = False,
    node: workload_flags.NodeName = None,
    min_availability: workload_flags.MinAvailability = None,
    lease: Annotated[
        str, typer.Option(metavar="DURATION", help="How long it may go on while the service cannot be reached.")
    ] = "11m",
    grace_period: Annotated[str, typer.Option(metavar="DURATION", help="From SIGTERM to SIGKILL.")] = "30s",
    max_time: workload_flags.MaxTime = None,
    after: pipeline_flags.After = None,
    not_before: pipeline_flags.NotBefore = None,
    retries: pipeline_flags.Retries = None,
    retry_backoff: pipeline_flags.RetryBackoff = None,
    retry_on_exit_code: pipeline_flags.RetryOnExitCodes = None,
    array: Annotated[str | None, typer.Option("--array", "-a", hidden=True)] = None,
) -> None:
    """Run a command on this machine once it is admitted, and again after each eviction or for a retry.

    Exits with the command's status. Its own are 75 (out of touch with the service), 124 (out of time), 125 (refused,
    or ended by someone else), and 126 or 127 (the command cannot be started).
    """
    from queueing.execution import runner

    if array is not None:
        raise Usage(
            "`run` runs one command here. For an array, use `queueing submit --array`, whose elements agents run."
        )
    fields = {
        "namespace": namespace,
        "generateName": "run-" if name is None else None,
        **workload_flags.fields(name, owner, queue, request, count, priority, priority_class, label, max_time),
        **workload_flags.placement_fields(
            require_topology, prefer_topology, unconstrained_topology, node, min_availability
        ),
        **workload_flags.running_fields(allowed_flavor, lease, grace_period),
        **pipeline_flags.start_fields(after, None, not_before, namespace),
        **pipeline_flags.retry_fields(retries, retry_backoff, retry_on_exit_code),
    }
    workload = {field: value for field, value in fields.items() if value is not None}
    try:
        with connect() as client:
            url, token = client.url, client.token
    except QueueingError as error:
        _print_status(f"error: {error.detail}")
        raise typer.Exit(runner.REFUSED) from None
    raise typer.Exit(runner.run(url, token, workload, command, _print_status))


def _print_status(text: str) -> None:
    """Prints with a prefix, because the command writes to the same standard error."""
    note(f"queueing: {text}")
