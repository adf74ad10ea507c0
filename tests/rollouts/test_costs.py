"""Planning an update does little for each node. Work is counted in calls, never in time."""

import cProfile

import pytest

from tests.rollouts.systems import Cluster, agent


def calls_of_a_plan(count, update):
    cluster = Cluster([f"n{number}" for number in range(count)]).roll_out(agent())
    cluster.is_attended, cluster.steps_at_once = False, 0
    cluster.apply(update)
    cluster.is_attended = True
    with cProfile.Profile() as profile:
        cluster.look()
    return {each.code.co_qualname: each.callcount for each in profile.getstats() if not isinstance(each.code, str)}


RENAMED = agent(spec={"podSets": [{"name": "renamed", "image": "v2", "requests": {"cpu": 2}}]})


@pytest.mark.parametrize("update", [agent("v2", 2, maxParallel=2), agent("v2", 2, maxParallel=0), RENAMED])
def test_ample_quota_is_not_tried_node_by_node_and_each_node_is_judged_once(update):
    calls = calls_of_a_plan(30, update)
    assert "Usage.fits" not in calls
    assert calls["why_unfit"] == calls["Room._holds"] == 30
