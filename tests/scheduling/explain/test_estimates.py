"""Start estimates, and the order of the line, from the stored state."""

from copy import copy
from datetime import timedelta
from functools import partial

import pytest
from fastapi.testclient import TestClient

from queueing.api.app import create_app
from queueing.api.routes import explanations
from queueing.model.config.manifest import Key
from queueing.service.operations import upkeep
from queueing.service.scheduling import estimates
from queueing.service.scheduling.explanations import explain, pending
from queueing.store.workloads import positions
from tests.support.quota_builders import Quota, budget, local_queue, queue
from tests.support.service import InProcess, finish
from tests.support.waiting import wait_until
from tests.upgrades.population import START, at

LIMIT = "maximumExecutionTimeSeconds"


def start(service, name, **options):
    answer = explain(service, "default", name, **options)
    if found := answer["estimatedStart"]:
        return (found.time - START) / timedelta(seconds=1), found.basis
    return answer["noEstimate"].reason


def test_time_limits_of_running_work_and_of_work_ahead_give_the_start(service, monkeypatch):
    with at(service, 0):
        service.apply([*queue("team", 2), *queue("paid", 9), budget("day", 1, clusterQueue="paid")])
        service.submit("a", "b", **{LIMIT: 100})
        service.submit("c", "d", cpu=2, gracePeriodSeconds=5, **{LIMIT: 50})
        service.submit("huge", cpu=3)
        service.submit("today", "tomorrow", queue="paid", **{LIMIT: 3000})
        service.submit("dear", queue="paid", **{LIMIT: 3601})
    with at(service, 10):
        assert [start(service, name) for name in "cd"] == [(100, "TimeLimits"), (155, "TimeLimits")]
        assert start(service, "tomorrow") == (86400, "TimeLimits")
        assert [start(service, name) for name in ("a", "huge", "dear")] == ["NotWaiting", "NeverFits", "NeverFits"]
        assert start(service, "c", with_estimate=False) == "NotAsked"
        monkeypatch.setattr(estimates, "MAX_HOLDERS", 1)
        assert start(service, "c") == (100, "TimeLimits")  # It is still fresh.
    with at(service, 30):
        assert start(service, "c") == "TooFarAhead"


def test_past_run_times_stand_in_for_limits_and_mind_how_long_work_has_run(service):
    with at(service, 0):
        service.apply(queue("team", 5))
        service.submit(*(f"past-{seconds}" for seconds in (10, 20, 30, 40, 100)))
        service.submit("running", "next", cpu=5)
    with at(service, 1):
        assert start(service, "next") == "NoRunTimes"
    for seconds in (10, 20, 30, 40, 100):
        with at(service, seconds):
            service.change(f"past-{seconds}", finish)
    for now, expected in ((101, 130), (150, 200), (400, 700)):
        with at(service, now):
            assert start(service, "next") == (expected, "PastRunTimes")


def test_a_line_that_is_looked_at_again_for_ever_still_lacks_run_times(service):
    with at(service, 0):
        service.apply([*queue("team", 2, "all"), *queue("other", 1, "all"), budget("day", 1, clusterQueue="team")])
        service.submit("runs", "endless", queue="other", cpu=3)
        service.submit("dear", **{LIMIT: 3601})
    with at(service, 1):
        assert start(service, "endless") == "NoRunTimes"


def test_a_line_that_goes_by_past_use_gets_estimates_far_ahead(service):
    by_use = {"admissionMode": "UsageBasedAdmissionFairSharing"}
    with at(service, 0):
        service.apply(
            [*queue("team", 1, queueingStrategy="StrictFIFO", admissionScope=by_use), local_queue("b", "team")]
        )
        service.submit("runs", "next", **{LIMIT: 100 * 86400})
    with at(service, 0):
        service.submit("rival", queue="b", **{LIMIT: 60})
    with at(service, 1):
        assert start(service, "next") == (100 * 86400 + 60, "TimeLimits")


@pytest.mark.parametrize(("seconds", "days"), [(3600, 1), (30 * 3600, 2)])
def test_work_in_another_cohort_gives_its_part_of_a_budget_back(service, seconds, days):
    with at(service, 0):
        service.apply([*queue("team", 1), *queue("other", 1), budget("day", 30, namespace="default")])
        service.submit("elsewhere", queue="other", **{LIMIT: seconds})
    with at(service, 1):
        service.submit("waits", **{LIMIT: 30 * 3600})
    with at(service, 2):
        assert start(service, "waits") == (days * 86400, "TimeLimits")


def test_other_cohorts_under_an_ample_budget_use_up_none_of_an_estimates_passes(service, monkeypatch):
    monkeypatch.setattr(estimates, "estimate", partial(estimates.estimate, max_passes=8))
    others = [f"other-{number}" for number in range(10)]
    with at(service, 0):
        service.apply([each for name in ("team", *others) for each in queue(name, 1)])
        service.apply(budget("ample", 10**6, namespace="default"))
        for seconds, name in enumerate(others, 10):
            service.submit(name, queue=name, **{LIMIT: seconds})
        service.submit("first", "second", "third", **{LIMIT: 100})
    with at(service, 1):
        assert start(service, "third") == (200, "TimeLimits")


