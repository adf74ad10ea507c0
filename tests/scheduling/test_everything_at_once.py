"""The guarantees in `invariants`, with slow victims, nodes, budgets and a rollout. MIXED_SEEDS sets how many run."""

import os

import pytest

from queueing.scheduling.queues import parked, pending
from tests.placement.histories import FleetHistory, WatchedFleet, holdings
from tests.rollouts.systems import Cluster, agent
from tests.scheduling.constraints.histories import TimedHistory, WatchedClock

SEEDS = int(os.environ.get("MIXED_SEEDS", "10"))
HARD_SEEDS = [13, 24, 42, 172, 175, 187, 188, 234]
"""In these, claims share victims, are taken, or wait out minimum runtimes, or an admission is taken back."""


class WatchedSite(WatchedFleet, WatchedClock, Cluster):
    def __init__(self, **options):
        super().__init__(())
        self.max_changes = options["max_changes"]

    def check_parked(self, workload, variant, queue, demand):
        if not self.waits_for_time(workload, variant, queue, demand):
            WatchedFleet.check_parked(self, workload, variant, queue, demand)


class MixedHistory(FleetHistory, TimedHistory):
    """It changes the configuration seldom, so that few evictions have that excuse."""

    World = WatchedSite
    steps = 35

    def __init__(self, seed):
        super().__init__(seed)
        self.grace_periods = self.random.choice([[None, 30, 600], [30], [5, 600]])
        self.versions, self.uses_terms = 0, seed % 4 == 0
        self.names = [f"n{number}" for number in range(self.random.choice([3, 6, 12]))]
        self.world.apply(*map(self._node, self.names))
        for budget in self.world.catalog.budgets.values():
            scope = {"namespace": budget.namespace} if budget.namespace else {"clusterQueue": budget.cluster_queue}
            self.world.apply(self.budget(budget.name, self.random.choice(["1", "3", "30"]), scope))

    def actions(self):
        rare = {self._revise: 0.2, self._change_node: 0.5, self._delete_node: 0.3, self._roll_out: 0.7}
        return (
            super().actions()
            | rare
            | {self._submit: 14, self._act: 3, self._wait: 1.5, self._release: 2, self._start: 1}
        )

    def _queue(self, name):
        manifests = super()._queue(name)
        (spec,) = [each["spec"] for each in manifests if each["kind"] == "ClusterQueue"]
        if self.random.random() < 0.8:  # A reservation that waits for checks is preempted at once.
            spec.pop("admissionChecksStrategy", None)
            spec["preemption"]["withinClusterQueue"] = "LowerPriority"
            spec["executionTime"] = {"defaultSeconds": 100}
        return manifests

    def _priority(self):
        """It tends to rise, so that many preempt."""
        return self.submitted // 4 + self.random.choice([-3, 0, 0, 1])

    def _pick(self, *states):
        found = [each for each in self.world.workloads.values() if each.state in states]
        names = [each.name for each in found if not each.terms.system_workload or states == ("Evicting",)]
        return self.random.choice(names) if names else None

    def _roll_out(self):
        random = self.random
        self.versions += 1
        spec = {"queue": "q0", "priority": random.choice([0, 5]), "gracePeriodSeconds": random.choice([0, 30])}
        update = {"maxParallel": random.randint(1, 2), "canaryPercent": random.choice([0, 50]), "autoPromote": True}
        self.world.apply(agent(f"v{self.versions}", random.randint(1, 2), spec=spec, **update))

    def _start(self):
        self.world.start_all()

    def end_everything(self):
        if self.versions:
            self.world.remove_agent()
            self.world.settle()
        super().end_everything()


@pytest.mark.parametrize("seed", [*range(SEEDS), *HARD_SEEDS])
def test_the_guarantees_hold(seed, monkeypatch):
    monkeypatch.setattr(pending, "SHAPES_AT_ONCE", 1 if seed % 2 else 64)
    monkeypatch.setattr(parked, "FIRST_PAGE", 1 if seed % 4 > 1 else 128)
    history = MixedHistory(seed)
    history.play()
    assert holdings(history.world) == {}
    assert [each for each in history.world.queues.values() if each.preemptors or each.budget_claims] == []


class HastyHistory(MixedHistory):
    """Steps are fractions of a second apart, and every workload counts as having been preempted at once before."""

    def actions(self):
        return super().actions() | {self._wait: 5}

    def _wait(self):
        self.world.wait(self.random.choice([0.1, 0.3, 0.3, 0.6, 3]))

    def _submit(self):
        super()._submit()
        self.world[f"w{self.submitted}"].run.was_preempted_at_once = True


@pytest.mark.parametrize("seed", sorted({*range(SEEDS // 2), 19, 90}))
def test_they_hold_while_preemptors_wait_out_brief_runs(seed):
    """In 19, each pass makes a claim anew just as it was. In 90, a claim awaits another one's victim."""
    history = HastyHistory(seed)
    history.play()
    assert holdings(history.world) == {}
    assert history.world.claims() == []
