"""Works out which objects a command acts on.

A `Target` is one named object: `KIND NAME`, `KIND/NAME` or `KIND/NAMESPACE/NAME`. A `Selection` holds the filters that
choose objects when none is named.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, Self

from queueing.cli.exits import Usage
from queueing.cli.kinds import ARRAYS, KINDS, NAMED_KINDS, WORKLOADS, Kind, find_kind
from queueing.cli.output import cells
from queueing.cli.output.cells import Item

if TYPE_CHECKING:
    from queueing.client import Client
    from queueing.model.matching import Requirement


class Target(NamedTuple):
    kind: Kind
    namespace: str
    name: str

    @classmethod
    def of(cls, kind: Kind, item: Item) -> "Target":
        return cls(kind, *cells.identity(item))

    @property
    def scope(self) -> str | None:
        return self.namespace if self.kind.namespaced else None

    def fetch(self, client: "Client") -> Item:
        if self.kind is WORKLOADS:
            return client.get_workload(self.name, namespace=self.namespace)
        if self.kind is ARRAYS:
            return client.get_array(self.name, namespace=self.namespace)
        return client.get_object(self.kind.plural, self.name, namespace=self.scope)

    def __str__(self) -> str:
        return "/".join(filter(None, (self.kind.singular, self.scope, self.name)))


def kind_named(text: str, among: Sequence[Kind] = NAMED_KINDS) -> Kind:
    if (kind := find_kind(text)) is None or kind not in among:
        raise Usage(f"{text!r} is not one of {', '.join(each.plural for each in among)}.")
    return kind


def whole_kinds(words: Sequence[str]) -> list[Kind]:
    """Returns the kinds that `cq`, `cq,lq` or `all` name, or no kinds if the words name single objects."""
    if len(words) > 1 or "/" in words[0]:
        return []
    return list(KINDS) if words[0] == "all" else [kind_named(word) for word in words[0].split(",")]


def targets(
    words: Sequence[str], namespace: str, *, among: Sequence[Kind] = NAMED_KINDS, implied: Kind | None = None
) -> list[Target]:
    """Parses the objects that the words name. A bare name has the kind in the first word, or else `implied`."""
    first, *rest = words
    if rest and "/" not in first and (implied is None or find_kind(first)):
        implied, words = kind_named(first, among), rest
    return list(dict.fromkeys(_target(word, namespace, among, implied) for word in words))


def workloads(words: Sequence[str], namespace: str) -> list[Target]:
    return targets(words, namespace, among=[WORKLOADS], implied=WORKLOADS)


def workloads_or_arrays(words: Sequence[str], namespace: str) -> list[Target]:
    """A bare name is taken for a workload's. `arrays.or_array` finds out if it is an array's."""
    return targets(words, namespace, among=[WORKLOADS, ARRAYS], implied=WORKLOADS)


def one_workload(words: Sequence[str], namespace: str, *, or_array: bool = False) -> Target:
    target, *others = (workloads_or_arrays if or_array else workloads)(words, namespace)
    if others:
        raise Usage("Name one workload.")
    return target


def _target(word: str, namespace: str, among: Sequence[Kind], implied: Kind | None) -> Target:
    match word.split("/"):
        case [name] if implied:
            return Target(implied, namespace, name)
        case [name]:
            raise Usage(f"Say which kind {name!r} is, as in workload/NAME.")
        case [kind, name]:
            return Target(kind_named(kind, among), namespace, name)
        case [kind, its_namespace, name] if kind_named(kind, among).namespaced:
            return Target(kind_named(kind), its_namespace, name)
    raise Usage(f"{word!r} should look like KIND/NAME or, for a kind that has namespaces, KIND/NAMESPACE/NAME.")


@dataclass(frozen=True)
class Selection:
    namespace: str | None
    """None selects every namespace."""
    selector: str | None = None
    states: Sequence[str] | None = None
    """A workload must have one of these states or outcomes."""
    queue: str | None = None
    cluster_queue: str | None = None
    owner: str | None = None
    mine: bool = False
    """`resolved` replaces this with the token's name as `owner`."""

    @property
    def filters(self) -> bool:
        return bool(self.selector) or self._filters_workloads

    @property
    def _filters_workloads(self) -> bool:
        return any((self.states, self.queue, self.cluster_queue, self.owner, self.mine))

    def check(self, kinds: Sequence[Kind], all_owners: bool = False) -> None:
        """Refuses flags that would be ignored. `kinds` is empty when the objects were named."""
        if self._filters_workloads and list(kinds) not in ([WORKLOADS], [ARRAYS]):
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
        """Limits the selection to a submitter's own workloads, unless it asks for those of others."""
        own = None if all_owners else bulk_owner(client)
        if own and self.owner not in (None, own):
            raise Usage(f"To change the workloads of {self.owner}, add --all-owners.")
        return replace(self, owner=own, mine=False) if own else self.resolved(client)

    def scope(self, kind: Kind) -> str | None:
        return self.namespace if kind.namespaced else None

    def items(self, client: "Client", kind: Kind) -> Iterator[Item]:
        if kind is ARRAYS:
            return filter(self.matches, client.list_arrays(namespace=self.namespace, owner=self.owner))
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
    """Returns the owner whose workloads a bulk change is limited to by default, or None for an admin."""
    token = client.whoami()
    return None if token.role == "admin" else token.name
