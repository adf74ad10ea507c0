import pytest
import yaml

from queueing.manifests import KINDS
from queueing.model.config.manifest import CONFIGURATION, Key
from tests.maintenance.windows import window
from tests.manifests.builders import (
    KUEUE,
    OLD_KUEUE,
    SECRET,
    body,
    bundle,
    cluster_queue,
    configuration,
    job,
    manifest,
    node,
    refusal,
    topology,
    workload,
)
from tests.manifests.test_job_kind_table import sample

TAINT = {"key": "spot", "effect": "NoSchedule"}
BOTH = ["LessThanOrEqualToFinalShare", "LessThanInitialShare"]


def webhook(controller="queueing/webhook", **fields):
    return manifest("AdmissionCheck", controllerName=controller, webhook={"url": "https://example.com/x", **fields})


def priority_class(**fields):
    return {"apiVersion": KUEUE, "kind": "WorkloadPriorityClass", "metadata": {"name": "one"}, **fields}


def config_map(settings):
    data = {"controller_manager_config.yaml": yaml.safe_dump(settings)}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kueue-manager-config"}, "data": data}


def test_each_kind_has_its_key_and_its_newest_version():
    read = bundle(
        manifest("ResourceFlavor", version=OLD_KUEUE),
        cluster_queue(),
        manifest("LocalQueue", clusterQueue="research"),
        manifest("Cohort"),
        webhook(),
        priority_class(value=0),
        topology("rack", version=OLD_KUEUE),
        node(),
        manifest("SystemWorkload", version="queueing/v1", queue="team", podSets=[{"requests": {"cpu": 1}}]),
        manifest("Budget", version="queueing/v1", namespace="a", period="Day", limits=[{"resource": "a", "hours": 1}]),
        window(0, 60, rack="r1"),
        manifest("Namespace", version="v1", finalizers=["kubernetes"]),
        configuration("v1beta1"),
        priority_class(value=0) | {"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass"},
        manifest("LimitRange", version="v1"),
        runtime := sample("trainjob")[1] | {"metadata": {"name": "one"}},
        runtime | {"kind": "TrainingRuntime"},
    )
    assert [each.key.kind for each in read.manifests] == list(KINDS)
    assert [each.body["apiVersion"] for each in read.manifests] == [kind.api_version for kind in KINDS.values()]
    assert [each.key for each in read.manifests if each.key.namespace] == [
        Key(kind, "default", "one") for kind in ("LocalQueue", "SystemWorkload", "LimitRange", "TrainingRuntime")
    ]
    assert read.manifests[list(KINDS).index("Configuration")].key == CONFIGURATION
    assert read.manifests[list(KINDS).index("Configuration")].body == configuration()
    assert read.manifests[5].body == priority_class(value=0)
    assert read.manifests[0].body["spec"] == {}
    assert read.warnings == []


