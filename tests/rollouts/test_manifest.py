"""Reading a SystemWorkload."""

import pytest

from queueing.manifests import fields, read_labels
from queueing.model.errors import Invalid
from queueing.model.instances import node_label
from tests.rollouts.systems import Cluster, agent
from tests.support.node_builders import affinity, term
from tests.support.service import bundle


def test_it_is_stored_in_a_canonical_form_that_reads_the_same_again():
    pods = {"command": ["sleep", 5, ""], "env": {"B": True, "A": None}, "minAvailability": 0.99}
    (manifest,) = bundle([agent(cpu="1000m", pods=pods)]).manifests
    (pod_set,) = manifest.body["spec"]["podSets"]
    assert (pod_set["requests"], pod_set["command"]) == ({"cpu": "1"}, ["sleep", "5", ""])
    assert pod_set["env"] == {"A": "", "B": "true"}
    assert manifest.body["spec"]["update"] == {
        "maxParallel": 1,
        "canaryPercent": 0,
        "autoPromote": False,
        "autoRevert": False,
        "progressDeadlineSeconds": 600,
    }
    assert bundle([manifest.body | {"status": {"state": "Failed"}}]).manifests == [manifest]


@pytest.mark.parametrize(
    ("manifest", "words"),
    [
        (agent(pods={"count": 2}), r"podSets\[0\].count has no meaning"),
        (agent(pods={"nodeName": "a"}), "nodeName has no meaning"),
        (agent(pods={"requests": None}), r"spec.podSets\[0\].requests is required"),
        (agent(cpu=0), "must ask for something"),
        (agent(pods={"limits": {"cpu": "1m"}}), "exceeds its limit"),
        (agent(pods={"affinity": affinity(avoids=[term("db")])}), "only nodeAffinity"),
        (agent(pods={"env": [{"name": "A", "value": "b"}]}), "env must be a mapping"),
        (agent(pods={"env": {"A=B": "c"}}), "cannot name a variable"),
        (agent(pods={"env": {"A": ["b"]}}), "env.A must be text"),
        (agent(pods={"env": {"A": "\0"}}), "NUL"),
        (agent(pods={"command": "sleep 5"}), "command must be a list"),
        (agent(pods={"command": []}), "command must start with the program"),
        (agent(pods={"command": ["", "x"]}), "command must start with the program"),
        (agent(None, pods={"workingDir": "/srv"}), "workingDir is for a command"),
        (agent(pods={"command": ["x" * 20_000]}), "more than 16 KiB"),
        (agent(pods={"imag": "x"}), "did you mean image"),
        (agent(spec={"labels": {"queueing/node": "a"}}), "set on each instance"),
        (agent(spec={"labels": {f"k{number}": "v" for number in range(61)}}), "at most 60"),
        (agent(spec={"podSets": [{"requests": {"cpu": 1}}] * 2}), "its own name"),
        (agent(canaryPercent=101), "at most 100"),
        (agent(canaryPercent=10, maxParallel=0), "needs a rollout"),
        (agent() | {"metadata": {"name": "a" * 64}}, "at most 63"),
    ],
)
def test_a_mistake_is_refused_with_its_place(manifest, words):
    with pytest.raises(Invalid, match=words):
        bundle([manifest])


def test_nodes_with_the_longest_names_get_instances_with_valid_names_and_labels_of_their_own():
    names = [".".join(["n" * 62] * 4) + end for end in "ab"]
    cluster = Cluster(names, agent())
    assert cluster.running() == {"v1": names}
    for instance in map(cluster.on, map(node_label, names)):
        assert fields.name(instance.name)
        assert read_labels(instance.run.labels)
