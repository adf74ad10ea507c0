"""Speed is guarded by counts, not times: statements sent and rows read must not grow with the backlog."""

from contextlib import contextmanager
from functools import partial
from types import SimpleNamespace

import pytest

from queueing.model.lifecycle import check_reports
from queueing.model.states import CheckState
from queueing.service.operations import upkeep
from queueing.service.workloads import changes
from queueing.service.workloads.submissions import submit
from queueing.store.scheduling import backlog, parked_shapes, wakeups
from queueing.store.scheduling.backlog import StoredBacklog
from queueing.store.transaction import Transaction, driver_of
from queueing.store.workloads import feed
from tests.support.node_builders import nodes, placing_queue
from tests.support.queues import PREEMPTS, whole_queue
from tests.support.service import finish, ready, submissions

_ROWS_READ = """
    SELECT sum(pg_stat_get_xact_tuples_returned(oid)) FROM pg_class
    WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'i') AND relname NOT LIKE %s
"""


@contextmanager
def counted(service, without=""):
    """Rows are those returned by scans of tables and indexes, apart from those whose names match `without`."""
    service.sql("VACUUM")
    cost = SimpleNamespace(statements=0, rows=0)
    execute = Transaction._execute

    def rows(transaction):
        driver = driver_of(transaction.connection)
        is_single = driver.info.transaction_status.name == "IDLE"
        return 0 if is_single else driver.execute(_ROWS_READ, [without]).fetchone()[0]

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


def turnover(service, finishing, next_in_line, without=""):
    service.settle()
    with counted(service, without) as cost:
        service.change(finishing, finish)
        service.settle()
    assert service.states(next_in_line) == ["Admitted"]
    assert cost.rows > 0
    return cost


def add_pending(service, count):
    service.submit(*names("more", count), cpu=2000)


def add_finished(service, count):
    add_pending(service, count)
    changes.change(service, [changes.Change("default", name, finish) for name in names("more", count)])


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
        submit(service, [each for i in indexes for each in submissions(f"w-{i}", cpu=4000 - i)])

    service.apply(whole_queue("team", {"a": 4000}, **spec))
    # Behind a StrictFIFO head no shape is parked, and a pass reads the summary of each that is not.
    without = "shapes%" if "queueingStrategy" in spec else ""
    add(range(200))
    few = turnover(service, "w-0", "w-1", without)

    add(range(200, 1200))
    many = turnover(service, "w-1", "w-2", without)

    assert many.statements == few.statements
    assert many.rows <= few.rows + 10


@pytest.mark.parametrize("few", [1, parked_shapes.FEW], ids=["in order", "by need"])
def test_a_wake_finds_the_small_ones_among_many_that_are_too_large(service, monkeypatch, few):
    monkeypatch.setattr(parked_shapes, "FEW", few)
    service.apply(whole_queue("team", {"a": 4000}))
    service.submit("long", cpu=3000)
    service.submit("short", cpu=1000)
    sizes = {"large-last": 1001, "first": 600, "second": 500, "third": 400, "too-late": 1}
    submit(service, [each for i in range(400) for each in submissions(f"w-{i}", cpu=2000 + i)])
    submit(service, [each for name, cpu in sizes.items() for each in submissions(name, cpu=cpu)])
    service.settle()

    service.change("short", finish)
    service.settle()

    assert service.states(*sizes) == ["Pending", "Admitted", "Pending", "Admitted", "Pending"]


def test_placing_reads_each_nodes_usage_and_not_the_pods_on_it(service):
    service.apply([*placing_queue("team", 2000), *placing_queue("other", {"more": 2000}), *nodes(a=2000, b=1500)])
    service.submit(*names("w", 40), cpu=2000)
    service.submit("first", queue="other", nodeName="b")
    few = turnover(service, "w-0", "w-1")

    service.submit(*names("more", 1200), queue="other", nodeName="b")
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


def test_a_preemptor_does_not_load_the_holders_of_other_flavors_that_come_before_its_victim(service, monkeypatch):
    """Postgres still steps over their rows, since the index has no flavor."""

    def loaded_to_preempt(name, others):
        service.submit(*names(f"before-{name}", others), allowedFlavors=["b"])
        service.settle()
        loaded.clear()
        service.submit(name, priority=1, allowedFlavors=["a"])
        service.settle()
        assert service.states(name) == ["Admitted"]
        return len(loaded)

    loaded, decode = [], backlog.decode
    monkeypatch.setattr(backlog, "decode", lambda *row: loaded.append(row) or decode(*row))
    service.apply(whole_queue("team", {"a": 20, "b": 1230}, **PREEMPTS))
    service.submit(*names("w", 20), allowedFlavors=["a"])

    few, many = loaded_to_preempt("first", 30), loaded_to_preempt("second", 1200)

    assert many <= few + 10
    assert [each["name"] for each in service.events(type="Evicted")] == ["w-19", "w-18"]


