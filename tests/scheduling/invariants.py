"""A world that checks the scheduler's guarantees after every step, with quota arithmetic of its own."""

from collections import Counter, defaultdict
from contextlib import contextmanager
from copy import copy
from dataclasses import dataclass, field
from itertools import product
from math import inf
from unittest.mock import patch

from queueing.model.states import PREEMPTIONS, Reason
from queueing.model.wakeup import Wakeup
from queueing.scheduling.preemption.preemptors import Preemptors
from tests.support.world import World

GRANTS, RELEASES = {"QuotaReserved", "Admitted"}, {"QuotaReleased", "Evicted", "Finished"}
CHANGES_OF_THE_WORLD = {
    Reason.RECONFIGURED,
    Reason.NODE_NOT_READY,
    Reason.NODE_RECOVERED,
    Reason.UPDATED,
    Reason.PODS_RECLAIMED,
}


def demand_of(workload, assignment):
    demand = Counter()
    for pod_set in workload.pod_sets:
        for resource, flavor in assignment[pod_set.name].flavors.items():
            demand[f"{flavor}/{resource}"] += (pod_set.requests | {"pods": 1})[resource] * assignment[
                pod_set.name
            ].count
    return demand


def places_of(assignment):
    return {each for held in assignment.values() for each in (*held.flavors.values(), *held.nodes)}


@contextmanager
def claims_being_made():
    """A claim that is taken again in the same pass is never stored."""
    made, add = [], Preemptors.add

    def note(preemptors, claim, **how):
        if claim.stored() not in [each.stored() for each in preemptors if each.workload is claim.workload]:
            made.append(claim)
        add(preemptors, claim, **how)

    with patch.object(Preemptors, "add", note):
        yield made


