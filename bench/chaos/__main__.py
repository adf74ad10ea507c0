"""Inject faults into a temporary service under load, audit what happened, and print the time to recover from each."""

import argparse
import shutil
import statistics
import tempfile
import time
from functools import partial
from pathlib import Path

from bench.chaos import clocks, namespaces
from bench.chaos.faults import FAULTS, NEEDS_ROOT, Need, needs_of
from bench.chaos.load import FULL, LIGHT
from bench.chaos.run import Options, Outcome, Recovery, run_seed
from queueing.local.signals import interrupted_once

_PROBLEMS_SHOWN = 20
say = partial(print, flush=True)


def possible(faults: list[str], has_commands: bool) -> list[str]:
    """Leaves out, and names, the faults that cannot run here. It enters the namespaces that the others need."""
    lacking = {
        Need.COMMANDS: None if has_commands else "a run with commands",
        Need.AGENT_CLOCKS: None if clocks.library() else "libfaketime",
    }
    if needs_of(faults) & NEEDS_ROOT:
        lacking |= dict.fromkeys(NEEDS_ROOT, namespaces.enter())
    if not Path("/dev/net/tun").exists():
        lacking[Need.LINKS] = lacking.get(Need.LINKS) or "/dev/net/tun"
    causes = {
        name: next(filter(None, (lacking.get(n) for n in Need if n in needs_of([name]))), None) for name in faults
    }
    for cause in dict.fromkeys(filter(None, causes.values())):
        say(f"Skipped, for lack of {cause}: {', '.join(name for name in causes if causes[name] == cause)}")
    return [name for name in faults if not causes[name]]


def run_and_print(seed: int, faults: list[str], arguments: argparse.Namespace) -> Outcome:
    options = Options(arguments.apis, arguments.workers, LIGHT if arguments.light else FULL, not arguments.no_commands)
    running = "running commands, " if options.has_commands else ""
    say(f"Seed {seed}: fault, admitting again, whole again, {running}proof that it landed")
    began = time.monotonic()
    with tempfile.TemporaryDirectory(prefix="queueing-chaos-") as folder:
        outcome = run_seed(seed, faults, Path(folder), options, say)
        if outcome.counts:
            say("  Audited: " + ", ".join(f"{count:,} {name}" for name, count in outcome.counts.items()))
        for problem in outcome.problems[:_PROBLEMS_SHOWN]:
            say(f"  PROBLEM: {problem}")
        if outcome.problems:
            kept = tempfile.mkdtemp(prefix=f"queueing-chaos-{seed}-")
            shutil.copytree(Path(folder, "logs"), kept, dirs_exist_ok=True)
            Path(kept, "feed.txt").write_text("\n".join(map(str, outcome.history.live)))
            say(f"  The logs, the feed and the evidence are in {kept}")
    say(f"Seed {seed} {'FAILED' if outcome.problems else 'passed'} in {time.monotonic() - began:.0f} s")
    return outcome


def tabulate(recoveries: list[Recovery]) -> None:
    def spread(times: tuple[float | None, ...]) -> str:
        seconds = [each for each in times if each is not None]
        return f"{statistics.median(seconds):.1f} ({max(seconds):.1f})" if seconds else ""

    say("\nSeconds: the median, and the longest.\n")
    say("| Fault | Runs | Admitting | Whole | Running |\n|---|---|---|---|---|")
    for fault in FAULTS:
        if own := [(each.admitting, each.healthy, each.running) for each in recoveries if each.fault == fault]:
            say(f"| `{fault}` | {len(own)} | {' | '.join(map(spread, zip(*own, strict=True)))} |")


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.chaos", description=__doc__)
    parser.add_argument("seeds", nargs="*", type=int, default=[1], metavar="SEED")
    parser.add_argument(
        "--fault", action="append", choices=FAULTS, metavar="NAME", help="only this one; may be repeated: %(choices)s"
    )
    parser.add_argument("--apis", type=int, choices=range(2, 9), default=2)
    parser.add_argument("--workers", type=int, choices=range(2, 9), default=2)
    parser.add_argument("--light", action="store_true", help="about a tenth of the load, for a small or busy machine")
    parser.add_argument("--no-commands", action="store_true", help="leave out agents, the provisioner and the webhook")
    arguments = parser.parse_args()
    if not (faults := possible(arguments.fault or list(FAULTS), not arguments.no_commands)):
        return
    try:
        with interrupted_once():
            outcomes = [run_and_print(seed, faults, arguments) for seed in arguments.seeds]
    except (KeyboardInterrupt, BaseExceptionGroup) as error:
        if isinstance(error, BaseExceptionGroup) and not error.subgroup(KeyboardInterrupt):
            raise
        raise SystemExit("Stopped.") from None
    tabulate([recovery for outcome in outcomes for recovery in outcome.recoveries])
    if failed := [str(seed) for seed, outcome in zip(arguments.seeds, outcomes, strict=True) if outcome.problems]:
        raise SystemExit(f"Seeds that failed: {' '.join(failed)}")


main()
