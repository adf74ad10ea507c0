"""Random quota trees, and random things that happen to them."""

from contextlib import suppress
from random import Random

from queueing.model.errors import Conflict
from queueing.model.states import Outcome
from tests.scheduling.invariants import WatchedWorld
from tests.support import quota_builders as build

FLAVORS = ["a", "b", "c"]


class History:
    World = WatchedWorld
    steps = 25

    def __init__(self, seed):
        self.random = random = Random(seed)
        self.world = self.World(max_changes=random.choice([1, 2, 1000, 1000]))
        self.flavors = FLAVORS[: random.randint(1, 3)]
        self.resources = ["cpu", "memory"][: random.randint(1, 2)]
        self.races = {f"q{number}": self._race() for number in range(random.randint(1, 4))}
        self.grace_periods = random.choice([[None], [None, 5, 30], [30]])
        self.submitted = 0
        self.world.apply(
            build.check("manual", timeoutSeconds=random.choice([None, 20])),
            build.webhook("hook"),
            self._configuration(),
            *map(self._queue, self.races),
            *self._cohorts(),
        )

    def play(self):
        """Some steps, and then the end of every workload."""
        world = self.world
        for _ in range(self.steps):
            self.step()
            if self.random.random() < 0.6:
                world.check_rest()

        world.auto = True
        world.wait(100)
        world.check_rest()

        self.end_everything()
        world.wait(900)  # Some runners never hear of it.
        world.check_rest()

    def end_everything(self):
        with self.world.at_once():
            for workload in list(self.world.workloads.values()):
                self.world.finish(workload.name)

    def actions(self):
        return {self._submit: 10, self._act: 6, self._report: 4, self._release: 3, self._wait: 1.5, self._revise: 1}

    def step(self):
        """A few actions, with or without passes between them."""
        world, random = self.world, self.random
        world.auto = random.random() < 0.6
        actions = self.actions()
        for action in random.choices(list(actions), list(actions.values()), k=random.randint(1, 3)):
            with suppress(Conflict):
                action()
            if world.wakeups and random.random() < 0.3:
                world.run_pass(world.catalog.scheduling_group_of(random.choice(world.wakeups).cluster_queue))

    def _maybe(self, chance, value):
        return value if self.random.random() < chance else None

    def _race(self):
        random = self.random
        if random.random() < 0.55:
            return {}
        mode = random.choice([build.HOLD, build.MIGRATE])
        leaves_after = self._maybe(0.5, 25) if mode == build.MIGRATE else None
        variants = [
            build.variant("best", self.flavors[0], leaves_after=leaves_after),
            build.variant("any", *self.flavors, joins_after=self._maybe(0.5, 10)),
        ]
        keep = self._maybe(0.4, "KeepFlavor") if mode == build.HOLD else None
        cap = self._maybe(0.3, random.randint(1, 2))
        return build.race(mode, cap=cap, after_eviction=keep, variants=self._maybe(0.3, variants))

    def _quota(self, flavors, has_parent):
        def one():
            nominal = self.random.randint(0, 6)
            limits = self._maybe(0.2, self.random.randint(0, 4)), self._maybe(0.2, self.random.randint(0, nominal))
            return build.Quota(nominal, *limits) if has_parent else nominal

        return {flavor: {resource: one() for resource in self.resources} for flavor in flavors}

    def _cohorts(self):
        return [
            build.cohort(name, parent, self._maybe(0.3, self._quota(self.flavors, parent)), self._maybe(0.3, 2))
            for name, parent in [
                ("root", None),
                ("left", "root"),
                ("right", self.random.choice(["root", "left", None])),
            ]
        ]

    def _queue(self, name):
        random, race = self.random, self.races[name]
        cohort = random.choice([None, "root", "root", "left", "left", "right"])
        flavors = self._offered_flavors(race)
        reclaim = random.choice(["Never", "LowerPriority", "Any", "Any"])
        fungibility = {
            "whenCanBorrow": random.choice(["MayStopSearch", "TryNextFlavor"]),
            "whenCanPreempt": random.choice(["MayStopSearch", "TryNextFlavor"]),
        }
        if set(fungibility.values()) == {"TryNextFlavor"}:
            fungibility["preference"] = self._maybe(0.5, "PreemptionOverBorrowing")
        *manifests, _ = build.queue(
            name,
            self._quota(flavors, cohort),
            cohort,
            within=random.choice(["Never", "LowerPriority", "LowerOrNewerEqualPriority"]),
            reclaim=reclaim,
            borrow=self._maybe(0.3 * (reclaim != "Never"), {"policy": "LowerPriority"}),
            weight=self._maybe(0.4, random.choice([0, 0.5, 3])),
            checks={each: self._maybe(0.6, flavors[:1]) for each in ("manual", "hook") if random.random() < 0.25},
            flavorFungibility=fungibility,
            queueingStrategy=self._maybe(0.3 * (not race), "StrictFIFO"),
            stopPolicy=self._stop_policy(),
            **race,
        )
        return [*manifests, build.local_queue(name, name, stopPolicy=self._stop_policy())]

    def _offered_flavors(self, race):
        names_flavors = race and "constraints" in race["concurrentAdmissionPolicy"]["migration"]
        count = len(self.flavors) if names_flavors else self.random.randint(1, len(self.flavors))
        return self.random.sample(self.flavors, count)

    def _stop_policy(self):
        return self._maybe(0.12 * bool(self.submitted), self.random.choice(["Hold", "HoldAndDrain"])) or "None"

    def _configuration(self):
        random = self.random
        wait = build.pods_ready(40, block=random.random() < 0.5, backoffBaseSeconds=5, backoffLimitCount=2)
        return (self._maybe(0.15, wait) or build.configuration()) | (self._maybe(0.35, {"fairSharing": {}}) or {})

    def _pod_set(self, name, may_shrink):
        random, count = self.random, self.random.choice([1, 1, 2, 4])
        requests = {each: random.randint(1, 3 if count < 4 else 1) for each in self.resources if random.random() < 0.9}
        least = self._maybe(0.3 * may_shrink, random.randint(1, count))
        return {"name": name, "count": count, "minCount": least, "requests": requests or {"cpu": 1}}

    def _submit(self):
        random, queue = self.random, self.random.choice(list(self.races))
        self.submitted += 1
        pod_sets = [self._pod_set("main", not self.races[queue]), self._maybe(0.15, self._pod_set("more", False))]
        document = {
            "name": f"w{self.submitted}",
            "queue": self._local_queue(queue),
            "priority": self._priority(),
            "podSets": list(filter(None, pod_sets)),
            "literalRequests": True,
            "gracePeriodSeconds": random.choice(self.grace_periods),
            "leaseSeconds": self._maybe(0.1, 30),
            "maximumExecutionTimeSeconds": self._maybe(0.1, 35),
        }
        self.world.submit(document)

    def _priority(self):
        return self.random.choice([0, 0, 1, 2, 3])

    def _local_queue(self, queue):
        return queue

    def _pick(self, *states):
        names = [each.name for each in self.world.workloads.values() if each.state in states]
        return self.random.choice(names) if names else None

    def _act(self):
        world, random = self.world, self.random
        if name := self._pick("Pending", "QuotaReserved", "Admitted", "Evicting", "Inactive"):
            actions = [
                lambda: world.finish(name),
                lambda: world.finish(name, world[name].attempt or None, Outcome.FAILED),
                lambda: world.delete(name),
                lambda: world.deactivate(name),
                lambda: world.activate(self._pick("Inactive") or name),
                lambda: world.set_priority(name, random.randint(0, 3)),
                lambda: world.reclaim_pods(name, main=1),
                lambda: world.ready(self._pick("Admitted") or name),
                lambda: world.heartbeat(name),
                lambda: world.requeue(name),
            ]
            random.choice(actions)()

    def _report(self):
        random, workloads = self.random, self.world.workloads.values()
        if asked := [(w.name, v.name, check) for w in workloads for v in w.variants for check in v.checks]:
            name, variant, check = random.choice(asked)
            state = random.choice(["Ready", "Ready", "Ready", "Retry", "Rejected"])
            self.world.report(name, check, state, variant=variant, retry_after_seconds=random.choice([0, 0, 7]))

    def _release(self):
        if name := self._pick("Evicting"):
            self.world.release(name)

    def _wait(self):
        self.world.wait(self.random.choice([3, 10, 31]))

    def _revise(self):
        name = self.random.choice(list(self.races))
        self.world.apply(self.random.choice([self._queue(name)] * 3 + [self._cohorts(), self._configuration()]))
