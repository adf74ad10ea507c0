"""A world that checks the scheduler's guarantees after every step, with quota arithmetic of its own."""

from collections import Counter, defaultdict
from math import inf

from queueing.model.states import PREEMPTIONS, Reason
from queueing.model.wakeup import Wakeup
from tests.support.world import World

GRANTS, RELEASES = {"QuotaReserved", "Admitted"}, {"QuotaReleased", "Evicted", "Finished"}


def demand_of(workload, assignment):
    demand = Counter()
    for pod_set in workload.pod_sets:
        for resource, flavor in assignment[pod_set.name].flavors.items():
            demand[f"{flavor}/{resource}"] += (pod_set.requests | {"pods": 1})[resource] * assignment[
                pod_set.name
            ].count
    return demand


class Ledger:
    """What is available, worked out afresh from the holders each time."""

    def __init__(self, world):
        self.holdings = {
            variant.reservation: (workload.cluster_queue, demand_of(workload, variant.assignment))
            for workload in world.workloads.values()
            for variant in workload.variants
            if variant.holds_quota
        }
        catalog, self.parent, self.quotas = world.catalog, {}, {}
        for name in world.queues:
            self.parent[name], self.quotas[name] = catalog.queue(name).cohort, catalog.queue(name).quotas
        for name in {*filter(None, self.parent.values()), *(key.name for key in catalog.of_kind("Cohort"))}:
            for each in map(catalog.cohort, catalog.ancestors(name)[0]):
                self.parent[each.name], self.quotas[each.name] = each.parent, each.quotas

    def fits(self, queue, demand):
        return all(amount <= max(0, self._available(queue, pair)) for pair, amount in demand.items())

    def _limit(self, node, pair, field):
        limit = getattr(self.quotas[node].get(pair), field, None)
        return inf if limit is None else limit

    def _totals(self, node, pair):
        quota = getattr(self.quotas[node].get(pair), "nominal", 0)
        used = sum(demand[pair] for queue, demand in self.holdings.values() if queue == node)
        for child in [child for child, parent in self.parent.items() if parent == node]:
            its_quota, kept, its_use = self._totals(child, pair)
            quota, used = quota + its_quota - kept, used + max(0, its_use - kept)
        return quota, max(0, quota - self._limit(node, pair, "lending_limit")), used

    def _available(self, node, pair):
        quota, kept, used = self._totals(node, pair)
        if self.parent[node] is None:
            return quota - used
        reachable = max(0, kept - used) + self._available(self.parent[node], pair)
        return min(reachable, quota + self._limit(node, pair, "borrowing_limit") - used)


