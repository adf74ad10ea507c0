"""Lets an array's name stand where a workload's does. No workload and array of one namespace share a name."""

from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

from queueing.cli.kinds import ARRAYS, WORKLOADS
from queueing.cli.output.cells import Item
from queueing.cli.targets import Selection, Target
from queueing.model.arrays import ARRAY_LABEL
from queueing.model.errors import Forbidden, NotFound
from queueing.model.states import Outcome, State

if TYPE_CHECKING:
    from queueing.client import Client, Workload

T = TypeVar("T")

_SETTLE_SECONDS = 10


def or_array(client: "Client", target: Target, action: Callable[[Target], T]) -> T:
    """Applies `action` to the target, or to the array of that name if there is no such workload."""
    try:
        return action(target)
    except NotFound as no_workload:
        if target.kind is not WORKLOADS:
            raise
        try:
            (array := target._replace(kind=ARRAYS)).fetch(client)
        except (NotFound, Forbidden):
            raise no_workload from None
    return action(array)


def resolve(client: "Client", target: Target) -> tuple[Target, Item]:
    """Returns the target with the kind that it turns out to have, and the object."""
    return or_array(client, target, lambda found: (found, found.fetch(client)))


def elements(client: "Client", array: Target, states: Sequence[str] | None = None) -> Iterator["Workload"]:
    """Yields the elements in order of index."""
    return client.list_workloads(namespace=array.namespace, label_selector=f"{ARRAY_LABEL}={array.name}", state=states)


def first_elements(client: "Client", array: Target, states: Sequence[str] | None, limit: int) -> list["Workload"]:
    selector = f"{ARRAY_LABEL}={array.name}"
    return client.workload_page(namespace=array.namespace, label_selector=selector, state=states, limit=limit).items


def after_cancelling(client: "Client", array: Target, *, force: bool) -> Item | None:
    """Returns the array once the workers have acted, or None if it is gone. `force` ends its grace periods.

    So a script can submit the same name right after a deletion. A very large array is not waited for to the end.
    """
    client.settled(namespace=array.namespace, timeout=_SETTLE_SECONDS)
    if force:
        for each in elements(client, array, [State.ADMITTED, State.EVICTING]):
            with suppress(NotFound):
                client.finish(each.name, namespace=each.namespace, uid=each.uid, outcome=Outcome.CANCELLED, force=True)
        client.settled(namespace=array.namespace, timeout=_SETTLE_SECONDS)
    with suppress(NotFound):
        return array.fetch(client)
    return None


def covered_by(client: "Client", selection: Selection) -> list[Item]:
    """Returns the arrays whose elements a selection of workloads takes all together."""
    return [] if selection.selector or selection.states else list(selection.items(client, ARRAYS))


def without_elements(selection: Selection, arrays: Collection[Target]) -> Selection:
    """Leaves out the elements of the arrays that `covered_by` gave, which are dealt with as wholes."""
    return replace(selection, selector=f"!{ARRAY_LABEL}") if arrays else selection
