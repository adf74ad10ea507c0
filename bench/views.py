"""Times the dashboard views and the Grafana panels over a large history: python -m bench.views

The service layer creates a small history on a temporary Postgres. Its rows are then copied and spread over thirty days.
"""

import argparse
import os
import secrets
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from datetime import timedelta
from functools import partial
from pathlib import Path
from random import Random

import psutil
import psycopg

from bench import panels
from bench.manifests import manifest
from queueing.local.ports import free_port
from queueing.local.postgres import Postgres
from queueing.local.stack import login_url
from queueing.manifests import read_bundle, read_documents, read_submission
from queueing.model.lifecycle import check_reports, commands
from queueing.model.states import CheckState
from queueing.service.config import apply
from queueing.service.context import Service
from queueing.service.operations import upkeep
from queueing.service.scheduling import admission, progress
from queueing.service.workloads import changes, submissions
from queueing.store import tables
from queueing.store.database import Database
from queueing.store.operations.migrate import DASHBOARD_ROLE, migrate
from queueing.store.transaction import as_json

QUEUES = [f"team-{number}" for number in range(20)]
PLAYED = 50 * len(QUEUES)
PERIOD = timedelta(days=30)
_QUOTA = {"cpu": "8", "memory": "64Gi", "nvidia.com/gpu": "4"}


class NoWorkers:
    def groups(self, names: Iterable[str]) -> None: ...

    def hooks(self) -> None: ...


def configure(service: Service) -> None:
    """Gives every queue two flavors of three resources. Of each four queues, one pins its race and one migrates."""
    resources = [{"name": name, "nominalQuota": amount, "borrowingLimit": "0"} for name, amount in _QUOTA.items()]
    flavors = [{"name": name, "resources": resources} for name in ("reserved", "spot")]
    manifests = [manifest("ResourceFlavor", name, {}) for name in ("reserved", "spot")]
    manifests += [manifest("Cohort", f"group-{number}", {"parentName": "all"}) for number in range(4)]
    manifests.append(manifest("AdmissionCheck", "capacity", {"controllerName": "example.com/bench"}))
    for number, name in enumerate(QUEUES):
        spec = {
            "namespaceSelector": {},
            "cohortName": f"group-{number // 5}",
            "resourceGroups": [{"coveredResources": list(_QUOTA), "flavors": flavors}],
            "preemption": {"withinClusterQueue": "LowerPriority"},
        }
        if mode := {0: "HoldFirstAdmission", 1: "TryPreferredFlavors"}.get(number % 4):
            spec["concurrentAdmissionPolicy"] = {"migration": {"mode": mode}}
            spec["admissionChecksStrategy"] = {"admissionChecks": [{"name": "capacity"}]}
        manifests += [
            manifest("ClusterQueue", name, spec),
            manifest("LocalQueue", "main", {"clusterQueue": name}, name),
        ]
    apply.apply(service, read_bundle(read_documents(as_json(manifests).encode())))


def run_pending_passes(service: Service) -> None:
    while groups := progress.progress(service).outstanding.oldest_by_domain:
        for group in groups:
            admission.admit(service, group)


def play(service: Service, owner: psycopg.Connection) -> None:
    """Runs workloads through the queues, and leaves most finished and some running, racing or pending."""
    random = Random(0)

    def change(state: str, share: float) -> None:
        holders = owner.execute(
            "SELECT namespace, w.name, v.name FROM workloads w JOIN variants v ON v.workload_id = w.id "
            "WHERE v.state = %s ORDER BY w.id, v.name",
            (state,),
        ).fetchall()
        batch = []
        for namespace, name, variant in random.sample(holders, round(share * len(holders))):
            ready = partial(check_reports.report, report=check_reports.Report("capacity", CheckState.READY, variant))
            batch.append(changes.Change(namespace, name, commands.finish if state == "Admitted" else ready))
        changes.change(service, batch)
        run_pending_passes(service)

    for step in range(25):
        documents = [
            {"namespace": queue, "name": f"job-{step}-{each}", "queue": "main", "priority": random.randrange(3)}
            | {"requests": {"cpu": "2500m", "memory": f"{random.randint(1, 250) * 64}Mi", "nvidia.com/gpu": 1}}
            | {"labels": {"team": queue, "project": f"project-{random.randrange(50)}"}}
            for queue in QUEUES
            for each in range(2)
        ]
        submissions.submit(service, [submissions.named(read_submission(each)) for each in documents])
        run_pending_passes(service)
        change("QuotaReserved", 0.7)
        change("Admitted", 0.45)
    upkeep.take_sample(service)


