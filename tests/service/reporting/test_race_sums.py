"""The view `races` gives the same figures, whatever part of the ledger workers have summed."""

from datetime import timedelta
from functools import partial

import pytest

from queueing.model.lifecycle import runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.service.operations import upkeep
from queueing.store.reporting import race_sums
from tests.service.reporting.history import START, apply, at
from tests.support import quota_builders as build
from tests.support.service import finish, ready

DAY = 24 * 3600
MIDNIGHT = (START.replace(hour=0, minute=0) - timedelta(days=5) - START).total_seconds()


def race(service, name, second, seconds_to_ready, winner="slow", **fields):
    with at(second):
        service.submit(name, cpu=2, **fields)
        service.settle()
    with at(second + seconds_to_ready):
        service.change(name, ready(winner))
        service.settle()


def sum_all(service):
    periods = 0
    while upkeep.sum_ledger(service):
        periods += 1
    return periods


@pytest.fixture(autouse=True)
def _queue(service):
    racing = build.queue("team", {"fast": 9, "slow": 9}, checks={"capacity": None}, **build.race(build.MIGRATE))
    apply(service, build.check("capacity"), racing)


@pytest.mark.parametrize(("at_once", "periods"), [(race_sums.HOLDINGS_AT_ONCE, 2), (0, 5)])
def test_summed_periods_recent_holdings_and_live_ones_add_up(service, dashboard, monkeypatch, at_once, periods):
    monkeypatch.setattr(race_sums, "HOLDINGS_AT_ONCE", at_once)
    race(service, "old", MIDNIGHT + 100, 10, "fast")
    race(service, "mover", MIDNIGHT + DAY - 50, 20)
    with at(MIDNIGHT + DAY):
        service.change("mover", ready("fast"))
        service.settle()
    with at(MIDNIGHT + DAY + 60):
        service.change("old", finish)
    with at(MIDNIGHT + DAY + 90):
        service.change("mover", finish)
    race(service, "still-running", MIDNIGHT + DAY + 100, 30, "fast")
    race(service, "recent", 0, 40, "fast")
    expected = [
        ("team", "fast", 4, 4, 0, 32.5, pytest.approx(48.5), {}, 0),
        ("team", "slow", 4, 1, 3, 20, 20, {"cpu": 160}, 1),
    ]
    assert dashboard("SELECT * FROM races ORDER BY flavor") == expected

    assert sum_all(service) == periods

    assert dashboard("SELECT * FROM races ORDER BY flavor") == expected
    assert service.sql("SELECT sum(entered) FROM race_sums") == [(5,)]


def test_a_late_result_that_moves_an_end_into_a_summed_period_counts_once(service, dashboard):
    fence = Fence(attempt=1, runner="runner-1")
    race(service, "silent", MIDNIGHT - 100, 10, "fast", leaseSeconds=600)
    with at(MIDNIGHT - 80):
        service.change("silent", partial(runner_reports.heartbeat, fence=fence))
    with at(0):
        upkeep.expire_leases(service)
    assert sum_all(service) == 1
    before = dashboard("SELECT * FROM races ORDER BY flavor")
    assert [row[1:5] for row in before] == [("fast", 1, 1, 0), ("slow", 1, 0, 1)]

    service.change("silent", partial(finish, fence=fence, ended_at=START + timedelta(seconds=MIDNIGHT - 60)))

    assert dashboard("SELECT ended, reason FROM admissions") == [(MIDNIGHT - 60, "Finished")]
    assert dashboard("SELECT * FROM races ORDER BY flavor") == before
    assert sum_all(service) == 1
    assert dashboard("SELECT * FROM races ORDER BY flavor") == before
    assert service.sql("SELECT sum(entered), (SELECT count(*) FROM late_holdings) FROM race_sums") == [(2, 0)]
