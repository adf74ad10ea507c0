"""Run benchmarks, each on a new temporary service, and print the medians as a table."""

import argparse
import asyncio
import statistics
import sys
from collections.abc import Awaitable, Callable

from bench import growth, pipelines, wakes
from bench.commands import commands
from bench.flavors import flavors, reservations
from bench.fleet import fleet
from bench.measuring import measuring
from bench.placement import placement
from bench.race import race
from bench.stack import Meter, temporary_service
from bench.throughput import throughput
from bench.turnover import turnover
from bench.wire import Json, Service

Benchmark = Callable[[Service, Meter, float], Awaitable[Json]]

SPEED: dict[str, Benchmark] = {
    "turnover": lambda service, meter, scale: turnover(service, "run"),
    "backlog": lambda service, meter, scale: growth.pending(service, meter, round(200_000 * scale)),
    "race": lambda service, meter, scale: race(service, "run", scale),
    "reservations": reservations,
    "flavors": flavors,
    "placement": lambda service, meter, scale: placement(service, meter, round(5000 * scale)),
    "commands": lambda service, meter, scale: commands(service, round(2000 * scale)),
    "baseline": lambda service, meter, scale: throughput(service, "run", "baseline", scale=scale),
    "large-batch": lambda service, meter, scale: throughput(service, "run", "large", batch=True, scale=scale),
    "large": lambda service, meter, scale: throughput(service, "run", "large", scale=scale),
}
GROWTH: dict[str, Benchmark] = {
    "pending": lambda service, meter, scale: growth.pending(service, meter, round(1_000_000 * scale)),
    "finished": lambda service, meter, scale: growth.finished(service, meter, round(1_000_000 * scale)),
    "running": lambda service, meter, scale: growth.running(service, meter, round(50_000 * scale)),
    "distinct": lambda service, meter, scale: growth.distinct(service, meter, round(10_000 * scale)),
    "full-nodes": lambda service, meter, scale: wakes.full_nodes(service, meter, scale, are_shared=False),
    "full-nodes-shared": lambda service, meter, scale: wakes.full_nodes(service, meter, scale, are_shared=True),
    "spent-budget": lambda service, meter, scale: wakes.spent_budget(service, meter, scale),
    "array": lambda service, meter, scale: pipelines.array(service, meter, round(100_000 * scale)),
    "chain": lambda service, meter, scale: pipelines.chain(service, meter, round(1000 * scale)),
    "fan-in": lambda service, meter, scale: pipelines.fan_in(service, meter, round(10_000 * scale)),
    "flooded": lambda service, meter, scale: growth.flooded(service, meter, scale),
    "waiting": lambda service, meter, scale: growth.waiting(service, meter, round(1000 * scale)),
    "idle": lambda service, meter, scale: growth.idle(service, meter, 30 * scale),
    "measuring": measuring,
    "fleet": fleet,
    "soak": lambda service, meter, scale: growth.soak(service, meter, 600 * scale),
}
BENCHMARKS = SPEED | GROWTH
GIVE_UP_SECONDS = 1800


def run_once(name: str, workers: int, scale: float) -> Json:
    with temporary_service(workers) as meter:

        async def measure() -> Json:
            service = Service(meter.addresses.url, meter.addresses.token)
            return await asyncio.wait_for(BENCHMARKS[name](service, meter, scale), GIVE_UP_SECONDS)

        figures = asyncio.run(measure())
    print(f"{name}: {figures}", file=sys.stderr)
    return figures


def medians(runs: list[Json]) -> Json:
    return {key: statistics.median_low(run[key] for run in runs) for key in runs[0]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench", description=__doc__)
    parser.add_argument("names", nargs="*", help=f"speed (the default), growth, or some of: {', '.join(BENCHMARKS)}")
    parser.add_argument("--runs", type=int, default=1)
    parser.add_argument("--scale", type=float, default=1, help="multiply the number of workloads, or the duration")
    parser.add_argument("--workers", type=int, default=2)
    arguments = parser.parse_args()
    groups = {"speed": list(SPEED), "growth": list(GROWTH)}
    names = [name for given in arguments.names or ["speed"] for name in groups.get(given, [given])]
    if unknown := [name for name in names if name not in BENCHMARKS]:
        parser.error(f"there is no benchmark {unknown[0]}; choose from {', '.join([*groups, *BENCHMARKS])}")
    rows = {
        name: medians([run_once(name, arguments.workers, arguments.scale) for _ in range(arguments.runs)])
        for name in names
    }
    print(f"| Benchmark | Median of {arguments.runs} |\n|---|---|")
    for name, figures in rows.items():
        print(f"| {name} | {', '.join(f'{key} {value}' for key, value in figures.items())} |")


if __name__ == "__main__":
    main()
