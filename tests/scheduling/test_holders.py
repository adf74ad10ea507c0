"""How holders are read must change no decision."""

import pytest

from queueing.scheduling import holders
from tests.scheduling.histories import History
from tests.scheduling.test_everything_at_once import MixedHistory
from tests.support.world import _Backlog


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
