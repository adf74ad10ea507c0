"""A submission is new work, a repeat that loses nothing, or a refusal that names its cause."""

import json
import os
from unittest.mock import patch

import pytest

from queueing.client import Client
from queueing.manifests import read_submission
from tests.api.tenants.acting import acting
from tests.cli.conftest import offline
from tests.support.queues import local_queue, manifest
from tests.support.tenant import problem

__all__ = ["offline"]

SECRET = "hunter2-the-password"
FILE_COMMANDS = [("submit",), ("submit", "--dry-run"), ("apply",), ("apply", "--dry-run")]


class Team:
    """Alice and Bob share one namespace, which their tokens need not name."""

    def __init__(self, site, run):
        self.site, self._run = site, run
        self.tenant = site.tenant().open(8)
        self.alice, self.bob = (site.token("submitter", self.tenant) for _ in range(2))

    def run(self, http, *arguments, **options):
        with patch.dict(os.environ, QUEUEING_URL=f"http://127.0.0.1:{self.site.port}", QUEUEING_TOKEN=http.token):
            return self._run(*arguments, **options)

    def send(self, http, *documents, command=("submit",)):
        return self.run(http, *command, "-f", "-", input="".join(f"{json.dumps(each)}\n" for each in documents))

    def job(self, command="train", requests=None, **metadata):
        main = {
            "image": "x",
            "command": [command],
            "env": [{"name": "PASSWORD", "value": SECRET}],
            "resources": {"requests": requests or {"cpu": 1}},
        }
        return {
            "apiVersion": "batch/v1",
            "kind": "Job",
            "metadata": {"labels": {"kueue.x-k8s.io/queue-name": self.tenant.name}, **metadata},
            "spec": {"template": {"spec": {"containers": [main]}}},
        }

    def short(self, **fields):
        return {"queue": self.tenant.name, "requests": {"cpu": 1}, **fields}

    def owners(self):
        return [each["owner"] for each in self.tenant.page()["items"]]


@pytest.fixture
def team(site, offline):
    return Team(site, offline)


def refused(result, *words):
    assert result.returncode == 1, result
    assert [word for word in words if word not in " ".join(result.stderr.split())] == [], result
    assert "already there" not in result.stdout.replace("0 already there", "")


def test_an_edited_job_is_a_conflict_under_its_name_and_new_work_without_one(team):
    for command in ("submit", "apply", "submit"):
        assert team.send(team.alice, team.job(name="a"), command=(command,)).returncode == 0
    edited = team.job("evaluate", name="a")

    for command in FILE_COMMANDS:
        refused(team.send(team.alice, edited, command=command), "what it runs differs")
    assert problem(team.alice.post("/v1/workloads", json=edited), 409)["field"] == "programDigest"
    assert acting(team.tenant, team.alice).batch([edited])[0]["status"] == 409
    for command in ("train", "evaluate"):
        assert team.send(team.alice, team.job(command, generateName="j-")).lines[0].startswith("1 submitted")


def test_a_mended_file_of_jobs_that_differ_only_in_their_commands_repeats_none(team):
    first, second, third = (team.job(command, generateName="j-") for command in "abc")

    assert team.send(team.alice, first, second | {"spec": {}}, third).stdout.startswith("2 submitted")
    assert team.send(team.alice, first, second, third).lines == ["1 submitted, 2 already there, 0 refused"]
    assert len(team.owners()) == 3


def test_a_teammates_identical_file_is_a_conflict_or_new_work(team):
    for document in (team.job(name="a"), team.short(name="b"), team.short()):
        assert team.send(team.alice, document).returncode == 0
        for command in FILE_COMMANDS if "kind" in document else FILE_COMMANDS[:2]:
            refused(team.send(team.bob, document, command=command), f"belongs to {team.alice.name}")
    flags = "--name", "b", "--queue", team.tenant.name, "--request", "cpu=1"
    refused(team.run(team.bob, "submit", *flags), f"belongs to {team.alice.name}")
    for who in (team.alice, team.bob):
        assert team.send(who, team.job(generateName="j-")).lines[0].startswith("1 submitted")
    assert team.owners() == 4 * [team.alice.name] + [team.bob.name]


