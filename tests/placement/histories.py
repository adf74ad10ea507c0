"""Random histories on a random fleet, in a world that checks every placement with arithmetic of its own."""

from collections import Counter, defaultdict
from decimal import Decimal

from queueing.model.lifecycle import node_failures
from queueing.model.lifecycle.fencing import Fence
from tests.scheduling import invariants
from tests.scheduling.histories import History
from tests.support import node_builders as build
from tests.support.node_builders import HOST

APPS, KEYS = ["web", "db", "batch"], [HOST, "rack"]


def holdings(world):
    """By reservation, each pod set with its workload and what it was given."""
    return {
        variant.reservation: [(workload, each, variant.assignment[each.name]) for each in workload.pod_sets]
        for workload in world.workloads.values()
        for variant in workload.variants
        if variant.holds_quota
    }


def usage(held):
    used = defaultdict(Counter)
    for _, pod_set, given in (each for pod_sets in held.values() for each in pod_sets):
        for node, count in given.nodes.items():
            used[node] += {name: each * count for name, each in (pod_set.requests | {"pods": 1}).items()}
    return used


class WatchedFleet(invariants.WatchedWorld):
    def run_pass(self, domain):
        held, before = holdings(self), {each.uid: each for each in self.workloads.values()}
        decisions = super().run_pass(domain)
        # In the feed's order, so that room which is used before it is freed is caught too.
        for event in decisions.journal.events:
            if event.type in invariants.RELEASES:
                held.pop(event.reservation, None)
            elif event.type == "Replaced" or (event.type in invariants.GRANTS and event.reservation not in held):
                workload = before[event.uid]
                earlier = {pod_set.name: given.nodes for _, pod_set, given in held.get(event.reservation, ())}
                held[event.reservation] = [(workload, each, event.pod_sets[each.name]) for each in workload.pod_sets]
                for _, pod_set, given in held[event.reservation]:
                    had = earlier.get(pod_set.name, {})
                    new = [node for node, count in given.nodes.items() if count > had.get(node, 0)]
                    self._check_placement(held, event, pod_set, given, new)
        return decisions

    def check_rest(self):
        super().check_rest()
        held = holdings(self)
        counted = self.snapshot(self.catalog.node_groups.of_other_nodes).backlog.node_usage()
        assert {node: +Counter(load) for node, load in counted.items() if load.get("pods")} == usage(held)
        for workload, _, given in (each for pod_sets in held.values() for each in pod_sets):
            for node in given.nodes if workload.state == "Admitted" else ():
                assert self.catalog.fleet.machines[node].ready or workload.run.failing_nodes[node].stops_at

    def check_parked(self, workload, variant, queue, demand):
        flavors = {pair.split("/")[0] for pair in demand}
        (pod_set, *others), held = workload.pod_sets, holdings(self)
        if flavors.isdisjoint(queue.placing):
            assert any(each.topology or each.min_availability or each.node_name for each in workload.pod_sets), (
                f"{workload} fits"
            )
            return
        for _, claim in self.claims_of_others(workload):  # The whole of each counts as taken, beside its victims.
            claimant = self.workloads[claim.workload_id]
            held[claimant.uid] = [(claimant, each, claim.assignment[each.name]) for each in claimant.pod_sets]
        has_terms = any(each.affinity or each.anti_affinity for all in held.values() for _, each, _ in all)
        if not (others or pod_set.affinity or pod_set.anti_affinity or has_terms):
            slots, used = Counter(), usage(held)
            for machine in self.catalog.fleet.machines.values():
                if self._is_feasible(machine, pod_set) and pod_set.node_name in (None, machine.name):
                    free = (
                        (machine.allocatable.get(name, 99 * (name == "pods")) - used[machine.name][name]) // each
                        for name, each in (pod_set.requests | {"pods": 1}).items()
                    )
                    slots[self._required_domain(machine, pod_set)] += max(0, min(free))
            assert max(slots.values(), default=0) < pod_set.count, f"{workload} has room, but is parked"

    def _check_placement(self, held, event, pod_set, given, new):
        machines, used = self.catalog.fleet.machines, usage(held)
        if event.type != "Replaced":
            places = any(self.catalog.flavor(each).topology for each in given.flavors.values())
            assert sum(given.nodes.values()) == (given.count if places else 0), event
            assert len({self._required_domain(machines[node], pod_set) for node in given.nodes}) <= 1, event
        for node in new:
            assert self._is_feasible(machines[node], pod_set), event
            assert (
                not (pod_set.topology and pod_set.topology.required)
                or given.domain.items() <= machines[node].labels.items()
            )
            for name in {*pod_set.requests, "pods"}:
                limit = machines[node].allocatable.get(name, 99 * (name == "pods"))
                assert used[node][name] <= limit, f"node {node} is over-filled with {name}: {event}"
            self._check_terms(held, event, pod_set, node)

    def _check_terms(self, held, event, pod_set, node):
        def value(name, key):
            machine = self.catalog.fleet.machines.get(name)
            return machine.labels[key] if machine else f"deleted {name}"

        others = [
            (other, name)
            for reservation, pod_sets in held.items()
            for workload, other, given in pod_sets
            if workload.uid != event.uid or reservation == event.reservation
            for name, count in given.nodes.items()
            for _ in range(count - (reservation == event.reservation and other is pod_set and name == node))
        ]

        def beside(term):
            return [other for other, name in others if value(name, term.topology_key) == value(node, term.topology_key)]

        for term in (each for each in pod_set.anti_affinity if not each.weight):
            assert not any(term.matches(other.labels) for other in beside(term)), event
        for term in (each for each in pod_set.affinity if not each.weight):
            assert term.matches(pod_set.labels) or any(term.matches(other.labels) for other in beside(term)), event
        for other, name in others:
            for term in (each for each in other.anti_affinity if not each.weight and each.matches(pod_set.labels)):
                assert value(name, term.topology_key) != value(node, term.topology_key), event

    @staticmethod
    def _is_feasible(machine, pod_set):
        reliable = (machine.availability or Decimal(-1)) >= (pod_set.min_availability or Decimal(-1))
        return machine.ready and not machine.cordoned and not machine.taints and reliable

    @staticmethod
    def _required_domain(machine, pod_set):
        level = pod_set.topology and pod_set.topology.required
        return level and tuple(
            machine.labels[key] for key in ["block", "rack", HOST][: ["block", "rack", HOST].index(level) + 1]
        )


