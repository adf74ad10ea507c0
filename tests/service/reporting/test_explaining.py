"""Explanations from the stored state: positions, the pending lists and the summary."""

from functools import partial
from random import Random

import pytest

from queueing.model.config.manifest import Key
from queueing.model.errors import NotFound
from queueing.model.lifecycle import check_reports, commands
from queueing.model.states import CheckState
from queueing.service.scheduling import admission
from queueing.service.scheduling.explanations import explain, pending
from queueing.store import tables
from tests.service.reporting.history import apply
from tests.support import quota_builders as build

TEAM = Key("ClusterQueue", "", "team")


def line(service, key=TEAM, offset=0, limit=1000):
    return [(each["position"], each["name"]) for each in pending(service, key, offset, limit)]


def positions(service, *names):
    return [explain(service, "default", name)["position"] for name in names]


@pytest.mark.parametrize("race", [{}, build.race(build.HOLD)])
def test_positions_agree_with_the_list_and_with_the_order_of_admission(service, race):
    apply(service, build.queue("team", {"a": 0, "b": 0}, **race), build.local_queue("second", "team"))
    random, second = Random(0), set()
    for batch in range(12):
        names, queue = [f"w{batch}-{number}" for number in range(25)], random.choice(["team", "second"])
        service.submit(*names, queue=queue, cpu=random.randint(1, 2), priority=random.randint(0, 2))
        second |= set(names if queue == "second" else ())
        if batch == 8:
            service.settle()  # No pass sees the rest.

    whole = line(service)
    names = [name for _, name in whole]

    assert [position for position, _ in whole] == list(range(1, 301))
    assert positions(service, *names[::33]) == list(range(1, 301, 33))
    assert line(service, offset=20, limit=7) == whole[20:27]
    own = list(enumerate((name for name in names if name in second), 1))
    assert line(service, Key("LocalQueue", "default", "second"), 30, 5) == own[30:35]

    service.settle()
    assert line(service) == whole
    apply(service, build.queue("team", {"a": 1000, "b": 0}, **race))
    assert [event["name"] for event in service.events(type="Admitted")] == names


def test_a_higher_priority_that_takes_a_claim_goes_before_the_preemptor(service):
    apply(service, build.queue("team", 1, within="LowerPriority"))
    for name, fields in (
        ("victim", {"gracePeriodSeconds": 600}),
        ("urgent", {"priority": 1}),
        ("top", {"priority": 9}),
    ):
        service.submit(name, **fields)
        service.settle()

    assert line(service) == [(1, "top"), (2, "urgent")]
    assert positions(service, "top", "urgent", "victim") == [1, 2, None]
    service.change("victim", partial(commands.finish, force=True))
    service.settle()
    assert line(service) == [(1, "urgent")]


def test_a_retry_goes_to_the_back(service):
    apply(service, build.check("capacity"), build.queue("team", 1, checks={"capacity": None}))
    service.submit("retried", "next")
    service.settle()
    service.change("retried", partial(check_reports.report, report=check_reports.Report("capacity", CheckState.RETRY)))

    assert line(service) == [(1, "next"), (2, "retried")]
    assert positions(service, "next", "retried") == [1, 2]


def test_explaining_changes_nothing_even_where_a_pass_would_preempt(service):
    def everything():
        rows = [f"SELECT each::text FROM {name} each" for name in tables.metadata.tables]
        return sorted(service.sql(" UNION ALL ".join([*rows, "SELECT last_value::text FROM numbers"])))

    apply(service, build.queue("team", 1, within="LowerPriority"))
    service.submit("low")
    service.settle()
    service.submit("urgent", priority=5)
    before = everything()

    explanation = explain(service, "default", "urgent")

    assert (explanation["position"], explanation["blockers"]) == (1, [])
    assert "next pass" in explanation["summary"]
    assert everything() == before


def test_the_summary_is_about_a_flavor_that_it_could_get(service):
    apply(service, build.queue("team", {"tiny": {"cpu": 1, "memory": "1Mi"}, "large": {"cpu": 1, "memory": "9Mi"}}))
    service.submit("on-tiny", "on-large")
    service.submit("w", requests={"cpu": 1, "memory": "2Mi"})
    service.submit("hopeless", requests={"cpu": 1, "memory": "10Mi"})
    service.settle()

    assert explain(service, "default", "w")["summary"].startswith("It needs 1 cpu on large, and 0 is available")
    assert explain(service, "default", "hopeless")["summary"].startswith("It can never fit")


def test_a_failing_scheduler_is_a_blocker_but_its_error_is_not_shown(service):
    def broken(*arguments):
        raise RuntimeError("about another team's workload")

    apply(service, build.queue("team", 1))
    service.submit("w")
    admission.admit(service, "queue/team", broken)

    (blocker,) = explain(service, "default", "w")["blockers"]

    assert blocker.reason == "PassFailed" and "another team" not in blocker.message
    service.sql("UPDATE domains SET retry_at = NULL")
    service.settle()


def test_workloads_that_do_not_wait(played):
    assert explain(played, "default", "high")["summary"] == "It has finished: Succeeded."
    assert explain(played, "default", "low")["summary"] == "It is admitted."
    assert "waits for check capacity" in explain(played, "default", "racer")["summary"]
    assert positions(played, "high", "low", "racer", "off", "waiter") == [None, None, None, None, 1]
    with pytest.raises(NotFound):
        explain(played, "default", "nobody")
    with pytest.raises(NotFound):
        line(played)


def test_the_routes(stack):
    stack.http.post("/v1/apply", json=build.queue("explained", 1)).raise_for_status()
    stack.http.post("/v1/workloads", json=build.job("explained", 2, "explained")).raise_for_status()

    explanation = stack.http.get("/v1/namespaces/default/workloads/explained/explain").json()

    assert (explanation["position"], explanation["blockers"][0]["maximum"]) == (1, "1")
    for queue in ("clusterqueues", "namespaces/default/localqueues"):
        (item,) = stack.http.get(f"/v1/{queue}/explained/pending").json()["items"]
        assert (item["position"], item["name"]) == (1, "explained")


@pytest.mark.parametrize("race", [{}, build.race(build.HOLD)])
def test_what_no_wait_can_help_comes_first(service, race):
    apply(service, build.queue("team", {"a": 1, "b": 2}, queueingStrategy="StrictFIFO"))
    if race:
        apply(service, build.queue("racing", {"a": 1, "b": 2}, stopPolicy="Hold", **race))
    queue, passing = ("racing", "ClusterQueueStopped") if race else ("team", "BehindInLine")
    service.submit("runs", "head", "fits-b", queue=queue, cpu=2)
    service.submit("huge", queue=queue, cpu=3)
    service.submit("odd", queue=queue, requests={"example.com/gpu": 1})
    service.settle()

    for name, first in {"huge": "NeverFits", "odd": "ResourceNotCovered", "fits-b": passing}.items():
        found = explain(service, "default", name)
        assert (found["blockers"][0].reason, found["blockers"][0].message) == (first, found["summary"])
        assert passing in [each.reason for each in found["blockers"]]
