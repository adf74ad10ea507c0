"""`queueing submit`."""

from typing import Annotated

import typer

from queueing.cli import workload_flags as flags
from queueing.cli.connection import NAMESPACE, connect
from queueing.cli.dry_run import print_prospect, rehearse_files
from queueing.cli.exits import Code, Usage
from queueing.cli.kinds import WORKLOADS
from queueing.cli.options import Output
from queueing.cli.output import Format, say, warn
from queueing.cli.views import print_one


def submit(
    queue: Annotated[str | None, flags.QUEUE] = None,
    request: Annotated[list[str] | None, flags.REQUEST] = None,
    name: flags.Name = None,
    owner: flags.Owner = None,
    count: Annotated[int | None, typer.Option(help="How many pods; 1 unless given.")] = None,
    priority: flags.Priority = None,
    priority_class: flags.PriorityClass = None,
    label: flags.Labels = None,
    max_time: flags.MaxTime = None,
    require_topology: flags.RequireTopology = None,
    prefer_topology: flags.PreferTopology = None,
    unconstrained_topology: flags.UnconstrainedTopology = False,
    node: flags.NodeName = None,
    min_availability: flags.MinAvailability = None,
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
        **flags.fields(name, owner, queue, request, count, priority, priority_class, label, max_time),
        **flags.placing_fields(require_topology, prefer_topology, unconstrained_topology, node, min_availability),
    }
    given = {field: value for field, value in fields.items() if value is not None}
    if filename:
        from queueing.cli.submit_file import submit_file

        if given:
            raise Usage("With --filename, the queue, requests and the like come from the file. Leave those flags out.")
        if dry_run:
            if not rehearse_files(filename, namespace, idempotency_key, output):
                raise typer.Exit(Code.REFUSED)
            return
        if output not in (Format.TABLE, Format.NAME):
            raise Usage("With --filename, the only --output is name.")
        accepted = [submit_file(each, namespace, idempotency_key, output) for each in dict.fromkeys(filename)]
        if not all(accepted):
            raise typer.Exit(Code.REFUSED)
        return
    if not (queue and request):
        raise Usage("Give --queue and --request, as in `--queue team --request cpu=2`, or a --filename.")
    document = given | ({"namespace": namespace} if namespace else {})
    with connect() as client:
        if dry_run:
            print_prospect(client.dry_run(document, idempotency_key=idempotency_key), output)
            return
        workload = client.submit(document, idempotency_key=idempotency_key)
    warn(workload.warnings)
    if output is Format.TABLE:
        say(f"workload/{workload.namespace}/{workload.name} {'submitted' if workload.created else 'already there'}")
    else:
        print_one(WORKLOADS, workload, output)
