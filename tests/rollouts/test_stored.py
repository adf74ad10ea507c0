"""Rollouts through the use cases, on real Postgres."""

import sys
from functools import partial

import pytest

from queueing.model.config.manifest import Key
from queueing.model.errors import Conflict, Invalid, NotFound
from queueing.model.instances import NODE, VERSION
from queueing.model.lifecycle import commands, runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.rollouts import planner
from queueing.service.config import apply, describe
from queueing.service.rollouts import commands as rollouts
from queueing.service.rollouts import reconcile
from queueing.service.scheduling import admission, progress
from queueing.service.workloads.changes import Patch
from tests.rollouts.sites import GRACEFUL, ROLLOUT
from tests.rollouts.systems import AGENT, agent
from tests.support.queues import whole_queue
from tests.support.service import bundle


def test_an_agent_finds_its_instance_and_what_to_run(site):
    site.apply(agent(pods={"command": ["run", "it"], "env": {"A": "ü '\""}, "labels": {"app": "x"}}))
    instance = site.on("b")
    assert instance["systemWorkload"] == "agent"
    assert instance["podSets"][0].items() >= {"command": ["run", "it"], "env": {"A": "ü '\""}, "nodeName": "b"}.items()
    marks = {"queueing/system-workload": "agent", "queueing/pod-set": "main", VERSION: "1", NODE: "b"}
    assert instance["labels"] == marks | {"app": "x"}


def test_canaries_promotion_and_undo(site, service):
    site.roll_out(agent("v1"))
    service.apply([agent("v2", canaryPercent=10)])
    assert site.shows("version", "state") == (2, "Progressing")
    assert not (found := progress.progress(service)).has_passed(found.horizon, "default")
    service.settle()
    with pytest.raises(Conflict, match="0 of 1 canaries"):
        rollouts.promote(service, "default", "agent")
    site.start("a")
    with pytest.raises(Conflict, match="is at version 2, not 1"):
        rollouts.promote(service, "default", "agent", version=1)
    for _ in range(2):
        assert rollouts.promote(service, "default", "agent", version=2)["promotedAt"]
        service.settle()
        assert site.running() == {"a": "v2", "b": "v2", "c": "v1"}

    for _ in range(2):
        assert rollouts.undo(service, "default", "agent", version=2)["version"] == 3
    service.settle()
    site.start("b", "a")
    assert (site.running(), site.shows("state")) == (dict.fromkeys("abc", "v1"), ("Succeeded",))
    assert describe.describe(service, AGENT)["spec"]["podSets"][0]["image"] == "v1"


def test_a_revert_survives_a_crash_after_the_failure_and_the_failed_version_can_be_applied_again(site, service):
    site.roll_out(agent("v1"))
    site.apply(broken := agent("v2", autoRevert=True))
    service.sql("UPDATE rollouts SET rollout = rollout::jsonb || jsonb_build_object('deadline_at', now())")
    site.fire_timer()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(reconcile, "_revert", lambda *_: sys.exit())
        with pytest.raises(SystemExit):
            service.settle()
    assert site.shows("version", "state") == (2, "Failed")

    service.settle()
    assert (site.running(), site.shows("version", "revertedFrom")) == (dict.fromkeys("abc", "v1"), (3, 2))
    assert site.apply(broken).actions == [(AGENT, "configured")]
    assert site.running()["a"] == "v2"


def test_a_replacement_is_in_line_when_its_room_is_freed_even_if_a_pass_comes_before_the_rollout(site, service):
    site.roll_out(agent(cpu=4, spec=GRACEFUL))
    service.submit("eager", queue="q", cpu=4)
    site.apply(agent("v2", 4, spec=GRACEFUL))
    service.change(site.on("a", "Evicting")["name"], partial(runner_reports.release, fence=Fence(attempt=1)))
    admission.admit(service, "nodes")
    assert (site.running()["a"], service.states("eager")) == ("v2", ["Pending"])


def test_freed_room_wakes_a_rollout_only_if_it_waits_for_that_node(site, service):
    site.roll_out(agent())
    service.submit("in-the-way", queue="q", cpu=3, nodeName="c")
    service.submit("elsewhere", queue="q", nodeName="a")
    service.settle()
    site.apply(agent("v2", 2, maxParallel=3))
    service.change("elsewhere", commands.finish)
    assert service.woken() == ["nodes"]
    service.change("in-the-way", commands.finish)
    service.settle()
    assert site.running() == dict.fromkeys("abc", "v2")


def test_an_edit_in_place_is_stored_with_its_terms(site, service):
    site.roll_out(agent(spec={"leaseSeconds": 60}))
    uid = site.on("a")["uid"]
    site.apply(agent(spec={"priority": 5, **GRACEFUL}))
    edited = site.on("a")
    assert (edited["uid"], edited["priority"], edited["labels"][VERSION]) == (uid, 5, "2")
    assert (edited["gracePeriodSeconds"], edited["leaseExpiresAt"]) == (30, None)
    assert service.change(edited["name"], commands.deactivate)["state"] == "Evicting"
    site.apply(agent(spec={"leaseSeconds": 60}))
    assert site.on("b")["leaseExpiresAt"]


