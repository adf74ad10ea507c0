"""Users whose work agents run: single commands, gangs, arrays, a rollout, and races for machines."""

import asyncio
import itertools
from collections.abc import Callable
from random import Random
from typing import Any

from bench.chaos import evidence
from bench.chaos.balancer import Balancer
from bench.chaos.command_queues import AGENTS, CLOUD, GPU, GPUS_A_NODE, HOOKED, LAB, MACHINES, NAMESPACE
from bench.chaos.fleet import SCRIPTS, Fleet
from bench.chaos.history import Command, History
from bench.manifests import manifest
from bench.wire import Json, ServiceError

SHORT_LEASE = 15
ROAMING = "roaming"
"""This command runs throughout on a short lease, so it moves to another node when its agent is away for long."""
_ROLLOUT = "exporter"
_URGENT = 100
_POLL_SECONDS = 0.5
_SCRIPT = (SCRIPTS / "command.sh").read_text()


class CommandLoad:
    def __init__(
        self, seed: int, balancer: Balancer, group: asyncio.TaskGroup, fleet: Fleet, history: History, pause: float
    ) -> None:
        self.unfinished: set[str] = set()
        self._seed, self._balancer, self._group, self._fleet = seed, balancer, group, fleet
        self._history, self._pause = history, pause
        self._is_open = True
        self._users: list[asyncio.Task[None]] = []
        self._probes = itertools.count()

    async def start(self) -> None:
        await self.probe()
        lasting = [self._workload(f"steady-{node}", LAB, 0, priority=_URGENT, nodeName=node) for node in AGENTS]
        self._history.steady_commands = {each["name"] for each in lasting}
        lasting.append(self._workload(ROAMING, LAB, 1, priority=_URGENT, leaseSeconds=SHORT_LEASE))
        kinds = self._single, self._single, self._gang, self._array, self._hooked, self._provisioned
        users = [*map(self._run, lasting), *itertools.starmap(self._keep_running, enumerate(kinds)), self._roll_out()]
        self._users = [self._group.create_task(each) for each in users]
        while {each["name"] for each in lasting} - {run.workload for run in evidence.pod_runs(self._history.evidence)}:
            await asyncio.sleep(_POLL_SECONDS)
            self.read_evidence()

    async def probe(self) -> None:
        """Runs a command on every agent."""
        number = next(self._probes)
        probes = [self._workload(f"probe-{number}-{node}", LAB, 0, {"TICKS": 0}, nodeName=node) for node in AGENTS]
        await asyncio.gather(*map(self._run, probes))

    def read_evidence(self) -> None:
        self._history.evidence = self._fleet.evidence.notes()

    async def drain(self) -> None:
        """Lets all work end, and waits until the service has nothing left to destroy or release."""
        self._is_open = False
        self._fleet.evidence.close_load()
        await asyncio.gather(*self._users)
        await self._balancer.send("DELETE", f"/v1/namespaces/{NAMESPACE}/systemworkloads/{_ROLLOUT}")
        while owed := await self._owed():
            self.unfinished = owed
            await asyncio.sleep(_POLL_SECONDS)
        self._history.machines_left = sorted(each.name for each in self._fleet.cloud.iterdir())
        self._history.nodes_left = [each["metadata"]["name"] for each in await self._items("/v1/nodes")]

    async def _owed(self) -> set[str]:
        holding = await self._items(f"/v1/workloads?namespace={NAMESPACE}&state=Admitted&state=Evicting")
        machines = await self._items(f"/v1/admissionchecks/{MACHINES}/machines")
        self.read_evidence()
        provisioned, released = (
            {f"reservation {each.subject}" for each in self._history.evidence if each.action == action}
            for action in ("provision", "release")
        )
        return {each["name"] for each in (*holding, *machines)} | provisioned - released

    async def _items(self, path: str) -> list[Json]:
        return list((await self._balancer.send("GET", path)).body["items"])

    async def _keep_running(self, user: int, kind: Callable[[str, Random], Json]) -> None:
        random = Random(f"{self._seed} user {user}")
        for number in itertools.count():
            await asyncio.sleep(random.uniform(0, 2 * self._pause))
            if not self._is_open:
                return
            await self._run(kind(f"{kind.__name__.lstrip('_')}-{user}-{number}", random))

    def _single(self, name: str, random: Random) -> Json:
        variables = _behaviour(random) | ({"FAILS_AT_FIRST": 1} if random.random() < 0.2 else {})
        terms = _terms(random) | {"retries": 1, "retryBackoffSeconds": 1}
        return self._workload(name, LAB, random.randint(1, 2), variables, **terms)

    def _gang(self, name: str, random: Random) -> Json:
        """Two of its pods do not fit on one node. It must be able to preempt, or small commands would starve it."""
        terms = _terms(random) | {"priority": 3}
        return self._workload(name, LAB, GPUS_A_NODE // 2 + 1, _behaviour(random), count=2, **terms)

    def _array(self, name: str, random: Random) -> Json:
        array = {"indexes": "0-4", "maxParallel": 2}
        for index in range(5):
            self._history.commands[f"{name}-{index}"] = Command(1, 1, name, array["maxParallel"])
        return self._body(name, LAB, 1, _behaviour(random) | {"TICKS": 5}) | _terms(random) | {"array": array}

    def _hooked(self, name: str, random: Random) -> Json:
        return self._workload(name, HOOKED, 1, _behaviour(random), gracePeriodSeconds=1)

    def _provisioned(self, name: str, random: Random) -> Json:
        return self._workload(name, CLOUD, 1, _behaviour(random), gracePeriodSeconds=1)

    def _workload(self, name: str, queue: str, gpus: int, variables: Json | None = None, **fields: Any) -> Json:
        self._history.commands[name] = Command(fields.get("count", 1), gpus)
        return self._body(name, queue, gpus, variables or {}) | fields

    def _body(self, name: str, queue: str, gpus: int, variables: Json) -> Json:
        return {"namespace": NAMESPACE, "name": name, "queue": queue} | self._pod(gpus, variables)

    def _pod(self, gpus: int, variables: Json) -> Json:
        variables = variables | {evidence.VARIABLE: self._fleet.evidence.path, "LC_ALL": "C"}
        return {
            "requests": {"cpu": 1} | ({GPU: gpus} if gpus else {}),
            "command": ["bash", "-c", _SCRIPT],
            "env": {name: str(value) for name, value in variables.items()},
            "workingDir": "/",
        }

    async def _run(self, body: Json) -> None:
        self.unfinished.add(name := body["name"])
        await self._write("/v1/workloads", body)
        path = f"/v1/namespaces/{NAMESPACE}/{'arrays' if 'array' in body else 'workloads'}/{name}"
        waiting = f"{path}?waitFor=Finished&timeout=5"
        while (found := (await self._balancer.send("GET", waiting)).body)["state"] != "Finished":
            if found["state"] == "Inactive":
                raise ServiceError(f"{name} was deactivated: {found['message']}")
        self.unfinished.discard(name)

    async def _roll_out(self) -> None:
        """Applies the next version whenever one has succeeded."""
        path = f"/v1/namespaces/{NAMESPACE}/systemworkloads/{_ROLLOUT}"
        for version in itertools.count():
            # A replacement that did not wait would run beside the instance that ignores SIGTERM.
            pod = self._pod(0, {"ROLLOUT": _ROLLOUT, "VERSION": version, "IGNORES_SIGTERM": 1})
            spec = {"queue": LAB, "priority": _URGENT, "gracePeriodSeconds": 1, "podSets": [pod]}
            await self._write(
                "/v1/apply", manifest("SystemWorkload", _ROLLOUT, spec, NAMESPACE) | {"apiVersion": "queueing/v1"}
            )
            while self._is_open:
                await asyncio.sleep(2 * _POLL_SECONDS)
                if (status := (await self._balancer.send("GET", path)).body["status"])["state"] == "Failed":
                    raise ServiceError(f"The rollout failed: {status['message']}")
                if status["state"] == "Succeeded":
                    self._history.rollouts += 1
                    break
            if not self._is_open:
                return

    async def _write(self, path: str, body: Json) -> None:
        if (answer := await self._balancer.send("POST", path, body)).status == 409:
            raise ServiceError(f"Refused: {answer.body}")


def _behaviour(random: Random) -> Json:
    return {"TICKS": random.randint(0, 25)} | ({"IGNORES_SIGTERM": 1} if random.random() < 0.5 else {})


def _terms(random: Random) -> Json:
    lease = {"leaseSeconds": SHORT_LEASE} if random.random() < 0.5 else {}
    return {"priority": random.randint(0, 3), "gracePeriodSeconds": random.randint(0, 1), **lease}
