"""The agents' routes, called as an agent would. Time passes by moving stored times back."""

import base64
import json
import random
from contextlib import closing
from datetime import UTC, datetime, timedelta

import psycopg
import pytest

from queueing import schemas
from queueing.model.pods import LEASE_SECONDS
from queueing.service.agents import logs
from queueing.service.context import Service
from queueing.store.database import Database
from tests.maintenance.windows import window
from tests.support.agents import Lab
from tests.support.queues import configuration
from tests.support.tenant import answer, problem
from tests.support.waiting import wait_until

SECRET = "hunter2-of-alice"


class Node:
    def __init__(self, lab, suffix, token=None, id="one"):
        self.lab, self.name, self.id = lab, f"{lab.name}-{suffix}", id
        self.headers = {"Authorization": f"Bearer {token}"} if token else {}

    def call(self, method, path="", **body):
        url = f"/v1/nodes/{self.name}/agent{path}"
        return self.lab.http.request(method, url, json={"agent": self.id, **body}, headers=self.headers)

    def try_register(self, **fields):
        usual = {"namespaces": [self.lab.name], "labels": {"lab": self.lab.name}, "allocatable": {"cpu": 1}}
        return self.call("PUT", **usual | fields)

    def register(self, **fields):
        answer(self.try_register(**fields), schemas.Registered)
        return self

    def pods(self, **body):
        return answer(self.call("POST", "/pods", **body), schemas.AssignedPods)["items"]

    def next_pod(self):
        (pod,) = self.pods(wait=10)
        return pod

    def try_report(self, pod, **news):
        identity = {key: pod[key] for key in ("namespace", "name", "uid", "attempt", "rank")}
        return self.call("POST", "/reports", items=[identity | news])

    def report(self, pod, **news):
        wait_until(lambda: not answer(self.try_report(pod, **news), schemas.ReportsTaken)["locked"])

    def prints(self, pod, offset, data):
        self.report(pod, output={"offset": offset, "data": base64.b64encode(data).decode()})

    def fall_silent(self, seconds):
        """As if its last answer, and the admissions on it, were that long ago."""
        with psycopg.connect(self.lab.stack.database_url) as connection:
            back, where = timedelta(seconds=seconds), [self.lab.name]
            connection.execute(
                "UPDATE workloads SET admitted_at = admitted_at - %s WHERE namespace = %s", [back, *where]
            )
            connection.execute("UPDATE agents SET seen_at = seen_at - %s WHERE node = %s", [back, self.name])
            connection.execute("UPDATE contact SET outage_until = NULL")
        wait_until(lambda: "silentSince" in self.lab.node(self)["status"]["agent"])
        self.lab.settle()


def exited(code, **more):
    return {"ending": "Exited", "exitCode": code, **more}


def bearer(token):
    return {"Authorization": f"Bearer {token}"}


@pytest.fixture
def lab(stack, tmp_path):
    with closing(Lab(stack, tmp_path).open()) as lab:
        yield lab


