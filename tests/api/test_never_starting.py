"""Explanations and dry runs say when no wait can help."""

from queueing import schemas
from tests.support import quota_builders as build
from tests.support.tenant import answer

LIMIT, HOUR = "maximumExecutionTimeSeconds", 3600


def test_a_cost_above_a_whole_budget_never_fits_whatever_else_is_in_the_way(tenant):
    name = tenant.name
    budgets = [build.budget(f"{name}-a", 20, clusterQueue=name), build.budget(f"{name}-b", 10, namespace=name)]
    tenant.open(4).apply(budgets)
    tenant.submit("runs", cpu=4, **{LIMIT: 2 * HOUR})
    tenant.wait_for("runs", "Admitted")
    halves = [{"name": each, "requests": {"cpu": 1}} for each in "ab"]
    cases = {
        "waits": ({LIMIT: 9 * HOUR}, False),
        "dear": ({LIMIT: 11 * HOUR}, True),
        "also-over-what-the-other-has-left": ({LIMIT: 19 * HOUR}, True),
        "dependant": ({LIMIT: 11 * HOUR, "after": [{"name": "runs"}]}, True),
        "halves": ({LIMIT: 22 * HOUR, "requests": None, "podSets": halves}, True),
    }

    for workload, (fields, never_fits) in cases.items():
        tried = tenant.http.post("/v1/workloads?dryRun=true", json=tenant.workload(workload, **fields))
        tenant.submit(workload, **fields)
        told = answer(tenant.http.get(f"{tenant.path(workload)}/explain"), schemas.Explanation)

        assert answer(tried, schemas.DryRun)["neverFits"] == told["neverFits"] == never_fits, workload
        assert told["summary"].startswith("It can never start") == never_fits, workload
        assert ((told["noEstimate"] or {}).get("reason") == "NeverFits") == never_fits, workload
    for each in budgets:
        tenant.http.delete(f"/v1/budgets/{each['metadata']['name']}")


def test_a_command_that_only_lacks_an_agent_may_yet_start(tenant):
    tenant.open().submit("train", command=["true"])

    told = answer(tenant.http.get(f"{tenant.path('train')}/explain"), schemas.Explanation)

    assert (told["neverFits"], told["noEstimate"]["reason"]) == (False, "NeedsAChange")
