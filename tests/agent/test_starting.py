"""What an agent finds on its machine, and the set-ups that it refuses."""

import os
import pwd

import psutil
import pynvml
import pytest

from queueing.agent import accounts, cgroups, gpus, machine, supervisor
from queueing.model.errors import Invalid
from tests.support.agents import GPU
from tests.support.commands import CROWDED, one_line_error, queueing


def test_an_agent_registers_what_it_finds_and_work_waits_for_it(lab):
    waiting = lab.run("early", "true")
    lab.settle()
    blockers = lab.http.get(f"{lab.path('early')}/explain").text

    agent = lab.agent(token=lab.token(f"{lab.name}-token", "agent"), gpus=1).start()

    assert "waits until an agent serves namespace" in waiting["warnings"][0]
    assert "NoAgent" in blockers
    assert lab.finished("early")["outcome"] == "Succeeded"
    node = lab.node(agent)
    assert node["spec"]["agent"]["namespaces"] == [lab.name]
    assert node["status"]["flavors"].count(lab.spot) == 1
    assert node["status"]["allocatable"].keys() == {"cpu", "memory", GPU}
    agent.stop()
    assert lab.node(agent)["status"]["conditions"] == [{"type": "Ready", "status": "Unknown"}]


def test_an_idle_agent_takes_under_60_mb_and_is_found_by_its_words(lab):
    agent = lab.agent().start()
    lab.run("first", "true")
    lab.finished("first")

    process = psutil.Process(agent.process.pid)

    assert sum(each.memory_info().rss for each in (process, *process.children())) < 60e6
    assert f"queueing agent --name {agent.name}" in " ".join(process.cmdline())


def test_an_agent_with_over_a_thousand_open_files_runs_commands(lab):
    lab.agent().launch(under=CROWDED).wait_ready()

    lab.run("w", "echo ran")

    assert (lab.finished("w")["outcome"], lab.logs("w")) == ("Succeeded", "ran\n")


def test_mistakes_in_the_set_up_end_the_agent_with_their_cause(lab, tmp_path):
    running = lab.agent().start()
    submitter = lab.token(f"{lab.name}-user", "submitter", namespaces=[lab.name])

    def refusal(*arguments, token=lab.stack.token):
        variables = {"QUEUEING_URL": lab.stack.url, "QUEUEING_TOKEN": token}
        result = queueing("agent", "--namespace", lab.name, *arguments, environment=variables)
        assert result.returncode == 1, result
        return result.stderr.splitlines()[-1]

    assert "Another agent is running on" in refusal("--name", running.name, "--data-dir", running.folder)
    assert "may not register a node" in refusal("--name", "b", "--data-dir", tmp_path / "b", token=submitter)
    assert "is the data folder of node b" in refusal("--name", "c", "--data-dir", tmp_path / "b")
    assert "'GPU1' is not a valid name" in refusal("--name", "GPU1", "--data-dir", tmp_path / "d")
    assert "--address" in refusal("--name", "e", "--data-dir", tmp_path / "e", "--address", "http://10.0.0.1")
    assert not (tmp_path / "d").exists()
    assert "--resource memory" in one_line_error(
        queueing(
            "agent", "--resource", "memory=lots", environment={"QUEUEING_URL": lab.stack.url, "QUEUEING_TOKEN": "t"}
        )
    )


def test_under_root_each_namespace_has_an_account_that_is_not_root(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 0)

    served = accounts.accounts_for(["a", "b=daemon", "c"])

    assert {name: each.ids[0] for name, each in served.items()} == {
        name: pwd.getpwnam(account).pw_uid for name, account in {"a": "nobody", "b": "daemon", "c": "nobody"}.items()
    }
    assert "a, c all run as nobody" in accounts.cautions(served)[0]
    assert accounts.cautions(accounts.accounts_for([])) == []
    for given, words in (
        (["a=root"], "never run as root"),
        (["a=no-such"], "no account no-such"),
        (["a="], "vision=alice"),
    ):
        with pytest.raises(Invalid, match=words):
            accounts.accounts_for(given)


