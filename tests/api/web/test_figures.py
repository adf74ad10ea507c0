"""The numbers behind the page, against a known history."""

from datetime import timedelta

import pytest

from queueing.model.errors import Unavailable
from queueing.model.lifecycle import commands
from queueing.schemas import ClusterQueueOverview, Overview, OverviewHistory
from queueing.service.reporting import overview
from queueing.store.reporting import overview as reports
from tests.support.queues import cluster_queue, local_queue, manifest, whole_queue
from tests.support.service import finish, ready, service  # noqa: F401
from tests.support.tenant import answer, problem


def use(figures, total="nominal"):
    return [
        (each["flavor"], each[total], each["used"], each["reserved"], each["borrowed"]) for each in figures["quotas"]
    ]


def test_queues_and_cohorts_add_up(service):  # noqa: F811
    service.apply(
        [
            *whole_queue("team", {"spot": 2, "old": 0}, cohortName="lab", checks=["capacity"]),
            local_queue("second", "team", stopPolicy="Hold"),
            cluster_queue("lender", {"spot": 3}, cohortName="company"),
            cluster_queue("broken", {"missing": 1}),
            manifest("Cohort", "lab", spec={"parentName": "company"}),
        ]
    )
    service.submit("runs", "reserves", cpu="1500m")
    service.submit("too-large", "stopped", "done", cpu=9)
    service.submit("held", queue="second")
    service.settle()
    service.change("runs", ready())
    service.change("stopped", commands.deactivate)
    service.change("done", finish)
    service.sql("UPDATE workloads SET created_at = created_at - interval '1 hour' WHERE name = 'held'")

    found = overview.everything(service)

    broken, lender, team = found["clusterQueues"]
    assert use(team) == [("spot", 2, 3, 1.5, 1), ("old", 0, 0, 0, 0)]
    assert team["workloads"] == {"pending": 2, "reserved": 1, "admitted": 1, "evicting": 0, "inactive": 1}
    assert 3600 <= team["oldestPendingSeconds"] < 7200
    assert (lender["cohort"], lender["oldestPendingSeconds"], lender["problem"]) == ("company", None, None)
    assert broken["problem"]["reason"] == "FlavorNotFound"
    assert [(each["name"], each["parent"], use(each, "effectiveTotal")[1]) for each in found["cohorts"]] == [
        ("company", None, ("spot", 5, 3, 1.5, 0)),
        ("lab", "company", ("spot", 2, 3, 1.5, 1)),
    ]
    alone = overview.of_queue(service, "team")
    assert (use(alone), alone["workloads"]) == (use(team), team["workloads"])
    assert [(each["name"], each["stopPolicy"], each["workloads"]["pending"]) for each in alone["localQueues"]] == [
        ("second", "Hold", 1),
        ("team", "None", 1),
    ]


def test_history_takes_the_last_sample_of_each_step_and_adds_queues_up(service):  # noqa: F811
    service.apply([*whole_queue("team", {"spot": 4}), cluster_queue("other", {"spot": 4})])
    ((tick,),) = service.sql("SELECT date_bin('5 minutes', now() - interval '2 hours', 'epoch')")
    for minutes, queue, amount in [(-300, "team", 9), (0, "team", 1), (4, "team", 2), (4, "other", 3), (20, "team", 4)]:
        service.sql(
            "INSERT INTO samples VALUES (%s, %s, %s, 1, 2, '{spot/cpu}', '{4}', ARRAY[%s], 3)",
            *(tick + timedelta(minutes=minutes), queue, 10 * amount, amount),
        )
    first, second = tick + timedelta(minutes=4), tick + timedelta(minutes=20)

    both, team = overview.history(service, "6h", None), overview.history(service, "6h", "team")

    assert [tuple(each.values()) for each in both["depth"]] == [(first, 50, 2, 4, 6), (second, 40, 1, 2, 3)]
    assert [each["pending"] for each in team["depth"]] == [20, 40]
    ((flavor, resource, points),) = (each.values() for each in both["utilisation"])
    assert (flavor, resource) == ("spot", "cpu")
    assert [tuple(each.values()) for each in points] == [(first, 8, 5), (second, 4, 4)]
    assert [each["used"] for each in team["utilisation"][0]["points"]] == [2, 4]
    assert overview.history(service, "1h", None)["depth"] == []


