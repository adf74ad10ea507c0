import json

import pytest
import yaml

from queueing import schemas
from tests.support.queues import cluster_queue, local_queue, manifest
from tests.support.tenant import answer, problem


def actions(applied):
    return [each["action"] for each in applied["results"]]


def assert_nothing_stored(tenant):
    problem(tenant.http.get(f"/v1/resourceflavors/{tenant.spot}"), 404, tenant.spot)
    assert (tenant.names(), tenant.events()["items"]) == ([], [])


def workload_manifest(tenant, queue=None):
    template = {"spec": {"containers": [{"name": "main", "resources": {"requests": {"cpu": 1}}}]}}
    spec = {"queueName": queue or tenant.name, "podSets": [{"name": "main", "count": 1, "template": template}]}
    return manifest("Workload", "train", tenant.name, spec=spec)


def test_apply_takes_any_order_and_says_what_it_did(tenant):
    created = tenant.apply([workload_manifest(tenant), *reversed(tenant.manifests(1))])

    assert {(each["kind"], each["namespace"], each["name"], each["action"]) for each in created["results"]} == {
        ("ResourceFlavor", None, tenant.spot, "created"),
        ("ClusterQueue", None, tenant.name, "created"),
        ("LocalQueue", tenant.name, tenant.name, "created"),
        ("Workload", tenant.name, "train", "created"),
    }
    assert tenant.states() == {"train": "Admitted"}
    assert actions(tenant.apply([*tenant.manifests("1000m"), workload_manifest(tenant)])) == 4 * ["unchanged"]
    assert actions(tenant.apply(tenant.manifests(2))) == ["unchanged", "configured", "unchanged"]


def test_an_invalid_manifest_is_named_and_nothing_is_stored(tenant):
    response = tenant.http.post("/v1/apply", json=tenant.manifests("16GB"))

    refusal = problem(response, 422, f"ClusterQueue {tenant.name}", "16Gi")
    assert refusal["field"] == "spec.resourceGroups[0].flavors[0].resources[0].nominalQuota"
    assert_nothing_stored(tenant)


def test_a_workload_that_is_refused_takes_the_configuration_with_it(tenant):
    response = tenant.http.post("/v1/apply", json=[*tenant.manifests(), workload_manifest(tenant, "elsewhere")])

    problem(response, 422, "LocalQueue elsewhere")
    assert_nothing_stored(tenant)
    problem(tenant.http.post("/v1/workloads", json=tenant.workload()), 422, "has no LocalQueue")


def test_a_dry_run_answers_as_the_real_one_and_stores_nothing(tenant):
    manifests = [*tenant.manifests(), workload_manifest(tenant), local_queue("orphan", "nowhere", tenant.name)]

    tried = tenant.apply(manifests, dryRun=True)

    assert_nothing_stored(tenant)
    assert "ClusterQueue nowhere" in tried["warnings"][0]
    assert tenant.apply(manifests) == tried


@pytest.mark.parametrize("kind", ["ClusterQueue", "LocalQueue"])
@pytest.mark.parametrize("policy", ["Hold", "HoldAndDrain"])
def test_an_apply_keeps_a_stop_and_says_so(tenant, kind, policy):
    name, manifests = tenant.name, tenant.manifests()
    url = f"/v1/clusterqueues/{name}" if kind == "ClusterQueue" else f"/v1/namespaces/{name}/localqueues/{name}"
    assert tenant.apply(manifests)["warnings"] == []
    stopped = answer(tenant.http.post(f"{url}/stop", json={"drain": policy == "HoldAndDrain"}), schemas.Manifest)
    assert tenant.apply([stopped | {"metadata": stopped["metadata"] | {"labels": {"still": "held"}}}])["warnings"] == []

    tried = tenant.apply(manifests, dryRun=True)

    (warning,) = tried["warnings"]
    assert warning.startswith(f"{kind} {name if kind == 'ClusterQueue' else f'{name}/{name}'} is still stopped")
    assert tenant.apply(manifests) == tried
    assert tenant.http.get(url).json()["spec"]["stopPolicy"] == policy
    tenant.apply([stopped | {"spec": stopped["spec"] | {"stopPolicy": "None"}}])
    assert tenant.http.get(url).json()["spec"]["stopPolicy"] == "None"
    assert tenant.apply(manifests)["warnings"] == []
    answer(tenant.http.post(f"{url}/stop"), schemas.Manifest)
    assert tenant.http.post(f"{url}/resume").json() == tenant.http.get(url).json()


@pytest.mark.parametrize(
    "query", ["dryRun=All", "dry_run=true", "dryrun=true", "dry-run", "?dryRun=true", "dryRun%3Dtrue"]
)
def test_a_misspelled_dry_run_is_not_a_real_one(tenant, query):
    problem(tenant.http.post(f"/v1/apply?{query}", json=tenant.manifests()), 422, "dryRun")
    assert_nothing_stored(tenant)


def test_a_dry_run_is_refused_where_there_is_none(tenant):
    tenant.open().submit("a")

    problem(tenant.http.post("/v1/workloads/batch?dryRun=true", json={"items": [tenant.workload("b")]}), 422, "dryRun")
    problem(tenant.http.delete(f"{tenant.path('a')}?dryRun=true"), 422, "dryRun")

    assert tenant.names() == ["a"]


def test_the_content_decides_how_a_body_is_read(tenant):
    text = yaml.safe_dump_all(tenant.manifests())
    bodies = {
        "application/json": text.encode(),
        "application/x-www-form-urlencoded": text.replace("\n", "\r\n").encode("utf-16"),
        "text/plain": json.dumps({"apiVersion": "v1", "kind": "List", "items": tenant.manifests()}).encode(),
    }
    tenant.open()

    for media_type, body in bodies.items():
        response = tenant.http.post("/v1/apply", content=body, headers={"Content-Type": media_type})
        assert actions(answer(response, schemas.Applied)) == 3 * ["unchanged"]


