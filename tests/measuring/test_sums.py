"""What the service makes of agents' reports, on real Postgres."""

from concurrent.futures import ThreadPoolExecutor
from datetime import date, timedelta

import psycopg
import pytest
from pytest import approx

from queueing.model.errors import NotFound
from queueing.service.agents import measurements
from queueing.service.operations import upkeep
from queueing.service.reporting import measured
from queueing.store.reporting.measured import Filter
from tests.measuring.history import Job, figures, open_lab
from tests.upgrades.population import START, at

DAY = 86400
DAYS = "SELECT day, cpu_asked_hours, cpu_used_hours, memory_used_hours / 2^30 FROM dashboard.measured_usage ORDER BY 1"


@pytest.fixture(autouse=True)
def _lab(service):
    open_lab(service)


def days(service):
    measurements.sum_changes(service)
    return service.sql(DAYS)


def test_reports_that_are_repeated_or_late_change_nothing(service):
    job = Job(service, "vision", "a").runs(figures(1, 1)).runs(figures(2, 1)).runs(figures(2, 1)).runs(figures(1, 1))
    assert [each[1:] for each in days(service)] == [(8, 2, None)]

    job.ends(figures(3, 1, 2)).ends(figures(3, 1, 2)).runs(figures(4, 4))

    assert [each[1:] for each in days(service)] == [(12, 3, 6)]


def test_each_day_gets_what_was_added_in_it_and_attempts_add_up(service):
    with at(service, 0):
        job = Job(service, "vision", "a", retries=1).runs(figures(1, 2))
        days(service)
    with at(service, DAY):
        job.ends(figures(25, 2, 1), code=1)
    with at(service, DAY + 3600):
        upkeep.fire_timers(service)
        service.settle()
        job.runs(figures(99, 4), attempt=1).runs(figures(1, 4), attempt=2)
        found = measured.of_workload(service, "vision", "a")

    assert days(service) == [(date(2025, 6, 1), 4, 2, None), (date(2025, 6, 2), 100, 52, 25)]
    assert found.total.cpu == {"askedHours": 104, "usedHours": 54, "share": approx(54 / 104)}
    assert (found.attempt, found.pods[0].mean_cores) == (2, 4)
    assert measured.of_workload(service, "vision", "a", 1).pods[0].mean_cores == 2
    with pytest.raises(NotFound, match="no attempt 3"):
        measured.of_workload(service, "vision", "a", 3)
    second = measured.usage(service, "owner", START + timedelta(hours=30), START + timedelta(hours=31), Filter())
    assert (second.since, second.until) == (START + timedelta(days=1), START + timedelta(days=2))
    assert [(each.owner, each.cpu.used_hours) for each in second.groups] == [("ada", 52)]


def test_a_report_waits_for_no_workload(service):
    job = Job(service, "vision", "a")

    with psycopg.connect(service.database.url) as other:
        other.execute("SELECT FROM workloads FOR UPDATE")
        job.runs(figures(1, 1))
        assert [each[1:3] for each in days(service)] == [(4, 1)]


def test_workers_that_sum_at_once_count_everything_once(service):
    jobs = [Job(service, "vision", f"w{number}") for number in range(4)]

    def run(job):
        for hours in range(1, 16):
            job.runs(figures(hours, 1))
            measurements.sum_changes(service)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(run, jobs))

    assert [sum(column) for column in list(zip(*days(service), strict=True))[1:3]] == [240, 60]


def test_a_gpu_is_not_called_idle_on_an_old_report(service):
    Job(service, "vision", "a", gpus=1).runs(figures(1, 1, gpus=[(0, 3600)]))
    assert [each.name for each in measured.idle_gpus(service, 600, Filter()).workloads] == ["a"]

    service.sql("UPDATE pod_measurements SET measured_at = measured_at - interval '301 seconds'")

    assert measured.idle_gpus(service, 600, Filter()) == {"items": [], "unknownGpus": 1}
    assert measured.of_workload(service, "vision", "a").pods[0].gpus[0].idle_seconds is None


def test_the_mean_memory_of_a_steady_pod_is_not_above_its_peak(service):
    steady = {"memorySeconds": 1.0000004, "memoryByteSeconds": 1.0000004 * 2**30, "peakMemoryBytes": 2**30}
    Job(service, "vision", "a").runs(figures(1, 1) | steady)

    assert measured.of_workload(service, "vision", "a").pods[0].mean_memory_bytes == 2**30


def test_extreme_figures_do_not_stop_the_sums(service):
    tiny = {"seconds": 5e-324, "cpuSeconds": 1e30, "memorySeconds": 1e-6, "memoryByteSeconds": 1e30}
    gpus = [{"index": 0, "seconds": 1e-6, "busySeconds": 1e8}, {"index": 1, "seconds": 9}]
    Job(service, "vision", "a", gpus=1).runs(tiny | {"gpus": gpus})

    assert len(days(service)) == len(service.sql("TABLE dashboard.measured_pods")) == 1
    assert [each.utilisation for each in measured.of_workload(service, "vision", "a").pods[0].gpus] == [1]


def test_workloads_are_kept_for_30_days_even_if_deleted_and_days_for_400(service):
    def kept(day):
        with at(service, day * DAY):
            measurements.retire(service)
        return [len(service.sql(f"TABLE dashboard.measured_{each}")) for each in ("pods", "workloads", "usage")]

    with at(service, 0):
        Job(service, "vision", "a").ends(figures(1, 1))
        service.sql("DELETE FROM workloads")
        days(service)

    assert [kept(day) for day in (30, 31, 400, 401)] == [[1, 1, 1], [0, 0, 1], [0, 0, 1], [0, 0, 0]]