def test_an_export_reads_like_the_manifest_that_it_came_from():
    original = cluster_queue() | {"metadata": {"name": "research", "labels": {"team": "ml"}}}
    bookkeeping = {
        "annotations": {"kubectl.kubernetes.io/last-applied-configuration": "{}"},
        "creationTimestamp": "2026-01-02T03:04:05Z",
        "finalizers": ["kueue.x-k8s.io/resource-in-use"],
        "generation": 3,
        "managedFields": [{"manager": "kubectl"}],
        "resourceVersion": "81",
        "uid": "0b0e",
    }
    export = original | {"metadata": original["metadata"] | bookkeeping, "status": {"pendingWorkloads": 2}}
    assert bundle(export) == bundle(original)
    assert body(export)["metadata"] == original["metadata"]


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("kind", {"queue": "team"}),
        ("kind", manifest("ClusterQeueu")),
        ("kind", manifest("Allowance", version="queueing/v1")),
        ("kind", manifest("job", version="batch/v1")),
        ("kind", manifest("\uff2a\uff4f\uff42", version="batch/v1")),
        ("apiVersion", manifest("Cohort", version=None)),
        ("apiVersion", manifest("Cohort", version="kueue.x-k8s.io/v1")),
        ("metadata.name", manifest("Cohort", "a" * 254)),
        ("metadata.name", manifest("Cohort", "a\n")),
        ("metadata.name", manifest("Namespace", "a.b", "v1")),
        ("spec.clusterQueue", manifest("LocalQueue")),
        ("spec.stopPolicy", manifest("LocalQueue", clusterQueue="a", stopPolicy="Drain")),
        ("value", priority_class()),
        ("value", priority_class(value=2**31)),
        ("spec.nodeLabels", manifest("ResourceFlavor", nodeLabels=dict.fromkeys("abcdefghi", "x"))),
        ("spec.nodeLabels.a", manifest("ResourceFlavor", nodeLabels={"a": "two words"})),
        ("spec.nodeTaints", manifest("ResourceFlavor", nodeTaints=[TAINT | {"key": key} for key in "abcdefghi"])),
        ("spec.nodeTaints[1]", manifest("ResourceFlavor", nodeTaints=[TAINT, TAINT | {"value": "x"}])),
        ("spec.nodeTaints[0].effect", manifest("ResourceFlavor", nodeTaints=[{"key": "spot"}])),
        ("spec.tolerations", manifest("ResourceFlavor", tolerations=[TAINT] * 9)),
        ("spec.tolerations[0].key", manifest("ResourceFlavor", tolerations=[{"value": "x"}])),
        ("spec.tolerations[0].value", manifest("ResourceFlavor", tolerations=[{"operator": "Exists", "value": "x"}])),
        ("spec.tolerations[0].value", manifest("ResourceFlavor", tolerations=[TAINT | {"operator": "Gt"}])),
        ("spec.controllerName", manifest("AdmissionCheck")),
        ("spec.controllerName", manifest("AdmissionCheck", controllerName="queueing/webhok")),
        ("spec.timeoutSeconds", manifest("AdmissionCheck", controllerName="a/b", timeoutSeconds=0)),
        ("spec.webhook", manifest("AdmissionCheck", controllerName="queueing/webhook")),
        ("spec.webhook", webhook("example.com/other")),
        ("spec.webhook.timeoutSeconds", webhook(timeoutSeconds=61)),
        *(
            ("spec.webhook.url", webhook(url=url))
            for url in ("ftp://a", "a.com", "http://", "http://a:x", "http://a\n")
        ),
        ("fairSharing.preemptionStrategies", configuration(fairSharing={"preemptionStrategies": BOTH[::-1]})),
        ("fairSharing.enable", configuration(fairSharing={"enable": False})),
        *(
            ("waitForPodsReady.timeout", configuration(waitForPodsReady={"timeout": t}))
            for t in (60, "1d", "0s", "-1s")
        ),
        (
            "objectRetentionPolicies.events.after",
            configuration(objectRetentionPolicies={"events": {"after": "87601h"}}),
        ),
    ],
)
def test_an_object_that_breaks_a_rule_is_refused_at_the_field(field, value):
    refused = refusal(bundle, value)
    assert (refused.status, refused.field) == (422, field)


def test_nothing_to_apply_is_an_error():
    assert "no objects" in refusal(bundle).detail


def test_an_object_may_be_repeated_only_unchanged():
    read = bundle(cluster_queue(), workload(), cluster_queue(OLD_KUEUE), workload())
    assert (len(read.manifests), len(read.submissions)) == (1, 1)
    for pair in ((cluster_queue(), cluster_queue(stopPolicy="Hold")), (workload(), job(parallelism=2))):
        assert (
            "(document 1, item 2) is also defined, differently, at document 1, item 1" in refusal(bundle, *pair).detail
        )


def test_submissions_keep_their_order_and_generated_names_repeat():
    unnamed = job()
    unnamed["metadata"] |= {"name": None, "generateName": "run-"}
    read = bundle(unnamed, workload(), unnamed)
    assert [each.name or each.generate_name for each in read.submissions] == ["run-", "train", "run-"]


def test_a_webhook_is_stored_with_its_secret_and_default_timeout():
    stored = {"url": "https://example.com/x", "secret": SECRET, "timeoutSeconds": 10}
    assert body(webhook(secret=SECRET))["spec"]["webhook"] == stored
    assert bundle(webhook(secret=SECRET)).warnings == []
    assert "short enough to guess" in bundle(webhook(secret="whsec_YQ==")).warnings[0]


