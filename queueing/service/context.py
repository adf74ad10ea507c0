"""What every use case works with."""

from collections.abc import Callable, Iterable
from typing import Protocol, TypeVar

from queueing.model.lifecycle.journal import Journal
from queueing.store.database import Database, Transaction

T = TypeVar("T")


class Nudges(Protocol):
    """Hints to the workers, sent after a commit. They may be lost: the sweep finds the same work a moment later."""

    def groups(self, names: Iterable[str]) -> None: ...

    def hooks(self) -> None: ...


class Service:
    def __init__(self, database: Database, nudges: Nudges) -> None:
        self.database = database
        self.nudges = nudges
        self.passed_over: dict[str, set[int]] = {}
        """By domain, the locked workloads that this process's last pass left out. The next need not wait for them."""
        self.failed_timers: dict[int, float] = {}
        """By workload, when this process next tries the timer that raised an error, by the monotonic clock."""
        self.failed_leases: dict[int, float] = {}
        """The same for expired leases."""

    def workload_transaction(self, work: Callable[[Transaction, Journal], T], numbers: int = 0) -> T:
        """One transaction that changes workloads. The work saves its journal; this tells the workers."""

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
