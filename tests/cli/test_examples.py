"""Each example opens with the commands to try it. They are run here as written."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.commands import ROOT

OUTCOMES = {
    "quickstart.yaml": ("second", "on-demand", 0),
    "race.yaml": ("train", "spot", 0),
    "migrate.yaml": ("film", "reservation", 1),
}


def test_the_examples_do_what_they_say(new_stack):
    stack = new_stack()
    environment = {
        **os.environ,
        "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
        "no_proxy": "*",
        "QUEUEING_URL": stack.url,
        "QUEUEING_TOKEN": stack.token,
    }
    for example, (name, flavor, evictions) in OUTCOMES.items():
        commands = re.findall(r"^#   (.*)", (ROOT / "examples" / example).read_text(), re.M)
        # The variables that `queueing env` would print are set already.
        script = "\n".join(command for command in commands if "queueing env" not in command)
        result = subprocess.run(["sh", "-ec", script], cwd=ROOT, env=environment, capture_output=True, text=True)
        if result.returncode:
            pytest.fail(f"{example}: {result.stderr}")
        assert stack.http.get("/v1/settled?timeout=30").json()["settled"]
        workload = stack.http.get(f"/v1/namespaces/default/workloads/{name}").json()
        assert (workload["admission"]["variant"], workload["evictions"]) == (flavor, evictions)
