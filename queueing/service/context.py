"""`Service`, which every use case receives: the database, and a way to tell workers that there is work."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from queueing.model.lifecycle.journal import Journal
from queueing.service.agents.node_pods import NodePods
from queueing.store.database import Database
from queueing.store.transaction import Transaction

T = TypeVar("T")


class Nudges(Protocol):
    """Messages to the workers, sent after a commit. They may be lost: the sweep finds the same work soon after."""

    def groups(self, names: Iterable[str]) -> None: ...

    def hooks(self) -> None: ...


class Service:
    def __init__(self, database: Database, nudges: Nudges) -> None:
        self.database = database
        self.nudges = nudges
        self.passed_over: dict[str, set[int]] = {}
        """By scheduling group, the locked workloads that this process's last pass left out. The next skips the wait."""
        self.dropped_passes: dict[str, tuple[list[int], list[str], int]] = {}
        """By group, the workloads, budgets and size with which to repeat a stale pass, once the group is free again."""
        self.failed_timers: dict[int, float] = {}
        """By workload, when this process retries a timer that raised an error, on the monotonic clock."""
        self.failed_leases: dict[int, float] = {}
        """The same for expired leases."""
        self.node_pods = NodePods()

    def workload_transaction(self, work: Callable[[Transaction, Journal], T], numbers: int = 0) -> T:
        """Runs the work in a transaction with a new journal, which the work must save. Then it nudges the workers."""

        def with_journal(transaction: Transaction) -> tuple[T, Journal]:
            journal = transaction.journal()
            return work(transaction, journal), journal

        result, journal = self.database.workload_transaction(with_journal, numbers)
        self.announce(journal)
        return result

    def announce(self, journal: Journal) -> None:
        self.nudges.groups({journal.catalog.scheduling_group_of(queue) for queue in journal.wakeups} | journal.rollouts)
        if journal.calls:
            self.nudges.hooks()
