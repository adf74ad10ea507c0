"""A queue or another piece of configuration in full."""

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from queueing.cli.kinds import BUDGETS, CLUSTER_QUEUES, COHORTS, LOCAL_QUEUES, Kind
from queueing.cli.output import cells, pending, time_cells
from queueing.cli.output.cells import Item, at
from queueing.cli.output.terminal import as_yaml, print_fields, print_section, say

if TYPE_CHECKING:
    from queueing.client import Client

_NEXT = 10
_ENVELOPE = ("apiVersion", "kind", "metadata", "status")


def describe_manifest(client: "Client", kind: Kind, manifest: Item) -> None:
    namespace, name = cells.identity(manifest)
    status = manifest.get("status") or {}
    print_fields(
        {
            "Name": name,
            "Namespace": namespace if kind.namespaced else None,
            "Kind": kind.name,
            "Labels": cells.assignments(cells.labels(manifest)),
            "Annotations": cells.assignments(at("metadata", "annotations")(manifest)),
            "Status": ". ".join(each["message"] for each in status.get("conditions", ())),
            "Workloads": _counts(status),
            "Reservation": time_cells.reservation(manifest),
            "Past use": cells.assignments(at("consumedResources")(time_cells.past_use(manifest))),
            "Weighted use": time_cells.weighted_usage(manifest),
            "Period start": cells.moment(status.get("periodStart")),
            "Period end": cells.moment(status.get("periodEnd")),
        }
    )
    print_section(
        "Quota",
        ["FLAVOR", "RESOURCE", "NOMINAL", "RESERVED", "ADMITTED", "BORROWED", "BORROWING LIMIT", "LENDING LIMIT"],
        _quota(manifest),
    )
    if kind is CLUSTER_QUEUES:
        queues = [each for each in client.list_objects(LOCAL_QUEUES.plural) if each["spec"]["clusterQueue"] == name]
        print_section(
            "Local queues",
            ["NAMESPACE", "NAME", "STATUS", "WORKLOADS", "WEIGHTED USE"],
            map(_local_queue, queues),
        )
        print_section(
            "Next in line", pending.HEADINGS, map(pending.row, client.pending(cluster_queue=name, limit=_NEXT))
        )
    elif kind is LOCAL_QUEUES and status.get("pendingWorkloads"):
        line = client.pending(queue=name, namespace=namespace, limit=_NEXT)
        print_section("Next in line", pending.HEADINGS, map(pending.row, line))
    elif kind is COHORTS:
        print_section("Members", ["KIND", "NAME"], _members(client, name))
    elif kind is BUDGETS:
        print_section("Hours", ["RESOURCE", "FLAVOR", "LIMIT", "SPENT", "HELD", "LEFT"], map(_limit, status["limits"]))
    print_settings(manifest)


def _local_queue(queue: Item) -> Sequence[object]:
    standing = cells.queue_status(queue), _counts(queue["status"]), time_cells.weighted_usage(queue)
    return [*cells.identity(queue), *standing]


def _limit(limit: Item) -> Sequence[object]:
    amounts = (limit[field] for field in ("hours", "spentHours", "heldHours", "leftHours"))
    return [limit["resource"], limit["flavor"], *(time_cells.hours(limit["resource"], each) for each in amounts)]


def _counts(status: Item) -> str | None:
    if "pendingWorkloads" not in status:
        return None
    checking = status["reservingWorkloads"] - status["admittedWorkloads"]
    counts = f"{status['pendingWorkloads']} pending, {status['admittedWorkloads']} admitted"
    return counts + (f", {checking} waiting for checks" if checking else "")


def _quota(manifest: Item) -> Iterator[Sequence[object]]:
    def by_pair(flavors: Sequence[Item] | None) -> dict[tuple[str, str], Item]:
        return {(flavor["name"], each["name"]): each for flavor in flavors or () for each in flavor["resources"]}

    quotas = by_pair([each for group in at("spec", "resourceGroups")(manifest) or () for each in group["flavors"]])
    reserved, admitted = (by_pair(at("status", field)(manifest)) for field in ("flavorsReservation", "flavorsUsage"))
    # Work may still hold quota on a flavor that has left the queue.
    for pair in quotas | reserved:
        quota, held = quotas.get(pair, {}), reserved.get(pair, {})
        used = held.get("total"), admitted.get(pair, {}).get("total"), held.get("borrowed")
        yield [*pair, quota.get("nominalQuota"), *used, quota.get("borrowingLimit"), quota.get("lendingLimit")]


def _members(client: "Client", cohort: str) -> Iterator[Sequence[object]]:
    for kind, field in ((COHORTS, "parentName"), (CLUSTER_QUEUES, "cohortName")):
        for each in client.list_objects(kind.plural):
            if at("spec", field)(each) == cohort:
                yield [kind.name, cells.identity(each)[1]]


def print_settings(manifest: Item) -> None:
    """Whatever the tables have not shown, so that a new field needs no change here."""
    settings = {field: value for field, value in manifest.items() if field not in _ENVELOPE}
    settings |= settings.pop("spec", None) or {}
    for shown in ("resourceGroups", "limits"):
        settings.pop(shown, None)
    if settings:
        say()
        say("Settings:")
        for line in as_yaml(settings).splitlines():
            say(f"  {line}")
