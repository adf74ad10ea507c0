"""Jobs with the annotation `queueing/run: kubernetes`."""

import pytest

from queueing.manifests import read_submission, read_value
from queueing.model.errors import Invalid

EXPORT = b"""
apiVersion: batch/v1
kind: Job
metadata:
  name: train
  namespace: vision
  uid: 5b0c6f0e
  finalizers: [queueing/bridge]
  ownerReferences: [{kind: CronJob, name: nightly}]
  labels: {kueue.x-k8s.io/queue-name: team, version: 1.10}
  annotations: {queueing/run: kubernetes, queueing/bridge-state: '{"attempt": 1}', queueing/status: Admitted}
spec:
  suspend: false
  selector: {matchLabels: {controller-uid: 5b0c6f0e}}
  template:
    metadata: {labels: {controller-uid: 5b0c6f0e, app: train}}
    spec: {containers: [{image: train, resources: {requests: {cpu: 0.5}}}]}
status: {active: 1}
"""


def test_an_export_is_kept_without_what_its_cluster_gave_it():
    assert read_submission(read_value(EXPORT)).document["manifest"] == {
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {
            "name": "train",
            "labels": {"kueue.x-k8s.io/queue-name": "team", "version": "1.10"},
            "annotations": {"queueing/run": "kubernetes"},
        },
        "spec": {
            "template": {
                "metadata": {"labels": {"app": "train"}, "annotations": {}},
                "spec": {"containers": [{"image": "train", "resources": {"requests": {"cpu": 0.5}}}]},
            }
        },
    }


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        (b"image: train", b"image: " + 70_000 * b"x", "64 KiB"),
        (b"spec: {containers", b"spec: {nodeName: a, containers", "would overrule the flavor"),
    ],
    ids=["large", "nodeName"],
)
def test_what_a_bridge_must_not_create_is_refused(old, new, cause):
    with pytest.raises(Invalid, match=cause):
        read_submission(read_value(EXPORT.replace(old, new)))