def test_a_key_that_another_token_has_used_is_a_conflict(team):
    def codes(http):
        key = {"Idempotency-Key": "nightly"}
        return [
            http.post("/v1/workloads", json=team.short(), headers=key).status_code,
            acting(team.tenant, http).batch([team.short()], headers=key)[0]["status"],
            http.post("/v1/apply", json=team.job(generateName="j-"), headers=key).status_code,
        ]

    assert [codes(each) for each in (team.alice, team.bob, team.alice)] == [[201, 201, 200], 3 * [409], 3 * [200]]
    assert team.owners() == 3 * [team.alice.name]


@pytest.mark.parametrize(("outcome", "words"), [("Failed", "has failed"), ("Cancelled", "was cancelled")])
def test_work_that_has_failed_is_not_already_there(team, outcome, words):
    named, flags = team.job(name="a"), ("submit", "--queue", team.tenant.name, "--request", "cpu=1")
    by_flags = (*flags, "--name", "b"), (*flags, "--idempotency-key", "k")
    team.send(team.alice, named, team.short())
    for arguments in by_flags:
        team.run(team.alice, *arguments)
    for name in team.tenant.names():
        team.tenant.do(name, "finish", outcome=outcome)

    for command in FILE_COMMANDS:
        refused(team.send(team.alice, named, command=command), words, "delete it")
    refused(team.send(team.alice, team.short()), words, "--idempotency-key")
    for arguments in by_flags:
        refused(team.run(team.alice, *arguments), words)
        refused(team.run(team.alice, *arguments, "--dry-run"), words)
    # A program without a key may be retrying, so it gets the workload, with what became of it.
    single = team.alice.post("/v1/workloads", json=named)
    (item,) = acting(team.tenant, team.alice).batch([named])
    assert [(single.status_code, words in single.json()["failure"]), (item["status"], words in item["failure"])] == [
        (200, True)
    ] * 2
    team.alice.delete(team.tenant.path("a")).raise_for_status()
    assert team.send(team.alice, named).lines[0].startswith("1 submitted")


def test_work_that_is_on_its_way_out_or_was_given_up_is_not_already_there(team):
    documents = {
        "is being deleted": team.short(name="a", gracePeriodSeconds=60),
        "was cancelled": team.short(name="b", gracePeriodSeconds=60),
    }
    stopped, done = team.short(name="c"), team.short(name="d")
    team.send(team.alice, *documents.values(), stopped, done)
    team.site.settle()
    team.alice.delete(team.tenant.path("a")).raise_for_status()
    team.tenant.do("b", "finish", outcome="Cancelled")
    team.tenant.do("c", "deactivate")
    team.tenant.do("d", "finish", attempt=1)
    checked = team.site.tenant()
    checked.open(checks=[checked.check]).submit("e")
    team.site.settle()
    checked.do("e", f"checks/{checked.check}", state="Rejected")

    for words, document in documents.items():
        refused(team.send(team.alice, document), words)
    refused(team.send(team.site.http, checked.workload("e")), "was deactivated (CheckRejected)", "resume it")
    assert team.send(team.alice, stopped, done).lines == ["0 submitted, 2 already there, 0 refused"]


def test_a_second_use_of_generate_name_is_a_conflict_with_a_remedy_that_works(team, tmp_path):
    first, second = tmp_path / "first.json", tmp_path / "second.json"
    first.write_text(json.dumps(team.job(generateName="j-"), indent=1))
    second.write_text(json.dumps(team.short(generateName="s-")))
    assert team.run(team.alice, "submit", "-f", first).lines[0].endswith(" submitted")
    resumed = team.run(team.alice, "submit", "-f", first, "-f", second).lines
    assert (resumed[0].endswith(" already there"), resumed[1]) == (True, "1 submitted, 0 already there, 0 refused")

    for file in (first, second):
        for flags in (["--dry-run"], ["-o", "name"], []):
            again = team.run(team.alice, "submit", "-f", file, *flags)
            refused(again, "generateName", "nothing was submitted")
            assert again.stdout == ""
    keyed = "submit", "-f", first, *again.stderr.split()[-2:]
    assert [team.run(team.alice, *keyed).lines[0].split(" ", 1)[1] for _ in range(2)] == ["submitted", "already there"]
    assert len(team.owners()) == 3