class FleetHistory(History):
    """Flavor `a` has no topology, unless it is the only one."""

    World = WatchedFleet

    def __init__(self, seed):
        super().__init__(seed)
        self.uses_terms = self.random.random() < 0.5
        self.names = [f"n{number}" for number in range(self.random.choice([1, 2, 3, 5, 8, 10]))]
        self.world.apply(*map(self._node, self.names))

    def actions(self):
        return super().actions() | {self._change_node: 2.5, self._delete_node: 1, self._report_stopped: 1}

    def _queue(self, name):
        manifests = super()._queue(name)
        for each in manifests:
            if each["kind"] == "ResourceFlavor" and each["metadata"]["name"] in (self.flavors[1:] or self.flavors):
                each["spec"] = {"topologyName": "dc"}
        return [build.topology(), *manifests]

    def _node(self, name):
        random = self.random
        allocatable = {"cpu": random.randint(1, 6), "memory": random.randint(1, 6), "pods": random.choice([2, 99, 99])}
        return build.node(
            name,
            allocatable,
            random.choice(["r1", "r2"]),
            random.choice(["b1", "b1", "b2"]),
            ready=random.random() < 0.85,
            unschedulable=random.random() < 0.1,
            taints=self._maybe(0.12, [build.taint("bad", random.choice(["NoSchedule", "NoExecute"]))]) or [],
            availability=random.choice([0.5, 0.99, 0.99]),
        )

    def _pod_set(self, name, may_shrink):
        random = self.random

        def terms(chance):
            found = build.term(random.choice(APPS), random.choice(KEYS), self._maybe(0.3, 1))
            return self._maybe(chance * self.uses_terms, [found]) or []

        return super()._pod_set(name, may_shrink) | {
            "labels": {"app": random.choice(APPS)},
            "affinity": build.affinity(terms(0.2), terms(0.35)) or None,
            "topologyRequest": self._maybe(
                0.4, {random.choice(["required", "preferred"]): random.choice([*KEYS, "block"])}
            ),
            "minAvailability": self._maybe(0.15, 0.9),
        }

    def _pick_node(self, names):
        """Mostly one with pods."""
        busy = sorted(usage(holdings(self.world)).keys() & names)
        return self.random.choice(self._maybe(0.7, busy) or names)

    def _change_node(self):
        self.world.apply(self._node(self._pick_node(self.names)))

    def _delete_node(self):
        if names := sorted(self.world.catalog.fleet.machines):
            self.world.remove("Node", self._pick_node(names))

    def _report_stopped(self):
        if failing := [(each, node) for each in self.world.workloads.values() for node in each.run.failing_nodes]:
            workload, node = self.random.choice(failing)
            self.world.act(workload.name, node_failures.report_stopped, Fence(attempt=workload.attempt), node)
