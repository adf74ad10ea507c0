"""A configuration object, validated and in its stored form."""

from typing import Any, NamedTuple

from msgspec import Struct


class Key(NamedTuple):
    kind: str
    namespace: str
    """Empty for kinds that have none."""
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


CONFIGURATION = Key("Configuration", "", "default")


class Manifest(Struct, frozen=True):
    key: Key
    body: dict[str, Any]
    """The whole manifest in its newest version, with defaults filled in, canonical quantities and no status."""