def test_waits_are_those_of_first_admissions_in_the_period(service):  # noqa: F811
    service.apply([*whole_queue("team", {"spot": 9}), cluster_queue("other", {"spot": 4})])
    service.submit("w10", "w20", "w110", "w500", "again")
    service.settle()
    service.change("again", commands.deactivate)
    service.change("again", commands.activate)
    service.settle()
    service.sql("DELETE FROM past_holdings")
    ((tick,),) = service.sql("SELECT date_bin('1 minute', now() - interval '10 minutes', 'epoch')")
    for wait, admitted in {
        10: tick,
        20: tick,
        110: tick + timedelta(seconds=70),
        500: tick - timedelta(hours=2),
    }.items():
        service.sql(
            "UPDATE workloads SET admitted_at = %s, created_at = %s WHERE name = %s",
            *(admitted, admitted - timedelta(seconds=wait), f"w{wait}"),
        )
    service.change("w10", finish)

    waits = overview.history(service, "1h", "team")["waits"]

    assert (waits["workloads"], waits["p50Seconds"], waits["p95Seconds"]) == (3, 20, pytest.approx(101))
    assert [tuple(each.values()) for each in waits["points"]] == [
        (tick, 2, 15, 19.5),
        (tick + timedelta(minutes=1), 1, 110, 110),
    ]
    none = {"workloads": 0, "p50Seconds": None, "p95Seconds": None, "points": []}
    assert overview.history(service, "1h", "other")["waits"] == none


def test_a_slow_report_is_cut_off(service, monkeypatch):  # noqa: F811
    def slow(transaction):
        with reports.reporting(transaction):
            transaction.run("SELECT pg_sleep(60)")

    monkeypatch.setattr(reports, "TIMEOUT_SECONDS", 0.05)
    with pytest.raises(Unavailable, match="shorter period"):
        service.database.transaction(slow)


def test_the_routes_answer_as_documented(tenant):
    tenant.open(cohortName=tenant.name).submit("runs")
    tenant.settle()
    get = tenant.http.get

    assert tenant.name in [each["name"] for each in answer(get("/v1/overview"), Overview)["cohorts"]]
    assert use(answer(get(f"/v1/clusterqueues/{tenant.name}/overview"), ClusterQueueOverview)) == [
        (tenant.spot, 1, 1, 0, 0)
    ]
    for period in ("15m", "1h", "6h", "24h", "7d", "30d"):
        history = get("/v1/overview/history", params={"period": period, "clusterQueue": tenant.name})
        assert answer(history, OverviewHistory)["waits"]["workloads"] == 1
    problem(get("/v1/overview/history?period=1y"), 422, "period", "30d")
    problem(get("/v1/overview/history?clusterQueue=none"), 404, "ClusterQueue none")
    problem(get("/v1/clusterqueues/none/overview"), 404, "ClusterQueue none")


def test_workloads_are_searched_by_name_and_listed_newest_first(tenant):
    tenant.open(0).batch([tenant.workload(name) for name in ("a.1", "ab1", "a.2", "xa.3")])

    first = tenant.page(nameContains="A.", order="newest", limit=2)

    assert [each["name"] for each in first["items"]] == ["xa.3", "a.2"]
    assert tenant.names(nameContains="A.", order="newest", after=first["next"]) == ["a.1"]
    assert tenant.names(nameContains="%") == tenant.names(nameContains="a_") == []
    problem(tenant.http.get("/v1/workloads?nameContains=%00"), 422, "nameContains")
