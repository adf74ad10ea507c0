"""A service as an operator may find it: work waits for several reasons, and some of its parts are in trouble."""

from datetime import UTC, datetime

from queueing.manifests import read_model
from queueing.manifests.agent_nodes import Registration
from queueing.model.access import ADMIN
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.pod_reports import PodReport
from queueing.model.pods import Ending, PodEnd
from queueing.service.agents import machines, reports
from queueing.service.agents.registration import register
from queueing.service.bridges import registration as bridges
from queueing.service.operations import health
from queueing.service.reporting import pending_reasons
from queueing.service.workloads import lookups, webhooks
from queueing.store.agents.logs import Piece
from tests.maintenance.windows import window
from tests.service.reporting.history import apply
from tests.support import quota_builders as build
from tests.support.node_builders import system_workload
from tests.support.service import ready

GPU = "nvidia.com/gpu"
SECRET = "hunter2"
"""It is in everything that the dashboard login must not see."""


def explain_lines(service):
    """Has a worker explain every line that needs it, without its rests."""
    service.sql("UPDATE explained_queues SET due_at = 'epoch', checked_at = checked_at - interval '20 seconds'")
    pending_reasons.refresh(service)
    unfinished = """
        UPDATE explained_queues SET due_at = 'epoch', checked_at = 'epoch'
        WHERE NOT is_complete OR checked_at < now() - interval '20 seconds' RETURNING 1
    """
    for _ in range(100):
        if not service.sql(unfinished):
            return
        pending_reasons.refresh(service)
    raise AssertionError("Some lines are never explained")


def play(service):
    hook = {"url": f"http://127.0.0.1/{SECRET}", "secret": f"whsec_{SECRET}" + "A" * 37}
    annotated = build.namespace("vision", department="research")
    annotated["metadata"]["annotations"] = {"note": SECRET}
    monitor = system_workload("monitor", "lab")
    monitor["spec"]["podSets"][0] |= {"command": ["watch", SECRET], "env": {"KEY": SECRET}}
    apply(
        service,
        build.queue("team", {"std": {"cpu": 8, GPU: 4}}),
        build.local_queue("main", "team", "vision"),
        build.queue("retired", 1, stopPolicy="Hold"),
        build.queue("checked", {"spot": 4}, checks={"capacity": None}),
        build.queue("hooked", {"cloud": 4}, checks={"hook": None}),
        build.queue("rented", {"rental": 4}, checks={"machines": None}),
        build.queue("lab", {"bench": 4})[:-1],
        build.local_queue("lab", "lab", "lab"),
        build.local_queue("lab", "lab"),
        build.check("capacity", timeoutSeconds=7200),
        build.check("hook", controllerName="queueing/webhook", webhook=hook),
        build.check("machines", controllerName="queueing/provisioner"),
        window(7200, 9000, "rewiring", since=datetime.now(UTC), lead=60, flavors=["std"]),
        annotated,
        monitor,
    )
    service.submit("train", owner="bob")
    service.change("train", commands.delete)
    service.submit("holder", requests={GPU: 4}, owner="bob")
    service.submit("brief", maximumExecutionTimeSeconds=3600)
    service.settle()
    service.submit("train", count=2, requests={"cpu": "500m", GPU: 1}, owner="alice")
    service.submit("sweep", namespace="vision", queue="main", requests={GPU: 1}, array={"indexes": "0-2"})
    service.submit("plot", namespace="vision", queue="main", requests={GPU: 2}, after=[{"name": "sweep"}])
    service.submit("forgotten", queue="retired")
    service.submit("passed", "unanswered", queue="checked")
    service.submit("called", queue="hooked")
    service.submit("booting", queue="rented", command=["train"])
    service.settle()
    service.change("passed", ready())
    webhooks.record(service, webhooks.claim(service, [], 9)[0], webhooks.Failure("answered 500"))
    (waiting,) = machines.listing(service, "machines", ADMIN).waiting
    machines.record(service, "machines", machines.Pod("default", "booting", waiting.reservation, "main", 0), "p", ADMIN)
    _run_commands(service)
    bridges.register(service, bridges.Calling("east", "cluster-1", ADMIN), [], [])
    service.settle()
    service.events()
    show_life(service)


def show_life(service):
    """The parts that are alive report again, and the others have been silent for ten minutes."""
    for name in ("worker-1@host", "worker-2@host"):
        health.sign(service, name, ["admission", "hooks"], "0.1.0")
    for table, key, silent in (
        ("workers", "name", "worker-2@host"),
        ("agents", "node", "lab-2"),
        ("bridges", "name", ""),
    ):
        service.sql(f"UPDATE {table} SET seen_at = now() - ({key} = %s)::int * interval '10 minutes'", silent)
    explain_lines(service)


def _run_commands(service):
    """One has failed, and one still runs."""
    for name, cpu in (("lab-1", 2), ("lab-2", "100m")):
        fields = {"agent": f"{SECRET}-{name}", "namespaces": ["lab"], "allocatable": {"cpu": cpu}, "version": "0.1.0"}
        register(service, name, read_model(Registration, fields, "the agent"), ADMIN)
    program = {"command": ["train", SECRET], "env": {"KEY": SECRET}}
    service.submit("crashed", "training", namespace="lab", queue="lab", owner="carol", **program)
    service.settle()
    for view in lookups.get(service, [("lab", "crashed"), ("lab", "training")]):
        end = PodEnd(Ending.EXITED, 3, output_bytes=len(SECRET)) if view.name == "crashed" else None
        pod = PodReport(1, 0, started=True, end=end)
        report = reports.Report("lab", view.name, view.uid, pod, 0, Piece(0, SECRET.encode()))
        reports.take(service, "lab-1", f"{SECRET}-lab-1", [report], ADMIN)
