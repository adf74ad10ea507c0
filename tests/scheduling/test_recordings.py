import pytest

from tests.support.recordings import FAMILIES, KNOWN_DIFFERENCES, expected, observe, perform, scenarios, set_up
from tests.support.world import World


@pytest.mark.parametrize("family", FAMILIES)
def test_the_scheduler_decides_as_kueue_did(family):
    disagreements = []
    for scenario in scenarios(family):
        world, evictions = World(), {}
        set_up(world, scenario)
        for number, step in enumerate(scenario["steps"], 1):
            perform(world, step)
            if observe(world.workloads.values(), evictions) != expected(step):
                disagreements.append(f"{scenario['id']} step {number}")
                break
    assert disagreements == [each for each in KNOWN_DIFFERENCES if each.startswith(f"{family}-")]
