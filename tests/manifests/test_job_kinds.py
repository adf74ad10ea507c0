"""Work of other kinds than Job gives the pod sets that Kueue's integrations give."""

import pytest

from queueing.manifests import read_submission
from tests.manifests.builders import QUEUE_LABEL, bundle, container, job, refusal, template, workload
from tests.manifests.test_fuzzing import AWKWARD, attempt, paths, replaced
from tests.manifests.test_job_kind_table import SAMPLES, sample

TOTAL = "kueue.x-k8s.io/pod-group-total-count"
SUBMITTER = ("submitter", 1, {"cpu": "500m", "memory": "200Mi"})
PER_NODE = {"cpu": "3", "memory": "1Gi"}
POD_SETS = {
    "jobset": [("driver", 1, {"cpu": "500m"}), ("workers", 6, {"cpu": "1", "memory": "1Gi"})],
    "rayjob": [("head", 1, {"cpu": "1"}), ("small", 4, {"cpu": "2"}), SUBMITTER],
    "raycluster": [("head", 1, {"cpu": "1500m", "memory": "1536Mi"}), ("pool", 3, {"cpu": "1"})],
    "pytorchjob": [("master", 1, {"cpu": "1"}), ("worker", 3, {"cpu": "2"})],
    "trainjob": [("dataset-initializer", 1, {"cpu": "250m"}), ("node", 4, PER_NODE)],
    "appwrapper": [("stack-0", 2, {"cpu": "1"}), ("stack-1", 5, {"cpu": "100m"})],
    "deployment": [("main", 1, {"cpu": "1"})],
    "statefulset": [("main", 3, {"cpu": "1"})],
    "pod": [("main", 1, {"cpu": "1"})],
    "job-with-companions": [("main", 2, {"cpu": "250m", "memory": "1Gi"})],
}


def only(*objects):
    read = bundle(*objects)
    assert read.warnings == []
    (submission,) = read.submissions
    return submission


def pod_sets(*objects):
    return [(each["name"], each["count"], each["requests"]) for each in only(*objects).document["podSets"]]


def edited(name, path, new):
    """A sample with one value replaced. The path starts with the number of the document."""
    objects = sample(name)
    *steps, last = (int(step) if step.isdigit() else step for step in path.split("."))
    holder = objects
    for step in steps:
        holder = holder[step]
    holder[last] = new
    return objects


@pytest.mark.parametrize("name", POD_SETS)
def test_each_sample_gives_its_pod_sets(name):
    assert pod_sets(*sample(name)) == POD_SETS[name]
    assert only(*sample(name)).queue == "team"


@pytest.mark.parametrize(
    ("kind", "version", "field", "roles"),
    [
        ("TFJob", "v1", "tfReplicaSpecs", ["Chief", "PS", "Worker", "Evaluator"]),
        ("XGBoostJob", "v1", "xgbReplicaSpecs", ["Master", "Worker"]),
        ("PaddleJob", "v1", "paddleReplicaSpecs", ["master", "worker"]),
        ("JAXJob", "v1", "jaxReplicaSpecs", ["Worker"]),
        ("MXJob", "v1", "mxReplicaSpecs", ["Scheduler", "Server", "Worker"]),
        ("MPIJob", "v2beta1", "mpiReplicaSpecs", ["Launcher", "Worker"]),
        ("MPIJob", "v1", "mpiReplicaSpecs", ["Launcher", "Worker"]),
    ],
)
def test_kubeflows_roles_come_in_kueues_order(kind, version, field, roles):
    specs = {role: {"replicas": 2, "template": template()} for role in reversed(roles)}
    value = job() | {"apiVersion": f"kubeflow.org/{version}", "kind": kind, "spec": {field: specs}}
    assert pod_sets(value) == [(role.lower(), 2, {"cpu": "1"}) for role in roles]


def test_a_ray_jobs_mode_decides_where_its_submitter_runs():
    head, workers, _ = POD_SETS["rayjob"]
    assert pod_sets(*edited("rayjob", "0.spec.submissionMode", "HTTPMode")) == [head, workers]
    with_sidecar = ("head", 1, {"cpu": "1500m", "memory": "200Mi"})
    assert pod_sets(*edited("rayjob", "0.spec.submissionMode", "SidecarMode")) == [with_sidecar, workers]
    assert pod_sets(*edited("rayjob", "0.spec.submitterPodTemplate", template()))[2] == ("submitter", 1, {"cpu": "1"})
    assert pod_sets(*edited("rayjob", "0.spec.rayClusterSpec.workerGroupSpecs.0.replicas", 9))[1][1] == 10


