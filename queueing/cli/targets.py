"""What a command's words name: `KIND NAME...`, `KIND/NAME...` or `KIND/NAMESPACE/NAME...`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, NamedTuple

from queueing.cli.exits import Usage
from queueing.cli.kinds import KINDS, WORKLOADS, Kind, find_kind
from queueing.cli.output import cells
from queueing.cli.output.cells import Item

if TYPE_CHECKING:
    from queueing.client import Client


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
        return client.get_object(self.kind.plural, self.name, namespace=self.scope)

    def __str__(self) -> str:
        return "/".join(filter(None, (self.kind.singular, self.scope, self.name)))


def kind_named(text: str, among: Sequence[Kind] = KINDS) -> Kind:
    if (kind := find_kind(text)) is None or kind not in among:
        raise Usage(f"{text!r} is not one of {', '.join(each.plural for each in among)}.")
    return kind


def whole_kinds(words: Sequence[str]) -> list[Kind]:
    """The kinds, if the words name no single object: `cq`, `cq,lq` or `all`."""
    if len(words) > 1 or "/" in words[0]:
        return []
    return list(KINDS) if words[0] == "all" else [kind_named(word) for word in words[0].split(",")]


def targets(
    words: Sequence[str], namespace: str, *, among: Sequence[Kind] = KINDS, implied: Kind | None = None
) -> list[Target]:
    """A bare name is of the kind that the first word gives, or else of the implied one."""
    first, *rest = words
    if rest and "/" not in first and (implied is None or find_kind(first)):
        implied, words = kind_named(first, among), rest
    return list(dict.fromkeys(_target(word, namespace, among, implied) for word in words))


def workloads(words: Sequence[str], namespace: str) -> list[Target]:
    return targets(words, namespace, among=[WORKLOADS], implied=WORKLOADS)


def one_workload(words: Sequence[str], namespace: str) -> Target:
    target, *others = workloads(words, namespace)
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
