"""`queueing submit -f`: sends a file's workloads in batches, and accounts for each."""

import os
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from queueing.cli.connection import connect
from queueing.cli.files import streams
from queueing.cli.kinds import WORKLOADS
from queueing.cli.output import Format, complain, note, say, warn
from queueing.cli.targets import Target
from queueing.cli.workload_files import Entry, Refusal, WorkloadFile
from queueing.client import Client, Invalid, QueueFull, Unavailable

_BATCH = 500


def workload_files(
    filename: str, namespace: str | None, key: str | None
) -> Iterator[tuple[str, BinaryIO, WorkloadFile]]:
    if filename and Path(filename).is_dir():
        raise Invalid(f"{filename} is a folder. Name a file, or use `queueing apply` for a folder of manifests.")
    for source, stream in streams([filename], recursive=False):
        yield source, stream, WorkloadFile(source, stream, namespace, Path(filename).name if key is None else key)


def submit_file(filename: str, namespace: str | None, key: str | None, form: Format) -> bool:
    """Returns whether every workload was accepted."""
    tally = Counter[str]()
    for source, stream, file in workload_files(filename, namespace, key):
        try:
            with connect() as client, _progress(stream, shown=file.is_json_lines and form.is_table) as advance:
                for batch in _batches(file):
                    _send(client, batch, tally, form, quiet=file.is_json_lines)
                    advance(f"{tally['submitted'] + tally['already there']:,} accepted")
        except (KeyboardInterrupt, Unavailable):
            note(_summary(tally))
            note("Run the same command again to submit the rest.")
            raise
        if not tally:
            raise Invalid(f"{source} holds no workloads.")
        if file.is_json_lines:
            (say if form.is_table else note)(_summary(tally))
        if tally["full"]:
            note("Once the queue has room, run the same command again to submit the rest.")
        elif tally["unnamed and already there"] and not (tally["submitted"] or tally["refused"]):
            note("To submit the unnamed ones once more, give a new --idempotency-key.")
    return not tally["refused"]


def _batches(file: Iterable[Entry | Refusal]) -> Iterator[list[Entry | Refusal]]:
    batch: list[Entry | Refusal] = []
    for each in file:
        batch.append(each)
        if len(batch) == _BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def _send(client: Client, batch: list[Entry | Refusal], tally: Counter[str], form: Format, *, quiet: bool) -> None:
    results = iter(client.submit_many(each.workload for each in batch if isinstance(each, Entry)))
    for each in batch:
        if isinstance(each, Entry) and (result := next(results)).error:
            is_full = result.error.reason == QueueFull.reason
            tally["full"] += is_full
            if is_full and tally["full"] > 1:  # Saying it once is enough.
                tally["refused"] += 1
                continue
            each = Refusal(each.place, result.error.detail)
        if isinstance(each, Refusal):
            complain(f"{each.place}: {each.detail}")
            tally["refused"] += 1
            continue
        warn(f"{each.place}: {text}" for text in each.warnings)
        action = "submitted" if result.status == 201 else "already there"
        tally[action] += 1
        tally[f"unnamed and {action}"] += each.was_unnamed
        if form is Format.NAME:
            say(str(Target(WORKLOADS, str(result.namespace), str(result.name))))
        elif not quiet:
            say(f"workload/{result.namespace}/{result.name} {action}")


def _summary(tally: Counter[str]) -> str:
    return ", ".join(f"{tally[action]:,} {action}" for action in ("submitted", "already there", "refused"))


@contextmanager
def _progress(stream: BinaryIO, *, shown: bool) -> Iterator[Callable[[str], None]]:
    """By bytes read, since the number of lines is unknown until the end. A pipe has no size either."""
    if not (shown and sys.stderr.isatty()):
        yield lambda text: None
        return
    status = os.fstat(stream.fileno())
    size = status.st_size if stat.S_ISREG(status.st_mode) else None
    columns = BarColumn(), TaskProgressColumn(), TimeRemainingColumn(), TextColumn("{task.description}")
    console = Console(stderr=True, soft_wrap=True, markup=False, emoji=False, highlight=False)
    with Progress(*columns, console=console, transient=True, redirect_stdout=False) as progress:
        task = progress.add_task("", total=size)
        yield lambda text: progress.update(task, description=text, completed=stream.tell() if size else 0)