def test_a_train_job_has_its_runtimes_sizes_unless_it_gives_its_own():
    assert pod_sets(*edited("trainjob", "0.spec.trainer", None))[1] == ("node", 2, {"cpu": "1", "memory": "1Gi"})


def test_a_train_job_keeps_the_runtimes_requests_that_it_does_not_replace():
    with_gpus = edited("trainjob", "0.spec.trainer.resourcesPerNode", {"limits": {"cpu": 8, "nvidia.com/gpu": 4}})
    assert pod_sets(*with_gpus)[1] == ("node", 4, {"cpu": "1", "memory": "1Gi", "nvidia.com/gpu": "4"})


@pytest.mark.parametrize(("as_node", "workers"), [(True, 3), (False, 4)])
def test_an_mpi_launcher_may_be_one_of_the_nodes(as_node, workers):
    train_job, runtime = edited("trainjob", "1.spec.mlPolicy", {"numNodes": 1, "mpi": {"runLauncherAsNode": as_node}})
    jobs = runtime["spec"]["template"]["spec"]["replicatedJobs"]
    jobs[:] = [jobs[1] | {"name": "launcher"}, {"name": "node", "template": {"spec": jobs[1]["template"]["spec"]}}]
    assert pod_sets(train_job, runtime) == [("launcher", 1, PER_NODE), ("node", workers, PER_NODE)]


SELECTOR = {"nodeSelector": {"pool": "a"}}
PATCHED = {"replicatedJobs": [{"name": "node", "template": {"spec": {"template": {"spec": SELECTOR}}}}]}


@pytest.mark.parametrize(
    ("field", "override"),
    [
        ("podSpecOverrides", {"targetJobs": [{"name": "node"}], **SELECTOR}),
        ("podTemplateOverrides", {"targetJobs": [{"name": "node"}], "spec": SELECTOR}),
        ("runtimePatches", {"manager": "me", "trainingRuntimeSpec": {"template": {"spec": PATCHED}}}),
    ],
)
def test_a_train_jobs_override_reaches_the_job_that_it_names(field, override):
    submission = only(*edited("trainjob", f"0.spec.{field}", [override]))
    assert [each.node_selector for each in submission.pod_sets] == [{}, {"pool": "a"}]


@pytest.mark.parametrize("manager", ["kueue.x-k8s.io/manager", "queueing/bridge"])
def test_an_exported_train_job_is_not_held_to_the_flavor_that_it_had(manager):
    patch = {"manager": manager, "trainingRuntimeSpec": {"template": {"spec": PATCHED}}}
    assert only(*edited("trainjob", "0.spec.runtimePatches", [patch])).pod_sets[1].node_selector == {}


def test_each_pod_of_a_deployment_is_a_workload():
    assert only(*sample("deployment")).indexes == (0, 1, 2)
    assert only(*edited("deployment", "0.spec.replicas", None)).indexes == ()
    (value,) = edited("deployment", "0.spec.template.metadata.labels", {QUEUE_LABEL: "other"})
    assert only(value | {"metadata": {"name": "serve"}}).queue == "other"


def test_a_pod_group_is_one_workload_with_a_pod_set_for_each_shape():
    submission = only(*sample("pod-group"))
    assert (submission.name, "role" in submission.labels) == ("solver", False)
    found = sorted((each.count, each.requests["cpu"], each.labels["role"]) for each in submission.pod_sets)
    assert found == [(1, 2000, "leader"), (2, 1000, "worker")]


def test_under_fast_admission_one_pod_stands_for_its_group():
    leader = sample("pod-group")[0]
    assert "is 3, and the input has 1 of the group 'solver'" in refusal(read_submission, leader).detail
    leader["metadata"]["annotations"]["kueue.x-k8s.io/pod-group-fast-admission"] = "true"
    assert [each[1:] for each in pod_sets(leader)] == [(3, {"cpu": "2"})]


