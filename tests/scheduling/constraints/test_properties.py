"""Backfill keeps its word, and budgets are never overspent. For a longer hunt, set TIMING_SEEDS."""

import os
from collections import Counter
from datetime import timedelta
from random import Random

import pytest

from queueing.scheduling.queues import parked, pending
from tests.scheduling.constraints.histories import TimedHistory
from tests.support import node_builders as fleet
from tests.support import quota_builders as build
from tests.support.world import World

SEEDS = range(int(os.environ.get("TIMING_SEEDS", "30")))


class Promises(World):
    """Notes each time that a workload was promised, and fails if a later pass names a later one."""

    def __init__(self, *manifests, **options):
        self.promised = {}
        super().__init__(*manifests, **options)

    def run_pass(self, domain):
        decisions = super().run_pass(domain)
        if (booking := self.queues["q"].booking) and booking.demand:
            earlier = self.promised.get(booking.workload_id)
            assert earlier is None or (booking.at is not None and booking.at <= max(earlier, self.now))
            self.promised[booking.workload_id] = booking.at and min(booking.at, earlier or booking.at)
        return decisions


@pytest.mark.parametrize("seed", SEEDS)
def test_backfill_never_delays_the_reserved_workload(seed, monkeypatch):
    """Priorities are equal, so nothing takes a reservation over. The neighbour owns nothing, and only borrows."""
    random = Random(seed)
    monkeypatch.setattr(pending, "SHAPES_AT_ONCE", random.choice([1, 64]))
    monkeypatch.setattr(parked, "FIRST_PAGE", 1 if seed % 2 else 128)
    quota = {name: {"cpu": random.randint(6, 12), "gpu": 4} for name in ["a", "b"][: random.randint(1, 2)]}
    nothing = {name: {"cpu": 0, "gpu": 0} for name in quota}
    on_nodes, is_alone = seed % 3 == 0, seed % 3 == 0 or seed % 6 == 1
    if on_nodes:
        machines = [fleet.node(f"n{n}", {"cpu": random.randint(3, 8), "gpu": 4}, f"r{n % 2}") for n in range(4)]
        manifests = [fleet.placing_queue("q", quota, queueingStrategy="Backfill"), machines]
    elif is_alone:
        manifests = [build.queue("q", quota, queueingStrategy="Backfill")]
    else:
        manifests = [
            build.queue("q", quota, "team", queueingStrategy="Backfill"),
            build.queue("other", nothing, "team"),
        ]
    world = Promises(*manifests, max_changes=random.choice([1, 1000]))
    for number in range(60):
        requests = {"cpu": random.choice([1, 1, 2, 3]), "gpu": random.choice([0, 0, 1])}
        request = {"required": "rack"} if on_nodes and random.random() < 0.5 else None
        name = "q" if is_alone or random.random() < 0.8 else "other"
        limit, grace = random.choice([5, 10, 20, 40, 80, 80, 80, None]), random.choice([0, 0, 5])
        world.auto = random.random() < 0.7
        world.submit(
            build.job(
                f"w{number}",
                requests,
                name,
                count=random.choice([1, 1, 2, 4]),
                limit=limit,
                grace=grace,
                topologyRequest=request,
            )
        )
        if world.admitted and random.random() < 0.3:
            world.finish(random.choice(world.admitted), attempt=1)
        world.settle()
        world.auto = True
        world.wait(random.choice([0, 1, 5]))
    world.wait(10_000)

    started = {each.id: each.admitted_at for each in world.workloads.values()}
    promised = {id: at for id, at in world.promised.items() if at}
    assert [id for id, at in promised.items() if started[id] is None or started[id] > at] == []
    order = [
        each.id for each in sorted((w for w in world.workloads.values() if w.admitted_at), key=lambda w: w.admitted_at)
    ]
    assert world.promised and order != sorted(order), "nothing was backfilled"


@pytest.mark.parametrize("seed", SEEDS)
def test_the_guarantees_hold_and_no_budget_is_overspent_whatever_happens(seed):
    history = TimedHistory(seed)
    history.play()
    world = history.world
    had_default_grace = {each.uid for each in world.events if each.type == "Evicting"}
    had_default_grace -= {each.uid for each in world.workloads.values() if each.terms.grace_period_seconds is not None}
    for budget in world.catalog.budgets.values():
        used = Counter()
        for past in world.past_holdings:
            if past.admitted_at and (past.cluster_queue == budget.cluster_queue or past.namespace == budget.namespace):
                seconds = int((past.ended_at - past.admitted_at).total_seconds())
                # A default grace period may run past the time limit, and that part is not charged.
                for second in range(min(seconds, past.hold_seconds) if past.uid in had_default_grace else seconds):
                    day = (past.admitted_at + timedelta(seconds=second)).date() if budget.period == "Day" else None
                    used[day] += budget.limits[0].part_of(past.usage) * 1000
        assert max(used.values(), default=0) <= budget.limits[0].cost
        account, settlements = world.snapshot("").backlog.account(budget.name)
        account.bring_up_to_date(budget, world.now, settlements)
        assert not any(account.held.values())
        assert budget.limits[0].part_of(account.spent) == used[world.now.date() if budget.period == "Day" else None]
