"""`queueing submit`."""

from typing import Annotated

import typer

from queueing.cli import completion, placing
from queueing.cli.connection import NAMESPACE, connect
from queueing.cli.dry_run import print_prospect, rehearse_files
from queueing.cli.exits import Code, Usage
from queueing.cli.kinds import WORKLOADS
from queueing.cli.options import Output
from queueing.cli.output import Format, say, warn
from queueing.cli.run import whole_seconds
from queueing.cli.views import print_one
from queueing.cli.workloads import pairs


def submit(
    queue: Annotated[
        str | None,
        typer.Option("--queue", "-q", autocompletion=completion.local_queues, help="The LocalQueue."),
    ] = None,
    request: Annotated[
        list[str] | None,
        typer.Option("--request", "-r", metavar="NAME=AMOUNT", help="Of each pod, as cpu=2. Repeatable."),
    ] = None,
    name: Annotated[str | None, typer.Option(help="Generated, unless given.")] = None,
    count: Annotated[int | None, typer.Option(help="How many pods; 1 unless given.")] = None,
    priority: Annotated[int | None, typer.Option(help="Higher goes first.")] = None,
    priority_class: Annotated[str | None, typer.Option(help="A WorkloadPriorityClass.")] = None,
    label: Annotated[list[str] | None, typer.Option("--label", "-l", metavar="KEY=VALUE", help="Repeatable.")] = None,
    max_time: Annotated[
        str | None, typer.Option(metavar="DURATION", help="The longest it may run, summed over attempts.")
    ] = None,
    require_topology: placing.RequireTopology = None,
    prefer_topology: placing.PreferTopology = None,
    unconstrained_topology: placing.UnconstrainedTopology = False,
    node: placing.NodeName = None,
    min_availability: placing.MinAvailability = None,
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
        "name": name,
        "queue": queue,
        "requests": pairs(request, "--request", "cpu=2") if request else None,
        "count": count,
        "priority": priority,
        "priorityClass": priority_class,
        "labels": pairs(label, "--label", "team=vision") if label else None,
        "maximumExecutionTimeSeconds": None if max_time is None else whole_seconds(max_time, "--max-time", least=1),
        **placing.fields(require_topology, prefer_topology, unconstrained_topology, node, min_availability),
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
    document = {"namespace": namespace or "default", **given}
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
