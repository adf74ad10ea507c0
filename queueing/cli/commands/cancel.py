"""`queueing cancel` ends workloads as Cancelled, chosen by name or by filters."""

from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import arrays, targets
from queueing.cli.commands import completion
from queueing.cli.connection import connect
from queueing.cli.exits import Usage, for_each
from queueing.cli.kinds import ARRAYS, WORKLOADS
from queueing.cli.options import UNFINISHED, AllOwners, Force, InQueue, InState, Mine, Namespace, OfOwner, Selector
from queueing.cli.output import pipelines
from queueing.cli.output.terminal import note, say
from queueing.cli.targets import Selection, Target
from queueing.model.states import Outcome, State

if TYPE_CHECKING:
    from queueing.client import Client


def cancel(
    words: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME...]", autocompletion=completion.workloads, help="The workloads or arrays."),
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
    """End workloads or whole arrays as Cancelled, and keep their record.

    Running work is given its grace period. Of the workloads that it does not name, a submitter cancels only its own.
    """
    selection = Selection(namespace, selector, state, queue, owner=owner, mine=mine)
    if bool(words) == (everything or selection.filters):
        raise Usage("Give names, or else --all or filters such as --mine and --state.")
    if any(each not in UNFINISHED for each in state or ()):
        raise Usage(f"Only unfinished workloads can be cancelled. Give a --state of {', '.join(UNFINISHED)}.")
    selection.check([WORKLOADS], all_owners)
    uids: dict[Target, str | None] = dict.fromkeys(targets.workloads_or_arrays(words, namespace)) if words else {}
    with connect() as client:
        if not words:
            selection = selection.for_bulk_change(client, all_owners)
            uids = {
                Target.of(ARRAYS, each): each["uid"]
                for each in arrays.covered_by(client, selection)
                if not each["outcome"]
            }
            selection = replace(selection, states=state or UNFINISHED)
            found = [
                (each["state"], Target.of(WORKLOADS, each), each["uid"])
                for each in arrays.without_elements(selection, uids).items(client, WORKLOADS)
            ]
            # Pending workloads go first. Otherwise they would be admitted on the quota that running ones free.
            pending = {target: uid for its_state, target, uid in found if its_state == State.PENDING}
            uids = pending | uids | {target: uid for _, target, uid in found}
            if not uids:
                note(selection.nothing_found(WORKLOADS))

        def end(target: Target) -> None:
            if target.kind is ARRAYS:
                _cancel_array(client, target, uids.get(target), force)
                return
            workload = client.finish(
                target.name, namespace=target.namespace, uid=uids[target], outcome=Outcome.CANCELLED, force=force
            )
            if workload.state != State.FINISHED:
                say(f"{target} told to stop")
            elif workload.outcome == Outcome.CANCELLED:
                say(f"{target} cancelled")
            else:
                say(f"{target} had already finished as {workload.outcome}")

        for_each(uids, lambda target: arrays.or_array(client, target, end))


def _cancel_array(client: "Client", target: Target, uid: str | None, force: bool) -> None:
    array = client.get_array(target.name, namespace=target.namespace)
    if array.outcome is not None:
        say(f"{target} had already finished as {array.outcome}")
        return
    array = client.cancel_array(target.name, namespace=target.namespace, uid=uid or array.uid)
    now = arrays.after_cancelling(client, target, force=force) or array
    say(f"{target} {'cancelled' if now['outcome'] else 'is being cancelled'} ({pipelines.counts(now)})")
