import pytest
import yaml

from queueing import schemas
from tests.support.queues import manifest
from tests.support.tenant import answer, problem


def statuses(results):
    return [each["status"] for each in results]


def test_a_submission_is_answered_with_itself_and_then_admitted(tenant):
    tenant.open(8)

    submitted = tenant.submit("train", cpu=1.5, count=4, priority=10, labels={"team": "vision"})

    assert (submitted["state"], submitted["admission"], submitted["clusterQueue"]) == ("Pending", None, tenant.name)
    assert (submitted["count"], submitted["requests"], submitted["priority"]) == (4, {"cpu": "1500m"}, 10)
    admitted = tenant.wait_for("train", "Admitted")
    assert admitted["admission"]["podSets"] == {"main": {"count": 4, "flavors": {"cpu": tenant.spot}, "nodeLabels": {}}}
    assert [(each["name"], each["flavor"]) for each in admitted["variants"]] == [("default", None)]
    assert (admitted["createdAt"], admitted["pinnedFlavor"]) == (submitted["createdAt"], None)
    assert admitted["createdAt"].endswith("Z") and admitted["admittedAt"].endswith("Z")


def test_a_repeat_changes_nothing_and_other_content_conflicts(tenant):
    first = tenant.open().submit("a")

    for repeat in (tenant.workload("a", cpu="1000m", priority=0), tenant.wait_for("a", "Admitted")):
        assert answer(tenant.http.post("/v1/workloads", json=repeat), schemas.Workload)["uid"] == first["uid"]
    refusal = problem(tenant.http.post("/v1/workloads", json=tenant.workload("a", priority=3)), 409, "other content")

    assert refusal["field"] == "priority"
    assert [each["type"] for each in tenant.events()["items"]] == ["Submitted", "Admitted"]


def test_a_job_in_yaml_is_a_workload_with_the_priority_of_its_class(tenant):
    tenant.open(2).apply(manifest("WorkloadPriorityClass", tenant.name, value=7))
    labels = {"kueue.x-k8s.io/queue-name": tenant.name, "kueue.x-k8s.io/priority-class": tenant.name}
    pod = {"spec": {"containers": [{"name": "main", "image": "x", "resources": {"requests": {"cpu": 1}}}]}}
    job = {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"namespace": tenant.name, "generateName": "job-", "labels": labels},
        "spec": {"parallelism": 2, "template": pod},
    }

    submitted = answer(tenant.http.post("/v1/workloads", content=yaml.safe_dump(job)), schemas.Workload, 201)

    assert submitted["name"].startswith("job-")
    assert (submitted["count"], submitted["priority"]) == (2, 7)


def test_an_idempotency_key_makes_a_nameless_submission_safe_to_repeat(tenant):
    def submit(key, **fields):
        return tenant.http.post("/v1/workloads", json=tenant.workload(**fields), headers={"Idempotency-Key": key})

    def batch(key):
        return tenant.batch(2 * [tenant.workload()], headers={"Idempotency-Key": key})

    tenant.open()

    assert [submit(key).status_code for key in ("one", "one", "two")] == [201, 200, 201]
    problem(submit("one", cpu=2), 409, "other content")
    assert [statuses(batch(key)) for key in ("one", "one")] == [[201, 201], [200, 200]]
    assert len(tenant.names()) == 4


@pytest.mark.parametrize("headers", [{}, {"Idempotency-Key": ""}], ids=["absent", "empty"])
def test_without_a_key_every_nameless_submission_is_new(tenant, headers):
    tenant.open()

    singles = [tenant.http.post("/v1/workloads", json=tenant.workload(), headers=headers) for _ in range(2)]
    batch = tenant.batch(2 * [tenant.workload()], headers=headers)

    assert [each.status_code for each in singles] + statuses(batch) == 4 * [201]


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"queue": "unknown"}, "queue"),
        ({"queue": None}, "queue"),
        ({"requests": {"cpu": "-1"}}, "requests.cpu"),
        ({"requests": {"memory": "16GB"}}, "requests.memory"),
        ({"name": "Train_7"}, "name"),
        ({"priority": 2**31}, "priority"),
        ({"priorty": 1}, "priorty"),
        ({"priorityClass": "unknown"}, "priorityClass"),
        ({"count": 2, "minCount": 1}, "minCount"),
        ({"allowedFlavors": ["unknown"]}, "allowedFlavors"),
    ],
)
def test_a_bad_submission_names_its_field_and_stores_nothing(tenant, fields, field):
    tenant.open(mode="HoldFirstAdmission")

    refusal = problem(tenant.http.post("/v1/workloads", json=tenant.workload("a") | fields), 422, field)

    assert refusal["field"] == field
    assert (tenant.names(), tenant.events()["items"]) == ([], [])


def test_a_batch_queues_in_item_order(tenant):
    names = ["z", "m", "y", "a", "b"]

    results = tenant.open(2).batch([tenant.workload(name) for name in names])

    assert [each["name"] for each in results] == names == tenant.names()
    assert [name for name, state in tenant.states().items() if state == "Admitted"] == ["z", "m"]


def test_each_item_of_a_batch_has_a_result_of_its_own(tenant):
    one = tenant.workload

    results = tenant.open().batch(
        [one("a"), one("bad", cpu="x"), one("a"), one("a", cpu=2), 7, one("lost", queue="unknown"), one("b")]
    )

    assert statuses(results) == [201, 422, 200, 409, 422, 422, 201]
    assert [each["name"] for each in results] == ["a", "bad", "a", "a", None, "lost", "b"]
    assert (results[1]["error"]["field"], results[5]["error"]["field"]) == ("requests.cpu", "queue")
    assert tenant.states() == {"a": "Admitted", "b": "Pending"}
    assert [each["name"] for each in tenant.events()["items"] if each["type"] == "Submitted"] == ["a", "b"]


def test_each_item_of_a_batch_of_finishes_has_a_result_of_its_own(tenant):
    tenant.open(2).batch([tenant.workload(name) for name in "abc"])
    tenant.settle()
    items = [
        {"name": "a", "attempt": 1, "outcome": "Failed"},
        {"name": "a", "attempt": 1},
        {"name": "b", "attempt": 2},
        {"name": "b", "outcome": "Fine"},
        {"name": "unknown"},
    ]

    results = tenant.batch([{"namespace": tenant.name} | each for each in items], "finish")

    assert statuses(results) == [200, 200, 409, 422, 404]
    assert tenant.states() == {"a": "Finished", "b": "Admitted", "c": "Admitted"}
    assert tenant.get("a")["outcome"] == "Failed"


def test_a_batch_may_be_empty_but_not_too_long(tenant):
    assert tenant.open().batch([]) == []
    problem(tenant.http.post("/v1/workloads/batch", json={"items": 1001 * [tenant.workload()]}), 413, "1,000")
    assert tenant.names() == []


def test_requests_that_share_a_transaction_do_not_share_their_fate(tenant, pool):
    tenant.open()
    bodies = [tenant.workload(f"w{n // 3}", **({"queue": "unknown"} if n % 3 == 2 else {})) for n in range(48)]

    codes = list(pool.map(lambda body: tenant.http.post("/v1/workloads", json=body).status_code, bodies))

    assert {(*sorted(codes[n : n + 2]), codes[n + 2]) for n in range(0, 48, 3)} == {(200, 201, 422)}
