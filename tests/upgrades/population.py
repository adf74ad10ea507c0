"""A small service with something in every table and every state, made through the use cases."""

from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from functools import partial

import pytest

from queueing.manifests import read_model
from queueing.manifests.agent_nodes import Registration
from queueing.manifests.measurements import Measurement, PodMeasurement
from queueing.model.access import ADMIN, Role
from queueing.model.config.manifest import Key
from queueing.model.lifecycle import check_reports, commands, runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.model.lifecycle.pod_reports import PodReport
from queueing.model.pods import Ending, PodEnd
from queueing.model.states import CheckState, Outcome
from queueing.service.agents import machines, measurements, reports
from queueing.service.agents.registration import register
from queueing.service.bridges import registration as bridges
from queueing.service.config import apply, tokens
from queueing.service.operations import health, upkeep
from queueing.service.reporting import counting, pending_reasons
from queueing.service.workloads import lookups, webhooks
from queueing.store.agents.logs import Piece
from queueing.store.transaction import Transaction
from tests.maintenance.windows import window
from tests.support import quota_builders as build
from tests.support.node_builders import affinity, node, nodes, placing_queue, system_workload, term
from tests.support.queues import local_queue
from tests.support.service import finish

START = datetime(2025, 6, 1, tzinfo=UTC)
"""Long ago, so that every timer in a dump is due, whenever it is loaded."""
TIMED = {
    "queueingStrategy": "Backfill",
    "executionTime": {"defaultSeconds": 3 * 10**8},
    "priorityAgeing": {"intervalSeconds": 10**8, "maxPriority": 9},
    "admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"},
}


@contextmanager
def at(service, seconds, *, settle=True):
    with pytest.MonkeyPatch.context() as patch:
        moment = START + timedelta(seconds=seconds)
        patch.setattr(Transaction, "now", property(lambda self: moment, lambda self, real: None), raising=False)
        yield
        if settle:
            service.settle()


