import json
import signal
import subprocess

from queueing.cli.kinds import KINDS
from queueing.manifests import KINDS as STORED_KINDS
from tests.support.commands import one_line_error, spawned

RUNTIME = "{template: {spec: {replicatedJobs: [{name: a, template: {spec: {template: {spec: {containers: [{}]}}}}}]}}}"
OTHERS = """\
{apiVersion: kueue.x-k8s.io/v1beta2, kind: Cohort, metadata: {name: NAME}, spec: {}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: WorkloadPriorityClass, metadata: {name: NAME}, value: 7,
 description: "[red]caf\\u00e9\\e[2J"}
---
{apiVersion: v1, kind: Namespace, metadata: {name: NAME, labels: {version: "1e3", mode: "010"}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: AdmissionCheck, metadata: {name: NAME},
 spec: {controllerName: queueing/webhook, webhook: {url: "http://127.0.0.1/", secret: whsec_SECRET}}}
---
{apiVersion: kueue.x-k8s.io/v1beta2, kind: Topology, metadata: {name: NAME}, spec: {levels: [{nodeLabel: rack}]}}
---
{apiVersion: v1, kind: Node, metadata: {name: NAME}, spec: {taints: [{key: old, effect: NoSchedule}]},
 status: {allocatable: {cpu: 1500m, pods: 110, hugepages-2Mi: 0, example.com/gpu: 8}}}
---
{apiVersion: queueing/v1, kind: SystemWorkload, metadata: {name: NAME, namespace: NAME},
 spec: {queue: team, podSets: [{name: main, requests: {cpu: 1}}]}}
---
{apiVersion: queueing/v1, kind: Budget, metadata: {name: NAME},
 spec: {namespace: NAME, period: Week, limits: [{resource: memory, hours: 1.5Gi}]}}
---
{apiVersion: queueing/v1, kind: MaintenanceWindow, metadata: {name: NAME},
 spec: {start: 2001-01-01T02:00:00+02:00, end: 2001-01-02T00:00:00Z, flavors: [NAME]}}
---
{apiVersion: scheduling.k8s.io/v1, kind: PriorityClass, metadata: {name: NAME}, value: 8}
---
{apiVersion: v1, kind: LimitRange, metadata: {name: NAME, namespace: NAME},
 spec: {limits: [{type: Container, default: {cpu: 1.50}}]}}
---
{apiVersion: trainer.kubeflow.org/v1alpha1, kind: ClusterTrainingRuntime, metadata: {name: NAME}, spec: RUNTIME}
---
{apiVersion: trainer.kubeflow.org/v1alpha1, kind: TrainingRuntime, metadata: {name: NAME, namespace: NAME},
 spec: RUNTIME}
""".replace("SECRET", "A" * 32).replace("RUNTIME", RUNTIME)


def test_every_stored_kind_can_be_named():
    stored = {(name, kind.plural, kind.namespaced) for name, kind in STORED_KINDS.items()}
    assert {(kind.name, kind.plural, kind.namespaced) for kind in KINDS} == {*stored, ("Workload", "workloads", True)}


def test_every_kind_has_a_table_and_a_description_and_applies_again(run, team, name):
    assert len(run("apply", "-f", "-", input=OTHERS.replace("NAME", name)).lines) == 13
    kinds = ("cq", "rf", "cohort", "ac", "wpc", "ns", "topology", "no", "sw", "budget", "mw")
    kinds += ("pc", "limits", "clustertrainingruntime", "trainingruntime")
    objects = [*(f"{kind}/{name}" for kind in kinds), "lq/team"]

    tables = team("get", *objects, "configuration/default", "-o", "wide").cells
    assert sum(row[0] == "NAME" for row in tables) == len(KINDS) - 1
    assert [f"workloadpriorityclass/{name}", "7", "-"] in tables
    node = [f"node/{name}", "Ready", "-", "0/110", "0/1500m", "-", "example.com/gpu=0/8", "-", "old:NoSchedule"]
    assert [*node, *"-----"] in tables
    described = team("describe", *objects, "configuration/default")
    assert sum(row[0] == "Kind:" for row in described.cells) == len(KINDS) - 1
    assert "[red]" in described.stdout
    assert "\x1b" not in described.stdout
    for form in ("yaml", "json"):
        applied = run("apply", "-f", "-", input=team("get", *objects, "-o", form).stdout).lines
        assert [line.split()[1] for line in applied] == ["unchanged"] * len(objects)


