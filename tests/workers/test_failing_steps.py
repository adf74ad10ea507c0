"""One timer, lease or step of the sweep that fails stops no other."""

from types import SimpleNamespace

import pytest

from queueing.model.errors import Unavailable
from queueing.service.operations import upkeep
from queueing.service.reporting import counting
from queueing.service.scheduling import repair
from queueing.workers.liveness import Liveness
from queueing.workers.sweep import Sweep
from tests.end_to_end.faults.locking import locked
from tests.support.queues import whole_queue
from tests.support.service import service
from tests.upgrades.population import at

__all__ = ["service"]

NAMES = ["a", "bad", "b", "c", "d"]
DUE = {
    "timers": ({"maximumExecutionTimeSeconds": 60}, upkeep.fire_timers),
    "leases": ({"leaseSeconds": 60}, upkeep.expire_leases),
}
UNREADABLE = "UPDATE workloads SET pod_sets = '7' WHERE name = 'bad'"
UNSAVABLE = "ALTER TABLE workloads ADD CHECK (name <> 'bad' OR active)"


def run_out(service, *names, **terms):
    """They were admitted long ago."""
    with at(service, 0):
        service.apply(whole_queue("team", {"spot": 10}))
        service.submit(*names, **terms)


def stopped(service):
    return [row[0] for row in service.sql("SELECT name FROM workloads WHERE state = 'Inactive' ORDER BY name")]


def new_sweep(service, alive_file=None, for_sweep=None):
    return Sweep(service, SimpleNamespace(for_sweep=for_sweep), None, Liveness(service, [], alive_file))


def fail(*_, **__):
    raise ValueError("a bug")


@pytest.mark.parametrize("fault", [UNREADABLE, UNSAVABLE], ids=["unreadable", "unsavable"])
@pytest.mark.parametrize("kind", DUE)
def test_a_workload_that_fails_stops_no_other_and_is_tried_again_later(service, caplog, kind, fault):
    terms, step = DUE[kind]
    run_out(service, *NAMES, **terms)
    service.sql(fault)

    assert (step(service), step(service)) == (4, 0)

    assert stopped(service) == ["a", "b", "c", "d"]
    assert len([each for each in caplog.records if each.exc_info]) == 1
    service.sql("ALTER TABLE workloads DROP CONSTRAINT IF EXISTS workloads_check")
    service.sql("UPDATE workloads SET pod_sets = (SELECT pod_sets FROM workloads WHERE name = 'a')")
    failed = getattr(service, f"failed_{kind}")
    failed.update(dict.fromkeys(failed, 0))
    assert step(service) == 1


@pytest.mark.parametrize("kind", DUE)
def test_neither_failing_nor_locked_workloads_fill_the_batch(service, monkeypatch, kind):
    terms, step = DUE[kind]
    monkeypatch.setattr(upkeep, "BATCH", 1)
    run_out(service, "bad", "stuck", "a", **terms)
    service.sql(UNSAVABLE)

    with locked(service.database.url, "stuck"):
        assert step(service) + step(service) == 1

    assert stopped(service) == ["a"]


def test_an_unwritable_alive_file_stops_no_timer_and_is_logged_once(service, tmp_path, caplog):
    run_out(service, "timed", maximumExecutionTimeSeconds=60)
    run_out(service, "leased", leaseSeconds=60)
    sweep = new_sweep(service, tmp_path / "missing" / "alive")

    sweep._poll()
    sweep._poll()

    assert stopped(service) == ["leased", "timed"]
    assert len(caplog.records) == 1 and "missing/alive" in caplog.text
    assert service.sql("SELECT count(*) FROM workers") == [(1,)]


def test_leases_expire_and_the_worker_shows_life_while_all_timers_fail(service, monkeypatch, tmp_path):
    run_out(service, "timed", maximumExecutionTimeSeconds=60)
    run_out(service, "leased", leaseSeconds=60)
    monkeypatch.setattr(upkeep, "fire_timers", fail)

    new_sweep(service, tmp_path / "alive")._poll()

    assert stopped(service) == ["leased"]
    assert (tmp_path / "alive").exists()


def test_every_step_of_the_upkeep_runs_though_those_before_it_fail(service, monkeypatch):
    steps = {
        counting: ["store_passes", "count_events", "retire_counted_events"],
        repair: ["repair_if_due"],
        upkeep: ["clear_leftovers", "take_sample", "refresh_statistics", "retire_workloads"],
    }
    ran = []
    for module, names in steps.items():
        for name in names:
            monkeypatch.setattr(module, name, lambda *_, name=name, **__: ran.append(name) or fail())
    sweep = new_sweep(service)
    sweep._needs_upkeep, sweep._next_clearing = True, 0

    sweep._do_upkeep()

    assert sorted(ran) == sorted(name for names in steps.values() for name in names)


def test_a_group_that_cannot_be_served_keeps_no_later_one_waiting(service):
    def serve(group, waited):
        served.append(group)
        raise Unavailable("locked")

    served = []
    service.apply(whole_queue("team", {"spot": 1}) + whole_queue("other", {"spot": 1}))
    service.sql("UPDATE wakeups SET created_at = created_at - interval '5 s'")
    sweep = new_sweep(service, for_sweep=serve)
    sweep._poll()

    sweep._run_passes()

    assert sorted(served) == ["queue/other", "queue/team"]
