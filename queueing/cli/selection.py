"""Which objects of a kind a command means, when it names none."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from queueing.cli import cells
from queueing.cli.cells import Item
from queueing.cli.exits import Usage
from queueing.cli.kinds import WORKLOADS, Kind

if TYPE_CHECKING:
    from queueing.client import Client
    from queueing.model.matching import Requirement


@dataclass(frozen=True)
class Selection:
    namespace: str | None
    """None for all of them."""
    selector: str | None = None
    state: str | None = None
    queue: str | None = None
    cluster_queue: str | None = None

    @property
    def filters(self) -> bool:
        return any((self.selector, self.state, self.queue, self.cluster_queue))

    def check(self, kinds: Sequence[Kind]) -> None:
        """Refuses flags that would be ignored. No kinds means that the objects were named."""
        if (self.state or self.queue or self.cluster_queue) and list(kinds) != [WORKLOADS]:
            raise Usage("--queue, --cluster-queue and --state only filter a list of workloads.")
        if self.selector and not kinds:
            raise Usage("Give names or --selector, not both.")
        if self.namespace is None and not kinds:
            raise Usage("A name needs its --namespace, not --all-namespaces.")

    def scope(self, kind: Kind) -> str | None:
        return self.namespace if kind.namespaced else None

    def items(self, client: "Client", kind: Kind) -> Iterator[Item]:
        if kind is not WORKLOADS:
            return filter(self.matches, client.list_objects(kind.plural, namespace=self.scope(kind)))
        return client.list_workloads(
            namespace=self.namespace,
            queue=self.queue,
            cluster_queue=self.cluster_queue,
            state=self.state,
            label_selector=self.selector,
        )

    def matches(self, item: Item) -> bool:
        wanted = {"state": self.state, "queue": self.queue, "clusterQueue": self.cluster_queue}
        return all(item[field] == value for field, value in wanted.items() if value) and all(
            requirement.matches(cells.labels(item)) for requirement in self._requirements
        )

    def nothing_found(self, kind: Kind) -> str:
        where = f" in namespace {self.namespace}" if self.scope(kind) else ""
        return f"No {'matching ' if self.filters else ''}{kind.plural} found{where}."

    @cached_property
    def _requirements(self) -> tuple["Requirement", ...]:
        if not self.selector:
            return ()
        from queueing.model.reading import read_label_selector

        return read_label_selector(self.selector)
