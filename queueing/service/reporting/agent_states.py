"""The state of each agent, for the metrics and the doctor."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from queueing.model.config.catalog import Catalog

READY, CORDONED, SILENT = STATES = ("Ready", "Cordoned", "Silent")


class AgentState(NamedTuple):
    node: str
    cordoned: bool
    silent_since: datetime | None
    limits_enforced: bool

    @property
    def state(self) -> str:
        """A cordoned node counts as that even when it is silent, since an admin has taken it out of use."""
        return CORDONED if self.cordoned else SILENT if self.silent_since else READY


def of(catalog: Catalog) -> list[AgentState]:
    found = []
    for name, machine in catalog.fleet.machines.items():
        if machine.agent and (status := catalog.fleet.statuses.get(name)):
            enforced = msgspec.json.decode(status.json).get("agent", {}).get("limitsEnforced", False)
            found.append(AgentState(name, machine.cordoned, status.silent_since, enforced))
    return sorted(found, key=lambda each: each.node)
