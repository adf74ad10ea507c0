"""`queueing edit` changes the size, queue, start, priority or time limit of workloads and arrays."""

from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from queueing.cli import arrays
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.exits import Usage, for_each
from queueing.cli.inputs.pipeline_flags import NotBefore
from queueing.cli.inputs.times import future_time
from queueing.cli.inputs.workload_flags import MaxTime, Priority
from queueing.cli.kinds import ARRAYS
from queueing.cli.options import Namespace, Workloads, not_blank, pairs, whole_seconds
from queueing.cli.output.cells import Item
from queueing.cli.output.terminal import say, warn
from queueing.cli.targets import Target, workloads_or_arrays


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
    not_before: NotBefore = None,
    max_parallel: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="How many elements of an array run at once; 0 for all.")
    ] = None,
) -> None:
    """Change the size, queue, start, priority or time limit of work.

    Once it runs, only the last two can change. A waiting workload that moves, or asks for more of anything, goes to
    the back of the line. An array's name stands for its elements that have not ended.
    """
    size: dict[str, Any] = {"count": count, "requests": pairs(request, "--request", "cpu=2") if request else None}
    limit = None if max_time is None else whole_seconds(max_time, "--max-time", least=1)
    resizes = count is not None or bool(request)
    if pod_set and not resizes:
        raise Usage("--pod-set goes with --request or --count.")
    if not (resizes or queue or limit or not_before or priority is not None or max_parallel is not None):
        raise Usage(
            "Say what to change: --request, --count, --queue, --priority, --max-time, --not-before or --max-parallel."
        )
    if pod_set:
        size = {"pod_sets": [{"name": pod_set, **size}]}
    start = None if not_before is None else future_time(not_before, "--not-before", datetime.now(UTC))
    if not_before and not_before.strip().lower() == "now":
        start = datetime.fromtimestamp(0, UTC)  # This machine's clock may be ahead of the service's.
    fields: dict[str, Any] = size | {"priority": priority, "maximum_execution_time_seconds": limit, "not_before": start}
    chosen = workloads_or_arrays(names, namespace)
    with connect() as client:

        def edit_one(target: Target) -> None:
            edited: Item
            if target.kind is ARRAYS:
                if queue:
                    raise Usage(f"{target} stays in its queue; submit it anew.")
                edited = client.patch_array(
                    target.name, namespace=target.namespace, max_parallel=max_parallel, **fields
                )
            elif max_parallel is not None:
                target.fetch(client)
                raise Usage(f"--max-parallel is for arrays, and {target} is none.")
            else:
                edited = client.patch(target.name, namespace=target.namespace, queue=queue, **fields)
            warn(edited.get("warnings", []))
            say(f"{target} edited")

        for_each(chosen, lambda target: arrays.or_array(client, target, edit_one))
