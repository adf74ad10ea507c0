"""Requests as people type them, and work that names no queue."""

import pytest

from queueing.manifests import read_submission
from tests.manifests.builders import QUEUE_LABEL, bundle, container, job, manifest, refusal, short, template, workload

MISTAKES = [
    ("memory", 4096, "4096Mi"),
    ("memory", "16", "16Gi"),
    ("memory", 0.5, "0.5Gi"),
    ("memory", "512m", "512Mi"),
    ("memory", "4m", "4Mi"),
    ("memory", "4000m", "4000Mi"),
    ("ephemeral-storage", 100, "100Gi"),
    ("hugepages-2Mi", "512m", "512Mi"),
    ("nvidia.com/gpu", 0.5, "write 1"),
    ("nvidia.com/gpu", "1500m", "write 2"),
    ("cpu", "500M", "500m"),
    ("cpus", "0.5", "did you mean cpu?"),
    ("mem", "512m", "did you mean memory?"),
]


def system_workload(**spec):
    return manifest("SystemWorkload", version="queueing/v1", **{"podSets": [{"requests": {"cpu": 1}}], **spec})


@pytest.mark.parametrize(("resource", "amount", "likely"), MISTAKES)
def test_an_unlikely_amount_is_refused_with_its_likely_spelling_except_in_kubernetes_forms(resource, amount, likely):
    amounts = {resource: amount}
    forms = {
        f"requests.{resource}": short(requests=amounts),
        f"limits.{resource}": short(limits=amounts),
        f"podSets[0].requests.{resource}": {"queue": "team", "podSets": [{"requests": amounts}]},
    }
    for field, value in forms.items():
        refused = refusal(read_submission, value)
        assert (refused.status, refused.field, likely in refused.detail) == (422, field, True), refused.detail
    assert likely in refusal(bundle, system_workload(queue="team", podSets=[{"requests": amounts}])).detail

    pod = {"containers": [container(**amounts)]}
    literal = read_submission(short(requests=amounts, literalRequests=True))
    returned = literal.document | {"uid": "u"}
    assert [read_submission(each).pod_sets for each in (job(pod=pod), workload(pod), returned)] == 3 * [
        literal.pod_sets
    ]


def test_amounts_that_can_be_meant_are_accepted():
    requests = {"memory": "4Ki", "ephemeral-storage": 2**30, "hugepages-1Gi": 0, "cpu": 0.5, "a.io/gpu-memory": 4096}
    assert list(read_submission(short(requests=requests)).pod_sets[0].requests.values()) == [4096, 500, 2**30, 0, 4096]
    assert read_submission(short(requests={"memory": "1.1Gi", "gpu": "2000m"})).pod_sets[0].requests["gpu"] == 2


def test_every_form_that_names_no_queue_gets_the_default_one():
    forms = short(queue=None), job() | {"metadata": {}}, job({QUEUE_LABEL: ""}), workload(queueName=None)
    assert [read_submission(each).queue for each in forms] == 4 * ["default"]
    assert bundle(system_workload()).manifests[0].body["spec"]["queue"] == "default"


def test_a_job_whose_queue_is_in_its_template_does_not_go_to_the_default_one():
    misplaced = job(template=template() | {"metadata": {"labels": {QUEUE_LABEL: "team"}}}) | {"metadata": {}}
    assert "the pod template's is not read" in refusal(read_submission, misplaced).detail


def test_a_system_workload_leaves_an_unnamed_grace_period_to_the_default():
    unnamed, zero = (bundle(system_workload(queue="q", **each)).manifests for each in ({}, {"gracePeriodSeconds": 0}))
    assert [each[0].body["spec"].get("gracePeriodSeconds") for each in (unnamed, zero)] == [None, 0]
