"""Windows on real servers: timers, agents, statuses and the SQL view."""

from datetime import UTC, datetime

import psycopg
import pytest

from queueing import schemas
from tests.maintenance.windows import at, window
from tests.support.node_builders import node
from tests.support.tenant import Tenant, answer, tenant

__all__ = ["tenant"]
HOUR, LIMIT = 3600, "maximumExecutionTimeSeconds"


def status_of(team):
    return answer(team.http.get(f"/v1/maintenancewindows/{team.name}"), schemas.MaintenanceWindow)["status"]


@pytest.fixture
def close(tenant):
    def close(opens, ends, **place):
        now = datetime.now(UTC)
        return now, tenant.apply([window(opens, ends, tenant.name, since=now, **place)])["warnings"]

    yield close
    tenant.http.delete(f"/v1/maintenancewindows/{tenant.name}")


def test_a_window_shows_what_it_will_evict_and_explains_what_it_keeps_out(tenant, close):
    tenant.open(4).submit("running")
    tenant.wait_for("running", "Admitted")
    now, warnings = close(HOUR, 2 * HOUR, flavors=[tenant.spot])
    tenant.submit("long", **{LIMIT: HOUR + 1})
    tenant.submit("short", **{LIMIT: 60})

    assert tenant.states() == {"running": "Admitted", "long": "Pending", "short": "Admitted"}
    assert ["keeps out work without a time limit from now on" in each for each in warnings] == [True]
    assert status_of(tenant) == {
        "phase": "Scheduled",
        "flavors": [tenant.spot],
        "nodes": 0,
        "nodeNames": [],
        "workloads": 2,
        "toEvict": 1,
        "firstToEvict": [{"namespace": tenant.name, "name": "running"}],
    }
    found = answer(tenant.http.get(f"{tenant.path('long')}/explain"), schemas.Explanation)
    assert [(each["reason"], each["window"]) for each in found["blockers"]] == [("MaintenanceWindow", tenant.name)]
    assert datetime.fromisoformat(found["estimatedStart"]["time"]) == at(2 * HOUR, now)

    tenant.http.delete(f"/v1/maintenancewindows/{tenant.name}")
    tenant.wait_for("long", "Admitted")


def test_a_window_clears_a_flavor_that_has_left_its_queue(tenant, close):
    tenant.open().submit("w")
    tenant.wait_for("w", "Admitted")
    tenant.open({tenant.reserved: 0}).settle()
    close(-1, HOUR, flavors=[tenant.spot])
    assert tenant.wait_for("w", "Pending")["reason"] == "MaintenanceWindow"


def test_a_window_that_closes_nothing_gets_a_warning(close):
    assert "which does not exist" in close(-2, -1, flavors=["misspelt"])[1][0]
    assert "closes nothing yet" in close(-2, -1, misspelt="yes")[1][0]


def test_the_view_selects_the_nodes_that_the_status_does(stack, tenant, close):
    key = tenant.name
    names = [f"{key}-{each}" for each in "abc"]
    tenant.apply(
        [node(name, labels={key: "", f"{key}-x": name[-1]} if name[-1] != "c" else {key: ""}) for name in names]
    )
    terms = [("In", ["a"], "a"), ("NotIn", ["a"], "bc"), ("Exists", [], "ab"), ("DoesNotExist", [], "c")]
    selectors = [({key: ""}, "abc"), ({f"{key}-x": "b"}, "b"), ({"matchLabels": {f"{key}-x": "a"}}, "a")]
    for operator, values, expected in terms:
        term = {"key": f"{key}-x", "operator": operator, "values": values}
        selectors.append(({"matchLabels": {key: ""}, "matchExpressions": [term]}, expected))
    with psycopg.connect(stack.database_url, autocommit=True) as connection:
        for selector, expected in selectors:
            now, _ = close(-2 * HOUR, -HOUR, **selector)
            query = "SELECT phase, ends_at, nodes FROM dashboard.maintenance_windows WHERE maintenance_window = %s"
            wanted = [f"{key}-{each}" for each in expected]
            assert connection.execute(query, [key]).fetchall() == [("Ended", at(-HOUR, now), wanted)]
            assert status_of(tenant)["nodeNames"] == wanted
    for name in names:
        tenant.http.delete(f"/v1/nodes/{name}")


def test_work_is_evicted_and_comes_back_by_timers_that_outlive_the_service(new_stack):
    first = new_stack()
    team = Tenant(first.http).open()
    team.submit("w")
    team.wait_for("w", "Admitted")
    now = datetime.now(UTC)
    team.apply([window(3, HOUR, since=now, flavors=[team.spot])])
    assert team.wait_for("w", "Pending")["reason"] == "MaintenanceWindow"
    now = datetime.now(UTC)
    team.apply([window(-1, 2, since=now, flavors=[team.spot])])
    team.settle()
    first.close()

    team.http = new_stack(database_url=first.database_url).http

    again = team.wait_for("w", "Admitted")
    assert (again["evictions"], datetime.fromisoformat(again["admittedAt"]) >= at(2, now)) == (1, True)