class WatchedWorld(World):
    def run_pass(self, domain):
        ledger, before = Ledger(self), {each.uid: each for each in self.workloads.values()}
        owed = self._preemptor_whose_victims_have_left(domain, ledger)
        decisions = super().run_pass(domain)
        served = set()
        for event in decisions.journal.events:
            served.add(event.preemptor and event.preemptor.uid)
            if event.type in RELEASES:
                ledger.holdings.pop(event.reservation, None)
            elif event.type in GRANTS and event.reservation not in ledger.holdings:
                demand = demand_of(before[event.uid], event.pod_sets)
                assert ledger.fits(event.cluster_queue, demand), f"granted beyond what is available: {event}"
                ledger.holdings[event.reservation] = event.cluster_queue, demand
                served.add(event.uid)
        assert owed is None or owed.uid in served, f"{owed} was passed over after its victims had left"
        return decisions

    def check_rest(self):
        self.settle()
        ledger = Ledger(self)
        self._check_counters(ledger)
        self._check_lines(ledger)
        self._check_feed()
        self._check_calls()
        for domain, queues in self.catalog.scheduling_groups.items():
            epoch = self.epochs.get(domain, 0)
            self.wakeups.append(Wakeup(queues[0], {Reason.CONTINUED}))
            again = self.run_pass(domain)
            changes = again.journal.events, again.journal.changed, again.queues, again.epoch, self.wakeups
            assert changes == ([], {}, [], epoch, []), "a second pass changed something"

    def check_parked(self, workload, variant, queue, ledger):
        demand = only_possible_demand(workload, variant, queue)
        assert demand is None or not ledger.fits(queue.name, demand), f"{workload} fits, but is parked"

    def is_gated(self):
        policy = self.catalog.configuration.pods_ready
        return policy and policy.blocks_admission and any(each.starting for each in self.workloads.values())

    def is_served(self, workload):
        queue = self.catalog.queue(workload.cluster_queue)
        return not queue.inactive and self.catalog.local_queue(workload.namespace, workload.queue).stop_policy == "None"

    def _store(self, journal):
        for id, workload in journal.changed.items():
            running = [each for each in workload.variants if each.state in ("Admitted", "Evicting")]
            assert len(running) <= 1, f"{workload} runs twice"
            race = self.catalog.queue(workload.cluster_queue).race
            if race and race.holds_first_admission and running:
                assert workload.pinned_variant == running[0].name
            before = self.workloads.get(id)
            if before and before.pinned_variant:
                ends = {"Finished", "Unpinned"} if race.keeps_flavor else {"Finished", "Evicted"}
                if not any(each.uid == workload.uid and each.type in ends for each in journal.events):
                    pins = [(each.pinned_variant, each.pinned_flavor) for each in (before, workload)]
                    if before.pinned_variant == "default" and not workload.variant("default"):
                        # It ran before its queue raced. The pin passes to a variant of the same flavors.
                        heir = workload.variant(workload.pinned_variant)
                        assert heir.flavors == before.variant("default").flavors
                        pins[0] = heir.name, before.pinned_flavor
                    assert pins[0] == pins[1], f"the pin of {workload} moved"
        super()._store(journal)

    def _preemptor_whose_victims_have_left(self, domain, ledger):
        """Only when nothing else has changed, and no other preemptor competes with it."""
        queues = self.catalog.scheduling_groups[domain]
        causes = {cause for each in self.wakeups if each.cluster_queue in queues for cause in each.causes}
        preemptors = [self.queues[name].preemptor for name in queues if self.queues[name].preemptor]
        if len(preemptors) != 1 or causes - PREEMPTIONS - {Reason.LINE_CHANGED, Reason.CONTINUED} or self.is_gated():
            return None
        workload = self.workloads.get(preemptors[0].workload_id)
        if workload is None or workload.variant(preemptors[0].variant).shape is None:
            return None
        if len(workload.pod_sets) > 1:
            return None  # Flavors are chosen without backtracking, so its first pod set may take what the next needs.
        nobody_leaves = not any(w.state == "Evicting" and w.cluster_queue in queues for w in self.workloads.values())
        return workload if nobody_leaves and ledger.fits(workload.cluster_queue, preemptors[0].demand) else None

    def _check_counters(self, ledger):
        held = defaultdict(Counter)
        for queue, demand in ledger.holdings.values():
            held[queue] += demand
        assert {name: state.usage for name, state in self.queues.items()} == {name: held[name] for name in self.queues}

    def _check_lines(self, ledger):
        for workload in self.workloads.values():
            queue = self.catalog.queue(workload.cluster_queue)
            assert workload.due_at is None or workload.due_at > self.now
            for variant in workload.variants:
                if variant.shape is None or not self.is_served(workload):
                    continue
                assert variant.shape in self.shapes, f"no pass would find {workload}"
                summary = self.shapes[variant.shape].summary
                assert summary is None or summary.first <= variant.queue_number, f"{workload} would be read too late"
                if self.shapes[variant.shape].parked:
                    assert not queue.strict_fifo or self.catalog.budgets
                    self.check_parked(workload, variant, queue, ledger)

    def _check_feed(self):
        """Read in order, it tells of exactly the holdings that there are."""
        told = set()
        for event in self.events:
            if event.type in GRANTS:
                told.add(event.reservation)
            elif event.type in RELEASES and event.reservation:
                told.remove(event.reservation)
        assert told == {each.reservation for w in self.workloads.values() for each in w.variants if each.holds_quota}

    def _check_calls(self):
        provisioned = set()
        for call in self.calls:
            key = call.reservation, call.check
            assert (key in provisioned) == (call.action == "release"), call
            provisioned ^= {key}
        variants = [variant for workload in self.workloads.values() for variant in workload.variants]
        assert provisioned == {(v.reservation, name) for v in variants for name, c in v.checks.items() if c.called}


def only_possible_demand(workload, variant, queue):
    """None when it has a choice of flavors: then a flavor cursor may have taken it past one that fits."""
    demand = Counter()
    for pod_set in workload.pod_sets:
        for resource, each in pod_set.requests.items():
            listed = queue.groups[queue.group_of[resource]].flavors
            flavors = [flavor for flavor in listed if flavor in (variant.flavors or listed)]
            if len(flavors) != 1:
                return None
            demand[f"{flavors[0]}/{resource}"] += each * pod_set.count
    return demand
