"""What the `dashboard` views and the metrics say of arrays, dependencies, retries and reruns."""

import re
from contextlib import contextmanager
from datetime import timedelta

import pytest
from pytest import approx

from queueing.model.lifecycle import commands
from queueing.service.operations import upkeep
from queueing.service.scheduling import explanations
from tests.pipelines.labs import each_of, work
from tests.service.reporting.history import START, at, dashboard_of
from tests.service.reporting.test_metrics import scrape
from tests.support.commands import ROOT
from tests.support.quota_builders import queue

SECTION = (ROOT / "docs/reference/sql-views.md").read_text().partition("## Arrays")[2].partition("\n## ")[0]
COUNTS = ("total", "pending", "running", "inactive", "succeeded", "failed", "cancelled")


@pytest.fixture
def dashboard(service):
    with dashboard_of(service.database.url) as dashboard:
        yield dashboard


@contextmanager
def then(lab, seconds):
    """The timers that are due by then have fired."""
    with at(seconds):
        upkeep.fire_timers(lab.service)
        lab.service.settle()
        yield


def test_an_array_has_the_counts_and_the_state_that_the_api_gives(lab, dashboard):
    def shown():
        array = lab.array("sweep")
        columns = f"uid::text, state, outcome, finished_at IS NOT NULL, {', '.join(COUNTS)}"
        (row,) = dashboard(f"SELECT {columns} FROM arrays")
        assert row == (array.uid, array.state, array.outcome, bool(array.finished_at), *map(array.counts.get, COUNTS))
        return row[1:3] + row[4:]

    lab.send(work("sweep", array="0-10:2", parallel=2, priority=3, labels={"team": "vision"}))
    assert shown() == ("Pending", None, 6, 6, 0, 0, 0, 0, 0)
    columns = "namespace, name, queue, cluster_queue, priority, indexes, max_parallel, deleting, labels"
    assert dashboard(f"SELECT {columns} FROM arrays") == [
        ("default", "sweep", "team", "team", 3, "0-10:2", 2, False, {"team": "vision"})
    ]

    lab.service.settle()
    lab.end("sweep-0")
    lab.end("sweep-2", outcome="Failed")
    lab.change("sweep-0", commands.delete)
    lab.change("sweep-10", commands.deactivate)
    assert shown() == ("Admitted", None, 6, 1, 2, 1, 1, 1, 0)
    assert dashboard("SELECT array_name, array_index FROM workloads WHERE name = 'sweep-4'") == [("sweep", 4)]

    lab.cancel_array("sweep")
    lab.service.settle()
    assert shown() == ("Finished", "Failed", 6, 0, 0, 0, 1, 1, 4)
    lab.rerun("sweep-2")
    assert shown() == ("Admitted", None, 6, 0, 1, 0, 1, 0, 4)


def test_a_dependency_means_the_very_workload_that_it_named(lab, dashboard):
    lab.submit(work("prepare"), work("map", "prepare", array="0-1"), work("reduce", each_of("map"), array="0-1"))
    lab.submit(work("summary", "reduce:Any"), work("rescue", "prepare:Failed"))
    lab.end("prepare", "map-0")
    lab.change("prepare", commands.delete)
    lab.submit(work("prepare"))

    columns = "dependant, dependant_kind, target, target_kind, outcome, ended_as, state"
    assert dashboard(f"SELECT {columns} FROM dependencies ORDER BY 1") == [
        ("map", "Array", "prepare", None, "Succeeded", "Succeeded", "Met"),
        ("reduce-0", "Workload", "map-0", "Workload", "Succeeded", "Succeeded", "Met"),
        ("reduce-1", "Workload", "map-1", "Workload", "Succeeded", None, "Waiting"),
        ("rescue", "Workload", "prepare", None, "Failed", "Succeeded", "NotMet"),
        ("summary", "Workload", "reduce", "Array", "Any", None, "Waiting"),
    ]
    assert dashboard("SELECT dependant FROM dependencies WHERE dependant_finished") == [("rescue",)]
    assert dashboard("SELECT dependant_uid::text, target_uid::text FROM dependencies WHERE dependant = 'summary'") == [
        (lab["summary"]["uid"], lab.array("reduce").uid)
    ]
    assert dashboard("SELECT name FROM workloads WHERE awaits_dependencies ORDER BY 1") == [("reduce-1",), ("summary",)]

    lab.end("map-1")

    assert dashboard("SELECT dependant FROM dependencies WHERE dependant_finished ORDER BY 1") == [
        ("map",),
        ("rescue",),
    ]