def test_a_retry_after_a_lost_answer_counts_as_submitted_even_if_the_work_has_failed_since(team):
    def losing_the_first_answer(method):
        def call(client, work, *, idempotency_key=None):
            work, key = work if isinstance(work, dict) else list(work), os.urandom(8).hex()
            method(client, work, idempotency_key=key)
            team.tenant.do(team.tenant.names()[-1], "finish", outcome="Failed")
            return method(client, work, idempotency_key=key)

        return call

    lossy = {name: losing_the_first_answer(getattr(Client, name)) for name in ("submit", "submit_many")}
    with patch.multiple(Client, **lossy):
        assert team.send(team.alice, team.job(generateName="j-")).lines == ["1 submitted, 0 already there, 0 refused"]
        for name in ([], ["--name", "a"]):
            (line,) = team.run(team.alice, "submit", "-q", team.tenant.name, "-r", "cpu=1", *name).lines
            assert line.endswith(" submitted")
    options = {"json": team.job(name="b"), "headers": {"Idempotency-Key": "k"}}
    team.alice.post("/v1/apply", **options).raise_for_status()
    team.tenant.do("b", "finish", outcome="Failed")
    assert team.alice.post("/v1/apply", **options).json()["results"][0]["action"] == "unchanged"
    assert len(team.owners()) == 4


def test_nothing_that_is_stored_or_answered_tells_what_a_job_runs(team):
    job = team.job(name="a")
    team.send(team.alice, job)
    stored = team.site.service.sql(
        "SELECT w.terms::text, s.document::text FROM workloads w JOIN submissions s ON s.workload_id = w.id "
        "WHERE namespace = %s",
        team.tenant.name,
    )
    shown = team.bob.get(team.tenant.path("a")).text + team.bob.get("/v1/events").text

    assert SECRET not in str(stored) + shown
    assert str(json.loads(stored[0][0])["program"]) not in shown

    guesses = [
        team.short(name="a", labels=job["metadata"]["labels"], programDigest=each, owner=team.alice.name)
        for each in (read_submission(job).program_digest, "wrong")
    ]
    for right, wrong in ((job, team.job("other", name="a")), guesses):
        assert team.bob.post("/v1/workloads", json=right).json() == team.bob.post("/v1/workloads", json=wrong).json()


def test_a_workload_without_a_digest_can_be_repeated_by_its_job_which_is_told_so(team):
    job = team.job(name="a")
    team.send(team.alice, team.short(name="a", labels=job["metadata"]["labels"]))

    for command in FILE_COMMANDS:
        result = team.send(team.alice, job, command=command)
        assert (result.returncode, "without a digest" in " ".join(result.stderr.split())) == (0, True), result


def test_an_unnamed_line_keeps_the_name_that_the_first_release_gave_it(team):
    line = {"namespace": "default", "queue": "default", "requests": {"cpu": 1}}
    team.tenant.apply([local_queue("default", team.tenant.name)])
    try:
        printed = team.send(team.site.http, line, command=("submit", "--dry-run", "-o", "name")).lines
    finally:
        team.site.http.delete("/v1/namespaces/default/localqueues/default").raise_for_status()
    assert printed == ["workload/default/workload-tkc46c2buukea4ci"]


def test_work_of_another_kind_never_gives_exit_code_0(team):
    ray = {"apiVersion": "ray.io/v1", "kind": "RayJob", "metadata": {"name": "r"}, "spec": {}}
    for skipped in (ray, {"apiVersion": "v1", "kind": "list", "items": [team.job(name="b")]}):
        for command in FILE_COMMANDS:
            assert team.send(team.alice, team.job(name="a"), skipped, command=command).returncode == 1


