"""What each extreme request costs an API process: python -m tests.api.limits.measure [WORD...]. Linux only."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

import httpx2
import psutil

from tests.api.limits.extremes import EXTREMES, MIB, RESIDENT
from tests.api.limits.standalone import own_stack
from tests.manifests.builders import short
from tests.support.queues import whole_queue

PATIENCE_SECONDS = 60
MOST_MEMORY = 4096 * MIB


def memory(pid, field):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith(f"{field}:")) // 1024


@contextmanager
def bystander(stack):
    """Collects the latencies of another client, which reads one workload over and over."""
    latencies, done, http = [], threading.Event(), stack.http_for(stack.apis[0])

    def read():
        while not (latencies and done.wait(0.02)):
            began = time.monotonic()
            send(http, "GET", RESIDENT, {})
            latencies.append(time.monotonic() - began)

    with ThreadPoolExecutor(1) as thread:
        reading = thread.submit(read)
        try:
            yield latencies
        finally:
            done.set()
            reading.result()


def send(http, method, path, options):
    try:
        return http.request(method, path, timeout=PATIENCE_SECONDS, **options)
    except httpx2.TransportError as error:
        return type(error).__name__


def measure(stack, extreme):
    process, options = psutil.Process(stack.apis[0].pid), extreme.options()
    process.rlimit(psutil.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    Path(f"/proc/{process.pid}/clear_refs").write_text("5")  # Resets the peak.
    with bystander(stack) as latencies, ThreadPoolExecutor(extreme.at_once) as threads:
        began, used = time.monotonic(), sum(process.cpu_times()[:2])
        answer, *_ = threads.map(
            lambda _: send(stack.http, extreme.method, extreme.path, options), range(extreme.at_once)
        )
        seconds, used = time.monotonic() - began, sum(process.cpu_times()[:2]) - used
    status, text = (answer, "") if isinstance(answer, str) else (answer.status_code, answer.text)
    print(
        f"{extreme.title:48} {status:>11} {seconds:7.2f} {used:7.2f} {memory(process.pid, 'VmHWM'):7} "
        f"{max(latencies):7.2f} {len(text):9}  {text.partition('detail')[2][3:110]}",
        flush=True,
    )
    return not isinstance(answer, str)


def main(words):
    with own_stack() as stack:
        (api,) = stack.apis
        stack.http.post("/v1/apply", json=whole_queue("team", {"spot": 0})).raise_for_status()
        stack.http.post("/v1/workloads", json=short(name="resident")).raise_for_status()
        idle = memory(api.pid, "VmRSS")
        print(f"Idle: {idle} MiB\n{'REQUEST':48} {'STATUS':>11} SECONDS     CPU    PEAK  OTHERS    ANSWER")
        for extreme in EXTREMES:
            if words and not any(word in extreme.title for word in words):
                continue
            if not measure(stack, extreme) or memory(api.pid, "VmRSS") > idle + 25:
                api.kill()
                api.start()
                stack.http.get(RESIDENT).raise_for_status()


if __name__ == "__main__":
    main(sys.argv[1:])
