"""A service that schedules by time, with a history that began an hour ago."""

from tests.service.reporting.history import GPU, apply, at
from tests.support import quota_builders as build
from tests.support.service import finish

LIMIT, HOUR = "maximumExecutionTimeSeconds", 3600
BY_USAGE = {"admissionScope": {"admissionMode": "UsageBasedAdmissionFairSharing"}}
AGEING = {"priorityAgeing": {"intervalSeconds": 60, "step": 2, "maxPriority": 50}}


def play(service):
    with at(0):
        apply(
            service,
            build.configuration(admissionFairSharing={"usageHalfLifeTime": "1h", "resourceWeights": {"cpu": 3}}),
            build.queue(
                "a", {"std": {"cpu": 10, GPU: 1}}, minimum=2 * HOUR, queueingStrategy="Backfill", **AGEING | BY_USAGE
            ),
            build.local_queue("heavy", "a", fairSharing={"weight": 2}),
            build.local_queue("weightless", "a", fairSharing={"weight": 0}),
            build.local_queue("theirs", "a", "other"),
            build.budget("ours", 100, "Total", namespace="default"),
            build.budget("theirs", 5, "Total", namespace="other"),
        )
        service.submit("running", queue="a", cpu=6, gracePeriodSeconds=1800, **{LIMIT: 3 * HOUR})
        service.submit("done", queue="heavy", cpu=2, **{LIMIT: HOUR})
        service.settle()
    with at(1800):
        service.change("done", finish)
        service.submit("large", queue="a", cpu=8, **{LIMIT: HOUR})
        service.settle()
