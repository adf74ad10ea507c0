"""One configuration object: its key, the JSON that is stored for it, and the rules that it stands for."""

from typing import Any, NamedTuple

import msgspec
from msgspec import Struct

from queueing.model.config.rules import NodeStatus, Rules

Body = dict[str, Any]
"""A manifest, or a part of one, as the API shows it."""


class Key(NamedTuple):
    kind: str
    namespace: str
    """It is empty for kinds that have none."""
    name: str

    def __str__(self) -> str:
        return f"{self.kind} {self.namespace}/{self.name}" if self.namespace else f"{self.kind} {self.name}"


CONFIGURATION = Key("Configuration", "", "default")


class Manifest(Struct, frozen=True):
    key: Key
    json: str
    """The stored form: the newest version, with defaults filled in, canonical quantities and no status."""
    rules: Rules
    status: NodeStatus | None = None
    """Only a Node has one, and it is stored apart from the rest."""
    has_ended: bool = False
    """A worker sets it for a MaintenanceWindow soon after its end, since a catalog does not know the time."""

    @property
    def body(self) -> Body:
        """The whole manifest as JSON values, for showing or editing it. Decisions read `rules` instead."""
        body: Body = msgspec.json.decode(self.json)
        return body | {"status": msgspec.json.decode(self.status.json)} if self.status else body

    def has_same_configuration(self, other: "Manifest") -> bool:
        """Compares all but the status. The order of fields does not count."""
        return self.json == other.json or msgspec.json.decode(self.json) == msgspec.json.decode(other.json)
