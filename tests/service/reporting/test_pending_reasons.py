"""The view `pending_reasons` says what `explain` says, at a bounded cost, and nothing when it does not know."""

from collections import Counter
from functools import partial
from random import Random
from types import SimpleNamespace

import pytest

from queueing.model.config.manifest import Key
from queueing.model.lifecycle import check_reports, commands
from queueing.model.lifecycle.fencing import Fence
from queueing.model.states import CheckState, Outcome
from queueing.scheduling.explain import lines
from queueing.service.config.apply import set_stop_policy
from queueing.service.reporting import pending_reasons
from queueing.service.scheduling import explanations
from queueing.store import locks
from queueing.store.reporting import reasons as stored
from queueing.store.scheduling import snapshots
from tests.service.reporting.cluster import explain_lines
from tests.service.reporting.history import apply
from tests.store.test_plans import reading
from tests.support import quota_builders as build
from tests.support.node_builders import nodes, placing_queue
from tests.support.service import finish

LIMIT = "maximumExecutionTimeSeconds"
STRICT = {"queueingStrategy": "StrictFIFO"}


@pytest.fixture
def reasons(service, dashboard):
    """Returns each row's reason by name, once it has held the rows to `explain`."""

    def read(*, refresh=True, as_summary=True):
        if refresh:
            explain_lines(service)
        rows = dashboard("SELECT namespace, name, reason, message FROM pending_reasons")
        waiting = dashboard(
            "SELECT namespace, name FROM workloads WHERE state IN ('Pending', 'QuotaReserved', 'Inactive')"
        )
        assert sorted(row[:2] for row in rows) == sorted(waiting)
        for namespace, name, reason, message in (row for row in rows if row[2] != "NotExplained"):
            told = explanations.explain(service, namespace, name, with_estimate=False)
            blockers = [(each.reason, each.message) for each in told.blockers] or [("NextPass", told.summary)]
            assert (reason, message) in blockers, name
            assert message == told.summary or not as_summary, name
        return {name: reason for _, name, reason, _ in rows}

    return read


@pytest.fixture
def explained(monkeypatch):
    """The names of the workloads that workers have explained."""
    names, explain_in = [], lines.explain_in
    monkeypatch.setattr(
        lines, "explain_in", lambda state, each, *rest: names.append(each.name) or explain_in(state, each, *rest)
    )
    return names


def report(state, flavor=None, **fields):
    return partial(check_reports.report, report=check_reports.Report("capacity", state, flavor=flavor, **fields))


def submit_distinct(service, count, **fields):
    for number in range(count):
        service.submit(f"size-{number}", cpu=f"{1001 + number}m", **fields)
    service.settle()


def test_quota_nodes_budgets_and_arrays(service, reasons):
    apply(
        service,
        build.queue("team", 2),
        placing_queue("fleet", {"metal": 9}),
        nodes(a=2),
        build.queue("paid", 9),
        build.budget("hours", 3, "Total", clusterQueue="paid"),
    )
    service.submit("holder", "second")
    service.submit("sweep", queue="fleet", cpu="100m", array={"indexes": "0-2", "maxParallel": 1})
    service.submit("paying", "unpaid", queue="paid", **{LIMIT: 7200})
    service.settle()
    service.submit("short", "alike")
    service.submit("huge", cpu=3)
    service.submit("odd", requests={"example.com/fpga": 1})
    service.submit("wide", queue="fleet", count=3)
    service.settle()

    assert reasons() == {
        "short": "InsufficientQuota",
        "alike": "InsufficientQuota",
        "huge": "NeverFits",
        "odd": "ResourceNotCovered",
        "wide": "InsufficientNodes",
        "sweep-1": "MaxParallel",
        "sweep-2": "MaxParallel",
        "unpaid": "BudgetExceeded",
    }