def populate(service):
    """Returns the secret of the token `vision`."""
    manifests = [
        *build.queue("team", {"std": {"cpu": build.Quota(4, 1), "memory": "8Gi"}}, "org", within="LowerPriority"),
        *build.queue("hold", {"fast": 4, "slow": 4}, checks={"capacity": None}, **build.race(build.HOLD)),
        *build.queue("move", {"best": 1, "worst": 1}, **build.race(build.MIGRATE)),
        *build.queue("hooked", {"cloud": 2}, checks={"machine": None}),
        *placing_queue("fleet", {"metal": 9}),
        *nodes(a=2, b=2, c=1),
        system_workload("agent", "fleet", update={"maxParallel": 0}),
        *build.queue("timed", {"clock": 2}, minimum=10**8, **TIMED),
        build.budget("hours", 10**6, "Total", clusterQueue="timed"),
        window(-(10**9), 3600 - 10**9, "rewiring", flavors=["clock"]),
        *build.queue("lab", {"bench": 2})[:-1],
        local_queue("lab", "lab", "lab"),
        *build.queue("rented", {"rental": 2}, checks={"machines": None}),
        build.check("machines", controllerName="queueing/provisioner", timeoutSeconds=3 * 10**8),
        build.cohort("org", quota={"std": {"cpu": 1}}),
        build.check("capacity", timeoutSeconds=600),
        build.check("retired"),
        build.webhook("machine", timeoutSeconds=3 * 10**8),
        build.namespace("default", team="vision"),
        build.configuration(objectRetentionPolicies={"workloads": {"afterFinished": "87600h"}}),
        {
            "apiVersion": "kueue.x-k8s.io/v1beta2",
            "kind": "WorkloadPriorityClass",
            "metadata": {"name": "top"},
            "value": 9,
        },
    ]
    with at(service, 0):
        service.apply(manifests)
        apply.delete(service, Key("AdmissionCheck", "", "retired"))
        service.submit("succeeded", "failed", "deleted")
    with at(service, 10):
        service.change("succeeded", finish)
        service.change("failed", partial(finish, outcome=Outcome.FAILED))
        service.change("deleted", commands.delete)
        service.submit("evicting", cpu=2, gracePeriodSeconds=300)
        service.submit("leased", count=3, priority=20, leaseSeconds=60, labels={"team": "vision"})
        service.submit("inactive", active=False)
        service.submit("pinned", "racing", "retrying", queue="hold", maximumExecutionTimeSeconds=10**8)
        service.submit("ahead", "migrated", queue="move")
        service.submit("placed", queue="fleet", count=3, labels={"app": "web"}, topologyRequest={"required": "rack"})
        service.submit("avoiding", queue="fleet", cpu="500m", affinity=affinity(avoids=[term("web")]))
        service.submit("charged", "settling", queue="timed")
        service.submit("booked", queue="timed", cpu=2)
        service.submit("provisioning", "released", queue="hooked")
    with at(service, 20):
        service.change("leased", partial(runner_reports.heartbeat, fence=Fence(attempt=1, runner="runner-1")))
        service.change("leased", partial(commands.reclaim_pods, counts={"main": 1}))
        service.change(
            "pinned", _report(CheckState.READY, "slow", output={"host": "node-7"}, message="it's 100% \\ é\n")
        )
        service.change("retrying", _report(CheckState.RETRY, "fast", retry_after_seconds=120))
        service.change("retrying", _report(CheckState.REJECTED, "slow"))
        service.change("ahead", finish)
        service.change("released", finish)
    with at(service, 30):
        service.submit("preemptor", cpu=3, priorityClass="top")
        service.apply([node("b", 2, ready=False)])
        service.submit("parked", cpu=5, priority=-1)
        service.sql("UPDATE hook_calls SET due_at = %s, created_at = %s", START, START)
        webhooks.record(service, webhooks.claim(service, [], 9)[0], webhooks.Failure("answered 500"))
        _run_commands(service)
        _provision(service)
        bridges.register(service, bridges.Calling("east", "cluster-1", ADMIN), [], [])
        service.sql("UPDATE bridges SET seen_at = %s", START + timedelta(seconds=30))
        service.sql("INSERT INTO removed_gated_workloads VALUES ('default', 'job-a-1a2b3c4d', 'd', %s)", START)
        service.submit("sweep", queue="move", array={"indexes": "0-2", "maxParallel": 1}, retries=2, active=False)
        service.submit("summary", queue="move", after=[{"name": "sweep", "outcome": "Any"}])
    with at(service, 45):
        counting.count_events(service)
        counting.store_passes(service)
        upkeep.take_sample(service)
        pending_reasons.refresh(service)
        health.sign(service, "worker-1@example", ["admission", "hooks"], "0.1.0")
        secret, _ = tokens.create(service, tokens.Wanted("vision", Role.SUBMITTER, ["default"]), ADMIN)
        tokens.create(service, tokens.Wanted("expired", Role.VIEWER, expiry=timedelta(days=1)), ADMIN)
        service.submit("finishing", queue="move")
    with at(service, 50, settle=False):
        # These leave a wake-up, a release that is not folded in, and events that have no number yet.
        service.change("finishing", finish)
        service.change("avoiding", finish)
        service.change("settling", finish)
        service.change("sweep-0", finish)
        service.apply([node("d")])
        service.submit("unseen", queue="move")
    with at(service, 2 * 24 * 3600, settle=False):
        upkeep.sum_ledger(service)
    service.sql("INSERT INTO late_holdings VALUES (%s)", START)
    service.sql("UPDATE wakeups SET created_at = %s", START)
    service.sql("UPDATE rollout_wakeups SET created_at = %s", START)
    service.sql("UPDATE explained_queues SET checked_at = %s, due_at = %s", START, START)
    service.sql("UPDATE workers SET started_at = %s, seen_at = %s", START, START)
    return secret


def _run_commands(service):
    """One has failed, and one still runs."""
    registration = {"agent": "k3f9x2", "namespaces": ["lab"], "allocatable": {"cpu": 2}, "version": "0.1.0"}
    register(service, "lab-1", read_model(Registration, registration, "the agent"), ADMIN)
    service.submit("crashed", "training", namespace="lab", queue="lab", command=["train", "é"], env={"KEY": "secret"})
    service.settle()
    for view in lookups.get(service, [("lab", "crashed"), ("lab", "training")]):
        end = PodEnd(Ending.EXITED, 3, output_bytes=3) if view.name == "crashed" else None
        report = reports.Report(
            "lab", view.name, view.uid, PodReport(1, 0, started=True, end=end), 0, Piece(0, b"a\xff\n")
        )
        used = {"seconds": 10, "cpuSeconds": 4, "memorySeconds": 5, "memoryByteSeconds": 5e6, "peakMemoryBytes": 10**6}
        reports.take(service, "lab-1", "k3f9x2", [report._replace(measured=end and Measurement(**used))], ADMIN)
        measurements.sum_changes(service)
        measurements.take(service, "lab-1", "k3f9x2", [PodMeasurement(id=report.id, **used)], ADMIN)
    service.sql("UPDATE agents SET seen_at = %s", START + timedelta(seconds=30))


def _provision(service):
    service.submit("booting", queue="rented", command=["train"])
    service.settle()
    (waiting,) = machines.listing(service, "machines", ADMIN).waiting
    machines.record(
        service, "machines", machines.Pod("default", "booting", waiting.reservation, "main", 0), "p1", ADMIN
    )


def _report(state, flavor, **fields):
    return partial(check_reports.report, report=check_reports.Report("capacity", state, flavor=flavor, **fields))
