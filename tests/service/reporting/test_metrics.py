import re
from concurrent.futures import ThreadPoolExecutor
from math import inf

import httpx2
import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from queueing.model.counters import EVICTED, AlikeEvents, Counts
from queueing.model.errors import Unavailable
from queueing.model.lifecycle import commands
from queueing.scheduling.scheduler import run_pass
from queueing.service.reporting import counting, metrics
from queueing.service.scheduling import admission
from queueing.store.database import Database
from queueing.store.reporting import counters
from tests.service.reporting.history import apply, at
from tests.support import quota_builders as build
from tests.support.commands import ROOT
from tests.support.service import InProcess, finish
from tests.support.waiting import wait_until


class Scraped:
    def __init__(self, text):
        self.families = list(text_string_to_metric_families(text))
        self.samples = [sample for family in self.families for sample in family.samples]

    def __call__(self, name, *by, **labels):
        """The one value with these labels or, by some labels, every value that is not 0."""
        found = [s for s in self.samples if s.name == f"queueing_{name}" and labels.items() <= s.labels.items()]
        if by:
            return {"/".join(sample.labels[label] for label in by): sample.value for sample in found if sample.value}
        (sample,) = found
        return sample.value


def scrape(service):
    return Scraped(metrics.scrape(service).decode())


@pytest.fixture(scope="module")
def history(played):
    return scrape(played)


def test_workloads_now(history):
    assert history("pending_workloads", "cluster_queue", "status") == {"a/inadmissible": 1}
    assert history("reserving_active_workloads", "cluster_queue") == {"a": 2, "b": 1, "hold": 2, "move": 1}
    assert history("admitted_active_workloads", "cluster_queue") == {"a": 2, "b": 1, "hold": 1, "move": 1}


def test_quota_now(history):
    nominal = history("cluster_queue_nominal_quota", "cohort", "flavor", "resource", cluster_queue="b")
    assert nominal == {"root/std/cpu": 2.5, "root/std/memory": 2e9, "root/std/example.com/gpu": 1}
    assert history("cluster_queue_borrowing_limit", cluster_queue="a") == 1
    assert history("cluster_queue_lending_limit", cluster_queue="a") == 2
    assert history("cluster_queue_resource_reservation", "flavor", cluster_queue="hold") == {"fast": 1, "slow": 3}
    assert history("cluster_queue_resource_usage", "flavor", cluster_queue="hold") == {"slow": 2}
    # Queue a borrows 1 core. It lends 2, b lends 2.5 and the root has 2.
    assert history("cluster_queue_weighted_share", "cluster_queue", "cohort") == {"a/left": pytest.approx(1000 / 6.5)}
    assert history("cohort_weighted_share", "cohort") == {"left": pytest.approx(1000 / 6.5)}


def test_counters_follow_the_events(history):
    assert history("admitted_workloads_total", "cluster_queue") == {"a": 4, "b": 1, "hold": 1, "move": 3}
    assert history("finished_workloads_total", "cluster_queue", "outcome") == {"a/Succeeded": 1, "move/Succeeded": 1}
    assert history("evicted_workloads_total", "cluster_queue", "reason", "underlying_cause") == {
        "a/Preempted/": 1,
        "move/FlavorMigration/": 1,
    }
    assert history("preempted_workloads_total", "preempting_cluster_queue", "reason") == {"a/InClusterQueue": 1}


def test_evictions_have_kueues_labels_also_as_the_first_release_stored_them(service):
    apply(service, build.queue("team", 1))
    kueues = {
        "InClusterQueue": "Preempted/",
        "InCohortReclamation": "Preempted/",
        "CheckRetry": "AdmissionCheck/",
        "CheckRejected": "Deactivated/AdmissionCheck",
        "MaximumExecutionTimeExceeded": "Deactivated/MaximumExecutionTimeExceeded",
        "RequeuingLimitExceeded": "Deactivated/RequeuingLimitExceeded",
        "Deactivated": "Deactivated/",
        "PodsReadyTimeout": "PodsReadyTimeout/WaitForStart",
        "NodeFailed": "NodeFailures/",
        "ClusterQueueStopped": "ClusterQueueStopped/",
        "LeaseExpired": "LeaseExpired/",
    }
    tally = Counts()
    for reason in kueues:
        tally.count_events(AlikeEvents("Evicted", "team", reason, None, None, None, 1, None))
    tally.count(EVICTED, "team", "Preempted", "InClusterQueue", times=10)
    tally.count(EVICTED, "team", "AdmissionCheck", "CheckRejected", times=20)
    service.database.transaction(lambda transaction: counters.add(transaction, tally))

    evicted = scrape(service)("evicted_workloads_total", "reason", "underlying_cause")

    assert evicted == dict.fromkeys(kueues.values(), 1) | {"Preempted/": 12, "Deactivated/AdmissionCheck": 21}