def test_a_head_a_preemptor_and_a_reservation_differ_from_the_rest_of_their_shape(service, reasons):
    apply(
        service,
        build.queue("strict", 2, **STRICT),
        build.queue("preempting", 2, within="LowerPriority"),
        build.queue("both", 2, within="LowerPriority", **STRICT),
        build.queue("backfill", 3, queueingStrategy="Backfill"),
    )
    for queue in ("strict", "preempting", "both", "backfill"):
        service.submit(f"{queue}-holder", queue=queue, cpu=2, gracePeriodSeconds=600, **{LIMIT: 3600})
        service.settle()
        service.submit(f"{queue}-1", f"{queue}-2", queue=queue, cpu=2, priority=1)
        service.settle()
    service.submit("small", queue="backfill", cpu="1500m")
    service.settle()

    assert reasons() == {
        "strict-1": "InsufficientQuota",
        "strict-2": "BehindInLine",
        "preempting-1": "WaitingForVictims",
        "preempting-2": "QuotaClaimed",
        "both-1": "WaitingForVictims",
        "both-2": "BehindPreemptor",
        "backfill-1": "Reservation",
        "backfill-2": "InsufficientQuota",
        "small": "InsufficientQuota",
    }


def test_what_a_workload_says_itself_needs_no_worker(service, reasons):
    apply(
        service,
        build.queue("team", 9),
        build.check("capacity"),
        build.queue("checked", 9, checks={"capacity": None}),
        build.queue("race", {"fast": 9, "slow": 9}, checks={"capacity": None}, **build.race(build.HOLD)),
    )
    service.submit("a", "b", "c", "flaky", retries=1, retryBackoffSeconds=600)
    service.submit("asked", "told", "delayed", "rejected", queue="checked")
    service.submit("racing", queue="race")
    service.submit("off", active=False)
    service.submit("later", notBefore="2999-01-01T12:00:00.75+01:00")
    service.submit("unreliable", queue="race", minAvailability=0.9)
    service.submit("one", after=[{"name": "b", "outcome": "Failed"}])
    service.submit("several", after=[{"name": "a"}, {"name": "c", "outcome": "Any"}, {"name": "b"}])
    service.submit("first", array={"indexes": "0-1"})
    service.submit("second", array={"indexes": "0-1"}, after=[{"name": "first", "elementwise": True}, {"name": "b"}])
    service.submit("third", array={"indexes": "0"}, after=[{"name": "a"}, {"name": "c"}])
    service.settle()
    service.change("a", finish)
    service.change("first-0", finish)
    service.change("flaky", partial(finish, fence=Fence(attempt=1), outcome=Outcome.FAILED))
    service.change("told", report(CheckState.READY))
    service.change("delayed", report(CheckState.RETRY, retry_after_seconds=600))
    service.change("rejected", report(CheckState.REJECTED, message="it's 100% full"))
    service.settle()

    assert reasons(refresh=False) == {
        **dict.fromkeys(("one", "several", "second-0", "second-1", "third-0"), "WaitingForDependency"),
        **dict.fromkeys(("asked", "racing"), "WaitingForCheck"),
        **dict.fromkeys(("off", "rejected"), "Inactive"),
        "flaky": "BackingOff",
        "delayed": "Delayed",
        "later": "NotBefore",
        "unreliable": "BelowMinAvailability",
    }


