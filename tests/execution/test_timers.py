"""Each timer really fires, and each route works, on the real stack. The rules themselves have unit tests."""

from datetime import timedelta

import pytest

from queueing.client import Conflict, NotFound
from tests.support.queues import manifest

SECOND = timedelta(seconds=1)


def test_the_grace_deadline_frees_the_quota_of_a_victim_that_never_releases(team):
    team.open().admit("low", gracePeriodSeconds=1)
    team.admit("high", priority=10)
    assert team.story("Evicting", "Evicted", "Admitted")[1:] == [
        ("low", "Evicting"),
        ("low", "Evicted"),
        ("high", "Admitted"),
    ]
    assert team.event("low", "Evicted").time - team.event("low", "Evicting").time >= SECOND


def test_an_expired_lease_deactivates_or_requeues(team):
    team.open({"plain": 2})
    team.submit("left", leaseSeconds=1, gracePeriodSeconds=600)
    team.submit("pooled", leaseSeconds=1, onLeaseExpiry="Requeue")
    assert team.reaches("left", "Inactive").reason == "LeaseExpired"
    assert team.event("pooled", "Evicted").reason == "LeaseExpired"
    assert team.reaches("pooled", "Admitted").admission.attempt > 1
    team.finish("pooled")


def test_a_queues_execution_time_deactivates(team):
    team.open(executionTime={"defaultSeconds": 1}).submit("long")
    ended = team.reaches("long", "Inactive")
    assert ended.reason == "MaximumExecutionTimeExceeded" and ended.execution_seconds >= 1


def test_a_check_that_does_not_answer_counts_as_retry(team, client):
    team.open(checked=True)
    team.apply(
        manifest("AdmissionCheck", team.name, spec={"controllerName": "example.com/checker", "timeoutSeconds": 1})
    )
    team.submit("job")
    released = team.event("job", "QuotaReleased")
    assert released.reason == "CheckTimeout"
    with pytest.raises(Conflict):
        client.report_check("job", team.name, "Ready", namespace=team.name, reservation=released.reservation)
    team.finish("job")


def test_a_delayed_variant_joins_the_race_later(team):
    variants = [
        {"name": "now", "allowedResourceFlavors": ["fine"]},
        {"name": "later", "allowedResourceFlavors": ["plain"], "createDelaySeconds": 1},
    ]
    migration = {"mode": "HoldFirstAdmission", "constraints": {"explicitVariants": variants}}
    team.open({"fine": 0, "plain": 1}, concurrentAdmissionPolicy={"migration": migration})
    job = team.admit("job")
    assert job.admission.variant == "later" and job.admitted_at - job.created_at >= SECOND


def test_a_patch_gives_back_pods_relabels_and_preempts(team, client):
    team.open({"plain": 3}).admit("wide", count=3, labels={"a": "1", "b": "2"})
    team.submit("small")
    wide = client.patch("wide", namespace=team.name, reclaimable_pods={"main": 1}, labels={"a": None, "c": "3"})
    assert (wide.admission.pod_sets["main"].count, wide.labels) == (2, {"b": "2", "c": "3"})
    assert [each.name for each in client.list_workloads(namespace=team.name, label_selector="c=3")] == ["wide"]
    team.reaches("small", "Admitted")
    team.submit("late", cpu=3)
    team.settle()
    assert client.patch("late", namespace=team.name, priority=10).state == "Pending"
    team.reaches("late", "Admitted")


def test_a_requeue_starts_a_new_attempt_and_is_safe_to_repeat(team, client):
    fence = team.open().admit("job", gracePeriodSeconds=600).fence("me")
    assert client.requeue("job", **fence).state == "Pending"
    team.reaches("job", "Admitted")
    assert client.requeue("job", **fence).admission.attempt == 2
    with pytest.raises(Conflict):
        client.heartbeat("job", **fence)


def test_a_deleted_workload_keeps_its_quota_until_it_has_stopped(team, client):
    fence = team.open().admit("job", gracePeriodSeconds=600).fence("me")
    team.submit("next")
    assert client.delete("job", namespace=team.name).state == "Evicting"
    team.settle()
    assert (client.heartbeat("job", **fence).state, team.get("next").state) == ("Evicting", "Pending")
    client.release("job", **fence)
    team.reaches("next", "Admitted")
    with pytest.raises(NotFound):
        team.get("job")
