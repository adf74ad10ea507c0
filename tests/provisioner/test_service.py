"""The service's side, with a provisioner and agents that are played over REST."""

import pytest

from queueing import schemas
from tests.support.queues import cluster_queue, manifest
from tests.support.tenant import answer, problem


def bearer(token):
    return {"headers": {"Authorization": f"Bearer {token}"}}


def waiting(cloud):
    cloud.settle()
    return cloud.listing()["waiting"]


def try_to_record(cloud, reservation, pod=0, **options):
    named = {key: reservation[key] for key in ("namespace", "workload", "reservation")}
    body = {"provisioner": "p", "podSet": "main", "pod": pod, **named}
    return cloud.http.post(cloud.machines_path, json=body, **options)


def record(cloud, reservation, pod=0):
    return answer(try_to_record(cloud, reservation, pod), schemas.NewMachine, 201)


def register(cloud, machine, cpu=4, node=None, token=None, **more):
    body = {"agent": "a", "namespaces": [cloud.name], "allocatable": {"cpu": cpu}, **more}
    return cloud.http.put(f"/v1/nodes/{node or machine['name']}/agent", json=body, **bearer(token or machine["token"]))


def ready(cloud, reservation, check=None):
    verb = f"checks/{check or cloud.check}"
    return cloud.post(reservation["workload"], verb, state="Ready", reservation=reservation["reservation"])


def admit(cloud, name):
    cloud.run(name, "true")
    (reservation,) = waiting(cloud)
    machine = record(cloud, reservation)
    assert register(cloud, machine).status_code == 200
    return answer(ready(cloud, reservation), schemas.Workload), machine


def forget(cloud, machine, **options):
    return cloud.http.delete(f"{cloud.machines_path}/{machine['name']}", **options)


def blockers(cloud, name):
    cloud.settle()
    explanation = answer(cloud.http.get(f"{cloud.path(name)}/explain"), schemas.Explanation)
    return str(explanation)


def test_ready_needs_a_registered_ready_and_large_enough_machine_for_each_pod(cloud):
    cloud.open([cloud.spot]).run("gang", "true", count=2, cpu=2)
    (reservation,) = waiting(cloud)
    assert 800 < reservation["secondsLeft"] <= 900
    first, second = record(cloud, reservation, 0), record(cloud, reservation, 1)
    problem(try_to_record(cloud, reservation, 1), 409, "has a machine already")
    problem(try_to_record(cloud, reservation, 2), 409, "does not wait for a machine")

    register(cloud, first)
    problem(ready(cloud, reservation), 409, "1 of the 2 machines of pod set main")
    register(cloud, second, cpu=1)
    problem(ready(cloud, reservation), 409, second["name"], "has 1 cpu, and its pod needs 2")
    register(cloud, second)
    cloud.http.post(f"/v1/nodes/{first['name']}/agent/leave", json={"agent": "a"})
    problem(ready(cloud, reservation), 409, first["name"], "silent")
    register(cloud, first)

    admitted = answer(ready(cloud, reservation), schemas.Workload)
    assert admitted["admission"]["podSets"]["main"]["nodes"] == {first["name"]: 1, second["name"]: 1}
    assert cloud.http.get(f"/v1/nodes/{first['name']}").json()["status"]["allocated"]["cpu"] == "2"
    assert ready(cloud, reservation).status_code == 200
    assert not waiting(cloud)


def test_a_machine_is_wanted_until_its_quota_is_released_and_keeps_its_check(cloud):
    _, machine = admit(cloud.open([cloud.spot]), "train")

    assert cloud.http.delete(cloud.path("train")).json()["state"] == "Evicting"
    assert [each["wanted"] for each in cloud.listing()["items"]] == [True]
    problem(forget(cloud, machine), 409, "is wanted by workload")
    cloud.http.delete(cloud.path("train"), params={"force": True})

    assert cloud.http.get(cloud.path("train")).status_code == 404
    assert [each["wanted"] for each in cloud.listing()["items"]] == [False]
    cloud.open([cloud.spot], checks=[])
    problem(cloud.http.delete(f"/v1/admissionchecks/{cloud.check}"), 409, machine["name"])
    assert forget(cloud, machine).status_code == 200
    assert cloud.http.get(f"/v1/nodes/{machine['name']}").status_code == 404
    problem(register(cloud, machine), 401)
    problem(register(cloud, machine, token=cloud.stack.token), 403, "no provisioner has it")
    assert cloud.http.delete(f"/v1/admissionchecks/{cloud.check}").status_code == 200


def test_tokens_reach_only_their_own_machines(cloud):
    cloud.open([cloud.spot]).run("train", "true")
    (reservation,) = waiting(cloud)
    elsewhere = bearer(cloud.token(f"{cloud.name}-a", "checker", namespaces=["elsewhere"]))
    unbound = bearer(cloud.token(f"{cloud.name}-b", "checker", checks=["other"]))
    problem(try_to_record(cloud, reservation, **elsewhere), 403)
    problem(try_to_record(cloud, reservation, **unbound), 403)
    machine = record(cloud, reservation)

    seen = cloud.http.get(cloud.machines_path, **elsewhere).json()
    assert (seen["waiting"], seen["items"]) == ([], [])
    problem(forget(cloud, machine, **elsewhere), 404)
    problem(cloud.http.get(cloud.machines_path, **unbound), 403)
    problem(cloud.http.get(cloud.machines_path, **bearer(machine["token"])), 403)
    problem(register(cloud, machine, node=f"{cloud.name}-own"), 403, "QUEUEING_AGENT_NAME")
    problem(register(cloud, machine, namespaces=["default"]), 403, "no rights in namespace default")
    problem(register(cloud, machine, token=cloud.token(f"{cloud.name}-c", "agent")), 403, "QUEUEING_TOKEN")