def test_every_status_and_bucket_of_kueues_has_a_series(history):
    buckets = history("admission_wait_time_seconds_bucket", "le", cluster_queue="a")

    assert history("cluster_queue_status", cluster_queue="a", status="terminating") == 0
    assert {1, 2.5, 5, 10, 20, 40, 80, 160, 320, 640, 1280, 2560, 5120, 10240, 20480, 40960} < set(map(float, buckets))


def test_the_wait_is_of_first_admissions(history):
    buckets = history("admission_wait_time_seconds_bucket", "le", cluster_queue="a")

    assert [buckets[bound] for bound in ("0.01", "5.0", "10.0", "30.0", "+Inf")] == [1, 1, 2, 3, 3]
    assert history("admission_wait_time_seconds_sum", cluster_queue="a") == 30
    assert history("admission_wait_time_seconds_count", cluster_queue="a") == 3


def test_the_docs_list_every_metric_and_the_alerts_name_no_other(history, time_played):
    page = (ROOT / "docs/reference/metrics.md").read_text()
    (group,) = yaml.safe_load((ROOT / "deploy/prometheus/alerts.yml").read_text())["groups"]
    names = {sample.name for sample in history.samples + scrape(time_played).samples}
    labels = {label for sample in history.samples for label in sample.labels} | {"job", "instance"}
    expressions = " ".join(rule["expr"] for rule in group["rules"])

    documented = {f"queueing_{name}" for name in re.findall(r"^\| `(\w+)` \|", page, re.MULTILINE)}
    assert documented == {each.name + "_total" * (each.type == "counter") for each in history.families}
    assert set() < set(re.findall(r"queueing_\w+", expressions)) <= names
    assert set() < set(re.findall(r'(\w+)="', expressions)) <= labels


def test_a_workload_is_active_until_a_pass_sets_it_aside_or_its_queue_stops(service):
    apply(service, build.queue("team", 1), build.queue("strict", 0, queueingStrategy="StrictFIFO"))
    service.submit("a", "b", "c")
    service.submit("d", "e", queue="strict")
    before = scrape(service)
    service.settle()
    after = scrape(service)
    apply(service, build.queue("strict", 0, queueingStrategy="StrictFIFO", stopPolicy="Hold"))
    stopped = scrape(service)

    assert before("pending_workloads", "cluster_queue", "status") == {"team/active": 3, "strict/active": 2}
    assert after("pending_workloads", "cluster_queue", "status") == {"team/inadmissible": 2, "strict/active": 2}
    assert stopped("pending_workloads", "status", cluster_queue="strict") == {"inadmissible": 2}
    assert stopped("cluster_queue_status", "cluster_queue", "status") == {"team/active": 1, "strict/pending": 1}
    assert before("oldest_wakeup_age_seconds") > 0 == after("oldest_wakeup_age_seconds")


def test_undelivered_hook_calls_have_an_age(service):
    apply(service, build.webhook("hook"), build.queue("team", 1, checks={"hook": None}))
    assert scrape(service)("oldest_hook_call_age_seconds") == 0
    service.submit("a")
    service.settle()
    service.sql("UPDATE hook_calls SET created_at = created_at - interval '1 hour'")

    scraped = scrape(service)

    assert scraped("oldest_hook_call_age_seconds") >= 3600
    assert scraped("undelivered_hook_calls") == 1


