"""Times the dashboard views, the documented queries and the Grafana panels over a large history: python -m bench.views

It exits with 1 if one of them takes more than a second of CPU time.
"""

import argparse
import os
import re
import secrets
import tempfile
import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path

import psutil
import psycopg

from bench import panels, view_commands
from bench.view_data import QUEUES, NoWorkers, fill
from queueing.local.files import write_private
from queueing.local.ports import free_port
from queueing.local.postgres import Postgres
from queueing.local.stack import login_url
from queueing.service.context import Service
from queueing.service.operations import upkeep
from queueing.service.reporting import pending_reasons
from queueing.store.database import Database
from queueing.store.operations.migrate import DASHBOARD_ROLE, migrate

LIMIT_SECONDS = 1.0
_YESTERDAY = "now() - interval '1 day'"
_DAY = f"> {_YESTERDAY}"
_TEAM, _WAITING = f"'{QUEUES[2]}'", "'queued-17'"
_ONE = f"namespace = {_TEAM} AND name = {_WAITING}"
_BY_TIME = ("admissions", "evictions", "race_entries", "race_losses", "utilisation", "cohort_utilisation")
_FIRST = "true LIMIT 1000"
_MOST = "LIMIT 25000"
"""The docs' bound on the rows of `workloads` and `events`. The two large arrays take a filter beyond it."""
FILTERS = {view: [f"time {_DAY}", _FIRST] for view in _BY_TIME} | {
    "throughput": [f"time {_DAY}"],
    "workloads": [
        f"state = 'Pending' AND cluster_queue = {_TEAM}",
        f"state = 'Pending' AND cluster_queue = '{view_commands.LAB}' {_MOST}",
        *(f"{column} {_DAY} {_MOST}" for column in ("created_at", "finished_at")),
        *(
            f"{column} BETWEEN {_YESTERDAY} - interval '1 day' AND {_YESTERDAY}"
            for column in ("created_at", "finished_at")
        ),
        _ONE,
        _FIRST,
    ],
    "workload_requests": ["state = 'Pending'", _ONE, _FIRST],
    "queue_positions": [f"cluster_queue = {_TEAM}", f"cluster_queue = '{view_commands.LAB}'"],
    "events": [
        f"time > now() - interval '1 hour' {_MOST}",
        f"time BETWEEN {_YESTERDAY} - interval '1 hour' AND {_YESTERDAY}",
        f"uid = (SELECT uid FROM workloads WHERE {_ONE})",
        _FIRST,
    ],
    "usage_ledger": ["ended IS NULL", f"ended {_DAY}", _FIRST],
    "pods": ["workload_state = 'Admitted'", f"namespace = '{view_commands.LAB}' AND workload = 'sweep-0'"],
}
"""How the largest views are read. Every other is read whole."""
_TODAY = "date_trunc('day', now(), 'UTC')"
_WORST_PERIOD = f"{_TODAY} - interval '28 days', {_TODAY} - interval '1 day 1 second'"
"""Its first day and its last are read from the ledger, and are as long as they can be."""
_CHOICES = {
    "cluster_queue": QUEUES,
    "namespace": [*QUEUES, view_commands.LAB],
    "resource": ["cpu"],
    "label": ["project"],
    "workload": ["queued-17"],
}
_EXAMPLES = {"'default'": _TEAM, "'train'": _WAITING, "queue = 'team'": "queue = 'main'"}


def statements(reader: psycopg.Connection) -> Iterator[tuple[str, str]]:
    for (view,) in reader.execute("SELECT viewname FROM pg_views WHERE schemaname = 'dashboard' ORDER BY 1").fetchall():
        for condition in FILTERS.get(view, [""]):
            read = f"{view} WHERE {condition}" if condition else view
            # Every column of every row is computed, but not sent.
            yield f"view {read}", f"EXPLAIN (ANALYZE, TIMING OFF) SELECT * FROM {read}"
    for function, more in (("usage_between", ", 'project'"), ("largest_charges", "")):
        yield f"function {function}", f"SELECT count(*) FROM {function}({_WORST_PERIOD}, 'cpu'{more})"
    for question, sql in panels.documented_queries().items():
        for example, own in _EXAMPLES.items():
            sql = sql.replace(example, own)
        yield f"query {question}", sql
    for name, dashboard in panels.dashboards().items():
        variables = {
            each["name"]: _CHOICES.get(each["name"], [""])[: None if each.get("multi") else 1]
            for each in dashboard["templating"]["list"]
        }
        for title, sql in panels.queries(dashboard).items():
            yield f"panel {name}: {title}", panels.expand(sql, variables, panels.period_of(dashboard))


