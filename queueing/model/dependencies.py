"""A dependency: a workload, its *dependant*, waits until another workload or an array has ended in some way."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from queueing.model.states import Outcome

MAX_DEPENDENCIES = 10_000
SHOWN_DEPENDENCIES = 100
"""A workload shows only so many, because lists read workloads by the thousand."""
_GROUP_PREFIX = "follow-ups/"


class Wanted(StrEnum):
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"
    ANY = "Any"

    def is_met_by(self, outcome: Outcome) -> bool:
        return self is Wanted.ANY or self.value == outcome.value


class After(Struct, frozen=True):
    """A dependency as it is submitted."""

    name: str
    outcome: Wanted = Wanted.SUCCEEDED
    elementwise: bool = False
    """Each element of the dependant array waits only for the element of the named array that has its index."""


class Dependency(Struct, frozen=True):
    """A dependency as it stands."""

    name: str
    wanted: Wanted
    ended_as: Outcome | None

    @property
    def state(self) -> Literal["Waiting", "Met", "NotMet"]:
        return "Waiting" if self.ended_as is None else "Met" if self.wanted.is_met_by(self.ended_as) else "NotMet"

    @property
    def cause(self) -> str:
        """Says why it can no longer be met."""
        ending = {Outcome.SUCCEEDED: "succeeded", Outcome.FAILED: "failed", Outcome.CANCELLED: "was cancelled"}
        assert self.ended_as is not None
        needed = "fail" if self.wanted is Wanted.FAILED else "succeed"
        return f"it needed {self.name} to {needed}, and that {ending[self.ended_as]}"


class Ending(Struct, frozen=True):
    """Tells a workload's array and its dependants that it has ended or, without an outcome, that it is to run again."""

    namespace: str
    workload_id: int
    array_id: int | None
    array_index: int | None
    outcome: Outcome | None


def follow_up_group(namespace: str) -> str:
    """Names a namespace's follow-ups as a scheduling group, so that workers are nudged about them alike."""
    return _GROUP_PREFIX + namespace


def namespace_of_follow_ups(group: str) -> str | None:
    return group.removeprefix(_GROUP_PREFIX) if group.startswith(_GROUP_PREFIX) else None