def test_only_the_owner_admins_and_the_agent_can_read_env(lab):
    tokens = {
        name: lab.token(f"{lab.name}-{name}", role, namespaces=[lab.name])
        for name, role in {"alice": "submitter", "bob": "submitter", "eye": "viewer", "bot": "checker"}.items()
    }
    node, body = Node(lab, "a").register(), lab.workload("job", command=["true"], env={"KEY": SECRET})
    submitted = lab.http.post("/v1/workloads", json=body, headers=bearer(tokens["alice"]))

    def seen_by(token):
        path, own = lab.path("job"), f"namespace={lab.name}"
        reads = [path, f"{path}?waitFor=Admitted", f"{path}/explain", f"{path}/events", f"/v1/workloads?{own}"]
        reads += [f"/v1/events?{own}", f"/v1/nodes/{node.name}"]
        texts = [lab.http.get(each, headers=bearer(token)).text for each in reads]
        texts.append(lab.http.patch(path, json={"labels": {}}, headers=bearer(token)).text)
        return [index for index, text in enumerate(texts) if SECRET in text]

    assert SECRET in submitted.text
    assert node.next_pod()["program"]["env"] == {"KEY": SECRET}
    assert seen_by(tokens["alice"]) == seen_by(lab.stack.token) == [0, 1, 4, 7]
    assert [seen_by(tokens[name]) for name in ("bob", "eye", "bot")] == [[], [], []]
    problem(lab.http.get(f"{lab.path('job')}/logs", headers=bearer(tokens["bot"])), 403, "read what commands print")
    # A right guess and a wrong one get the same answer.
    guesses = [body | {"owner": f"{lab.name}-alice", "env": {"KEY": each}} for each in (SECRET, "wrong")]
    assert len({lab.http.post("/v1/workloads", json=each, headers=bearer(tokens["bob"])).text for each in guesses}) == 1
    again = lab.http.post("/v1/workloads", json=lab.get("job"), headers=bearer(tokens["alice"]))
    assert again.status_code == 200


def test_an_agents_token_acts_only_for_its_own_node_and_pods(lab):
    token, other_token = (lab.token(f"{lab.name}-t{n}", "agent", namespaces=[lab.name]) for n in (1, 2))
    own, other = Node(lab, "a", token).register(), Node(lab, "b", other_token).register()
    lab.submit("theirs", command=["true"], nodeName=other.name)
    pod = other.next_pod()

    problem(Node(lab, "c", token).try_register(), 403, f"belongs to node {own.name}")
    problem(own.try_register(namespaces=[lab.name, "default"]), 403, "no rights in namespace default")
    thief = Node(lab, "b", token)
    for refused in (
        thief.try_register(),
        thief.call("POST", "/pods"),
        thief.call("POST", "/leave"),
        thief.try_report(pod),
    ):
        problem(refused, 403, other.name)
    problem(Node(lab, "b", lab.token(f"{lab.name}-t3", "agent")).try_register(), 403, "does not belong to token")
    for path in (lab.path("theirs"), f"{lab.path('theirs')}/logs", "/v1/events", f"/v1/nodes/{other.name}"):
        problem(lab.http.get(path, headers=own.headers), 403, "is an agent")
    own.report(pod, end=exited(0), output={"offset": 0, "data": "eA=="})
    assert (own.pods(), lab.get("theirs")["state"], lab.logs("theirs")) == ([], "Admitted", "")


def test_a_command_goes_only_to_an_agent_of_its_flavor_and_namespace(lab):
    Node(lab, "a").register(namespaces=[f"{lab.name}-other"])
    Node(lab, "b").register(labels={"lab": "elsewhere"})
    lab.submit("job", command=["true"])
    lab.submit("plain")

    assert lab.states() == {"job": "Pending", "plain": "Admitted"}
    assert "nodes" not in lab.get("plain")["admission"]["podSets"]["main"]
    explained = lab.http.get(f"{lab.path('job')}/explain").text
    assert "NoAgent" in explained and f"No agent serves namespace {lab.name}" in explained
    assert Node(lab, "c").register().next_pod()["name"] == "job"


def test_a_rendezvous_must_be_a_host(lab):
    node = Node(lab, "a").register(allocatable={"cpu": 2})
    lab.submit("gang", command=["true"], count=2)
    first, _ = node.pods(wait=10)

    refused = node.try_report(first, prepared=True, rendezvous={"address": "http://a b", "port": 1})

    problem(refused, 422, "address")
    node.report(first, prepared=True, rendezvous={"address": "fe80::1%eth0", "port": 1})


