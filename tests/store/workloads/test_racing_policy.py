"""Adding, changing and removing a concurrentAdmissionPolicy, on stored workloads."""

from functools import partial

import pytest

from queueing.model.config.manifest import Key
from queueing.model.errors import Invalid
from queueing.model.lifecycle import commands, runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.scheduling.scheduler import run_pass
from queueing.service.config import apply
from queueing.service.operations.doctor import damage
from queueing.service.scheduling.admission import admit
from queueing.store.scheduling import snapshots
from tests.support.queues import cluster_queue, whole_queue
from tests.support.quota_builders import HOLD, MIGRATE, race
from tests.support.service import bundle, finish, ready

QUOTAS = {"a": 2, "b": 1}
TEAM = Key("ClusterQueue", "", "team")


@pytest.mark.parametrize("mode", [HOLD, MIGRATE])
def test_racing_is_added_to_a_busy_queue_and_the_invariants_hold_after_every_step(service, monkeypatch, mode):
    monkeypatch.setattr(snapshots, "RECONCILE_AT_ONCE", 2)
    names = "runs", "leaves", "reserved", "waits", "off"
    service.apply(whole_queue("team", QUOTAS, checks=["capacity"]))
    service.submit(*names, gracePeriodSeconds=30)
    service.settle()
    for name, transition in (("runs", ready()), ("leaves", ready()), ("leaves", finish), ("off", commands.deactivate)):
        service.change(name, transition)
    events = service.events()

    assert service.apply(cluster_queue("team", QUOTAS, checks=["capacity"], mode=mode)).actions == [
        (TEAM, "configured")
    ]
    assert not damage(service.database)
    while service.woken():
        admit(service, "queue/team")
        assert not damage(service.database)

    assert service.events() == events
    assert service.states(*names) == ["Admitted", "Evicting", "QuotaReserved", "Pending", "Inactive"]
    assert service.change("reserved", ready())["state"] == "Admitted"
    service.change("runs", partial(runner_reports.requeue, fence=Fence(attempt=1)))
    service.change("leaves", partial(runner_reports.release, fence=Fence(attempt=1)))
    service.settle()
    assert service.variants("runs") == service.variants("waits") == {"a": "QuotaReserved", "b": "Pending"}


@pytest.mark.parametrize("mode", [MIGRATE, None])
def test_it_is_changed_or_removed_once_the_queue_is_drained_and_waiting_work_goes_on(service, mode):
    service.apply(whole_queue("team", QUOTAS, mode=HOLD))
    service.submit("w1", "w2", "w3", "w4")
    service.settle()
    changed = cluster_queue("team", QUOTAS, mode=mode)

    for dry_run in (True, False):
        with pytest.raises(Invalid, match=r"cannot change while workload default/w\d holds quota.*--drain"):
            apply.apply(service, bundle([changed]), dry_run)
    apply.set_stop_policy(service, TEAM, "HoldAndDrain")
    service.settle()
    service.apply(changed)
    assert not damage(service.database)
    apply.set_stop_policy(service, TEAM, "None")
    service.settle()

    assert service.states("w1", "w2", "w3", "w4") == [*3 * ["Admitted"], "Pending"]
    assert list(service.variants("w4")) == (["a", "b"] if mode else ["default"])
    assert service.get("w1")["pinnedVariant"] is None


def test_a_pin_that_outlasts_the_drain_keeps_the_policy_from_changing(service):
    service.apply(whole_queue("team", QUOTAS, **race(HOLD, after_eviction="KeepFlavor")))
    service.submit("w")
    service.settle()
    apply.set_stop_policy(service, TEAM, "HoldAndDrain")
    service.settle()

    with pytest.raises(Invalid, match="cannot change while workload default/w is pinned"):
        service.apply(cluster_queue("team", QUOTAS))


def test_a_workload_that_had_no_variant_left_gets_the_plain_one(service):
    service.apply(whole_queue("team", {"a": 0, "b": 0}, mode=HOLD))
    service.submit("w", allowedFlavors=["b"])
    service.apply(cluster_queue("team", {"a": 0}, mode=HOLD))
    service.settle()

    service.apply(cluster_queue("team", QUOTAS))
    service.settle()

    assert service.variants("w") == {"default": "Admitted"}


def test_a_grant_in_flight_keeps_the_policy_from_changing(service, threads):
    service.apply(whole_queue("team", QUOTAS, mode=HOLD))
    service.submit("w")
    scheduler = threads.pause(run_pass)
    worker = threads.start(admit, service, "queue/team", scheduler, until=scheduler)

    removal = threads.as_far_as_it_gets(service.apply, cluster_queue("team", QUOTAS))
    scheduler.resume()
    worker.result()

    with pytest.raises(Invalid, match="holds quota"):
        removal.result()
