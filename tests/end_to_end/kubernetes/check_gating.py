"""Jobs that are created in a cluster."""

import json

from tests.end_to_end.kubernetes.team import SPOT, for_dispatch, labelled
from tests.support.waiting import wait_until


def test_kubectl_create_leads_to_admission_pods_preemption_readmission_and_completion(team):
    east = team.open(east=2).east
    team.bridge()
    body = labelled("train", parallelism=2, completions=2)
    body["spec"]["template"]["spec"]["nodeSelector"] = {"disk": "ssd"}

    train = json.loads(east.kubectl("create", "-f", "-", "-o", "json", input=body))
    pods = east.run_pods("train", 2)

    assert pods[0]["spec"]["nodeSelector"] == {"disk": "ssd", "pool": "east"}
    assert SPOT in pods[0]["spec"]["tolerations"]
    assert team.wait_for(train, ready=True).job.name == "train"

    urgent = east.create(labelled("urgent", urgent=True))
    east.wait_until_terminating("train")
    wait_until(lambda: east.job("train")["spec"]["template"] == train["spec"]["template"])
    wait_until(lambda: "until a bridge has seen the pods gone" in east.says("urgent"))

    assert (team.workload(train).state, team.workload(urgent).state) == ("Evicting", "Pending")
    assert east.live_pods("urgent") == []

    east.remove_pods(pods)
    pods = east.run_pods("urgent")
    wait_until(lambda: "It needs 2 cpu on east" in east.says("train"))
    events = wait_until(
        lambda: "Waiting" in (text := east.kubectl("describe", "job", "train").partition("Events:")[2]) and text
    )

    assert "preempted by workload" in events and "It needs 2 cpu on east" in events

    east.end_pods(pods)
    team.wait_for(urgent, outcome="Succeeded")
    east.end_pods(east.run_pods("train", 2))

    assert team.wait_for(train, outcome="Succeeded").evictions == 1
    wait_until(lambda: not any(each["metadata"].get("finalizers") for each in east.jobs()))


def test_a_job_is_partly_admitted_gives_pods_back_and_fails(team):
    east = team.open(east=3).east
    team.bridge()
    body = labelled("wide", parallelism=5, completions=5, backoffLimit=0)
    body["metadata"]["annotations"] = {"kueue.x-k8s.io/job-min-parallelism": "2"}
    wide = east.create(body)
    pods = east.run_pods("wide", 3)
    east.create(labelled("next"))

    east.end_pods(pods)
    team.wait_for(wide, reclaimablePods={"main": 3})
    east.run_pods("next")
    east.end_pods(east.run_pods("wide", 2), "Failed")

    assert "BackoffLimitExceeded" in team.wait_for(wide, outcome="Failed").message


def test_deleting_the_job_ends_the_workload_once_its_pods_are_gone(team):
    east = team.open(east=1).east
    team.bridge()
    running = east.create(labelled("running"))
    pods = east.run_pods("running")
    waiting = east.create(labelled("waiting"))
    team.wait_for(waiting, state="Pending")

    east.kubectl("delete", "job", "waiting", "running")

    assert team.wait_for(waiting, outcome="Cancelled").message == "its Job was deleted"
    east.wait_until_terminating("running")
    team.wait_for(running, state="Evicting")
    east.remove_pods(pods)
    team.wait_for(running, outcome="Cancelled")


def test_cancelling_or_deleting_the_workload_stops_the_job_for_good(team):
    east = team.open(east=2).east
    team.bridge()
    jobs = {name: east.create(labelled(name)) for name in ("cancelled", "deleted")}
    pods = [pod for name in jobs for pod in east.run_pods(name)]

    team.client.finish(team.workload(jobs["cancelled"]).name, outcome="Cancelled")
    team.client.delete(team.workload(jobs["deleted"]).name)
    east.wait_until_terminating(None)
    east.remove_pods(pods)

    wait_until(lambda: "has ended as Cancelled" in east.says("cancelled") and "was deleted" in east.says("deleted"))
    assert [each["spec"]["suspend"] for each in east.jobs()] == [True, True]
    assert [each.outcome for each in team.client.list_workloads()] == ["Cancelled"]


