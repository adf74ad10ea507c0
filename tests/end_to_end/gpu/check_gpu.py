"""`make test-gpu`: PyTorch commands on a real NVIDIA GPU. The file's name keeps it out of `make test-system`.

`nvidia-smi` is the witness. Commands use only GPU 0, which nothing else may use meanwhile.
"""

import json
import os
import shlex
import shutil
import signal
import subprocess
from contextlib import closing, suppress
from pathlib import Path

import psutil
import psycopg
import pytest
from pytest import approx

from tests.support.agents import GPU, IS_ROOT, WITHOUT_CGROUPS, Lab, is_running, until
from tests.support.commands import queueing
from tests.support.waiting import wait_until

MIB = 2**20
SUM = 4096.0**3
PYTHON = os.environ.get("TORCH_PYTHON", "python3")
USE_GPU = f"{shlex.quote(PYTHON)} use_gpu.py"
SMI = "nvidia-smi --format=csv,noheader,nounits"
ONE_GPU = {"cpu": 1, "memory": "4Gi", GPU: 1}


def smi(field):
    """Returns it for each GPU."""
    return subprocess.check_output([*SMI.split(), f"--query-gpu={field}"], text=True, timeout=60).splitlines()


def used_mib():
    return int(smi("memory.used")[0])


@pytest.fixture(scope="module", autouse=True)
def free_mib():
    """A GPU that has less than this in use has no CUDA process, since each takes hundreds of MiB."""
    if not shutil.which("nvidia-smi"):
        pytest.fail("These tests need an NVIDIA GPU, and nvidia-smi is not on the PATH.", pytrace=False)
    account = {"user": "nobody", "extra_groups": []} if IS_ROOT else {}
    check = f"{shlex.quote(PYTHON)} -c 'import torch; torch.ones(1, device=0)'"
    if (tried := subprocess.run(check, shell=True, cwd="/", capture_output=True, text=True, **account)).returncode:
        pytest.fail(
            f"Set TORCH_PYTHON to a Python with PyTorch for CUDA. Under root, nobody runs it.\n{tried.stderr}",
            pytrace=False,
        )
    print("On", *smi("name,driver_version"))
    return used_mib() + 50


@pytest.fixture
def lab(stack, tmp_path, free_mib):
    with closing(Lab(stack, tmp_path).open(preemption={"withinClusterQueue": "LowerPriority"})) as lab:
        Path(shutil.copyfile(Path(__file__).with_name("use_gpu.py"), lab.shared / "use_gpu.py")).chmod(0o644)
        yield lab
    wait_until(lambda: used_mib() < free_mib)


def start_agent(lab, under=()):
    agent = lab.agent("a", "--report-every", "3s", gpus=None, environment={"CUDA_VISIBLE_DEVICES": "0"})
    return agent.launch(under).wait_ready()


def holding(lab, name, script=f"exec {USE_GPU} hold", **fields):
    """Returns the process's id, once it has the GPU's memory."""
    lab.run(name, script, requests=ONE_GPU, **fields)
    wait_until(lambda: (lab.shared / name).exists() or lab.get(name)["state"] == "Finished", timeout=120)
    assert (lab.shared / name).exists(), lab.logs(name)
    return int(lab.wait_for_lines(name)[0])


def succeeded(lab, name):
    """Lets it end, and returns the lines that it printed."""
    (lab.shared / f"{name}-done").touch()
    assert lab.finished(name)["outcome"] == "Succeeded", lab.logs(name)
    return lab.logs(name).splitlines()


def submit_heir(lab, **fields):
    """Its first act is to print how much of the GPU's memory is in use."""
    script = f"{SMI} --id=$CUDA_VISIBLE_DEVICES --query-gpu=memory.used; exec {USE_GPU} hold"
    lab.run("heir", script, requests=ONE_GPU, **fields)


def assert_heir_found_it_free(lab, free_mib):
    lines = succeeded(lab, "heir")
    assert (int(lines[0]) < free_mib, float(lines[-1])) == (True, SUM), lines


