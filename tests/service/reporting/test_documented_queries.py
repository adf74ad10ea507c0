"""Each query in the docs, and the rows that it must give. The modules that play the services have their stories."""

from datetime import timedelta
from unittest.mock import ANY

import pytest
from pytest import approx

from bench import panels, views
from queueing.manifests import read_bundle, read_documents
from queueing.service.config import apply
from tests.service.reporting.history import GPU, START
from tests.support.commands import ROOT

QUERIES = panels.documented_queries()
HOUR, GIB = 3600, 2**30
SHORT_OF_GPUS = (
    "It needs 2 nvidia.com/gpu on std, and 0 is available: ClusterQueue team has a nominalQuota of 4. "
    "Its queue does not preempt."
)

ANSWERS = {
    "operated": {
        "How many GPUs are being waited for, by team?": [("vision", 5, 4), ("default", 2, 1)],
        "Why is this workload waiting?": [("InsufficientQuota", SHORT_OF_GPUS)],
        "What keeps the most work waiting?": [
            ("InsufficientQuota", 4),
            ("WaitingForCheck", 3),
            ("ClusterQueueStopped", 1),
            ("WaitingForDependency", 1),
        ],
        "Who submitted it, and how has it ended?": [("alice", "Pending", None, None)],
        "What happened to it?": [(ANY, "Submitted", "Submitted", None, None)],
        "What happened to it, if it has been deleted?": [
            (ANY, ANY, "Submitted", "Submitted", None),
            (ANY, ANY, "Finished", "Finished", None),
            (ANY, ANY, "Deleted", "Deleted", None),
            (ANY, ANY, "Submitted", "Submitted", None),
        ],
        "Is this queue stopped?": [(True, "None", "None", "Admits workloads")],
        "Are the workers, agents and bridges alive?": [
            ("agent", "lab-2", False, ANY),
            ("worker", "worker-2@host", False, ANY),
            ("agent", "lab-1", True, ANY),
            ("bridge", "east", True, ANY),
            ("worker", "worker-1@host", True, ANY),
        ],
        "Are the checks alive?": [
            ("capacity", 1, ANY, ANY, 0, None),
            ("hook", 1, ANY, None, 1, "answered 500"),
            ("machines", 1, ANY, None, 0, None),
        ],
    },
    "known": {
        "Which quotas are fullest?": [
            ("a", "std", "cpu", 5, 4, 125),
            ("b", "std", GPU, 1, 1, 100),
            ("move", "fast", "cpu", 2, 2, 100),
            ("hold", "slow", "cpu", 3, 4, 75),
            ("a", "std", "memory", 3 * GIB, 8 * GIB, 38),
            ("hold", "fast", "cpu", 1, 4, 25),
            ("b", "std", "cpu", 0.5, 2.5, 20),
            ("b", "std", "memory", 0, 2e9, 0),
            ("move", "slow", "cpu", 0, 2, 0),
        ],
        "Who borrows, and how much of the cohort is unused?": [("a", "std", "cpu", 1, "left", 0)],
        "Who holds what right now?": [
            ("default", "std", "cpu", 5.5, 3),
            ("default", "fast", "cpu", 2, 1),
            ("default", "slow", "cpu", 2, 1),
            ("default", "std", GPU, 1, 1),
            ("default", "std", "memory", 3 * GIB, 1),
        ],
        "Who has been in line longest?": [("default", "waiter", "a", 0, ANY)],
        "Does priority shorten the wait?": [
            ("a", 5, 1, 0),
            ("a", 0, 2, approx(19.5)),
            ("b", 0, 1, 0),
            ("hold", 0, 1, 30),
            ("move", 0, 2, 0),
        ],
        "Who preempts whom, and how much work is lost?": [("default", "default", 1, approx(270 / HOUR))],
        "Which flavors win their races, and what do their losses cost?": [
            ("hold", "slow", 1, 2, 30, None),
            ("hold", "fast", 0, 2, None, approx(60 / HOUR)),
            ("move", "fast", 2, 2, 0, None),
            ("move", "slow", 1, 1, 0, None),
        ],
        "Which reservations have waited over five minutes for their checks?": [
            ("default", "racer", "fast", ANY, {"cpu": 1}),
            ("default", "racer", "slow", ANY, {"cpu": 1}),
        ],
        "At which hours of the day are cores idle?": [((START + timedelta(seconds=450)).hour, approx(11.5 / 18.5))],
    },
    "placed": {
        "Which nodes can no flavor use?": [("stray", {"pool": "gpu", "kubernetes.io/hostname": "stray"})],
        "Who is still on nodes that are out of service?": [
            ("a2", "Cordoned", "default", "train", 1, None),
            ("b1", "NotReady", "default", "serve", 1, "NodeNotReady"),
        ],
        "Which rollouts are not done, or have gone back?": [("elsewhere", "agent", 1, "Progressing", None, 0, 1, ANY)],
    },
    "scheduled": {
        "Which budgets have least left?": [("ours", "cpu", None, 78, 100, None), ("theirs", "cpu", None, 5, 5, None)],
        "Who has a reservation, and what must end before it?": [
            ("large", 3.5 * HOUR, "default", "running", 3.5 * HOUR)
        ],
        "Whose turn is next under admission fair sharing?": [
            ("a", "other", "theirs", 0, 0),
            ("a", "default", "heavy", ANY, 0),
            ("a", "default", "a", ANY, 1),
            ("a", "default", "weightless", float("inf"), 0),
        ],
    },
}
USED = "How many core-hours did each team use in the last 30 days?"
RACKS = "Which racks have the most cores for new pods, and how many on one node?"
OF_PIPELINES = (
    "How far have the unfinished arrays come?",
    "What holds up the most workloads and arrays?",
    "What have failed attempts cost before their retries?",
)
"""tests/pipelines/test_reports.py has their rows."""


