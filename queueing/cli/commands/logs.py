"""`queueing logs` prints what a workload's command has printed, and can follow it."""

from contextlib import closing, suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, cast

import typer

from queueing.cli import arrays, targets
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.kinds import ARRAYS, WORKLOADS
from queueing.cli.options import Namespace
from queueing.cli.output import cells
from queueing.cli.output.cells import Item
from queueing.cli.output.command_output import CommandOutput
from queueing.cli.output.terminal import note
from queueing.cli.targets import Target
from queueing.model.errors import Conflict, NotFound, Unavailable
from queueing.model.states import Outcome, State

if TYPE_CHECKING:
    from queueing.client import Client, Workload


def logs(
    words: Annotated[
        list[str], typer.Argument(metavar="NAME", autocompletion=completion.workloads, help="The workload or array.")
    ],
    follow: Annotated[
        bool, typer.Option("--follow", "-f", help="Wait for it to start, and go on printing until it has ended.")
    ] = False,
    tail: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="Of what is there already, only the last N lines.")
    ] = None,
    attempt: Annotated[
        int | None, typer.Option(min=1, metavar="N", show_default="the latest", help="Only this attempt.")
    ] = None,
    pod: Annotated[int | None, typer.Option(min=0, metavar="N", show_default="0", help="The pod of this rank.")] = None,
    namespace: Namespace = "default",
) -> None:
    """Print the output of a workload's command, or of each element of an array in turn.

    Standard output and error come as one stream. A pipe gets the exact bytes. A terminal gets colours, and no other
    escape sequences.
    """
    target = targets.one_workload(words, namespace, or_array=True)
    with connect() as client, closing(CommandOutput()) as output:
        printer = _Printer(client, output, follow, tail, attempt, pod)
        target, item = arrays.resolve(client, target)
        if target.kind is ARRAYS:
            printer.print_array(target, item)
        else:
            printer.print_workload(cast("Workload", item))


@dataclass
class _Printer:
    client: "Client"
    output: CommandOutput
    follow: bool
    tail: int | None
    attempt: int | None
    pod: int | None

    def print_array(self, target: Target, array: Item) -> None:
        if not any("command" in each for each in array["podSets"]):
            raise Conflict(f"{target} has no command, so no agent runs it, and it has no output.")
        skipped = 0
        for element in arrays.elements(self.client, target):
            may_start = self.follow and element.state not in (State.FINISHED, State.INACTIVE)
            if element.attempts < (self.attempt or 1) and not may_start:
                skipped += 1
                continue
            self._tell(f"{Target.of(WORKLOADS, element)}:")
            try:
                self.print_workload(element)
            except NotFound as error:  # One that is deleted must not hide the others.
                self._tell(error.detail)
        if skipped:
            what = f"had attempt {self.attempt}" if self.attempt else "started"
            self._tell(f"{skipped:,} of the elements of {target} have not {what}")

    def print_workload(self, workload: "Workload") -> None:
        client, target, attempt = self.client, Target.of(WORKLOADS, workload), self.attempt
        count = len(workload.pods) or sum(each["count"] for each in workload.pod_sets)
        if self.pod is None and count > 1 and "pods" in workload:
            self._tell(f"this is pod 0 of {count:,}; --pod chooses another, up to {count - 1}")
        if attempt is None and (workload.attempts or 0) > 1:
            self._tell(f"this is attempt {workload.attempts}; --attempt chooses an earlier one")
        name, rank = target.name, self.pod or 0
        if self.follow:
            for log in client.follow_logs(
                name, namespace=target.namespace, pod=rank, attempt=attempt, tail=self.tail, on_wait=self._tell
            ):
                self.output.write(log.data)
            remark = _ending(client, target)
        else:
            log = client.logs(name, namespace=target.namespace, pod=rank, attempt=attempt, tail=self.tail)
            self.output.write(log.data)
            remark = None if log.offset else _why_empty(target, workload, log.attempt, log.is_complete)
        if remark:
            self._tell(remark)

    def _tell(self, text: str) -> None:
        self.output.end_line()
        # The prefix sets it apart from what the command printed.
        note(f"queueing: {text}")


def _ending(client: "Client", target: Target) -> str | None:
    """Says how the workload ended, unless it succeeded or goes on."""
    with suppress(NotFound, Unavailable):  # The output is whole, so neither is a failure of this command.
        workload = client.get_workload(target.name, namespace=target.namespace)
        if workload.state in (State.FINISHED, State.INACTIVE) and workload.outcome != Outcome.SUCCEEDED:
            return f"{target} is {cells.state_with_cause(workload)}"
    return None


def _why_empty(target: Target, workload: "Workload", attempt: int, is_complete: bool) -> str:
    state = cells.state_with_cause(workload)
    if not is_complete:
        return f"no output yet: {target} is {state}; --follow waits for it"
    which = f" of attempt {attempt}" if attempt < workload.attempts else ""
    return f"no output{which}: {target} is {state}"