def ask(lab, *arguments):
    variables = {"QUEUEING_URL": lab.stack.url, "QUEUEING_TOKEN": lab.stack.token}
    result = queueing(*arguments, "-n", lab.name, environment=variables)
    assert result.returncode == 0, result.stderr
    return result.stdout


def gpu_row(lab, condition):
    def row():
        columns = "utilisation, memory_peak, idle_seconds"
        with psycopg.connect(lab.stack.database_url, row_factory=psycopg.rows.namedtuple_row) as connection:
            rows = connection.execute(f"SELECT {columns} FROM dashboard.measured_gpus WHERE namespace = %s", [lab.name])
            return next((each for each in rows if None not in each and condition(each)), None)

    return wait_until(row, timeout=120)


def open_devices(process):
    found = []
    for file in Path(f"/proc/{process.pid}/fd").iterdir():
        with suppress(FileNotFoundError):
            found.append(os.readlink(file))
    return [each for each in found if each.startswith("/dev/nvidia")]


def test_the_node_has_the_gpus_that_nvidia_smi_lists(lab, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    agent = lab.agent(gpus=None).start()

    status = lab.node(agent)["status"]

    print(status)
    assert int(status["allocatable"][GPU]) == len([each for each in smi("mig.mode.current") if each != "Enabled"])


def test_an_agent_heeds_a_uuid_in_its_own_variable(lab):
    named, other = (
        lab.agent(suffix, gpus=None, environment={"CUDA_VISIBLE_DEVICES": uuid}).start()
        for suffix, uuid in [("a", smi("uuid")[0]), ("b", "GPU-00000000-0000")]
    )

    assert [lab.node(each)["status"]["allocatable"].get(GPU) for each in (named, other)] == ["1", None]


def test_a_command_sees_exactly_the_gpus_that_it_asked_for(lab):
    start_agent(lab)
    lab.run("one", f"{USE_GPU} look", requests=ONE_GPU)
    lab.run("none", f"{USE_GPU} look")

    assert json.loads(succeeded(lab, "one")[-1]) == {smi("uuid")[0]: SUM}
    assert json.loads(succeeded(lab, "none")[-1]) == {}


def test_two_commands_take_the_gpu_in_turn(lab, free_mib):
    start_agent(lab)
    holding(lab, "first")
    submit_heir(lab)

    assert lab.states() == {"first": "Admitted", "heir": "Pending"}
    assert used_mib() > int(smi("memory.total")[0]) / 2
    assert float(succeeded(lab, "first")[-1]) == SUM
    assert_heir_found_it_free(lab, free_mib)


def test_a_preemptor_finds_the_memory_free_and_its_victim_runs_again(lab, free_mib):
    start_agent(lab)
    holding(lab, "victim", f"exec {USE_GPU} work")

    submit_heir(lab, priority=9)

    assert_heir_found_it_free(lab, free_mib)
    assert float(succeeded(lab, "victim")[-1]) == SUM
    assert (lab.get("victim")["evictions"], len(lab.wait_for_lines("victim"))) == (1, 2)


@pytest.mark.parametrize("force", [False, True])
def test_a_cancelled_command_that_ignores_sigterm_frees_the_memory_before_the_next_starts(lab, free_mib, force):
    start_agent(lab)
    holding(lab, "stubborn", f"trap '' TERM; {USE_GPU} work", gracePeriodSeconds=1)
    submit_heir(lab)

    lab.do("stubborn", "finish", outcome="Cancelled", force=force)

    assert_heir_found_it_free(lab, free_mib)
    assert lab.finished("stubborn")["outcome"] == "Cancelled"


def test_a_daemon_that_is_left_behind_frees_the_memory_before_the_next_starts(lab, free_mib):
    start_agent(lab)
    holding(lab, "parent", f"(setsid {USE_GPU} work &); {until('leave')}")
    submit_heir(lab)

    (lab.shared / "leave").touch()

    assert_heir_found_it_free(lab, free_mib)


@pytest.mark.parametrize("under", [[], WITHOUT_CGROUPS] if IS_ROOT else [[]], ids=lambda under: f"hidden={bool(under)}")
def test_a_pod_whose_supervisor_is_killed_frees_the_memory_before_the_next_starts(lab, free_mib, under):
    start_agent(lab, under)
    pid = holding(lab, "orphan", f"exec {USE_GPU} work")
    submit_heir(lab)

    os.kill(psutil.Process(pid).ppid(), signal.SIGKILL)

    assert_heir_found_it_free(lab, free_mib)
    assert lab.finished("orphan")["outcome"] == "Failed"


def test_a_command_keeps_its_gpu_when_its_agent_is_killed(lab, free_mib):
    agent = start_agent(lab)
    pid = holding(lab, "long", f"exec {USE_GPU} work")

    agent.kill()
    submit_heir(lab)
    agent.start()

    assert (is_running(pid), lab.states()) == (True, {"long": "Admitted", "heir": "Pending"})
    gpu_row(lab, lambda row: row.idle_seconds == 0)
    assert float(succeeded(lab, "long")[-1]) == SUM
    assert (lab.get("long")["evictions"], lab.wait_for_lines("long")) == (0, [str(pid)])
    assert_heir_found_it_free(lab, free_mib)


def test_a_command_that_outgrows_the_machines_memory_is_reported_as_that(lab, free_mib):
    if not lab.node(start_agent(lab))["status"]["agent"]["limitsEnforced"]:
        pytest.skip("This account cannot make control groups")
    holding(lab, "hungry", f"exec {USE_GPU} outgrow")
    submit_heir(lab)

    (lab.shared / "hungry-done").touch()

    done = lab.finished("hungry")
    assert (done["outcome"], done["reason"], done["exitCode"]) == ("Failed", "OOMKilled", 137)
    assert_heir_found_it_free(lab, free_mib)


def test_a_busy_gpu_and_an_idle_one_are_told_apart_in_sql_and_by_the_commands(lab):
    start_agent(lab)
    holding(lab, "busy", f"exec {USE_GPU} work")

    row = gpu_row(lab, lambda row: row.utilisation > 0.7)
    print(row, f"beside nvidia-smi's {used_mib() * MIB}")
    assert (row.idle_seconds, row.memory_peak) == (0, approx(used_mib() * MIB, abs=2 * MIB))
    assert "busy" not in ask(lab, "get", "idle-gpus", "--for", "1s")
    succeeded(lab, "busy")
    holding(lab, "hoards")

    row = gpu_row(lab, lambda row: row.idle_seconds > 10 and row.memory_peak > used_mib() * MIB / 2)
    print(row, f"beside nvidia-smi's {used_mib() * MIB}")
    assert (row.utilisation < 0.1, row.memory_peak) == (True, approx(used_mib() * MIB, abs=2 * MIB))
    assert "hoards" in ask(lab, "get", "idle-gpus", "--for", "10s")
    succeeded(lab, "hoards")

    def shares():
        groups = json.loads(ask(lab, "usage", "--measured", "--by", "workload", "-o", "json"))["items"]
        return {each["name"]: each["gpu"]["share"] for each in groups if each["gpu"]}

    wait_until(lambda: (found := shares()).get("busy", 0) > 0.7 and found.get("hoards", 1) < 0.1)
    print(ask(lab, "usage", "--measured", "--by", "workload"))


def test_the_driver_is_open_only_while_a_pod_has_a_gpu_and_the_idle_agent_is_small(lab):
    agent = psutil.Process(start_agent(lab).process.pid)
    lab.run("plain", until("plain-done"))
    holding(lab, "hoards")
    gpu_row(lab, lambda row: True)

    (sampler,) = (each for each in agent.children() if "sampler" in " ".join(each.cmdline()))
    print(f"The sampler takes {sampler.memory_info().rss / 1e6:.1f} MB")
    assert (bool(open_devices(sampler)), open_devices(agent)) == (True, [])
    succeeded(lab, "hoards")
    wait_until(lambda: not open_devices(sampler))
    succeeded(lab, "plain")

    # One supervisor always waits beside it.
    wait_until(lambda: not is_running(sampler.pid) and sum(is_running(each.pid) for each in agent.children()) == 1)
    size = sum(each.memory_info().rss for each in (agent, *agent.children()))
    print(f"The idle agent takes {size / 1e6:.1f} MB")
    assert size < 60e6
