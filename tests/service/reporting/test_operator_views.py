"""The views of requests, events, queues, checks and processes say what the API says. `cluster.play` has the story."""

from datetime import UTC, datetime
from functools import partial

import pytest
from psycopg import sql

from queueing.manifests import read_model
from queueing.manifests.agent_nodes import Registration
from queueing.model.access import ADMIN
from queueing.model.config.manifest import Key
from queueing.model.lifecycle import check_reports, commands
from queueing.model.states import CheckState
from queueing.service.agents.registration import register
from queueing.service.config import describe
from queueing.service.scheduling import explanations
from tests.maintenance.windows import window
from tests.service.reporting import cluster
from tests.service.reporting.cluster import GPU, SECRET
from tests.service.reporting.history import START, apply
from tests.support import quota_builders as build
from tests.support.node_builders import flavor, node, placing_queue
from tests.support.service import finish


def test_the_views_that_the_docs_promise_have_these_columns(operated):
    def columns(view):
        return [each.name for each in operated.connection.execute(f"TABLE {view}").description]

    assert columns("workload_requests") == ["namespace", "name", "state", "resource", "amount"]
    assert columns("pending_reasons") == ["namespace", "name", "reason", "message"]


def test_no_view_shows_a_secret(service, dashboard):
    cluster.play(service)
    output = check_reports.Report("capacity", CheckState.READY, output={"password": SECRET})
    service.change("unanswered", partial(check_reports.report, report=output))
    service.events()

    def having_it(read, relations):
        statement = sql.SQL("SELECT 1 FROM {} each WHERE each::text ~ %s LIMIT 1")
        pattern = f"{SECRET}|{SECRET.encode().hex()}"
        return {name for (name,) in relations if read(statement.format(sql.Identifier(name)), pattern)}

    views = dashboard("SELECT viewname FROM pg_views WHERE schemaname = 'dashboard'")
    tables = service.sql("SELECT tablename FROM pg_tables WHERE schemaname = 'public'")
    assert having_it(service.sql, tables) >= {"objects", "submissions", "variants", "agents", "pod_logs"}
    assert having_it(lambda *each: dashboard.connection.execute(each[0], each[1:]).fetchall(), views) == set()


def test_owners_and_exit_codes(operated):
    assert operated("SELECT name, owner, exit_code, message FROM workloads WHERE namespace = 'lab' ORDER BY 1") == [
        ("crashed", "carol", 3, "the command exited with 3 on node lab-1"),
        ("training", "carol", None, None),
    ]
    assert operated("SELECT name, time_limit_seconds FROM workloads WHERE time_limit_seconds > 0") == [("brief", 3600)]
    assert operated("SELECT workload, owner, ended IS NULL FROM usage_ledger WHERE owner <> 'admin' ORDER BY 1") == [
        ("crashed", "carol", False),
        ("holder", "bob", True),
        ("training", "carol", True),
    ]
    assert operated("SELECT name, owner FROM arrays") == [("sweep", "admin")]
    assert operated("SELECT workload, workload_state, rank, pod_set, node, state, exit_code FROM pods ORDER BY 1") == [
        ("crashed", "Finished", 0, "main", "lab-1", "Exited", 3),
        ("training", "Admitted", 0, "main", "lab-1", "Running", None),
    ]


def test_requests_add_up_the_pod_sets_in_every_state(service, dashboard):
    apply(service, build.queue("team", {"std": {"cpu": 4, "memory": "8Gi", GPU: 1}}))
    pod_sets = [
        {"name": "driver", "requests": {"cpu": "250m", "memory": "1Gi"}},
        {"name": "workers", "count": 3, "requests": {"cpu": 2, GPU: 2}},
    ]
    service.submit("done", "running", count=2)
    service.submit("large", "twin", requests=None, podSets=pod_sets)
    service.submit("off", active=False)
    service.settle()
    service.change("done", finish)
    service.change("running", partial(commands.reclaim_pods, counts={"main": 1}))

    large = [("Pending", "cpu", 6.25), ("Pending", "memory", 2**30), ("Pending", GPU, 6)]
    assert dashboard("SELECT name, state, resource, amount FROM workload_requests ORDER BY 1, 3") == [
        ("done", "Finished", "cpu", 2),
        *(("large", *each) for each in large),
        ("off", "Inactive", "cpu", 1),
        ("running", "Admitted", "cpu", 1),
        *(("twin", *each) for each in large),
    ]


