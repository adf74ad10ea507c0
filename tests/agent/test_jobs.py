"""Job manifests on a real agent, through the API and the commands."""

import json
import platform

import psycopg
import pytest

from queueing import schemas
from tests.support.commands import queueing
from tests.support.tenant import answer, problem

SECRET = "hunter2-of-alice"


def job(lab, name, secret=SECRET, annotations=None):
    container = {
        "command": ["sh", "-c"],
        "args": ['echo "$(KEY) $$(echo $URL) $PWD"'],
        "env": [{"name": "KEY", "value": secret}, {"name": "URL", "value": "db://$(KEY)"}],
        "workingDir": str(lab.shared),
    }
    metadata = {"name": name, "namespace": lab.name, "labels": {"kueue.x-k8s.io/queue-name": lab.name}}
    metadata["annotations"] = {"queueing/run": "agent"} if annotations is None else annotations
    spec = {"template": {"spec": {"containers": [container]}}}
    return {"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}


def test_a_job_runs_once_and_keeps_its_env_to_its_owner(lab):
    lab.agent().start()
    alice, bob = (lab.token(f"{lab.name}-{each}", "submitter", namespaces=[lab.name]) for each in ("alice", "bob"))

    def post(token, body, **query):
        return lab.http.post("/v1/workloads", json=body, params=query, headers={"Authorization": f"Bearer {token}"})

    def cli(*arguments, token=alice, **options):
        result = queueing(*arguments, environment={"QUEUEING_URL": lab.stack.url, "QUEUEING_TOKEN": token}, **options)
        assert result.returncode == 0, result.stderr
        return result

    tried = answer(post(alice, job(lab, "train"), dryRun=True), schemas.DryRun)
    assert (tried["wouldAdmit"], lab.names()) == (True, [])
    created = answer(post(alice, job(lab, "train")), schemas.Workload, 201)
    assert created["notice"] == tried["notice"] and created["notice"].startswith("Agents run")
    assert lab.finished("train")["outcome"] == "Succeeded"
    assert lab.logs("train") == f"{SECRET} db://{SECRET} {lab.shared}\n"

    assert post(alice, job(lab, "train")).status_code == post(alice, created).status_code == 200
    assert "already there" in cli("submit", "-f", "-", input=json.dumps([job(lab, "train")], indent=1)).stdout
    assert "already there" in cli("submit", "-f", "-", input=cli("get", "wl", "train", "-o", "yaml").stdout).stdout
    problem(post(alice, job(lab, "train", "another")), 409, "other content")
    problem(post(alice, job(lab, "train", annotations={})), 409, "other content")
    assert post(bob, job(lab, "train")).json() == post(bob, job(lab, "train", "a wrong guess")).json()
    seen = cli("get", "wl", "-o", "json", token=bob).stdout + json.dumps(lab.events())
    assert "$(KEY)" in seen and SECRET not in seen


def test_a_file_of_jobs_says_once_that_nothing_starts_them(lab):
    jobs = [job(lab, f"job-{number}", annotations={}) for number in range(3)]
    applied = lab.apply(jobs)
    (notice,) = applied["notices"]
    assert "nothing starts it" in notice and applied["warnings"] == []
    assert [each["notice"] for each in lab.batch(jobs)] == [notice] * 3
    assert "notice" not in lab.submit("short")
    for command in ("apply", "submit"):
        environment = {"QUEUEING_URL": lab.stack.url, "QUEUEING_TOKEN": lab.stack.token}
        assert queueing(command, "-f", "-", input=json.dumps(jobs), environment=environment).stderr == f"{notice}\n"


def test_a_program_that_cannot_start_is_named_without_the_values_of_env(lab):
    agent = lab.agent().start()
    (lab.shared / f"{SECRET}.sh").write_text("#!/bin/sh\n")
    causes = {
        "$(KEY)": "the program $(KEY): it was not found",
        "train --key $(KEY)": "the program train ...: it was not found; no shell splits it",
        "$(KEY).sh": "write ./$(KEY).sh",
        "./$(KEY).sh": "the program ./$(KEY).sh: Permission denied",
    }
    paths = ["/metrics", "/v1/events", "/v1/workloads", f"/v1/nodes/{agent.name}"]
    for number, (program, cause) in enumerate(causes.items()):
        manifest = job(lab, name := f"job-{number}")
        manifest["spec"]["template"]["spec"]["containers"][0] |= {"command": [program], "args": []}
        lab.apply([manifest])
        assert cause in lab.finished(name)["message"]
        paths += [lab.path(name) + each for each in ("", "/events", "/logs", "/explain")]

    viewer = {"Authorization": f"Bearer {lab.token(f'{lab.name}-viewer', 'viewer', namespaces=[lab.name])}"}
    seen = {path: lab.http.get(path, headers=viewer).raise_for_status().text for path in paths}
    seen |= {each.log: each.log.read_text() for each in (agent, *lab.stack.apis, *lab.stack.workers)}
    with psycopg.connect(lab.stack.database_url) as connection:
        for (view,) in connection.execute("SELECT viewname FROM pg_views WHERE schemaname = 'dashboard'").fetchall():
            seen[view] = str(connection.execute(f"SELECT * FROM dashboard.{view}").fetchall())
    assert [where for where, text in seen.items() if SECRET in text] == []


@pytest.mark.parametrize(("program", "named"), [(f"curl -u me:{SECRET}", "curl ..."), (f"KEY={SECRET}", "KEY=...")])
def test_a_command_line_in_place_of_a_program_is_not_repeated(lab, program, named):
    lab.agent().start()
    manifest = job(lab, "mistaken")
    manifest["spec"]["template"]["spec"]["containers"][0] |= {"command": [program], "args": []}
    lab.apply([manifest])

    message = lab.finished("mistaken")["message"]

    assert f"the program {named}: it was not found" in message and SECRET not in message


def test_a_job_can_select_the_system_and_the_architecture(lab):
    lab.agent("other", "--label", "kubernetes.io/arch=mips").start()
    native = lab.agent("native").start()
    architecture = {"x86_64": "amd64", "aarch64": "arm64"}.get(platform.machine(), platform.machine())
    selector, manifest = {"kubernetes.io/os": "linux", "kubernetes.io/arch": architecture}, job(lab, "picky")
    manifest["spec"]["template"]["spec"]["nodeSelector"] = selector

    lab.apply([manifest])

    assert lab.finished("picky")["pods"][0]["node"] == native.name
    assert lab.node(lab.agents[0])["metadata"]["labels"]["kubernetes.io/arch"] == "mips"
