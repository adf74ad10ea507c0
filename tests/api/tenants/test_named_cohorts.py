"""A cohort that exists only by being named."""

from queueing import schemas
from tests.support.queues import manifest
from tests.support.tenant import answer, problem


def test_it_is_shown_to_admins_and_to_its_tenants_for_as_long_as_it_is_named(site):
    ours, theirs = site.tenant(), site.tenant()
    ours.open(cohortName=ours.name).apply(manifest("Cohort", ours.name, spec={"parentName": f"{ours.name}-top"}))
    theirs.open(cohortName=theirs.name)
    viewer, path = site.token("viewer", ours), f"/v1/cohorts/{theirs.name}"

    named = answer(site.http.get(path), schemas.Manifest)
    assert named in answer(site.http.get("/v1/cohorts"), schemas.ManifestList)["items"]
    assert named["status"]["conditions"][0]["reason"] == "OnlyNamed"
    seen = [each["metadata"]["name"] for each in viewer.get("/v1/cohorts").json()["items"]]
    assert seen == [ours.name, f"{ours.name}-top"]
    answer(viewer.get(f"/v1/cohorts/{ours.name}-top"), schemas.Manifest)
    problem(viewer.get(path), 404, "There is no")
    problem(site.http.delete(path), 409, f"in use by ClusterQueue {theirs.name}")

    theirs.open()
    problem(site.http.get(path), 404, "There is no")
    assert theirs.apply(named)["results"][0]["action"] == "created"
    assert site.http.get(path).json() == named | {"status": {}}