def test_no_runner_can_free_the_quota_of_a_running_pod(lab):
    node = Node(lab, "a").register()
    lab.submit("job", command=["true"])
    pod = node.next_pod()

    for verb in ("heartbeat", "ready", "release", "abandon"):
        problem(lab.post("job", verb, attempt=1, runner="me"), 409, "agents run it")
    problem(lab.http.patch(lab.path("job"), json={"reclaimablePods": {"main": 1}}), 409, "keep their quota")
    assert lab.do("job", "requeue", attempt=1)["state"] == "Evicting"
    assert lab.do("job", "finish", attempt=1, outcome="Cancelled")["state"] == "Evicting"
    assert node.pods(known={pod["id"]: pod["revision"]}, wait=10)[0]["action"] == "Stop"
    node.report(pod, end={"ending": "Stopped", "exitCode": 143})
    assert lab.get("job")["outcome"] == "Cancelled"


def test_a_repeated_result_counts_once_and_is_charged_to_its_end(lab):
    node = Node(lab, "a").register()
    lab.submit("job", command=["true"])
    pod = node.next_pod()

    node.report(pod, end=exited(0, secondsAgo=3600))
    node.report(pod, end=exited(1))

    done = lab.get("job")
    assert (done["outcome"], done["exitCode"], done["executionSeconds"]) == ("Succeeded", 0, 0)
    assert [each["type"] for each in lab.events()["items"]].count("Finished") == 1


def test_a_default_lease_covers_ten_minutes_without_the_service(lab):
    node = Node(lab, "a").register()
    lab.submit("job", command=["true"])

    pod = node.next_pod()

    # The last answer before an outage may be two waits old.
    assert 600 + 2 * 10 < pod["terminateAfter"] < pod["killAfter"] < LEASE_SECONDS + 11


def test_a_silent_agents_pods_keep_their_quota_until_the_lease_ends_and_it_may_come_back(lab):
    node = Node(lab, "a").register()
    Node(lab, "b").register()
    lab.submit("job", command=["true"], nodeName=node.name)
    node.next_pod()

    node.fall_silent(100)

    since = datetime.fromisoformat(lab.node(node)["status"]["agent"]["silentSince"])
    stops_at = datetime.fromisoformat(lab.get("job")["admission"]["failingNodes"][node.name]["stopsAt"])
    assert LEASE_SECONDS <= (stops_at - since).total_seconds() <= LEASE_SECONDS + 10
    assert problem(node.call("POST", "/pods"), 409)["reason"] == "NotRegistered"
    assert problem(Node(lab, "a", id="two").try_register(), 409, "may still run")["reason"] == "NodeTaken"
    node.register()
    lab.settle()
    assert (lab.get("job")["admission"]["failingNodes"], node.next_pod()["attempt"]) == ({}, 1)
    problem(Node(lab, "a", id="two").try_register(), 409, "has another agent")


def test_a_pod_that_never_reached_its_agent_does_not_wait_out_a_lease(lab):
    node = Node(lab, "a").register()
    lab.submit("job", command=["true"])
    admitted_at = datetime.fromisoformat(lab.wait_for("job", "Admitted")["admittedAt"])

    node.call("POST", "/leave").raise_for_status()
    lab.settle()

    stops_at = datetime.fromisoformat(lab.get("job")["admission"]["failingNodes"][node.name]["stopsAt"])
    assert stops_at - admitted_at < timedelta(seconds=LEASE_SECONDS / 2)


@pytest.mark.parametrize(("on_expiry", "state"), [(None, "Pending"), ("Deactivate", "Inactive")])
def test_a_result_that_comes_after_its_node_was_given_up_still_counts(lab, on_expiry, state):
    node = Node(lab, "a").register()
    lab.submit("job", command=["true"], onLeaseExpiry=on_expiry)
    pod = node.next_pod()
    problem(lab.http.delete(f"/v1/nodes/{node.name}"), 409, "drain the node first")
    node.call("POST", "/leave").raise_for_status()

    lab.http.delete(f"/v1/nodes/{node.name}").raise_for_status()

    assert (lab.states(), lab.get("job")["pods"][0]["state"]) == ({"job": state}, "Lost")
    node.register(allocatable={"cpu": 0}).report(pod, end=exited(0))
    assert (lab.get("job")["outcome"], lab.get("job")["exitCode"]) == ("Succeeded", 0)


