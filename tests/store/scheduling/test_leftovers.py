"""Once workloads are gone, only the ledger and the events remember them."""

from types import SimpleNamespace

import pytest

from queueing.model.lifecycle import commands
from queueing.scheduling.scheduler import run_pass
from queueing.service.operations import upkeep
from queueing.service.scheduling import admission
from queueing.store import tables
from queueing.workers.sweep import Sweep
from tests.scheduling.constraints.test_stored import hours
from tests.support.node_builders import nodes, placing_queue
from tests.support.queues import cluster_queue, configuration, whole_queue
from tests.support.quota_builders import budget
from tests.support.service import finish
from tests.upgrades.population import at

KEPT = {"past_holdings", "summed_periods", "usage_sums", "top_charges", "events", "new_events", "tallies"}
HOLD = "HoldFirstAdmission"


def counts(service):
    counted = (f"SELECT '{name}', count(*) FROM {name}" for name in tables.metadata.tables.keys() - KEPT)
    return dict(service.sql(" UNION ALL ".join(counted)))


def keep_up(service):
    sweep = Sweep(service, SimpleNamespace(), None, None)
    sweep._next_clearing = 0
    sweep._do_upkeep()


@pytest.mark.parametrize("end", [commands.delete, finish], ids=["deleted", "retired"])
def test_no_table_keeps_rows_of_workloads_that_are_gone(service, end):
    running, waiting = ["a", "b", "c"], ["two", "three"]
    with at(service, 0):
        service.apply([*placing_queue("team", 3), *nodes(n1=3), budget("hours", 100, "Total", namespace="default")])
        service.apply(whole_queue("race", {"spot": 1, "removed": 1}, mode=HOLD, stopPolicy="Hold"))
        service.apply([configuration(objectRetentionPolicies={"workloads": {"afterFinished": "1s"}})])
    before = counts(service)
    with at(service, 0):
        service.submit(*running, leaseSeconds=600, maximumExecutionTimeSeconds=7200)
        for cpu, name in enumerate(waiting, 2):
            service.submit(name, queue="race", cpu=cpu, maximumExecutionTimeSeconds=60)
    with at(service, 1):
        service.apply([cluster_queue("race", {"spot": 1}, mode=HOLD, stopPolicy="Hold")])
    with at(service, 3600):
        for name in running + waiting:
            service.change(name, end)
    upkeep.retire_workloads(service)

    keep_up(service)

    assert counts(service) == before
    assert hours(service, "hours") == (3, 0)


def test_what_waits_or_runs_keeps_its_shape_and_its_room(service):
    service.apply([*placing_queue("team", 9), *nodes(n1=2)])
    service.submit("ends", "stays")
    service.settle()
    service.change("ends", finish)
    service.submit("large", cpu=2)
    service.settle()
    service.submit("small")
    service.settle()
    service.change("small", finish)

    keep_up(service)

    service.settle()
    assert service.states("large") == ["Pending"]
    service.change("stays", finish)
    service.settle()
    assert service.states("large") == ["Admitted"]


def test_a_vacancy_that_a_pass_is_folding_in_counts_once(service, threads):
    service.apply([*placing_queue("team", 9), *nodes(n1=2)])
    service.submit("ends", "stays")
    service.settle()
    service.change("ends", finish)
    service.submit("next", "waits")
    scheduler = threads.pause(run_pass)
    worker = threads.start(admission.admit, service, "nodes", scheduler, until=scheduler)

    keep_up(service)

    scheduler.resume()
    worker.result()
    service.settle()
    assert service.states("next", "waits") == ["Admitted", "Pending"]