def test_an_ordinary_user_serves_one_namespace_as_itself_and_says_so(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: pwd.getpwnam("daemon").pw_uid)

    served = accounts.accounts_for([])

    assert (list(served), served["default"].ids) == (["default"], None)
    assert "cannot keep them apart from itself" in accounts.cautions(served)[0]
    for given, words in (["a", "b"], "serves one namespace"), (["a=nobody"], "Only root"):
        with pytest.raises(Invalid, match=words):
            accounts.accounts_for(given)


@pytest.fixture
def four_gpus(monkeypatch):
    """Stands in for NVIDIA's library. GPU 1 has fallen off the bus, and GPU 3 is split into MIG devices."""

    def handle(index):
        if index == 1:
            raise pynvml.NVMLError(pynvml.NVML_ERROR_GPU_IS_LOST)
        return index

    functions = {"Init": lambda: None, "Shutdown": lambda: None, "DeviceGetCount": lambda: 4}
    functions |= {"DeviceGetHandleByIndex": handle, "DeviceGetUUID": lambda index: f"GPU-{index}abc"}
    for name, function in (functions | {"DeviceGetMigMode": lambda index: [int(index == 3), 0]}).items():
        monkeypatch.setattr(pynvml, f"nvml{name}", function)
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)


@pytest.mark.parametrize(("visible", "expected"), [(None, ["0", "2"]), ("2, 3", ["2"]), ("GPU-2a", ["2"]), ("", [])])
def test_it_finds_the_usable_gpus_that_it_may_see(four_gpus, monkeypatch, visible, expected):
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)

    found, warnings = gpus.find()

    assert found == expected
    assert [each.split()[1] for each in warnings] == ["1", "3"]


@pytest.mark.parametrize(("given", "expected"), [({}, ["2", "5"]), ({GPU: "1"}, ["2"]), ({GPU: "0"}, [])])
def test_a_given_number_of_gpus_goes_before_what_is_found(monkeypatch, given, expected):
    monkeypatch.setattr(machine, "_gpus", lambda: ["2", "5"])

    found = machine.hardware(given)

    assert (found.gpus, found.allocatable.get(GPU, "0")) == (expected, str(len(expected)))


def test_under_version_2_a_pod_gets_a_group_beside_the_agents(tmp_path):
    """Plain files stand in for the kernel's, so this shows only what is written where."""
    (root := tmp_path / "cgroup").mkdir()
    (proc := tmp_path / "self").mkdir()
    (proc / "mountinfo").write_text(f"30 25 0:26 / {root} rw,nosuid shared:4 - cgroup2 cgroup2 rw,nsdelegate\n")
    (proc / "cgroup").write_text("0::/system.slice/queueing-agent.service\n")
    for folder in (root, root / "ours"):
        folder.mkdir(exist_ok=True)
        (folder / "cgroup.controllers").write_text("cpuset cpu io memory pids\n")

    group = cgroups.PodGroup(cgroups.prepare("ours", str(proc)), "pod")
    group.create(1500, 2**30)
    (root / "ours/pod/cgroup.procs").touch()
    for entrance in group.entrances():
        os.write(entrance, b"0")
        os.close(entrance)
    (root / "ours/pod/memory.events").write_text("low 0\noom 1\noom_kill 1\n")

    written = {
        str(each.relative_to(root)): each.read_text() for each in root.rglob("*.*") if each.suffix != ".controllers"
    }
    del written["ours/pod/memory.events"]
    assert written == {
        "cgroup.subtree_control": "+cpu +memory",
        "ours/cgroup.subtree_control": "+cpu +memory",
        "ours/pod/cpu.max": "150000 100000",
        "ours/pod/memory.max": str(2**30),
        "ours/pod/cgroup.procs": "0",
    }
    assert group.ran_out_of_memory()


def test_a_pod_without_a_limit_is_not_said_to_have_outgrown_one():
    assert "it requested none, and the machine had no more" in supervisor.out_of_memory_message(0)
    assert "it requested 2,048 MiB" in supervisor.out_of_memory_message(2**31)
