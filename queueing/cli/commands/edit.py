"""`queueing edit` changes the size, queue, priority or time limit of workloads."""

from typing import Annotated, Any

import typer

from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.exits import Usage, for_each
from queueing.cli.inputs.workload_flags import MaxTime, Priority
from queueing.cli.options import Namespace, Workloads, not_blank, pairs, whole_seconds
from queueing.cli.output.terminal import say, warn
from queueing.cli.targets import Target, workloads


def edit(
    names: Workloads,
    namespace: Namespace = "default",
    request: Annotated[
        list[str] | None,
        typer.Option(
            "--request", "-r", metavar="NAME=AMOUNT", help="Of each pod, as cpu=2. The others stay. Repeatable."
        ),
    ] = None,
    count: Annotated[int | None, typer.Option(help="How many pods.")] = None,
    pod_set: Annotated[
        str | None,
        typer.Option(metavar="NAME", callback=not_blank, help="The one that --request and --count are for."),
    ] = None,
    queue: Annotated[
        str | None,
        typer.Option(
            "--queue", "-q", callback=not_blank, autocompletion=completion.local_queues, help="Move it to this one."
        ),
    ] = None,
    priority: Priority = None,
    max_time: MaxTime = None,
) -> None:
    """Change a workload's size, queue, priority or time limit.

    Once it runs, only the last two can change. A waiting workload that moves, or asks for more of anything, goes to
    the back of the line.
    """
    size: dict[str, Any] = {"count": count, "requests": pairs(request, "--request", "cpu=2") if request else None}
    limit = None if max_time is None else whole_seconds(max_time, "--max-time", least=1)
    resizes = count is not None or bool(request)
    if pod_set and not resizes:
        raise Usage("--pod-set goes with --request or --count.")
    if not (resizes or queue or limit or priority is not None):
        raise Usage("Say what to change: --request, --count, --queue, --priority or --max-time.")
    if pod_set:
        size = {"pod_sets": [{"name": pod_set, **size}]}
    chosen = workloads(names, namespace)
    with connect() as client:

        def edit_one(target: Target) -> None:
            workload = client.patch(
                target.name,
                namespace=target.namespace,
                queue=queue,
                priority=priority,
                maximum_execution_time_seconds=limit,
                **size,
            )
            warn(workload.get("warnings", []))
            say(f"{target} edited")

        for_each(chosen, edit_one)
