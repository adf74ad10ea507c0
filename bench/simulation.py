"""`python -m bench.simulation`: three strategies on one seeded trace, the estimates' error, and a replay's speed."""

import argparse
import time
from pathlib import Path

from bench import simulation_trace
from queueing.simulation.chart import as_svg
from queueing.simulation.estimating import LATEST_RUNS, Estimate, estimate, scene_of
from queueing.simulation.json_lines import read_json_lines
from queueing.simulation.replay import Replay
from queueing.simulation.report import Report, duration, percentile, results_of
from queueing.simulation.trace import classifier
from queueing.tuning import tune

STRATEGIES = "StrictFIFO", "BestEffortFIFO", "Backfill"
SEED, SAMPLED_EVERY = 1, 20


def trace(count, limited=True):
    return read_json_lines(enumerate(simulation_trace.lines(count, SEED, limited=limited), 1), "trace").jobs


def row(*cells):
    print(f"| {' | '.join(map(str, cells))} |", flush=True)


def compare(count, chart):
    jobs = trace(count)
    replays = {each: Replay(simulation_trace.catalog(each), jobs).play() for each in STRATEGIES}
    results = results_of(replays, classifier("class", "cpu"), "cpu")
    row("Strategy", "Utilisation", "Large: median wait", "p95", "max", "Small: median wait", "p95", "max")
    row(*["---"] * 8)
    for result in results:
        waits = [each for each in result.classes if each.name != "medium"]
        cells = (duration(one) for each in waits for one in (each.median_seconds, each.p95_seconds, each.max_seconds))
        row(result.name, f"{result.resources['cpu'].utilisation:.1%}", *cells)
    if chart:
        chart.write_text(as_svg(Report(count, {}, "class", "cpu", results)), encoding="utf-8")


def estimate_errors(count, strategy, limited):
    replay, guesses = Replay(simulation_trace.catalog(strategy), trace(count, limited)), {}

    def ask(job, workload):
        if job % SAMPLED_EVERY == 0:
            runs = {"batch": [(each.end - each.start).total_seconds() for each in replay.holdings[-LATEST_RUNS:]]}
            scene = scene_of(replay.engine.memory, replay.catalog.domain_of("batch"), replay.engine.now, runs)
            if isinstance(found := estimate(scene, workload.id), Estimate):
                guesses[job] = (found.time - workload.created_at).total_seconds()

    replay.play(ask)
    # One that starts at once is no test of an estimate.
    waited = [job for job in range(0, count, SAMPLED_EVERY) if replay.waits[job]]
    errors = [guesses[job] - replay.waits[job] for job in waited if job in guesses]
    sizes, waits = sorted(map(abs, errors)), sorted(replay.waits[job] for job in waited)
    figures = map(duration, (percentile(waits, 0.5), percentile(sizes, 0.5), percentile(sizes, 0.95)))
    late = sum(each < 0 for each in errors)
    row(strategy, "yes" if limited else "no", len(waited), len(errors), *figures, late)


def speed(count, strategy):
    began = time.process_time()
    jobs = trace(count)
    tune()
    replay = Replay(simulation_trace.catalog(strategy), jobs).play()
    results_of({strategy: replay}, classifier("class", "cpu"), "cpu")
    print(f"\n{count:,} workloads under {strategy}: {time.process_time() - began:.1f} s of CPU", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compared", type=int, default=3000, help="workloads in the comparison and the estimates")
    parser.add_argument("--timed", type=int, default=100_000, help="workloads in the timed replay; 0 leaves it out")
    parser.add_argument("--strategy", choices=STRATEGIES, default="BestEffortFIFO", help="of the timed replay")
    parser.add_argument("--chart", type=Path)
    options = parser.parse_args()
    if options.compared:
        compare(options.compared, options.chart)
        print()
        row("Strategy", "Limits", "Waited", "Estimated", "Median wait", "Median error", "p95 error", "Started later")
        row(*["---"] * 8)
        for strategy, limited in (("Backfill", True), ("BestEffortFIFO", True), ("BestEffortFIFO", False)):
            estimate_errors(options.compared, strategy, limited)
    if options.timed:
        speed(options.timed, options.strategy)


if __name__ == "__main__":
    main()
