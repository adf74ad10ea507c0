"""Starts what runs the suite's commands: real agents with mock GPUs, the provisioner and a webhook."""

import json
import shlex
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

import psutil

from bench.chaos import command_queues, evidence
from bench.chaos.clocks import SITE_CODE, Clock
from bench.chaos.cluster import Cluster, inherited_environment, supervised
from bench.chaos.command_queues import AGENTS, GPUS_A_NODE, LAB, MACHINES, NAMESPACE
from bench.chaos.evidence import Evidence, temporary_evidence
from bench.chaos.webhook import serving_webhook
from queueing.client import Client
from queueing.local.child import Program
from tests.support.nvml import Gpus

SCRIPTS = Path(__file__).with_name("scripts")
WEBHOOK = "webhook"
_QUEUEING = [sys.executable, "-P", "-m", "queueing.cli"]
_AGENT = [*_QUEUEING, "agent", "--namespace", NAMESPACE, "--resource", "cpu=64"]


class Fleet:
    def __init__(
        self, folder: Path, cluster: Cluster, admin: Client, evidence: Evidence, webhook_port: int, has_clocks: bool
    ) -> None:
        self.evidence, self.webhook_port = evidence, webhook_port
        self.cloud = folder / "cloud"
        self.machine_log = folder / "logs" / "machines.log"
        self._folder, self._cluster = folder, cluster
        self.cloud.mkdir()
        self.machine_log.touch()
        self._gpus = Gpus(folder, *GPUS_A_NODE * [{"percent": 50, "memory": 2**30}])
        if has_clocks:
            with (folder / "sitecustomize.py").open("a") as site:
                site.write(SITE_CODE)
        self.clocks = {name: Clock(folder / f"{name}.clock") for name in AGENTS if has_clocks}
        self.agents = [self._agent(name, admin) for name in AGENTS]
        self.provisioner = self._provisioner(admin)
        self.children = [*self.agents, self.provisioner]

    def data_folder(self, name: str) -> Path:
        return self._folder / name

    def api_of(self, name: str) -> Program:
        """Each client has one API process, with no balancer before it, so it sits out that process's faults."""
        return self._cluster.apis[1 if name == AGENTS[1] else 0]

    def _agent(self, name: str, admin: Client) -> Program:
        token = admin.create_token(name, "agent", namespaces=[NAMESPACE]).token
        variables = self.clocks[name].variables() if self.clocks else {}
        return self._client(name, token, [*_AGENT, "--name", name, "--label", f"pool={LAB}"], variables)

    def _provisioner(self, admin: Client) -> Program:
        token = admin.create_token("provisioner", "checker", checks=[MACHINES]).token
        command = [*_QUEUEING, "provisioner", "--check", MACHINES, "--destroy-again-after", "2s"]
        command += ["--create", shlex.join(["bash", str(SCRIPTS / "create.sh"), *_AGENT])]
        command += ["--destroy", shlex.join(["bash", str(SCRIPTS / "destroy.sh")])]
        variables = {"CLOUD": str(self.cloud), "MACHINE_LOG": str(self.machine_log), "LC_ALL": "C.UTF-8"}
        return self._client("provisioner", token, command, variables | {evidence.VARIABLE: str(self.evidence.path)})

    def _client(self, name: str, token: str, command: list[str], variables: dict[str, str]) -> Program:
        url = f"http://{self._cluster.address(name)}:{self._cluster.api_ports[self.api_of(name).name]}"
        environment = inherited_environment() | self._gpus.environment | variables
        environment |= {"QUEUEING_URL": url, "QUEUEING_TOKEN": token}
        environment.pop("CUDA_VISIBLE_DEVICES", None)
        command = [*command, "--data-dir", str(self.data_folder(name))]
        return Program(name, self._folder, command, environment, ready=lambda: True)


@contextmanager
def running_fleet(folder: Path, cluster: Cluster, has_clocks: bool) -> Iterator[Fleet]:
    with ExitStack() as cleanup:
        evidence = cleanup.enter_context(temporary_evidence())
        cleanup.callback(lambda: (folder / "logs" / "evidence.txt").write_bytes(evidence.path.read_bytes()))
        webhook = cleanup.enter_context(serving_webhook(evidence, cluster.address(WEBHOOK)))
        with Client(cluster.apis[0].url, cluster.token) as admin:
            url = f"http://{cluster.address(WEBHOOK)}:{webhook.server_port}"
            admin.apply([("queues", json.dumps(command_queues.manifests(url, webhook.secret)).encode())])
            fleet = Fleet(folder, cluster, admin, evidence, webhook.server_port, has_clocks)
        cleanup.callback(_end_what_is_left, evidence)
        for child in fleet.children:
            cleanup.callback(child.wait_stopped)
        for child in fleet.children:
            cleanup.callback(child.ask_to_stop)
            child.launch()
        cleanup.enter_context(supervised(fleet.children, cluster.reports))
        yield fleet


def _end_what_is_left(own: Evidence) -> None:
    """Commands and machines outlive their agents and their provisioner. Only this run's have its evidence's path."""
    left = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.environ().get(evidence.VARIABLE) == str(own.path):
                process.terminate()
                left.append(process)
    for process in psutil.wait_procs(left, timeout=5)[1]:
        with suppress(psutil.NoSuchProcess):
            process.kill()
