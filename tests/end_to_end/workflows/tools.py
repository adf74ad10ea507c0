"""Installs a workflow tool with its integration, as the docs say, and apart from the service."""

import os
import subprocess
import sys
from contextlib import closing, contextmanager
from pathlib import Path

from tests.support.agents import OWN_ACCOUNT, Lab
from tests.support.commands import ROOT
from tests.support.queues import local_queue


def install(tool, requirement, tmp_path_factory):
    """Returns the folder of its commands. In a folder that is kept, our own packages are still installed anew."""
    venv = Path(os.environ.get("WORKFLOW_TOOLS") or tmp_path_factory.mktemp("tools"), tool).resolve()
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    pip = [sys.executable, "-m", "pip", "--python", venv / "bin/python", "install", "--quiet"]
    subprocess.run([*pip, requirement, "mypy", ROOT / "deploy/client", ROOT / "integrations" / tool], check=True)
    return venv / "bin"


def check_types(commands, tool):
    (package,) = (ROOT / "integrations" / tool).glob("*queueing")
    command = [commands / "mypy", "--cache-dir", commands.parent / "mypy-cache", package.name]
    checked = subprocess.run(command, cwd=package.parent, capture_output=True, text=True)
    assert checked.returncode == 0, checked.stdout + checked.stderr


@contextmanager
def lab_with_agents(stack, folder):
    """Its two agents run commands as the tests' account. `own_token` is a submitter's."""
    with closing(Lab(stack, folder).open()) as lab:
        lab.apply([local_queue("default", lab.name, lab.name)])
        lab.own_token = lab.token(lab.name, "submitter", namespaces=[lab.name])
        for agent in [lab.agent(each, cpu=4, gpus=1).launch(OWN_ACCOUNT) for each in "ab"]:
            agent.wait_ready()
        yield lab
