"""Looking after nodes from the command line."""

import json

import pytest

from queueing import schemas
from tests.cli.test_completion import complete
from tests.support.racks import POOL, RACK, avoiding, node, racks, system_workload
from tests.support.tenant import conforming


@pytest.fixture
def pool(stack, run, name):
    """Runs a command in the namespace `name`, once the workers have caught up. Nodes are called NAME-a1 and so on."""

    def command(*arguments, **options):
        assert stack.http.get("/v1/settled", params={"namespace": name}).json()["settled"]
        return run(*arguments, **options)

    command.apply = lambda *manifests: command("apply", "-f", "-", input=json.dumps(manifests)).lines
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("QUEUEING_NAMESPACE", name)
        yield command


def submit(pool, name, workload, **fields):
    body = {"name": workload, "queue": name, "requests": {"cpu": 1}, **fields}
    assert pool("submit", "-f", "-", input=json.dumps(body)).lines


def test_nodes_and_placements_are_shown(pool, name):
    pool.apply(*racks(name, a1=1), node(name, "b1", 4, failureProbability="0.001"), node(name, "c1", ready=False))
    flags = "--request", "cpu=1", "--queue", name, "--require-topology", RACK
    assert pool("submit", "--name", "pair", "--count", 2, "--min-availability", "0.99", *flags).lines
    assert pool("submit", "--name", "wide", "--count", 3, *flags).lines
    assert pool("cordon", f"{name}-c1").lines == [f"node/{name}-c1 cordoned"]

    assert pool("get", "nodes", "-l", f"{POOL}={name}").cells[1:] == [
        [f"{name}-a1", "Ready", "-", "0", "0/1", "-", "-", name],
        [f"{name}-b1", "Ready", "0.999", "2", "2/4", "-", "-", name],
        [f"{name}-c1", "NotReady,SchedulingDisabled", "-", "0", "0/1", "-", "-", name],
    ]
    assert pool("get", "topology", name).cells[1] == [name, f"{RACK},kubernetes.io/hostname"]
    described = pool("describe", "node", f"{name}-b1").cells
    assert ["cpu", "4", "2", "2"] in described and [name, "pair", "Admitted", "0", "main=2", "cpu=2"] in described
    assert pool("describe", "nodes", "-l", f"{POOL}={name},{RACK}=b").cells == described
    assert f"{name}-b1=2" in pool("get", "workload", "pair", "-o", "wide").cells[1]
    described = pool("describe", "pair").cells
    assert ["main", f"{name}-b1", "2", f"{RACK}=b"] in described and ["main", f"required {RACK}", "0.99"] in described
    assert "1 not ready" in pool("explain", "wide").stdout


def test_nodes_and_levels_are_completed(pool, run, name, monkeypatch):
    pool.apply(*racks(name, a1=1, b1=1))
    expected = {
        f"drain {name}-": [f"{name}-a1", f"{name}-b1"],
        f"describe no/{name}-b": [f"no/{name}-b1"],
        f"submit --node {name}-a": [f"{name}-a1"],
        "run --require-topology example.com/r": [RACK],
    }
    assert {line: complete(run, monkeypatch, line) for line in expected} == expected


def test_a_node_failure_is_told_step_by_step(pool, name):
    pool.apply(*racks(name, a1=1, a2=1))
    submit(pool, name, "a", gracePeriodSeconds=600)

    pool.apply(node(name, "a1", ready=False))
    assert f"{name}-a1=NodeNotReady" in pool("get", "workloads", "-o", "wide").cells[1]
    assert "Failing nodes:" in pool("describe", "a").lines
    assert pool("delete", "node", f"{name}-a1").lines == [f"node/{name}-a1 deleted"]

    details = {row[1]: row[-1] for row in reversed(pool("events", "a").cells)}
    assert details["Admitted"] == f"attempt 1 on {name}, placed on {name}-a1=1"
    assert details["NodeFailing"] == f"NodeNotReady: node {name}-a1"
    assert details["Replaced"] == f"pods of node {name}-a1, now placed on {name}-a2=1"


def test_deleting_a_file_leaves_its_nodes_while_its_queues_are_in_use(pool, name):
    manifests = racks(name, a1=1)
    pool.apply(*manifests)
    submit(pool, name, "a")

    refused = pool("delete", "-f", "-", input=json.dumps(manifests))

    assert refused.returncode == 1 and f"node/{name}-a1 is kept" in refused.stderr
    assert "Admitted" in pool("get", "wl", "a").cells[1]
    assert pool("finish", "a").lines
    assert f"node/{name}-a1 deleted" in pool("delete", "-f", "-", input=json.dumps(manifests)).lines


def test_a_drain_waits_for_the_evicted_and_leaves_what_runs_on_every_node(stack, pool, start, name):
    pool.apply(*racks(name, a1=3, a2=3), system_workload(name, "v1"))
    submit(pool, name, "quick")
    submit(pool, name, "slow", gracePeriodSeconds=600)

    late = pool("drain", "-l", f"{POOL}={name}", "--timeout", "0s")

    assert late.returncode == 124 and f"still has workload/{name}/slow" in late.stderr
    assert f"workload/{name}/quick evicted from {name}-a1" in late.stdout and f"{name}-a2 drained" in late.stdout
    assert late.stdout.count("as an instance of SystemWorkload agent") == 2
    assert json.loads(pool("get", "wl", "quick", "-o", "json").stdout)["evictions"] == 1, "it never landed on a2"
    assert pool("drain", f"{name}-a1", "--no-wait").lines[-1] == f"node/{name}-a1 is being drained"
    waiting = start("drain", f"{name}-a1")
    waiting.prints("slow is already leaving")
    assert waiting.process.poll() is None
    stack.http.post(f"/v1/namespaces/{name}/workloads/slow/release", json={"attempt": 1}).raise_for_status()
    assert waiting.process.wait(30) == 0 and waiting.output.endswith(f"node/{name}-a1 drained\n")
    assert pool("uncordon", f"node/{name}-a2").lines == [f"node/{name}-a2 uncordoned"]
    assert pool("wait", "slow", "quick", "--timeout", "30s").lines


