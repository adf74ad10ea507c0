"""A diff foresees what the apply then does, and stores nothing."""

import json

import pytest

from queueing.manifests import read_label_selector
from queueing.model.errors import Invalid
from queueing.scheduling.scheduler import run_pass
from queueing.service.config import diff
from queueing.service.scheduling import admission, reconfiguration
from tests.manifests.builders import SECRET
from tests.support.node_builders import node, nodes, placing_queue, system_workload, taint
from tests.support.queues import PREEMPTS, local_queue, manifest, whole_queue
from tests.support.quota_builders import budget
from tests.support.service import bundle

LIMIT = "maximumExecutionTimeSeconds"
RECLAIMS = {"cohortName": "all", "preemption": {"reclaimWithinCohort": "Any"}}
MIGRATES = {"mode": "TryPreferredFlavors"}


def diff_of(service, manifests, prune=None):
    return diff.diff(service, bundle(manifests), prune=prune and read_label_selector(prune))


def everything(service):
    tables = service.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    return {name: sorted(service.sql(f"SELECT t::text FROM {name} t")) for (name,) in tables}


def foreseen(service, manifests):
    """Returns the reason of each victim, once the real apply has had the same."""
    service.settle()
    seen, stored = len(service.events()), everything(service)
    predicted = {each["name"]: each["reason"] for each in diff_of(service, manifests).would_evict}
    assert everything(service) == stored

    service.apply(manifests)
    service.settle()
    losses = ("Evicting", "Evicted", "QuotaReleased", "NodeFailing")
    assert predicted == {each["name"]: each["reason"] for each in service.events()[seen:] if each["type"] in losses}
    return predicted


def urgent_job(cpu):
    containers = [{"name": "main", "resources": {"requests": {"cpu": cpu}}}]
    pod_sets = [{"name": "main", "count": 1, "template": {"spec": {"containers": containers}}}]
    return manifest("Workload", "urgent", spec={"queueName": "team", "priority": 9, "podSets": pod_sets})


def test_a_drain_takes_running_work_and_a_hold_only_reservations(service):
    service.apply(whole_queue("team", {"spot": 2}) + whole_queue("checked", {"spot": 1}, checks=["capacity"]))
    service.apply([local_queue("other", "team")])
    service.submit("drained", gracePeriodSeconds=60)
    service.submit("spared", queue="other")
    service.submit("reserved", queue="checked")

    held = whole_queue("checked", {"spot": 1}, checks=["capacity"], stopPolicy="Hold")
    victims = foreseen(service, [*held, local_queue("team", "team", stopPolicy="HoldAndDrain")])

    assert victims == {"drained": "LocalQueueStopped", "reserved": "ClusterQueueStopped"}


def test_a_lower_quota_evicts_nobody(service):
    service.apply(whole_queue("team", {"spot": 2}))
    service.submit("a", "b")

    assert foreseen(service, whole_queue("team", {"spot": 1})) == {}


def test_switching_preemption_on_takes_only_the_victims_that_are_needed(service):
    service.apply(whole_queue("team", {"spot": 3}))
    service.submit("first", "second", "third")
    service.settle()
    service.submit("urgent", cpu=2, priority=1)

    assert foreseen(service, whole_queue("team", {"spot": 3}, **PREEMPTS)).keys() == {"second", "third"}


def test_queues_that_the_change_brings_into_one_group_are_judged_together(service):
    service.apply(whole_queue("team", {"spot": 2}) + whole_queue("owner", {"spot": 0}))
    service.submit("first", "second")
    service.submit("waits", queue="owner")

    joined = whole_queue("team", {"spot": 1}, cohortName="all") + whole_queue("owner", {"spot": 1}, **RECLAIMS)

    assert foreseen(service, joined) == {"second": "InCohortReclamation"}


@pytest.mark.parametrize(("hours", "victims"), [(1, set()), (2, {"low"})])
def test_a_new_budget_decides_whether_a_preemptor_can_pay(service, hours, victims):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("low", **{LIMIT: 3600})
    service.settle()
    service.submit("high", priority=1, **{LIMIT: 3600})

    changed = [*whole_queue("team", {"spot": 1}, **PREEMPTS), budget("hours", hours, "Total", clusterQueue="team")]

    assert foreseen(service, changed).keys() == victims


@pytest.mark.parametrize(("quotas", "reason"), [({"other": 1}, "FlavorRemoved"), ({"best": 1, "spot": 1}, "Migrated")])
def test_a_race_follows_its_flavors(service, quotas, reason):
    service.apply(whole_queue("team", {"spot": 1}, **MIGRATES))
    service.submit("a")

    assert foreseen(service, whole_queue("team", quotas, **MIGRATES)) == {"a": reason}


