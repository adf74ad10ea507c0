"""The functions of chargeback agree with the ledger for any period, whatever part of it workers have summed."""

from datetime import timedelta
from functools import partial
from itertools import combinations

import pytest
from pytest import approx

from queueing.model.lifecycle import runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.service.operations import upkeep
from queueing.store.reporting import race_sums, usage_sums
from tests.service.reporting.history import START, apply, at
from tests.service.reporting.test_race_sums import MIDNIGHT, sum_all
from tests.support import quota_builders as build
from tests.support.service import finish

HOUR = 3600
ATTEMPTS = {
    "early": (1, 3, 1, {"team": "vision", "run": "a"}),
    "overnight": (20, 30, 2, {"team": "vision", "run": "b"}),
    "from-midnight": (24, 25, 3, {}),
    "days-long": (26, 90, 4, {"team": "speech"}),
    "alike": (27, 91, 5, {"team": "speech"}),
    "to-midnight": (40, 48, 6, {"team": "vision", "run": "c"}),
    "short": (50, 51, 7, {"team": "vision", "run": "d"}),
    "running": (60, None, 8, {"team": "speech"}),
}
"""The hours after MIDNIGHT at which each began and ended, its cores and its labels."""
BOUNDS = (-30, 2, 24, 26.5, 48, 50.5, 73, 100)
FROM_LEDGER = """
    SELECT day, namespace, owner, queue, cluster_queue, flavor, labels->>%(label)s::text AS label_value, workload,
           attempt, amount * date_part('epoch', held.until - held.since)::float8 / 3600 AS hours
    FROM usage_ledger, generate_series(%(midnight)s::timestamptz, now(), '24 hours') day, LATERAL (
        SELECT greatest(started, %(since)s, day), least(ended, now(), %(until)s, day + interval '24 hours')
    ) held (since, until) WHERE resource = 'cpu' AND held.since < held.until
"""
KEY = "day, namespace, owner, queue, cluster_queue, flavor, label_value"


def moment(hours):
    return START + timedelta(seconds=MIDNIGHT + hours * HOUR)


def play(service, attempts):
    steps = [
        (began, partial(service.submit, name, requests={"cpu": cores, "memory": "1Gi"}, labels=labels))
        for name, (began, _, cores, labels) in attempts.items()
    ]
    steps += [(each[1], partial(service.change, name, finish)) for name, each in attempts.items() if each[1]]
    for hours, step in sorted(steps, key=lambda each: each[0]):
        with at(MIDNIGHT + hours * HOUR):
            step()
            service.settle()


def assert_agrees_with_ledger(dashboard):
    for since, until in combinations(BOUNDS, 2):
        period = {"midnight": moment(0), "since": moment(since), "until": moment(until), "label": None}

        def rows(sql, period=period, **more):
            found = dashboard.connection.execute(sql, period | more).fetchall()
            return {row[:-1]: row[-1] for row in found}

        for label in (None, "team", "run"):
            used = rows("SELECT * FROM usage_between(%(since)s, %(until)s, 'cpu', %(label)s)", label=label)
            assert used == approx(rows(f"SELECT {KEY}, sum(hours) FROM ({FROM_LEDGER}) l GROUP BY {KEY}", label=label))
        assert rows("SELECT * FROM largest_charges(%(since)s, %(until)s, 'cpu')") == approx(
            rows(f"SELECT namespace, workload, attempt, flavor, sum(hours) FROM ({FROM_LEDGER}) l GROUP BY 1, 2, 3, 4")
        )


@pytest.fixture(autouse=True)
def _queue(service):
    apply(service, build.queue("team", {"std": {"cpu": 10_000, "memory": "1Ti"}}))


