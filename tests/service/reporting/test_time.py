"""The views of budgets, reservations and past use, held against what the scheduler itself would work out."""

import re

import msgspec
import pytest

from queueing.model.access import SERVICE
from queueing.model.lifecycle import commands
from queueing.scheduling.quota import past_use
from queueing.scheduling.snapshot import Use
from queueing.service.operations import upkeep
from queueing.service.reporting import metrics
from queueing.store.scheduling import budget_accounts
from tests.service.reporting.history import apply, at
from tests.service.reporting.test_metrics import Scraped, scrape
from tests.service.reporting.timed import AGEING, BY_USAGE, HOUR, LIMIT
from tests.support import quota_builders as build
from tests.support.commands import ROOT
from tests.support.service import finish

DAY = 24 * HOUR


def assert_budgets_agree(service, dashboard):
    rows = dashboard.connection.execute(
        """
        SELECT now(), budget, period_start, period_end, hours, spent_hours, held_hours, left_hours
        FROM budgets ORDER BY budget
        """
    ).fetchall()
    assert rows
    for now, name, start, end, *hours in rows:
        rules, (account, settlements) = service.database.transaction(
            lambda it, name=name: (it.catalog.budgets[name], budget_accounts.read(it, [name])[name])
        )
        account.bring_up_to_date(rules, now, settlements)
        (limit,) = rules.limits
        costs = limit.cost, limit.part_of(account.spent), limit.part_of(account.held), max(0, account.balance(limit))
        assert hours == pytest.approx([limit.hours(each) for each in costs]), name
        assert (start, end) == ((None, None) if rules.period == "Total" else rules.period_at(now)), name


def test_budgets_are_right_while_settlements_wait_and_after_a_period_that_no_pass_has_seen(service, dashboard):
    dashboard.connection.execute("SET TimeZone = 'Pacific/Auckland'")
    scope = {"clusterQueue": "team"}
    with at(-40 * DAY):
        apply(
            service,
            build.queue("team", {"fast": {"cpu": 2, "memory": "8Gi"}, "slow": {"cpu": 9, "memory": "8Gi"}}),
            [build.budget(each.lower(), "1e4", each, **scope) for each in ("Day", "Week", "Month", "Total")],
            build.budget("fast", "+9k", "Total", flavor="fast", namespace="default"),
            build.budget("memory", "1.5Ti", "Month", resource="memory", **scope),
        )
        service.submit("early", "overrun", **{LIMIT: HOUR})
        service.submit("across", cpu="1500m", **{LIMIT: 50 * DAY})
        service.settle()
    with at(-40 * DAY + HOUR / 2):
        service.change("early", finish)
        service.submit("running", cpu="1500m", **{LIMIT: 50 * DAY})
        service.settle()
    assert_budgets_agree(service, dashboard)
    with at(HOUR / 2):
        service.change("across", finish)
        upkeep.fire_timers(service)
    assert service.database.transaction(lambda it: len(budget_accounts.read(it, ["total"])["total"][1])) == 2
    assert_budgets_agree(service, dashboard)
    assert dashboard("SELECT spent_hours, held_hours FROM budgets WHERE budget = 'total'") == [
        (0.5 + 1 + 1.5 * (40 * 24 + 0.5), 1.5 * 50 * 24)
    ]
    apply(service, build.budget("total", "1500m", "Total", **scope))
    assert_budgets_agree(service, dashboard)


def assert_past_use_agrees(service, dashboard):
    catalog, stored = service.database.transaction(
        lambda it: (it.catalog, it.rows("SELECT past_use::text FROM cluster_queues")[0][0])
    )
    uses = msgspec.json.decode(stored, type=dict[str, Use])
    rows = dashboard.connection.execute(
        "SELECT now(), namespace || '/' || queue, average, weighted_usage FROM local_queue_usage"
    ).fetchall()
    assert len(rows) == len(catalog.of_kind("LocalQueue"))
    for now, local, average, weighted in rows:
        use = uses.get(local) or Use(now)
        assert average == pytest.approx(past_use.average_at(use, now, catalog.configuration.usage), rel=1e-4)
        assert weighted == pytest.approx(past_use.weighted(catalog, local, use, now), rel=1e-4)


def test_past_use_is_decayed_to_now_and_weighted(time_played, scheduled):
    assert_past_use_agrees(time_played, scheduled)
    order = scheduled("SELECT queue FROM local_queue_usage ORDER BY weighted_usage")
    assert order == [("theirs",), ("heavy",), ("a",), ("weightless",)]


def test_past_use_under_the_default_half_life_none_and_one_that_has_passed_thousands_of_times(service, dashboard):
    with at(0):
        apply(service, build.queue("team", 4, **BY_USAGE))
        service.submit("a", cpu=2)
        service.settle()
        assert_past_use_agrees(service, dashboard)
        for half_life in ("0s", "1s"):
            apply(service, build.configuration(admissionFairSharing={"usageHalfLifeTime": half_life}))
            assert_past_use_agrees(service, dashboard)


def test_a_reservation_is_for_the_moment_when_the_holder_is_sure_to_be_gone(scheduled):
    end = 3.5 * HOUR
    assert scheduled("SELECT cluster_queue, workload, starts_by, flavors, amounts FROM backfill_reservations") == [
        ("a", "large", end, ["std"], {"cpu": 8})
    ]
    assert scheduled("SELECT name, protected_until, frees_quota_by FROM workloads ORDER BY name") == [
        ("done", None, None),
        ("large", None, None),
        ("running", 2 * HOUR, end),
    ]


def test_ageing_shows_and_what_is_over_does_not_wait_for_a_pass_to_vanish(service, dashboard):
    with at(0):
        apply(service, build.queue("team", 1, minimum=600, queueingStrategy="Backfill", **AGEING))
        service.submit("endless", "waiting", priority=1)
        service.settle()
    with at(200):
        upkeep.fire_timers(service)
        service.settle()
    assert dashboard("SELECT name, aged_priority, protected_until, frees_quota_by FROM workloads ORDER BY name") == [
        ("endless", 1, None, None),
        ("waiting", 7, None, None),
    ]
    assert dashboard("SELECT workload, starts_by FROM backfill_reservations") == [("waiting", None)]
    service.change("waiting", commands.deactivate)
    assert dashboard("SELECT workload FROM backfill_reservations") == []


def test_gauges_give_each_budget_to_those_who_may_see_it(time_played):
    whole = scrape(time_played)
    other = Scraped(metrics.scrape(time_played, msgspec.structs.replace(SERVICE, namespaces=("other",))).decode())

    hours = [
        whole(f"budget_{each}_seconds", budget="ours", resource="cpu") / 3600 for each in ("limit", "spent", "held")
    ]
    assert hours == [100, 2 * 0.5, 6 * 3.5]
    assert other("budget_limit_seconds", "budget") == {"theirs": 5 * 3600}


def test_the_docs_name_every_column(scheduled):
    section = (
        (ROOT / "docs/reference/sql-views.md").read_text().partition("## Budgets and time")[2].partition("\n## ")[0]
    )
    for view in ("budgets", "backfill_reservations", "local_queue_usage"):
        columns = {each.name for each in scheduled.connection.execute(f"TABLE {view}").description}
        assert columns <= set(re.findall(r"`(\w+)`", section))