def test_a_race_migrates_once_the_check_that_held_it_back_is_removed(service):
    service.apply(whole_queue("team", {"spot": 1}, **MIGRATES))
    service.submit("a")
    service.settle()
    service.apply(whole_queue("team", {"best": 1, "spot": 1}, checks=["capacity"], **MIGRATES))

    assert foreseen(service, whole_queue("team", {"best": 1, "spot": 1}, **MIGRATES)) == {"a": "Migrated"}


@pytest.mark.parametrize(
    ("changed", "reason"),
    [(node("a", taints=[taint("repair", "NoExecute")]), "NodeTainted"), (node("a", ready=False), "NodeNotReady")],
)
def test_a_failing_node_names_the_work_on_it(service, changed, reason):
    service.apply([*placing_queue("team"), *nodes(a=1, b=1)])
    for name in "ab":
        service.submit(f"on-{name}", nodeName=name, gracePeriodSeconds=60)

    assert foreseen(service, [changed]) == {"on-a": reason}


def test_a_workload_in_the_files_preempts(service):
    service.apply(whole_queue("team", {"spot": 2}, **PREEMPTS))
    service.submit("first", "second")

    assert foreseen(service, [urgent_job(1)]) == {"second": "InClusterQueue"}
    assert diff_of(service, [urgent_job(1)]).changes == []


def test_a_victim_within_its_minimum_runtime_is_listed(service):
    service.apply(whole_queue("team", {"spot": 1}, preemption={**PREEMPTS["preemption"], "minimumRuntimeSeconds": 600}))
    service.submit("protected")
    service.settle()

    (victim,) = diff_of(service, [urgent_job(1)]).would_evict

    assert (victim.name, victim.reason, "default/urgent" in victim.message) == (
        "protected",
        "AfterMinimumRuntime",
        True,
    )


def test_a_diff_says_when_it_has_not_read_all_the_work(service, monkeypatch):
    service.apply(whole_queue("team", {"spot": 3}))
    service.submit("a", "b", "c")
    service.settle()
    monkeypatch.setattr(reconfiguration, "MAX_HOLDERS", 2)

    found = diff_of(service, whole_queue("team", {"spot": 3}, stopPolicy="HoldAndDrain"))

    assert len(found.would_evict) == 2 and "not listed" in found.warnings[-1]


def test_a_diff_does_not_wait_for_a_pass(service, threads):
    service.apply(whole_queue("team", {"spot": 1}))
    service.submit("a")
    scheduler = threads.pause(run_pass)
    threads.start(admission.admit, service, "queue/team", scheduler, until=scheduler)

    assert [each.name for each in diff_of(service, whole_queue("team", {"spot": 2})).changes] == ["team"]


def test_a_diff_is_refused_as_the_apply_would_be(service):
    service.apply(whole_queue("team", {"spot": 1}, mode="HoldFirstAdmission"))
    service.submit("a")
    service.settle()

    with pytest.raises(Invalid, match="migration cannot change"):
        diff_of(service, whole_queue("team", {"spot": 1}, **MIGRATES))
    with pytest.raises(Invalid, match="clusterQueue cannot change"):
        diff_of(service, [local_queue("team", "other")])


def test_a_changed_secret_shows_as_a_change_and_is_never_shown(service):
    def with_secrets(secret, word):
        webhook = {"url": f"https://hooks.invalid/{word}?key={word}", "secret": secret}
        pod_set = {"name": "main", "requests": {"cpu": 1}, "command": ["run"], "env": {"KEY": word, "SAME": "hush"}}
        return [
            manifest("AdmissionCheck", "hook", spec={"controllerName": "queueing/webhook", "webhook": webhook}),
            system_workload("daemon", "team", podSets=[pod_set]),
        ]

    other = "whsec_" + "b3RoZXIh" * 4
    created = diff_of(service, with_secrets(SECRET, "hush-1"))
    service.apply(with_secrets(SECRET, "hush-1"))
    changed = diff_of(service, with_secrets([other, SECRET], "hush-2"))

    assert [each for each in (SECRET[6:], other[6:], "hush") if each in json.dumps([created, changed])] == []
    check, daemon = changed.changes
    assert check.before["spec"]["webhook"]["secret"] == "*** (before)"
    assert check.after["spec"]["webhook"]["url"] == "https://hooks.invalid/*** (after)"
    assert daemon.after["spec"]["podSets"][0]["env"] == {"KEY": "*** (after)", "SAME": "***"}
    assert any("would roll out" in each for each in changed.warnings)
