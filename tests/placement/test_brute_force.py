"""Small placements agree with brute force. For a longer hunt, set BRUTE_FORCE_SEEDS."""

import os

import pytest

from queueing.placement.placer import Placer
from tests.placement.brute_force import BruteForce, Case
from tests.support.node_builders import group, placing_queue
from tests.support.world import World

SEEDS, PARTS = int(os.environ.get("BRUTE_FORCE_SEEDS", "800")), 4


def disagreements(seeds):
    found, admitted = [], 0
    for seed in seeds:
        case = Case(seed)
        world = World(placing_queue(quota={"std": {"cpu": 1000, "gpu": 1000}}), case.nodes)
        world.submit(*(group(each["name"], each) for each in case.running))
        brute_force = BruteForce(case, [each for each in case.running if each["name"] in world.admitted])
        world.submit(group("w", *case.pod_sets))
        if running := world["w"].running:
            admitted += 1
            if not brute_force.is_valid({name: held.nodes for name, held in running.assignment.items()}):
                found.append(f"seed {seed} is placed against the rules")
            for name, held in running.assignment.items():
                assert all(held.domain.items() <= case.labels[each].items() for each in held.nodes), (seed, name)
        elif brute_force.fits():
            found.append(f"seed {seed} fits, but waits")
    assert 0 < admitted < len(seeds)
    return found


@pytest.mark.parametrize("part", range(PARTS))
def test_a_workload_is_placed_by_the_rules_exactly_when_it_can_be(part):
    assert disagreements(range(part, SEEDS, PARTS)) == []


@pytest.mark.parametrize("part", range(PARTS))
def test_the_same_holds_for_the_search_alone(part, monkeypatch):
    monkeypatch.setattr(Placer, "run", lambda _: False)
    monkeypatch.setattr(Placer, "is_exact", lambda _: False)
    assert disagreements(range(SEEDS + part, 2 * SEEDS, PARTS)) == []