def test_a_wait_counts_only_from_when_the_workload_joined_the_line(lab, dashboard):
    def depth():
        return dashboard("SELECT pending, deferred, NOW - oldest_pending_seconds FROM queue_depth")

    def waits():
        return dashboard("SELECT name, wait_seconds FROM workloads WHERE name IN ('next', 'later') ORDER BY 1")

    with then(lab, 0):
        lab.submit(work("prepare"), work("hog", requests={"cpu": 99}), work("next", "prepare", requests={"cpu": 2}))
        lab.submit(work("later", notBefore=(START + timedelta(seconds=500)).isoformat()))
    assert depth() == [(2, 2, None)]
    assert waits() == [("later", 0), ("next", 0)]
    assert dashboard("SELECT name, not_before FROM workloads WHERE queued_at IS NULL ORDER BY 1") == [
        ("later", 500),
        ("next", None),
    ]
    metrics = scrape(lab.service)
    assert (metrics("pending_workloads", "status"), metrics("deferred_workloads")) == ({}, 2)

    with then(lab, 100):
        lab.end("prepare")
    assert depth() == [(2, 1, approx(100))]
    assert scrape(lab.service)("pending_workloads", "status") == {"inadmissible": 1}

    with then(lab, 130):
        lab.end("hog")
    with then(lab, 500):
        lab.end("next")
        lab.rerun("next")
    assert waits() == [("later", 0), ("next", 30)]
    assert dashboard("SELECT wait_seconds FROM admissions WHERE workload = 'next' ORDER BY time") == [(30,), (None,)]
    assert dashboard("SELECT max_seconds FROM wait_times") == [(30,)]
    assert scrape(lab.service)("admission_wait_time_seconds_sum") == 30


def test_a_retry_is_no_eviction_and_waits_anew_after_its_back_off(lab, dashboard):
    lab.apply(queue("team", 1, priorityAgeing={"intervalSeconds": 10, "step": 1, "maxPriority": 100}))
    with then(lab, 0):
        lab.submit(work("flaky", retries=2, retryBackoffSeconds=50))
    with then(lab, 600):
        lab.end("flaky", outcome="Failed")
        lab.submit(work("other"))
    assert dashboard("SELECT pending, deferred, oldest_pending_seconds FROM queue_depth") == [(1, 1, None)]

    with then(lab, 650):
        pass
    columns = "retries, failures, evictions, queued_at, aged_priority"
    assert dashboard(f"SELECT {columns} FROM workloads WHERE name = 'flaky'") == [(2, 1, 0, 650, 0)]
    assert dashboard("SELECT * FROM evictions") == []
    assert dashboard("SELECT sum(evicted) FROM throughput") == [(0,)]
    metrics = scrape(lab.service)
    assert (metrics("evicted_workloads_total", "reason"), metrics("retried_workloads_total")) == ({}, 1)


def test_a_sample_counts_an_array_that_has_made_no_event(lab, dashboard):
    for seconds, name in ((0, "one"), (15, "two"), (30, "three")):
        with at(seconds):
            lab.submit(work(name, array="0-9", requests={"cpu": 101}))
            lab.service.events()
            upkeep.take_sample(lab.service)

    assert dashboard("SELECT pending FROM queue_depth_history ORDER BY time") == [(10,), (20,), (30,)]


def test_the_limit_of_an_array_is_explained_once_whatever_the_flavors(lab):
    lab.apply(queue("team", {"spot": 5, "reserved": 5}))
    lab.submit(work("sweep", array="0-1", parallel=1))

    (blocker,) = explanations.explain(lab.service, "default", "sweep-1").blockers

    assert (blocker["reason"], blocker.get("flavor")) == ("MaxParallel", None)


def test_the_queries_in_the_docs(lab, dashboard):
    with then(lab, 0):
        lab.submit(work("sweep", array="0-3", parallel=2, retries=1, retryBackoffSeconds=0, requests={"cpu": 2}))
        lab.submit(work("plot", "sweep"), work("summary", "sweep", "plot"), work("dropped", "plot"))
        lab.change("dropped", commands.finish)
    with then(lab, 900):
        lab.end("sweep-0")
        lab.end("sweep-1", outcome="Failed")

    assert list(map(dashboard, re.findall(r"```sql\n(.*?)```", SECTION, re.DOTALL))) == [
        [("default", "sweep", 1, 0, 2, 1, 25)],
        [("default", "sweep", 2), ("default", "plot", 1)],
        [("default", "cpu", 1, 0.5)],
    ]
    for view in ("arrays", "dependencies"):
        columns = {each.name for each in dashboard.connection.execute(f"TABLE {view}").description}
        assert columns <= set(re.findall(r"`(\w+)`", SECTION))


def test_a_wait_that_its_own_array_may_have_caused_raises_no_alert(lab):
    with then(lab, 0):
        lab.submit(work("limited", array="0-1", parallel=1), work("free", array="0-1"))
    with then(lab, 7200):
        lab.end("limited-0")
    metrics = scrape(lab.service)
    assert metrics("admitted_workloads_total") == 4
    assert metrics("admission_wait_time_seconds_count") == 2
    assert metrics("admission_wait_time_seconds_sum") < 3600
