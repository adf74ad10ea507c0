from queueing import schemas
from tests.api.tenants.acting import job
from tests.support.tenant import answer, problem


def test_only_an_admin_prunes_and_only_with_both_parameters(site):
    admin = site.tenant()
    manifests = [each | {"metadata": each["metadata"] | {"labels": {"of": admin.name}}} for each in admin.manifests()]
    admin.apply(manifests)
    query, submitter = {"prune": True, "labelSelector": f"of={admin.name}"}, site.token("submitter", admin)

    problem(submitter.post("/v1/apply", json=job(admin, "a"), params=query), 403)
    for route in ("/v1/apply", "/v1/diff"):
        for parameter in query:
            refusal = admin.http.post(route, json=manifests[:1], params={parameter: query[parameter]})
            assert problem(refusal, 422)["field"] == "labelSelector"

    shown = answer(admin.http.post("/v1/diff", json=manifests[:1], params=query), schemas.Diff)["changes"]
    assert [each["kind"] for each in shown] == ["ClusterQueue", "LocalQueue"]
    assert [each["action"] for each in admin.apply(manifests[:1], **query)["results"]] == [
        "unchanged",
        "pruned",
        "pruned",
    ]
