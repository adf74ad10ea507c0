"""However a dry run is asked for, it is never taken for a submission."""

from queueing.schemas import DryRun, Explanation
from tests.support.tenant import answer, problem


def test_a_dry_run_submits_nothing(tenant):
    tenant.open()

    def post(query, **options):
        return tenant.http.post(f"/v1/workloads?{query}", **options or {"json": tenant.workload("a")})

    for query in ("dryRun=true", "dryRun=1", "x=y&dry%52un=True"):
        assert answer(post(query), DryRun)["wouldAdmit"]
    for query in ("dryRun", "dryRun=", "dryRun=All", "dry_run=true", "dryRun=true&dryRun=false"):
        problem(post(query), 422, "dryRun")
    assert tenant.names() == []
    assert post("dryRun=false").status_code == 201


def test_explain_gives_an_estimate_unless_told_not_to(tenant):
    tenant.open().submit("a", maximumExecutionTimeSeconds=600)
    ends_at = tenant.wait_for("a", "Admitted")["admission"]["endsAt"]
    tenant.submit("b")

    def explain(**query):
        return answer(tenant.http.get(f"{tenant.path('b')}/explain", params=query), Explanation)

    assert explain()["estimatedStart"] == {"time": ends_at, "basis": "TimeLimits"}
    assert explain(estimate=False)["noEstimate"]["reason"] == "NotAsked"
