"""An apply names likely mistakes, whichever of the objects comes last."""

from itertools import permutations

import pytest

from queueing.model.config.catalog import Catalog
from queueing.model.config.warnings import likely_mistakes
from queueing.service.config import apply
from tests.support.node_builders import flavor, node, topology
from tests.support.queues import cluster_queue, local_queue, whole_queue
from tests.support.quota_builders import cohort, namespace
from tests.support.service import bundle


def mistakes(*applies):
    """The warnings of the last."""
    catalog = Catalog()
    for manifests in applies:
        changes = {each.key: each for each in bundle(manifests).manifests}
        before, catalog = catalog, catalog.changed(catalog.revision + 1, changes)
    return list(likely_mistakes(before, catalog, changes))


def in_any_order(*manifests):
    """The one warning that they draw, applied together or one by one."""
    (warning,) = mistakes(list(manifests))
    for order in permutations(manifests):
        assert mistakes(*order) == [warning]
    return warning


def member(name, of):
    return cluster_queue(name, {"spot": 1}, cohortName=of)


def test_an_apply_and_its_dry_run_name_all_three(service):
    manifests = [
        *whole_queue("a", {"spot": 1}, cohortName="research", namespaceSelector={"matchLabels": {"team": "ml"}}),
        member("b", "reserch"),
        *(topology(), node("n"), flavor("gpus", topologyName="dc", nodeLabels={"pool": "gpus"})),
    ]
    tried = apply.apply(service, bundle(manifests), dry_run=True)

    assert service.apply(manifests) == tried
    assert [each.split()[0] for each in tried.warnings] == ["Cohort", "ResourceFlavor", "LocalQueue"]


@pytest.mark.parametrize("typo", ["reserch", "reserach", "researchs", "re-search", "research1"])
def test_a_cohort_of_one_whose_name_is_nearly_anothers(typo):
    warning = in_any_order([member("a", "research"), member("b", "research")], member("c", typo))
    assert warning.startswith(
        f"Cohort {typo} has only ClusterQueue c, and its name is close to that of Cohort research"
    )


def test_a_misspelt_parent_and_a_misspelt_cohort_manifest():
    assert "has only Cohort ml" in in_any_order(cohort("company"), cohort("ml", "comapny"))
    members = [member("a", "research"), member("b", "research")]
    assert in_any_order(members, cohort("reserch")).startswith("Cohort reserch has no members")


@pytest.mark.parametrize(
    "names", [("team-a", "team-b"), ("pool1", "pool2"), ("us-east", "us-west"), ("gpu", "cpu"), ("lab", "lab-2")]
)
def test_cohorts_of_one_series_are_no_mistake(names):
    assert mistakes([member(name, name) for name in names]) == []


def test_a_cohort_that_has_a_manifest_or_a_second_member_is_meant():
    others = [member("a", "labs"), member("b", "labs"), member("c", "lab")]
    assert mistakes([*others, cohort("lab")]) == mistakes([*others, member("d", "lab")]) == []


def test_a_flavor_that_matches_no_node():
    misspelt = flavor("gpus", topologyName="dc", nodeLabels={"gpu": "a10o"})
    assert in_any_order(topology(), misspelt, node("n", labels={"gpu": "a100"})) == (
        "ResourceFlavor gpus matches no registered node, so nothing is placed on it: "
        "no node has the label gpu=a10o; did you mean gpu=a100?"
    )
    assert "no node has the label row, a level of Topology dc" in in_any_order(
        topology(levels=["row"]), flavor("any", topologyName="dc"), node("n")
    )


def test_the_first_nodes_and_a_relabelled_one_show_it_even_if_they_have_another_flavor():
    flavors = [topology(), flavor("any", topologyName="dc"), flavor("ib", topologyName="dc", nodeLabels={"net": "ib"})]
    assert mistakes(flavors) == []
    assert len(mistakes(flavors, node("n"))) == len(mistakes(flavors, node("n", labels={"net": "ib"}), node("n"))) == 1
    assert mistakes(flavors, node("n"), node("another")) == []


def test_a_flavor_that_counts_quota_alone_needs_no_nodes():
    assert mistakes([node("n"), flavor("cloud", nodeLabels={"pool": "cloud"})]) == []


def test_a_selector_that_excludes_a_local_queues_namespace():
    selective = cluster_queue("q", {"spot": 1}, namespaceSelector={"matchLabels": {"team": "ml"}})
    local = local_queue("main", "q", "lab")

    assert in_any_order(selective, local, namespace("lab", team="nl")) == (
        "LocalQueue lab/main admits nothing while the namespaceSelector of ClusterQueue q excludes its namespace, "
        "which has the label team=nl; change the selector, or apply Namespace lab with labels that match"
    )
    assert "which has no label team" in in_any_order(selective, local)
    assert mistakes([selective, local, namespace("lab", team="ml")]) == []
