"""Repair on real Postgres. Pods are placed first, and come to conflict when labels change."""

import logging

import msgspec
import pytest

from queueing.model.access import Caller, Role
from queueing.model.errors import Forbidden
from queueing.model.lifecycle import runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.schemas import Repair
from queueing.service.scheduling import repair
from queueing.service.workloads import changes
from queueing.store.workloads import journals
from tests.manifests.builders import HOSTNAME, avoiding, node, term, topology
from tests.support.interleaving import threads
from tests.support.queues import configuration, manifest, whole_queue
from tests.support.service import finish
from tests.support.tenant import conforming
from tests.support.waiting import wait_until

__all__ = ["threads"]


def machine(name, rack="r1", cpu=4):
    return node(name, {"rack": rack}, {"allocatable": {"cpu": cpu}})


def start(service, *machines, **repair):
    flavor = manifest("ResourceFlavor", "racked", spec={"topologyName": "one"})
    policy = [configuration(antiAffinityRepair=repair)] if repair else []
    queues = whole_queue("team", {"racked": 100})[1:]
    service.apply([topology("rack", HOSTNAME), flavor, *queues, *(machines or [machine("n1")]), *policy])


def place(service, name, avoids=None, key=HOSTNAME, **fields):
    service.submit(name, affinity=avoids and avoiding(term(key, app=avoids)), **fields)
    service.settle()


def label(service, *names):
    """Each gets its own name as its `app`."""
    for name in names:
        service.change(name, changes.Patch(Fence(), None, {"app": name}, {}))
    service.settle()


def nodes(service, *names):
    service.settle()
    admissions = (service.get(name)["admission"] for name in names)
    return [each and each["podSets"]["main"]["nodes"] for each in admissions]


def outcome(report):
    return [each["name"] for each in report["evicted"]], {each["name"]: each["reason"] for each in report["unfixable"]}


def clashing_pair(service, **fields):
    place(service, "a", avoids="b", priority=50, **fields)
    place(service, "b", avoids="a", priority=100, **fields)
    label(service, "a", "b")


def test_an_evictable_pod_that_avoids_a_protected_one_is_evicted(service):
    start(service)
    place(service, "s", protected=True)
    place(service, "a", avoids="s")
    label(service, "s")
    assert nodes(service, "a", "s") == [{"n1": 1}, {"n1": 1}]

    report = repair.repair(service, caller=Caller("ops", Role.ADMIN))

    assert outcome(report) == (["a"], {})
    assert report["evicted"][0]["avoids"] == {"name": "s", "podSet": "main", "node": "n1"}
    conforming(msgspec.to_builtins(report), Repair)
    assert nodes(service, "a", "s") == [None, {"n1": 1}]
    (event,) = service.events("a", "Evicted")
    assert (event["reason"], event["actor"]) == ("AntiAffinityViolated", "ops")
    service.apply([machine("n2")])
    assert nodes(service, "a", "s") == [{"n2": 1}, {"n1": 1}]


def test_a_term_that_only_a_protected_pod_has_is_reported(service):
    start(service)
    place(service, "s", avoids="a", protected=True)
    place(service, "a")
    label(service, "a")

    assert outcome(repair.repair(service)) == ([], {"s": "Protected"})
    assert nodes(service, "a", "s") == [{"n1": 1}, {"n1": 1}]


def test_of_two_that_avoid_each_other_only_the_lower_priority_goes(service):
    start(service)
    clashing_pair(service)

    assert outcome(repair.repair(service, dry_run=True)) == (["a"], {})
    assert nodes(service, "a", "b") == [{"n1": 1}, {"n1": 1}]
    assert outcome(repair.repair(service)) == (["a"], {})
    assert nodes(service, "a", "b") == [None, {"n1": 1}]


def test_a_relabelled_node_brings_pods_into_one_domain(service):
    start(service, machine("n1"), machine("n2", "r2"), machine("n3", "r3"))
    place(service, "s", labels={"app": "s"})
    place(service, "a", avoids="s", key="rack")
    assert (nodes(service, "a", "s"), outcome(repair.repair(service))) == ([{"n2": 1}, {"n1": 1}], ([], {}))

    service.apply([machine("n2", "r1")])

    (evicted,) = repair.repair(service)["evicted"]
    assert evicted["message"].endswith("on n2 avoids pod set main of workload default/s on n1, with the same rack")
    assert nodes(service, "a", "s") == [{"n3": 1}, {"n1": 1}]


