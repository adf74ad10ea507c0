"""A maintenance window: a period in which some nodes or flavors must run nothing."""

from collections.abc import Mapping
from datetime import datetime
from typing import ClassVar, Literal

from msgspec import Struct

from queueing.model.matching import Requirement

Phase = Literal["Scheduled", "Active", "Ended"]


class MaintenanceWindow(Struct, frozen=True):
    kind: ClassVar = "MaintenanceWindow"
    name: str
    start: datetime
    end: datetime
    selector: tuple[Requirement, ...] | None
    """It is None if the window names flavors. An empty one selects every node."""
    flavors: frozenset[str]
    """The catalog adds the flavors that can have no other nodes than those selected."""
    lead_seconds: int | None
    """How long before the start it keeps out work without a time limit. None means that it always does."""

    def selects(self, labels: Mapping[str, str]) -> bool:
        return self.selector is not None and all(each.matches(labels) for each in self.selector)

    def selects_all_with(self, labels: Mapping[str, str]) -> bool:
        """Whether it selects a node that has these labels, whatever others that has."""
        return self.selects(labels) and all(each.key in labels for each in self.selector or ())

    def phase_at(self, now: datetime) -> Phase:
        return "Scheduled" if now < self.start else "Active" if now < self.end else "Ended"
