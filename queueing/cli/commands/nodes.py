"""`queueing cordon`, `uncordon` and `drain` take nodes out of service and put them back."""

import time
from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli.commands import completion
from queueing.cli.connection import connect, retry_outages
from queueing.cli.exits import Code, Usage, for_each, try_each
from queueing.cli.kinds import NODES, WORKLOADS
from queueing.cli.options import Selector, deadline_after
from queueing.cli.output.terminal import complain, say
from queueing.cli.targets import Selection, Target, targets
from queueing.model.errors import NotFound
from queueing.model.states import State

if TYPE_CHECKING:
    from queueing.client import Client, DrainedOccupant

Nodes = Annotated[
    list[str] | None,
    typer.Argument(metavar="[NODE...]", autocompletion=completion.nodes, help="The nodes, unless --selector is given."),
]


def cordon(words: Nodes = None, selector: Selector = None) -> None:
    """Place no more pods on nodes. Those that are there stay."""
    choose = _chooser(words, selector)
    with connect() as client:
        for_each(choose(client), lambda node: _cordon(client, node))


def uncordon(words: Nodes = None, selector: Selector = None) -> None:
    """Let nodes take pods again."""
    choose = _chooser(words, selector)
    with connect() as client:

        def reopen(node: Target) -> None:
            client.uncordon(node.name)
            say(f"{node} uncordoned")

        for_each(choose(client), reopen)


def drain(
    words: Nodes = None,
    selector: Selector = None,
    wait: Annotated[bool, typer.Option("--wait/--no-wait", help="Until the evicted workloads have left.")] = True,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", show_default="none", help="For all together, as 30s or 10m.")
    ] = None,
) -> None:
    """Cordon nodes, and evict the workloads that have pods there.

    Each is given its grace period, and waits in line again. Instances of SystemWorkloads stay. Exits with 124 when
    time is up; the evictions go on.
    """
    choose = _chooser(words, selector)
    deadline = deadline_after(timeout, wait=wait)
    with connect() as client:
        cordoned: list[Target] = []
        leaving: dict[Target, list[DrainedOccupant]] = {}
        # All are cordoned first, so that work evicted from one does not land on the next.
        succeeded = try_each(choose(client), lambda node: cordoned.append(_cordon(client, node)))
        succeeded &= try_each(cordoned, lambda node: leaving.setdefault(node, _evict(client, node)))
        timed_out = False
        for node, occupants in leaving.items():
            staying = [each for each in occupants if not (wait and _await_leaving(client, each, deadline))]
            if not staying:
                say(f"{node} drained")
            elif wait:
                timed_out = True
                complain(f"{node} still has {', '.join(str(_workload(each)) for each in staying)} after {timeout}.")
            else:
                say(f"{node} is being drained")
    if timed_out or not succeeded:
        raise typer.Exit(Code.TIMED_OUT if timed_out else Code.REFUSED)


def _chooser(words: list[str] | None, selector: str | None) -> Callable[["Client"], list[Target]]:
    """Checks the arguments before connecting, and returns a function that finds the nodes."""
    if bool(words) == bool(selector):
        raise Usage("Give the names of nodes, or else a --selector.")
    named = targets(words, "default", among=[NODES], implied=NODES) if words else []
    selection = Selection(None, selector)

    def choose(client: "Client") -> list[Target]:
        # An empty match is an error, because a script may switch the machines off after a success.
        if not (chosen := named or [Target.of(NODES, item) for item in selection.items(client, NODES)]):
            raise NotFound(selection.nothing_found(NODES))
        return chosen

    return choose


def _cordon(client: "Client", node: Target) -> Target:
    client.cordon(node.name)
    say(f"{node} cordoned")
    return node


def _evict(client: "Client", node: Target) -> list["DrainedOccupant"]:
    """Drains the node, and returns the workloads that have yet to leave it."""
    occupants = client.drain(node.name)
    for each in occupants:
        if each.action == "kept":
            say(f"{_workload(each)} stays on {node.name}, as an instance of SystemWorkload {each.system_workload}")
        elif each.action == "leaving":
            say(f"{_workload(each)} is already leaving {node.name}")
        else:
            say(f"{_workload(each)} {'told to leave' if each.state == State.EVICTING else 'evicted from'} {node.name}")
    return [each for each in occupants if each.action != "kept" and each.state == State.EVICTING]


def _await_leaving(client: "Client", occupant: "DrainedOccupant", deadline: float) -> bool:
    """Waits until the workload's attempt has ended. Returns False if the deadline passes first."""

    def is_there() -> bool:
        left = max(0, min(deadline - time.monotonic(), 30))
        workload = client.get_workload(
            occupant.name, namespace=occupant.namespace, wait_for=State.PENDING, attempt=occupant.attempt, timeout=left
        )
        admission = workload.admission
        return workload.uid == occupant.uid and admission is not None and admission.attempt == occupant.attempt

    try:
        while retry_outages(is_there, deadline):
            if time.monotonic() >= deadline:
                return False
    except NotFound:
        pass
    return True


def _workload(occupant: "DrainedOccupant") -> Target:
    return Target.of(WORKLOADS, occupant)