@pytest.mark.parametrize(("login", "question"), [(login, each) for login in ANSWERS for each in ANSWERS[login]])
def test_a_query_gives_the_expected_rows(request, login, question):
    dashboard = request.getfixturevalue(login)
    dashboard.connection.execute("SET TimeZone = 'UTC'")

    assert dashboard(QUERIES[question]) == ANSWERS[login][question]


def test_every_query_has_expected_rows():
    pages = (ROOT / "docs" / page for page in panels.PAGES)
    assert len(QUERIES) == sum(page.read_text().count("```sql\n") for page in pages)
    assert set(QUERIES) == {USED, RACKS, *OF_PIPELINES}.union(*ANSWERS.values())


def test_the_use_of_each_team_counts_running_work_until_now(known):
    with known.connection.transaction():
        ((now,),) = known("SELECT now()")
        rows = known(QUERIES[USED])

    assert [(team, flavor, approx(hours * HOUR)) for team, flavor, hours in rows] == [
        ("default", "fast", 120 + 2 * (now - 360)),
        ("default", "slow", 100 + 2 * (now - 230)),
        ("default", "std", 240 + 2 * (now - 190) + 0.5 * (now - 400)),
        ("vision", "std", 330 + 3 * (now - 160)),
    ]


def test_the_racks_are_those_of_the_example(service, dashboard):
    apply.apply(service, read_bundle(read_documents((ROOT / "examples/nodes.yaml").read_bytes())))
    service.submit("mesh", queue="cluster", cpu=3, nodeSelector={"example.com/rack": "a"})
    service.settle()

    assert dashboard(QUERIES[RACKS]) == [(None, "c", 24, 24), (None, "a", 21, 8), (None, "b", 16, 8)]


def test_the_benchmark_filters_only_the_views_that_the_docs_say_need_it():
    page = (ROOT / "docs/reference/sql-views.md").read_text()
    rows = page.partition("| View | Filter by |")[2].partition("\n\n")[0].splitlines()[2:]

    assert {view for row in rows for view in row.split("|")[1].strip().split(", ")} == set(views.FILTERS)
