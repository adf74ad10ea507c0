"""A search reads only the holders of the flavors that it needs."""

import pytest

from queueing.scheduling import holders
from queueing.scheduling.pass_state import PassState
from queueing.scheduling.queues import pending
from tests.scheduling.histories import History
from tests.scheduling.test_everything_at_once import MixedHistory
from tests.support.node_builders import nodes, placing_queue
from tests.support.quota_builders import job, queue
from tests.support.world import World, _Backlog


def events_of(kind, seed):
    history = kind(seed)
    history.play()
    return history.world.events


@pytest.mark.parametrize("kind", [History, MixedHistory])
def test_reading_only_the_needed_flavors_changes_no_decision(kind, monkeypatch):
    pages, holding = [], _Backlog.holding
    whole = [events_of(kind, seed) for seed in range(4)]
    monkeypatch.setattr(holders, "_FIRST_PAGE", 1)
    monkeypatch.setattr(holders, "_LARGEST_SHARED_PAGE", 0)
    monkeypatch.setattr(_Backlog, "holding", lambda self, asked: pages.extend(asked) or holding(self, asked))

    assert [events_of(kind, seed) for seed in range(4)] == whole
    assert any(each.flavors for each in pages)


def test_a_failed_search_on_one_flavor_still_lets_the_prefilter_rule_out_the_rest_of_the_line(monkeypatch):
    team = queue("q", {"a": 1000, "b": 1}, "all", within="LowerPriority")
    world = World(team, placing_queue("placing", {"placed": 1}, "all"), nodes(n=1))
    world.submit(job("high", 700, priority=9), job("ends", allowedFlavors=["b"]))
    world.submit_copies(job("low"), 300)
    with world.at_once():
        world.submit(*(job(f"large-{size}", size, priority=5) for size in range(400, 600)))
    planned, plan = [], PassState.plan
    monkeypatch.setattr(PassState, "plan", lambda *given: planned.append(given[1]) or plan(*given))

    world.finish("ends")

    assert 0 < len(planned) <= pending.SHAPES_AT_ONCE


def test_a_short_search_on_one_flavor_does_not_make_the_prefilter_read_all_of_another():
    team = queue("q", {"a": 1, "b": 1500}, "all", within="LowerPriority")
    world = World(team, placing_queue("placing", {"placed": 1}, "all"), nodes(n=1))
    world.submit_copies(job("old", allowedFlavors=["b"], priority=1), 1470)
    world.submit(job("victim", allowedFlavors=["a"]))
    world.submit_copies(job("new", allowedFlavors=["b"]), 30)
    with world.at_once():
        world.submit(*(job(f"large-{size}", size, priority=5, allowedFlavors=["a"]) for size in range(2000, 2070)))
    world.rows_read = 0

    world.submit(job("high", priority=9, allowedFlavors=["a"]))

    assert world.evictions() == [("victim", "InClusterQueue")]
    assert world.rows_read < 500
