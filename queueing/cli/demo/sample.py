"""The load of `queueing demo --serve`: four teams' submitters and runners and a provisioner, using the public API."""

import json
import math
import random
from collections import Counter
from collections.abc import Hashable
from contextlib import suppress
from importlib.resources import files
from itertools import count, product
from typing import Any, NamedTuple

from queueing.client import Client, Conflict, NotFound
from queueing.schemas import Workload


class Team(NamedTuple):
    name: str
    jobs: tuple[str, ...]
    pod: dict[str, str]
    pod_counts: tuple[int, ...]
    run_steps: tuple[int, int]
    arrivals: float
    """The mean number of submissions in one step."""
    topology_request: dict[str, str] | None = None


_GPU_POD = {"nvidia.com/gpu": "2", "cpu": "12", "memory": "64Gi"}
_CPU_POD = {"cpu": "8", "memory": "24Gi"}
_BLOCK, _RACK = "example.com/block", "example.com/rack"
_TEAMS = (
    Team("language", ("pretrain", "finetune", "distill"), _GPU_POD, (2, 4, 4), (30, 90), 0.115),
    Team("vision", ("segment", "detect", "embed"), _GPU_POD, (1, 2, 4), (20, 70), 0.15),
    Team("rendering", ("film", "preview", "bake"), _GPU_POD, (1, 2), (20, 60), 0.17),
    Team("analytics", ("report", "backfill", "export"), _CPU_POD, (1, 2, 4), (10, 40), 0.24, {"preferred": _RACK}),
)
_UNFINISHED = ("Pending", "QuotaReserved", "Admitted", "Evicting")
_FIRST_WORKLOADS, _MOST_PENDING = 7, 12
_STEPS_IN_A_WAVE = 240


def _node(block: str, rack: str, number: int) -> dict[str, Any]:
    """Returns a Node of the flavor `standard`. One of the nodes is cordoned, and one is not ready."""
    name = f"{block}-{rack}{number}"
    return {
        "apiVersion": "v1",
        "kind": "Node",
        "metadata": {"name": name, "labels": {_BLOCK: block, _RACK: f"rack-{rack}", "pool": "standard"}},
        "spec": {"unschedulable": name == "east-b3"},
        "status": {
            "allocatable": {"cpu": "16", "memory": "64Gi"},
            "conditions": [{"type": "Ready", "status": str(name != "west-a2")}],
        },
    }


class Sample:
    """Submits, provisions and finishes workloads at random. Call `step` about once a second."""

    def __init__(self, client: Client) -> None:
        self._client = client
        self._random = random.Random(0)
        self._numbers = count(1)
        self._step = 0
        self._due: dict[Hashable, int] = {}
        self._still_due: dict[Hashable, int] = {}

    def begin(self) -> None:
        queues = files(__package__).joinpath("sample.yaml").read_bytes()
        nodes = [_node(*place) for place in product(("east", "west"), ("a", "b"), range(1, 5))]
        self._client.apply([("sample.yaml", queues), ("nodes.json", json.dumps(nodes).encode())])
        self._client.submit_many(self._workload(team) for team in _TEAMS for _ in range(_FIRST_WORKLOADS))

    def step(self) -> None:
        self._step += 1
        workloads = [each for state in _UNFINISHED for each in self._client.list_workloads(state=state)]
        teams = {team.name: team for team in _TEAMS}
        for workload in workloads:
            # The scheduler, or someone at the web page, may have got there first.
            with suppress(Conflict, NotFound):
                if team := teams.get(workload["namespace"]):
                    self._run(workload, team)
                    self._provision(workload)
        self._due, self._still_due = self._still_due, {}
        pending = Counter(each["namespace"] for each in workloads if each["state"] == "Pending")
        self._client.submit_many(
            self._workload(team) for team in _TEAMS if self._arrives(team) and pending[team.name] < _MOST_PENDING
        )

    def _arrives(self, team: Team) -> bool:
        # Teams are busy at different times, so each has quota to lend, and later to take back.
        phase = self._step / _STEPS_IN_A_WAVE + _TEAMS.index(team) / 2.5
        return self._random.random() < team.arrivals * (1 + 0.9 * math.sin(2 * math.pi * phase))

    def _workload(self, team: Team) -> dict[str, Any]:
        job = self._random.choice(team.jobs)
        return {
            "namespace": team.name,
            "name": f"{job}-{next(self._numbers)}",
            "queue": "main",
            "priority": self._random.choice((0, 0, 0, 10, 10, 100)),
            "count": self._random.choice(team.pod_counts),
            "requests": team.pod,
            "labels": {"team": team.name, "job": job},
            "gracePeriodSeconds": 30,
        } | ({"topologyRequest": team.topology_request} if team.topology_request else {})

    def _run(self, workload: Workload, team: Team) -> None:
        if not (admission := workload["admission"]):
            return
        name, namespace, attempt = workload["name"], workload["namespace"], admission["attempt"]
        if workload["state"] == "Evicting":
            if self._is_due(("stop", workload["uid"], attempt), 2, 5):
                self._client.release(name, namespace=namespace, attempt=attempt)
        elif self._is_due(("run", workload["uid"], attempt), *team.run_steps):
            outcome = "Failed" if self._random.random() < 0.08 else "Succeeded"
            self._client.finish(name, namespace=namespace, attempt=attempt, outcome=outcome)

    def _provision(self, workload: Workload) -> None:
        for variant in workload["variants"]:
            reservation = variant["reservation"]
            waiting = [check["name"] for check in variant["checks"] if check["state"] == "Pending"]
            if reservation and waiting and self._is_due(reservation, 3, 14):
                sold_out = variant["flavor"] == "spot" and self._random.random() < 0.3
                self._client.report_check(
                    workload["name"],
                    waiting[0],
                    "Retry" if sold_out else "Ready",
                    namespace=workload["namespace"],
                    reservation=reservation,
                    message="no spot capacity in this zone" if sold_out else None,
                    output=None if sold_out else {"instance": f"i-{reservation:05}"},
                )

    def _is_due(self, task: Hashable, least_steps: int, most_steps: int) -> bool:
        """Returns whether the task's random delay is over. A task is forgotten after a step that does not ask."""
        due = self._due.get(task) or self._step + self._random.randint(least_steps, most_steps)
        self._still_due[task] = due
        return due <= self._step
