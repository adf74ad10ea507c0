import io
import os
import re
import subprocess
import sys
import uuid
from contextlib import ExitStack, closing, redirect_stderr, redirect_stdout
from typing import NamedTuple
from unittest.mock import patch

import pytest

from queueing.cli.main import exit_code_of
from tests.support.agents import Lab
from tests.support.commands import COMMAND
from tests.support.waiting import wait_until

QUEUES = """\
apiVersion: kueue.x-k8s.io/v1beta2
kind: ResourceFlavor
metadata: {name: NAME}
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: ClusterQueue
metadata: {name: NAME, labels: {test: NAME}}
spec:
  resourceGroups:
    - coveredResources: [cpu]
      flavors: [{name: NAME, resources: [{name: cpu, nominalQuota: 4}]}]
---
apiVersion: kueue.x-k8s.io/v1beta2
kind: LocalQueue
metadata: {name: team, namespace: NAME}
spec: {clusterQueue: NAME}
"""


class Ran(NamedTuple):
    returncode: int
    stdout: str
    stderr: str

    @property
    def lines(self):
        assert self.returncode == 0, self
        return self.stdout.splitlines()

    @property
    def cells(self):
        return [re.split(r" {2,}", line.strip()) for line in self.lines]


class Background:
    """A real process, whose output can be awaited."""

    def __init__(self, arguments, path):
        self._path = path
        with path.open("w") as output:
            command = [*COMMAND, *map(str, arguments)]
            self.process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=output, stderr=output, text=True)

    @property
    def output(self):
        return self._path.read_text()

    def prints(self, pattern):
        wait_until(lambda: re.search(pattern, self.output) or self.process.poll() is not None, message=pattern)
        assert re.search(pattern, self.output), self.output


@pytest.fixture
def offline():
    """Runs a command in this process."""

    def run(*arguments, input=""):
        out, err = io.TextIOWrapper(io.BytesIO(), "utf-8", newline="", write_through=True), io.StringIO()
        stdin = io.TextIOWrapper(io.BufferedReader(io.BytesIO(input.encode() if isinstance(input, str) else input)))
        with redirect_stdout(out), redirect_stderr(err), patch.object(sys, "stdin", stdin):
            try:
                code = exit_code_of([str(each) for each in arguments])
            except SystemExit as end:
                code = end.code
        return Ran(code, out.buffer.getvalue().decode(errors="surrogateescape"), err.getvalue())

    return run


@pytest.fixture
def run(stack, offline):
    with patch.dict(os.environ, QUEUEING_URL=stack.url, QUEUEING_TOKEN=stack.token):
        yield offline


@pytest.fixture
def start(run, tmp_path):
    with ExitStack() as cleanup:

        def start(*arguments):
            command = Background(arguments, tmp_path / uuid.uuid4().hex)
            cleanup.enter_context(command.process)
            cleanup.callback(command.process.kill)
            return command

        yield start


@pytest.fixture
def name():
    return f"cli-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def queues(name):
    """A flavor, a ClusterQueue with 4 cpu and a namespace, all with the test's name, and the LocalQueue `team`."""
    return QUEUES.replace("NAME", name)


@pytest.fixture
def team(stack, run, name, queues):
    """Runs a command in the namespace of those queues, once the workers have caught up."""
    stack.http.post("/v1/apply", content=queues).raise_for_status()

    def in_namespace(*arguments, **options):
        assert stack.http.get("/v1/settled", params={"namespace": name}).json()["settled"]
        return run(*arguments, "-n", name, **options)

    return in_namespace


@pytest.fixture(scope="module")
def shared_lab(stack, tmp_path_factory):
    with closing(Lab(stack, tmp_path_factory.mktemp("agent")).open()) as lab:
        lab.agent(cpu=8).start()
        yield lab


@pytest.fixture
def lab(shared_lab, run, monkeypatch):
    """A team with an agent. Commands are given in its namespace, and in a folder that its pods can enter."""
    monkeypatch.setenv("QUEUEING_NAMESPACE", shared_lab.name)
    monkeypatch.chdir(shared_lab.shared)
    return shared_lab


@pytest.fixture
def submit(stack, name, team):
    def submit(workload, cpu=1, **fields):
        body = {"namespace": name, "name": workload, "queue": "team", "requests": {"cpu": cpu}, **fields}
        stack.http.post("/v1/workloads", json=body).raise_for_status()
        assert stack.http.get("/v1/settled", params={"namespace": name}).json()["settled"]

    return submit