@pytest.mark.parametrize(("story", "login"), [("played", "known"), ("cluster_played", "operated")])
def test_events_are_those_of_the_feed(request, story, login):
    feed = request.getfixturevalue(story).events()
    fields = {
        "namespace": "namespace",
        "name": "name",
        "uid::text": "uid",
        "cluster_queue": "clusterQueue",
        "admission_check": "check",
        "exit_code": "exitCode",
        "pod_sets": "podSets",
    } | {each: each for each in ("type", "reason", "message", "actor", "attempt", "variant", "reservation", "outcome")}

    rows = request.getfixturevalue(login)(f"SELECT time, preemptor, {', '.join(fields)} FROM events ORDER BY position")

    assert len(rows) > 20
    assert rows == [
        (
            (datetime.fromisoformat(each["time"]) - START).total_seconds(),
            each.get("preemptor", {}).get("name"),
            *map(each.get, fields.values()),
        )
        for each in feed
    ]


def test_queues_say_why_they_admit_nothing_as_their_statuses_do(service, dashboard):
    def statuses(kind):
        found = describe.describe_all(service, kind)
        conditions = ((each["metadata"], each["status"]["conditions"][0]) for each in found)
        return [(each["name"], its["status"] == "True", its["reason"], its["message"]) for each, its in conditions]

    wanted = {"matchExpressions": [{"key": "team", "operator": "In", "values": ["vision"]}]}
    apply(
        service,
        build.queue("fine", 1),
        build.queue("held", 1, checks={"missing": None}, stopPolicy="HoldAndDrain"),
        build.queue("no-flavor", {"std": 1, "gone": 1, "also-gone": 1})[-2:],
        build.queue("no-topology", {"racked": 1})[-2:],
        flavor("racked", topologyName="missing", nodeLabels={"pool": "a"}),
        build.queue("no-check", 1, checks={"missing": None}),
        build.queue("circular", 1, "leaf"),
        [build.cohort("leaf", "x"), build.cohort("x", "y"), build.cohort("y", "x")],
        build.queue("picky", 1, namespaceSelector=wanted),
        build.namespace("vision", team="vision"),
        build.local_queue("chosen", "picky", "vision"),
        build.local_queue("paused", "fine", stopPolicy="Hold"),
        build.local_queue("stray", "missing"),
    )

    queues = dashboard("SELECT cluster_queue, active, reason, message FROM cluster_queues ORDER BY 1")
    local_queues = dashboard("SELECT queue, active, reason, message FROM local_queues ORDER BY namespace, queue")
    assert (queues, local_queues) == (statuses("ClusterQueue"), statuses("LocalQueue"))
    assert (len({each[2] for each in queues}), len({each[2] for each in local_queues})) == (6, 5)
    columns = "cluster_queue, cohort, stop_policy, queueing_strategy, flavors, admission_checks"
    assert dashboard(
        f"SELECT {columns} FROM cluster_queues WHERE cluster_queue IN ('circular', 'held') ORDER BY 1"
    ) == [
        ("circular", "leaf", "None", "BestEffortFIFO", ["std"], []),
        ("held", None, "HoldAndDrain", "BestEffortFIFO", ["std"], ["missing"]),
    ]
    service.submit("unseen", queue="fine")
    assert dashboard("SELECT cluster_queue FROM cluster_queues WHERE woken_at IS NOT NULL") == [("fine",)]


def test_positions_are_those_of_the_api(service, dashboard):
    by_usage = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
    apply(
        service,
        build.queue("race", {"fast": 1, "slow": 1}, **build.race(build.MIGRATE)),
        build.queue("fair", 1, **by_usage),
        build.local_queue("light", "fair"),
    )
    for queue in ("race", "fair"):
        service.submit(f"{queue}-first", f"{queue}-second", f"{queue}-third", queue=queue)
        service.settle()
        service.submit(f"{queue}-urgent", queue=queue, priority=3)
        service.submit(f"{queue}-later", queue=queue, notBefore="2999-01-01T00:00:00Z")
    service.submit("light", queue="light", priority=-1)
    service.settle()

    for queue, names in {
        "race": ["race-urgent", "race-second", "race-third"],
        "fair": ["light", "fair-urgent", "fair-second", "fair-third"],
    }.items():
        line = explanations.pending(service, Key("ClusterQueue", "", queue), 0, 100)
        rows = dashboard(f"SELECT position, name FROM queue_positions WHERE cluster_queue = '{queue}' ORDER BY 1")
        assert rows == [(each.position, each.name) for each in line] == list(enumerate(names, 1))


