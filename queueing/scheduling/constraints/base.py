"""The interface of a constraint: a rule besides quota that says whether a head may start, what it takes, and why not.

To add a rule, subclass `Constraint` in a file of its own and list it in `registry`. Most rules need only `check`,
which returns a `Refusal` in the rule's own words, and `take`. Every other method has a default that does nothing.
A rule with a manifest or stored state of its own also needs those, in `manifests` and `store`.

A refusal parks the head's whole shape, so it must depend only on what the workloads of a shape have in common. The
shape is tried again when its cohort tree releases quota, when `helped_by` names its queue, when the configuration
changes, or at the refusal's `retry_at`.
"""

from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import AbstractContextManager, nullcontext
from datetime import datetime

from msgspec import Struct

from queueing.model.amounts import Amounts, Pair
from queueing.model.lifecycle.journal import Journal
from queueing.model.workload import Assignment, Workload
from queueing.scheduling.explain.blockers import Blocker
from queueing.scheduling.flavors.assignment import FlavorRequest
from queueing.scheduling.group_state import GroupState
from queueing.scheduling.holders import Holder
from queueing.scheduling.plan import Plan, Refusal
from queueing.scheduling.preemption.claims import Claim
from queueing.scheduling.queues.shapes import PendingVariant, Prefilter
from queueing.scheduling.snapshot import Decisions, ShapeSummary


class Promise(Struct, frozen=True):
    """What is kept for a waiting workload that goes before the head. Each constraint leaves its own part of it free."""

    workload: Workload
    demand: Amounts
    only_borrowers: bool
    """It binds the head only where the head would borrow."""
    placed: Assignment
    """The nodes that are kept, if any."""
    outgoing: Mapping[int, Holder]
    """By reservation, the holders that will have left those nodes by then."""


class Wait(Struct, frozen=True):
    """What a rule's own clock means for a head that was turned down, whichever flavors and nodes that tried."""

    retry_at: datetime
    lets_others_pass: bool
    """If the head could not start even with nothing running, it does not block a StrictFIFO queue."""


class ReservationTime(Struct, frozen=True):
    workload: Workload
    at: datetime | None
    seconds_left: float
    """Unlike `at`, it is also known when the forecast could not look far enough."""


class Constraint:
    """One rule, for the length of one pass or one explanation."""

    def __init__(self, group: GroupState, earlier: Sequence["Constraint"] = ()) -> None:
        """`earlier` holds the constraints that the registry lists before this one."""
        self.group = group

    @staticmethod
    def is_needed(group: GroupState) -> bool:
        """Whether the rule can apply in this group. If not, the pass does not create it."""
        return True

    # May this start?

    def check(self, head: PendingVariant, demand: Amounts, promises: Sequence[Promise]) -> Refusal | None:
        """Refuses a demand that quota would allow. It is asked for each flavor tried, and again before the grant."""
        return None

    def assign(self, request: FlavorRequest, promises: Sequence[Promise]) -> Plan | None:
        """Takes over flavor assignment, for a rule that needs victims of its own. The first plan returned is used."""
        return None

    def allow_for_victims(self, plan: Plan, plan_again: Callable[[], Plan]) -> Plan:
        """Revises a plan that has victims, for a rule whose answer may change while those leave."""
        return plan

    def confirm(self, plan: Plan, promises: Sequence[Promise]) -> bool:
        """Completes a plan just before it is carried out. If it returns False, the next round plans the head again."""
        return True

    def forbids_preemption(self, head: PendingVariant) -> tuple[str, str] | None:
        """Returns a reason and a message if the head may take no victims."""
        return None

    def when_idle(self) -> "Constraint":
        """Returns the rule as it would apply if nothing were running."""
        return self

    # What does it take?

    def take(self, plan: Plan, has_preempted: bool) -> None:
        """Counts a grant at once, so that the later heads of the same round see it."""

    def track(self, workload: Workload) -> None:
        """Notes a workload that the pass began with, or has changed."""

    def give_back(self, journal: Journal) -> None:
        """Takes from the journal what the pass's own transitions have released."""

    def invalidate(self) -> None:
        """Notes that holders have released quota, or have been chosen as victims."""

    def refresh(self) -> bool:
        """Runs before each round. Returns True if parked work must be tried again."""
        return False

    def recheck(self, max_changes: int) -> Iterable[Workload]:
        """Deals with running work that may no longer meet the rule, and yields each. The pass may stop it early."""
        return ()

    def save(self, decisions: Decisions) -> None:
        """Adds what must outlast the pass."""

    @property
    def effort(self) -> float:
        """The work done so far, counted in plans. It counts towards the pass's bound."""
        return 0

    # What does it keep for work that waits?

    def promises(self, head: PendingVariant) -> Iterable[Promise]:
        """Returns what this rule has promised to workloads that go before the head."""
        return ()

    def can_keep(self, claim: Claim) -> bool:
        """Whether the preemptor could start beside the claims that are kept, once those that it awaits have left."""
        return True

    def kept_from_owner(self, claim: Claim) -> AbstractContextManager[None]:
        """Returns a context in which a withdrawn claim keeps what only a higher priority may take."""
        return nullcontext()

    def is_in_conflict(self, claim: Claim, workload: Workload, assignment: Assignment) -> bool:
        """Whether a workload that has just taken the claim rules it out, even where there is room for both."""
        return False

    def keep(self, claim: Claim) -> None:
        """Keeps what the preemptor needs from other heads, until `withdraw`."""

    def withdraw(self, claim: Claim) -> None: ...

    def cleared(self, outgoing: Sequence[Holder]) -> AbstractContextManager[None]:
        """Returns a context in which those holders have left, and every claim has all that it needs."""
        return nullcontext()

    def note_waiting(self, head: PendingVariant) -> None:
        """Notes a head that was turned down on every flavor."""

    def reserves_in(self, queue: str) -> bool:
        """Whether this rule, in place of the scheduler, keeps room for the queue's heads that do not fit."""
        return False

    def reservation_times(self) -> Mapping[str, ReservationTime]:
        """Returns, by queue, when the head that the rule keeps room for will start, as of the last `refresh`."""
        return {}

    def prefilter(self, queue: str, first: ShapeSummary | None) -> Prefilter | None:
        """Returns the prefilter of a queue that it reserves in. See `PassState.prefilter`."""
        return None

    # Whom is it worth trying again?

    def wait_of(self, head: PendingVariant) -> Wait | None:
        return None

    def helped_by(self, pairs: Collection[Pair]) -> Collection[str]:
        """Returns the queues, of any cohort tree, that may gain under this rule when such quota is released."""
        return ()

    def prefilter_on(self, queue: str, pair: Pair, victims: Sequence[Holder] | None) -> Prefilter | None:
        """Returns a filter for the shapes that the rule is sure to refuse on that flavor, for need of that resource.

        `victims` holds all that they might preempt. It is None if there are too many to list.
        """
        return None

    # Why not? A refusal from `check` words itself. Only explanations call these two.

    def why_not(self, head: PendingVariant, assignment: Assignment, promises: Sequence[Promise]) -> Refusal | None:
        """Says why `assign` refuses these flavors and counts. The assignment may cover only some pod sets."""
        return None

    def notes(self, head: PendingVariant) -> Iterable[Blocker]:
        """Says what the rule keeps for a head that does not fit."""
        return ()