def test_nothing_else_is_placed_on_a_provisioned_machine(cloud):
    checks = {"admissionChecks": [{"name": cloud.check, "onFlavors": [cloud.spot]}]}
    cloud.open(checks=[], mode=None, admissionChecksStrategy=checks)
    cloud.apply([manifest("ResourceFlavor", cloud.reserved)])  # Any agent's node has its labels.

    admitted, _ = admit(cloud, "first")
    cloud.run("second", "true", allowedFlavors=[cloud.reserved])

    assert admitted["admission"]["podSets"]["main"]["flavors"] == {"cpu": cloud.spot}
    assert "NoAgent" in blockers(cloud, "second")
    register(cloud, None, cpu="500m", node=f"{cloud.name}-small", token=cloud.stack.token)
    assert cloud.states() == {"first": "Admitted", "second": "Pending"}
    register(cloud, None, node=f"{cloud.name}-small", token=cloud.stack.token)
    assert cloud.wait_for("second", "Admitted")["pods"][0]["node"] == f"{cloud.name}-small"


def test_a_command_is_not_admitted_without_nodes_when_its_check_leaves_the_queue(cloud):
    cloud.open().run("train", "true")
    machine = record(cloud, waiting(cloud)[0])

    cloud.open(checks=[])

    assert cloud.states() == {"train": "Pending"}
    assert cloud.get("train")["attempts"] == 0
    assert [(each["name"], each["wanted"]) for each in cloud.listing()["items"]] == [(machine["name"], False)]


def test_a_stopped_queue_keeps_no_ready_of_a_provisioner(cloud):
    other = f"{cloud.name}-other"
    cloud.apply([manifest("AdmissionCheck", other, spec={"controllerName": "example.com/x"})])
    bound, _ = admit(cloud.open([cloud.spot], checks=[cloud.check, other]), "train")
    assert bound["state"] == "QuotaReserved"

    for policy in ("Hold", "None"):
        cloud.open([cloud.spot], checks=[cloud.check, other], stopPolicy=policy).settle()

    (again,) = waiting(cloud)
    assert answer(ready(cloud, again, other), schemas.Workload)["state"] == "QuotaReserved"
    assert [each["wanted"] for each in cloud.listing()["items"]] == [False]


def test_a_machine_that_dies_ends_the_attempt_and_the_next_gets_a_new_one(cloud):
    _, machine = admit(cloud.open([cloud.spot]), "train")

    cloud.http.post(f"/v1/nodes/{machine['name']}/agent/leave", json={"agent": "a"})
    assert cloud.http.delete(f"/v1/nodes/{machine['name']}").status_code == 200

    (again,) = waiting(cloud)
    assert again["reservation"] > machine["reservation"]
    assert forget(cloud, machine).status_code == 200


@pytest.mark.parametrize("strategy", ["BestEffortFIFO", "Backfill"])
def test_explain_estimates_and_dry_runs_see_through_provisioning(cloud, strategy):
    cloud.open([cloud.spot], cpu=1, queueingStrategy=strategy)
    body = cloud.workload("tried", command=["true"], maximumExecutionTimeSeconds=600)
    tried = cloud.http.post("/v1/workloads", json=body, params={"dryRun": True})
    assert (answer(tried, schemas.DryRun)["wouldAdmit"], tried.json()["waitsFor"]) == (True, ["Checks"])
    for name in ("first", "second", "third"):
        cloud.run(name, "true", maximumExecutionTimeSeconds=600)

    assert cloud.states() == {"first": "QuotaReserved", "second": "Pending", "third": "Pending"}
    explanation = answer(cloud.http.get(f"{cloud.path('third')}/explain"), schemas.Explanation)
    assert explanation["estimatedStart"], explanation


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"nodeName": "lab-1"}, "not node lab-1"),
        ({"nodeSelector": {"disk": "ssd"}}, "nodeLabels lack disk"),
        ({"count": 2, "topologyRequest": {"required": "kubernetes.io/hostname"}}, "need not share"),
    ],
)
def test_no_machine_is_made_for_a_pod_that_it_might_not_suit(cloud, fields, words):
    cloud.open([cloud.spot]).run("picky", "true", **fields)

    assert not waiting(cloud)
    assert "NotProvisionable" in (said := blockers(cloud, "picky")) and words in said


def test_a_pod_set_is_provisioned_if_the_flavor_of_any_of_its_resources_is(cloud):
    cloud.open(mode=None)
    queue = cluster_queue(cloud.name, {cloud.reserved: 8})
    gpus = {"name": cloud.spot, "resources": [{"name": "nvidia.com/gpu", "nominalQuota": 8}]}
    queue["spec"]["resourceGroups"].append({"coveredResources": ["nvidia.com/gpu"], "flavors": [gpus]})
    queue["spec"]["admissionChecksStrategy"] = {"admissionChecks": [{"name": cloud.check, "onFlavors": [cloud.spot]}]}
    # One machine must be able to have the labels of both flavors.
    cloud.apply([queue, manifest("ResourceFlavor", cloud.reserved, spec={"nodeLabels": {"cpus": "reserved"}})])

    cloud.run("both", "true", requests={"cpu": 1, "nvidia.com/gpu": 1})
    cloud.run("cpu", "true")

    assert cloud.states() == {"both": "QuotaReserved", "cpu": "Pending"}
    assert [each["flavor"] for each in waiting(cloud)[0]["podSets"]] == [cloud.spot]