def test_a_refused_job_says_why_and_a_changed_label_is_heeded(team):
    east = team.open(east=1).east
    team.bridge()
    east.create(labelled("first"))
    pods = east.run_pods("first")
    body = labelled("second")
    body["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "taem"
    second = east.create(body)

    wait_until(lambda: "has no LocalQueue taem; did you mean team?" in east.says("second"))
    east.kubectl("label", "job", "second", "--overwrite", "kueue.x-k8s.io/queue-name=team")
    team.wait_for(second, state="Pending", priority=0)
    east.kubectl("label", "job", "second", "kueue.x-k8s.io/priority-class=high")
    east.wait_until_terminating("first")
    east.remove_pods(pods)

    team.wait_for(second, state="Admitted", priority=10)


def test_a_label_that_is_mistyped_and_put_right_again_queues_the_job_anew(team):
    east = team.open(east=1).east
    team.bridge()
    east.create(labelled("first"))
    east.run_pods("first")
    second = east.create(labelled("second"))
    wait_until(lambda: "waits" in east.says("second"))

    east.kubectl("label", "job", "second", "--overwrite", "kueue.x-k8s.io/queue-name=taem")
    wait_until(lambda: "has no LocalQueue taem" in east.says("second"))
    east.kubectl("label", "job", "second", "--overwrite", "kueue.x-k8s.io/queue-name=team")

    team.wait_for(second, state="Pending")


def test_a_job_of_another_controller_is_refused(team):
    east = team.open(east=1).east
    team.bridge()
    east.create(labelled("foreign", managedBy="example.com/other"))

    wait_until(lambda: "a controller that the bridge cannot stop" in east.says("foreign"))
    assert list(team.client.list_workloads()) == []


def test_a_job_does_not_start_on_the_quota_of_a_dispatched_workload_that_has_its_name(team):
    east = team.open(east=1).east
    east.allow_dispatch()
    team.bridge()
    body = labelled("large", parallelism=5)
    body["metadata"]["labels"]["kueue.x-k8s.io/queue-name"] = "none"
    name = f"job-large-{east.create(body)['metadata']['uid'][:8]}"
    wait_until(lambda: "has no LocalQueue" in east.says("large"))

    team.client.submit(for_dispatch(name))

    east.run_pods(name)
    assert (east.job("large")["spec"]["suspend"], east.live_pods("large")) == (True, [])


def test_nobody_but_the_bridge_starts_resizes_or_unlabels_a_job(team):
    east, queue = team.east, "kueue.x-k8s.io/queue-name"
    east.create(labelled("gated", suspend=False, parallelism=1, completions=4))
    free = labelled("free")
    del free["metadata"]["labels"]
    owner = {"apiVersion": "ray.io/v1", "kind": "RayJob", "name": "a", "uid": "1", "controller": True}

    assert (east.job("gated")["spec"]["suspend"], east.create(free)["spec"]["suspend"]) == (True, False)
    for name, patch, why in [
        ("gated", {"spec": {"suspend": False}}, "Only the bridge may start"),
        ("gated", {"spec": {"parallelism": 2}}, "Only the bridge may start"),
        ("gated", {"spec": {"template": {"spec": {"nodeSelector": {"a": "b"}}}}}, "Only the bridge may start"),
        ("gated", {"metadata": {"labels": {queue: None}}}, "cannot leave its queue"),
        ("gated", {"metadata": {"ownerReferences": [owner]}}, "cannot leave its queue"),
        ("gated", {"metadata": {"annotations": {"queueing/bridge-state": "{}"}}}, "Only the bridge may write"),
        ("free", {"metadata": {"labels": {queue: "team"}}}, "must be suspended"),
    ]:
        assert why in east.patch(name, patch).json().get("message", ""), patch
    assert east.patch("gated", {"metadata": {"annotations": {"note": "mine"}}}).is_success
    assert east.live_pods("gated") == []


def test_the_bridges_account_can_do_nothing_else(team):
    def may(verb, resource, group="", namespace=team.name):
        asked = {"verb": verb, "resource": resource, "group": group, "namespace": namespace}
        review = {"spec": {"user": "system:serviceaccount:queueing:bridge", "resourceAttributes": asked}}
        answer = team.east.http.post("/apis/authorization.k8s.io/v1/subjectaccessreviews", json=review)
        return answer.raise_for_status().json()["status"]["allowed"]

    assert not may("create", "jobs", "batch")
    team.east.allow_dispatch()

    wait_until(lambda: may("create", "jobs", "batch"))
    assert not any(may(verb, "jobs", "batch", "kube-system") for verb in ("create", "delete"))
    assert not any(
        may(*each) for each in [("get", "secrets"), ("create", "pods"), ("delete", "pods"), ("patch", "nodes")]
    )
