"""`queueing trace` exports finished workloads as a JSON Lines trace for `queueing simulate`."""

from typing import Annotated

import typer

from queueing.cli.connection import connect
from queueing.cli.options import AllNamespaces, InClusterQueue, InQueue, Namespace, Selector
from queueing.cli.output.terminal import Format, note, print_document


def trace(
    namespace: Namespace = "default",
    all_namespaces: AllNamespaces = False,
    queue: InQueue = None,
    cluster_queue: InClusterQueue = None,
    selector: Selector = None,
    checkpoints: Annotated[
        bool, typer.Option("--checkpoints", help="A run time is that of all attempts, instead of the last one.")
    ] = False,
) -> None:
    """Write the workloads that have run as a trace."""
    from queueing.simulation.json_lines import line_of

    written = left_out = 0
    with connect() as client:
        scope = None if all_namespaces else namespace
        classes = client.list_objects("workloadpriorityclasses")
        priorities = {each["metadata"]["name"]: each["value"] for each in classes}
        for view in client.list_workloads(
            namespace=scope, queue=queue, cluster_queue=cluster_queue, label_selector=selector
        ):
            if line := line_of(view, priorities, all_attempts=checkpoints):
                print_document(line, Format.JSON, streamed=True)
                written += 1
            else:
                left_out += 1
    note(f"{written:,} written, {left_out:,} left out because they have not ended or never ran")
