"""What the commands that look and steer show of agents, and of the workloads that they run."""

import json
import re
from contextlib import closing

from tests.support.agents import Lab, until


def test_a_failed_command_is_shown_with_its_cause_and_without_its_secrets(lab, run):
    node = lab.agents[0].name
    lab.run("fails", "exit 3", env={"KEY": "secret"})
    cause = f"the command exited with 3 on node {node}"

    waited = run("wait", "fails", "--for", "Succeeded")

    assert (waited.returncode, f"is Finished:Failed ({cause}), not Succeeded" in waited.stderr) == (4, True)
    assert cause in run("wait", "fails", "--for", "Finished").stdout
    assert cause in run("events", "fails").stdout
    row = dict(zip(*run("get", "wl/fails", "-o", "wide").cells, strict=True))
    assert [row[each] for each in ("NODES", "EXIT", "COMMAND")] == [f"{node}=1", "3", "sh -c 'exit 3'"]
    described = run("describe", "fails")
    for line in (
        ["Exit code:", "3"],
        ["Attempt:", "1"],
        ["main", str(lab.shared), "KEY", "sh -c 'exit 3'"],
        ["0", "main", node, "Exited", "3"],
    ):
        assert line in described.cells
    assert "secret" not in described.stdout


def test_cancel_stops_a_command_and_its_last_words_are_kept(lab, run):
    lab.run("long", f"trap 'echo bye; exit' TERM; echo > began; {until('never')}")
    lab.wait_for_lines("began")

    assert run("cancel", "long").lines == [f"workload/{lab.name}/long told to stop"]
    followed = run("logs", "long", "-f")
    assert (followed.stdout.endswith("bye\n"), followed.stderr.endswith("is Finished:Cancelled\n")) == (True, True)


def test_a_trace_of_commands_has_no_secrets_and_is_replayed_without_agents(lab, run, tmp_path):
    fields = {"env": {"KEY": "secret"}, "labels": {"traced": "yes"}}
    lab.run("anywhere", "true secret", count=2, **fields)
    lab.run("there", "true secret", nodeName=lab.agents[0].name, **fields)
    for name in ("anywhere", "there"):
        lab.finished(name)
    objects = (f"rf/{lab.spot}", f"cq/{lab.name}", f"lq/{lab.name}", f"node/{lab.agents[0].name}")
    (tmp_path / "queues.yaml").write_text(run("get", *objects, "-o", "yaml").stdout)

    trace = run("trace", "-l", "traced").stdout
    replayed = run("simulate", "-", "-f", tmp_path / "queues.yaml", "-o", "json", input=trace)

    assert [json.loads(line)["podSets"][0]["command"] for line in trace.splitlines()] == [["sh"], ["sh"]]
    assert "secret" not in trace and str(lab.shared) not in trace
    assert re.search(r'"finished": (\d+)', replayed.stdout)[1] == "2", replayed


def test_from_no_agent_to_a_silent_one(stack, run, tmp_path):
    with closing(Lab(stack, tmp_path).open()) as lab:
        lab.run("first", "true")
        explained = run("explain", "first", "-n", lab.name).stdout
        assert f"start one with `queueing agent --namespace {lab.name} --label lab={lab.name}`" in explained

        created = run("token", "create", f"{lab.name}-a", "--role", "agent")
        assert "It serves one machine" in created.stderr
        agent = lab.agent(token=created.stdout.strip()).start()
        lab.finished("first")
        lab.run("elsewhere", "true", nodeName="other")
        explained = run("explain", "elsewhere", "-n", lab.name).stdout
        assert "`queueing agent --name other " in explained and "It starts once an agent can take it" in explained
        ready = run("describe", "node", agent.name)
        agent.stop()

        silent = run("describe", "node", agent.name)
        enforced = lab.node(agent)["status"]["agent"]["limitsEnforced"]
        assert ["Namespaces:", lab.name] in ready.cells and (["Limits:", "enforced"] in ready.cells) == enforced
        assert ("Silent since:" in ready.stdout, "Silent since:" in silent.stdout) == (False, True)
        row = dict(zip(*run("get", "node", agent.name, "-o", "wide").cells, strict=True))
        # A flavor without nodeLabels matches every node, and other tests leave such flavors in the shared service.
        flavors = stack.http.get("/v1/resourceflavors").json()["items"]
        unlabelled = [each["metadata"]["name"] for each in flavors if not each.get("spec", {}).get("nodeLabels")]
        assert sorted(row["FLAVORS"].split(",")) == sorted([lab.spot, *unlabelled])
        assert [row[each] for each in ("STATUS", "NAMESPACES")] == ["NotReady", lab.name]
        assert (row["LIMITS"], row["SILENT"][-1]) == ("Enforced" if enforced else "NotEnforced", "s")
