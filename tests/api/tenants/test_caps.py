"""What a queue lets submitters ask for, and how many may wait in it."""

import threading

import pytest

from queueing.api.routes import submissions as routes
from queueing.client.errors import refusal
from queueing.model.errors import Conflict, QueueFull
from queueing.service.workloads import submissions as submitting
from queueing.store import locks
from queueing.store.workloads import records
from tests.api.tenants.acting import acting, job
from tests.support.queues import local_queue, manifest
from tests.support.service import submissions
from tests.support.tenant import problem
from tests.support.waiting import wait_until


def statuses(results):
    return [each["status"] for each in results]


def test_a_submitter_gets_no_priority_above_the_cap_by_any_way(site):
    admin = site.tenant().open(0, maxSubmitterPriority=10)
    us = acting(admin, site.token("submitter", admin))
    admin.apply(manifest("WorkloadPriorityClass", admin.name, value=11))
    us.submit("a", priority=10)

    refusals = [
        us.http.post("/v1/workloads", json=us.workload("b", priority=11)),
        us.http.post("/v1/workloads", json=us.workload("b", priorityClass=admin.name)),
        us.http.post("/v1/apply", json=job(us, "b", priority=11)),
        us.http.patch(us.path("a"), json={"priority": 11, "labels": {"a": "b"}}),
    ]

    fields = [problem(each, 403, "at most 10, not 11")["field"] for each in refusals]
    assert fields == ["priority", "priorityClass", "priority", "priority"]
    assert statuses(us.batch([us.workload("b", priority=11), us.workload("c")])) == [403, 201]
    assert (us.names(), us.get("a")["priority"], us.get("a")["labels"]) == (["a", "c"], 10, {})


def test_admins_are_exempt_and_what_they_gave_may_be_repeated_or_lowered(site):
    admin = site.tenant().open(0, maxSubmitterPriority=0, maxSubmitterGracePeriodSeconds=0)
    us = acting(admin, site.token("submitter", admin))
    admin.submit("a", priority=100, gracePeriodSeconds=60, owner=us.http.name)

    assert statuses(us.batch([us.workload("a", priority=100, gracePeriodSeconds=60)])) == [200]
    assert [us.http.patch(us.path("a"), json={"priority": each}).status_code for each in (100, 50, 51)] == [
        200,
        200,
        403,
    ]
    assert admin.http.patch(us.path("a"), json={"priority": 200}).json()["priority"] == 200
    problem(us.http.post("/v1/workloads", json=us.workload("b", gracePeriodSeconds=1)), 403, "gracePeriodSeconds")


def test_a_full_queue_refuses_new_work_and_takes_repeats(site):
    tenant = site.tenant().open(1, maxPendingWorkloads=2)
    items = [tenant.workload(name) for name in "aab"]
    invalid = tenant.workload("x", priorityClass="unknown")

    assert statuses(tenant.batch([invalid, *items, tenant.workload("c")])) == [422, 201, 200, 201, 409]
    for fields in ({}, {"active": False}):
        response = tenant.http.post("/v1/workloads", json=tenant.workload("c", **fields))
        assert problem(response, 409, f"ClusterQueue {tenant.name} is full")["field"] == "maxPendingWorkloads"
    assert statuses(tenant.batch(items)) == [200, 200, 200]
    problem(tenant.http.post("/v1/workloads", json=tenant.workload("a", cpu=2)), 409, "other content")

    site.settle()
    tenant.do("b", "deactivate")
    for dry_run in (True, False):
        both = [job(tenant, "c"), job(tenant, "d")]
        problem(tenant.http.post("/v1/apply", json=both, params={"dryRun": dry_run}), 409, "/d", "is full")
    tenant.submit("c")
    assert [each["name"] for each in tenant.events()["items"] if each["type"] == "Submitted"] == ["a", "b", "c"]


def test_a_local_queues_cap_keeps_one_team_from_filling_a_shared_queue(site):
    greedy, modest = site.tenant().open(0, maxPendingWorkloads=4), site.tenant()
    greedy.apply([local_queue(each.name, greedy.name, each.name, maxPendingWorkloads=3) for each in (greedy, modest)])

    results = greedy.batch([each.workload() for each in 4 * [greedy] + 2 * [modest]])

    assert statuses(results) == [201, 201, 201, 409, 201, 409]
    assert f"LocalQueue {greedy.name}/{greedy.name} is full" in results[3]["error"]["detail"]
    assert f"ClusterQueue {greedy.name} is full" in results[5]["error"]["detail"]
    modest.do(results[4]["name"], "finish")
    assert statuses(greedy.batch([greedy.workload(), modest.workload()])) == [409, 201]


def test_the_cap_is_exact_when_transactions_overlap(site, pool, monkeypatch):
    tenant = site.tenant().open(0, maxPendingWorkloads=1)
    count, second = records.count_pending, []

    def submit(name):
        return submitting.submit(site.service, submissions(name, namespace=tenant.name, queue=tenant.name))[0]

    def count_then_let_another_in(*arguments):
        counted = count(*arguments)
        if not second:
            second.append(pool.submit(submit, "second"))
            blocked = "SELECT 1 FROM pg_locks WHERE locktype = 'advisory' AND NOT granted"
            wait_until(lambda: second[0].done() or site.service.sql(blocked))
        return counted

    monkeypatch.setattr(records, "count_pending", count_then_let_another_in)

    assert submit("first").created
    assert isinstance(second[0].result(), QueueFull)


def test_a_queue_without_a_cap_is_neither_locked_nor_counted(site, monkeypatch):
    for module, name in (locks, "lock_capped_queues"), (records, "count_pending"):
        monkeypatch.setattr(module, name, lambda *_: pytest.fail("It has no cap"))

    tenant = site.tenant().open()

    assert submitting.submit(site.service, submissions("a", namespace=tenant.name, queue=tenant.name))[0].created


def test_a_namespace_that_a_queue_does_not_serve_cannot_fill_it(site):
    admin = site.tenant().open(0, maxPendingWorkloads=1, namespaceSelector={"matchLabels": {"team": "other"}})
    us = acting(admin, site.token("submitter", admin))

    problem(us.http.post("/v1/workloads", json=us.workload("a")), 403, "does not serve namespace")

    assert admin.names() == []


def test_a_program_can_tell_a_full_queue_from_a_name_that_is_taken(site):
    admin = site.tenant().open(0, maxPendingWorkloads=1)
    admin.submit("a")

    full, taken = (admin.http.post("/v1/workloads", json=admin.workload(name, 2)) for name in "ba")

    assert [problem(each, 409).get("reason") for each in (full, taken)] == ["QueueFull", None]
    assert [type(refusal(each)) for each in (full, taken)] == [QueueFull, Conflict]


def test_one_tokens_large_bodies_are_read_one_at_a_time_and_hold_up_nobody_else(site, pool, monkeypatch):
    admin = site.tenant().open(0)
    us, them = (acting(admin, site.token("submitter", admin)) for _ in range(2))
    being_read, go_on, read_value = [], threading.Event(), routes.read_value

    def slowly(data):
        if data.startswith(b"#"):
            being_read.append(data)
            assert go_on.wait(60)
        return read_value(data)

    monkeypatch.setattr(routes, "read_value", slowly)
    ours = [pool.submit(us.http.post, "/v1/workloads", content=b"#" * 10_000) for _ in range(3)]
    try:
        wait_until(lambda: being_read)
        assert set(statuses(them.batch([them.workload(f"w-{n}") for n in range(200)]))) == {201}
        assert len(being_read) == 1
    finally:
        go_on.set()
    assert [each.result().status_code for each in ours] == [400] * 3