@pytest.mark.parametrize(("at_once", "values"), [(race_sums.HOLDINGS_AT_ONCE, usage_sums.LABEL_VALUES), (0, 0)])
def test_any_period_is_exact_before_while_and_after_it_is_summed(service, dashboard, monkeypatch, at_once, values):
    monkeypatch.setattr(race_sums, "HOLDINGS_AT_ONCE", at_once)
    monkeypatch.setattr(usage_sums, "LABEL_VALUES", values)
    play(service, ATTEMPTS)
    assert_agrees_with_ledger(dashboard)

    assert upkeep.sum_ledger(service) and upkeep.sum_ledger(service)
    assert_agrees_with_ledger(dashboard)

    assert sum_all(service)
    assert_agrees_with_ledger(dashboard)


def test_the_time_zone_of_a_session_changes_no_figure(service, dashboard):
    play(service, ATTEMPTS)
    sum_all(service)
    dashboard.connection.execute("SET timezone = 'Pacific/Marquesas'")

    assert_agrees_with_ledger(dashboard)


@pytest.mark.parametrize("function", ["usage_between", "largest_charges"])
def test_a_period_without_an_end_lasts_until_now(service, dashboard, function):
    play(service, ATTEMPTS)
    hours = f"SELECT sum(hours) FROM {function}('epoch', {{}}, 'cpu')"
    both = f"SELECT ({hours.format('NULL')}), ({hours.format('now()')})"

    ((unsummed, until_now),) = dashboard(both)
    assert unsummed == approx(until_now)

    assert sum_all(service)
    ((summed, until_now),) = dashboard(both)
    assert summed == approx(until_now)


def test_the_ledger_is_read_only_for_a_label_of_many_values(service, dashboard, monkeypatch):
    monkeypatch.setattr(usage_sums, "LABEL_VALUES", 1)
    play(service, {name: ATTEMPTS[name] for name in ("to-midnight", "short")})
    sum_all(service)
    service.sql("DELETE FROM past_holdings")

    def hours_by(label):
        return dashboard(
            f"SELECT label_value, sum(hours) FROM usage_between('epoch', now(), 'cpu', '{label}') GROUP BY 1"
        )

    assert hours_by("team") == [("vision", 55)]
    assert hours_by("run") == []
    assert dashboard("SELECT workload, hours FROM largest_charges('epoch', now(), 'memory')") == [
        ("to-midnight", 8 * 2**30),
        ("short", 2**30),
    ]


def test_the_largest_charges_are_those_of_the_period_and_the_namespaces(service, dashboard):
    play(service, {f"job-{cores}": (1, 2, cores, {}) for cores in range(1, 53)})
    sum_all(service)

    def largest(since, namespaces):
        sql = "SELECT hours FROM largest_charges(%s, now(), 'cpu', %s::text[])"
        return [row[0] for row in dashboard.connection.execute(sql, (moment(since), namespaces))]

    assert largest(-1, ["default"]) == list(range(52, 2, -1))
    assert largest(1.5, None) == [cores / 2 for cores in range(52, 2, -1)]
    assert largest(-1, ["other"]) == largest(-1, []) == []


def test_a_late_result_that_shortens_a_summed_attempt_counts_at_once(service, dashboard):
    fence = Fence(attempt=1, runner="runner-1")
    with at(MIDNIGHT):
        service.submit("silent", cpu=4, leaseSeconds=900)
        service.settle()
        service.change("silent", partial(runner_reports.heartbeat, fence=fence))
    with at(MIDNIGHT + HOUR):
        upkeep.expire_leases(service)
    charged = "SELECT u.hours, l.hours FROM usage_between({0}) u, largest_charges({0}) l".format(
        "'epoch', now(), 'cpu'"
    )
    assert sum_all(service) == 1
    assert dashboard(charged) == [(4, 4)]

    service.change("silent", partial(finish, fence=fence, ended_at=moment(0.125)))

    assert dashboard(charged) == [(0.5, 0.5)]
    assert sum_all(service) == 1
    assert dashboard(charged) == [(0.5, 0.5)]
