"""The scheduler's guarantees and those of windows, in random histories. MAINTENANCE_SEEDS sets how many run."""

import os
from datetime import datetime, timedelta

import pytest

from tests.maintenance.windows import window
from tests.placement.histories import FleetHistory, WatchedFleet, holdings
from tests.scheduling.constraints.histories import WatchedClock

SEEDS = int(os.environ.get("MAINTENANCE_SEEDS", "20"))
HARD_SEEDS = [21, 96, 272, 771, 888]
"""In these, work holds a flavor that has left its queue or is relabelled into a window, or a preemptor waits."""


class WatchedCalendar(WatchedFleet, WatchedClock):
    """It reads the windows from their manifests, with arithmetic of its own."""

    def windows(self):
        for manifest in self.catalog.of_kind("MaintenanceWindow").values():
            spec = manifest.body["spec"]
            if self.now < datetime.fromisoformat(spec["end"]):
                yield datetime.fromisoformat(spec["start"]), spec

    def is_in(self, spec, flavors, nodes):
        machines, labels = self.catalog.fleet.machines, spec.get("nodeSelector")
        if labels is None:
            return not set(spec["flavors"]).isdisjoint(flavors)
        return any(labels.items() <= machines[each].labels.items() for each in nodes if each in machines)

    def windows_over(self, assignment):
        held = [each for each in assignment.values() if each.count or each.nodes]
        flavors, nodes = [f for each in held for f in each.flavors.values()], [n for each in held for n in each.nodes]
        return [(start, spec) for start, spec in self.windows() if self.is_in(spec, flavors, nodes)]

    def _store(self, journal):
        for event in journal.events:
            if event.type not in ("QuotaReserved", "Admitted"):
                continue
            (workload,) = [each for each in journal.changed.values() if each.uid == event.uid]
            for start, spec in self.windows_over(event.pod_sets):
                seconds = workload.hold_seconds or spec.get("leadTimeSeconds")
                assert seconds is not None, f"work without a limit got past a window: {event}"
                assert self.now + timedelta(seconds=seconds) <= start, f"it runs into a window: {event}"
                assert self.now < start, event
        super()._store(journal)

    def check_rest(self):
        super().check_rest()
        for workload in self.workloads.values():
            for variant in workload.variants:
                for start, _ in self.windows_over(variant.assignment):
                    if variant.state == "Evicting":
                        latest = max(start, self.now + timedelta(seconds=30))
                        assert workload.run.eviction.grace_ends_at <= latest, f"{workload} stops too late"
                    else:
                        assert self.now < start, f"{workload} is still in a window"
                        assert variant.state != "Admitted" or variant.ends_by <= start + timedelta(seconds=30)

    def check_parked(self, workload, variant, queue, demand):
        """Work that a window may keep out must have a timer in its cohort tree. Other work must not fit."""
        if self.has_booking(queue):
            return
        if not any(self.now < each.end for each in queue.windows):
            WatchedFleet.check_parked(self, workload, variant, queue, demand)
            return
        try:
            WatchedFleet.check_parked(self, workload, variant, queue, demand)
        except AssertionError:
            timers = [each.run.wake_at for each in self.workloads.values() if each.cluster_queue == queue.name]
            end = min(each.end for each in queue.windows if self.now < each.end)
            assert any(each and each <= end for each in timers), f"nothing will wake {workload}"

    def run_pass(self, domain):
        # A claim may end when a window closes to it, since victims can be later than their grace periods.
        for uid, preemption in self.evicted_for.items():
            if any(each.uid == uid and self._is_overdue(each) for each in self.workloads.values()):
                preemption.changes.add("a victim or its own queue was late")
        return super().run_pass(domain)

    def _preemptor_whose_victims_have_left(self, domain, ledger):
        """A window that was applied after the eviction may have closed what the preemptor claimed."""
        owed = super()._preemptor_whose_victims_have_left(domain, ledger)
        if owed and owed.uid in self.evicted_for and self.evicted_for[owed.uid].is_reconfigured:
            (claim,) = [each for _, each in self.claims() if each.workload_id == owed.id]
            return None if self.windows_over(claim.assignment) else owed
        return owed

    def _is_overdue(self, preemptor):
        evicted = [each for each in self.events if each.preemptor and each.preemptor.uid == preemptor.uid]
        first = max(each.time for each in evicted if each.type != "Evicted" or not self._was_evicting(each))
        return bool(self.catalog.windows) and self.now > first + timedelta(seconds=self.grace_period)


class MaintenanceHistory(FleetHistory):
    World = WatchedCalendar
    steps = 35

    def __init__(self, seed):
        super().__init__(seed)
        self.world.grace_period = self.random.choice([0, 5, 30])
        self.grace_periods = [self.world.grace_period]

    def actions(self):
        return super().actions() | {self._wait: 5, self._plan_window: 2.5, self._delete_window: 0.3}

    def _queue(self, name):
        random, manifests = self.random, super()._queue(name)
        (spec,) = [each["spec"] for each in manifests if each["kind"] == "ClusterQueue"]
        spec["executionTime"] = self._maybe(0.6, {"defaultSeconds": random.choice([8, 20, 60])})
        spec["preemption"]["minimumRuntimeSeconds"] = self._maybe(0.2, 7)
        if not self.races[name] and random.random() < 0.3:
            spec["queueingStrategy"] = "Backfill"
        return manifests

    def _plan_window(self):
        random = self.random
        place = random.choice([{"rack": "r1"}, {"block": "b2"}, {"flavors": [random.choice(self.flavors)]}])
        opens, lead = random.choice([-5, 4, 15, 40, 70]), random.choice([None, 0, 20])
        ends = opens + random.choice([8, 25, 60])
        self.world.apply(
            window(opens, ends, random.choice(["m1", "m2", "m3"]), since=self.world.now, lead=lead, **place)
        )

    def _delete_window(self):
        if names := sorted(self.world.catalog.windows):
            self.world.remove("MaintenanceWindow", self.random.choice(names))


@pytest.mark.parametrize("seed", [*range(SEEDS), *HARD_SEEDS])
def test_the_guarantees_hold(seed):
    history = MaintenanceHistory(seed)
    history.play()
    assert holdings(history.world) == {}
