"""Jobs and Workload manifests that agents run."""

import pytest

from queueing.manifests import read_submission, read_value
from queueing.model.variable_references import command_of, expanded
from tests.manifests.builders import job, refusal, short, workload

RUN = {"queueing/run": "agent"}
IN_POD = "spec.template.spec"
IN_CONTAINER = f"{IN_POD}.containers[0]"


def pod(more=None, **container):
    return {"containers": [{"command": ["run"], "resources": {"requests": {"cpu": 1}}, **container}], **(more or {})}


def agent_job(more=None, spec=None, annotations=None, **container):
    return job(annotations=RUN | (annotations or {}), pod=pod(more, **container), **spec or {})


def env(**values):
    return [{"name": name, "value": value} for name, value in values.items()]


def written(manifest):
    return read_submission(manifest).document["podSets"][0]


def test_only_the_annotation_gives_a_job_a_command():
    plain = read_submission(job(pod=pod(args=["a"], env=env(A="b"), envFrom=[{}], workingDir="here")))
    assert plain.document["podSets"] == [{"name": "main", "count": 1, "requests": {"cpu": "1"}}]
    assert (plain.pod_sets[0].agent_namespace, plain.warnings) == (None, ())
    assert "nothing starts it" in plain.notice and "queueing/run: agent" in plain.notice

    run = read_submission(agent_job({"nodeName": "n1"}, args=["a", ""], env=env(A="b"), workingDir="/$(A)"))
    expected = {"command": ["run", "a", ""], "env": {"A": "b"}, "workingDir": "/$(A)", "nodeName": "n1"}
    assert run.document["podSets"] == [plain.document["podSets"][0] | expected]
    assert (run.pod_sets[0].agent_namespace, run.warnings) == ("default", ())
    assert run.notice.startswith("Agents run")


def test_each_pod_set_of_a_workload_has_its_own_command():
    pod_sets = [{"name": name, "template": {"spec": pod(args=[name])}} for name in ("driver", "workers")]
    manifest = workload(podSets=pod_sets)
    assert read_submission(manifest).notice is None
    manifest["metadata"]["annotations"] = RUN
    commands = [each["command"] for each in read_submission(manifest).document["podSets"]]
    assert commands == [["run", "driver"], ["run", "workers"]]
    del pod_sets[1]["template"]["spec"]["containers"][0]["command"]
    assert refusal(read_submission, manifest).field == "spec.podSets[1].template.spec.containers[0].command"


@pytest.mark.parametrize(
    ("text", "result"),
    [
        ("$(A)-$(A)", "1-1"),
        ("$$(A) $$$(A) $$$$", "$(A) $1 $$"),
        ("$(date) $() $A ${A} $", "$(date) $() $A ${A} $"),
        ("$(B)", "$(A)"),
        ("$(x $(A)) $(x$$)", "$(x $(A)) $(x$$)"),
        ("$(A $$", "$(A $"),
        ("$(" * 200_000, "$(" * 200_000),
    ],
    ids=range(7),
)
def test_references_are_expanded_as_in_kubernetes(text, result):
    assert expanded(text, {"A": "1", "B": "$(A)"}) == result


def test_a_variable_refers_to_those_before_it_and_the_last_of_a_name_counts():
    variables = [*env(A="a", B="$(A)$(C)$$", C="c"), *env(A="$(A)$(C)"), {"name": "EMPTY"}]
    assert written(agent_job(env=variables))["env"] == {"A": "ac", "B": "a$(C)$", "C": "c", "EMPTY": ""}


def test_no_value_of_env_is_written_into_the_command_and_the_short_form_reads_the_same():
    submission = read_submission(agent_job(args=["--key=$(KEY)", "$$(KEY)"], env=env(KEY="hunter2")))
    (pod_set,) = submission.document["podSets"]
    assert pod_set["command"] == ["run", "--key=$(KEY)", "$$(KEY)"]
    assert command_of(pod_set) == ["run", "--key=hunter2", "$(KEY)"]
    assert read_submission(submission.document).document == submission.document
    assert command_of(written(agent_job(args=["$$$$", "$(KEY)"]))) == ["run", "$$", "$(KEY)"]
    assert command_of(written(short(command=["$(A)$$"], env={"A": "1"}))) == ["$(A)$$"]


def test_unquoted_numbers_and_booleans_keep_their_spelling():
    words = "[1.10, 010, 1e3, true, True, no, 0x1F, 2026-01-02]"
    container = f"{{command: [run], args: {words}, env: [{{name: A, value: 1.0}}, {{name: B, value: false}}]}}"
    text = (
        "apiVersion: batch/v1\r\nkind: Job\r\nmetadata: {annotations: {queueing/run: agent}}\r\n"
        f"spec: {{template: {{spec: {{containers: [{container}]}}}}}}\r\n"
    )
    pod_set = written(read_value(text.encode("utf-8-sig")))
    assert (pod_set["command"][1:], pod_set["env"]) == (words[1:-1].split(", "), {"A": "1.0", "B": "false"})


DOUBLING = [{"name": "A", "value": "x"}, *[{"name": "A", "value": "$(A)$(A)"}] * 60]
FEWER = {"kueue.x-k8s.io/job-min-parallelism": "1"}


