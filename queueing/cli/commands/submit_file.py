"""`queueing submit -f` sends the workloads of files in batches, and reports what became of each."""

import os
import stat
import sys
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from datetime import UTC, datetime
from functools import partial
from typing import Any, BinaryIO

from rich.console import Console
from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeRemainingColumn

from queueing.cli.connection import connect
from queueing.cli.inputs.workload_files import Entry, Refusal, Remark, Submitter, WorkloadFile, workload_files
from queueing.cli.kinds import ARRAYS, WORKLOADS
from queueing.cli.output.explanation import print_dry_run
from queueing.cli.output.terminal import Format, complain, note, say, warn
from queueing.cli.targets import Target
from queueing.client import Client, Conflict, Forbidden, Invalid, QueueFull, Unavailable
from queueing.manifests import read_submission

_BATCH = 500


def submit_files(
    filenames: list[str],
    namespace: str | None,
    owner: str | None,
    key: str | None,
    folder: str | None,
    fields: dict[str, Any],
    form: Format,
    *,
    dry_run: bool,
) -> bool:
    """Returns whether every workload was accepted, or would be."""
    report = _Report(has_key=key is not None)
    with connect() as client:
        for file in workload_files(filenames, Submitter(client.token, namespace, owner, key, folder, fields)):
            (_dry_run if dry_run else _submit)(client, file, report, form)
    return report.close()


class _Report:
    """Counts and prints the results of one command.

    A `generateName` asks for a new workload each time, but gives the same name so that an interrupted file can be
    resumed. A command that finds such a name taken and has nothing else to submit is therefore a conflict. Output is
    held back until it is known whether that is the case.
    """

    def __init__(self, *, has_key: bool) -> None:
        self.file_counts = Counter[str]()
        """These counts cover only the current file."""
        self._total = Counter[str]()
        self._has_key = has_key
        self._notices: set[str | None] = set()
        self._generated_before: Entry | None = None
        self._held_output: list[Callable[[], None]] = []

    @property
    def summary(self) -> str:
        return ", ".join(
            f"{self.file_counts[action]:,} {action}" for action in ("submitted", "already there", "refused")
        )

    def accept(self, entry: Entry, *, is_new: bool, warnings: Iterable[str]) -> str:
        if own := entry.submission.warnings:
            # The service warns about the short form too, so drop the warnings that would be repeated.
            repeated = read_submission(entry.workload).warnings
            warnings = [*own, *(text for text in warnings if text not in repeated)]
        warn(f"{entry.place}: {text}" for text in warnings)
        self._notices.add(entry.submission.notice)
        if not is_new and not entry.submission.name:
            self.count("unnamed and already there")
            if entry.submission.generate_name and not self._has_key:
                self._generated_before = self._generated_before or entry
        return self.count("submitted" if is_new else "already there")

    def refuse(self, place: str, detail: str) -> None:
        complain(f"{place}: {detail}")
        self.count("refused")

    def refuse_repeat(self, entry: Entry, detail: str) -> None:
        self.refuse(entry.place, detail)
        if not entry.submission.name:
            self.count("unnamed and in conflict")

    def count(self, what: str) -> str:
        self.file_counts[what] += 1
        self._total[what] += 1
        return what

    def show(self, output: Callable[[], None]) -> None:
        self._held_output.append(output)
        if not self._repeats_generated_name():
            self._flush()

    def close(self) -> bool:
        total, new_key = self._total, f"--idempotency-key {datetime.now(UTC):%Y%m%d-%H%M%S}"
        if (entry := self._generated_before) and self._repeats_generated_name():
            complain(
                f"{entry.place}: generateName {entry.submission.generate_name} was used for this workload before, and "
                f"gave {entry.workload['name']}, so nothing was submitted; to submit it once more, add {new_key}"
            )
            return False
        self._flush()
        for notice in sorted(filter(None, self._notices)):
            note(notice)
        if total["full"]:
            note("Once the queue has room, run the same command again to submit the rest.")
        if total["unnamed and in conflict"]:
            note(
                "Unnamed workloads get their names from their content and the file's name. To submit all of them anew, "
                f"add {new_key}. To submit only some, move those to a file of another name."
            )
        elif (repeated := total["unnamed and already there"]) and not total["full"]:
            note(
                f"This file has submitted {repeated:,} of its unnamed workloads before. To submit them once more, give "
                "a new --idempotency-key."
            )
        return not total["refused"]

    def _repeats_generated_name(self) -> bool:
        return self._generated_before is not None and not (self._total["submitted"] or self._total["refused"])

    def _flush(self) -> None:
        for output in self._held_output:
            output()
        self._held_output.clear()