def test_a_pod_that_fails_because_its_peers_machine_died_runs_again(lab):
    first, second = Node(lab, "a").register(), Node(lab, "b").register()
    lab.submit("gang", command=["true"], count=2)
    lead, peer = first.next_pod(), second.next_pod()
    first.report(lead, prepared=True, rendezvous={"address": "10.0.0.1", "port": 4000})
    assert (first.next_pod()["action"], first.next_pod()["rendezvous"]) == ("Prepare", None)
    second.report(peer, prepared=True)
    assert (second.next_pod()["action"], second.next_pod()["rendezvous"]["port"]) == ("Run", 4000)

    first.report(lead, end=exited(1))
    assert (lab.get("gang")["state"], lab.get("gang")["reason"]) == ("Evicting", "PodFailed")
    second.call("POST", "/leave").raise_for_status()
    lab.http.delete(f"/v1/nodes/{second.name}").raise_for_status()

    waiting = lab.get("gang")
    assert (waiting["state"], waiting["reason"], waiting["evictions"]) == ("Pending", "NodeFailed", 1)


@pytest.mark.parametrize("action", ["drain", "delete"])
def test_a_gang_runs_on_without_a_node_where_its_pods_have_ended(lab, action):
    first, second = Node(lab, "a").register(), Node(lab, "b").register()
    lab.submit("gang", command=["true"], count=2)
    lead, peer = first.next_pod(), second.next_pod()
    first.report(lead, prepared=True, rendezvous={"address": "10.0.0.1", "port": 4000})
    second.report(peer, prepared=True)
    second.report(peer, end=exited(0))

    if action == "drain":
        assert lab.http.post(f"/v1/nodes/{second.name}/drain").json()["items"] == []
    else:
        second.call("POST", "/leave").raise_for_status()
        lab.http.delete(f"/v1/nodes/{second.name}").raise_for_status()
    lab.settle()

    assert first.next_pod()["action"] == "Run"
    first.report(lead, end=exited(0))
    assert (lab.finished("gang")["outcome"], lab.get("gang")["evictions"]) == ("Succeeded", 0)


@pytest.mark.parametrize(("closed", "expected"), [("a", (1, "Evicting")), ("b", (0, "Admitted"))])
def test_a_window_evicts_a_gang_only_from_a_node_where_it_still_has_a_pod(lab, stack, closed, expected):
    nodes = [Node(lab, each).register(labels={"lab": lab.name, lab.name: each}) for each in "ab"]
    lab.submit("gang", command=["true"], count=2)
    (first, second), (lead, peer) = nodes, [each.next_pod() for each in nodes]
    first.report(lead, prepared=True, rendezvous={"address": "10.0.0.1", "port": 4000})
    second.report(peer, prepared=True)
    second.report(peer, end=exited(0))

    lab.apply([window(0, 3600, lab.name, since=datetime.now(UTC), **{lab.name: closed})])
    lab.settle()

    status = lab.http.get(f"/v1/maintenancewindows/{lab.name}").json()["status"]
    with psycopg.connect(stack.database_url) as connection:
        query = "SELECT workload FROM dashboard.maintenance_workloads WHERE maintenance_window = %s"
        listed = connection.execute(query, [lab.name]).fetchall()
    found = status["workloads"], lab.get("gang")["state"]
    lab.http.delete(f"/v1/maintenancewindows/{lab.name}").raise_for_status()
    assert found == expected
    assert listed == [("gang",)] * status["workloads"]


