import pytest

from queueing.manifests import read_submission
from tests.manifests.builders import job, template, workload

PRIORITY_CLASS = "kueue.x-k8s.io/priority-class"
LEASE = "queueing/lease-seconds"


def in_templates(key):
    for place in ("labels", "annotations"):
        marked = template() | {"metadata": {place: {key: "1"}}}
        yield job(template=marked)
        yield workload(podSets=[{"template": marked}])


def everywhere(key):
    yield from in_templates(key)
    yield job({key: "1"})
    yield job(None, {key: "1"})
    for place in ("labels", "annotations"):
        yield workload() | {"metadata": {place: {key: "1"}}}


@pytest.mark.parametrize("key", [PRIORITY_CLASS, LEASE, "kueue.x-k8s.io/podset-group-name", "queueing/other"])
def test_a_marker_in_a_pod_template_gets_a_warning(key):
    for value in in_templates(key):
        assert [f"{key} is passed over" in warning for warning in read_submission(value).warnings] == [True]


@pytest.mark.parametrize(
    ("key", "warned"),
    [
        ("kueue.k8s.io/priority-class", PRIORITY_CLASS),
        ("kueue.sigs.k8s.io/priorityclass", PRIORITY_CLASS),
        ("keue.x-k8s.io/priority-class", PRIORITY_CLASS),
        ("queue.x-k8s.io/priority-class", PRIORITY_CLASS),
        ("kueue/priority-class", PRIORITY_CLASS),
        ("kueue.x-k8s.io.priority-class", PRIORITY_CLASS),
        ("priority-class", PRIORITY_CLASS),
        ("queuing/lease-seconds", LEASE),
        ("queueing.io/lease-seconds", LEASE),
        ("kueue.x-k8s.io/lease-seconds", LEASE),
        ("kueue.k8s.io/podset-required-topology", "kueue.x-k8s.io/podset-required-topology?"),
    ],
)
def test_a_misspelt_prefix_gets_a_warning(key, warned):
    for value in everywhere(key):
        assert [warned in warning for warning in read_submission(value).warnings] == [True]


@pytest.mark.parametrize(
    "key",
    [
        "app",
        "queue",
        "priority",
        "app.kubernetes.io/name",
        "example.com/priority-class",
        "jobset.x-k8s.io/queue-name",
        "queue.example.com/owner",
        "kueue.x-k8s.io/podset",
    ],
)
def test_other_keys_get_none(key):
    for value in everywhere(key):
        assert read_submission(value).warnings == ()
