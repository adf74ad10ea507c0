"""`queueing simulate` replays a trace against manifests in virtual time, and reports waits and utilisation.

It needs no running service.
"""

from pathlib import Path
from typing import Annotated

import typer

from queueing.cli.exits import Usage
from queueing.cli.options import DocumentFormat, DocumentOutput, Recursive, not_blank
from queueing.cli.output.terminal import Format, note, print_document, warn
from queueing.escaping import escaped


def simulate(
    trace_file: Annotated[
        str,
        typer.Argument(
            metavar="TRACE",
            help="JSON Lines, the output of sacct --parsable2, CSV or SWF, plain or .gz, or - for standard input.",
        ),
    ],
    filenames: Annotated[
        list[str], typer.Option("--filename", "-f", metavar="PATH", help="Manifests: a file or a folder. Repeatable.")
    ],
    against: Annotated[
        list[str] | None, typer.Option(metavar="PATH", help="A second configuration, to compare. Repeatable.")
    ] = None,
    recursive: Recursive = False,
    by: Annotated[
        str | None,
        typer.Option(
            metavar="WHAT",
            callback=not_blank,
            show_default="class if the trace has any, or else size",
            help="What a class is: class, namespace, queue, cluster-queue, priority, size or label=KEY.",
        ),
    ] = None,
    resource: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", callback=not_blank, show_default="the scarcest", help="The resource of sizes and charts."
        ),
    ] = None,
    checkpoints: Annotated[
        bool, typer.Option("--checkpoints", help="Evicted work keeps its progress, instead of starting over.")
    ] = False,
    unreported_checkpoints: Annotated[
        bool,
        typer.Option(
            "--unreported-checkpoints", help="Work with checkpointSeconds does not tell the scheduler of them."
        ),
    ] = False,
    queues: Annotated[
        list[str] | None,
        typer.Option(
            "--queue",
            "-q",
            metavar="[LABEL=VALUE:][NAMESPACE/]NAME",
            show_default="the only one",
            help="The LocalQueue of a log's jobs, or of those with that label. It may hold {partition}, {account}, "
            "{qos}, {user}, {group}, {cluster} and {queue}. Repeatable.",
        ),
    ] = None,
    columns: Annotated[
        list[str] | None,
        typer.Option(
            "--column",
            metavar="FIELD=HEADING[:UNIT]",
            help="Which column of a table holds a field, as in limit=Walltime:minutes. Repeatable.",
        ),
    ] = None,
    time_format: Annotated[
        str | None,
        typer.Option(
            metavar="FORMAT",
            callback=not_blank,
            show_default="ISO 8601, or seconds",
            help="How a table's times are written, as in '%d/%m/%Y %H:%M'.",
        ),
    ] = None,
    gpu_resource: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", callback=not_blank, show_default="the one with quota", help="What one GPU of a table is."
        ),
    ] = None,
    swf_queue: Annotated[str | None, typer.Option(callback=not_blank, hidden=True)] = None,
    swf_resource: Annotated[
        str, typer.Option(metavar="NAME", callback=not_blank, help="What one processor of an SWF trace is.")
    ] = "cpu",
    chart: Annotated[Path | None, typer.Option(metavar="FILE.svg", help="Also draw the result in this file.")] = None,
    output: DocumentOutput = DocumentFormat.TABLE,
) -> None:
    """Replay a trace against manifests, in virtual time."""
    import msgspec

    from queueing.cli.inputs.simulate_files import read_catalog, read_trace
    from queueing.cli.output.simulation import print_report, progress
    from queueing.simulation import report
    from queueing.simulation.chart import as_svg
    from queueing.simulation.replay import Replay
    from queueing.simulation.tables.columns import read_choices
    from queueing.simulation.tables.jobs import TableOptions
    from queueing.simulation.trace import classifier
    from queueing.tuning import tune

    if [trace_file, *filenames, *(against or ())].count("-") > 1:
        raise Usage("Only one of the trace and the manifests can come from standard input.")
    if chart and (chart.suffix.lower() != ".svg" or not chart.parent.is_dir()):
        raise Usage("--chart needs a file that ends in .svg, in a folder that exists.")
    classifier(by or "class", "")  # This checks --by before a long trace is read.
    catalogs = {escaped(",".join(filenames)): read_catalog(filenames, recursive)}
    if against:
        name = escaped(",".join(against))
        catalogs[f"{name} (again)" if name in catalogs else name] = read_catalog(against, recursive)
    first = next(iter(catalogs.values()))
    for option, given in (("--resource", resource), ("--gpu-resource", gpu_resource)):
        if given and given not in (known := report.resources_of(first)):
            raise Usage(f"The manifests have no quota of {given}. Give {option} one of: {', '.join(known)}.")
    table = TableOptions(read_choices(columns or ()), time_format, gpu_resource)
    trace = read_trace(trace_file, first, [*(queues or ()), *filter(None, [swf_queue])], table, swf_resource)
    for text in trace.notes:
        note(text)
    if trace.ended_at_limit:
        note(f"{trace.ended_at_limit:,} of the jobs ran past their time limit, and count as ended at it.")
    warn(trace.warnings)
    by = by or ("class" if any(job.class_name for job in trace.jobs) else "size")
    resource = resource or report.scarcest_resource(first, trace.jobs)
    tune()
    with progress(len(trace.jobs) * len(catalogs)) as advance:
        options = {"resumes": checkpoints, "reports_checkpoints": not unreported_checkpoints}
        replays = {name: Replay(each, trace.jobs, **options).play(advance) for name, each in catalogs.items()}
    results = report.results_of(replays, classifier(by, resource), resource)
    whole = report.Report(len(trace.jobs), dict(trace.skipped), by, resource, results)
    if output is DocumentFormat.TABLE:
        print_report(whole)
    else:
        print_document(msgspec.to_builtins(whole), Format(output))
    if chart:
        chart.write_text(as_svg(whole), encoding="utf-8")