def test_a_deleted_instance_comes_back_by_the_timer(site, service):
    site.roll_out(agent())
    service.change(site.on("a")["name"], commands.delete)
    service.settle()
    service.sql("UPDATE posts SET restart_at = now() WHERE restart_at IS NOT NULL")
    site.fire_timer()
    service.settle()
    assert site.running() == dict.fromkeys("abc", "v1")


def test_it_works_in_batches_and_leaves_nothing_behind_when_deleted(site, service, monkeypatch):
    monkeypatch.setattr(reconcile, "STEPS_AT_ONCE", 2)
    service.apply([agent()])
    admission.admit(service, ROLLOUT)
    assert len(site.instances()) == 2
    service.settle()
    assert site.running() == dict.fromkeys("abc", "v1")

    apply.delete(service, AGENT)
    with pytest.raises(NotFound):
        site.shows("state")
    service.settle()
    assert service.sql("SELECT 1 FROM rollouts UNION ALL SELECT 2 FROM posts UNION ALL SELECT 3 FROM workloads") == []


def test_its_queue_cannot_be_deleted_and_one_without_a_topology_is_warned_about(site, service):
    applied = site.apply(*whole_queue("plain", {"quota-only": 4}), agent(spec={"queue": "plain"}))
    assert applied.warnings == [
        f"{AGENT} starts and stops no instance while ClusterQueue plain has no flavor with a topology"
    ]
    with pytest.raises(Conflict, match="in use by SystemWorkload default/agent"):
        apply.delete(service, Key("LocalQueue", "default", "plain"))


def test_no_workload_can_pose_as_an_instance_and_no_instance_can_be_disguised(site, service):
    site.apply(agent())
    service.submit("mine", queue="q")
    with pytest.raises(Invalid, match="only the service sets it"):
        service.submit("poser", queue="q", labels={NODE: "a"})
    for name, value in (("mine", "a"), (site.on("a")["name"], "b"), (site.on("a")["name"], None)):
        with pytest.raises(Invalid, match="only the service sets it"):
            service.change(name, Patch(Fence(), None, {NODE: value}, {}))
    with pytest.raises(Conflict, match="no pod to spare"):
        service.change(site.on("a")["name"], Patch(Fence(), None, {}, {"main": 1}))
    assert service.change(site.on("a")["name"], Patch(Fence(), None, {"seen": "yes"}, {}))["labels"]["seen"] == "yes"


def test_a_look_that_fails_is_shown_and_tried_again_later(site, service):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(planner, "plan", lambda *_: 1 / 0)
        site.apply(agent())
    assert "failed with ZeroDivisionError" in site.shows("message")[0]
    site.fire_timer()
    service.settle()
    assert site.running() == dict.fromkeys("abc", "v1")


def image(service):
    return describe.describe(service, AGENT)["spec"]["podSets"][0]["image"]


def undo(site, *nodes):
    rollouts.undo(site.service, "default", "agent")
    site.service.settle()
    site.start(*nodes)


def test_a_promotion_and_an_undo_outlast_the_unchanged_file(site, service):
    site.roll_out(agent("v1"))
    site.apply(file := agent("v2", canaryPercent=10))
    site.start("a")
    promoted_at = rollouts.promote(service, "default", "agent")["promotedAt"]
    site.apply(file)
    assert site.shows("version", "promotedAt") == (2, promoted_at)
    undo(site, "b", "a")

    tried = apply.apply(service, bundle([file]), dry_run=True)

    assert site.apply(file) == tried
    assert tried.actions == [(AGENT, "unchanged")]
    assert tried.warnings[0].startswith(f"{AGENT} keeps the spec of version 3, since this one was undone")
    assert (site.running(), site.shows("version")) == (dict.fromkeys("abc", "v1"), (3,))
    site.apply(file | {"metadata": {"name": "agent", "annotations": {"commit": "f00"}}})
    assert image(service) == "v1"
    site.apply(agent("v2", canaryPercent=10, spec={"labels": {"try": "2"}}))
    assert image(service) == "v2"


def test_an_undone_spec_rolls_out_again_once_the_file_has_been_corrected_in_between(site, service):
    site.roll_out(agent("v1"))
    site.apply(agent("v2"))
    undo(site, "a")

    apply.apply(service, bundle([agent("v1")]), dry_run=True)
    assert site.apply(agent("v2")).actions == [(AGENT, "unchanged")]
    assert site.apply(agent("v1")) == ([(AGENT, "unchanged")], [])
    assert site.apply(agent("v2")) == ([(AGENT, "configured")], [])


def test_several_undos_outlast_the_file_that_was_applied_last(site, service):
    site.roll_out(agent("v1"))
    site.roll_out(agent("v2"))
    site.apply(agent("v3"))
    undo(site, "a")
    undo(site, "a", "b", "c")

    site.apply(agent("v3"))
    assert image(service) == "v1"
    site.apply(agent("v2"))
    assert image(service) == "v2"
