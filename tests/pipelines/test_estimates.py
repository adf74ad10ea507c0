from datetime import timedelta

from queueing.service.scheduling.explanations import explain
from tests.pipelines.labs import work
from tests.upgrades.population import START, at


def test_estimates_allow_for_max_parallel_not_before_and_a_backoff(lab):
    def start(name):
        answer = explain(lab.service, "default", name)
        found = answer["estimatedStart"]
        return (found.time - START).total_seconds() if found else answer["noEstimate"].reason

    with at(lab.service, 0):
        lab.submit(
            work("sweep", array="0-4", parallel=2, maximumExecutionTimeSeconds=100, gracePeriodSeconds=0),
            work("late", notBefore=(START + timedelta(seconds=500)).isoformat()),
            work("flaky", retries=1, retryBackoffSeconds=70),
            work("summary", "sweep"),
        )
        lab.end("flaky", outcome="Failed")
        names = "sweep-2", "sweep-4", "late", "flaky", "summary"
        assert list(map(start, names)) == [100, 200, 500, 70, "WaitingForDependency"]