def test_a_stopped_or_incomplete_queue_shows_at_once_and_no_longer_than_it_lasts(service, reasons):
    names = ("team", "local", "picky", "incomplete", "failing", "narrowed")
    apply(service, *(build.queue(name, 1) for name in names[:-1]))
    apply(service, build.queue("narrowed", {"old": 1, "new": 1}, **build.race(build.HOLD)))
    for name in names:
        service.submit(
            f"{name}-holder", name, queue=name, **({"allowedFlavors": ["old"]} if name == "narrowed" else {})
        )
    service.settle()
    service.change("narrowed-holder", commands.delete)
    apply(
        service,
        build.queue("team", 1, stopPolicy="Hold"),
        build.local_queue("local", "local", stopPolicy="Hold"),
        build.queue("picky", 1, namespaceSelector={"matchLabels": {"team": "vision"}}),
        build.queue("incomplete", 1, checks={"missing": None}),
        build.queue("narrowed", {"new": 1}, **build.race(build.HOLD)),
    )
    service.database.transaction(partial(snapshots.record_failure, group="queue/failing", error="A bug"))

    expected = {
        "team": "ClusterQueueStopped",
        "local": "LocalQueueStopped",
        "picky": "NamespaceNotSelected",
        "incomplete": "AdmissionCheckNotFound",
        "failing": "PassFailed",
        "narrowed": "FlavorNotAllowed",
    }
    assert reasons(refresh=False) == reasons() == expected
    service.sql("UPDATE domains SET failures = 0, error = NULL, retry_at = NULL")
    set_stop_policy(service, Key("ClusterQueue", "", "team"), "None")
    assert reasons(refresh=False)["team"] == "InsufficientQuota"


def test_in_a_race_each_workload_has_the_reason_of_its_own_variants(service, reasons):
    apply(
        service,
        build.check("capacity"),
        build.queue("team", {"tiny": 1, "fast": 2, "slow": 2}, checks={"capacity": None}, **build.race(build.HOLD)),
    )
    service.submit("picky", cpu=2)
    service.settle()
    service.submit("holder", cpu=2, priority=1)
    service.submit("plain", cpu=2)
    service.change("picky", report(CheckState.REJECTED, "fast"))
    service.change("picky", report(CheckState.RETRY, "slow"))
    service.settle()

    assert reasons() == {"holder": "WaitingForCheck", "picky": "InsufficientQuota", "plain": "InsufficientQuota"}
    messages = dict(service.sql("SELECT name, message FROM dashboard.pending_reasons"))
    assert "on slow" in messages["picky"] and "on fast" in messages["plain"]


@pytest.mark.parametrize("seed", range(4))
def test_it_agrees_with_explain_through_a_random_history(service, dashboard, reasons, seed):
    random, queues = Random(seed), ["a", "b", "c"]
    for name in queues:
        strategy = random.choice(["BestEffortFIFO", "StrictFIFO", "Backfill"])
        race = build.race(build.MIGRATE) if strategy == "BestEffortFIFO" and random.random() < 0.6 else {}
        policies = {"within": random.choice([None, "LowerPriority"]), "reclaim": random.choice([None, "Any"])}
        apply(service, build.queue(name, {"x": 2, "y": 3}, "all", queueingStrategy=strategy, **policies, **race))
    for step in range(5):
        for number in range(4):
            fields = {"cpu": random.choice([1, 2, 3, 7]), "priority": random.randrange(3), LIMIT: 3600 * (1 + step % 2)}
            names = (f"job-{step}-{number}-{copy}" for copy in range(random.randint(1, 2)))
            service.submit(*names, queue=random.choice(queues), gracePeriodSeconds=random.choice([0, 600]), **fields)
        service.settle()
        for (name,) in dashboard("SELECT name FROM workloads WHERE state = 'Admitted' ORDER BY 1")[::3]:
            service.change(name, finish)
        service.settle()
        assert "NotExplained" not in reasons().values()


def test_the_cost_does_not_grow_with_the_backlog(service, explained):
    def cost():
        service.settle()
        explained.clear()
        service.sql("UPDATE explained_queues SET due_at = 'epoch'")
        with reading() as read:
            pending_reasons.refresh(service)
        return len(explained), sum(read.values())

    apply(service, build.queue("team", 1, **STRICT))
    service.submit("few", array={"indexes": "0-9"})
    service.submit("other", "another", cpu="500m")
    cost()
    service.submit(*(f"few-more-{number}" for number in range(5)))
    before = cost()
    service.submit(*(f"many-{number}" for number in range(2000)))
    after = cost()

    assert after[0] == before[0] == 4
    assert after[1] < before[1] + 200