def test_a_preemption_counts_for_the_preemptors_queue_even_once_that_is_deleted(service):
    apply(service, build.queue("owner", 1, "all", reclaim="Any"), build.queue("team", 0, "all", weight=0))
    service.submit("borrower")
    service.settle()
    assert scrape(service)("cluster_queue_weighted_share", cluster_queue="team") == inf
    service.submit("reclaimer", queue="owner")
    service.settle()
    service.change("reclaimer", commands.delete)

    preempted = scrape(service)("preempted_workloads_total", "preempting_cluster_queue", "reason")

    assert preempted == {"owner/InCohortReclamation": 1}


def test_each_event_counts_once_however_many_processes_count(service, monkeypatch):
    monkeypatch.setattr(counters, "AT_ONCE", 7)
    apply(service, build.queue("team", 40))
    service.submit(*(f"w{number}" for number in range(40)))
    service.settle()
    others = [InProcess(service.database.url) for _ in range(3)]

    with ThreadPoolExecutor() as threads:
        counts = [each("admitted_workloads_total") for each in threads.map(scrape, others)]

    assert counts == [40, 40, 40]
    for other in others:
        other.database.close()


def test_no_event_is_dropped_before_it_is_counted(service):
    apply(service, build.configuration(objectRetentionPolicies={"events": {"after": "1s"}}), build.queue("team", 1))
    with at(0):
        service.submit("a")
        service.settle()
        counting.count_events(service)
        service.change("a", finish)
    assert len(service.events()) == 3

    assert counting.retire_counted_events(service) == 3

    scraped = scrape(service)
    assert scraped("admitted_workloads_total") == scraped("finished_workloads_total", outcome="Succeeded") == 1


def test_passes_are_gathered_in_memory_and_stored_later(service, caplog):
    def broken(*arguments):
        raise RuntimeError("no luck")

    def overtaken(*arguments):
        if not service.get("a")["priority"]:
            service.change("a", lambda journal, workload: commands.set_priority(journal, workload, 1))
        return run_pass(*arguments)

    service.apply(build.queue("team", 1))
    service.submit("a")
    service.sql("UPDATE wakeups SET created_at = created_at - interval '1 hour'")
    admission.admit(service, "queue/team", broken)
    service.sql("UPDATE domains SET retry_at = NULL")
    admission.admit(service, "queue/team", overtaken)
    assert scrape(service)("passes_total", "result") == {}

    reachable, service.database = service.database, Database(service.database.url + "_missing")
    with pytest.raises(Unavailable):
        counting.store_passes(service)
    service.database = reachable
    counting.store_passes(service)

    scraped = scrape(service)
    assert scraped("passes_total", "result") == {"failed": 1, "stale": 1, "ok": 1}
    assert scraped("pass_duration_seconds_count", "result") == {"failed": 1, "stale": 1, "ok": 1}
    assert scraped("wakeup_lag_seconds_sum") >= 3600 * scraped("wakeup_lag_seconds_count") > 0
    assert [record.domain for record in caplog.records if record.levelname == "ERROR"] == ["queue/team"]


def test_an_idle_worker_writes_no_tally(service):
    apply(service, build.queue("team", 1))
    versions = "SELECT xmin::text, xmax::text FROM tallies UNION ALL SELECT xmin::text, xmax::text FROM tallying"
    seen = []
    for _ in range(2):
        counting.store_passes(service)
        counting.count_events(service)
        seen.append(sorted(service.sql(versions)))

    assert len(seen[0]) > 1 and seen[0] == seen[1]


def test_the_route_needs_the_token_and_tells_what_other_processes_did(stack):
    stack.http.post("/v1/apply", json=[*build.queue("measured", 1)]).raise_for_status()
    stack.http.post("/v1/workloads", json=build.job("measured", queue="measured")).raise_for_status()
    stack.http.get("/v1/namespaces/default/workloads/measured?waitFor=Admitted&timeout=30")

    response = stack.http.get("/metrics")

    assert response.headers["content-type"] == "text/plain; version=0.0.4; charset=utf-8"
    assert Scraped(response.text)("admitted_workloads_total", cluster_queue="measured") == 1
    wait_until(lambda: Scraped(stack.http.get("/metrics").text)("passes_total", result="ok"))
    assert httpx2.get(f"{stack.url}/metrics", trust_env=False).status_code == 401
