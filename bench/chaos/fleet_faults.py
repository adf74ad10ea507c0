"""Faults of an agent and of the provisioner."""

import json
import os
import signal
import time
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from bench.chaos import disks
from bench.chaos.command_load import ROAMING, SHORT_LEASE
from bench.chaos.evidence import PodRun, pod_runs
from bench.chaos.fleet import Fleet
from bench.chaos.injection import FaultContext, Injection, end, hold, new_log
from bench.chaos.targeting import WAIT_SECONDS, FaultMissed
from bench.wire import ServiceError
from queueing.local.child import Child
from queueing.local.waiting import eventually
from queueing.model.pods import SILENT_SECONDS

_MOVE_SECONDS = SILENT_SECONDS + SHORT_LEASE + 30
_MACHINE_SECONDS = 60
_PROVISIONER_FROZEN_SECONDS, _DISK_FULL_SECONDS = 15, 8
_YEAR = 365 * 86400


def fleet_of(context: FaultContext) -> Fleet:
    assert context.fleet is not None
    return context.fleet


def roaming(fleet: Fleet) -> tuple[PodRun, Child]:
    """Returns the run of the command that has a short lease, once it is seen to be alive, and its agent."""
    seen = len(fleet.evidence.notes())
    deadline = time.monotonic() + _MOVE_SECONDS
    while time.monotonic() < deadline:
        time.sleep(0.3)
        for run in pod_runs(fleet.evidence.notes()):
            if run.workload == ROAMING and run.last >= seen:
                return run, next(each for each in fleet.agents if each.name == run.node)
    raise ServiceError(f"The command {ROAMING} ran nowhere for {_MOVE_SECONDS} s")


def wait_until_moved(fleet: Fleet, run: PodRun) -> None:
    deadline = time.monotonic() + _MOVE_SECONDS
    while roaming(fleet)[0].node == run.node:
        if time.monotonic() > deadline:
            raise ServiceError(f"The command {ROAMING} ran on for {_MOVE_SECONDS} s without its agent")


@contextmanager
def kill_agent(context: FaultContext) -> Iterator[Injection]:
    """Kills it just as it has made a pod's folder, so the next agent must find out whether the command has started."""
    fleet = fleet_of(context)
    pods = {agent: fleet.data_folder(agent.name) / "pods" for agent in fleet.agents}
    known = {each for folder in pods.values() for each in os.listdir(folder)}
    deadline = time.monotonic() + WAIT_SECONDS
    while not (agent := next((each for each in pods if set(os.listdir(pods[each])) - known), None)):
        if time.monotonic() > deadline:
            raise FaultMissed(f"No agent began a pod in {WAIT_SECONDS} s")
        time.sleep(0.001)
    at = time.monotonic()
    end(context.cluster, agent, signal.SIGKILL)
    yield Injection(at, f"{agent.name} died as it began a pod, with {len(os.listdir(pods[agent]))} in all")


@contextmanager
def freeze_agent(context: FaultContext) -> Iterator[Injection]:
    """Freezes it until a lease has ended. It then wakes with an old answer, and a pod that now runs elsewhere."""
    run, agent = roaming(fleet := fleet_of(context))
    agent.send(signal.SIGSTOP)
    try:
        yield Injection(time.monotonic(), f"{agent.name} froze until a command had moved away", stays_frozen=True)
        wait_until_moved(fleet, run)
    finally:
        agent.send(signal.SIGCONT)


