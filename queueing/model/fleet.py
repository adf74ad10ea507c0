"""The registered nodes. There may be thousands, so each is compiled once, and carried from catalog to catalog."""

from collections.abc import Mapping
from typing import Any

from queueing.model import compiling
from queueing.model.rules import Machine


class Fleet:
    def __init__(self, machines: Mapping[str, Machine]) -> None:
        self.machines = machines

    def changed(self, bodies: Mapping[str, Mapping[str, Any] | None]) -> "Fleet":
        """None deletes."""
        if not bodies:
            return self
        kept = {name: machine for name, machine in self.machines.items() if name not in bodies}
        return Fleet(kept | {name: compiling.machine(name, body) for name, body in bodies.items() if body})
