"""Work of other kinds than Job. The test is their operator."""

import json

import pytest

from bench.kubernetes.control_plane import MANIFESTS
from queueing.bridge.kinds import KINDS
from tests.end_to_end.kubernetes.operators import (
    ANYTHING,
    OPERATORS,
    OWN_TOLERATION,
    RAY,
    TRAINER,
    Work,
    define,
    definition,
    runtime_spec,
    template,
)
from tests.end_to_end.kubernetes.team import SPOT, labelled
from tests.support.commands import queueing
from tests.support.waiting import wait_until


@pytest.fixture(scope="module", autouse=True)
def definitions(clusters):
    define(clusters["east"], *(definition(each.api_version, kind) for kind, each in OPERATORS.items()))


def apply_runtime(namespace, kind="TrainingRuntime", name="own", cpu="1"):
    body = {"apiVersion": TRAINER, "kind": kind, "metadata": {"name": name}, "spec": runtime_spec(cpu)}
    namespace.kubectl("apply", "-f", "-", input=body)


@pytest.mark.parametrize("kind", [each for each in KINDS if each != "Job"])
def test_it_waits_runs_on_its_flavor_is_preempted_and_ends(team, kind):
    east = team.open(east=2).east
    apply_runtime(east)
    work = Work(east, kind)
    work.report(work.operator.suspended)
    by_hand = {"runPolicy": {"suspend": False}} if "runPolicy" in work.created["spec"] else {"suspend": False}

    assert work.is_suspended() and "Only the bridge" in work.patch({"spec": by_hand}).text

    team.bridge("east", f"--kind={kind.lower()}")
    pods = work.run()

    assert [each["spec"]["nodeSelector"] for each in pods] == [{"disk": "ssd", "pool": "east"}] * 2
    assert all(each["spec"]["tolerations"][:2] == [OWN_TOLERATION, SPOT] for each in pods)
    team.wait_for(work.created, ready=True)

    east.create(labelled("urgent", urgent=True))
    wait_until(work.is_suspended)
    assert "queueing/workload" in json.dumps(work.get()["spec"]), "it is restored once its operator has stopped it"
    work.report(work.operator.suspended)
    wait_until(lambda: "queueing/workload" not in json.dumps(work.get()["spec"]))

    assert without_metadata(work.get()["spec"]) == work.created["spec"]
    assert team.workload(work.created).state == "Evicting"

    east.remove_pods(pods)
    east.end_pods(east.run_pods("urgent"))
    east.end_pods(work.run())
    if work.operator.succeeded:
        work.report(work.operator.succeeded)
    else:
        east.http.delete(work.path).raise_for_status()

    assert team.wait_for(work.created, outcome="Succeeded" if work.operator.succeeded else "Cancelled").evictions == 1


def without_metadata(spec):
    """Taking the label off a template leaves it with empty metadata."""
    return json.loads(json.dumps(spec).replace('"metadata": {"labels": {}}, ', ""))


def test_an_operator_may_write_its_object_back_in_its_own_spelling_and_a_user_may_not_resize_it(team):
    east = team.open(east=2).east
    for user, resources in {"operator": "rayjobs,rayjobs/status", "user": "rayjobs"}.items():
        east.kubectl("create", "role", user, "--verb=get,patch,update", f"--resource={resources}")
        east.kubectl("create", "rolebinding", user, f"--role={user}", f"--user={user}")
    team.bridge("east", "--kind=RayJob")
    work = Work(east, "RayJob", rayClusterSpec=RAY | {"headGroupSpec": {"template": template(cpu="0.5")}})
    wait_until(lambda: not work.is_suspended())
    uid, head = team.workload(work.created).uid, template(cpu="500m")["spec"]["containers"]
    respelt = {"suspend": None, "rayClusterSpec": {"headGroupSpec": {"template": {"spec": {"containers": head}}}}}

    assert "Only the bridge" in work.patch({"spec": respelt}, **{"Impersonate-User": "user"}).text
    work.patch({"spec": respelt}, **{"Impersonate-User": "operator"}).raise_for_status()
    pods = work.run()
    assert team.wait_for(work.created, ready=True).uid == uid

    head[0]["resources"]["requests"]["cpu"] = "1"
    work.patch({"spec": respelt}, **{"Impersonate-User": "operator"}).raise_for_status()
    wait_until(work.is_suspended)
    work.report(work.operator.suspended)
    east.remove_pods(pods)

    wait_until(lambda: not work.is_suspended())
    assert team.workload(work.created).pod_sets[0]["requests"] == {"cpu": "1"}


