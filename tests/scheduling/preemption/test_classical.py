"""The victim search leaves out other queues when it can tell that they are of no use. That must change nothing."""

from collections import Counter
from random import Random

from queueing.scheduling.preemption import classical
from queueing.scheduling.preemption.removal import Removal
from tests.support import quota_builders as build
from tests.support.world import World

COHORTS = {"root": None, "left": "root", "right": "root", "deep": "left"}


def crowded_tree(random, resources):
    def quota(has_parent=True):
        def one():
            nominal = random.randint(0, 8)
            limits = (random.choice([None, None, random.randint(0, most)]) for most in (6, nominal))
            return build.Quota(nominal, *limits) if has_parent else nominal

        return {"a": {resource: one() for resource in resources}}

    world = World(
        *(build.cohort(name, up, quota(up) if random.random() < 0.3 else None) for name, up in COHORTS.items())
    )
    for number in range(random.randint(2, 6)):
        within = random.choice(["Never", "LowerPriority", "LowerOrNewerEqualPriority"])
        reclaim = random.choice(["Never", "LowerPriority", "Any", "Any"])
        world.apply(build.queue(f"q{number}", quota(), random.choice(list(COHORTS)), within=within, reclaim=reclaim))
    return world


def play(random):
    resources = ["cpu", "memory"][: random.randint(1, 2)]
    world = crowded_tree(random, resources)
    for number in range(50):
        if (chance := random.random()) < 0.7:
            requests = {resource: random.randint(0, 4) for resource in resources}
            queue, grace = random.choice(list(world.queues)), random.choice([None, None, 30])
            priority = random.randint(0, 3)
            world.submit(build.job(f"w{number}", requests, queue, grace=grace, priority=priority, literalRequests=True))
        elif chance < 0.87 and world.admitted:
            world.finish(name := random.choice(world.admitted), world[name].attempt)
        elif leaving := world.names("Evicting"):
            world.release(random.choice(leaving))


def test_a_head_that_is_limited_to_own_queue_finds_the_victims_of_the_whole_search(monkeypatch):
    find_victims, searches = classical.find_victims, Counter()

    def both_ways(*question):
        found = find_victims(*question)
        searches[classical._is_limited_to_own_queue(*question), bool(found)] += 1
        with monkeypatch.context() as patch:
            patch.setattr(classical, "_is_limited_to_own_queue", lambda *_: False)
            assert find_victims(*question) == found
        return found

    monkeypatch.setattr(classical, "find_victims", both_ways)
    for seed in range(25):
        play(Random(seed))

    assert len(searches) == 4


def test_a_search_that_stops_taking_from_other_queues_finds_the_victims_of_the_whole_search(monkeypatch):
    find_victims, is_enough, stops = classical.find_victims, classical._Search._is_only_over_nominal, Counter()

    def counted(search):
        stops[answer := is_enough(search)] += 1
        return answer

    def both_ways(*question):
        found = find_victims(*question)
        with monkeypatch.context() as patch:
            patch.setattr(classical._Search, "_is_only_over_nominal", lambda _: False)
            assert find_victims(*question) == found
        return found

    monkeypatch.setattr(classical._Search, "_is_only_over_nominal", counted)
    monkeypatch.setattr(classical, "find_victims", both_ways)
    for seed in range(25):
        play(Random(seed))

    assert stops[True] and stops[False]


def test_a_head_that_lacks_little_beyond_its_own_queue_tries_few_of_many_borrowers(monkeypatch):
    world = World(
        build.queue("own", {"a": {"cpu": 4}}, "all", within="LowerPriority", reclaim="Any"),
        build.queue("lender", {"a": {"cpu": 40}}, "all"),
        build.queue("borrower", {"a": {"cpu": 0}}, "all"),
    )
    world.submit(build.job("low", {"cpu": 3}, "own"))
    for number in range(41):
        world.submit(build.job(f"w{number}", {"cpu": 1}, "borrower"))
    taken, take = set(), Removal.take
    monkeypatch.setattr(Removal, "take", lambda own, each: taken.add(each.holder.workload.name) or take(own, each))

    world.submit(build.job("high", {"cpu": 4}, "own", priority=1))

    assert "high" in world.admitted
    assert taken == {"low", "w40"}
