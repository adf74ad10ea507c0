"""Compares three queueing strategies on seeded traces, and measures the error of estimates and a replay's speed."""

import argparse
import json
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory

from bench import simulation_trace
from queueing.simulation.chart import as_svg
from queueing.simulation.estimates import LATEST_RUNS, Estimate, estimate, input_of
from queueing.simulation.json_lines import read_json_lines
from queueing.simulation.replay import Replay
from queueing.simulation.report import Report, duration, percentile, results_of
from queueing.simulation.trace import classifier
from queueing.tuning import tune

STRATEGIES = "StrictFIFO", "BestEffortFIFO", "Backfill"
SAMPLED_EVERY, OVERLOAD = 10, 1.2


def trace(count, seed, **options):
    return read_json_lines(enumerate(simulation_trace.lines(count, seed, **options), 1), "trace").jobs


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def heading(*cells):
    print()
    row(*cells)
    row(*["---"] * len(cells))


def replays_of(jobs):
    return {each: Replay(simulation_trace.catalog(each), jobs).play() for each in STRATEGIES}


def results(replays):
    return results_of(replays, classifier("class", "cpu"), "cpu")


def compare(count, seeds, chart):
    """Prints each strategy's mean utilisation and pooled waits over the seeds. The chart shows the first seed."""
    utilisation, waits = defaultdict(list), defaultdict(list)
    for seed in seeds:
        replays = replays_of(jobs := trace(count, seed))
        for name, replay in replays.items():
            for job, seconds in replay.waits.items():
                waits[name, jobs[job].class_name].append(seconds)
        usual, overloaded = results(replays), results(replays_of(trace(count, seed, load=OVERLOAD)))
        for name, *both in zip(STRATEGIES, usual, overloaded, strict=True):
            utilisation[name].append([each.resources["cpu"].utilisation for each in both])
        if chart and seed == seeds[0]:
            chart.write_text(as_svg(Report(count, {}, "class", "cpu", usual)), encoding="utf-8")
    heading("Strategy", "Utilisation", "Overloaded", "Large: median wait", "p95", "max", "Small: median", "p95", "max")
    for name in STRATEGIES:
        means = (f"{fmean(each):.1%}" for each in zip(*utilisation[name], strict=True))
        pooled = (sorted(waits[name, size]) for size in ("large", "small"))
        row(name, *means, *(duration(percentile(each, part)) for each in pooled for part in (0.5, 0.95, 1)))


def waits_and_estimates(count, seed, strategy, limited):
    """Returns the wait and the estimate of each sampled workload that waited. An immediate start tests nothing."""
    replay, guesses = Replay(simulation_trace.catalog(strategy), trace(count, seed, limited=limited)), {}

    def ask(job, workload):
        if job % SAMPLED_EVERY == 0:
            runs = {"batch": [(each.end - each.start).total_seconds() for each in replay.holdings[-LATEST_RUNS:]]}
            scene = input_of(replay.engine.memory, replay.catalog.scheduling_group_of("batch"), replay.engine.now, runs)
            if isinstance(found := estimate(scene, workload.id), Estimate):
                guesses[job] = (found.time - workload.created_at).total_seconds()

    replay.play(ask)
    return [(replay.waits[job], guesses.get(job)) for job in range(0, count, SAMPLED_EVERY) if replay.waits[job]]


def estimate_errors(count, seeds):
    heading("Strategy", "Limits", "Waited", "Estimated", "Median wait", "Median error", "p95 error", "Started later")
    for strategy, limited in (("Backfill", True), ("BestEffortFIFO", True), ("BestEffortFIFO", False)):
        waited = [each for seed in seeds for each in waits_and_estimates(count, seed, strategy, limited)]
        errors = [guess - wait for wait, guess in waited if guess is not None]
        sizes, waits = sorted(map(abs, errors)), sorted(wait for wait, _ in waited)
        figures = map(duration, (percentile(waits, 0.5), percentile(sizes, 0.5), percentile(sizes, 0.95)))
        late = sum(each < 0 for each in errors)
        row(strategy, "yes" if limited else "no", len(waited), len(errors), *figures, f"{late / len(errors):.0%}")


def speed(count):
    """Times `queueing simulate` from its start to its report."""
    heading("Strategy", "Workloads finished", "Seconds")
    with TemporaryDirectory() as folder:
        jobs, manifests = Path(folder, "trace.jsonl"), Path(folder, "manifests.json")
        jobs.write_text("\n".join(simulation_trace.lines(count, 1)))
        for strategy in STRATEGIES:
            manifests.write_text(simulation_trace.manifests(strategy))
            command = [Path(sys.executable).with_name("queueing"), "simulate", jobs, "-f", manifests, "-o", "json"]
            began = time.monotonic()
            report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
            row(strategy, f"{report['results'][0]['finished']:,}", f"{time.monotonic() - began:.0f}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compared", type=int, default=3000, help="workloads for each seed; 0 leaves the seeds out")
    parser.add_argument("--seeds", type=int, default=10, help="of the comparison and the estimates")
    parser.add_argument("--timed", type=int, default=100_000, help="workloads in the timed replays; 0 leaves them out")
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    tune()
    if options.compared:
        seeds = range(1, options.seeds + 1)
        compare(options.compared, seeds, options.chart)
        estimate_errors(options.compared, seeds)
    if options.timed:
        speed(options.timed)


if __name__ == "__main__":
    main()