@pytest.mark.parametrize(
    ("manifest", "field", "words"),
    [
        (job(annotations={"queueing/run": "Agent"}), "metadata.annotations.queueing/run", "write agent"),
        (job(annotations={"queueing/run": ""}), "metadata.annotations.queueing/run", "write agent"),
        (job(annotations={"queueing/runs": "agent"}), "metadata.annotations.queueing/runs", "mean queueing/run"),
        (agent_job(command=None, args=["a"]), f"{IN_CONTAINER}.command", "entry point"),
        (agent_job(command=[]), f"{IN_CONTAINER}.command", "the program to run"),
        (agent_job(command="a b"), f"{IN_CONTAINER}.command", "list of words"),
        (agent_job(args="a b"), f"{IN_CONTAINER}.args", "must be a list"),
        (agent_job(args=["a", None]), f"{IN_CONTAINER}.args[1]", "must be text"),
        (agent_job(args=["a"] * 4096), f"{IN_CONTAINER}.command", "too many words"),
        (agent_job(arg=["a"]), f"{IN_CONTAINER}.arg", "did you mean args"),
        (agent_job(workingDir="here"), f"{IN_CONTAINER}.workingDir", "absolute"),
        (agent_job(env={"A": "hunter2"}), f"{IN_CONTAINER}.env", "must be a list"),
        (agent_job(env=["A=hunter2"]), f"{IN_CONTAINER}.env[0]", "must be a mapping"),
        (agent_job(env=env(QUEUEING_RANK="1")), f"{IN_CONTAINER}.env[0].name", "the agent sets"),
        (agent_job(env=[{"name": "A", "valueFrom": {"a": 1}}]), f"{IN_CONTAINER}.env[0].valueFrom", "no Secrets"),
        (agent_job(envFrom=[{"secretRef": {}}]), f"{IN_CONTAINER}.envFrom", "no Secrets"),
        (agent_job(env=DOUBLING), f"{IN_CONTAINER}.env[17].value", "grows past"),
        (agent_job(env=DOUBLING[:11], args=["$(A)"] * 200), f"{IN_CONTAINER}.command", "grows past"),
        (short(command=["$(A)"] * 200, env={"A": "x" * 1000}, expandEnv=True), "command", "grows past"),
        (agent_job(lifecycle={"preStop": {}}), f"{IN_CONTAINER}.lifecycle", "no hooks"),
        (agent_job({"containers": pod()["containers"] * 2}), f"{IN_POD}.containers", "keep one"),
        (agent_job({"initContainers": pod()["containers"]}), f"{IN_POD}.initContainers", "script"),
        (agent_job({"nodeName": "N 1"}), f"{IN_POD}.nodeName", "not a valid name"),
        (agent_job(spec={"completions": 3}), "spec.completions", "set parallelism to 3"),
        (agent_job(spec={"parallelism": 0}), "spec.parallelism", "gives 0 pods"),
        (agent_job(spec={"completionMode": "Indexed"}), "spec.completionMode", "QUEUEING_RANK"),
        (agent_job(spec={"successPolicy": {"rules": []}}), "spec.successPolicy", "every pod"),
        (
            agent_job(spec={"parallelism": 2, "completions": 2}, annotations=FEWER),
            f"metadata.annotations.{min(FEWER)}",
            "fewer pods",
        ),
    ],
)
def test_what_an_agent_would_get_wrong_is_refused_at_its_field(manifest, field, words):
    error = refusal(read_submission, manifest)
    assert (error.field, words in error.detail, "hunter2" in error.detail) == (field, True, False), error.detail


def test_a_backoff_limit_gives_the_retries():
    limits = ({}, {"backoffLimit": 0}, {"backoffLimit": 2})
    assert [read_submission(agent_job({}, each)).terms.retries or 0 for each in limits] == [0, 0, 2]
    for wrong in (-1, "often", 1001):
        assert refusal(read_submission, agent_job({}, {"backoffLimit": wrong})).field == "spec.backoffLimit"


def test_what_an_agent_does_without_draws_a_warning():
    resources = {"requests": {"cpu": 1, "memory": "1Gi"}, "limits": {"cpu": 1, "memory": "2Gi"}}
    manifest = agent_job(
        {"volumes": [{"name": "v"}], "restartPolicy": "OnFailure"},
        {"podFailurePolicy": {"rules": []}},
        image="busybox",
        volumeMounts=[{"name": "v"}],
        resources=resources,
    )
    assert {each.split()[2] for each in read_submission(manifest).warnings} == {
        "spec.podFailurePolicy",
        *(f"{IN_POD}.{each}" for each in ("volumes", "restartPolicy")),
        *(f"{IN_CONTAINER}.{each}" for each in ("image", "volumeMounts", "resources.limits.memory")),
    }
    harmless = agent_job({"restartPolicy": "Never", "securityContext": {}}, {"backoffLimit": 0, "suspend": True})
    assert read_submission(harmless).warnings == ()


def test_a_reference_to_a_variable_of_the_agent_draws_a_warning():
    words = ["$QUEUEING_RANK", "$$(QUEUEING_RANK)", "$(date)", "--shard=$(QUEUEING_RANK)"]
    submission = read_submission(agent_job(args=words, env=env(A="a", HOST="$(A)$(QUEUEING_NODE)")))
    assert [each.split()[2:5] for each in submission.warnings] == [
        [f"{IN_CONTAINER}.env[1].value", "keeps", "$(QUEUEING_NODE)"],
        [f"{IN_CONTAINER}.args[3]", "keeps", "$(QUEUEING_RANK)"],
    ]


def test_the_annotation_in_the_wrong_place_draws_a_warning_and_the_label_run_does_not():
    (warning,) = read_submission(job(labels=RUN | {"run": "train"})).warnings
    assert "only among the annotations" in warning
