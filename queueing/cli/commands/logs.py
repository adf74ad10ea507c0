"""`queueing logs` prints what a workload's command has printed, and can follow it."""

from contextlib import closing, suppress
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import targets
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.options import Namespace
from queueing.cli.output import cells
from queueing.cli.output.command_output import CommandOutput
from queueing.cli.output.terminal import note
from queueing.cli.targets import Target
from queueing.model.errors import NotFound, Unavailable
from queueing.model.states import Outcome, State

if TYPE_CHECKING:
    from queueing.client import Client, Workload


def logs(
    words: Annotated[
        list[str], typer.Argument(metavar="NAME", autocompletion=completion.workloads, help="The workload.")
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
    """Print the output of a workload's command.

    Standard output and error come as one stream. A pipe gets the exact bytes. A terminal gets colours, and no other
    escape sequences.
    """
    target = targets.one_workload(words, namespace)
    with connect() as client, closing(CommandOutput()) as output:

        def tell(text: str) -> None:
            output.end_line()
            # The prefix sets it apart from what the command printed.
            note(f"queueing: {text}")

        workload = client.get_workload(target.name, namespace=target.namespace)
        count = len(workload.pods) or sum(each["count"] for each in workload.pod_sets)
        if pod is None and count > 1 and "pods" in workload:
            tell(f"this is pod 0 of {count:,}; --pod chooses another, up to {count - 1}")
        if attempt is None and (workload.attempts or 0) > 1:
            tell(f"this is attempt {workload.attempts}; --attempt chooses an earlier one")
        name, rank = target.name, pod or 0
        if follow:
            for log in client.follow_logs(
                name, namespace=target.namespace, pod=rank, attempt=attempt, tail=tail, on_wait=tell
            ):
                output.write(log.data)
            remark = _ending(client, target)
        else:
            log = client.logs(name, namespace=target.namespace, pod=rank, attempt=attempt, tail=tail)
            output.write(log.data)
            remark = None if log.offset else _why_empty(target, workload, log.attempt, log.is_complete)
        if remark:
            tell(remark)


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