@dataclass
class Preemption:
    places: set = field(default_factory=set)
    """The flavors and nodes of its victims and its claims."""
    changes: set = field(default_factory=set)
    """Those since the last rest that may cost it its claim."""
    pods: int = 0
    capacities: dict = field(default_factory=dict)
    """By node and resource, as they were when it first claimed the node."""
    is_reconfigured: bool = False
    """The configuration has changed since it evicted."""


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

    def fits_beside(self, claims, queue, demand):
        """Whether it fits now, also with what the claims lack, and still once they are met. Claims are by queue."""
        if not self.fits(queue, demand):
            return False
        awaited = Counter(number for _, claim in claims for _, number in claim.awaited)
        now, later = copy(self), copy(self)
        now.holdings, later.holdings = dict(self.holdings), dict(self.holdings)
        for name, claim in claims:
            lacking = Counter(claim.demand)
            later.holdings[claim.workload_id, "claim"] = name, Counter(claim.demand)
            for number in (number for _, number in claim.awaited if number in self.holdings):
                its_queue, usage = self.holdings[number]
                later.holdings[number] = its_queue, later.holdings[number][1] - Counter(claim.demand)
                if awaited[number] == 1 and its_queue == name:
                    lacking -= usage
            now.holdings[claim.workload_id, "claim"] = name, lacking
        return now.fits(queue, demand) and later.fits(queue, demand)

    def _limit(self, node, pair, name):
        limit = getattr(self.quotas[node].get(pair), name, None)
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
    def __init__(self, *manifests, **options):
        self.evicted_for = {}
        """By uid, the preemptors that have yet to be granted quota."""
        super().__init__(*manifests, **options)

    def run_pass(self, domain):
        causes = {cause for each in self.wakeups for cause in each.causes} & CHANGES_OF_THE_WORLD
        ledger, before = Ledger(self), {each.uid: each for each in self.workloads.values()}
        owed = self._preemptor_whose_victims_have_left(domain, ledger)
        some_have_left = any(each.released for each in self.wakeups)
        with claims_being_made() as new_claims:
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
        if owed is not None and owed.uid not in served:
            claimed = {self.workloads[each.workload_id].uid for _, each in self.claims()}
            takers = [before[uid] for uid in (served | claimed) & before.keys() if self.may_take(before[uid], owed)]
            # The one change of such a pass may go to another queue, in the round that a claim leaves to an arrival.
            is_put_off = self.max_changes == 1 and owed.uid in claimed and self.wakeups
            assert takers or is_put_off, f"{owed} was passed over after its victims had left"
        begun = {each.reservation for each in decisions.journal.events if each.type == "Admitted"}
        stopping = [each for each in decisions.journal.events if each.type == "Evicting" and each.reservation in begun]
        assert not stopping, f"a grace period for work that nobody could have started: {stopping}"
        some_have_left |= any(each.type in {*RELEASES, "Evicting"} for each in decisions.journal.events)
        self._check_no_eviction_is_for_nothing(decisions.journal.events, causes, new_claims, some_have_left)
        return decisions

    def check_rest(self):
        self.settle()
        ledger = Ledger(self)
        self._check_counters(ledger)
        self._check_lines(ledger)
        self._check_feed()
        self._check_calls()
        self._check_victims_will_leave()
        for domain, queues in self.catalog.scheduling_groups.items():
            epoch = self.epochs.get(domain, 0)
            self.wakeups.append(Wakeup(queues[0], {Reason.CONTINUED}))
            again = self.run_pass(domain)
            changes = again.journal.events, again.journal.changed, again.queues, again.epoch, self.wakeups
            assert changes == ([], {}, [], epoch, []), "a second pass changed something"

    def _check_victims_will_leave(self):
        """A victim runs on only while some claim waits for a time, or for a victim that is leaving."""
        awaited = [(claim, self.workloads[id]) for _, claim in self.claims() for id, _ in claim.awaited]
        waits = any(c.evicts_at or w.run.protected_until or w.state == "Evicting" for c, w in awaited)
        assert waits or self.is_gated() or not awaited, f"nobody evicts {awaited[0][1]}"

    def claims(self):
        return [(name, each) for name, state in self.queues.items() for each in state.preemptors]

    def may_take(self, taker, claimant):
        reclaims = self.catalog.queue(taker.cluster_queue).preemption.reclaim == "Any"
        return taker.priority > claimant.priority or (reclaims and taker.cluster_queue != claimant.cluster_queue)

    def claims_of_others(self, workload):
        return [each for each in self.claims() if each[1].workload_id != workload.id]

    def has_booking(self, queue):
        """Whether Backfill keeps quota for some workload of the queue's group."""
        names = self.catalog.queues_of(self.catalog.scheduling_group_of(queue.name))
        return any(self.queues[name].booking for name in names)

    def check_parked(self, workload, variant, queue, demand):
        """The variant waits, though the quota for that demand is free beside the claims of others."""
        raise AssertionError(f"{workload} fits, but is parked")

    def _check_waiting(self, workload, variant, queue, ledger, has_claim):
        demands = possible_demands(workload, variant, queue)
        if len(demands) > 1 and len(workload.pod_sets) > 1:
            return  # Its pod sets choose their flavors without backtracking.
        if (
            len(demands) > 1
            and has_claim
            and (queue.fungibility.stops_when_preempting or queue.fungibility.prefers_preemption)
        ):
            return  # It does not move to a flavor that its flavorFungibility passes over.
        for demand in demands:
            if has_claim and self._may_be_held_back(workload, variant, queue, demand):
                continue
            if ledger.fits_beside(self.claims_of_others(workload), queue.name, demand):
                self.check_parked(workload, variant, queue, demand)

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

    def _check_no_eviction_is_for_nothing(self, events, causes, new_claims, some_have_left):
        """A preemptor keeps a claim until it is granted quota, unless a change named here has just come."""
        by_uid = {each.uid: each for each in self.workloads.values()}
        claims = [each for _, each in self.claims() if each.workload_id in self.workloads]
        gains = [(by_uid[each.workload.uid], places_of(each.assignment)) for each in new_claims]
        for event in events:
            if event.preemptor and not (event.type == "Evicted" and self._was_evicting(event)):
                earlier = self.evicted_for.get(event.preemptor.uid, Preemption())
                self.evicted_for[event.preemptor.uid] = Preemption(earlier.places | places_of(event.pod_sets))
                gains.append((by_uid.get(event.preemptor.uid), places_of(event.pod_sets)))
            elif event.type in GRANTS:
                self.evicted_for.pop(event.uid, None)
                gains.append((by_uid.get(event.uid), places_of(event.pod_sets)))
        for uid, preemption in list(self.evicted_for.items()):
            workload, places, changes = by_uid.get(uid), preemption.places, preemption.changes
            if workload is None or all(each.shape is None for each in workload.variants):
                del self.evicted_for[uid]  # It was withdrawn, or granted quota.
                continue
            changes |= causes
            preemption.is_reconfigured |= Reason.RECONFIGURED in causes
            if any(self._could_displace(rival, not its.isdisjoint(places), workload) for rival, its in gains if rival):
                changes.add("a higher priority, or an owner of the quota")
            if (pods := sum(each.count for each in workload.pod_sets)) < preemption.pods:
                changes.add("it needs fewer pods")
            preemption.pods = pods
            machines = self.catalog.fleet.machines
            if any(
                node in machines and machines[node].allocatable.get(name, 0) < had
                for (node, name), had in preemption.capacities.items()
            ):
                changes.add("its node has shrunk")
            if some_have_left and any(each.affinity for each in workload.pod_sets):
                changes.add("the pods that it needs may have left")
            if claim := next((each for each in claims if each.workload_id == workload.id), None):
                places |= places_of(claim.assignment)
                for node in places_of(claim.assignment) & machines.keys():
                    for name, amount in machines[node].allocatable.items():
                        preemption.capacities.setdefault((node, name), amount)
                if not self.wakeups:
                    changes.clear()
            else:
                assert changes, f"{workload} evicted others for nothing"
                del self.evicted_for[uid]

    def _was_evicting(self, evicted):
        return any(each.type == "Evicting" and each.reservation == evicted.reservation for each in self.events)

    def _could_displace(self, rival, shares_a_place, claimant):
        if rival is claimant:
            return False
        if shares_a_place and self.may_take(rival, claimant):
            return True
        ours, theirs = (self.catalog.budgets_of(each.cluster_queue, each.namespace) for each in (claimant, rival))
        # On a budget, a priority counts as ageing has raised it, and an instance of a SystemWorkload never waits.
        return any(each in theirs for each in ours) and bool(
            rival.priority > claimant.priority
            or rival.terms.system_workload
            or self.catalog.queue(rival.cluster_queue).ageing
        )

    def _preemptor_whose_victims_have_left(self, domain, ledger):
        """Only when nothing else has changed, and no other preemptor competes with it."""
        queues = self.catalog.scheduling_groups[domain]
        causes = {cause for each in self.wakeups if each.cluster_queue in queues for cause in each.causes}
        preemptors = [each for name in queues for each in self.queues[name].preemptors]
        if len(preemptors) != 1 or causes - PREEMPTIONS - {Reason.LINE_CHANGED, Reason.CONTINUED} or self.is_gated():
            return None
        workload = self.workloads.get(preemptors[0].workload_id)
        if workload is None or workload.variant(preemptors[0].variant).shape is None:
            return None
        if any(reservation in ledger.holdings for _, reservation in preemptors[0].awaited):
            return None  # They are within their minimum runtime.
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
                    assert not queue.strict_fifo or self.catalog.budgets or queue.windows
                has_claim = any(each.workload_id == workload.id for each in self.queues[queue.name].preemptors)
                if not (queue.strict_fifo or self.is_gated()) if has_claim else self.shapes[variant.shape].parked:
                    self._check_waiting(workload, variant, queue, ledger, has_claim)
                elif not (has_claim or queue.backfills or self.is_gated() or self._has_strict_head(queue)):
                    self._check_waiting(workload, variant, queue, ledger, has_claim)  # It may be stuck behind a head.

    def _may_be_held_back(self, workload, variant, queue, demand):
        """A claim gives no right to other quota that a StrictFIFO head holds back."""
        claimed = [(each.variant, each.demand.keys()) for _, each in self.claims() if each.workload_id == workload.id]
        used = self.queues[queue.name].usage
        borrows = any(used.get(each, 0) + need > queue.quotas[each].nominal for each, need in demand.items() if need)
        return borrows and (variant.name, demand.keys()) not in claimed and self._has_strict_head(queue)

    def _has_strict_head(self, queue):
        """Such a head blocks its own line, and may hold back quota from the other queues of its group."""
        names = self.catalog.queues_of(self.catalog.scheduling_group_of(queue.name))
        return any(self.catalog.queue(name).strict_fifo and self.shapes_in([name], parked=False) for name in names)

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


def possible_demands(workload, variant, queue):
    """One for each choice of flavors."""
    parts = defaultdict(dict)
    for pod_set in workload.pod_sets:
        for resource, each in pod_set.requests.items():
            parts[pod_set.name, queue.group_of[resource]][resource] = each * pod_set.count
    listed = [queue.groups[group].flavors for _, group in parts]
    found = []
    for flavors in product(*([each for each in names if each in (variant.flavors or names)] for names in listed)):
        found.append(demand := Counter())
        for flavor, amounts in zip(flavors, parts.values(), strict=True):
            demand.update({f"{flavor}/{resource}": amount for resource, amount in amounts.items()})
    return found
