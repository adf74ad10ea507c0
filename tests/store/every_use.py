"""A little of every use case, repeatable on one database, and a backlog in every table that workloads fill."""

from functools import partial

from queueing.manifests.check_reports import Verdict
from queueing.model.config.manifest import Key
from queueing.model.lifecycle import commands, runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.service.config import apply, describe, nodes
from queueing.service.operations import health, upkeep
from queueing.service.reporting import counting, metrics, overview, usage
from queueing.service.scheduling import dry_run, explanations, repair
from queueing.service.workloads import changes, events, lookups, webhooks
from queueing.service.workloads.submissions import submit
from queueing.store.workloads.listing import Filter
from tests.support import quota_builders as build
from tests.support.node_builders import affinity, node, placing_queue, system_workload, term
from tests.support.service import finish, ready, submissions
from tests.upgrades.population import TIMED, at

BACKLOG = 600
"""Of each kind."""


def configure(service):
    service.apply(
        [
            *build.queue("team", {"std": 2}, "org", within="LowerPriority", maxPendingWorkloads=10),
            *build.queue("race", {"fast": 4, "slow": 4}, checks={"capacity": None}, **build.race(build.HOLD)),
            *build.queue("hooked", {"cloud": 2}, checks={"machine": None}),
            *build.queue("timed", {"clock": 2}, **TIMED),
            *placing_queue("fleet", {"metal": 9}),
            *placing_queue("bulk", {"more": BACKLOG}, checks={"other": None}),
            build.budget("hours", 10**9, "Total", clusterQueue="timed"),
            build.check("capacity"),
            build.webhook("machine"),
            build.webhook("other", timeoutSeconds=10**8),
            node("a", 4),
            node("large", 2 * BACKLOG, taints=[{"key": "bulk", "effect": "NoSchedule"}]),
            build.configuration(objectRetentionPolicies={"workloads": {"afterFinished": "1h"}}),
        ]
    )


def add_backlog(service):
    """Finished, running and waiting. Long names make the indexes large enough for a walk through one to show."""
    terms = {"queue": "bulk", "leaseSeconds": 800, "tolerations": [{"key": "bulk", "operator": "Exists"}]}
    names = [f"{'bulk' * 50}-{number}" for number in range(3 * BACKLOG)]
    service.submit(*names, **terms)
    service.settle()
    changes.change(service, [changes.Change("default", name, finish, False) for name in names[:BACKLOG]])
    service.settle()
    passing = ready(check="other")
    changes.change(service, [changes.Change("default", name, passing, False) for name in names[BACKLOG:-BACKLOG]])
    service.settle()
    service.sql("UPDATE hook_calls SET due_at = now() + interval '1 h'")
    counting.count_events(service)


def work(service, day):
    """What requests and workers do. It happens long ago, so that nothing in the backlog is due."""
    start = day * 86400
    with at(service, start):
        service.apply([system_workload("agent", "fleet"), node("a", 4, unschedulable=False)])
        service.submit("leased", "victim", leaseSeconds=60, maximumExecutionTimeSeconds=3000)
        service.submit("racing", queue="race", maximumExecutionTimeSeconds=30)
        service.submit("provisioned", queue="hooked")
        service.submit("charged", queue="timed")
        service.submit("booked", queue="timed", cpu=2)
        service.submit("placed", queue="fleet", labels={"app": "web"})
        service.submit("avoiding", queue="fleet", affinity=affinity(avoids=[term("db")]))
    with at(service, start + 1):
        submit(service, submissions("leased", leaseSeconds=60))
        dry_run.preview_submission(service, *submissions("tried"))
        service.submit("preemptor", priority=5)
        service.change("leased", partial(runner_reports.heartbeat, fence=Fence(attempt=1)))
        service.change("racing", ready("slow"))
        service.change("placed", changes.Patch(Fence(), 1, {"app": "api"}, {}))
        changes.change(service, [changes.Change("default", "missing", finish)])
        service.sql("UPDATE hook_calls SET due_at = '2000-01-01' WHERE check_name = 'machine'")
        for result in (webhooks.Failure("failed"), Verdict(state="Ready")):
            for delivery in webhooks.claim(service, [], 9):
                webhooks.record(service, delivery, result)
            service.sql("UPDATE hook_calls SET due_at = '2000-01-01' WHERE check_name = 'machine'")
    with at(service, start + 100):
        explanations.explain(service, "default", "booked")
        explanations.pending(service, Key("ClusterQueue", "", "timed"), 0, 10)
        events.history(service, "default", "leased", 10)
        head = events.catch_up(service, None, 0)[0].head
        events.between(service, head - 5, head, 5, frozenset(["default"]))
        lookups.page(service, Filter(namespaces=frozenset(["default"])), 0, 5)
        describe.describe(service, Key("ClusterQueue", "", "team"))
        health.sign(service, "worker", [], "1")
        upkeep.note_reachable(service)
        service.sql("UPDATE contact SET reachable_at = NULL")  # Or the jump to the next day would be an outage.
        upkeep.overdue(service, 0)
        upkeep.fire_timers(service)
        upkeep.expire_leases(service)
        upkeep.wake_rollouts(service)
        nodes.drain(service, "a")
        apply.set_stop_policy(service, Key("ClusterQueue", "", "race"), "HoldAndDrain")
    with at(service, start + 200):
        apply.set_stop_policy(service, Key("ClusterQueue", "", "race"), "None")
        apply.delete(service, Key("SystemWorkload", "default", "agent"))
        for name in ("leased", "victim", "racing", "provisioned", "charged", "booked", "placed", "avoiding"):
            service.change(name, finish)
        service.change("preemptor", commands.delete)
    with at(service, start + 2000):
        upkeep.fire_timers(service)
    with at(service, start + 7200):
        assert upkeep.retire_workloads(service) == 8
        counting.count_events(service)
        counting.store_passes(service)
        upkeep.clear_leftovers(service)
        counting.retire_counted_events(service)


def report(service):
    """What may read much of a table."""
    service.sql("UPDATE sampling SET sampled_at = '2000-01-01', saw = NULL")
    upkeep.take_sample(service)
    metrics.scrape(service)
    overview.everything(service)
    overview.of_queue(service, "bulk")
    usage.usage(service)
    repair.repair(service, dry_run=True)
    explanations.pending(service, Key("ClusterQueue", "", "bulk"), 0, 10)
    for kind in ("ClusterQueue", "LocalQueue", "Node", "Budget"):
        describe.describe_all(service, kind)
