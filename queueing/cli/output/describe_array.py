"""Prints `queueing describe` for an array: its counts, what it runs, its dependencies, and its first failures."""

from typing import TYPE_CHECKING

from queueing.cli import arrays
from queueing.cli.kinds import ARRAYS
from queueing.cli.output import cells, pipelines
from queueing.cli.output.cells import Item, moment
from queueing.cli.output.describe_workload import print_commands
from queueing.cli.output.terminal import print_fields, print_section
from queueing.cli.targets import Target
from queueing.model.arrays import ARRAY_LABEL
from queueing.model.states import Outcome, State

if TYPE_CHECKING:
    from queueing.client import Client

_MAX_ELEMENTS = 20


def describe_array(client: "Client", array: Item) -> None:
    limit = array.get("maximumExecutionTimeSeconds")
    print_fields(
        {
            "Name": array["name"],
            "Namespace": array["namespace"],
            "Owner": array["owner"],
            "Labels": cells.assignments(array["labels"]),
            "Queue": f"{array['queue']} (ClusterQueue {array['clusterQueue']})",
            "Priority": array["priority"],
            "State": pipelines.array_state(array),
            "Indexes": array["array"]["indexes"],
            "Max parallel": array["array"].get("maxParallel"),
            "Elements": f"{array['counts']['total']:,}: {pipelines.counts(array)}",
            "Requests": cells.requests(array),
            "Time limit": limit and f"{limit}s",
            "Retries": pipelines.retry_policy(array),
            "Created": moment(array["createdAt"]),
            "Not before": moment(array.get("notBefore")),
            "Finished": moment(array["finishedAt"]),
            "To list them": f"queueing get workloads -n {array['namespace']} -l {ARRAY_LABEL}={array['name']}",
        }
    )
    print_commands(array)
    pipelines.print_dependencies(client, array)
    if not (total := array["counts"]["failed"] + array["counts"]["inactive"]):
        return
    found = arrays.first_elements(client, Target.of(ARRAYS, array), [Outcome.FAILED, State.INACTIVE], _MAX_ELEMENTS)
    print_section(
        "Failed or inactive elements" + (f" ({len(found)} of {total:,})" if len(found) < total else ""),
        ["NAME", "STATE", "EXIT CODE", "CAUSE"],
        ([each.name, cells.state(each), each.exit_code, each.message or each.reason] for each in found),
    )
