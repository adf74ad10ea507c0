"""The sums of chargeback, on a clock that the test sets."""

from datetime import UTC, datetime, timedelta

import pytest

from queueing.manifests import usage_query
from queueing.model.errors import Invalid
from queueing.service.operations import upkeep
from queueing.service.reporting import usage
from tests.support.quota_builders import check, local_queue, queue
from tests.support.service import finish
from tests.upgrades.population import START, at

HOUR = 3600


def hours(service, by, since=0, until=None):
    window = (None if each is None else START + timedelta(hours=each) for each in (since, until))
    return [tuple(each.values()) for each in usage.usage(service, by, *window)["items"]]


def test_ended_and_running_work_is_summed_within_the_window(service, monkeypatch):
    with at(service, 0):
        service.apply([*queue("team", {"std": {"cpu": 4, "memory": "1Ki"}}), local_queue("other", "team")])
        service.submit("ended", cpu="1500m", labels={"team": "a"})
        service.submit("running", queue="other", requests={"cpu": 2, "memory": 100}, literalRequests=True)
        service.submit("waiting", cpu=4)
    with at(service, 2 * HOUR):
        service.change("ended", finish)

    with at(service, 5 * HOUR):
        assert hours(service, "namespace") == [("default", "std", "cpu", 13), ("default", "std", "memory", 500)]
        assert hours(service, "cluster-queue", 3, 99) == [("team", "std", "cpu", 4), ("team", "std", "memory", 200)]
        assert hours(service, "label=team", 1, 1.5) == [
            ("a", "std", "cpu", 0.75),
            (None, "std", "cpu", 1),
            (None, "std", "memory", 50),
        ]
        assert hours(service, "queue")[-1] == ("default", "team", "std", "cpu", 3)
        assert hours(service, "queue", -9, 0) == hours(service, "queue", 6, 9) == []
        monkeypatch.setattr(usage_query, "MAX_ROWS", 2)
        assert len(hours(service, "namespace")) == 2
        with pytest.raises(Invalid, match="more than 2 rows"):
            hours(service, "queue")


def test_quota_that_only_waited_for_a_check_is_free_and_ageing_shows(service):
    with at(service, 0):
        ageing = {"intervalSeconds": 60, "step": 5, "maxPriority": 7}
        service.apply([check("capacity"), *queue("team", 2, checks={"capacity": None}, priorityAgeing=ageing)])
        service.submit("ended", "reserved")
        service.submit("waiting", cpu=2)
    assert "agedPriority" not in service.get("waiting")["variants"][0]
    with at(service, 200):
        upkeep.fire_timers(service)
        service.change("ended", finish)
        assert hours(service, "namespace") == []
    assert service.get("waiting")["variants"][0]["agedPriority"] == 7


def test_the_window_starts_with_the_month_that_it_ends_in():
    march, april, now = (datetime(2026, month, day, tzinfo=UTC) for month, day in ((3, 1), (4, 1), (4, 9)))
    assert usage_query.window_of(None, None, now) == usage_query.Window(april, now)
    assert usage_query.window_of(None, april, now) == usage_query.Window(march, april)
    assert usage_query.read_time("since", "2026-03-01T02:00+02:00") == march
