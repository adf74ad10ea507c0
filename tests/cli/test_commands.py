import json
import re
import uuid

import pytest

from tests.support.commands import one_line_error, queueing

HEAD = "apiVersion: kueue.x-k8s.io/v1beta2\n"
FLAVOR = HEAD + "kind: ResourceFlavor\nmetadata: {name: NAME}\n"
QUEUES = f"""{HEAD}kind: ClusterQueue
metadata: {{name: NAME}}
spec:
  resourceGroups:
    - coveredResources: [cpu]
      flavors: [{{name: NAME, resources: [{{name: cpu, nominalQuota: 4}}]}}]
---
{HEAD}kind: LocalQueue
metadata: {{name: team, namespace: NAME}}
spec: {{clusterQueue: NAME}}
"""


@pytest.fixture
def name():
    return f"cli-{uuid.uuid4().hex[:8]}"


@pytest.fixture
def run(stack):
    environment = {"QUEUEING_URL": stack.url, "QUEUEING_TOKEN": stack.token}
    return lambda *arguments, **options: queueing(*arguments, environment=environment, **options)


@pytest.fixture
def team(stack, name):
    stack.http.post("/v1/apply", content=f"{FLAVOR}---\n{QUEUES}".replace("NAME", name)).raise_for_status()


def cells(result):
    return [re.split(r" {3,}", line) for line in result.stdout.splitlines()]


def test_apply_takes_folders_and_standard_input_together(run, name, tmp_path):
    (tmp_path / "deeper").mkdir()
    (tmp_path / "deeper" / 'my "queues" é.YML').write_text(QUEUES.replace("NAME", name), "utf-8-sig", newline="\r\n")
    (tmp_path / "notes.txt").write_text("not: [a manifest")
    arguments = ("apply", "-R", "-f", tmp_path, "-f", "-")
    objects = [f"clusterqueue/{name}", f"localqueue/{name}/team", f"resourceflavor/{name}"]

    rehearsal = run(*arguments, "--dry-run", input=FLAVOR.replace("NAME", name))
    assert sorted(rehearsal.stdout.splitlines()) == [f"{it} created (dry run)" for it in objects]
    real = run(*arguments, input=FLAVOR.replace("NAME", name))
    assert sorted(real.stdout.splitlines()) == [f"{it} created" for it in objects]
    assert re.match("warning: .*namespaceSelector", real.stderr)


def test_one_bad_file_is_named_and_nothing_is_stored(run, stack, name, tmp_path):
    (tmp_path / "a.yaml").write_text(FLAVOR.replace("NAME", name))
    (tmp_path / "b.yaml").write_text(QUEUES.replace("NAME", name).replace("nominalQuota: 4", "nominalQuota: lots"))
    error = one_line_error(run("apply", "-f", tmp_path))
    assert "b.yaml" in error
    assert "nominalQuota" in error
    assert stack.http.get(f"/v1/resourceflavors/{name}").status_code == 404


def test_what_get_prints_can_be_applied_again(run, name, team):
    listed = run("get", "lq", "-n", name, "-o", "yaml").stdout
    assert run("apply", "-f", "-", input=listed).stdout == f"localqueue/{name}/team unchanged\n"
    assert cells(run("get", "cq", name)) == [
        ["NAME", "STRATEGY", "FLAVORS", "MIGRATION", "PENDING", "ADMITTED"],
        [name, "BestEffortFIFO", name, "-", "0", "0"],
    ]


def test_submit_get_and_finish(run, stack, name, team):
    submit = ("submit", "-n", name, "--queue", "team", "--request", "cpu=2", "--count", 2)
    assert run(*submit, "--name", "first", "--priority", 5).stdout == f"workload/{name}/first submitted\n"
    generated = run(*submit, "--label", "kind=generated", "-o", "name").stdout.strip()
    assert stack.http.get("/v1/settled?timeout=30").json()["settled"]
    assert [row[:5] for row in cells(run("get", "workloads", "-n", name))] == [
        ["NAME", "QUEUE", "PRIORITY", "STATE", "FLAVORS"],
        ["first", "team", "5", "Admitted", name],
        [generated, "team", "0", "Pending", "-"],
    ]

    finished = run("finish", "unknown", "first", "-n", name, "--outcome", "failed")
    assert "unknown" in one_line_error(finished)
    assert finished.stdout == f"workload/{name}/first finished\n"
    assert json.loads(run("get", "wl", "first", "-n", name, "-o", "json").stdout)["outcome"] == "Failed"
    assert stack.http.get("/v1/settled?timeout=30").json()["settled"]
    assert cells(run("get", "wl", "-A", "-l", "kind=generated", "--state", "Admitted"))[1][:2] == [name, generated]


def test_a_long_list_is_read_to_its_end(run, stack, name, team):
    for numbers in (range(1000), range(1000, 1003)):
        items = [{"namespace": name, "name": f"w{n}", "queue": "team", "requests": {"cpu": 5}} for n in numbers]
        stack.http.post("/v1/workloads/batch", json={"items": items}).raise_for_status()
    assert len(set(run("get", "workloads", "-n", name, "-o", "name").stdout.split())) == 1003


def test_refusals_are_one_harmless_line(run, stack):
    assert "\x1b" not in one_line_error(run("submit", "-q", "\x1b[2J[red]", "-r", "cpu=1"))
    wrong = queueing("get", "workloads", environment={"QUEUEING_URL": stack.url, "QUEUEING_TOKEN": "wrong"})
    assert "token" in one_line_error(wrong)
