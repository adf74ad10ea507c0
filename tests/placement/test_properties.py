"""No node is ever over-filled, whatever happens. For a longer hunt, set PLACEMENT_SEEDS."""

import os

import pytest

from tests.placement.histories import FleetHistory, holdings

SEEDS = int(os.environ.get("PLACEMENT_SEEDS", "50"))


@pytest.mark.parametrize("seed", range(SEEDS))
def test_pods_go_only_where_they_may_and_where_there_is_room(seed):
    history = FleetHistory(seed)
    history.play()
    assert holdings(history.world) == {}
