"""Where an undo goes, and what the status says of it."""

import pytest
from msgspec.structs import replace

from queueing.model.errors import Conflict
from queueing.rollouts.versions import undo_target
from tests.rollouts.systems import Cluster, agent, machines

VERSIONS = ("version", "revertedFrom", "revertedTo", "revertedBy", "undoTo")


@pytest.fixture
def cluster():
    return Cluster("ab").roll_out(agent("v1", autoRevert=True)).roll_out(agent("v2"))


def finish(cluster):
    while cluster.start_all():
        pass


def assert_undo_is_refused(cluster):
    assert cluster.status["undoTo"] is None
    with pytest.raises(Conflict):
        cluster.undo()


def test_after_a_revert_it_names_the_version_further_back_and_then_has_none(cluster):
    assert cluster.shows(*VERSIONS) == (2, None, None, None, 1)
    cluster.apply(agent("v3", autoRevert=True))
    assert cluster.status["undoTo"] == 2
    cluster.wait(600)
    assert_undo_is_refused(cluster)
    finish(cluster)
    assert cluster.shows(*VERSIONS) == (4, 3, 2, "AutoRevert", 1)
    assert cluster.status["message"] == (
        "Version 3 failed, and was reverted. "
        "Version 4, with the spec of version 2, is rolled out: 2 of 2 instances are healthy"
    )

    cluster.undo()
    assert_undo_is_refused(cluster)
    finish(cluster)
    assert (cluster.running(), cluster.shows(*VERSIONS)) == ({"v1": ["a", "b"]}, (5, 4, 1, "Undo", None))
    assert cluster.status["message"].startswith("Version 4 was undone. Version 5, with the spec of version 1,")
    assert_undo_is_refused(cluster)


def test_an_undo_that_fails_neither_reverts_to_what_it_left_nor_gives_that_to_new_nodes(cluster):
    cluster.undo()
    cluster.wait(600)
    cluster.apply(machines("c"))
    assert cluster.shows("version", "state", "stableVersion") == (3, "Failed", 1)
    assert cluster.running() == {"v1": ["a", "c"], "v2": ["b"]}


def test_a_version_that_interrupts_an_undo_reverts_to_where_that_was_going(cluster):
    cluster.undo()
    cluster.apply(agent("v4", autoRevert=True))
    cluster.wait(600)
    finish(cluster)
    assert (cluster.running(), cluster.shows(*VERSIONS)) == ({"v1": ["a", "b"]}, (5, 4, 1, "AutoRevert", None))


def test_a_spec_that_once_succeeded_and_has_now_failed_is_not_gone_back_to(cluster):
    cluster.apply(agent("v1", autoRevert=True))
    cluster.wait(600)
    finish(cluster)
    assert cluster.running() == {"v2": ["a", "b"]}
    assert_undo_is_refused(cluster)


def test_an_earlier_release_may_have_kept_the_undone_version_as_stable(cluster):
    cluster.undo()
    assert undo_target(replace(cluster.rollout, stable=2, earlier_stable=1)) is None