def _submit(client: Client, file: WorkloadFile, report: _Report, form: Format) -> None:
    report.file_counts.clear()
    try:
        with _progress(file.stream, shown=file.is_json_lines and form.is_table) as advance:
            for batch in _batches(_workloads_in(file)):
                _send(client, batch, report, form, quiet=file.is_json_lines)
                advance(f"{report.file_counts['submitted'] + report.file_counts['already there']:,} accepted")
    except (KeyboardInterrupt, Unavailable):
        note(report.summary)
        note("Run the same command again to submit the rest.")
        raise
    if file.is_json_lines:
        report.show(partial(say if form.is_table else note, report.summary))


def _dry_run(client: Client, file: WorkloadFile, report: _Report, form: Format) -> None:
    """Asks the service about each workload separately, as if the others were not submitted.

    The service cannot know a dependency that is new in this file, so that is left out of the question.
    """
    new: set[tuple[str, str]] = set()
    for each in _workloads_in(file):
        if isinstance(each, Refusal):
            report.refuse(*each)
            continue
        namespace, after = each.workload["namespace"], each.workload.get("after", [])
        known = [entry for entry in after if (namespace, entry["name"]) not in new]
        try:
            result = client.dry_run(each.workload if known == after else each.workload | {"after": known})
        except (Invalid, Forbidden, QueueFull) as error:
            report.refuse(each.place, error.detail)
        except Conflict as error:
            report.refuse_repeat(each, error.detail)
        else:
            if failure := result.get("failure"):
                report.refuse_repeat(each, failure)
                continue
            if not result["exists"]:
                new.add((namespace, each.workload["name"]))
            if first := next((entry["name"] for entry in after if (namespace, entry["name"]) in new), None):
                blocker = {"reason": "WaitingForDependency", "message": f"It waits for {first}, of the same file."}
                result.update(
                    wouldAdmit=False, podSets=None, waitsFor=[], wouldEvict=[], wouldEvictOthers=0, blockers=[blocker]
                )
            report.accept(each, is_new=not result["exists"], warnings=result.get("warnings", ()))
            report.show(partial(print_dry_run, result, form, streamed=True, array=each.workload.get("array")))


def _workloads_in(file: WorkloadFile) -> Iterator[Entry | Refusal]:
    for each in file:
        if not isinstance(each, Remark):
            yield each
        elif each.is_warning:
            warn([f"{each.place}: {each.text}"])
        else:
            note(f"{each.place}: {each.text}")


def _batches(file: Iterable[Entry | Refusal]) -> Iterator[list[Entry | Refusal]]:
    batch: list[Entry | Refusal] = []
    for each in file:
        batch.append(each)
        if len(batch) == _BATCH:
            yield batch
            batch = []
    if batch:
        yield batch


def _send(client: Client, batch: list[Entry | Refusal], report: _Report, form: Format, *, quiet: bool) -> None:
    results = iter(client.submit_many(each.workload for each in batch if isinstance(each, Entry)))
    for each in batch:
        if isinstance(each, Refusal):
            report.refuse(*each)
            continue
        result = next(results)
        is_new = result.status == 201 or bool(result.get("retried"))
        if result.error and result.error.reason == QueueFull.reason:
            report.count("full")
            if report.file_counts["full"] == 1:  # A full queue is reported only once.
                complain(f"{each.place}: {result.error.detail}")
            report.count("refused")
        elif result.error and result.status == Conflict.status:
            report.refuse_repeat(each, result.error.detail)
        elif result.error:
            report.refuse(each.place, result.error.detail)
        elif not is_new and (failure := result.get("failure")):
            report.refuse_repeat(each, failure)
        else:
            action = report.accept(each, is_new=is_new, warnings=result.warnings)
            target = Target(ARRAYS if "array" in each.workload else WORKLOADS, str(result.namespace), str(result.name))
            if form is Format.NAME:
                report.show(partial(say, str(target)))
            elif not quiet:
                report.show(partial(say, f"{target} {action}"))


@contextmanager
def _progress(stream: BinaryIO, *, shown: bool) -> Iterator[Callable[[str], None]]:
    """Shows progress in bytes, because the number of lines is unknown until the end. A pipe has no total."""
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