def explain_lines(service: Service, owner: psycopg.Connection) -> float:
    """Skips the worker's rests. Returns the CPU seconds that it took."""
    owner.execute("DELETE FROM explained_queues")
    began = time.process_time()
    pending_reasons.refresh(service)
    while owner.execute("UPDATE explained_queues SET due_at = 'epoch' WHERE NOT is_complete").rowcount:
        pending_reasons.refresh(service)
    return time.process_time() - began


def measure(service: Service, reader: psycopg.Connection, runs: int, only: str) -> dict[str, list[tuple[float, float]]]:
    """Returns elapsed and CPU seconds. On a busy machine, the CPU time is close to an idle machine's elapsed time."""
    backend = psutil.Process(reader.info.backend_pid)
    timings = defaultdict(list)
    # The runs are interleaved, so that a busy moment spoils one figure of each statement and not all of one.
    for name, sql in [each for each in statements(reader) if re.search(only, each[0])] * runs:
        pending_reasons.refresh(service)
        began, used = time.perf_counter(), sum(backend.cpu_times()[:2])
        reader.execute(sql)
        timings[name].append((time.perf_counter() - began, sum(backend.cpu_times()[:2]) - used))
    return timings


@contextmanager
def temporary_database(kept: Path | None = None) -> Iterator[tuple[str, str]]:
    """Starts a Postgres, and yields the URLs of its owner and of the dashboard login. `kept` is its folder."""
    for name in [name for name in os.environ if name.startswith(("QUEUEING_", "PG"))]:
        del os.environ[name]
    with tempfile.TemporaryDirectory(prefix="queueing-bench-") as temporary:
        folder = kept or Path(temporary)
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if not (folder / "password").exists():
            write_private(folder / "password", secrets.token_hex())
        password = (folder / "password").read_text()
        postgres = Postgres(folder, free_port(), password, durable=False)
        try:
            postgres.start()
            migrate(postgres.url(), password)
            yield postgres.url(), login_url(postgres.url(), DASHBOARD_ROLE, password)
        finally:
            postgres.stop()


@contextmanager
def temporary_service(kept: Path | None = None) -> Iterator[tuple[Service, psycopg.Connection, psycopg.Connection]]:
    """Yields a service without workers, and connections to its database as the owner and as the dashboard login."""
    with (
        temporary_database(kept) as (url, dashboard_url),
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
    parser.add_argument("--scale", type=float, default=1, help="1 is 1,000,000 finished and 200,000 pending workloads")
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--only", default="", help="time only the statements whose name matches this expression")
    parser.add_argument("--keep", type=Path, help="keep the database in this folder, and fill it only the first time")
    arguments = parser.parse_args()
    with temporary_service(arguments.keep) as (service, owner, reader):
        if not owner.execute("SELECT FROM workloads LIMIT 1").fetchall():
            fill(service, owner, *(round(each * arguments.scale) for each in (900_000, 50_800, 10_000)))
            view_commands.fill(service, owner, *(round(each * arguments.scale) for each in (100_000, 100_000, 100)))
        print(*owner.execute("SELECT state, count(*) FROM workloads GROUP BY 1 ORDER BY 1").fetchall())
        for table in ("past_holdings", "events", "shapes", "arrays", "agents"):
            print(table, "has", *owner.execute(f"SELECT count(*) FROM {table}").fetchall()[0], "rows")
        while upkeep.sum_ledger(service):
            pass
        print(f"A worker explains all the lines in {1000 * explain_lines(service, owner):.0f} ms of its CPU time")
        timings = measure(service, reader, max(1, arguments.runs), arguments.only)
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}. The best run of each, in ms:\n elapsed     CPU")
    best = {name: [min(each) for each in zip(*runs, strict=True)] for name, runs in timings.items()}
    for name, (elapsed, used) in best.items():
        print(f"{1000 * elapsed:8.0f}{1000 * used:8.0f}  {name}")
    if slow := [name for name, (_, used) in best.items() if used > LIMIT_SECONDS]:
        raise SystemExit("\n".join([f"These took more than {LIMIT_SECONDS:g} s:", *slow]))


if __name__ == "__main__":
    main()
