"""A submitter's PriorityClasses and LimitRanges count for its own input, and another tenant's are not seen."""

from tests.api.tenants.acting import acting
from tests.manifests.builders import QUEUE_LABEL, container, job
from tests.manifests.test_companions import URGENT, limit_range


def bare(team):
    return job({QUEUE_LABEL: team.name}, pod={"containers": [container()], "priorityClassName": "urgent"})


def test_a_submitters_companions_count_but_are_not_stored_and_lift_no_cap(site):
    team = site.tenant().open(maxSubmitterPriority=10)
    ann = acting(team, site.token("submitter", team))
    defaults = limit_range(default={"cpu": 2})

    assert ann.http.post("/v1/apply", json=[bare(team), URGENT, defaults]).status_code == 403
    assert ann.http.post("/v1/apply", json=[defaults]).status_code == 403
    applied = ann.http.post("/v1/apply", json=[bare(team), URGENT | {"value": 10}, defaults]).raise_for_status().json()

    assert [each["kind"] for each in applied["results"]] == ["Workload"]
    assert sum("only an admin can store it" in each for each in applied["warnings"]) == 2
    workload = ann.http.get(team.path("train")).json()
    assert (workload["priority"], workload["requests"]) == (10, {"cpu": "2"})
    assert site.http.get(f"/v1/namespaces/{team.name}/limitranges").json()["items"] == []


def test_a_limit_range_is_seen_and_used_only_in_its_namespace(site):
    own, other = site.tenant().open(), site.tenant().open()
    for each, cpu in ((own, 1), (other, 2)):
        applied = site.http.post("/v1/apply", params={"namespace": each.name}, json=limit_range(default={"cpu": cpu}))
        applied.raise_for_status()
    ann = acting(own, site.token("submitter", own))

    assert [each["metadata"]["namespace"] for each in ann.http.get("/v1/limitranges").json()["items"]] == [own.name]
    assert ann.http.post("/v1/workloads", json=bare(own)).json()["requests"] == {"cpu": "1"}
