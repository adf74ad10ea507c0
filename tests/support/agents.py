"""Real agents, and a team whose commands they run."""

import os
import shutil
import signal
import subprocess
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil

from tests.support.commands import COMMAND
from tests.support.queues import local_queue, manifest
from tests.support.tenant import Tenant
from tests.support.waiting import wait_until

GPU = "nvidia.com/gpu"
IS_ROOT = os.geteuid() == 0
OWN_ACCOUNT = ["unshare", "--user", "--map-user=1000", "--map-group=1000"] if IS_ROOT else []
"""Under this an agent runs commands as the tests' account, which can run their Python. Root gets another number."""
WITHOUT_CGROUPS = ["unshare", "--mount", "sh", "-c", 'mount -t tmpfs -o ro none /sys/fs/cgroup && exec "$@"', "sh"]
"""It hides them from this agent alone. An agent that is not root has none anyway."""


class Agent:
    """`queueing agent` as a process. It keeps its data folder over restarts."""

    def __init__(self, name, folder, arguments, environment):
        self.name, self.folder, self.log = name, folder / name, folder / f"{name}.log"
        self._command = [*COMMAND, "agent", "--name", name, "--data-dir", self.folder, *arguments]
        self._environment = environment
        self.process = None

    def launch(self, under=()):
        """`under` is a command that executes its arguments."""
        with self.log.open("a") as log:
            self._logged = log.tell()
            self.process = subprocess.Popen(
                [*under, *self._command], env=self._environment, stdout=log, stderr=log, cwd="/"
            )
        return self

    def said(self):
        """What it has logged since its latest start."""
        return self.log.read_bytes()[self._logged :].decode()

    def wait_ready(self):
        wait_until(lambda: "is ready" in self.said() or self.process.poll() is not None)
        assert self.process.poll() is None, self.said()
        return self

    def start(self):
        return self.launch().wait_ready()

    def stop(self):
        self.process.terminate()
        assert self.process.wait(30) == 0, self.said()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def pods(self):
        return sorted((self.folder / "pods").iterdir())

    def supervisors(self):
        """The processes that have one of its pods, whoever started them."""
        found = []
        for pid in psutil.pids():
            with suppress(OSError):
                files = [os.readlink(each) for each in Path(f"/proc/{pid}/fd").iterdir()]
                if pid != self.process.pid and any(each.startswith(f"{self.folder}/pods/") for each in files):
                    found.append(pid)
        return found

    def close(self):
        """Leaves no process and no control group behind."""
        for pod in self.pods() if (self.folder / "pods").exists() else ():
            with suppress(OSError):
                control = os.open(pod / "control", os.O_WRONLY | os.O_NONBLOCK)
                os.write(control, b"0 0 0\n")
                os.close(control)
        if self.process.poll() is None:
            self.process.send_signal(signal.SIGCONT)
            self.process.terminate()
        self.process.wait(30)
        assert "Traceback" not in self.log.read_text(), self.log.read_text()


class Lab(Tenant):
    """A tenant with agents. Its one flavor has quota to spare, so that the nodes are what limits it.

    `shared` is a folder that commands can write to, whichever account they run as.
    """

    def __init__(self, stack, folder):
        super().__init__(stack.http)
        self.stack, self.folder, self.agents = stack, folder, []
        self.shared = Path(tempfile.mkdtemp(prefix="queueing-test-"))
        self.shared.chmod(0o777)

    def open(self, cpu=100, **spec):
        amounts = {"cpu": cpu, "memory": "1Ti", GPU: 100}
        resources = [{"name": name, "nominalQuota": amount} for name, amount in amounts.items()]
        group = {"coveredResources": list(amounts), "flavors": [{"name": self.spot, "resources": resources}]}
        self.apply(
            [
                manifest("ResourceFlavor", self.spot, spec={"nodeLabels": {"lab": self.name}}),
                manifest("ClusterQueue", self.name, spec={"namespaceSelector": {}, "resourceGroups": [group], **spec}),
                local_queue(self.name, self.name, self.name),
            ]
        )
        return self

    def agent(self, suffix="a", *more, cpu=4, gpus=0, token=None, url=None, environment=None):
        """Returns an agent that is not started yet. If `gpus` is None, it offers all that the machine has."""
        resources = [] if gpus is None else ["--resource", f"cpu={cpu},{GPU}={gpus}"]
        arguments = ["--namespace", self.name, "--label", f"lab={self.name}", *resources]
        variables = {"QUEUEING_URL": url or self.stack.url, "QUEUEING_TOKEN": token or self.stack.token}
        variables = os.environ | variables | (environment or {})
        self.agents.append(Agent(f"{self.name}-{suffix}", self.folder, [*arguments, *more], variables))
        return self.agents[-1]

    def run(self, name, script, **fields):
        """Submits a shell script that starts in the shared folder."""
        return self.submit(name, **{"command": ["sh", "-c", script], "workingDir": str(self.shared), **fields})

    def finished(self, name):
        return self.wait_for(name, "Finished")

    def logs(self, name, **query):
        response = self.http.get(f"{self.path(name)}/logs", params=query)
        assert response.status_code == 200, response.text
        return response.text

    def wait_for_lines(self, file, count=1):
        """Returns the lines of a file in the shared folder, once it has that many."""
        path = self.shared / file
        wait_until(lambda: path.exists() and path.read_text().count("\n") >= count, message=f"{count} lines in {file}")
        return path.read_text().splitlines()

    def node(self, agent):
        return self.http.get(f"/v1/nodes/{agent.name}").json()

    def token(self, name, role, **fields):
        response = self.http.post("/v1/tokens", json={"name": name, "role": role, **fields})
        assert response.status_code == 201, response.text
        return response.json()["token"]

    def close(self):
        for agent in self.agents:
            if agent.process is not None:
                agent.close()
        shutil.rmtree(self.shared)


def until(file):
    """A shell command that waits for a file in the current folder."""
    return f"while [ ! -e {file} ]; do sleep 0.02; done"


def is_running(pid):
    with suppress(psutil.NoSuchProcess):
        return psutil.Process(int(pid)).status() != psutil.STATUS_ZOMBIE
    return False
