"""`queueing cancel` ends workloads as Cancelled, chosen by name or by filters."""

from dataclasses import replace
from typing import Annotated

import typer

from queueing.cli import targets
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.exits import Usage, for_each
from queueing.cli.kinds import WORKLOADS
from queueing.cli.options import AllOwners, Force, InQueue, InState, Mine, Namespace, OfOwner, Selector
from queueing.cli.output.terminal import note, say
from queueing.cli.targets import Selection, Target
from queueing.model.states import Outcome, State

_UNFINISHED = [str(state) for state in State if state is not State.FINISHED]


def cancel(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME...]", autocompletion=completion.workloads, help="The workloads."),
    ] = None,
    namespace: Namespace = "default",
    selector: Selector = None,
    state: InState = None,
    queue: InQueue = None,
    owner: OfOwner = None,
    mine: Mine = False,
    everything: Annotated[bool, typer.Option("--all", help="All unfinished ones in the namespace.")] = False,
    all_owners: AllOwners = False,
    force: Force = False,
) -> None:
    """End workloads as Cancelled, and keep their record.

    Running work is given its grace period. Of the workloads that it does not name, a submitter cancels only its own.
    """
    selection = Selection(namespace, selector, state, queue, owner=owner, mine=mine)
    if bool(words) == (everything or selection.filters):
        raise Usage("Give names, or else --all or filters such as --mine and --state.")
    if any(each not in _UNFINISHED for each in state or ()):
        raise Usage(f"Only unfinished workloads can be cancelled. Give a --state of {', '.join(_UNFINISHED)}.")
    selection.check([WORKLOADS], all_owners)
    uids: dict[Target, str | None] = dict.fromkeys(targets.workloads(words, namespace)) if words else {}
    with connect() as client:
        if not words:
            selection = replace(selection.for_bulk_change(client, all_owners), states=state or _UNFINISHED)
            found = [
                (each["state"], Target.of(WORKLOADS, each), each["uid"]) for each in selection.items(client, WORKLOADS)
            ]
            # Pending workloads go first. Otherwise they would be admitted on the quota that running ones free.
            uids = {target: uid for _, target, uid in sorted(found, key=lambda each: each[0] != State.PENDING)}
            if not uids:
                note(selection.nothing_found(WORKLOADS))

        def end(target: Target) -> None:
            workload = client.finish(
                target.name, namespace=target.namespace, uid=uids[target], outcome=Outcome.CANCELLED, force=force
            )
            if workload.state != State.FINISHED:
                say(f"{target} told to stop")
            elif workload.outcome == Outcome.CANCELLED:
                say(f"{target} cancelled")
            else:
                say(f"{target} had already finished as {workload.outcome}")

        for_each(uids, end)
