"""Measures a service with a fleet of simulated agents: what it costs idle, its turnover, and a restart."""

import asyncio
import resource
import sys
import time
from collections import Counter
from collections.abc import Callable

from bench.manifests import manifest, queue, workload
from bench.simulated_agent import Pod, SimulatedAgent
from bench.stack import Meter, temporary_service
from bench.turnover import fifty_sizes, percentile, submit_all
from bench.wire import Json, Service, ServiceError, workload_path
from queueing.model.pods import POLL_SECONDS, SILENT_SECONDS

PODS_A_NODE, ROUNDS, BATCH = 8, 60, 500
_MEMORY = f"{8 * PODS_A_NODE + 1}Gi"
_LONG, _SHORT, _PLAIN = "long", "short", "plain"
"""The queues of the pods that fill the nodes, of commands that run one at a time, and of workloads without pods."""
_BETWEEN_ROUNDS_SECONDS = 0.06
"""An agent is back in its poll by then."""


class Site:
    """A service with its agents. Each has a token of its own, and room for one pod more than it is to run."""

    def __init__(self, service: Service, tasks: asyncio.TaskGroup) -> None:
        self.service, self._tasks = service, tasks
        self.agents: list[SimulatedAgent] = []
        self.starts = Counter[str]()
        self._running: list[asyncio.Task[None]] = []
        self._short: asyncio.Queue[tuple[SimulatedAgent, Pod]] = asyncio.Queue()

    async def configure(self, pods: int) -> None:
        quotas = {_LONG: pods, _SHORT: 1, _PLAIN: 1}
        queues = [each for name, cpu in quotas.items() for each in _queue(name, cpu)]
        await self.service.call("POST", "/v1/apply", [manifest("ResourceFlavor", "any", {}), *queues])

    async def make_agents(self, count: int) -> None:
        namespaces = [_LONG, _SHORT]
        registration = {"namespaces": namespaces, "allocatable": {"cpu": PODS_A_NODE + 1, "memory": _MEMORY}}
        for node in (f"node-{number}" for number in range(count)):
            wanted = {"name": node, "role": "agent", "namespaces": namespaces}
            own = Service(self.service.address, (await self.service.call("POST", "/v1/tokens", wanted))["token"])
            self.agents.append(SimulatedAgent(own, node, registration, self._note_start))

    async def start_agents(self) -> None:
        """Starts them all at once."""
        self._running = [self._tasks.create_task(each.run()) for each in self.agents]
        await _until(lambda: all(each.answered_at for each in self.agents))

    def stop_agents(self) -> None:
        for task in self._running:
            task.cancel()

    def _note_start(self, agent: SimulatedAgent, pod: Pod) -> None:
        self.starts[pod.key] += 1
        if pod.assigned["namespace"] == _SHORT:
            self._short.put_nowait((agent, pod))

    async def submit_commands(self, namespace: str, count: int, memory: str) -> None:
        program = {"command": ["work"], "requests": {"cpu": 1, "memory": memory}}
        for start in range(0, count, BATCH):
            names = (f"w-{index}" for index in range(start, min(start + BATCH, count)))
            await self.service.batch("/v1/workloads/batch", [workload(namespace, each) | program for each in names])

    async def wait_for_starts(self, count: int) -> None:
        await _until(lambda: len(self.starts) >= count and all(each.has_reported_all for each in self.agents))

    async def prepare_rounds(self) -> None:
        await submit_all(self.service, _PLAIN, ROUNDS + 1, fifty_sizes)
        await self.service.call("GET", f"{workload_path(f'{_PLAIN}/w-0')}?waitFor=Admitted&timeout=30")
        self._events = self.service.feed(await self.service.feed_head(), _PLAIN, _PLAIN)
        await self.submit_commands(_SHORT, ROUNDS + 1, "1Gi")
        self._current = await self._short.get()

    async def plain_round(self, index: int) -> float:
        """Returns the time from a finish request until the next admission is read in the feed."""
        began = time.monotonic()
        await self.service.call("POST", f"{workload_path(f'{_PLAIN}/w-{index}')}/finish", {})
        while (await anext(self._events))["type"] != "Admitted":
            pass
        return time.monotonic() - began

    async def command_round(self, index: int) -> float:
        """Returns the time from the end of a command until an agent has the next."""
        began, (agent, pod) = time.monotonic(), self._current
        agent.end(pod)
        self._current = await self._short.get()
        if (name := self._current[1].assigned["name"]) != f"w-{index + 1}":
            raise ServiceError(f"w-{index + 1} was next in line, but {name} was started")
        return self._current[1].launched_at - began


def _queue(name: str, cpu: int) -> list[Json]:
    manifests = queue(name, ["any"], {"nominalQuota": cpu})
    (group,) = manifests[0]["spec"]["resourceGroups"]
    group["coveredResources"].append("memory")
    group["flavors"][0]["resources"].append({"name": "memory", "nominalQuota": "1Pi"})
    return manifests