@pytest.mark.parametrize(
    ("name", "path", "new", "words"),
    [
        ("jobset", "0.kind", "Jobset", "did you mean JobSet?"),
        ("jobset", "0.apiVersion", "jobset.x-k8s.io/v9", "write jobset.x-k8s.io/v1alpha2"),
        ("jobset", "0.spec.replicatedJobs.0.replica", 2, "[0].replica is not a known field; did you mean replicas?"),
        ("jobset", "0.spec.replicatedJobs.0.name", "workers", "'workers' appears twice"),
        ("jobset", "0.spec.replicatedJobs.1.replicas", 2**31 - 1, "asks for more than 2147483647 pods in workers"),
        ("jobset", "0.metadata.annotations", {"queueing/run": "agent"}, "cannot be agent for a JobSet"),
        ("rayjob", "0.spec.clusterSelector", {"ray.io/cluster": "a"}, "no pods of its own"),
        ("pytorchjob", "0.spec.pytorchReplicaSpecs.Workers", {}, "did you mean Worker?"),
        (
            "pytorchjob",
            "0.spec.pytorchReplicaSpecs.Master.template.spec.containers",
            [container(memory="1GB")],
            "spec.pytorchReplicaSpecs.Master.template.spec.containers[0].resources.requests.memory: '1GB'",
        ),
        ("trainjob", "0.spec.runtimeRef.name", "jax", "'jax' is no known ClusterTrainingRuntime"),
        ("trainjob", "1.spec.mlPolicy.numNodes", "two", "ClusterTrainingRuntime torch (document 1, item 2): spec.ml"),
        ("appwrapper", "0.spec.components.2.podSets", None, "podSets is required, since the pods of a 'Renderer'"),
        ("appwrapper", "0.spec.components.2.podSets.0.path", "template.spec.stages[1]", "leads to nothing"),
        ("deployment", "0.spec.replicas", 100_001, "spec.replicas must be at most 100000"),
        ("pod-group", "1.metadata.annotations", {TOTAL: "2"}, "differs between the pods of the group"),
        ("pod-group", "2.spec.containers", [], "has in its group the Pod worker-: spec.containers has too few"),
    ],
)
def test_a_mistake_is_named_where_it_was_written(name, path, new, words):
    assert words in refusal(bundle, *edited(name, path, new)).detail


@pytest.mark.parametrize(
    ("name", "path"),
    [
        ("rayjob", "0.spec.entrypoint"),
        ("trainjob", "0.spec.trainer.image"),
        ("pod", "0.spec.containers.0.image"),
    ],
)
def test_another_program_under_the_same_name_is_no_repeat(name, path):
    assert only(*edited(name, path, "other")).program_digest != only(*sample(name)).program_digest


def owned(value, name, kind, owner):
    return value | {"metadata": value["metadata"] | {"name": name, "ownerReferences": [{"kind": kind, "name": owner}]}}


def test_an_export_counts_the_owner_and_not_what_it_owns():
    (pod,), (deployment,) = sample("pod"), sample("deployment")
    of_deployment = [
        owned(deployment | {"kind": "ReplicaSet"}, "serve-5d8c7f9b64", "Deployment", "serve"),
        owned(pod, "serve-5d8c7f9b64-x2k9q", "ReplicaSet", "serve-5d8c7f9b64"),
    ]
    of_job_set = [owned(job(), "search-0", "JobSet", "search"), owned(pod, "search-0-a", "Job", "search-0")]

    read = bundle(*of_deployment, deployment, *of_job_set, *sample("jobset"))
    assert [each.name for each in read.submissions] == ["serve", "search"]
    assert ["owns it" in each for each in read.warnings] == [True] * 4

    read = bundle(*of_deployment, deployment, owned(workload(), "w", "Pod", "serve-5d8c7f9b64-x2k9q"))
    assert [each.name for each in read.submissions] == ["w"]


@pytest.mark.parametrize("name", sorted(each.stem for each in SAMPLES.iterdir()))
def test_any_value_anywhere_is_read_or_refused(name):
    objects = sample(name)
    places = list(paths(objects))[1:]
    # Each place gets a third of the values, which keeps this quick.
    results = [
        attempt(lambda changed=changed: bundle(*changed))
        for number, path in enumerate(places)
        for changed in (replaced(objects, path, new) for new in AWKWARD[number % 3 :: 3])
    ]
    assert None in results
    assert any(results)