def test_there_is_no_estimate_where_work_that_is_not_played_might_go_first(service, monkeypatch):
    monkeypatch.setattr(estimates, "MAX_WAITING", 2)
    monkeypatch.setattr(estimates, "_BEHIND", 2)
    strategies = {"strict": "StrictFIFO", "loose": "BestEffortFIFO", "booked": "Backfill"}
    with at(service, 0):
        service.apply([*queue("lender", 1, "all"), *queue("borrower", 0, "all")])
        service.apply(queue("owner", Quota(1, 0), "all"))
        service.submit("own", queue="owner", **{LIMIT: 1000})
        service.submit(*(f"lender-{n}" for n in range(9)), queue="lender", **{LIMIT: 100})
        service.submit("borrows", queue="borrower", cpu=2, **{LIMIT: 100})
        for name, strategy in strategies.items():
            service.apply(queue(name, 2, queueingStrategy=strategy))
            service.submit(f"{name}-long", queue=name, **{LIMIT: 100})
            service.submit(name, queue=name, cpu=2, **{LIMIT: 100})
            service.submit(*(f"{name}-{n}" for n in range(9)), queue=name, **{LIMIT: 30})
    with at(service, 1):
        assert start(service, "strict") == start(service, "booked") == (100, "TimeLimits")
        assert start(service, "loose") == start(service, "borrows") == "TooFarAhead"
        service.submit("owns", queue="owner", **{LIMIT: 100})
        assert start(service, "owns") == (1000, "TimeLimits")


def test_a_start_beyond_the_calendar_is_too_far_ahead(service):
    years = 365 * 86400
    with at(service, (9970 - START.year) * years):
        service.apply(queue("team", 1))
        service.submit(*"abcdef", **{LIMIT: 10 * years})
        assert start(service, "f") == "TooFarAhead"


def test_an_api_process_makes_one_estimate_at_a_time_and_answers_the_rest_meanwhile(service, threads, monkeypatch):
    service.apply(queue("team", 1))
    service.submit("a", "b", "c", **{LIMIT: 100})
    service.settle()
    # A semaphore that has had to wait stays bound to that event loop.
    monkeypatch.setattr(explanations, "_estimate_slot", slot := copy(explanations._estimate_slot))
    monkeypatch.setattr(estimates, "estimate", playing := threads.pause(estimates.estimate))
    path = "/v1/namespaces/default/workloads/{}/explain".format
    app = create_app(InProcess(service.database.url), "token")
    with TestClient(app, headers={"Authorization": "Bearer token"}) as http:
        first = threads.start(http.get, path("b"), until=playing)
        second = threads.start(http.get, path("c"))
        wait_until(lambda: second.done() or "waiters:1" in repr(slot))
        assert http.get(path("c"), params={"estimate": False}).json()["position"] == 2
        assert http.post("/v1/workloads", json={"queue": "team", "requests": {"cpu": 1}}).status_code == 201
        started = playing.calls
        playing.resume()
        assert [each.result().json()["estimatedStart"]["basis"] for each in (first, second)] == ["TimeLimits"] * 2
    assert (started, playing.calls) == (1, 2)


def line(service, name):
    """The list, which each workload's own position and a tenant's view must agree with."""
    names = [each["name"] for each in pending(service, Key("ClusterQueue", "", name), 0, 100)]
    places = list(range(1, len(names) + 1))
    assert [explain(service, "default", each, with_estimate=False)["position"] for each in names] == places
    read = service.database.transaction
    assert (
        read(lambda t: positions.positions(t, name, positions.pending(t, name, ("default",), None, 0, 100))) == places
    )
    return names


def test_the_line_follows_ageing_and_past_use(service):
    by_usage = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
    ageing = {"priorityAgeing": {"intervalSeconds": 10, "step": 5, "maxPriority": 5}}
    with at(service, 0):
        service.apply([*queue("fair", 1, **by_usage), local_queue("other", "fair"), *queue("team", 0, **ageing)])
        service.submit("a0", "a1", "a2", queue="fair", priority=9)
        service.submit("old")
    with at(service, 11):
        upkeep.fire_timers(service)
        service.submit("b0", "b1", queue="other")
        service.submit("urgent", priority=3)
    with at(service, 12):
        assert line(service, "fair") == ["b0", "b1", "a1", "a2"]
        assert line(service, "team") == ["old", "urgent"]
        assert [each["agedPriority"] for each in pending(service, Key("ClusterQueue", "", "team"), 0, 9)] == [5, None]
        service.change("a0", finish)
    assert service.states("b0", "a1") == ["Admitted", "Pending"]