async def fleet(service: Service, meter: Meter, scale: float) -> Json:
    count = max(1, round(1000 * scale))
    pods, spare = count * PODS_A_NODE, max(1, count // 10)
    _allow_sockets(4 * count + 256)
    async with asyncio.TaskGroup() as tasks:
        site, sizes = Site(service, tasks), [0]
        weighing = tasks.create_task(_keep_weighing(meter, sizes))
        await site.configure(pods)
        await site.make_agents(count)

        began, before = time.monotonic(), meter.cpu_seconds()
        await site.start_agents()
        figures = {"agents": count, "pods": pods, "registered_s": round(time.monotonic() - began, 1)}
        figures["cpu_ms_a_registration"] = round(1000 * (meter.cpu_seconds() - before) / count, 1)
        # Their memory keeps the last cpu of each node free for the short commands.
        await site.submit_commands(_LONG, pods + spare, "8Gi")
        await site.wait_for_starts(pods)
        print(f"fleet: {figures}", file=sys.stderr)

        await asyncio.sleep(POLL_SECONDS * min(1, scale))
        idle_seconds = POLL_SECONDS * max(1, round(3 * scale))
        figures["idle_percent_of_a_core"] = await meter.percent_of_a_core(lambda: asyncio.sleep(idle_seconds))
        figures |= await _turnovers(site, tasks)
        print(f"fleet: {figures}", file=sys.stderr)

        figures |= await _restart(site, meter, spare, (SILENT_SECONDS + 5) * min(1, scale))
        await _audit(site, pods, spare)
        figures["largest_mb"] = max(sizes)
        weighing.cancel()
        site.stop_agents()
    return figures


async def _turnovers(site: Site, tasks: asyncio.TaskGroup) -> Json:
    """The idle figures are of a second service with one agent. They take turns, since the machine's speed varies."""
    starting = temporary_service(2, handles_signals=False)
    addresses = (await asyncio.to_thread(starting.__enter__)).addresses
    idle = Site(Service(addresses.url, addresses.token), tasks)
    try:
        await idle.configure(0)
        await idle.make_agents(1)
        await idle.start_agents()
        for each in (idle, site):
            await each.prepare_rounds()
        rounds = {
            "plain_idle": idle.plain_round,
            "plain": site.plain_round,
            "command_idle": idle.command_round,
            "command": site.command_round,
        }
        gaps: dict[str, list[float]] = {name: [] for name in rounds}
        for index in range(ROUNDS):
            for name, play in rounds.items():
                await asyncio.sleep(_BETWEEN_ROUNDS_SECONDS)
                gaps[name].append(await play(index))
    finally:
        idle.stop_agents()
        await asyncio.to_thread(starting.__exit__, None, None, None)
    shares = {"p50": 0.5, "p95": 0.95}
    return {f"{name}_{label}_ms": percentile(gaps[name], share) for label, share in shares.items() for name in gaps}


async def _restart(site: Site, meter: Meter, ending: int, down_seconds: float) -> Json:
    """All of the service is stopped for long enough that every agent looks silent. Some pods end meanwhile."""
    registrations, started = sum(each.registrations for each in site.agents), len(site.starts)
    await asyncio.to_thread(meter.stop)
    running = [(agent, pod) for agent in site.agents for pod in agent.pods.values() if pod.key.startswith(_LONG)]
    for agent, pod in running[:: len(running) // ending][:ending]:
        agent.end(pod)
    await asyncio.sleep(down_seconds)
    began = time.monotonic()
    await asyncio.to_thread(meter.start)
    ready = time.monotonic()
    await _until(lambda: all(each.answered_at > began for each in site.agents))
    back = time.monotonic()
    await site.wait_for_starts(started + ending)
    # Workers take no agent for silent until this long after an outage.
    await asyncio.sleep(max(0, ready + down_seconds - time.monotonic()))
    return {
        "service_ready_s": round(ready - began, 1),
        "agents_back_s": round(back - began, 1),
        "registered_again": sum(each.registrations for each in site.agents) - registrations,
    }


async def _audit(site: Site, pods: int, ended: int) -> None:
    if twice := [key for key, starts in site.starts.items() if starts > 1]:
        raise ServiceError(f"{twice[0]} was started twice")
    workloads = await site.service.workloads(_LONG)
    if evicted := [each["name"] for each in workloads if each["evictions"]]:
        raise ServiceError(f"{evicted[0]} was evicted")
    if (found := Counter(each["outcome"] or each["state"] for each in workloads)) != {
        "Admitted": pods,
        "Succeeded": ended,
    }:
        raise ServiceError(f"{pods} should run and {ended} should have succeeded, but there are {found}")
    running = {pod.key for agent in site.agents for pod in agent.pods.values() if not pod.has_ended}
    if lost := {f"{_LONG}/{each['name']}" for each in workloads if each["state"] == "Admitted"} - running:
        raise ServiceError(f"No agent runs {min(lost)}")


async def _keep_weighing(meter: Meter, sizes: list[int]) -> None:
    while True:
        sizes.append(meter.megabytes())
        await asyncio.sleep(0.5)


async def _until(condition: Callable[[], bool]) -> None:
    while not condition():
        await asyncio.sleep(0.1)


def _allow_sockets(count: int) -> None:
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    if 0 <= hard < count:
        raise SystemExit(f"The agents need {count} open files, and the limit is {hard}; raise it, or lower --scale")
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, count), hard))