def test_a_file_keeps_its_owners_and_an_admin_may_name_one(team):
    admin, for_bob = team.site.http, ("submit", "-n", team.tenant.name, "--owner", team.bob.name)
    alices = team.short(namespace=team.tenant.name, owner=team.alice.name)

    assert team.send(admin, team.job(name="a"), team.short(), command=for_bob).returncode == 0
    assert team.send(admin, alices).returncode == 0
    assert team.owners() == [team.bob.name, team.bob.name, team.alice.name]
    refused(team.send(admin, alices, command=for_bob), "--owner")
    refused(team.send(team.bob, alices | {"name": "b"}), "only an admin")


def test_every_way_to_submit_shows_the_services_warnings_once(team):
    team.tenant.apply([local_queue("other", team.tenant.name, f"{team.tenant.name}-2")])
    job = team.job(name="a", requests={"cpu": 1, "fpga": 1}, annotations={"queueing/lease-seconds": "3600"})
    job["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] = {"cpu": "500m"}

    for command in reversed(FILE_COMMANDS):
        said = " ".join(team.send(team.alice, job, command=command).stderr.split())
        assert [said.count(each) for each in ("waits at most", "no quota of fpga", "never be admitted")] == [1, 1, 1]


def test_a_misnamed_resource_is_refused_unless_a_manifest_asks_for_it(team):
    queue = team.tenant.manifests()[-2]
    (group,) = queue["spec"]["resourceGroups"]
    group["coveredResources"] = ["cpu", "memory", "nvidia.com/gpu"]
    group["flavors"][0]["resources"] = [{"name": each, "nominalQuota": "8Gi"} for each in group["coveredResources"]]
    team.tenant.apply([queue])
    meant = {"gpu=1": "nvidia.com/gpu?", "cpus=2": "cpu?", "mem=1Gi": "memory?", "memroy=1Gi": "memory?"}

    for request, words in (meant | {"memory=4096": "4096Mi", "nvidia.com/gpu=0.5": "write 1"}).items():
        refused(team.run(team.alice, "submit", "-q", team.tenant.name, "-r", request), words)
    refused(team.send(team.alice, team.short(requests={"gpu": 1})), "did you mean nvidia.com/gpu?")
    agent = manifest("SystemWorkload", "agent", team.tenant.name, apiVersion="queueing/v1")
    agent["spec"] = {"queue": team.tenant.name, "podSets": [{"requests": {"gpu": 1}}]}
    problem(team.site.http.post("/v1/apply", json=agent), 422, "did you mean nvidia.com/gpu?")
    assert team.owners() == []

    assert team.send(team.alice, team.job(name="a", requests={"gpu": 0.5, "memory": 4097})).returncode == 0
    exported = team.run(team.alice, "get", "workloads", "-o", "yaml").stdout
    team.alice.delete(team.tenant.path("a")).raise_for_status()
    assert team.run(team.alice, "submit", "-f", "-", input=exported).returncode == 0
    assert team.tenant.get("a")["requests"] == {"gpu": "1", "memory": "4097"}


def test_work_that_names_no_queue_or_class_gets_those_named_default(team):
    def submit(name, *flags):
        (line,) = team.run(team.alice, "submit", "--name", name, "-r", "cpu=1", *flags).lines
        workload = team.tenant.get(name)
        return line.split(" ", 1)[1], workload["queue"], workload["priority"], workload.get("priorityClass")

    def apply_class(name, value):
        team.tenant.apply([manifest("WorkloadPriorityClass", name, value=value)])

    refused(team.run(team.alice, "submit", "-r", "cpu=1"), "no LocalQueue default", team.tenant.name)
    assert team.run(team.alice, "submit", "-q", "", "-r", "cpu=1").returncode == 2
    team.tenant.apply([local_queue("default", team.tenant.name, team.tenant.name)])
    assert submit("before") == ("submitted", "default", 0, None)
    try:
        apply_class("default", 7)
        assert submit("after") == ("submitted", "default", 7, "default")
        assert submit("explicit", "--priority", "0") == ("submitted", "default", 0, None)
        apply_class("default", 9)
        assert submit("before") == ("already there", "default", 0, None)
        assert submit("after") == ("already there", "default", 7, "default")
    finally:
        team.site.http.delete("/v1/workloadpriorityclasses/default").raise_for_status()
