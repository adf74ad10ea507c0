"""The guarantees in `invariants`, when every queue races over three flavors. For a longer hunt, set RACING_SEEDS."""

import os

import pytest

from queueing.scheduling.queues import parked, pending
from tests.placement.histories import FleetHistory, holdings
from tests.scheduling.constraints.histories import TimedHistory
from tests.scheduling.histories import FLAVORS, History
from tests.scheduling.test_everything_at_once import MixedHistory
from tests.support import quota_builders as build

SEEDS = int(os.environ.get("RACING_SEEDS", "6"))


class RacingHistory(History):
    """Quota is scarce, priorities tend to rise and victims are slow, so that races meet claims."""

    steps = 14

    def __init__(self, seed):
        super().__init__(seed)
        self.grace_periods = self.random.choice([[None, 30, 600], [30], [5, 600]])
        self.world.max_changes = self.random.choice([2, 5, 1000, 1000])

    def actions(self):
        return super().actions() | {self._submit: 20, self._act: 3, self._release: 2, self._revise: 0.3}

    def _race(self):
        self.flavors = FLAVORS
        while not (race := super()._race()):
            pass
        return race

    def _offered_flavors(self, race):
        return self.random.sample(FLAVORS, len(FLAVORS))

    def _quota(self, flavors, has_parent):
        def one():
            nominal = self.random.choice([0, 0, 1, 2, 3, 4])
            return build.Quota(nominal, self._maybe(0.3, self.random.randint(0, 3))) if has_parent else nominal

        return {flavor: {each: one() if each == "cpu" else 50 for each in self.resources} for flavor in flavors}

    def _priority(self):
        return self.submitted // 3 + self.random.choice([-3, 0, 0, 1])


class TimedRaces(RacingHistory, TimedHistory):
    pass


class FleetRaces(RacingHistory, FleetHistory):
    pass


class MixedRaces(RacingHistory, MixedHistory):
    pass


@pytest.mark.parametrize("family", [RacingHistory, TimedRaces, FleetRaces, MixedRaces])
@pytest.mark.parametrize("seed", sorted({*range(SEEDS), 110}))
def test_the_guarantees_hold(family, seed, monkeypatch):
    monkeypatch.setattr(pending, "SHAPES_AT_ONCE", 1 if seed % 2 else 64)
    monkeypatch.setattr(parked, "FIRST_PAGE", 1 if seed % 4 > 1 else 128)
    history = family(seed)
    history.play()
    assert holdings(history.world) == {}
    assert [each for each in history.world.queues.values() if each.usage or each.preemptors or each.budget_claims] == []
