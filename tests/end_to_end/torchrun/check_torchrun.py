"""`make test-torchrun`: a real torchrun job across two agents. The file's name keeps it out of `make test-system`."""

import os
import shutil
import subprocess
import sys
from contextlib import closing, suppress

import pytest

from tests.support.agents import IS_ROOT, Lab
from tests.support.commands import ROOT, queueing

TORCH = "torch==2.13.0"


def python_for_commands():
    """Under root, commands run as nobody, who cannot use a Python in root's home."""
    account = {"user": "nobody", "extra_groups": []} if IS_ROOT else {}
    for python in (os.path.realpath(sys.executable), "/usr/local/bin/python3", "/usr/bin/python3"):
        with suppress(OSError):
            if subprocess.run([python, "-c", "import venv"], cwd="/", capture_output=True, **account).returncode == 0:
                return python
    pytest.fail("No Python was found that the account nobody can run. Install the system's, or set TORCHRUN.")


def install_torchrun(venv):
    subprocess.run([python_for_commands(), "-m", "venv", "--without-pip", venv], check=True, umask=0o022)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python"]
    subprocess.run([*pip, "install", "--quiet", "--no-compile", TORCH], check=True, umask=0o022)
    return venv / "bin/torchrun"


def test_an_all_reduce_finishes_across_two_agents(stack, tmp_path):
    with closing(Lab(stack, tmp_path).open()) as lab:
        torchrun = os.environ.get("TORCHRUN") or install_torchrun(lab.shared / "venv")
        shutil.copyfile(ROOT / "examples/all_reduce.py", lab.shared / "all_reduce.py")
        (lab.shared / "all_reduce.py").chmod(0o644)
        agents = [lab.agent(each, cpu=1).start() for each in "ab"]

        submitted = queueing(
            *("submit", "-n", lab.name, "--queue", lab.name, "--name", "sum", "--count", 2),
            *("--", torchrun, "all_reduce.py"),
            environment={"QUEUEING_URL": stack.url, "QUEUEING_TOKEN": stack.token},
            cwd=lab.shared,
        )
        assert submitted.returncode == 0, submitted.stderr
        for _ in range(10):
            if (workload := lab.get("sum", waitFor="Finished", timeout=30))["state"] == "Finished":
                break

        logs = [lab.logs("sum", pod=rank) for rank in range(2)]
        print(*logs, sep="")
        assert (workload.get("outcome"), workload.get("exitCode")) == ("Succeeded", 0)
        nodes = [pod["node"] for pod in workload["pods"]]
        assert sorted(nodes) == [agent.name for agent in agents]
        for rank, node in enumerate(nodes):
            assert f"rank {rank} of 2 on {node}: the sum is 3\n" in logs[rank]
