"""Which objects of a kind a command means, when it names none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

from queueing.cli.exits import Usage
from queueing.cli.kinds import WORKLOADS, Kind
from queueing.cli.output import cells
from queueing.cli.output.cells import Item

if TYPE_CHECKING:
    from queueing.client import Client
    from queueing.model.matching import Requirement


@dataclass(frozen=True)
class Selection:
    namespace: str | None
    """None for all of them."""
    selector: str | None = None
    states: Sequence[str] | None = None
    """States or outcomes, of which a workload must have one."""
    queue: str | None = None
    cluster_queue: str | None = None
    owner: str | None = None
    mine: bool = False
    """`resolved` turns it into an owner."""

    @property
    def filters(self) -> bool:
        return bool(self.selector) or self._filters_workloads

    @property
    def _filters_workloads(self) -> bool:
        return any((self.states, self.queue, self.cluster_queue, self.owner, self.mine))

    def check(self, kinds: Sequence[Kind], all_owners: bool = False) -> None:
        """Refuses flags that would be ignored. No kinds means that the objects were named."""
        if self._filters_workloads and list(kinds) != [WORKLOADS]:
            raise Usage("--queue, --cluster-queue, --state, --owner and --mine only filter a list of workloads.")
        if self.mine and (self.owner or all_owners):
            raise Usage("--mine goes with neither --owner nor --all-owners.")
        if self.selector and not kinds:
            raise Usage("Give names or --selector, not both.")
        if self.namespace is None and not kinds:
            raise Usage("A name needs its --namespace, not --all-namespaces.")

    def resolved(self, client: "Client") -> Self:
        return replace(self, owner=client.whoami().name, mine=False) if self.mine else self

    def for_bulk_change(self, client: "Client", all_owners: bool) -> Self:
        """A submitter changes only its own workloads, unless it asks for those of others."""
        own = None if all_owners else bulk_owner(client)
        if own and self.owner not in (None, own):
            raise Usage(f"To change the workloads of {self.owner}, add --all-owners.")
        return replace(self, owner=own, mine=False) if own else self.resolved(client)

    def scope(self, kind: Kind) -> str | None:
        return self.namespace if kind.namespaced else None

    def items(self, client: "Client", kind: Kind) -> Iterator[Item]:
        if kind is not WORKLOADS:
            return filter(self.matches, client.list_objects(kind.plural, namespace=self.scope(kind)))
        return client.list_workloads(
            namespace=self.namespace,
            queue=self.queue,
            cluster_queue=self.cluster_queue,
            state=self.states,
            owner=self.owner,
            label_selector=self.selector,
        )

    def matches(self, item: Item) -> bool:
        wanted = {"queue": self.queue, "clusterQueue": self.cluster_queue, "owner": self.owner}
        return (
            all(item[field] == value for field, value in wanted.items() if value)
            and (not self.states or item["state"] in self.states or item["outcome"] in self.states)
            and all(requirement.matches(cells.labels(item)) for requirement in self._requirements)
        )

    def nothing_found(self, kind: Kind) -> str:
        whose = f" of {self.owner}" if self.owner else ""
        where = f" in namespace {self.namespace}" if self.scope(kind) else ""
        return f"No {'matching ' if self.filters else ''}{kind.plural}{whose} found{where}."

    @cached_property
    def _requirements(self) -> tuple["Requirement", ...]:
        if not self.selector:
            return ()
        from queueing.manifests import read_label_selector

        return read_label_selector(self.selector)


def bulk_owner(client: "Client") -> str | None:
    """The owner to whose workloads a command about many keeps by default. None for an admin."""
    token = client.whoami()
    return None if token.role == "admin" else token.name
