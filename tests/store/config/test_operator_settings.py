"""What an operator did by command outlasts an apply of a file that does not mention it."""

import pytest

from queueing.model.config.manifest import Key
from queueing.model.lifecycle import commands
from queueing.model.lifecycle.fencing import Fence
from queueing.service.config import apply, describe, nodes
from queueing.service.workloads.changes import Patch
from tests.support.node_builders import node, placing_queue
from tests.support.queues import manifest, whole_queue
from tests.support.service import bundle

QUEUES = Key("ClusterQueue", "", "team"), Key("LocalQueue", "default", "team")
NODE = Key("Node", "", "a")


def actions(applied):
    return {action for _, action in applied.actions}


@pytest.mark.parametrize("key", QUEUES, ids=str)
def test_a_stop_outlasts_every_manifest_that_does_not_mention_it(service, key):
    service.apply(file := whole_queue("team", {"spot": 1}))
    service.submit("a")
    apply.set_stop_policy(service, key, "HoldAndDrain")
    old_version = [each | {"apiVersion": "kueue.x-k8s.io/v1beta1"} for each in file]
    null = [each | {"spec": each["spec"] | {"stopPolicy": None}} for each in file[1:]]

    for same in (file, old_version, null):
        tried = apply.apply(service, bundle(same), dry_run=True)
        assert service.apply(same) == tried
        assert actions(tried) == {"unchanged"}
        assert tried.warnings == [
            f"{key} is still stopped (HoldAndDrain); to lift that, resume it, or apply it with spec.stopPolicy: None"
        ]
    edited = [each | {"spec": each["spec"] | {"maxPendingWorkloads": 5}} for each in file[1:]]
    assert actions(service.apply(edited)) == {"configured"}
    service.settle()

    assert service.states("a") == ["Pending"]
    spec = describe.describe(service, key)["spec"]
    assert (spec["stopPolicy"], spec["maxPendingWorkloads"]) == ("HoldAndDrain", 5)


@pytest.mark.parametrize("key", QUEUES, ids=str)
def test_an_export_from_before_the_stop_says_none_and_so_lifts_it(service, key):
    service.apply(whole_queue("team", {"spot": 1}))
    export = describe.describe(service, key)
    service.submit("a")
    apply.set_stop_policy(service, key, "Hold")

    (warning,) = service.apply([export]).warnings
    service.settle()

    assert warning.startswith(f"{key} was stopped, and this manifest lifts that with spec.stopPolicy: None")
    assert service.states("a") == ["Admitted"]


def test_a_drained_node_stays_empty_until_a_manifest_says_otherwise(service):
    service.apply(file := [*placing_queue(namespaceSelector={}), node("a")])
    service.submit("w", queue="q")
    service.settle()
    nodes.drain(service, "a")

    assert actions(service.apply(file)) == {"unchanged"}
    (warning,) = service.apply([node("a", 2)]).warnings
    service.settle()
    assert warning.startswith("Node a is still cordoned")
    assert service.states("w") == ["Pending"]

    (warning,) = service.apply([node("a", unschedulable=False)]).warnings
    service.settle()
    assert warning.startswith("Node a was cordoned, and this manifest lifts that with spec.unschedulable: false")
    assert service.states("w") == ["Admitted"]


def test_a_new_object_is_stored_with_the_default(service):
    service.apply([*whole_queue("team", {"spot": 1}), node("a")])

    assert [describe.describe(service, key)["spec"]["stopPolicy"] for key in QUEUES] == ["None", "None"]
    assert describe.describe(service, NODE)["spec"] == {"unschedulable": False}


def test_a_workload_stays_stopped_and_keeps_the_priority_that_it_was_given(service):
    pods = {"name": "main", "template": {"spec": {"containers": [{"resources": {"requests": {"cpu": 1}}}]}}}
    file = [*whole_queue("team", {"spot": 1}), manifest("Workload", "a", spec={"queueName": "team", "podSets": [pods]})]
    service.apply(file)
    service.change("a", commands.deactivate)
    service.change("a", Patch(Fence(), 7, {}, {}))

    assert actions(service.apply(file)) == {"unchanged"}

    assert (service.get("a")["state"], service.get("a")["priority"]) == ("Inactive", 7)