def test_what_could_not_be_kept_within_its_quota_is_refused(team):
    east = team.open(east=9).east
    team.bridge("east", "--kind=RayJob,RayCluster,TFJob,AppWrapper")
    wrapped = [{"template": {"kind": "TFJob", "spec": OPERATORS["TFJob"].spec}}]
    causes = {
        Work(east, "RayJob", "lasting", shutdownAfterJobFinishes=False): "set shutdownAfterJobFinishes",
        Work(east, "RayJob", "growing", rayClusterSpec=RAY | {"enableInTreeAutoscaling": True}): "its autoscaler",
        Work(east, "RayCluster", enableInTreeAutoscaling=True): "its autoscaler",
        Work(east, "TFJob", runPolicy={"managedBy": "kueue.x-k8s.io/multikueue"}): "the bridge cannot stop",
        Work(east, "AppWrapper", components=wrapped): "declare that component's podSets",
    }

    for work, cause in causes.items():
        assert cause in wait_until(work.says) and work.is_suspended()
    assert list(team.client.list_workloads()) == []


def test_a_train_job_follows_the_clusters_runtime_until_it_starts(team):
    east, runtime = team.open(east=2).east, {"kind": "ClusterTrainingRuntime", "name": team.name}
    team.bridge("east", "--kind=TrainJob")
    work = Work(east, "TrainJob", runtimeRef={"name": team.name})

    def look_again(note):
        work.patch({"metadata": {"labels": {"note": note}}}).raise_for_status()

    assert f"the cluster has no ClusterTrainingRuntime {team.name}" in wait_until(work.says)
    apply_runtime(east, **runtime, cpu="2")
    look_again("a")
    team.wait_for(work.created, state="Pending")
    apply_runtime(east, **runtime, cpu="1")
    look_again("b")
    wait_until(lambda: not work.is_suspended())
    uid = team.workload(work.created).uid
    east.kubectl("delete", *runtime.values())
    work.run()

    assert team.wait_for(work.created, ready=True).uid == uid


def test_a_train_job_is_refused_where_its_definition_would_drop_its_flavors(team):
    west = team.open(west=2).west
    spec = {"type": "object", "properties": {"runtimeRef": ANYTHING, "suspend": {"type": "boolean"}}}
    define(west.cluster, definition(TRAINER, "TrainJob", {"type": "object", "properties": {"spec": spec}}))
    apply_runtime(west)
    team.bridge("west", "--kind=TrainJob")
    work = Work(west, "TrainJob")

    assert "has no field runtimePatches" in wait_until(work.says) and work.is_suspended()


def test_a_labelled_job_that_an_app_wrapper_has_made_runs_on_the_wrappers_quota(team):
    east = team.open(east=2).east
    team.bridge("east", "--kind=AppWrapper")
    wrapper, child = Work(east, "AppWrapper").created, labelled("child")
    owner = {"apiVersion": wrapper["apiVersion"], "kind": "AppWrapper", "name": "it", "controller": True}
    child["metadata"]["ownerReferences"] = [owner | {"uid": wrapper["metadata"]["uid"]}]
    east.create(child)
    east.run_pods("child")
    team.wait_for(wrapper)
    team.wait_for(east.create(labelled("later")))

    assert sorted(each.job.name for each in team.client.list_workloads()) == ["it", "later"]


def test_a_bridge_without_the_rights_to_a_kind_names_the_manifest_that_gives_them(team):
    west = team.west.cluster
    environment = {"QUEUEING_URL": team.stack.url, "QUEUEING_TOKEN": team.tokens["west"]}
    west.kubectl("delete", "clusterrolebinding", "queueing-bridge-other-kinds")
    try:
        ran = queueing("bridge", f"--kubeconfig={west.bridge_config}", "--kind=JobSet", environment=environment)
    finally:
        west.kubectl("apply", "-f", str(MANIFESTS / "other-kinds.yaml"))

    assert ran.returncode == 1 and "Apply deploy/kubernetes/other-kinds.yaml" in ran.stderr
