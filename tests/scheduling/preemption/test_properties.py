"""Own quota can be had back, in random trees and on random nodes. For a longer hunt, set RECLAIM_SEEDS."""

import os
from collections import Counter
from itertools import combinations
from random import Random

import pytest

from queueing.scheduling.group_state import MAX_STRIKES
from tests.scheduling.invariants import Ledger
from tests.support import quota_builders as build
from tests.support.node_builders import node, placing_queue
from tests.support.world import World

SEEDS = range(int(os.environ.get("RECLAIM_SEEDS", "40")))
GPU = "example.com/gpu"
GRACE = 60


def sharing(seed):
    return build.configuration(**({"fairSharing": {}} if seed % 3 else {}))


class Tree:
    """A random quota tree that is filled with random work. `name` turns a number into a queue's or cohort's name."""

    def __init__(self, seed, name=lambda number: f"n{number}"):
        self.random = random = Random(seed)
        self.flavors, self.resources = "abc"[: random.randint(1, 3)], ["cpu", GPU][: random.randint(1, 2)]
        cohorts = [name(number) for number in range(random.randint(2, 6))]
        self.queues = [name(10 + number) for number in range(random.randint(3, 6))]
        manifests = [build.cohort(cohorts[0], quota=self._quota(has_limits=False))]
        for index, each in enumerate(cohorts[1:], 1):
            quota = self._quota() if random.random() < 0.7 else None
            manifests.append(build.cohort(each, random.choice(cohorts[:index]), quota, random.choice([1, 1, 2])))
        for each in self.queues:
            policy = {
                "reclaim": random.choice(["Any", "Any", "Any", "LowerPriority", "Never"]),
                "within": random.choice(["Never", "LowerPriority"]),
                "flavorFungibility": {
                    "whenCanBorrow": random.choice(["MayStopSearch", "TryNextFlavor"]),
                    "whenCanPreempt": random.choice(["MayStopSearch", "TryNextFlavor"]),
                },
            }
            manifests += build.queue(each, self._quota(), random.choice(cohorts), **policy)
        self.world, self.requests = World(sharing(seed), manifests), {}

    def _quota(self, has_limits=True):
        def one():
            nominal = self.random.choice([0, 0, 1, 2, 3, 4])
            limits = (self.random.choice([None] * 5 + [self.random.randint(0, most)]) for most in (6, nominal))
            return build.Quota(nominal, *limits) if has_limits else nominal

        return {flavor: {resource: one() for resource in self.resources} for flavor in self.flavors}

    def step(self):
        """Submits a workload or finishes one, and lets the victims leave. Returns the name of the newcomer, if any."""
        random, world, name = self.random, self.world, None
        if world.admitted and random.random() < 0.15:
            world.finish(ending := random.choice(world.admitted), world[ending].attempt)
        else:
            name, wanted = (
                f"w{len(self.requests)}",
                random.sample(self.resources, random.randint(1, len(self.resources))),
            )
            flavors = random.choice([list(self.flavors), [random.choice(self.flavors)]])
            requests = {resource: random.randint(1, 3) for resource in wanted}
            self.requests[name] = requests, flavors
            terms = {"grace": random.choice([None, GRACE]), "priority": random.randint(0, 2), "allowedFlavors": flavors}
            world.submit(build.job(name, requests, random.choice(self.queues), **terms))
        while world.names("Evicting"):
            world.wait(GRACE)
        return name

    def is_owed(self, name):
        """Whether the workload would fit in what its queue, or a cohort below the root, owns and does not use."""
        queue, (requests, flavors), ledger = self.world[name].cluster_queue, self.requests[name], Ledger(self.world)
        if self.world.catalog.queue(queue).preemption.reclaim != "Any":
            return False
        owner = queue
        while ledger.parent[owner] is not None:
            # Cut off from its parent, the owner has only its own quota.
            parent, ledger.parent[owner] = ledger.parent[owner], None
            for flavor in flavors:
                demand = {f"{flavor}/{each}": n * (1000 if each == "cpu" else 1) for each, n in requests.items()}
                if ledger.fits(queue, demand):
                    return True
            ledger.parent[owner], owner = parent, parent
        return False


