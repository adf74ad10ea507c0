import gzip
import json
from datetime import timedelta
from random import Random

import pytest

from queueing.cli.main import exit_code_of
from queueing.model.reading import read_submission
from queueing.simulation.engine import Engine
from queueing.simulation.memory import Memory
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
    engine = Engine(Memory(world.catalog, world.now), world.now, lambda _: None, lambda each: seen.extend(each.events))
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


@pytest.fixture
def simulate(tmp_path, capsys):
    def simulate(content, *options, name="trace"):
        (tmp_path / name).write_bytes(content)
        (tmp_path / "q.json").write_text(json.dumps(build.queue("q", 4, within="LowerPriority")))
        code = exit_code_of(["simulate", str(tmp_path / name), "-f", str(tmp_path / "q.json"), "-o", "json", *options])
        out, err = capsys.readouterr()
        return err if code else json.loads(out)

    return simulate


def lines(*jobs):
    return "\r\n".join(json.dumps(job | {"submitTime": at, "runSeconds": run}) for at, run, job in jobs).encode()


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


def test_a_gzipped_swf_log_is_replayed_without_its_cancelled_jobs(simulate):
    job = "{} 0 -1 {} {} -1 -1 4 -1 -1 {} 1 1 -1 1 -1 -1 -1\n".format
    log = "; Computer: café\n" + job(1, 60, 4, 1) + job(2, -1, -1, 5) + job(3, 30, -1, 0)
    report = simulate(gzip.compress(log.encode("latin-1")), name="log.swf.gz")
    assert report["skipped"] == {"cancelled before it started": 1}
    assert report["results"][0]["waits"]["maxSeconds"] == 60


@pytest.mark.parametrize("bad", [b"{oops", b'{"submitTime": 1}', lines((0, -1, build.job("a"))), b"\xff"])
def test_a_bad_line_is_named(simulate, bad):
    assert "trace, line 2" in simulate(lines((0, 1, build.job("a"))) + b"\n" + bad)
