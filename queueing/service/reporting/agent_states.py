"""The state of each agent, for the metrics and the doctor."""

from datetime import datetime
from typing import NamedTuple

import msgspec

from queueing.model.config.catalog import Catalog

READY, CORDONED, SILENT, NOT_READY = STATES = ("Ready", "Cordoned", "Silent", "NotReady")


class AgentState(NamedTuple):
    node: str
    cordoned: bool
    silent_since: datetime | None
    limits_enforced: bool
    problem: str | None

    @property
    def state(self) -> str:
        """A cordoned node counts as that even when it is silent, since an admin has taken it out of use."""
        return CORDONED if self.cordoned else SILENT if self.silent_since else NOT_READY if self.problem else READY


def of(catalog: Catalog) -> list[AgentState]:
    found = []
    for name, machine in catalog.fleet.machines.items():
        if machine.agent and (status := catalog.fleet.statuses.get(name)):
            enforced = msgspec.json.decode(status.json).get("agent", {}).get("limitsEnforced", False)
            found.append(AgentState(name, machine.cordoned, status.silent_since, enforced, status.problem))
    return sorted(found, key=lambda each: each.node)
