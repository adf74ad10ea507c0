from datetime import timedelta
from random import Random

import pytest

from queueing.manifests import read_submission
from queueing.simulation.engine import Engine
from queueing.simulation.json_lines import read_json_lines
from queueing.simulation.memory import MemoryStore
from queueing.simulation.replay import Replay
from tests.simulation.traces import lines
from tests.support import node_builders as fleet
from tests.support import quota_builders as build
from tests.support.world import World


@pytest.mark.parametrize("on_nodes", [False, True])
@pytest.mark.parametrize("strategy", ["StrictFIFO", "BestEffortFIFO", "Backfill"])
def test_the_engine_decides_as_the_plain_world_does(strategy, on_nodes):
    random, seen, policy = Random(strategy), [], {"queueingStrategy": strategy, "within": "LowerPriority"}
    own = build.queue("q", 6, "team", reclaim="Any", **policy)
    if on_nodes:
        own = [*fleet.placing_queue("q", 8, "team", **policy), *fleet.nodes(a=4, b=4)]
    world = World(own, build.queue("other", {"spare" if on_nodes else "std": 4}, "team"))
    engine = Engine(
        MemoryStore(world.catalog, world.now), world.now, lambda _: None, lambda each: seen.extend(each.events)
    )
    for number in range(60):
        # No two things fall on one moment, since the world would give each its own pass.
        gap, terms = 1 + random.random(), {"limit": random.randint(3, 30), "grace": random.choice([0, 0, 2])}
        queue, priority = random.choice(["q", "q", "other"]), random.randint(0, 2)
        job = build.job(f"w{number}", random.randint(1, 4), queue, priority=priority, **terms)
        world.submit(job)
        world.wait(gap)
        engine.submit(read_submission(job), job["name"], str(number))
        engine.run(engine.now + timedelta(seconds=gap))

    def story(events):
        return sorted((each.time, each.name, each.type, each.reason, repr(each.pod_sets)) for each in events)

    assert story(seen) == story(world.events)
    assert any(each.preemptor for each in seen)


@pytest.mark.parametrize(("options", "makespan"), [((), 160), (("--checkpoints",), 110)])
def test_evicted_work_starts_over_unless_it_has_checkpoints(simulate, options, makespan):
    trace = lines((0, 100, build.job("low", 4)), (50, 10, build.job("high", 4, priority=1)))
    (result,) = simulate(trace, *options)["results"]
    assert (result["makespanSeconds"], result["evictions"]) == (makespan, {"InClusterQueue": 1})
    assert result["resources"]["cpu"]["utilisation"] == 1


def test_what_never_finished_is_counted_by_reason(simulate):
    jobs = build.job("huge", 9), build.job("slow", limit=5), build.job("lost", queue="no"), build.job("ok", limit=10)
    (result,) = simulate(lines(*((0, 10, each) for each in jobs)))["results"]
    reasons = {each["example"]: each["reason"] for each in result["unfinished"]}
    assert result["finished"] == 1 and reasons.pop("default/huge")
    assert reasons == {"default/slow": "MaximumExecutionTimeExceeded", "default/lost": "Refused"}


@pytest.mark.parametrize("policy", [{}, build.race("HoldFirstAdmission")], ids=["alone", "racing"])
def test_checks_are_ready_at_once(simulate, policy):
    queue = build.queue("q", {"a": 1, "b": 1}, checks={"by-hand": None, "hook": ["b"]}, **policy)
    trace = lines(*((0, 10, build.job(name)) for name in "xyz"))
    (result,) = simulate(trace, manifests=[build.check("by-hand"), build.webhook("hook"), *queue])["results"]
    assert (result["finished"], result["makespanSeconds"], result["evictions"]) == (3, 20, {})
    assert (result["waits"]["medianSeconds"], result["waits"]["maxSeconds"]) == (0, 10)


def test_pods_are_ready_at_once_and_no_lease_expires(simulate):
    trace = lines(*((0, 600, build.job(name, leaseSeconds=10)) for name in "xyz"))
    (result,) = simulate(trace, manifests=[build.pods_ready(5, block=True), *build.queue("q", 4)])["results"]
    assert (result["finished"], result["makespanSeconds"], result["evictions"]) == (3, 600, {})


@pytest.mark.parametrize(
    ("period", "longest_wait", "unfinished"), [("Day", 86400, []), ("Total", 600, ["BudgetExceeded"])]
)
def test_a_budget_holds_the_limit_is_settled_to_real_use_and_renews(simulate, period, longest_wait, unfinished):
    # Of the hour, x holds 50 minutes and uses 10. That leaves y its 50, and z nothing.
    trace = lines(*((0, run, build.job(name, limit=3000)) for name, run in {"x": 600, "y": 3000, "z": 60}.items()))
    (result,) = simulate(trace, manifests=[*build.queue("q", 4), build.budget("hour", 1, period)])["results"]
    assert result["waits"]["maxSeconds"] == longest_wait
    assert [each["reason"] for each in result["unfinished"]] == unfinished


def test_a_line_that_ends_blocked_is_not_looked_at_again_and_again():
    by_use = {"admissionMode": "UsageBasedAdmissionFairSharing"}
    manifests = [
        build.configuration(admissionFairSharing={"usageSamplingInterval": "1h"}),
        *build.queue("q", 4, queueingStrategy="StrictFIFO", admissionScope=by_use),
        build.local_queue("b", "q"),
    ]
    trace = lines((0, 9, build.job("used")), (1, 9, build.job("never", 5, "b")), (2, 9, build.job("behind")))
    jobs = read_json_lines(enumerate(trace.decode().splitlines(), 1), "trace").jobs

    replay = Replay(World(manifests).catalog, jobs).play()

    assert (replay.finished, len(replay.leftovers)) == (1, 2) and replay.engine.passes < 10
