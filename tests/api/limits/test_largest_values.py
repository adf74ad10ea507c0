"""The largest legal quantities, counts and durations, followed through everything that adds to them."""

import json
from datetime import timedelta
from functools import partial

import msgspec
import psycopg
from prometheus_client.parser import text_string_to_metric_families
from pytest import approx

from queueing.manifests.fields import MAX_INT32, MAX_SECONDS
from queueing.manifests.workloads.short_form import MAX_POD_SETS
from queueing.model.config.manifest import Key
from queueing.model.lifecycle import check_reports, commands, runner_reports
from queueing.model.lifecycle.fencing import Fence
from queueing.model.quantity import MAX_UNITS, exact
from queueing.model.states import CheckState
from queueing.service.config import describe
from queueing.service.operations import upkeep
from queueing.service.reporting import metrics, overview
from queueing.service.reporting.counting import retire_counted_events
from queueing.service.scheduling import explanations
from queueing.store.operations.invariants import violations
from queueing.store.reporting import samples
from tests.support.queues import PREEMPTS, configuration, local_queue, manifest, whole_queue
from tests.support.service import finish, ready

MOST = {"cpu": f"{MAX_UNITS}m", "memory": str(MAX_UNITS)}
QUOTAS = [{"name": name, "nominalQuota": amount} for name, amount in MOST.items()]
GROUPS = [{"coveredResources": list(MOST), "flavors": [{"name": "spot", "resources": QUOTAS}]}]
UNRESTRICTED = MAX_POD_SETS * MAX_UNITS
"""What one workload needs of each resource."""


def pool_for_three_workloads():
    """Two queues and 52 cohorts, each with the largest quota. Their weights are the least and the greatest."""
    preemption = {"withinClusterQueue": "LowerPriority", "reclaimWithinCohort": "Any"}
    queues = {"team": "2e-9", "other": "1e18"}
    spec = {"resourceGroups": GROUPS, "preemption": preemption}
    return [
        configuration(fairSharing={"preemptionStrategies": ["LessThanInitialShare"]}),
        manifest("ResourceFlavor", "spot"),
        *(manifest("Cohort", f"c{n}", spec={"parentName": "root", "resourceGroups": GROUPS}) for n in range(52)),
        *(
            manifest("ClusterQueue", name, spec=spec | {"cohortName": f"c{n}", "fairSharing": {"weight": weight}})
            for n, (name, weight) in enumerate(queues.items())
        ),
        *(local_queue(name, name) for name in queues),
    ]


def submit_largest(service, *names, **fields):
    pod_sets = [{"name": f"p{n}", "requests": MOST} for n in range(MAX_POD_SETS)]
    service.submit(*names, requests=None, podSets=pod_sets, **fields)
    service.settle()


def read_every_view(service):
    service.database.transaction(samples.take)
    with psycopg.connect(service.database.url, options="-c jit=off") as connection:
        for (name,) in connection.execute("SELECT viewname FROM pg_views WHERE schemaname = 'dashboard'").fetchall():
            connection.execute(f"SELECT * FROM dashboard.{name}")


def as_sent(answer):
    return json.loads(msgspec.json.encode(answer))


def test_sums_far_beyond_64_bits_are_exact_and_reach_every_report(service):
    service.apply(pool_for_three_workloads())
    submit_largest(service, "a", "b", "c", "d", priority=-MAX_INT32 - 1)
    service.submit("one-byte", requests={"memory": 1}, literalRequests=True, priority=-MAX_INT32 - 1)
    service.settle()

    assert service.states("a", "b", "c", "d", "one-byte") == 3 * ["Admitted"] + 2 * ["Pending"]
    assert service.sql("SELECT usage FROM cluster_queues WHERE name = 'team'") == [
        ({"spot/cpu": 3 * UNRESTRICTED, "spot/memory": 3 * UNRESTRICTED},)
    ]
    status = as_sent(describe.describe(service, Key("ClusterQueue", "", "team")))["status"]
    assert [exact(each["total"]) for each in status["flavorsUsage"][0]["resources"]][1] == 3 * UNRESTRICTED
    (blocker, *_) = as_sent(explanations.explain(service, "default", "d"))["blockers"]
    assert (blocker["reason"], blocker["available"]) == ("InsufficientQuota", "0")
    root = as_sent(overview.everything(service))["cohorts"][-1]
    assert [(each["used"], each["effectiveTotal"]) for each in root["quotas"]][1] == approx(
        (3 * UNRESTRICTED, 3 * UNRESTRICTED)
    )
    scraped = {each.name: each.samples for each in text_string_to_metric_families(metrics.scrape(service).decode())}
    assert max(each.value for each in scraped["queueing_cluster_queue_resource_usage"]) == approx(3 * UNRESTRICTED)
    read_every_view(service)
    assert service.sql("SELECT max(used) FROM dashboard.cohort_utilisation") == [(approx(3 * UNRESTRICTED),)]
    assert as_sent(overview.history(service, "1h", None))["utilisation"][1]["points"][-1]["used"] == approx(
        3 * UNRESTRICTED
    )

    submit_largest(service, "urgent", priority=MAX_INT32)
    submit_largest(service, "neighbour", queue="other")
    assert service.states("a", "b", "c", "urgent", "neighbour") == ["Admitted", "Pending", "Pending", *2 * ["Admitted"]]

    service.change("a", partial(commands.reclaim_pods, counts={f"p{n}": 1 for n in range(9)}))
    for name in ("a", "urgent"):
        service.change(name, finish)
    assert not violations(service.database), "with the releases still in wake-ups"
    service.settle()
    assert service.states("b", "c", "d") == ["Admitted", "Admitted", "Pending"]
    read_every_view(service)
    assert service.sql("SELECT sum(amount) FROM dashboard.usage_ledger WHERE resource = 'memory'") == [
        (approx(7 * UNRESTRICTED),)
    ]


