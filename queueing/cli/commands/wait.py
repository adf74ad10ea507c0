"""`queueing wait` blocks until workloads reach a state, and tells by its exit code whether they did."""

import time
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import targets
from queueing.cli.connection import connect, retry_outages
from queueing.cli.exits import Code
from queueing.cli.options import Namespace, Workloads, deadline_after
from queueing.cli.output import cells
from queueing.cli.output.cells import Item
from queueing.cli.output.terminal import complain, say
from queueing.cli.targets import Target
from queueing.model.states import Outcome, State

if TYPE_CHECKING:
    from queueing.client import Client

_GOALS = (*State, Outcome.SUCCEEDED)
_ENDS = (State.FINISHED, State.INACTIVE)


def wait(
    words: Workloads,
    goal: Annotated[
        str,
        typer.Option("--for", metavar="STATE", autocompletion=lambda: list(_GOALS), help=f"{', '.join(_GOALS)}."),
    ] = State.ADMITTED.value,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", show_default="none", help="For all together, as 30s or 10m.")
    ] = None,
    namespace: Namespace = "default",
) -> None:
    """Wait until workloads reach a state.

    Exits with 4 if one becomes Finished or Inactive instead, and with 124 when time is up.
    """
    chosen, goal = targets.workloads(words, namespace), _goal(goal)
    deadline = deadline_after(timeout)
    with connect() as client:
        for target in chosen:
            workload = _wait(client, target, goal, deadline)
            if _has_reached(workload, goal):
                say(f"{target} is {cells.state_with_cause(workload)}")
            elif workload["state"] in _ENDS:
                complain(f"{target} is {cells.state_with_cause(workload)}, not {goal}.")
                raise typer.Exit(Code.ENDED_OTHERWISE)
            else:
                complain(f"{target} is still {workload['state']} after {timeout}, not {goal}.")
                raise typer.Exit(Code.TIMED_OUT)


def _goal(text: str) -> str:
    word = text.lower().removeprefix("condition=").removeprefix("state=")
    if (goal := next((each for each in _GOALS if each.lower() == word), None)) is None:
        raise typer.BadParameter(f"{text!r} is not one of {', '.join(_GOALS)}.", param_hint="--for")
    return goal


def _has_reached(workload: Item, goal: str) -> bool:
    # A workload without admission checks goes straight to Admitted, so it is never seen as QuotaReserved.
    passed = goal == State.QUOTA_RESERVED and workload["state"] == State.ADMITTED
    return passed or goal in (workload["state"], workload["outcome"])


def _wait(client: "Client", target: Target, goal: str, deadline: float) -> Item:
    state = State.FINISHED if goal == Outcome.SUCCEEDED else goal
    longest = 1 if goal == State.QUOTA_RESERVED else 30

    def poll() -> Item:
        left = max(0, min(deadline - time.monotonic(), longest))
        return client.get_workload(target.name, namespace=target.namespace, wait_for=state, timeout=left)

    workload = target.fetch(client)
    while not _has_reached(workload, goal) and workload["state"] not in _ENDS and time.monotonic() < deadline:
        workload = retry_outages(poll, deadline)
    return workload
