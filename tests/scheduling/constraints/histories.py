"""The scheduler's random histories, with every rule about time switched on at random, and midnight close."""

from datetime import timedelta

from queueing.model.states import Reason
from queueing.model.wakeup import Wakeup
from tests.scheduling import invariants
from tests.scheduling.histories import History
from tests.support import quota_builders as build


class WatchedClock(invariants.WatchedWorld):
    def run_pass(self, domain):
        before = invariants.Ledger(self).holdings
        decisions = super().run_pass(domain)
        holders = [(w, v) for w in self.workloads.values() for v in w.variants if v.holds_quota]
        granted = [(w, v) for w, v in holders if v.reservation not in before]
        if not any(w.terms.system_workload for w, _ in granted):  # An instance never waits for a budget.
            for workload, variant in granted:
                for budget in self.catalog.budgets_of(workload.cluster_queue, workload.namespace):
                    if budget.limits[0].part_of(variant.usage):
                        self._check_not_overspent(budget, holders)
        return decisions

    def _check_not_overspent(self, budget, holders):
        (limit,), (account, settlements) = budget.limits, self.snapshot("").backlog.account(budget.name)
        account.bring_up_to_date(budget, self.now, settlements)
        held = sum(
            limit.part_of(variant.usage) * (variant.hold_seconds or 0) * 1000
            for workload, variant in holders
            if budget in self.catalog.budgets_of(workload.cluster_queue, workload.namespace)
        )
        assert limit.part_of(account.spent) + held <= limit.cost, f"Budget {budget.name} is overspent"

    def check_rest(self):
        # Another group may have spent the budget of a head that is never parked. Its own learns so at its next pass.
        self.settle()
        unparked = [name for name, each in self.queues.items() if each.booking or self.catalog.queue(name).strict_fifo]
        self.wakeups += [Wakeup(name, {Reason.CONTINUED}) for name in unparked]
        super().check_rest()

    def check_parked(self, workload, variant, queue, demand):
        assert self.waits_for_time(workload, variant, queue, demand), f"{workload} fits, but is parked"

    def waits_for_time(self, workload, variant, queue, demand):
        """Whether it waits for a budget, or may stand behind a Backfill reservation."""
        if self.has_booking(queue):
            return True
        for budget in () if workload.terms.system_workload else self.catalog.budgets_of(queue.name, workload.namespace):
            account, settlements = self.snapshot("").backlog.account(budget.name)
            account.bring_up_to_date(budget, self.now, settlements)
            (limit,) = budget.limits
            kept = sum(
                limit.part_of(claim.cost)
                for name, state in self.queues.items()
                for claim in state.budget_claims
                if budget in self.catalog.budgets_of(name, claim.namespace) and claim.workload_id != workload.id
                if variant.priority < claim.priority + claim.is_of_preemptor
            )
            if limit.part_of(demand) * workload.hold_seconds * 1000 > account.balance(limit) - kept:
                return True
        return False

    def _store(self, journal):
        for event in journal.events:
            if event.type in ("Evicting", "Evicted") and event.preemptor:
                (before,) = [each for each in self.workloads.values() if each.uid == event.uid]
                assert before.state != "Admitted" or not before.run.protected_until, f"{before} was protected"
        super()._store(journal)


class TimedHistory(History):
    World = WatchedClock

    def __init__(self, seed):
        super().__init__(seed)
        random = self.random
        self.world.now += timedelta(days=1, seconds=-random.randint(1, 150))
        for name, scope in (("ours", {"namespace": "default"}), ("first", {"clusterQueue": "q0"})):
            self.world.apply(self.budget(name, random.choice(["0.02", "0.05", "0.2"]), scope))

    def budget(self, name, hours, scope):
        flavor = self._maybe(0.3, "a")
        return build.budget(name, hours, self.random.choice(["Day", "Day", "Total"]), flavor=flavor, **scope)

    def actions(self):
        return super().actions() | {self._wait: 4}

    def _queue(self, name):
        random, manifests = self.random, super()._queue(name)
        spec = manifests[-2]["spec"]
        spec["executionTime"] = {"defaultSeconds": random.choice([8, 20])}
        spec["preemption"]["minimumRuntimeSeconds"] = self._maybe(0.4, 7)
        spec["priorityAgeing"] = self._maybe(0.3, {"intervalSeconds": 9, "maxPriority": 3})
        spec["admissionScope"] = self._maybe(0.3, {"admissionMode": "UsageBasedAdmissionFairSharing"})
        if not self.races[name] and random.random() < 0.5:
            spec["queueingStrategy"] = "Backfill"
        return [*manifests, build.local_queue(f"{name}-too", name)]

    def _local_queue(self, queue):
        return self.random.choice([queue, f"{queue}-too"])
