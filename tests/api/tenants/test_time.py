"""Budgets, reservations, past use and chargeback, as admins and tenants see them."""

import pytest

from queueing import schemas
from queueing.schemas import Usage
from tests.manifests.builders import QUEUE_LABEL, container, job
from tests.support.quota_builders import budget, local_queue
from tests.support.tenant import answer, problem

HOUR = 3600
LIMIT = "maximumExecutionTimeSeconds"


def sharing_a_queue(site, quota, **spec):
    own, other = site.tenant().open(quota, **spec), site.tenant()
    other.apply([local_queue(other.name, own.name, other.name)])
    return own, other


def test_a_budget_shows_its_hours_to_those_whom_it_covers_and_applies_again_unchanged(site):
    own, other = sharing_a_queue(site, 9)
    shared, mine, theirs = names = [f"{own.name}-{each}" for each in ("all", "own", "other")]
    scopes = [{"clusterQueue": own.name}, {"namespace": own.name}, {"namespace": other.name}]
    own.apply([budget(name, 10, "Total", **scope) for name, scope in zip(names, scopes, strict=True)])
    own.submit("running", cpu=2, **{LIMIT: HOUR})
    other.submit("done", **{LIMIT: HOUR})
    site.settle()
    other.do("done", "finish")
    viewer = site.token("viewer", own)

    seen = answer(viewer.get("/v1/budgets"), schemas.BudgetList)["items"]

    assert [each["metadata"]["name"] for each in seen] == [shared, mine]
    (of_queue,), (of_namespace,) = (each["status"]["limits"] for each in seen)
    assert [of_namespace[each] for each in ("hours", "spentHours", "heldHours", "leftHours")] == [10, 0, 2, 8]
    assert of_queue["heldHours"] == 2, "an ended hold counts as settled before any pass has run"
    assert 0 < of_queue["spentHours"] == pytest.approx(8 - of_queue["leftHours"])
    problem(viewer.get(f"/v1/budgets/{theirs}"), 404)
    assert {each["action"] for each in own.apply(seen)["results"]} == {"unchanged"}
    own.apply([budget(mine, 1, "Total", namespace=own.name)])
    assert viewer.get(f"/v1/budgets/{mine}").json()["status"]["limits"][0]["leftHours"] == 0


def test_a_reservation_names_only_ones_own_workload(site):
    own, other = sharing_a_queue(site, 2, queueingStrategy="Backfill", preemption={"minimumRuntimeSeconds": 60})
    own.submit("running", **{LIMIT: HOUR})
    other.submit("large", cpu=2)
    site.settle()
    path, admission = f"/v1/clusterqueues/{own.name}", own.get("running")["admission"]

    told, untold = (site.token("viewer", each).get(path).json()["status"]["reservation"] for each in (other, own))

    assert told == {"namespace": other.name, "name": "large", "variant": "default", "startsBy": admission["endsAt"]}
    assert untold == {"namespace": None, "name": None, "variant": None, "startsBy": admission["endsAt"]}
    assert admission["protectedUntil"] < admission["endsAt"]
    other.do("large", "finish")
    assert "reservation" not in site.http.get(path).json()["status"]


def test_the_newer_job_of_an_idle_local_queue_goes_before_the_older_ones_of_a_busy_one(site):
    by_usage = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
    tenant = site.tenant().open(4, queueingStrategy="StrictFIFO", **by_usage)
    busy = tenant.name
    tenant.apply([local_queue("idle", busy, busy), local_queue("last", busy, busy, fairSharing={"weight": 0})])
    for name, queue in [("first", busy), ("second", busy), ("older", busy), ("newer", "idle")]:
        metadata = {"namespace": tenant.name, "name": name, "labels": {QUEUE_LABEL: queue}}
        tenant.apply([job(pod={"containers": [container(cpu=2)]}) | {"metadata": metadata}])
        site.settle()

    queues = site.http.get(f"/v1/namespaces/{tenant.name}/localqueues").json()["items"]
    tenant.do("first", "finish")
    site.settle()

    assert (tenant.get("newer")["state"], tenant.get("older")["state"]) == ("Admitted", "Pending")
    use = {each["metadata"]["name"]: each["status"]["fairSharing"]["admissionFairSharingStatus"] for each in queues}
    assert (use["idle"]["weightedUsage"], use["last"]["weightedUsage"]) == (0, None)
    assert use[busy]["weightedUsage"] > 0
    assert (list(use[busy]["consumedResources"]), use["idle"]["consumedResources"]) == (["cpu"], {})
    assert {each["action"] for each in tenant.apply(queues)["results"]} == {"unchanged"}


def test_a_tenant_is_told_only_its_own_usage_of_a_shared_queue(site):
    own, other = sharing_a_queue(site, 2)
    for each in (own, other):
        each.submit("a", labels={"team": each.name})
    site.settle()

    def teams(http):
        report = answer(http.get("/v1/usage", params={"by": "label=team", "clusterQueue": own.name}), Usage)
        return {each["label"] for each in report["items"]}

    assert (teams(site.http), teams(site.token("viewer", own))) == ({own.name, other.name}, {own.name})


@pytest.mark.parametrize(
    ("field", "value"),
    [
        *(("by", each) for each in ("team", "label=", "label=a'b", "label=\0")),
        *(("since", each) for each in ("01/02/2026", "1700000000", "9999-01-01", "")),
        *(("until", each) for each in ("0001-01-01", "9999-12-31T23:59:59-10:00")),
    ],
)
def test_a_bad_question_about_usage_is_refused_at_its_field(site, field, value):
    assert problem(site.http.get("/v1/usage", params={field: value}), 422)["field"] == field
