"""`queueing rollout` follows, promotes or undoes the rollout of a SystemWorkload."""

import time
from enum import StrEnum
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli.commands import completion
from queueing.cli.connection import connect, retry_outages
from queueing.cli.exits import Code, Usage
from queueing.cli.help import Command
from queueing.cli.kinds import SYSTEM_WORKLOADS
from queueing.cli.options import DocumentFormat, DocumentOutput, Namespace, deadline_after
from queueing.cli.output.terminal import Format, complain, print_document, say
from queueing.cli.targets import Target, targets

if TYPE_CHECKING:
    from queueing.client import Rollout

_POLL_SECONDS = 0.5

app = typer.Typer(
    name="rollout", help="Follow, promote or undo the rollout of a SystemWorkload.", rich_markup_mode=None
)


class Goal(StrEnum):
    SUCCEEDED = "Succeeded"
    AWAITING_PROMOTION = "AwaitingPromotion"


Name = Annotated[
    list[str], typer.Argument(metavar="NAME", autocompletion=completion.system_workloads, help="The SystemWorkload.")
]
Version = Annotated[int | None, typer.Option(min=1, help="Refuse unless this is the current version.")]


@app.command(cls=Command)
def status(
    words: Name,
    namespace: Namespace = "default",
    wait: Annotated[bool, typer.Option("--wait/--no-wait", help="Print each change, until the rollout ends.")] = True,
    goal: Annotated[
        Goal,
        typer.Option(
            "--for", case_sensitive=False, metavar="STATE", help="Succeeded, or AwaitingPromotion to end there too."
        ),
    ] = Goal.SUCCEEDED,
    timeout: Annotated[str | None, typer.Option(metavar="DURATION", show_default="none", help="As 30s or 10m.")] = None,
    version: Annotated[
        int | None, typer.Option(min=1, show_default="the latest", help="Fail if another version has taken its place.")
    ] = None,
    output: DocumentOutput = DocumentFormat.TABLE,
) -> None:
    """Say how a rollout stands, and wait for its end.

    Exits with 4 if it fails or is reverted, and with 124 when time is up.
    """
    target = _target(words, namespace)
    deadline = deadline_after(timeout, wait=wait)
    with connect() as client:
        fetch = partial(client.rollout_status, target.name, namespace=target.namespace)
        rollout, last_line = fetch(), None
        watched = version or rollout.version
        while True:
            if (line := f"{target}: {rollout.message}") != last_line and output is DocumentFormat.TABLE:
                say(last_line := line)
            failure = _failure(rollout, watched, version_given=version is not None)
            is_over = failure is not None or not wait or rollout.state in (goal, Goal.SUCCEEDED)
            if is_over or time.monotonic() >= deadline:
                break
            watched = rollout.version
            time.sleep(min(_POLL_SECONDS, max(0, deadline - time.monotonic())))
            rollout = retry_outages(fetch, deadline)
    if output is not DocumentFormat.TABLE:
        print_document(rollout, Format(output))
    if failure is not None:
        complain(f"{target}: {failure}.")
        raise typer.Exit(Code.ENDED_OTHERWISE)
    if not is_over:
        complain(f"{target} is still {rollout.state} after {timeout}.")
        raise typer.Exit(Code.TIMED_OUT)


@app.command(cls=Command)
def promote(words: Name, namespace: Namespace = "default", version: Version = None) -> None:
    """Go on from the canaries to the other nodes."""
    target = _target(words, namespace)
    with connect() as client:
        rollout = client.promote_rollout(target.name, namespace=target.namespace, version=version)
    say(f"{target} version {rollout.version} promoted")


@app.command(cls=Command)
def undo(words: Name, namespace: Namespace = "default", version: Version = None) -> None:
    """Go back to the last stable version before this one, which `describe` names."""
    target = _target(words, namespace)
    with connect() as client:
        rollout = client.undo_rollout(target.name, namespace=target.namespace, version=version)
    origin = f", with the spec of version {rollout.reverted_to}" if rollout.reverted_to else ""
    say(f"{target} version {rollout.reverted_from} is being undone, by version {rollout.version}{origin}")


def _target(words: list[str], namespace: str) -> Target:
    target, *others = targets(words, namespace, among=[SYSTEM_WORKLOADS], implied=SYSTEM_WORKLOADS)
    if others:
        raise Usage("Name one SystemWorkload.")
    return target


def _failure(rollout: "Rollout", watched: int, *, version_given: bool) -> str | None:
    if rollout.reverted_from == watched:
        return f"version {watched} was reverted"
    if not version_given and rollout.reverted_by == "AutoRevert":
        return f"version {rollout.reverted_from} was reverted"
    if version_given and rollout.version != watched:
        return f"its version is {rollout.version}, not {watched}"
    return f"the rollout of version {rollout.version} has failed" if rollout.state == "Failed" else None
