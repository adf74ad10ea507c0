"""The journal: an in-memory list of all that a transaction's transitions have changed.

It collects changed workloads with their events, wake-ups, leases, webhook calls and ledger entries. The store writes it
in the same transaction, so a change is never stored without its consequences.
"""

from collections.abc import Callable, Container
from datetime import datetime, timedelta

from msgspec import Struct

from queueing.model import notices
from queueing.model.config.budgets import BudgetCharge
from queueing.model.config.catalog import Catalog
from queueing.model.dependencies import Ending
from queueing.model.events import Event, EventType
from queueing.model.ledger import Correction, PastHolding
from queueing.model.node_loads import Loads
from queueing.model.states import Reason
from queueing.model.wakeup import Wakeup
from queueing.model.webhook_calls import HookCall
from queueing.model.workload import Variant, Workload


class Lease(Struct, frozen=True):
    """An attempt is evicted at `expires_at`, unless a heartbeat renews this. `alive_at` is when the last was sent."""

    workload_id: int
    attempt: int
    expires_at: datetime
    alive_at: datetime


class Journal:
    def __init__(self, catalog: Catalog, now: datetime, draw: Callable[[], int], *, is_of_a_pass: bool = False) -> None:
        self.catalog = catalog
        self.now = now
        self.draw = draw
        """Returns the next number of the one sequence that orders submissions, grants and retries."""
        self.is_of_a_pass = is_of_a_pass
        """Then no answer to a request tells of its changes before they are all stored."""
        self.new_admissions: dict[int, tuple[Workload, tuple[str, ...] | None]] = {}
        """By id, the workload and its variant's flavors as they were before. See `lifecycle.new_admissions`."""
        self.grants_without_event: set[int] = set()
        """The reservations that wait for nothing, so that their first event is Admitted."""
        self.actor: str | None = None
        """The name of the token whose request is being handled. A batch sets it anew for each request."""
        self.changed: dict[int, Workload] = {}
        self.deleted: set[int] = set()
        self.dropped_variants: set[tuple[int, str]] = set()
        self.variants_as_read: dict[int, str | None] = {}
        """By workload, its variants as JSON. The store notes them as it reads, to write only those that change."""
        self.events: list[Event] = []
        self.wakeups: dict[str, Wakeup] = {}
        self.leases: dict[int, Lease] = {}
        self.alive_at: dict[int, datetime] = {}
        """By workload, when its runner's last heartbeat was sent. The store fills this in as it reads leases."""
        self.outage_since: datetime | None = None
        """The start of an outage that is under way or has just ended. The store fills it in with `alive_at`."""
        self.calls: list[HookCall] = []
        self.past_holdings: list[PastHolding] = []
        self.corrections: list[Correction] = []
        self.moved: set[int] = set()
        """The workloads that have gained or lost room on nodes."""
        self.vacated: Loads = {}
        """The room that was released on nodes."""
        self.charges: list[BudgetCharge] = []
        self.endings: dict[int, Ending] = {}
        """By workload. Only elements of arrays, and workloads that have dependants, are noted."""
        self.notices: set[str] = set()
        """The topics on which waiting requests are woken after the commit. See `model.notices`."""
        self.rollouts: set[str] = set()
        """The groups of the rollouts and follow-ups that were woken when this journal was saved."""

    def after(self, seconds: float) -> datetime:
        return self.now + timedelta(seconds=seconds)

    def touch(self, workload: Workload) -> None:
        """Marks the workload as changed, so that it is stored."""
        if workload.id not in self.changed:
            workload.version += 1
            self.changed[workload.id] = workload

    def keep_only(self, ids: Container[int]) -> None:
        """Drops the other new workloads, with their events and wake-ups, because they will not be inserted."""
        forgotten = {self.changed.pop(id).uid for id in list(self.changed) if id not in ids}
        if forgotten:
            self.events = [event for event in self.events if event.uid not in forgotten]
            queues = {workload.cluster_queue for workload in self.changed.values()}
            self.wakeups = {queue: wakeup for queue, wakeup in self.wakeups.items() if queue in queues}

    def wake(self, cluster_queue: str, cause: Reason) -> Wakeup:
        """Requests a pass for the queue. Returns its wake-up, to which the caller may add details."""
        if (wakeup := self.wakeups.get(cluster_queue)) is None:
            wakeup = self.wakeups[cluster_queue] = Wakeup(cluster_queue)
        wakeup.causes.add(cause)
        return wakeup

    def renew_lease(self, workload: Workload, alive_at: datetime | None = None) -> None:
        # Agents have no lease for each attempt, since one call of theirs speaks for all their pods.
        if (seconds := workload.terms.lease_seconds) and not workload.runs_on_agents:
            alive_at = max(alive_at or self.now, self.alive_at.get(workload.id, alive_at or self.now))
            self.leases[workload.id] = Lease(workload.id, workload.attempt, self.after(seconds), alive_at)
            self.alive_at[workload.id] = alive_at

    def tell_agents(self, workload: Workload) -> None:
        """Wakes the agents that have a live pod of the workload."""
        if pods := workload.run.pods:
            self.notices.update(map(notices.of_node, pods.live_nodes))

    def record(
        self,
        workload: Workload,
        type: EventType,
        reason: Reason,
        variant: Variant | None = None,
        message: str | None = None,
    ) -> Event:
        """Adds an event, and marks its workload as changed."""
        self.touch(workload)
        if workload.run.is_unannounced:
            self._announce(workload)
        event = Event(
            type=type,
            time=self.now,
            namespace=workload.namespace,
            name=workload.name,
            uid=workload.uid,
            cluster_queue=workload.cluster_queue,
            attempt=workload.attempt,
            reason=reason,
            message=message,
            actor=self.actor,
        )
        if variant is not None:
            event.variant, event.reservation = variant.name, variant.reservation
            event.pod_sets = variant.assignment or None
            if type is not EventType.READY:
                self.tell_agents(workload)
        self.events.append(event)
        return event

    def _announce(self, workload: Workload) -> None:
        workload.run.is_unannounced = False
        event = self.record(workload, EventType.SUBMITTED, Reason.SUBMITTED)
        event.time, event.attempt, event.actor = workload.created_at, 0, workload.owner
