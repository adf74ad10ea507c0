from queueing.manifests import read_submission
from queueing.model.lifecycle.submit import submit
from queueing.scheduling.explain.dry_run import arrival_journal, what_if
from queueing.simulation.engine import Engine
from queueing.simulation.estimates import Estimate, estimate, input_of
from queueing.simulation.memory import MemoryStore
from tests.maintenance.windows import EPOCH, at, window
from tests.simulation.conftest import simulate
from tests.simulation.traces import lines
from tests.support.quota_builders import job, queue
from tests.support.world import World

__all__ = ["simulate"]
DAY = 86400


def test_an_estimate_allows_for_the_window_and_for_the_work_that_it_evicts():
    catalog = World(queue("q", 4), window(100, 200, flavors=["std"], lead=0)).catalog
    engine = Engine(MemoryStore(catalog, EPOCH), EPOCH, lambda _: None)
    engine.submit(read_submission(job("endless", 4)), "endless", "1")
    engine.run(at(1))
    urgent = engine.submit(read_submission(job("next", 4, limit=10, priority=1)), "next", "2")
    engine.run(at(2))
    assert estimate(input_of(engine.memory, "queue/q", engine.now, {}), urgent.id) == Estimate(at(200), "TimeLimits")


def test_a_dry_run_names_the_window():
    world = World(queue("q", 4), window(100, 200, flavors=["std"]))
    arrival = arrival_journal(world.catalog, world.now)
    submit(arrival, read_submission(job("w")), "w", "uid")
    prospect = what_if(world.snapshot("queue/q"), arrival)
    assert (prospect.would_admit, [each.window for each in prospect.blockers]) == (False, ["m"])


def test_a_replay_evicts_for_a_window_and_waits_for_its_end_however_late(simulate):
    trace = lines((EPOCH.isoformat(), 500, job("w")))
    report = simulate(trace, manifests=[*queue("q", 4), window(100, 90 * DAY, flavors=["std"], lead=0)])
    (result,) = report["results"]
    assert (result["evictions"], result["makespanSeconds"]) == ({"MaintenanceWindow": 1}, 90 * DAY + 500)