def test_an_idle_service_explains_nothing_again_and_its_reasons_stay(service, reasons, explained):
    apply(service, build.queue("team", 1), build.queue("busy", 1))
    service.submit("holder", "waiter")
    service.submit("other-holder", "other", queue="busy")
    service.settle()
    reasons()
    explained.clear()
    written = "SELECT xmin::text FROM reasons UNION ALL SELECT xmin::text FROM explained_queues"
    before = service.sql(written)

    pending_reasons.refresh(service)
    assert service.sql(written) == before

    service.sql("UPDATE explained_queues SET checked_at = now() - interval '61 seconds'")
    assert set(reasons(refresh=False).values()) == {"NotExplained"}
    assert set(reasons().values()) == {"InsufficientQuota"}
    assert explained == []

    service.submit("newcomer", queue="busy")
    service.settle()
    reasons()
    assert explained == ["other"]

    for name in ("waiter", "other", "newcomer"):
        service.change(name, commands.delete)
    service.settle()
    assert reasons() == {} and service.sql(written) == []


def test_reasons_that_other_groups_can_change_are_not_kept(service, dashboard, reasons):
    apply(service, build.queue("team", 9), build.queue("other", 9), build.budget("ours", 3, namespace="default"))
    service.submit("holder", "waiter", **{LIMIT: 7200})
    service.settle()
    assert reasons() == {"waiter": "BudgetExceeded"}

    service.submit("spender", queue="other", **{LIMIT: 1800})
    service.settle()

    assert reasons() == {"waiter": "BudgetExceeded"}
    assert "has 0.5 left" in dashboard("SELECT message FROM pending_reasons")[0][0]


def test_out_of_time_it_says_less_and_goes_on_where_it_left_off(service, reasons, explained, monkeypatch):
    def one_more_turn():
        service.sql("UPDATE explained_queues SET due_at = 'epoch'")
        pending_reasons.refresh(service)
        return Counter(reasons(refresh=False).values())

    monkeypatch.setattr(pending_reasons, "GROUP_SECONDS", 0)
    apply(service, build.queue("team", 2))
    service.submit("holder", cpu=2)
    submit_distinct(service, 5)

    assert one_more_turn() == {"InsufficientQuota": 1, "NotExplained": 4}
    assert one_more_turn() == {"InsufficientQuota": 2, "NotExplained": 3}
    assert Counter(reasons().values()) == {"InsufficientQuota": 5}
    assert len(explained) == 5

    service.change("holder", finish)
    service.settle()
    assert one_more_turn() == {"InsufficientQuota": 1, "NotExplained": 3}


def test_a_head_that_time_did_not_reach_is_not_said_to_stand_behind_itself(service, reasons, monkeypatch):
    monkeypatch.setattr(pending_reasons, "GROUP_SECONDS", 0)
    apply(service, build.queue("a", 1, "all", **STRICT), build.queue("b", 1, "all", **STRICT))
    for queue in "ab":
        service.submit(f"{queue}-holder", queue=queue)
    service.settle()
    for queue in "ab":
        service.submit(f"{queue}-1", f"{queue}-2", queue=queue)
    service.settle()

    pending_reasons.refresh(service)

    assert Counter(reasons(refresh=False).values()) == {"InsufficientQuota": 1, "NotExplained": 3}
    assert Counter(reasons().values()) == {"InsufficientQuota": 2, "BehindInLine": 2}


def test_beyond_the_most_shapes_queues_share_them_and_a_strict_line_is_still_explained(service, reasons, monkeypatch):
    monkeypatch.setattr(pending_reasons, "MOST_SHAPES", 6)
    apply(service, build.queue("team", 2, "all", **STRICT), build.queue("small", 0, "all"))
    service.submit("holder", cpu=2)
    submit_distinct(service, 12)
    service.submit("modest", queue="small")
    service.settle()

    found = reasons()

    assert (found.pop("modest"), found.pop("size-0")) == ("InsufficientQuota", "InsufficientQuota")
    assert set(found.values()) == {"BehindInLine"}
    assert service.sql("SELECT count(*) <= 6 FROM reasons WHERE is_shape") == [(True,)]

    service.submit("urgent", cpu=2, priority=9)
    assert service.sql("SELECT reason FROM dashboard.pending_reasons WHERE name = 'urgent'") == [("NotExplained",)]