def test_an_object_has_kubectls_many_names(team, name):
    for words in (["cq", name], [f"ClusterQueue/{name}"], ["clusterqueues", "-l", f"test={name}"]):
        assert team("get", *words).cells == [
            ["NAME", "COHORT", "STATUS", "PENDING", "ADMITTED", "FLAVORS"],
            [name, "-", "Active", "0", "0", name],
        ]


def test_workloads_are_filtered_and_printed_in_each_form(run, team, submit, name):
    long = "x" * 200
    submit("first", cpu=4, priority=5)
    submit(long, labels={"test": name})

    assert [row[:5] for row in team("get", "workloads").cells] == [
        ["NAME", "QUEUE", "PRIORITY", "STATE", "FLAVORS"],
        ["first", "team", "5", "Admitted", name],
        [long, "team", "0", "Pending", "-"],
    ]
    assert team("get", "wl", "--state", "admitted", "-q", "team", "-o", "name").lines == [f"workload/{name}/first"]
    assert run("get", "wl", "-A", "--cluster-queue", name).cells[1][:2] == [name, "first"]
    (full_name,) = run("get", "wl", "-A", "-l", f"test={name}", "-o", "name").lines
    assert json.loads(run("get", full_name, "-o", "json").stdout)["name"] == long
    assert team("get", "wl/first", "-o", "wide").cells[1][-4:] == ["1x(cpu=4)", "-", "-", "-"]
    assert team("get", "wl", "-q", "other") == (0, "", f"No matching workloads found in namespace {name}.\n")
    assert "unknown" in one_line_error(team("get", "wl", "first", "unknown"))
    again = team("submit", "-f", "-", input=team("get", "wl", "-o", "yaml").stdout)
    assert again.lines == [f"workload/{name}/{each} already there" for each in ("first", long)]


def test_long_lists_are_read_to_their_end_and_a_closed_pipe_is_quiet(stack, team, name):
    names = [f"{'w' * 150}{number}" for number in range(1003)]
    for part in (names[:1000], names[1000:]):
        items = [{"namespace": name, "name": each, "queue": "team", "requests": {"cpu": 5}} for each in part]
        stack.http.post("/v1/workloads/batch", json={"items": items}).raise_for_status()

    assert team("get", "workloads", "-o", "name").lines == [f"workload/{name}/{each}" for each in names]
    assert team("get", "pending", "-q", "team", "-o", "name").lines == [f"workload/{name}/{each}" for each in names]
    assert [row[1] for row in team("events").cells[1:]] == names
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with spawned("get", "wl", "-n", name, **pipes) as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


def test_the_line_is_in_order_of_priority(run, team, submit, name):
    assert team("get", "pending", "-q", "team").stderr == "Nothing waits in team.\n"
    submit("early", cpu=9)
    submit("urgent", cpu=9, priority=1)
    assert [row[:5] + row[6:] for row in run("get", "pending", "--cluster-queue", name).cells[1:]] == [
        ["1", name, "urgent", "team", "1", "Pending"],
        ["2", name, "early", "team", "0", "Pending"],
    ]


def test_watching_and_following_print_each_change_until_ctrl_c(start, team, submit, name):
    submit("first", cpu=4)
    submit("second", cpu=4)
    pending = start("get", "wl", "-n", name, "--state", "Pending", "--watch")
    queue = start("get", "lq", "-n", name, "-w")
    events = start("events", "second", "-n", name, "--follow", "-o", "json")
    pending.prints("second .* Pending")
    queue.prints("team .* Active +1 +1")
    events.prints("Submitted")

    team("finish", "first")
    pending.prints("second .* Admitted")
    queue.prints("team .* Active +0 +1")
    events.prints("Admitted")
    submit("third")
    pending.prints("third .* Pending")
    team("delete", "wl/third")
    pending.prints("third deleted")

    for command in (pending, queue, events):
        command.process.send_signal(signal.SIGINT)
        assert command.process.wait(60) == 130
        assert "first" not in command.output
    assert [json.loads(line)["type"] for line in events.output.splitlines()] == ["Submitted", "Admitted"]


def test_get_and_describe_show_a_cohort_that_is_only_named(run, name, queues):
    assert run("apply", "-f", "-", input=queues.replace("spec:\n", f"spec:\n  cohortName: {name}\n")).returncode == 0

    assert name in [row[0] for row in run("get", "cohorts").cells]
    described = run("describe", "cohort", name)
    assert "It has no manifest" in described.stdout
    assert ["ClusterQueue", name] in described.cells
