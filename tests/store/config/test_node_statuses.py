"""A node's status is stored apart from the configuration, and still reaches passes, rollouts and other processes."""

from contextlib import closing

import psycopg
import pytest

from queueing.manifests import compiler
from queueing.model.config.manifest import Key
from queueing.scheduling.scheduler import run_pass
from queueing.service.config import apply, describe
from queueing.service.scheduling import admission
from queueing.store import locks
from queueing.store.config import node_statuses
from queueing.store.rollouts import wakeups
from tests.support.node_builders import node, nodes, placing_queue, system_workload
from tests.support.service import InProcess, bundle


def failing(service):
    return [(each["name"], each["node"]) for each in service.events(type="NodeFailing")]


def versions(service):
    return service.sql("SELECT revision, (SELECT max(version) FROM node_statuses) FROM catalog")[0]


def test_a_status_changes_under_every_lock_of_the_configuration_and_makes_no_revision(service):
    service.apply([*placing_queue("team"), node("a")])
    service.submit("one")
    service.settle()
    revision, version = versions(service)

    with psycopg.connect(service.database.url) as other:
        other.execute(f"{locks.SHARE_CONFIGURATION_GATE}, pg_advisory_xact_lock({locks.APPLY_LOCK})")
        other.execute("SELECT FROM domains FOR UPDATE")
        applied = service.apply([*placing_queue("team"), node("a", ready=False)])

    assert [(key.name, action) for key, action in applied.actions if action != "unchanged"] == [("a", "configured")]
    assert versions(service) == (revision, version + 1)
    service.settle()
    assert failing(service) == [("one", "a")]


def test_a_status_that_is_unchanged_or_only_tried_takes_no_lock_and_writes_nothing(service):
    service.apply([*placing_queue("team"), node("a")])
    service.settle()
    before = versions(service)

    with psycopg.connect(service.database.url) as other:
        other.execute(f"SELECT pg_advisory_xact_lock({locks.STATUS_LOCK})")
        assert service.apply([node("a")]).actions[0][1] == "unchanged"
        assert apply.apply(service, bundle([node("a", 2)]), dry_run=True).actions[0][1] == "configured"

    assert (versions(service), service.woken()) == (before, [])


def test_requests_and_passes_go_on_while_a_status_is_being_written(service, threads, monkeypatch):
    service.apply([*placing_queue("team"), node("a")])
    monkeypatch.setattr(node_statuses, "change", uncommitted := threads.pause(node_statuses.change))
    report = threads.start(service.apply, [node("a", ready=False)], until=uncommitted)

    service.submit("one")
    service.settle()
    assert service.states("one") == ["Admitted"]

    uncommitted.resume()
    report.result()
    service.settle()
    assert failing(service) == [("one", "a")]


def test_pods_that_a_pass_places_on_a_node_that_has_just_failed_are_seen_to(service, threads):
    service.apply([*placing_queue("team"), node("a")])
    service.submit("one")
    decided = threads.pause(run_pass)
    stale = threads.start(admission.admit, service, "nodes", decided, until=decided)

    service.apply([node("a", ready=False)])
    decided.resume()
    stale.result()

    service.settle()
    assert failing(service) == [("one", "a")]


def test_a_failure_reaches_pods_although_the_queue_of_its_wakeup_is_being_deleted(service, threads, monkeypatch):
    service.apply([*placing_queue("first"), *placing_queue("team"), node("a")])
    apply.delete(service, Key("LocalQueue", "default", "first"))
    service.submit("one")
    service.settle()
    monkeypatch.setattr(node_statuses, "save", written := threads.pause(node_statuses.save))
    report = threads.start(service.apply, [node("a", ready=False)], until=written)

    deletion = threads.as_far_as_it_gets(apply.delete, service, Key("ClusterQueue", "", "first"))
    written.resume()
    report.result(), deletion.result()

    service.settle()
    assert failing(service) == [("one", "a")]


def test_a_rollout_that_consumes_the_wakeup_of_a_status_sees_that_status(service, monkeypatch):
    service.apply([*placing_queue("team"), node("a", ready=False), system_workload("agent", "team")])

    def recover_first(transaction, group, consume=wakeups.consume):
        service.apply([node("a")])
        return consume(transaction, group)

    monkeypatch.setattr(wakeups, "consume", recover_first)
    service.settle()
    assert service.sql("SELECT node FROM placements") == [("a",)]


def test_another_process_reads_only_the_status_that_changed(service, monkeypatch):
    service.apply([*placing_queue("team"), *nodes(a=1, b=1, c=1)])
    other = InProcess(service.database.url)
    with closing(other.database):
        before = other.database.transaction(lambda transaction: transaction.catalog)
        queue = before.queue("team")
        service.apply([node("b", 4)])
        read = []
        monkeypatch.setattr(
            compiler, "node_status", lambda json, real=compiler.node_status: read.append(json) or real(json)
        )
        after = other.database.transaction(lambda transaction: transaction.catalog)

    assert [each.fleet.machines["b"].allocatable for each in (before, after)] == [{"cpu": 1000}, {"cpu": 4000}]
    assert len(read) == 1
    assert after.queue("team") is queue


@pytest.mark.parametrize("change", ["cordon", "relabel", "recreate"])
def test_a_change_of_the_node_itself_leaves_it_the_latest_status(service, change):
    key = Key("Node", "", "a")
    service.apply([node("a")])
    service.apply([node("a", 2)])
    if change == "cordon":
        service.apply([node("a", 3)])
        apply.set_stop_policy(service, key, True)
    else:
        if change == "recreate":
            assert apply.delete(service, key)["status"]["allocatable"] == {"cpu": "2"}
        service.apply([node("a", 3, rack="r2")])

    assert describe.describe(service, key)["status"]["allocatable"] == {"cpu": "3"}
    assert service.sql("SELECT allocatable FROM dashboard.node_resources") == [(3,)]
