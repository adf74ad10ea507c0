"""A plan says how a head could start: with which flavors and pod counts, and after which victims."""

from collections.abc import Callable, Mapping, Sequence
from datetime import datetime

from msgspec import Struct

from queueing.model.amounts import Amounts, Pair
from queueing.model.visibility import Visibility
from queueing.model.workload import Assignment
from queueing.scheduling.explain.blockers import Blocker
from queueing.scheduling.preemption.candidates import Victim
from queueing.scheduling.queues.shapes import PendingVariant
from queueing.scheduling.quota.tree import QuotaNode

FlavorCursors = Mapping[tuple[str, int], int]
"""By pod set and resource group, the index of the flavor at which the next round's scan starts."""


class Refusal(Struct, frozen=True):
    """A constraint's reason why a head may not start."""

    describe: Callable[[Visibility], Blocker]
    """Words the refusal for one caller. Only explanations call it."""
    retry_at: datetime | None = None
    """When time alone may lift it. The scheduler then tries the head again."""
    is_permanent: bool = False
    """No wait will lift it."""
    leaves_line: bool = False
    """It binds only the head's namespace or array, so it must not block a StrictFIFO queue that others share."""
    withholds_quota: bool = False
    """It keeps free quota for another workload, so explanations omit it where the quota is short anyway."""
    victims_may_help: bool = False


class Plan(Struct):
    head: PendingVariant
    queue: QuotaNode
    assignment: Assignment = {}
    demand: Amounts = {}
    height: int = 0
    """How far up the quota tree it borrows. 0 means that it does not borrow."""
    contested: list[Pair] = []
    """The flavors and resources of which too little is free."""
    victims: list[Victim] = []
    cursors: dict[tuple[str, int], int] = {}
    no_fit: bool = False
    is_on_nodes: bool = False
    """Its pods need nodes. They are chosen when the plan is confirmed, since earlier plans may take them."""
    needs_own_shape: bool = False
    """Other pods' anti-affinity refused it. That depends on its labels, which the rest of its shape may not share."""
    has_spared: bool = False
    """The victim search skipped holders that are within their minimum runtime."""
    is_early: bool = False
    """Some victims are within their minimum runtime. The head claims their quota, and evicts nobody yet."""
    starts_by: datetime | None = None
    """When its victims will have left, if a constraint has planned for that time."""
    refusals: Sequence[Refusal] = ()
    """Why constraints refused flavors that it tried."""

    @property
    def viable(self) -> bool:
        return not self.no_fit and (not self.contested or bool(self.victims))

    @property
    def pods(self) -> int:
        return sum(each.count for each in self.assignment.values())

    @property
    def needs(self) -> Amounts:
        """The demand without its zeros."""
        return {each: amount for each, amount in self.demand.items() if amount}

    @property
    def placed(self) -> Assignment:
        """The assignment if its pods go on nodes, and otherwise nothing."""
        return self.assignment if self.is_on_nodes else {}
