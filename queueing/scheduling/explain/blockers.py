"""The parts of an explanation: the blockers that keep a workload from running, and how messages write amounts."""

from datetime import datetime
from string import ascii_letters

from msgspec import Struct

from queueing.model.quantity import to_quantity
from queueing.schemas.explanations import Blocker, HeldBy, Limit, UsedBy

__all__ = ["Blocker", "Explanation", "HeldBy", "Limit", "UsedBy", "contrasted", "readable", "time_of"]


class Explanation(Struct, frozen=True):
    blockers: list[Blocker]
    hopeless: bool = False
    """True if no wait will get the workload admitted. The blockers that say so then come first."""


def time_of(moment: datetime | None) -> str:
    return moment.strftime("%Y-%m-%dT%H:%M:%SZ") if moment else "an unknown time"


def readable(resource: str, units: int) -> str:
    """Formats an amount for a message, and rounds it if it is long. Fields of a response stay exact."""
    exact = to_quantity(resource, units)
    if resource == "cpu" or units < 2**20 or len(exact.rstrip(ascii_letters)) <= 4:
        return exact
    power = min((units.bit_length() - 1) // 10, 6)
    return f"about {units / 1024**power:.1f}{'KMGTPE'[power - 1]}i"


def contrasted(resource: str, one: int, other: int) -> tuple[str, str]:
    """Formats two amounts for a message. They stay exact where rounding would hide that they differ."""
    rounded = readable(resource, one), readable(resource, other)
    return rounded if rounded[0] != rounded[1] else (to_quantity(resource, one), to_quantity(resource, other))
