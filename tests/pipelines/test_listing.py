"""The list of workloads in which an array stands for its elements."""

import pytest

from queueing.manifests import read_label_selector
from queueing.model.access import SERVICE, Caller, Role
from queueing.model.states import StateOrOutcome
from queueing.service.pipelines import arrays
from queueing.service.workloads.views import workload_for
from queueing.store.workloads.listing import Filter
from tests.pipelines.labs import work


def pages(lab, limit=10, **filter):
    found, after = [], 0
    while after is not None:
        views, after = arrays.folded_page(lab.service, SERVICE, Filter(**filter), after, limit)
        found.append([each.name for each in views])
    return found


@pytest.fixture
def mixed(lab):
    for each in (work("a"), work("b", array="0-29"), work("c", array="7", labels={"team": "x"}), work("d"), work("e")):
        lab.submit(each)
    lab.end("b-3", "d", outcome="Failed")
    return lab


def test_arrays_and_workloads_are_paged_together_in_either_order(mixed):
    assert pages(mixed, 2) == [["a", "b"], ["c", "d"], ["e"]]
    assert pages(mixed, 2, newest_first=True) == [["e", "d"], ["c", "b"], ["a"]]


def test_an_array_is_listed_if_one_of_its_elements_matches(mixed):
    assert pages(mixed, states=frozenset([StateOrOutcome("Failed")])) == [["b", "d"]]
    assert pages(mixed, name_contains="b-2") == [["b"]]
    assert pages(mixed, labels=read_label_selector("team=x")) == [["c"]]
    assert pages(mixed, labels=read_label_selector("queueing/array=b")) == [["b"]]
    assert pages(mixed, namespaces=frozenset(["other"])) == [[]]
    assert pages(mixed, namespaces=frozenset(["other", "default"])) == [["a", "b", "c", "d", "e"]]


def test_a_listed_array_has_its_counts_and_shows_its_env_only_to_those_who_may_see_it(lab):
    lab.submit(work("sweep", array="0-2", command=["true"], env={"KEY": "secret"}))
    viewer = Caller("somebody", Role.VIEWER)

    (view,), _ = arrays.folded_page(lab.service, viewer, Filter(), 0, 10)

    assert view.counts == lab.array("sweep").counts
    assert "secret" not in str(workload_for(viewer, view))
    assert "secret" in str(workload_for(SERVICE, view))