def multiply(owner: psycopg.Connection, copies: int) -> None:
    """Copies the history. Each copy's times are stretched, so that a workload runs about an hour, and moved back."""
    started, ended = owner.execute("SELECT min(created_at), now() FROM workloads").fetchall()[0]
    for table in (tables.workloads, tables.variants, tables.submissions, tables.past_holdings):
        columns = []
        for column in table.c:
            name = f'"{column.name}"'
            if column.name in ("id", "workload_id", "reservation", "queue_number"):
                name += " + copy * 1000000::bigint"
            elif column.name == "uid":
                name = "md5(uid::text || copy)::uuid"
            elif column.name == "name" and table is not tables.variants:
                name = "name || '-' || copy"
            elif column.type is tables.Time:
                name = f"%(ended)s - (%(ended)s - {name}) * %(stretch)s - (copy - 1) * %(apart)s"
            columns.append(name)
        owner.execute(
            f"INSERT INTO {table.name} SELECT {', '.join(columns)} "
            f"FROM generate_series(1, %(copies)s::int) copy, {table.name} ORDER BY copy DESC",
            {
                "ended": ended,
                "stretch": timedelta(hours=12) / (ended - started),
                "apart": (PERIOD - timedelta(hours=12)) / copies,
                "copies": copies - 1,
            },
        )
    for table in (tables.samples, tables.cohort_samples):
        others = ", ".join(column.name for column in table.c if column.name != "time")
        owner.execute(
            f"""
            INSERT INTO {table.name} (time, {others}) SELECT tick, {others} FROM {table.name}, LATERAL (
                SELECT generate_series(time - %s, time - interval '6 hours 1 second', '5 minutes') UNION ALL
                SELECT generate_series(time - interval '6 hours', time - interval '15 seconds', '15 seconds')
            ) t (tick) ORDER BY tick
            """,
            (PERIOD,),
        )
    owner.execute("VACUUM ANALYZE")


def statements(reader: psycopg.Connection) -> Iterator[tuple[str, str]]:
    for (view,) in reader.execute("SELECT viewname FROM pg_views WHERE schemaname = 'dashboard' ORDER BY 1").fetchall():
        # Every column of every row is computed, but not sent.
        yield f"view {view}", f"EXPLAIN (ANALYZE, TIMING OFF) SELECT * FROM {view}"
    for name, dashboard in panels.dashboards().items():
        chosen = QUEUES[:1] if name == "queue" else QUEUES
        variables = {"cluster_queue": chosen, "namespace": QUEUES, "resource": ["cpu"], "label": ["project"]}
        for title, sql in panels.queries(dashboard).items():
            yield f"{name}: {title}", panels.expand(sql, variables, PERIOD)


def measure(reader: psycopg.Connection, runs: int) -> dict[str, list[tuple[float, float]]]:
    """Returns elapsed and CPU seconds. On a busy machine, the CPU time is close to an idle machine's elapsed time."""
    backend = psutil.Process(reader.info.backend_pid)
    timings = defaultdict(list)
    # The runs are interleaved, so that a busy moment spoils one figure of each statement and not all of one.
    for name, sql in list(statements(reader)) * runs:
        began, used = time.perf_counter(), sum(backend.cpu_times()[:2])
        reader.execute(sql)
        timings[name].append((time.perf_counter() - began, sum(backend.cpu_times()[:2]) - used))
    return timings


@contextmanager
def temporary_database() -> Iterator[tuple[str, str]]:
    """Starts a Postgres, and yields the URLs of its owner and of the dashboard login."""
    for name in [name for name in os.environ if name.startswith(("QUEUEING_", "PG"))]:
        del os.environ[name]
    password = secrets.token_hex()
    with tempfile.TemporaryDirectory(prefix="queueing-bench-") as folder:
        postgres = Postgres(Path(folder), free_port(), secrets.token_hex(), durable=False)
        try:
            postgres.start()
            migrate(postgres.url(), password)
            yield postgres.url(), login_url(postgres.url(), DASHBOARD_ROLE, password)
        finally:
            postgres.stop()


@contextmanager
def temporary_service() -> Iterator[tuple[Service, psycopg.Connection, psycopg.Connection]]:
    """Yields a service without workers, and connections to its database as the owner and as the dashboard login."""
    with (
        temporary_database() as (url, dashboard_url),
        psycopg.connect(url, autocommit=True) as owner,
        psycopg.connect(dashboard_url, autocommit=True, prepare_threshold=None) as reader,
        closing(Database(url)) as database,
    ):
        print("Postgres", *owner.execute("SHOW server_version").fetchall()[0])
        # Each query stays in one process, so that the backend's CPU time covers all of it.
        reader.execute("SET max_parallel_workers_per_gather = 0")
        yield Service(database, NoWorkers()), owner, reader


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m bench.views", description=__doc__)
    parser.add_argument("--workloads", type=int, default=200_000)
    parser.add_argument("--runs", type=int, default=5)
    arguments = parser.parse_args()
    with temporary_service() as (service, owner, reader):
        configure(service)
        play(service, owner)
        multiply(owner, max(1, arguments.workloads // PLAYED))
        print(*owner.execute("SELECT state, count(*) FROM workloads GROUP BY 1 ORDER BY 1").fetchall())
        for view in ("usage_ledger", "evictions", "race_entries", "utilisation"):
            print(view, "has", *reader.execute(f"SELECT count(*) FROM {view}").fetchall()[0], "rows")
        timings = measure(reader, max(1, arguments.runs))
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. The best run of each, in ms:\n elapsed     CPU")
    for name, runs in timings.items():
        print("{:8.0f}{:8.0f}  {}".format(*(1000 * min(each) for each in zip(*runs, strict=True)), name))


if __name__ == "__main__":
    main()
