"""Edits over REST: what a body may say, and that a submitter passes no cap by one."""

import pytest

from queueing import schemas
from tests.api.tenants.acting import acting
from tests.support.queues import cluster_queue, local_queue
from tests.support.tenant import answer, problem

LIMIT = "maximumExecutionTimeSeconds"


def patch(tenant, name, **body):
    return tenant.http.patch(tenant.path(name), json=body)


def add_queue(admin, name, **spec):
    full_name = f"{admin.name}-{name}"
    admin.apply([cluster_queue(full_name, {admin.spot: 0}, **spec), local_queue(name, full_name, admin.name)])


def test_a_move_is_held_to_the_new_queues_limits(site):
    admin = site.tenant().open(0, maxSubmitterPriority=5)
    us = acting(admin, site.token("submitter", admin))
    us.submit("a", priority=5, gracePeriodSeconds=60, **{LIMIT: 100})
    refusals = {
        "modest": ({"maxSubmitterPriority": 4}, 403, "priority"),
        "abrupt": ({"maxSubmitterGracePeriodSeconds": 59}, 403, "gracePeriodSeconds"),
        "brief": ({"executionTime": {"maximumSeconds": 99}}, 422, LIMIT),
        "private": ({"namespaceSelector": {"matchLabels": {"team": "other"}}}, 403, "queue"),
        "full": ({"maxPendingWorkloads": 1}, 409, "maxPendingWorkloads"),
    }
    for name, (spec, _, _) in refusals.items():
        add_queue(admin, name, **spec)
    add_queue(admin, "urgent", maxSubmitterPriority=9)
    us.submit("filler", queue="full")

    for name, (_, status, field) in refusals.items():
        assert problem(patch(us, "a", queue=name), status)["field"] == field
    problem(patch(us, "a", queue="urgent", priority=10), 403, "at most 9, not 10")
    problem(patch(us, "a", queue="urgnet"), 422, "did you mean urgent?")

    assert us.get("a")["queue"] == admin.name
    assert answer(patch(us, "a", queue="urgent", priority=9), schemas.Workload)["priority"] == 9


def test_what_an_admin_has_exempted_may_shrink_but_not_grow(site):
    admin = site.tenant().open(0, maxSubmitterPriority=0)
    us = acting(admin, site.token("submitter", admin))
    admin.submit("a", priority=100, count=4, owner=us.http.name)

    assert [patch(us, "a", count=each).status_code for each in (2, 3)] == [200, 403]
    assert patch(admin, "a", count=3).status_code == 200


def test_another_tenant_edits_nothing(site):
    admin, other = site.tenant().open(0), site.tenant().open(0)
    admin.submit("a")

    problem(patch(acting(admin, site.token("submitter", other)), "a", count=2), 403)
    assert admin.get("a")["count"] == 1


def test_pod_sets_are_edited_by_name_and_keep_their_commands_secret(site):
    admin = site.tenant().open(0)
    us, teammate = (acting(admin, site.token("submitter", admin)) for _ in range(2))
    pod_sets = [
        {"name": "driver", "requests": {"cpu": 1}},
        {"name": "workers", "count": 8, "minCount": 4, "requests": {"cpu": 1}, "limits": {"cpu": 2, "gpu": 1}},
    ]
    body = {"name": "a", "queue": admin.name, "podSets": pod_sets, "command": ["train"], "env": {"KEY": "secret"}}
    assert us.http.post("/v1/workloads", json=body).status_code == 201

    problem(patch(us, "a", count=2), 422, "any of its pod sets (driver, workers)")
    problem(patch(us, "a", podSets=[{"name": "worker", "count": 2}]), 422, "did you mean workers?")
    problem(patch(us, "a", podSets=[{"name": "workers", "count": 10**6}]), 422, "a workload with a command has")
    edited = patch(teammate, "a", podSets=[{"name": "workers", "count": 2, "requests": {"cpu": 3, "gpu": None}}])

    assert edited.status_code == 200 and "secret" not in edited.text
    program = {"command": ["train"], "env": {"KEY": "secret"}}
    assert us.get("a")["podSets"] == [
        {"name": "driver", "count": 1, "requests": {"cpu": "1"}, **program},
        {"name": "workers", "count": 2, "minCount": 2, "requests": {"cpu": "3"}, **program},
    ]


@pytest.mark.parametrize(
    ("body", "status", "field", "words"),
    [
        ({"requests": {"memory": 4096}}, 422, "requests.memory", "counted in bytes"),
        ({"requests": {"cpus": 1}}, 422, "requests.cpus", "did you mean cpu?"),
        ({"requests": {"cpu": "lots"}}, 422, "requests.cpu", "lots"),
        ({"requests": {"pods": 1}}, 422, "requests.pods", "count"),
        ({"requests": {"cpu": "9P"}, "count": 2**31 - 1}, 422, "count", "too large"),
        ({"count": 1}, 422, "count", "2 pods of main have been given back"),
        ({"count": 5, "podSets": [{"name": "main"}]}, 422, "count", "cannot be combined"),
        ({"podSets": [{"name": "main"}] * 2}, 422, "podSets[1].name", "twice"),
        ({LIMIT: 0}, 422, LIMIT, "1"),
        ({"count": 5, "uid": "earlier"}, 409, "uid", "earlier workload"),
    ],
)
def test_a_bad_edit_is_refused_with_its_cause(site, body, status, field, words):
    admin = site.tenant().open(0)
    admin.submit("a", count=4)
    patch(admin, "a", reclaimablePods={"main": 2}).raise_for_status()

    assert problem(patch(admin, "a", **body), status, words)["field"] == field


def test_work_that_has_ended_is_not_edited(site):
    admin = site.tenant().open(0)
    admin.submit("a")
    admin.do("a", "finish")

    problem(patch(admin, "a", count=2), 409, "has been finished")
    problem(patch(admin, "b", count=2), 404)


def test_an_edit_of_an_array_passes_no_cap(site):
    admin = site.tenant().open(0, maxSubmitterPriority=5, executionTime={"maximumSeconds": 100})
    us = acting(admin, site.token("submitter", admin))
    us.submit("a", array={"indexes": "0-1", "maxParallel": 1})
    path = f"/v1/namespaces/{admin.name}/arrays/a"
    for body, status, words in (
        ({"priority": 6, "maxParallel": 2}, 403, "at most 5"),
        ({LIMIT: 101, "priority": 1}, 422, "at most 100"),
        ({"queue": "other"}, 422, "stays in one queue"),
        ({"maxParallel": -1}, 422, "maxParallel"),
        ({"notBefore": "9999-01-01T00:00:00Z"}, 422, "between the years"),
        ({"maxParallel": 2, "uid": "another"}, 409, "uid"),
    ):
        problem(us.http.patch(path, json=body), status, words)
    found = answer(us.http.patch(path, json={}), schemas.Array)
    assert (found["priority"], found["array"]["maxParallel"]) == (0, 1)

    # What an admin has done to one element, or to the whole, is not the submitter's to extend or undo.
    patch(admin, "a-1", priority=9)
    warnings = answer(us.http.patch(path, json={"count": 2}), schemas.Array)["warnings"]
    assert "a-1: priority" in warnings[-1]
    assert [us.http.get(us.path(each)).json()["count"] for each in ("a-0", "a-1")] == [2, 1]
    assert answer(admin.http.patch(path, json={"active": False}), schemas.Array)["counts"]["inactive"] == 2
    problem(us.http.patch(path, json={"active": True}), 403, "ask an admin")
