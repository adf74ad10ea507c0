"""`queueing submit` submits one workload that flags describe. `submit_file` handles `--filename`."""

from typing import Annotated

import typer

from queueing.cli.connection import NAMESPACE, connect
from queueing.cli.exits import Code, Usage
from queueing.cli.inputs import workload_flags
from queueing.cli.kinds import WORKLOADS
from queueing.cli.options import Output
from queueing.cli.output.explanation import print_dry_run
from queueing.cli.output.objects import print_one
from queueing.cli.output.terminal import Format, say, warn
from queueing.model.errors import Conflict


def submit(
    queue: workload_flags.Queue = None,
    request: Annotated[list[str] | None, workload_flags.REQUEST] = None,
    name: workload_flags.Name = None,
    owner: workload_flags.Owner = None,
    count: Annotated[int | None, typer.Option(help="How many pods; 1 unless given.")] = None,
    priority: workload_flags.Priority = None,
    priority_class: workload_flags.PriorityClass = None,
    label: workload_flags.Labels = None,
    max_time: workload_flags.MaxTime = None,
    require_topology: workload_flags.RequireTopology = None,
    prefer_topology: workload_flags.PreferTopology = None,
    unconstrained_topology: workload_flags.UnconstrainedTopology = False,
    node: workload_flags.NodeName = None,
    min_availability: workload_flags.MinAvailability = None,
    filename: Annotated[
        list[str] | None,
        typer.Option(
            "--filename",
            "-f",
            metavar="PATH",
            help="JSON Lines, JSON or YAML, or - for standard input. Safe to repeat.",
        ),
    ] = None,
    idempotency_key: Annotated[
        str | None,
        typer.Option(
            metavar="TEXT",
            help="Unnamed workloads are submitted once for each key, which is the file's name unless given.",
        ),
    ] = None,
    namespace: Annotated[
        str | None,
        typer.Option("--namespace", "-n", envvar=NAMESPACE, help="The namespace, for workloads that name none."),
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Say what would happen, and submit nothing.")] = False,
    output: Output = Format.TABLE,
) -> None:
    """Submit one workload, or all those in a file."""
    fields = {
        **workload_flags.fields(name, owner, queue, request, count, priority, priority_class, label, max_time),
        **workload_flags.placement_fields(
            require_topology, prefer_topology, unconstrained_topology, node, min_availability
        ),
    }
    given = {field: value for field, value in fields.items() if value is not None}
    if filename:
        from queueing.cli.commands.submit_file import submit_files

        if given.keys() - {"owner"}:
            raise Usage("With --filename, the queue, requests and the like come from the file. Leave those flags out.")
        if not dry_run and output not in (Format.TABLE, Format.NAME):
            raise Usage("With --filename, the only --output is name.")
        if not submit_files(filename, namespace, owner, idempotency_key, output, dry_run=dry_run):
            raise typer.Exit(Code.REFUSED)
        return
    if not request:
        raise Usage("Give --request, as in `--queue team --request cpu=2`, or a --filename.")
    document = given | ({"namespace": namespace} if namespace else {})
    with connect() as client:
        if dry_run:
            result = client.dry_run(document, idempotency_key=idempotency_key)
            _refuse_if_failed(result.get("failure"), is_named=name is not None)
            warn(result.get("warnings", ()))
            print_dry_run(result, output)
            return
        workload = client.submit(document, idempotency_key=idempotency_key)
    # Without --idempotency-key, a workload that already exists may come from the client's own retry, which is new.
    is_new = workload.created or (idempotency_key is None and (name is None or workload.get("retried")))
    if not is_new:
        _refuse_if_failed(workload.get("failure"), is_named=name is not None)
    warn(workload.warnings)
    if output is Format.TABLE:
        say(f"workload/{workload.namespace}/{workload.name} {'submitted' if is_new else 'already there'}")
    else:
        print_one(WORKLOADS, workload, output)


def _refuse_if_failed(failure: str | None, *, is_named: bool) -> None:
    if failure:
        raise Conflict(failure if is_named else f"{failure} with a new --idempotency-key")
