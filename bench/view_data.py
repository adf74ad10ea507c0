"""Fills a database for the benchmark of the views.

The service layer creates a small history. Its rows are then copied: the finished workloads over thirty days, and the
others over the last day.
"""

from collections.abc import Iterable
from datetime import timedelta
from functools import partial
from math import ceil
from random import Random

import psycopg
from sqlalchemy import Column

from bench.manifests import manifest
from queueing.manifests import read_bundle, read_documents, read_submission
from queueing.model.lifecycle import check_reports, commands
from queueing.model.states import CheckState
from queueing.service.config import apply
from queueing.service.context import Service
from queueing.service.operations import upkeep
from queueing.service.pipelines import submitting
from queueing.service.scheduling import admission, progress
from queueing.service.workloads import changes, submissions
from queueing.store import tables
from queueing.store.transaction import as_json
from queueing.store.workloads import feed

QUEUES = [f"team-{number}" for number in range(20)]
PERIOD = timedelta(days=30)
CREATE_COPIES = """
    CREATE TEMPORARY TABLE copies (source bigint, source_uid uuid, source_name text, copy int, back interval)
"""
STRETCHED = timedelta(hours=12)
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

    def submit(name: str, count: int, **fields: object) -> None:
        documents = [
            {"namespace": queue, "name": f"{name}-{each}", "queue": "main", "priority": random.randrange(3)}
            | {"requests": {"cpu": "2500m", "memory": f"{random.randint(1, 250) * 64}Mi", "nvidia.com/gpu": 1}}
            | {"labels": {"team": queue, "project": f"project-{random.randrange(50)}"}, **fields}
            for queue in QUEUES
            for each in range(count)
        ]
        submitting.submit(service, [submissions.named(read_submission(each)) for each in documents])
        run_pending_passes(service)

    for step in range(25):
        submit(f"job-{step}", 2)
        change("QuotaReserved", 0.7)
        change("Admitted", 0.45)
    submit("queued", 18)
    submit("dependant", 2, after=[{"name": "queued-17"}])
    upkeep.take_sample(service)
    service.database.statement(feed.publish)


def fill(service: Service, owner: psycopg.Connection, finished: int, pending: int, holding: int) -> None:
    configure(service)
    play(service, owner)
    owner.execute(CREATE_COPIES)
    for states, total, period in (
        (["Finished"], finished, PERIOD),
        (["QuotaReserved", "Admitted", "Evicting"], holding, timedelta(days=1)),
        (["Pending"], pending, timedelta(days=1)),
    ):
        _plan_copies(owner, states, total, period)
    owner.execute("ANALYZE")
    copy_workloads(owner)
    _copy_samples(owner)
    owner.execute("VACUUM ANALYZE")


def _plan_copies(owner: psycopg.Connection, states: list[str], total: int, period: timedelta) -> None:
    ((played,),) = owner.execute("SELECT count(*) FROM workloads WHERE state = ANY(%s)", (states,))
    copies = max(1, ceil(total / played))
    owner.execute(
        """
        INSERT INTO copies SELECT id, uid, name, copy, (copy - 1) * %s FROM generate_series(1, %s::int) copy, workloads
        WHERE state = ANY(%s) ORDER BY copy, id LIMIT %s
        """,
        ((period - STRETCHED) / copies, copies, states, max(0, total - played)),
    )


def copy_workloads(owner: psycopg.Connection) -> None:
    """Each copy's times are stretched, so that a workload runs about an hour, and moved back."""
    ((started, ended),) = owner.execute(
        "SELECT min(created_at), now() FROM workloads WHERE id IN (SELECT source FROM copies)"
    )
    # The copies are consistent, so their foreign keys need no checks.
    owner.execute("SET session_replication_role = replica; SET work_mem = '512MB'")
    for table, link in (
        (tables.workloads, "id = source"),
        (tables.variants, "workload_id = source"),
        (tables.submissions, "workload_id = source"),
        (tables.past_holdings, "workload_id = source"),
        (tables.dependencies, "dependant_id = source"),
        (tables.arrays, "id = source"),
        (tables.element_outcomes, "array_id = source"),
        (tables.pod_measurements, "workload_id = source"),
        (tables.workload_measurements, "workload_id = source"),
        (tables.events, "uid = source_uid"),
    ):
        owner.execute(
            f"INSERT INTO {table.name} SELECT {', '.join(map(_copied, table.c))} "
            f"FROM (SELECT * FROM copies ORDER BY back DESC, source) copies JOIN {table.name} ON {link} "
            "ORDER BY back DESC, source",
            {"ended": ended, "stretch": STRETCHED / (ended - started)},
        )
    owner.execute("UPDATE feed SET head = (SELECT max(position) FROM events)")
    owner.execute("DROP TABLE copies; RESET session_replication_role; RESET work_mem")


def _copied(column: Column[object]) -> str:
    """Returns the SQL for the column's value in a copy."""
    name = f'"{column.name}"'
    if column.name in ("id", "workload_id", "reservation", "queue_number", "dependant_id", "array_id"):
        return f"{name} + copy * 1000000::bigint"
    if column.name == "uid":
        return "md5(uid::text || copy)::uuid"
    if column.name == "name" and column.table not in (tables.variants, tables.dependencies):
        return "name || '-' || copy"
    if column.name == "position":
        return "(SELECT head FROM feed) + row_number() OVER (ORDER BY back DESC, source, position)"
    if column.name == "body":
        return "replace(body::text, to_json(source_name)::text, to_json(source_name || '-' || copy)::text)::json"
    return f"%(ended)s - (%(ended)s - {name}) * %(stretch)s - back" if column.type is tables.Time else name


def _copy_samples(owner: psycopg.Connection) -> None:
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