def test_the_largest_counts_add_up_and_shrink(service):
    quota = {"name": "pods", "nominalQuota": MAX_POD_SETS * MAX_INT32 - 1}
    groups = [{"coveredResources": ["pods"], "flavors": [{"name": "spot", "resources": [quota]}]}]
    service.apply(whole_queue("team", {"spot": 0}, resourceGroups=groups))
    pod_sets = [{"name": f"p{n}", "count": MAX_INT32, "requests": {}} for n in range(MAX_POD_SETS)]
    pod_sets[0]["minCount"] = 1

    service.submit("a", requests=None, podSets=pod_sets)
    service.settle()

    counts = [each["count"] for each in as_sent(service.get("a"))["admission"]["podSets"].values()]
    assert counts == [MAX_INT32 - 1] + (MAX_POD_SETS - 1) * [MAX_INT32]


def test_the_longest_durations_give_dates(service):
    longest, written = MAX_SECONDS, f"{MAX_SECONDS}s"
    variants = [
        {"name": "later", "allowedResourceFlavors": ["reserved"], "createDelaySeconds": longest},
        {"name": "now", "allowedResourceFlavors": ["spot"], "maxDeleteDelaySeconds": longest},
    ]
    race = {"migration": {"mode": "TryPreferredFlavors", "constraints": {"explicitVariants": variants}}}
    backoff = {"backoffBaseSeconds": longest, "backoffMaxSeconds": longest, "backoffLimitCount": MAX_INT32}
    retention = {"workloads": {"afterFinished": written}, "events": {"after": written}}
    quotas = {"reserved": 1, "spot": 1}
    service.apply(whole_queue("team", quotas, checks=["capacity"], concurrentAdmissionPolicy=race, **PREEMPTS))
    service.apply(
        [
            manifest(
                "AdmissionCheck", "capacity", spec={"controllerName": "example.com/checker", "timeoutSeconds": longest}
            ),
            configuration(
                waitForPodsReady={"timeout": written, "requeuingStrategy": backoff}, objectRetentionPolicies=retention
            ),
        ]
    )
    terms = dict.fromkeys(("leaseSeconds", "gracePeriodSeconds", "maximumExecutionTimeSeconds"), longest)
    service.submit("a", **terms)
    service.settle()
    later, now = service.get("a")["variants"]
    dates = [later["notBefore"], now["checks"][0]["deadline"]]

    service.change("a", ready("spot"))
    admitted = service.change("a", partial(runner_reports.heartbeat, fence=Fence(attempt=1)))
    dates += admitted["leaseExpiresAt"], admitted["admission"]["endsAt"], admitted["admission"]["readyBy"]

    retry = check_reports.Report("capacity", CheckState.RETRY, flavor="spot", retry_after_seconds=longest)
    leaving = service.change("a", partial(check_reports.report, report=retry))
    dates += leaving["graceEndsAt"], leaving["variants"][1]["notBefore"]

    service.settle()
    for chore in (upkeep.fire_timers, upkeep.expire_leases, upkeep.retire_workloads, retire_counted_events):
        assert chore(service) == 0
    upkeep.overdue(service, 0)
    assert all(abs(each - leaving["createdAt"] - timedelta(seconds=longest)) < timedelta(minutes=5) for each in dates)
    assert service.states("a") == ["Evicting"] and service.events("a")
