"""Files as Kueue's users have them: work of many kinds, beside the objects that go with it."""

import json

import pytest
import yaml

from tests.manifests.test_job_kind_table import SAMPLES, sample


def text(file, name):
    """Objects without a namespace are shared by all tests, so they get this test's name."""
    written = (SAMPLES / f"{file}.yaml").read_text(encoding="utf-8")
    return written.replace("urgent", name).replace("{name: torch}", f"{{name: {name}}}")


def stored(team, workload):
    return json.loads(team("get", "wl", workload, "-o", "json").stdout)


@pytest.mark.parametrize("command", ["submit", "apply"])
def test_every_sample_is_taken_and_can_be_deleted(team, name, command):
    everything = "\n---\n".join(text(each.stem, name) for each in sorted(SAMPLES.iterdir()))
    assert team(command, "-f", "-", input=everything).lines
    listed = [line.rpartition("/")[2] for line in team("get", "wl", "-o", "name").lines]
    others = ["finetune", "notebook", "probe", "report", "resnet", "search", "solver", "stack", "store", "tune"]
    assert sorted(listed) == sorted([*others, "serve-0", "serve-1", "serve-2"])
    assert team(command, "-f", "-", input=everything).lines
    assert len(team("delete", "-f", "-", input=everything).lines) == 11


@pytest.mark.parametrize("as_lines", [False, True])
def test_a_job_is_submitted_and_its_companions_are_named(team, run, name, as_lines):
    written = text("job-with-companions", name)
    if as_lines:
        written = "\n".join(map(json.dumps, yaml.safe_load_all(written)))
    ran = team("submit", "-f", "-", input=written)
    assert ran.returncode == 0
    assert "Service report is skipped" in ran.stderr
    assert f"PriorityClass {name} counts for the work in this file" in ran.stderr
    assert (stored(team, "report")["priority"], stored(team, "report")["requests"]["cpu"]) == (700, "250m")
    assert run("get", "pc", name).returncode == 1


def test_applied_companions_complete_later_work_however_it_comes(team, stack, name):
    service, job, *companions = yaml.safe_load_all(text("job-with-companions", name))
    train_job, runtime = yaml.safe_load_all(text("trainjob", name))
    applied = team("apply", "-f", "-", input=json.dumps([service, *companions, runtime]))
    assert f"limitrange/{name}/defaults created" in applied.lines
    assert "Skipped, as needing no quota: Service report" in applied.stderr

    def called(value, called):
        return value | {"metadata": value["metadata"] | {"name": called, "namespace": name}}

    assert team("submit", "-f", "-", input=yaml.safe_dump_all([called(job, "a"), train_job])).lines
    assert team("apply", "-f", "-", input=json.dumps(called(job, "b"))).lines
    stack.http.post("/v1/workloads", json=called(job, "c")).raise_for_status()
    stack.http.post("/v1/workloads/batch", json={"items": [called(job, "d")]}).raise_for_status()
    found = [stored(team, each) for each in "abcd"]
    assert [(each["priority"], each["requests"]["cpu"]) for each in found] == [(700, "250m")] * 4
    assert stored(team, "finetune")["podSets"][1]["count"] == 4


def test_apply_and_diff_refuse_an_object_of_another_namespace(team):
    (pod,) = sample("pod")
    pod["metadata"]["namespace"] = "elsewhere"
    for command in ("apply", "diff"):
        ran = team(command, "-f", "-", input=json.dumps(pod))
        assert ran.returncode != 0
        assert "metadata.namespace is 'elsewhere', but the namespace" in ran.stderr
