"""Each example opens with the commands to try it. They are run here as written."""

import re
import shlex
import subprocess

from tests.support.commands import ROOT

OUTCOMES = {
    "quickstart.yaml": ("second", "on-demand", 0),
    "race.yaml": ("train", "spot", 0),
    "migrate.yaml": ("film", "reservation", 1),
    "nodes.yaml": ("serve", "default", 1),
    "budget.yaml": ("tune", "default", 0),
}


def test_the_examples_do_what_they_say(new_stack, offline, monkeypatch):
    stack = new_stack()
    monkeypatch.chdir(ROOT)
    for variable, value in {"QUEUEING_URL": stack.url, "QUEUEING_TOKEN": stack.token, "no_proxy": "*"}.items():
        monkeypatch.setenv(variable, value)
    for example, (name, flavor, evictions) in OUTCOMES.items():
        lines = re.findall(r"^#   (.*)", (ROOT / "examples" / example).read_text(), re.M)
        for command in "\n".join(lines).replace("\\\n", "").splitlines():
            if command.startswith("queueing "):
                assert offline(*shlex.split(command)[1:]).lines
            elif "queueing env" not in command:  # The variables that it would print are set already.
                subprocess.run(["sh", "-ec", command], check=True)
            # A person types more slowly than the workers act.
            assert stack.http.get("/v1/settled?timeout=30").json()["settled"]
        (workload,) = (each for each in stack.http.get("/v1/workloads").json()["items"] if each["name"] == name)
        assert (workload["admission"]["variant"], workload["evictions"]) == (flavor, evictions)
