"""Measures an agent: its rate beside `xargs -P`, the time from a submission to its process, and what it costs idle."""

import asyncio
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager

import psutil

from bench.hyperqueue_rate import hyperqueue_rate
from bench.manifests import manifest, queue, workload
from bench.turnover import percentile
from bench.wire import Json, Service, ServiceError, workload_path

SLOTS, BATCH, STARTS, IDLE_SECONDS = 8, 500, 40, 20
_RUN = "run"


@contextmanager
def running_agent(service: Service) -> Iterator[psutil.Process]:
    command = [sys.executable, "-c", "from queueing.cli.main import main; main()", "agent", "--name", "bench"]
    variables = os.environ | {"QUEUEING_URL": service.address, "QUEUEING_TOKEN": service.token}
    with tempfile.TemporaryDirectory(prefix="queueing-bench-") as folder, open(f"{folder}/log", "w") as log:
        arguments = ["--namespace", _RUN, "--resource", f"cpu={SLOTS}", "--data-dir", f"{folder}/agent"]
        with subprocess.Popen([*command, *arguments], env=variables, stderr=log) as process:
            try:
                yield psutil.Process(process.pid)
            finally:
                process.send_signal(signal.SIGTERM)


async def commands(service: Service, total: int) -> Json:
    await service.call(
        "POST", "/v1/apply", [manifest("ResourceFlavor", _RUN, {}), *queue(_RUN, [_RUN], {"nominalQuota": 100})]
    )
    with running_agent(service) as agent:
        await _run_one(service, "first", ["true"])
        idle = await _idle(agent)
        delays = [await _start_delay(service, f"start-{index}") for index in range(STARTS)]
        xargs = _xargs_rate(total)
        rate = await _rate(service, total)
    hyperqueue = hyperqueue_rate(total, SLOTS)
    return {
        "per_s": round(rate),
        "xargs_per_s": round(xargs),
        "of_xargs": round(rate / xargs, 2),
        **({"hyperqueue_per_s": round(hyperqueue)} if hyperqueue else {}),
        "start_p50_ms": percentile(delays, 0.5),
        "start_p95_ms": percentile(delays, 0.95),
        **idle,
    }


async def _run_one(service: Service, name: str, command: list[str]) -> None:
    await service.call("POST", "/v1/workloads", workload(_RUN, name) | {"command": command})
    ended = await service.call("GET", f"{workload_path(f'{_RUN}/{name}')}?waitFor=Finished")
    if ended["outcome"] != "Succeeded":
        raise ServiceError(f"{name} is {ended['state']}: {ended['message']}")


async def _start_delay(service: Service, name: str) -> float:
    """The command itself reads the clock."""
    await asyncio.sleep(0.3)
    submitted_at = time.time()
    await _run_one(service, name, ["date", "+%s.%N"])
    return float(await service.call("GET", f"{workload_path(f'{_RUN}/{name}')}/logs")) - submitted_at


def _xargs_rate(total: int) -> float:
    began = time.monotonic()
    subprocess.run(["xargs", "-n", "1", "-P", str(SLOTS), "true"], input=b"x\n" * total, check=True)
    return total / (time.monotonic() - began)


async def _rate(service: Service, total: int) -> float:
    items = [workload(_RUN, f"w-{index}") | {"command": ["true"]} for index in range(total)]
    began = time.monotonic()
    for start in range(0, total, BATCH):
        await service.batch("/v1/workloads/batch", items[start : start + BATCH])
    unfinished = f"/v1/workloads?namespace={_RUN}&state=Pending&state=Admitted&state=Evicting&order=newest&limit=1"
    while last := (await service.call("GET", unfinished))["items"]:
        await asyncio.sleep(0.25 if last[0]["state"] == "Pending" else 0.01)
    seconds = time.monotonic() - began
    if wrong := [each["name"] for each in await service.workloads(_RUN) if each["exitCode"] != 0 or each["evictions"]]:
        raise ServiceError(f"{wrong[0]} did not succeed at its first attempt")
    return total / seconds


async def _idle(agent: psutil.Process) -> Json:
    """It counts the supervisor that waits beside the agent."""
    await asyncio.sleep(6)
    processes = [agent, *agent.children()]
    before = sum(sum(each.cpu_times()[:2]) for each in processes)
    await asyncio.sleep(IDLE_SECONDS)
    used = sum(sum(each.cpu_times()[:2]) for each in processes) - before
    return {
        "idle_mb": round(sum(each.memory_info().rss for each in processes) / 1e6),
        "idle_percent_of_a_core": round(100 * used / IDLE_SECONDS, 2),
    }
