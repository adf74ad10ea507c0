"""Speed is guarded by counts, not times: statements sent and rows read must not grow with the backlog."""

from contextlib import contextmanager
from types import SimpleNamespace

import pytest

from queueing.service import changing, submitting
from queueing.store.database import Transaction, driver_of
from tests.support.queues import PREEMPTS, whole_queue
from tests.support.service import finish, submissions

_ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i') AND relname NOT LIKE 'shapes%'
"""


@contextmanager
def counted(service):
    """Rows are those returned by scans of tables and indexes. Shapes are left out: a wake reads each one's outline."""
    service.sql("VACUUM")
    cost = SimpleNamespace(statements=0, rows=0)
    execute = Transaction._execute

    def rows(transaction):
        driver = driver_of(transaction.connection)
        return 0 if driver.autocommit else driver.execute(_ROWS_READ).fetchone()[0]

    def counting(transaction, *arguments):
        before = rows(transaction)
        cursor = execute(transaction, *arguments)
        cost.statements += 1
        cost.rows += rows(transaction) - before
        return cursor

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Transaction, "_execute", counting)
        yield cost


def names(prefix, count):
    return [f"{prefix}-{index}" for index in range(count)]


def turnover(service, finishing, next_in_line):
    service.settle()
    with counted(service) as cost:
        service.change(finishing, finish)
        service.settle()
    assert service.states(next_in_line) == ["Admitted"]
    assert cost.rows > 0
    return cost


def add_pending(service, count):
    service.submit(*names("more", count), cpu=2000)


def add_finished(service, count):
    add_pending(service, count)
    changing.change(service, [changing.Change("default", name, finish) for name in names("more", count)])


def add_running(service, count):
    service.submit(*names("more", count), queue="other")


@pytest.mark.parametrize("add", [add_pending, add_finished, add_running])
def test_turnover_costs_the_same_however_full_the_service_is(service, add):
    reclaims = {"preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "LowerPriority"}}
    service.apply(whole_queue("team", {"a": 2000}, cohortName="all", **reclaims))
    service.apply(
        whole_queue("lender", {"a": 1500}, cohortName="all") + whole_queue("other", {"a": 0}, cohortName="all")
    )
    service.submit(*names("w", 40), cpu=2000)
    service.submit("borrower", queue="other")
    few = turnover(service, "w-0", "w-1")

    add(service, 1200)
    many = turnover(service, "w-1", "w-2")

    assert many.statements == few.statements
    assert many.rows <= few.rows + 10


@pytest.mark.parametrize(
    "spec", [{}, PREEMPTS, {"queueingStrategy": "StrictFIFO"}], ids=["plain", "preempts", "strict"]
)
def test_workloads_that_all_differ_in_size_are_not_all_read(service, spec):
    def add(indexes):
        submitting.submit(service, [each for i in indexes for each in submissions(f"w-{i}", cpu=4000 - i)])

    service.apply(whole_queue("team", {"a": 4000}, **spec))
    add(range(200))
    few = turnover(service, "w-0", "w-1")

    add(range(200, 1200))
    many = turnover(service, "w-1", "w-2")

    assert many.statements == few.statements
    assert many.rows <= few.rows + 10


def test_a_preemptor_reads_its_victims_and_not_every_holder(service):
    def preempt(name):
        service.settle()
        with counted(service) as cost:
            service.submit(name, priority=1)
            service.settle()
        assert service.states(name) == ["Admitted"]
        return cost

    service.apply(whole_queue("team", {"a": 20}, **PREEMPTS))
    service.submit(*names("w", 20))
    few = preempt("first")

    service.apply(whole_queue("team", {"a": 1221}, **PREEMPTS))
    service.submit(*names("more", 1200))
    many = preempt("second")

    assert many.statements == few.statements
    assert many.rows <= few.rows + 10


def test_a_batch_takes_as_many_statements_as_one_request(service):
    service.apply(whole_queue("team", {"a": 1000}))
    service.submit("warm")
    costs = []
    for batch in (["one"], names("w", 500)):
        with counted(service) as cost:
            service.submit(*batch)
            changing.change(service, [changing.Change("default", name, finish) for name in batch])
        costs.append(cost.statements)

    assert costs[0] == costs[1]