def test_a_victim_has_its_grace_period_and_the_next_run_spares_the_other_side(service):
    start(service)
    clashing_pair(service, gracePeriodSeconds=600)

    assert [outcome(repair.repair(service)) for _ in range(2)] == [(["a"], {}), ([], {})]
    assert service.states("a", "b") == ["Evicting", "Admitted"]
    service.change("a", lambda journal, workload: runner_reports.release(journal, workload, Fence(attempt=1)))
    assert nodes(service, "a", "b") == [None, {"n1": 1}]


def test_node_fit_gives_a_free_slot_to_one_victim_only(service):
    start(service, nodeFit=True)
    place(service, "s")
    for name in "ab":
        place(service, name, avoids="s")
    label(service, "s")
    assert outcome(repair.repair(service)) == ([], dict.fromkeys("ab", "FitsNowhereElse"))

    service.apply([machine("n2", cpu=1)])

    assert outcome(repair.repair(service)) == (["a"], {"b": "FitsNowhereElse"})
    assert nodes(service, "a", "b", "s") == [{"n2": 1}, {"n1": 1}, {"n1": 1}]


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("b", finish),
        ("b", changes.Patch(Fence(), None, {"app": None}, {})),
        ("a", changes.Patch(Fence(), 2_000_000_000, {}, {})),
    ],
)
def test_what_changes_after_the_plan_is_respected(service, threads, monkeypatch, name, change):
    start(service)
    clashing_pair(service)
    monkeypatch.setattr(repair, "plan", planned := threads.pause(repair.plan))
    run = threads.start(repair.repair, service, until=planned)

    service.change(name, change)
    planned.resume()

    assert outcome(run.result()) == ([], {})
    assert nodes(service, "a") == [{"n1": 1}]


def test_two_runs_that_chose_opposite_sides_evict_one(service, threads, monkeypatch):
    start(service)
    clashing_pair(service, gracePeriodSeconds=600)
    monkeypatch.setattr(repair, "plan", planned := threads.pause(repair.plan))
    against_a = threads.start(repair.repair, service, until=planned)
    service.change("a", changes.Patch(Fence(), 200, {}, {}))
    monkeypatch.setattr(journals, "save", saved := threads.pause(journals.save))
    against_b = threads.start(repair.repair, service, until=saved)

    threads.as_far_as_it_gets(lambda: (planned.resume(), against_a.result()))
    saved.resume()

    assert [outcome(each.result())[0] for each in (against_a, against_b)] == [[], ["b"]]
    assert service.states("a", "b") == ["Admitted", "Evicting"]


def test_periodic_repair_costs_nothing_until_it_is_turned_on(service, monkeypatch):
    start(service)
    clashing_pair(service)

    with monkeypatch.context() as patched:
        patched.setattr(service.database, "engine", None)
        repair.repair_if_due(service)

    assert (repair.latest(service), service.states("a")) == (None, ["Admitted"])


def test_periodic_repair_runs_once_an_interval_and_keeps_its_report(service, threads, caplog):
    start(service, interval="1h", dryRun=True)
    clashing_pair(service)

    with caplog.at_level(logging.WARNING):
        for worker in [threads.start(repair.repair_if_due, service) for _ in range(4)]:
            worker.result()

    assert [each.split(":")[0] for each in caplog.messages] == ["Anti-affinity repair would evict default/a"]
    assert (repair.latest(service)["dryRun"], outcome(repair.latest(service))) == (True, (["a"], {}))
    service.apply([configuration(antiAffinityRepair={"interval": "1h"})])
    assert nodes(service, "a") == [{"n1": 1}]
    repair.repair_if_due(service)
    assert nodes(service, "a") == [{"n1": 1}]

    service.sql("UPDATE repairs SET ran_at = ran_at - interval '1 hour'")
    repair.repair_if_due(service)

    assert (repair.latest(service)["dryRun"], nodes(service, "a", "b")) == (False, [None, {"n1": 1}])


def test_a_worker_repairs_by_itself(service, new_stack):
    start(service, interval="1h")
    clashing_pair(service)
    service.apply([machine("n2")])

    new_stack(apis=0, database_url=service.database.url)

    wait_until(lambda: repair.latest(service) and service.states("a") == ["Admitted"])
    assert outcome(repair.latest(service)) == (["a"], {})
    assert [service.get(name)["admission"]["podSets"]["main"]["nodes"] for name in "ab"] == [{"n2": 1}, {"n1": 1}]


def test_an_operators_run_keeps_to_the_caps_and_is_for_admins(service):
    start(service, maxEvictionsPerRun=0)
    clashing_pair(service)

    assert outcome(repair.repair(service)) == ([], dict.fromkeys("ab", "RunLimit"))
    with pytest.raises(Forbidden):
        repair.repair(service, True, Caller("ci", Role.SUBMITTER))
