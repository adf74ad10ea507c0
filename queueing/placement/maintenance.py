"""Tells whether a maintenance window is what keeps a workload's pods off the nodes."""

from itertools import compress

from queueing.model.config.maintenance import MaintenanceWindow
from queueing.model.workload import Assignment, Workload
from queueing.placement.occupancy import Occupancy
from queueing.placement.request import PodSetRequest, requests_of
from queueing.placement.snapshot import NodeSnapshot, NoPlacement


def windows_in_the_way(
    snapshot: NodeSnapshot, workload: Workload, assignment: Assignment
) -> tuple[MaintenanceWindow, PodSetRequest, int] | None:
    """Returns the first window that closes nodes of a pod set, that pod set, and the number of those nodes.

    A window is to blame if the pods could be placed without it now, or if it leaves too little even of empty nodes.
    """
    calendar = snapshot.calendar
    if calendar is None or not (windows := calendar.closed_to(workload)):
        return None
    if not isinstance(snapshot.place(workload, assignment), NoPlacement):
        return None
    with calendar.ignored():
        would_fit = not isinstance(snapshot.place(workload, assignment), NoPlacement)
    unhindered = requests_of(snapshot.catalog, workload, assignment)
    for request, hindered in zip(unhindered, snapshot.requests(workload, assignment), strict=True):
        if would_fit or (_fits_when_empty(request) and not _fits_when_empty(hindered)):
            usable = list(compress(request.pool.machines, request.feasible))
            for window in windows:
                if count := sum(window.selects(each.labels) for each in usable):
                    return window, request, count
    return None


def _fits_when_empty(request: PodSetRequest) -> bool:
    slots = Occupancy({}).slots(request.pool, request.feasible, request.pod)
    return not request.lacks_level and slots.most(request.topology) >= request.count
