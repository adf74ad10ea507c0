"""`queueing wait` blocks until workloads reach a state, and tells by its exit code whether they did."""

import time
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from queueing.cli import arrays, targets
from queueing.cli.connection import connect, retry_outages
from queueing.cli.exits import Code, Usage
from queueing.cli.kinds import ARRAYS
from queueing.cli.options import Namespace, Workloads, deadline_after
from queueing.cli.output import cells, pipelines
from queueing.cli.output.cells import Item
from queueing.cli.output.terminal import complain, say
from queueing.cli.targets import Target
from queueing.model.states import Outcome, State

if TYPE_CHECKING:
    from queueing.client import Client

_GOALS = (*State, Outcome.SUCCEEDED)
_ARRAY_GOALS = (State.ADMITTED, State.FINISHED, Outcome.SUCCEEDED)
_ENDS = (State.FINISHED, State.INACTIVE)


def wait(
    words: Workloads,
    goal: Annotated[
        str | None,
        typer.Option(
            "--for",
            metavar="STATE",
            autocompletion=lambda: list(_GOALS),
            show_default="Admitted, or for an array Succeeded",
            help=f"{', '.join(_GOALS)}.",
        ),
    ] = None,
    timeout: Annotated[
        str | None, typer.Option(metavar="DURATION", show_default="none", help="For all together, as 30s or 10m.")
    ] = None,
    namespace: Namespace = "default",
) -> None:
    """Wait until workloads or arrays reach a state.

    Exits with 4 if one becomes Finished or Inactive instead, and with 124 when time is up. An array has Succeeded when
    all its elements have.
    """
    chosen, goal = targets.workloads_or_arrays(words, namespace), None if goal is None else _goal(goal)
    deadline = deadline_after(timeout)
    with connect() as client:
        for named in chosen:
            target, item = arrays.resolve(client, named)
            wanted = goal or (Outcome.SUCCEEDED if target.kind is ARRAYS else State.ADMITTED)
            if target.kind is ARRAYS and wanted not in _ARRAY_GOALS:
                raise Usage(f"{target} can be waited for until it is {', '.join(_ARRAY_GOALS)}, but not {wanted}.")
            while not (_has_reached(item, wanted) or _has_ended(item)) and time.monotonic() < deadline:
                item = retry_outages(partial(_poll, client, target, wanted, deadline), deadline)
            state = pipelines.state_with_counts(item) if target.kind is ARRAYS else cells.state_with_cause(item)
            if _has_reached(item, wanted):
                say(f"{target} is {state}")
            elif _has_ended(item):
                complain(f"{target} is {state}, not {wanted}.")
                raise typer.Exit(Code.ENDED_OTHERWISE)
            else:
                complain(f"{target} is still {state} after {timeout}, not {wanted}.")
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


def _has_ended(item: Item) -> bool:
    """An array whose remaining elements are all Inactive counts, as an Inactive workload does."""
    if counts := item.get("counts"):
        return item["state"] in _ENDS or bool(counts["inactive"] and not (counts["pending"] or counts["running"]))
    return item["state"] in _ENDS


def _poll(client: "Client", target: Target, goal: str, deadline: float) -> Item:
    left = max(0, deadline - time.monotonic())
    if target.kind is ARRAYS:
        # Only its end wakes the poll, so other changes are found by asking again.
        seconds = min(left, 1 if goal == State.ADMITTED else 5)
        return client.get_array(target.name, namespace=target.namespace, wait_for=State.FINISHED, timeout=seconds)
    state = State.FINISHED if goal == Outcome.SUCCEEDED else goal
    seconds = min(left, 1 if goal == State.QUOTA_RESERVED else 30)
    return client.get_workload(target.name, namespace=target.namespace, wait_for=state, timeout=seconds)