def test_checks_and_their_machines(operated):
    columns = "admission_check, controller, timeout_seconds, cluster_queues"
    signs = "oldest_waiting_seconds > 0, reported_at > 'epoch', calls"
    assert operated(f"SELECT {columns}, {signs} FROM admission_checks ORDER BY 1") == [
        ("capacity", "example.com/by-hand", 7200, ["checked"], True, True, 0),
        ("hook", "queueing/webhook", None, ["hooked"], True, None, 1),
        ("machines", "queueing/provisioner", None, ["rented"], True, None, 0),
    ]
    assert operated("SELECT workload, admission_check, state, message FROM workload_checks ORDER BY 1") == [
        ("booting", "machines", "Pending", None),
        ("called", "hook", "Pending", "its webhook answered 500, and will be called again"),
        ("passed", "capacity", "Ready", None),
        ("unanswered", "capacity", "Pending", None),
    ]


def test_a_machine_is_wanted_until_its_reservation_ends(service, dashboard):
    cluster.play(service)
    columns = "admission_check, namespace, workload, pod_set, pod, flavor, creation, wanted"
    machine = ("machines", "default", "booting", "main", 0, "rental", "Running")
    assert dashboard(f"SELECT {columns} FROM provisioned_machines") == [(*machine, True)]

    service.change("booting", commands.delete)

    assert dashboard(f"SELECT {columns} FROM provisioned_machines") == [(*machine, False)]


def test_workers_agents_and_bridges(operated):
    assert operated("SELECT worker, alive, queues, version FROM workers ORDER BY 1") == [
        ("worker-1@host", True, ["admission", "hooks"], "0.1.0"),
        ("worker-2@host", False, ["admission", "hooks"], "0.1.0"),
    ]
    assert operated("SELECT node, alive, state, namespaces, limits_enforced, version FROM agents ORDER BY 1") == [
        ("lab-1", True, "Ready", ["lab"], False, "0.1.0"),
        ("lab-2", False, "Silent", ["lab"], False, "0.1.0"),
    ]
    assert operated("SELECT bridge, alive, cluster, flavors, workloads FROM bridges") == [
        ("east", True, "cluster-1", [], 0)
    ]


def test_an_agent_that_can_start_no_pods_says_why(service, dashboard):
    fields = {"agent": "a", "namespaces": ["lab"], "allocatable": {"cpu": 1}, "problem": "its disk is full"}
    register(service, "lab-1", read_model(Registration, fields, "the agent"), ADMIN)

    assert dashboard("SELECT alive, state, problem FROM agents") == [(True, "NotReady", "its disk is full")]


def test_manifests(operated):
    assert operated("SELECT kind, labels FROM manifests WHERE name = 'vision'") == [
        ("Namespace", {"department": "research"})
    ]
    assert operated("SELECT kind, namespace, spec->>'stopPolicy' FROM manifests WHERE name = 'retired' ORDER BY 1") == [
        ("ClusterQueue", None, "Hold"),
        ("LocalQueue", "default", "None"),
    ]


def test_the_workloads_of_a_window_are_those_of_its_status(service, dashboard):
    apply(
        service,
        placing_queue("team", 9),
        [node("a", 2, "r1"), node("b", 2, "r2")],
        build.queue("cloud", {"zoned": 2})[1:],
        flavor("zoned", nodeLabels={"rack": "r1"}),
    )
    service.submit("endless", nodeName="a")
    service.submit("brief", nodeName="a", maximumExecutionTimeSeconds=60)
    service.submit("elsewhere", nodeName="b")
    service.submit("unplaced", queue="cloud")
    service.settle()
    now, not_r1 = datetime.now(UTC), [{"key": "rack", "operator": "NotIn", "values": ["r1"]}]
    apply(
        service,
        window(7200, 9000, "by-rack", since=now, rack="r1"),
        window(7200, 9000, "by-expression", since=now, matchExpressions=not_r1),
        window(7200, 9000, "by-flavor", since=now, flavors=["zoned"]),
    )

    rows = dashboard("SELECT maintenance_window, workload, to_evict FROM maintenance_workloads ORDER BY 1, 2")
    assert rows == [
        ("by-expression", "elsewhere", True),
        ("by-flavor", "unplaced", True),
        ("by-rack", "brief", False),
        ("by-rack", "endless", True),
        ("by-rack", "unplaced", True),
    ]
    for each in describe.describe_all(service, "MaintenanceWindow"):
        own = [row[2] for row in rows if row[0] == each["metadata"]["name"]]
        assert (len(own), sum(own)) == (each["status"]["workloads"], each["status"]["toEvict"])