def test_a_group_that_cannot_be_explained_holds_up_no_other(service, reasons, monkeypatch, caplog):
    def failing(state, workload, visibility):
        assert workload.cluster_queue != "broken"
        return explain_in(state, workload, visibility)

    explain_in = lines.explain_in
    apply(service, build.queue("broken", 0), build.queue("team", 0))
    service.submit("unlucky", queue="broken")
    service.submit("lucky")
    service.settle()
    monkeypatch.setattr(lines, "explain_in", failing)
    monkeypatch.setattr(pending_reasons, "WORKER_SECONDS", 60)

    pending_reasons.refresh(service)
    pending_reasons.refresh(service)

    assert reasons(refresh=False) == {"unlucky": "NotExplained", "lucky": "NeverFits"}
    assert caplog.messages == ["The lines of queue/broken could not be explained"]


def test_a_group_whose_statement_times_out_holds_up_no_other(service, reasons, monkeypatch, caplog):
    def timing_out(transaction, queues, most):
        if queues == ["huge"]:
            transaction.run("SET LOCAL statement_timeout = 1")
            transaction.run("SELECT pg_sleep(10)")
        return shapes(transaction, queues, most)

    shapes = stored.shapes
    apply(service, build.queue("huge", 0), build.queue("team", 0))
    service.submit("unlucky", queue="huge")
    service.submit("lucky")
    service.settle()
    monkeypatch.setattr(stored, "shapes", timing_out)
    monkeypatch.setattr(pending_reasons, "WORKER_SECONDS", 60)

    pending_reasons.refresh(service)
    pending_reasons.refresh(service)

    assert reasons(refresh=False) == {"unlucky": "NotExplained", "lucky": "NeverFits"}
    assert caplog.messages == ["The lines of queue/huge could not be explained"]


def test_a_slow_group_rests_long_and_its_worker_is_back_before_other_reasons_lapse(service, explained, monkeypatch):
    # By this clock, each explanation takes ten seconds.
    monkeypatch.setattr(pending_reasons, "time", SimpleNamespace(monotonic=lambda: 10 * len(explained)))
    apply(service, build.queue("team", 0, queueingStrategy="Backfill"))
    service.submit("waiter", **{LIMIT: 60})
    service.settle()

    assert pending_reasons.refresh(service) == 20

    service.sql(
        "UPDATE explained_queues SET checked_at = checked_at - interval '30 s', due_at = due_at - interval '30 s'"
    )
    pending_reasons.refresh(service)
    assert explained == ["waiter"]


def test_a_line_that_was_never_explained_goes_before_those_that_keep_a_worker_busy(service, reasons, monkeypatch):
    monkeypatch.setattr(pending_reasons, "WORKER_SECONDS", 0)
    apply(service, build.queue("busy", 0), build.queue("team", 0))
    service.submit("old", queue="busy")
    service.settle()
    reasons()
    service.submit("another", queue="busy")
    service.submit("new")
    service.settle()
    service.sql("UPDATE explained_queues SET due_at = now() - interval '1 second'")

    pending_reasons.refresh(service)

    assert reasons(refresh=False)["new"] == "NeverFits"


def test_a_worker_leaves_the_lines_to_another_that_is_at_them(service, reasons):
    def meanwhile(transaction):
        assert locks.try_lock_reasons(transaction)
        pending_reasons.refresh(service)

    apply(service, build.queue("team", 0))
    service.submit("waiter")
    service.settle()

    service.database.transaction(meanwhile)

    assert reasons(refresh=False) == {"waiter": "NotExplained"}
