from datetime import UTC, datetime

from queueing import schemas
from tests.maintenance.windows import window
from tests.support.quota_builders import local_queue
from tests.support.tenant import answer, problem


def test_a_tenant_sees_the_windows_over_its_flavors_and_only_its_own_work_there(site):
    own, neighbour, stranger = site.tenant().open(9), site.tenant(), site.tenant().open()
    neighbour.apply([local_queue(neighbour.name, own.name, neighbour.name)])
    for each in (own, neighbour):
        each.submit("w")
    site.settle()
    now, closed = datetime.now(UTC), {own.name: [own.spot, stranger.spot], stranger.name: [stranger.spot]}
    own.apply([window(3600, 7200, name, since=now, flavors=flavors) for name, flavors in closed.items()])
    viewer = site.token("viewer", own)

    (listed,) = answer(viewer.get("/v1/maintenancewindows"), schemas.MaintenanceWindowList)["items"]
    seen = viewer.get(f"/v1/maintenancewindows/{own.name}")

    assert (listed["spec"]["flavors"], listed["status"]["workloads"]) == ([own.spot], 1)
    assert seen.json()["status"]["firstToEvict"] == [{"namespace": own.name, "name": "w"}]
    assert stranger.name not in seen.text
    problem(viewer.get(f"/v1/maintenancewindows/{stranger.name}"), 404)
    problem(site.token("submitter", own).delete(f"/v1/maintenancewindows/{own.name}"), 403)
    for name in closed:
        own.http.delete(f"/v1/maintenancewindows/{name}")