def test_repair_evicts_only_when_it_is_no_dry_run(stack, pool, name):
    pool.apply(*racks(name, a1=2))
    submit(pool, name, "shy", affinity=avoiding(loud="yes"))
    submit(pool, name, "other")
    assert pool("wait", "shy", "other", "--timeout", "30s").lines
    stack.http.patch(f"/v1/namespaces/{name}/workloads/other", json={"labels": {"loud": "yes"}}).raise_for_status()
    row = [name, "shy", "main", f"{name}-a1", "other/main", f"{name}-a1", "kubernetes.io/hostname"]

    assert row in pool("repair", "--dry-run").cells
    conforming(json.loads(pool("repair", "--dry-run", "-o", "json").stdout), schemas.Repair)
    assert "Admitted" in pool("get", "wl", "shy").cells[1]
    assert row in pool("repair").cells
    assert "AntiAffinityViolated" in pool("get", "wl", "shy", "-o", "wide").cells[1]
    assert "No periodic repair has run" in pool("repair", "--latest").stderr


def test_a_rollout_is_followed_promoted_and_undone(pool, name):
    def report_ready():
        for _ in range(2):
            admitted = pool("get", "workloads", "--state", "Admitted", "-o", "name").lines
            assert pool("ready", *admitted).lines

    def status(*flags):
        return pool("rollout", "status", "agent", *flags)

    pool.apply(*racks(name, a1=1, a2=1), system_workload(name, "v1", canaryPercent=50))
    assert status("--timeout", "0s").returncode == 124
    report_ready()
    assert "Version 1 is rolled out" in status().lines[-1]

    pool.apply(system_workload(name, "v2", canaryPercent=50))
    assert pool("rollout", "promote", "agent").returncode == 1
    report_ready()
    assert "Version 2 awaits promotion" in status("--for", "AwaitingPromotion").lines[-1]
    assert pool("get", "sw").cells[1] == ["agent", name, "2", "AwaitingPromotion", "2", "1", "1", "1", "1/1"]
    assert ["main", "2", "1", "1", "1", "1/1"] in pool("describe", "sw", "agent").cells
    conforming(json.loads(pool("get", "sw", "agent", "-o", "json").stdout), schemas.SystemWorkload)
    assert pool("rollout", "promote", "agent", "--version", 1).returncode == 1
    assert pool("rollout", "promote", "sw/agent").lines == [f"systemworkload/{name}/agent version 2 promoted"]

    assert ["Undo", "goes", "to:", "1"] in [line.split() for line in pool("describe", "sw", "agent").lines]
    undone = pool("rollout", "undo", "agent").stdout
    assert "version 2 is being undone, by version 3, with the spec of version 1" in undone
    assert status("--no-wait").returncode == 0
    reverted = status("--version", 2, "-o", "json")
    assert (reverted.returncode, json.loads(reverted.stdout)["revertedFrom"]) == (4, 2)
    assert pool("delete", "systemworkload", "agent").lines
    assert pool("get", "workloads", "--state", "Admitted", "-o", "name").lines == []


def test_a_revert_is_a_failure_until_the_file_is_corrected(pool, name):
    def report_ready():
        assert pool("ready", *pool("get", "workloads", "--state", "Admitted", "-o", "name").lines).lines

    pool.apply(*racks(name, a1=1), good := system_workload(name, "v1"))
    report_ready()
    assert pool("rollout", "status", "agent").returncode == 0
    pool.apply(system_workload(name, "v2", autoRevert=True, progressDeadlineSeconds=1))
    assert pool("rollout", "status", "agent").returncode == 4
    report_ready()
    assert pool("rollout", "status", "agent", "--version", 3).returncode == 0

    late = pool("rollout", "status", "agent")
    assert (late.returncode, "version 2 was reverted" in late.stderr) == (4, True)
    assert pool("get", "sw").cells[1][2:4] == ["3", "Reverted"]

    pool.apply(good)
    assert pool("get", "sw").cells[1][2:4] == ["3", "Succeeded"]
    assert (
        pool("rollout", "status", "agent").lines[-1].endswith(": Version 3 is rolled out: 1 of 1 instances are healthy")
    )
    assert pool("delete", "systemworkload", "agent").lines


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("drain", "names of nodes"),
        ("cordon a -l b=c", "names of nodes"),
        ("cordon workload/a", "not one of nodes"),
        ("drain a --no-wait --timeout 1s", "--no-wait"),
        ("submit -q a -r cpu=1 --require-topology a --prefer-topology b", "only one of"),
        ("run -q a -r cpu=1 --node= -- true", "empty"),
        ("rollout status a b", "Name one"),
        ("repair --dry-run --latest", "not both"),
    ],
)
def test_mistakes_are_found_without_the_service(offline, line, words):
    ran = offline(*line.split())
    assert ran.returncode == 2 and words in ran.stderr


def test_a_selector_that_matches_no_node_is_an_error(run, name):
    ran = run("drain", "-l", f"{POOL}={name}")
    assert (ran.returncode, ran.stderr) == (1, "error: No matching nodes found.\n")