def test_several_files_are_one_apply_and_an_error_names_its_file(tenant):
    files = [("files", (f"{each['kind']}.yaml", yaml.safe_dump(each))) for each in tenant.manifests()]

    problem(tenant.http.post("/v1/apply", files=[*files, ("files", ("broken.yaml", "a: [b"))]), 400, "broken.yaml")
    assert_nothing_stored(tenant)

    assert actions(answer(tenant.http.post("/v1/apply", files=files), schemas.Applied)) == 3 * ["created"]


def test_every_kind_is_listed_read_applied_again_and_deleted(tenant):
    name = tenant.name
    tenant.open(checks=[tenant.check], cohortName=name, mode="RetainFirstAdmission")
    tenant.apply(
        [
            manifest("Cohort", name, spec={}),
            manifest("WorkloadPriorityClass", name, value=5),
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": {"a": "b"}}},
        ]
    )

    for collection, own in {
        f"namespaces/{name}/localqueues": name,
        "clusterqueues": name,
        "resourceflavors": tenant.spot,
        "admissionchecks": tenant.check,
        "cohorts": name,
        "workloadpriorityclasses": name,
        "namespaces": name,
    }.items():
        path = f"/v1/{collection}/{own}"
        found = answer(tenant.http.get(path), schemas.Manifest)
        listed = answer(tenant.http.get(f"/v1/{collection}"), schemas.ManifestList)
        assert found in listed["items"]
        assert actions(tenant.apply(found)) == ["unchanged"]
        # Other tests may leave cohorts that are only named. Applying those gives them a manifest.
        expected = ["created" if "OnlyNamed" in str(each["status"]) else "unchanged" for each in listed["items"]]
        assert actions(tenant.apply(listed, dryRun=True)) == expected
        assert answer(tenant.http.delete(path), schemas.Manifest)["metadata"]["name"] == own
        problem(tenant.http.get(path), 404, own)
        problem(tenant.http.delete(path), 404, own)


def test_a_queues_status_counts_its_workloads_and_their_quota(tenant):
    tenant.open(3, checks=[tenant.check])
    for name in ("admitted", "reserved", "pending"):
        tenant.submit(name, cpu="1500m")
    tenant.settle()
    tenant.do("admitted", f"checks/{tenant.check}", state="Ready")

    cluster = tenant.http.get(f"/v1/clusterqueues/{tenant.name}").json()["status"]
    (local,) = (each for each in tenant.http.get("/v1/localqueues").json()["items"] if tenant.name in str(each))

    for status in (cluster, local["status"]):
        assert [status[f"{each}Workloads"] for each in ("pending", "reserving", "admitted")] == [1, 2, 1]
        assert status["conditions"][0]["status"] == "True"
    assert cluster["flavorsReservation"][0]["resources"] == [{"name": "cpu", "total": "3", "borrowed": "0"}]
    assert cluster["flavorsUsage"][0]["resources"][0]["total"] == "1500m"


def test_a_queue_without_its_flavor_warns_waits_and_admits_once_it_is_there(tenant):
    flavor, *queues = tenant.manifests()
    assert f"ResourceFlavor {tenant.spot} does not exist" in tenant.apply(queues)["warnings"][0]
    tenant.submit("a")
    assert tenant.states() == {"a": "Pending"}

    tenant.apply(flavor)

    assert tenant.states() == {"a": "Admitted"}


def test_immutable_fields_stay(tenant):
    tenant.open(mode="HoldFirstAdmission").submit("a")
    assert tenant.states() == {"a": "Admitted"}

    for changed, field in [
        (cluster_queue(tenant.name, {tenant.spot: 1}, mode="TryPreferredFlavors"), "spec.concurrentAdmissionPolicy"),
        (cluster_queue(tenant.name, {tenant.spot: 1}), "spec.concurrentAdmissionPolicy"),
        (local_queue(tenant.name, "another", tenant.name), "spec.clusterQueue"),
    ]:
        assert problem(tenant.http.post("/v1/apply", json=changed), 422, "cannot change")["field"] == field

    assert set(actions(tenant.apply(tenant.manifests(mode="RetainFirstAdmission")))) == {"unchanged"}


def test_deleting_what_is_in_use_names_the_user(tenant):
    name, delete = tenant.name, tenant.http.delete
    tenant.open(checks=[tenant.check]).submit("a")
    tenant.settle()

    problem(delete(f"/v1/resourceflavors/{tenant.spot}"), 409, f"by ClusterQueue {name}")
    problem(delete(f"/v1/admissionchecks/{tenant.check}"), 409, f"by ClusterQueue {name}")
    problem(delete(f"/v1/clusterqueues/{name}"), 409, f"by LocalQueue {name}/{name}")
    problem(delete(f"/v1/namespaces/{name}/localqueues/{name}"), 409, f"by workload {name}/a")
    tenant.open({tenant.reserved: 1})
    problem(delete(f"/v1/resourceflavors/{tenant.spot}"), 409, f"by workload {name}/a")

    tenant.do("a", "finish")
    for path in (f"resourceflavors/{tenant.spot}", f"namespaces/{name}/localqueues/{name}", f"clusterqueues/{name}"):
        assert delete(f"/v1/{path}").status_code == 200
    assert tenant.states() == {"a": "Finished"}
    assert delete(tenant.path("a")).status_code == 200
