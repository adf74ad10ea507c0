"""Budgets, and the settings for scheduling by time."""

import pytest

from tests.manifests.builders import KUEUE, OLD_KUEUE, body, bundle, cluster_queue, configuration, manifest, refusal

CPU = {"resource": "cpu", "hours": 10}
BY_USAGE = {"admissionMode": "UsageBasedAdmissionFairSharing"}


def budget(*limits, **spec):
    fields = {"namespace": "vision", "period": "Month", "limits": list(limits or [CPU]), **spec}
    return manifest("Budget", version="queueing/v1", **fields)


def sharing(version="v1beta2", **fields):
    return configuration(version, admissionFairSharing=fields)


def test_a_budgets_hours_are_quantities_and_a_flavor_may_have_a_limit_of_its_own():
    read = body(budget(CPU, {**CPU, "flavor": "spot", "hours": 0.5}, {"resource": "memory", "hours": "100Gi"}))
    assert [(each.get("flavor"), each["hours"]) for each in read["spec"]["limits"]] == [
        (None, "10"),
        ("spot", "0.5"),
        (None, "100Gi"),
    ]


def test_a_queue_keeps_its_settings_for_time():
    spec = body(
        cluster_queue(
            queueingStrategy="Backfill",
            priorityAgeing={"intervalSeconds": 60, "maxPriority": -5},
            preemption={"minimumRuntimeSeconds": 300},
        )
    )["spec"]
    assert spec["priorityAgeing"] == {"intervalSeconds": 60, "step": 1, "maxPriority": -5}
    assert (spec["queueingStrategy"], spec["preemption"]["minimumRuntimeSeconds"]) == ("Backfill", 300)


@pytest.mark.parametrize("version", [KUEUE, OLD_KUEUE])
def test_admission_fair_sharing_reads_the_same_in_both_of_kueues_versions(version):
    settings = {"usageHalfLifeTime": "168h", "usageSamplingInterval": "5m", "resourceWeights": {"cpu": 2.0, "gpu": 0}}
    given = [
        cluster_queue(version, admissionScope=BY_USAGE),
        manifest("LocalQueue", version=version, clusterQueue="research", fairSharing={"weight": "500m"}),
        sharing(version.rpartition("/")[2], **settings),
    ]
    queue, local, configured = map(body, given)
    assert bundle(*given).warnings == []
    assert (queue["spec"]["admissionScope"], local["spec"]["fairSharing"]) == (BY_USAGE, {"weight": "0.5"})
    assert configured["admissionFairSharing"] == {
        "usageHalfLifeTime": "604800s",
        "usageSamplingInterval": "300s",
        "resourceWeights": {"cpu": "2", "gpu": "0"},
    }


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("spec.namespace", budget(clusterQueue="research")),
        ("spec.clusterQueue", budget(namespace=None)),
        ("spec.period", budget(period="Monthly")),
        ("spec.limits", budget(limits=[])),
        ("spec.limits[1]", budget(CPU, CPU)),
        ("spec.limits[0].hours", budget({"resource": "cpu"})),
        *(("spec.limits[0].hours", budget({**CPU, "hours": each})) for each in (-1, "10h", "1,000", "1e30", True)),
        ("spec.priorityAgeing.maxPriority", cluster_queue(priorityAgeing={"intervalSeconds": 1})),
        ("spec.priorityAgeing.intervalSeconds", cluster_queue(priorityAgeing={"intervalSeconds": 0, "maxPriority": 1})),
        ("spec.priorityAgeing.step", cluster_queue(priorityAgeing={"intervalSeconds": 1, "step": 0, "maxPriority": 1})),
        ("spec.preemption.minimumRuntimeSeconds", cluster_queue(preemption={"minimumRuntimeSeconds": -1})),
        ("spec.admissionScope.admissionMode", cluster_queue(admissionScope={"admissionMode": "UsageBased"})),
        ("spec.fairSharing.weight", manifest("LocalQueue", clusterQueue="a", fairSharing={"weight": -1})),
        ("admissionFairSharing.usageHalfLifeTime", sharing(usageHalfLifeTime="a week")),
        ("admissionFairSharing.usageSamplingInterval", sharing(usageSamplingInterval="0s")),
        ("admissionFairSharing.resourceWeights.cpu", sharing(resourceWeights={"cpu": -1})),
    ],
)
def test_a_bad_setting_is_refused_at_its_field(field, value):
    refused = refusal(bundle, value)
    assert (refused.status, refused.field) == (422, field)
