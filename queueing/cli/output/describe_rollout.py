"""A SystemWorkload in full."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from queueing.cli.kinds import SYSTEM_WORKLOADS
from queueing.cli.output import cells, node_cells
from queueing.cli.output.cells import Item, assignments, moment
from queueing.cli.output.describe_manifest import print_settings
from queueing.cli.output.terminal import print_fields, print_section

if TYPE_CHECKING:
    from queueing.client import Client

_MOST_INSTANCES = 100
_LABEL = "queueing/system-workload"


def describe_system_workload(client: "Client", manifest: Item) -> None:
    (namespace, name), status = cells.identity(manifest), manifest["status"]
    print_fields(
        {
            "Name": name,
            "Namespace": namespace,
            "Kind": SYSTEM_WORKLOADS.name,
            "Labels": assignments(cells.labels(manifest)),
            "Annotations": assignments(cells.at("metadata", "annotations")(manifest)),
            "Version": status["version"],
            "Stable version": status["stableVersion"],
            "Reverted from": status["revertedFrom"],
            "State": status["state"],
            "Message": status["message"],
            "Started": moment(status["startedAt"]),
            "Promoted": moment(status["promotedAt"]),
            "Deadline": moment(status["deadlineAt"]),
            "Finished": moment(status["finishedAt"]),
        }
    )
    print_section(
        "Pod sets",
        ["NAME", "DESIRED", "UPDATED", "HEALTHY", "OUTDATED", "CANARIES", "FULL NODES"],
        (_pod_set(pod_set, counts) for pod_set, counts in status["podSets"].items()),
    )
    instances, more = client.workload_page(
        namespace=namespace, label_selector=f"{_LABEL}={name}", limit=_MOST_INSTANCES
    )
    print_section(
        f"Instances (the first {_MOST_INSTANCES})" if more else "Instances",
        ["NAME", "NODE", "VERSION", "STATE", "READY"],
        map(_instance, instances),
    )
    print_settings(manifest)


def _pod_set(name: str, counts: Item) -> Sequence[object]:
    unnamed = counts["full"] - len(counts["fullNodes"])
    return [
        name,
        *(counts[field] for field in ("desiredTotal", "updated", "healthy", "outdated")),
        node_cells.canaries(counts),
        ",".join(counts["fullNodes"]) + (f",+{unnamed}" if unnamed else ""),
    ]


def _instance(workload: Item) -> Sequence[object]:
    return [
        workload["name"],
        workload["podSets"][0].get("nodeName"),
        workload["labels"].get("queueing/version"),
        cells.state(workload),
        "yes" if workload["ready"] else "no",
    ]