@pytest.mark.parametrize("seed", SEEDS)
def test_nothing_waits_that_fits_in_the_unused_quota_of_its_queue_or_cohort(seed):
    tree = Tree(seed)
    for _ in range(50):
        tree.step()
        # Workloads that evict each other in a circle are stopped on purpose.
        waiting = [name for name in tree.world.names("Pending") if tree.world[name].strikes < MAX_STRIKES]
        assert [name for name in waiting if tree.is_owed(name)] == []


@pytest.mark.parametrize("seed", sorted({*SEEDS[::2], 380, 820}))
def test_the_names_of_queues_and_cohorts_decide_nothing(seed):
    histories = []
    for tree in Tree(seed), Tree(seed, lambda number: f"n{99 - number}"):
        for _ in range(50):
            tree.step()
        histories.append({name: tree.world.history(name) for name in tree.requests})
    assert histories[0] == histories[1]


class Racks:
    """Racks that two borrowers have all but filled, and an owner whose quota is what they do not own."""

    def __init__(self, seed):
        random = Random(seed)
        self.capacity = {f"{rack}{number}": random.randint(1, 3) for rack in "abc" for number in (1, 2)}
        self.running, free = {}, dict(self.capacity)
        for number in range(10):
            if roomy := [name for name, cpu in free.items() if cpu]:
                name = random.choice(roomy)
                free[name] -= (cpu := random.randint(1, min(2, free[name])))
                self.running[f"w{number}"] = random.choice("xy"), name, cpu
        self.cpu, self.count, self.needs_rack = random.randint(1, 2), random.randint(1, 3), random.random() < 0.7
        used = self.used_by(self.running)
        self.quota = {name: max(0, used[name] - random.randint(0, 3)) for name in "xy"}
        self.quota["owner"] = max(self.cpu * self.count, used.total() - sum(self.quota.values()))
        queues = (
            placing_queue(name, quota, "all", reclaim="Never" if name in "xy" else "Any")
            for name, quota in self.quota.items()
        )
        self.world = World(sharing(seed), *queues, [node(name, cpu, name[0]) for name, cpu in self.capacity.items()])
        for name, (queue, on, cpu) in self.running.items():
            self.world.submit(build.job(name, cpu, queue, nodeName=on, priority=random.randint(0, 1)))

    def used_by(self, names, field=0):
        used = Counter()
        for name in names:
            used[self.running[name][field]] += self.running[name][2]
        return used

    def may_go(self, victims):
        """Whether each queue still borrows before it loses the largest of its victims."""
        left = self.used_by(self.running.keys() - victims)
        sizes = {queue: [self.running[name][2] for name in victims if self.running[name][0] == queue] for queue in "xy"}
        return all(left[queue] + max(each) > self.quota[queue] for queue, each in sizes.items() if each)

    def fits_without(self, victims):
        used, slots = self.used_by(self.running.keys() - victims, field=1), Counter()
        for name, cpu in self.capacity.items():
            slots[self.needs_rack and name[0]] += (cpu - used[name]) // self.cpu
        return max(slots.values()) >= self.count and used.total() + self.cpu * self.count <= sum(self.quota.values())


@pytest.mark.parametrize("seed", range(5 * len(SEEDS)))
def test_on_nodes_the_owner_starts_if_any_choice_of_borrowers_would_do_and_needs_every_victim(seed):
    racks = Racks(seed)
    world, names = racks.world, racks.running
    assert world.admitted == sorted(names)
    within = {"topologyRequest": {"required": "rack"}} if racks.needs_rack else {}
    world.submit(build.job("own", racks.cpu, "owner", count=racks.count, **within))
    choices = (set(each) for size in range(len(names) + 1) for each in combinations(names, size))
    is_possible = any(racks.may_go(each) and racks.fits_without(each) for each in choices)
    victims = {name for name, _ in world.evictions()}
    assert (world["own"].state == "Admitted") == is_possible
    assert racks.may_go(victims)
    assert is_possible or not victims
    assert not any(racks.fits_without(victims - {name}) for name in victims)