def test_an_admins_manifest_and_an_agents_registration_keep_each_others_fields(lab):
    node = Node(lab, "a").register(labels={"lab": lab.name, "old": "x"})
    taints = [{"key": "dedicated", "effect": "NoSchedule"}]
    forged = {"namespaces": ["default"], "labels": {}}
    manifest = {"apiVersion": "v1", "kind": "Node", "metadata": {"name": node.name, "labels": {"rack": "r1"}}}

    lab.apply([manifest | {"spec": {"taints": taints, "unschedulable": True, "agent": forged}}])
    applied = lab.node(node)
    node.register(allocatable={"cpu": 2})
    registered = lab.node(node)

    assert applied["metadata"]["labels"] == {"lab": lab.name, "old": "x", "rack": "r1"}
    assert (applied["spec"]["agent"]["namespaces"], applied["status"]["allocatable"]) == ([lab.name], {"cpu": "1"})
    assert registered["metadata"]["labels"] == {"lab": lab.name, "rack": "r1"}
    assert (registered["spec"]["taints"], registered["spec"]["unschedulable"]) == (taints, True)
    assert lab.apply([registered])["results"][0]["action"] == "unchanged"


def test_output_is_stored_once_and_a_gap_is_named(lab):
    node = Node(lab, "a").register()
    lab.submit("job", command=["true"])
    lab.submit("plain")
    pod = node.next_pod()

    for offset, data in (0, b"a\nb"), (0, b"a\nb\nc"), (2, b"b\n"), (10, b"d\ne\n"):
        node.prints(pod, offset, data)

    assert lab.logs("job") == "a\nb\nc\n[queueing: 5 bytes of output were not kept]\nd\ne\n"
    assert [lab.logs("job", tail=each) for each in (0, 1, 2)] == ["", "e\n", "d\ne\n"]
    assert (lab.logs("job", tail=99), lab.logs("job", after=11)) == (lab.logs("job"), "\ne\n")
    problem(lab.http.get(f"{lab.path('job')}/logs?pod=1"), 404, "has no pod 1")
    problem(lab.http.get(f"{lab.path('job')}/logs?attempt=3"), 404, "has no attempt 3")
    problem(lab.http.get(f"{lab.path('plain')}/logs"), 409, "has no command")


def test_output_goes_when_it_is_old_or_its_namespace_has_too_much(new_stack, tmp_path):
    stack = new_stack()
    with closing(Lab(stack, tmp_path).open()) as lab, closing(Database(stack.database_url)) as database:
        lab.apply([configuration(objectRetentionPolicies={"logs": {"after": "1h", "maxPerNamespace": "1Mi"}})])
        node, service = Node(lab, "a").register(allocatable={"cpu": 9}), Service(database, None)
        for name in ("old", "first", "second", "third"):
            lab.submit(name, command=["true"])
        lab.settle()
        for pod in node.pods():
            size = 10 if pod["name"] == "old" else 400_000
            node.prints(pod, 0, random.randbytes(size))
            node.report(pod, end=exited(0, outputBytes=size))
        with psycopg.connect(stack.database_url) as connection:
            connection.execute("UPDATE pod_logs SET written_at = written_at - interval '2h' WHERE end_offset = 10")

        logs.retire(service)

        assert lab.logs("old") == "[queueing: 10 bytes of output were not kept]\n"
        assert [len(lab.logs(name)) > 100 for name in ("first", "second", "third")] == [False, True, True]


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"command": "python train.py"}, "must be a list of words"),
        ({"command": []}, "must start with the program"),
        ({"command": ["true"], "workingDir": "~/runs"}, "must be an absolute path"),
        ({"command": ["true"], "env": {"A B": "c"}}, "cannot name a variable"),
        ({"command": ["true"], "env": {"CUDA_VISIBLE_DEVICES": "0"}}, "is set by the agent"),
        ({"command": ["true"], "count": 0}, "has 1 to 4,096"),
        ({"env": {"A": "b"}}, "is for a command, and there is none"),
        (
            {"requests": None, "podSets": [{"requests": {}, "command": ["true"]}, {"name": "b", "requests": {}}]},
            "podSets[1].command",
        ),
    ],
)
def test_a_command_that_cannot_be_meant_is_refused(lab, fields, words):
    problem(lab.http.post("/v1/workloads", content=json.dumps(lab.workload("job", **fields))), 422, words)