def test_a_batch_takes_as_many_statements_as_one_request(service):
    service.apply(whole_queue("team", {"a": 1000}))
    service.submit("warm")
    costs = []
    for batch in (["one"], names("w", 500)):
        with counted(service) as cost:
            service.submit(*batch)
            changes.change(service, [changes.Change("default", name, finish) for name in batch])
        costs.append(cost.statements)

    assert costs[0] == costs[1]


def crowded_cohort(service, queues, each, already=0):
    """`team` lends its one cpu, and every other queue borrows from the cohort's spare quota."""
    policy = {"cohortName": "all", "preemption": {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}}
    manifests = whole_queue("team", {"a": 1}, **policy) + whole_queue("spare", {"a": queues * each - 1}, **policy)[1:]
    service.apply(manifests + [m for name in names("q", queues) for m in whole_queue(name, {"a": 0}, **policy)[1:]])
    for name in names("q", queues):
        service.submit(*names(name, each)[already:], queue=name)
    service.settle()


def cost_of(service, *submitted):
    with counted(service) as cost:
        submit(service, [each for some in submitted for each in some])
        service.settle()
    return cost


def test_a_lender_that_reclaims_reads_a_few_holders_of_each_borrower(service):
    crowded_cohort(service, queues=4, each=5)
    few = cost_of(service, submissions("first"))
    service.change("first", finish)

    crowded_cohort(service, queues=4, each=200, already=5)
    many = cost_of(service, submissions("second"))

    assert service.states("second") == ["Admitted"]
    assert len(service.events(type="Evicted")) == 2
    assert many.statements == few.statements
    assert many.rows <= few.rows + 10


def test_a_head_that_would_borrow_reads_no_holder_of_another_queue(service, monkeypatch):
    crowded_cohort(service, queues=4, each=5)
    cost_of(service, submissions("within-nominal"))
    asked, holding = [], StoredBacklog.holding
    monkeypatch.setattr(StoredBacklog, "holding", lambda self, pages: asked.extend(pages) or holding(self, pages))

    cost_of(service, submissions("beyond"))

    assert service.states("beyond") == ["Pending"]
    assert {page.cluster_queue for page in asked} == {"team"}


def test_heads_that_all_look_for_victims_share_their_reads(service):
    queues = names("q", 30)
    service.apply([m for name in queues for m in whole_queue(name, {name: 1}, cohortName="all", **PREEMPTS)])
    cost_of(service, *(submissions(f"{name}-runs", queue=name) for name in queues))

    few = cost_of(service, *(submissions(f"{name}-waits", queue=name) for name in queues[:3]))
    many = cost_of(service, *(submissions(f"{name}-waits", queue=name) for name in queues[3:]))

    assert many.statements == few.statements


def test_looking_for_work_costs_the_same_however_full_the_service_is(service):
    def look():
        service.settle()
        service.events("none")
        service.submit(f"w-{next(numbers)}", cpu=2)
        with counted(service) as cost:
            upkeep.overdue(service, 0)
            service.database.plain_transaction(lambda transaction: wakeups.has_wakeups(transaction, "queue/team"))
            service.database.plain_transaction(feed.publish)
        return cost

    numbers = iter(range(2))
    service.apply(whole_queue("team", {"a": 1}))
    few = look()
    add_finished(service, 600)
    service.submit(*names("pending", 600), cpu=2)
    many = look()

    assert many.rows <= few.rows + 10


def racing_queue(name, flavors):
    return whole_queue(name, dict.fromkeys(names("f", flavors), 20), mode="HoldFirstAdmission", checks=["capacity"])


def test_races_take_the_same_statements_and_read_rows_in_proportion_to_their_flavors(service):
    def race(queue):
        with counted(service) as cost:
            service.submit(*names(queue, 20), queue=queue)
            service.settle()
            for transition in (ready("f-1"), finish):
                changes.change(service, [changes.Change("default", name, transition) for name in names(queue, 20)])
                service.settle()
        assert service.get(f"{queue}-19")["admittedAt"]
        return cost

    service.apply(racing_queue("few", 2))
    service.apply(racing_queue("many", 16))
    service.settle()
    few, many = race("few"), race("many")

    assert many.statements <= few.statements + 5  # Reservation numbers are drawn in blocks that grow.
    assert many.rows <= 8 * few.rows


def test_a_change_writes_only_the_variants_that_it_changes(service):
    def written_by(action):
        before = service.sql("SELECT name, ctid FROM variants")
        action()
        return {name for name, _ in set(service.sql("SELECT name, ctid FROM variants")) - set(before)}

    service.apply(racing_queue("team", 16))
    service.submit("w")
    service.settle()
    retry = partial(check_reports.report, report=check_reports.Report("capacity", CheckState.RETRY, flavor="f-3"))

    assert written_by(lambda: service.change("w", retry)) == {"f-3"}
    assert written_by(service.settle) == {"f-3"}
    assert set(service.variants("w").values()) == {"QuotaReserved"}