@pytest.mark.parametrize(
    "check",
    [
        webhook(secret=SECRET + "!"),
        webhook(secret=SECRET.removeprefix("whsec_")),
        webhook(secret=[SECRET, SECRET + "!"]),
        webhook(secret=[SECRET] * 5),
        webhook(secret=[[SECRET]]),
        webhook(timeoutSeconds=SECRET),
        webhook(url="https://user:c2VjcmV0@example.com"),
        webhook(**{f"secret:{SECRET}": None}),
        manifest("AdmissionCheck", controllerName="queueing/webhook", webhook=SECRET),
    ],
)
def test_no_error_repeats_a_secret(check):
    refused = refusal(bundle, check)
    assert "c2VjcmV0" not in f"{refused.detail} {refused.field}"


@pytest.mark.parametrize(
    ("value", "warned"),
    [
        (manifest("ResourceQuota", version="v1"), "limits no namespace"),
        (manifest("Certificate", version="cert-manager.io/v1"), "this kind is not read"),
        (manifest("AdmissionCheck", controllerName="kueue.x-k8s.io/multikueue"), "until something reports"),
        (configuration(resources={"excludeResourcePrefixes": ["a"]}), "resources.excludeResourcePrefixes"),
        (configuration(resources={"transformations": [{"input": "a"}]}), "resources.transformations"),
        (configuration(featureGates={"PartialAdmission": False}), "default gates"),
        (configuration(manageJobsWithoutQueueName=True), "names no queue goes to the LocalQueue named default"),
        (configuration(waitForPodsReady={"timeout": "1m", "recoveryTimeout": "1m"}), "recoveryTimeout"),
        (configuration("v1beta1", fairSharing={"preemptionStrategies": BOTH}), "fairSharing is off"),
    ],
)
def test_what_would_have_changed_a_decision_is_left_out_with_a_warning(value, warned):
    read = bundle(value)
    assert [warned in warning for warning in read.warnings] == [True]
    if read.manifests and value["kind"] != "AdmissionCheck":
        assert bundle(read.manifests[0].body).warnings == []


def test_what_decides_nothing_is_left_out_silently():
    read = bundle(
        manifest("ClusterRole", version="rbac.authorization.k8s.io/v1"),
        configuration(leaderElection={"leaderElect": True}, manageJobsWithoutQueueName=False),
    )
    assert ([each.body for each in read.manifests], read.warnings) == ([configuration()], [])


def test_a_configuration_gets_defaults_and_durations_in_seconds():
    retention = {"workloads": {"afterFinished": "0"}, "events": {"after": "1.5h1ms"}}
    given = configuration(fairSharing={}, waitForPodsReady={"timeout": "1m30s"}, objectRetentionPolicies=retention)
    assert body(given) == configuration(
        fairSharing={"preemptionStrategies": BOTH},
        waitForPodsReady={
            "timeout": "90s",
            "blockAdmission": False,
            "requeuingStrategy": {"timestamp": "Eviction", "backoffBaseSeconds": 60, "backoffMaxSeconds": 3600},
        },
        objectRetentionPolicies={"workloads": {"afterFinished": "0s"}, "events": {"after": "5401s"}},
    )


def test_v1beta1_features_follow_their_switches_and_their_own_defaults():
    on, off = {"enable": True}, {"enable": False}
    assert body(configuration("v1beta1", fairSharing=off, waitForPodsReady=off | {"timeout": "1m"})) == configuration()
    assert body(configuration("v1beta1", fairSharing=on, waitForPodsReady=on)) == body(
        configuration(fairSharing={}, waitForPodsReady={"timeout": "5m", "blockAdmission": True})
    )


def test_a_configuration_is_found_inside_its_config_map():
    settings = configuration(fairSharing={})
    assert bundle(config_map(settings)) == bundle(settings)
    assert bundle(config_map({"kind": "ControllerManagerConfig"})).manifests == []
    assert "second Configuration" in refusal(bundle, config_map(settings), config_map(configuration())).detail


def test_the_wait_for_pods_times_out_after_half_an_hour_by_default():
    assert body(configuration(waitForPodsReady={})) == body(configuration(waitForPodsReady={"timeout": "30m"}))