@contextmanager
def fill_agent_disk(context: FaultContext) -> Iterator[Injection]:
    """The agent must say so and start nothing, also when it is started anew on the full disk."""
    agent = context.random.choice((fleet := fleet_of(context)).agents)
    logged, at = new_log(agent), time.monotonic()

    def wait_for_refusals(count: int) -> None:
        if not eventually(lambda: logged().count("data folder is full") >= count, 2 * WAIT_SECONDS):
            raise ServiceError(f"{agent.name} did not report its full disk")

    with disks.filled(fleet.data_folder(agent.name)):
        yield Injection(at, f"{agent.name} reported a full disk, and again after a restart", stays_frozen=True)
        wait_for_refusals(1)
        hold(at, _DISK_FULL_SECONDS)
        seen = len(fleet.evidence.notes())
        end(context.cluster, agent, signal.SIGKILL)
        wait_for_refusals(logged().count("data folder is full") + 1)
        hold(time.monotonic(), _DISK_FULL_SECONDS / 2)
        for run in pod_runs(fleet.evidence.notes()):
            if run.first >= seen and run.node == agent.name:
                raise ServiceError(f"{agent.name} started {run} on its full disk")


@contextmanager
def shift_agent_clock(context: FaultContext) -> Iterator[Injection]:
    """Sets its clock a year forward and a year back, each for longer than a lease, which must not be lost."""
    run, agent = roaming(fleet := fleet_of(context))
    clock, at = fleet.clocks[agent.name], time.monotonic()
    first = context.random.choice([_YEAR, -_YEAR])

    def shift(seconds: int) -> None:
        logged = new_log(agent)
        clock.shift(seconds)

        def is_shifted() -> bool:
            lines = [line for line in logged().splitlines() if line.startswith("{") and line.endswith("}")]
            times = (datetime.fromisoformat(json.loads(line)["time"]).timestamp() for line in lines)
            return any(abs(each - seconds - time.time()) < _YEAR / 2 for each in times)

        if not eventually(is_shifted, WAIT_SECONDS):
            raise FaultMissed(f"{agent.name} logged nothing with the wrong time")

    try:
        shift(first)
        yield Injection(time.monotonic(), f"{agent.name} logged times a year ahead and behind", stays_frozen=True)
        hold(at, SHORT_LEASE + 2)
        at = time.monotonic()
        shift(-first)
        hold(at, SHORT_LEASE + 2)
    finally:
        clock.shift(0)
    if roaming(fleet)[0].id != run.id:
        raise ServiceError(f"A wrong clock cost {run} its lease")


@contextmanager
def kill_provisioner(context: FaultContext) -> Iterator[Injection]:
    action = context.random.choice(["create", "created", "destroy"])
    machine = _next_machine(fleet := fleet_of(context), action)
    at = time.monotonic()
    end(context.cluster, fleet.provisioner, signal.SIGKILL)
    yield Injection(at, f"the provisioner died right after `{action} {machine}`")
    _wait_until_destroyed(fleet, machine)


@contextmanager
def freeze_provisioner(context: FaultContext) -> Iterator[Injection]:
    machine = _next_machine(fleet := fleet_of(context), "create")
    at = time.monotonic()
    fleet.provisioner.send(signal.SIGSTOP)
    try:
        yield Injection(at, f"the provisioner froze right after `create {machine}`", stays_frozen=True)
        hold(at, _PROVISIONER_FROZEN_SECONDS)
    finally:
        fleet.provisioner.send(signal.SIGCONT)
    _wait_until_destroyed(fleet, machine)


def _next_machine(fleet: Fleet, action: str) -> str:
    seen = len(fleet.evidence.notes())

    def machine() -> str:
        return next((each.subject for each in fleet.evidence.notes()[seen:] if each.action == action), "")

    if not eventually(machine, _MACHINE_SECONDS):
        raise FaultMissed(f"No script noted `{action}` in {_MACHINE_SECONDS} s")
    return machine()


def _wait_until_destroyed(fleet: Fleet, machine: str) -> None:
    if not eventually(lambda: not (fleet.cloud / machine).exists() and _is_destroyed(fleet, machine), _MACHINE_SECONDS):
        raise ServiceError(f"Machine {machine} was not destroyed in {_MACHINE_SECONDS} s")


def _is_destroyed(fleet: Fleet, machine: str) -> bool:
    return any((each.action, each.subject) == ("destroyed", machine) for each in reversed(fleet.evidence.notes()))
