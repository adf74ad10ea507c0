"""An apply that prunes: what it removes, and what makes it change nothing."""

import pytest

from queueing.manifests import read_label_selector
from queueing.model.errors import Conflict, Invalid
from queueing.service.config import apply
from queueing.store.workloads import journals
from tests.store.config.test_diff import diff_of, everything
from tests.support.node_builders import nodes, placing_queue, system_workload
from tests.support.queues import configuration, local_queue, manifest, whole_queue
from tests.support.quota_builders import budget
from tests.support.service import bundle, finish


def in_git(*manifests):
    return [
        each | {"metadata": each["metadata"] | {"labels": each["metadata"].get("labels", {}) | {"source": "git"}}}
        for each in manifests
    ]


def prune(service, manifests, selector="source=git", **options):
    applied = apply.apply(service, bundle(manifests), prune=read_label_selector(selector), **options)
    return [str(key) for key, action in applied.actions if action == "pruned"]


def stored(service):
    return {f"{kind} {name}" for kind, name in service.sql("SELECT kind, name FROM objects WHERE body IS NOT NULL")}


KEPT = in_git(*whole_queue("team", {"spot": 1}))
OLD = in_git(*whole_queue("old", {"legacy": 1}, checks=["capacity"], cohortName="child"))


def test_all_that_has_left_the_files_goes_together_and_the_rest_stays(service):
    cohorts = manifest("Cohort", "root"), manifest("Cohort", "child", spec={"parentName": "root"})
    more = in_git(*cohorts, budget("hours", 1, clusterQueue="old"), system_workload("daemon", "team"))
    service.apply([*KEPT, manifest("ResourceFlavor", "by-hand"), configuration()])
    expected = stored(service)
    service.apply(OLD + more)
    service.submit("done", queue="old", maximumExecutionTimeSeconds=60)
    service.settle()
    service.change("done", finish)
    before = everything(service)

    shown = diff_of(service, KEPT, "source=git").changes
    rehearsed = prune(service, KEPT, dry_run=True)
    assert everything(service) == before
    pruned = prune(service, KEPT)
    service.settle()

    assert len(pruned) == len(OLD + more) and pruned == rehearsed
    assert [(each.kind, each.action, each.after) for each in shown] == [
        (it.split()[0], "pruned", None) for it in pruned
    ]
    assert stored(service) == expected
    assert prune(service, KEPT) == []


def test_an_object_goes_in_the_apply_that_stops_naming_it(service):
    service.apply(KEPT)

    assert prune(service, in_git(*whole_queue("team", {"renamed": 1}))) == ["ResourceFlavor spot"]


@pytest.mark.parametrize(
    ("files", "refusal"),
    [
        (KEPT[1:], "ResourceFlavor spot would be pruned, but is in use by ClusterQueue team"),
        (KEPT[:2], "LocalQueue default/team would be pruned, but is in use by workload default/a"),
        (in_git(*whole_queue("team", {"renamed": 1})), "ResourceFlavor spot .* in use by workload default/a"),
    ],
)
def test_what_is_in_use_refuses_the_whole_apply(service, files, refusal):
    service.apply(KEPT + OLD)
    service.submit("a")
    service.settle()
    before, files = everything(service), [*files, manifest("ResourceFlavor", "new")]

    for attempt in (prune, diff_of):
        with pytest.raises(Conflict, match=refusal):
            attempt(service, files, "source=git")

    assert everything(service) == before


def test_an_object_outside_the_selector_counts_as_a_user(service):
    service.apply([*KEPT, *OLD, local_queue("by-hand", "old")])

    with pytest.raises(Conflict, match=r"ClusterQueue old .* in use by LocalQueue default/by-hand"):
        prune(service, KEPT)


def test_a_namespace_stays_while_a_queue_selects_it_by_its_labels(service):
    (namespace,) = in_git({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "default"}})
    selecting = in_git(*whole_queue("team", {"spot": 1}, namespaceSelector={"matchLabels": {"source": "git"}}))
    service.apply([*selecting, namespace])

    for attempt in (prune, diff_of):
        with pytest.raises(Conflict, match=r"Namespace default .* in use by LocalQueue default/team"):
            attempt(service, selecting, "source=git")

    assert prune(service, selecting[:2], dry_run=True) == ["LocalQueue default/team", "Namespace default"]
    assert prune(service, KEPT) == ["Namespace default"]


def test_a_node_is_pruned_only_without_pods(service):
    queue, (a, b) = in_git(*placing_queue("team")), in_git(*nodes(a=1, b=1))
    service.apply([*queue, a, b])
    service.submit("work", nodeName="a")
    service.settle()

    with pytest.raises(Conflict, match=r"Node a .* in use by workload default/work"):
        prune(service, [*queue, b])
    assert prune(service, [*queue, a]) == ["Node b"]


def test_a_submission_that_is_under_way_keeps_its_queue(service, threads, monkeypatch):
    service.apply(KEPT + OLD)
    monkeypatch.setattr(journals, "insert_workloads", inserted := threads.pause(journals.insert_workloads))
    submission = threads.start(service.submit, "late", queue="old", until=inserted)

    pruning = threads.as_far_as_it_gets(prune, service, KEPT)
    inserted.resume()
    submission.result()

    assert "in use by workload default/late" in str(pruning.exception())
    assert "LocalQueue old" in stored(service)


@pytest.mark.parametrize(
    ("selector", "files", "refusal"),
    [
        (" ", KEPT, "requires a label"),
        ("!keep,team!=a", KEPT, "requires a label"),
        ("source=git", [manifest("ResourceFlavor", "unlabelled")], "no configuration object in the input matches"),
        ("source=git", [{"apiVersion": "v1", "kind": "Secret"}], "no configuration object in the input matches"),
        ("source=git", [], "no objects"),
    ],
)
def test_a_slip_that_would_prune_everything_is_refused(service, selector, files, refusal):
    service.apply(KEPT)

    for attempt in (prune, diff_of):
        with pytest.raises(Invalid, match=refusal):
            attempt(service, files, selector)

    assert len(stored(service)) == len(KEPT)
