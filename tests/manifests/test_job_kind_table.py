"""The table of kinds, as a program that edits the objects in a cluster uses it."""

from functools import reduce
from operator import getitem
from pathlib import Path

import pytest

from queueing.manifests import read_documents
from queueing.manifests.job_kinds.table import JOB_KINDS
from tests.manifests.builders import job

SAMPLES = Path(__file__).parent / "samples"


def sample(name):
    return [each.value for each in read_documents((SAMPLES / f"{name}.yaml").read_bytes())]


@pytest.mark.parametrize("name", ["jobset", "rayjob", "pytorchjob", "appwrapper", "deployment", "statefulset"])
def test_a_pod_sets_path_leads_to_its_template(name):
    value = sample(name)[0]
    written = [each for each in JOB_KINDS[value["kind"]].pod_sets(value) if each.name != "submitter"]
    assert written
    for each in written:
        assert reduce(getitem, each.path, value)["spec"] == each.template["spec"]


def test_a_template_that_is_not_in_the_object_has_no_path():
    train_job, runtime = sample("trainjob")
    assert [each.path for each in JOB_KINDS["TrainJob"].pod_sets(train_job, lambda *_: runtime)] == [None, None]
    assert JOB_KINDS["RayJob"].pod_sets(sample("rayjob")[0])[-1].path is None


def test_a_job_is_in_the_table_too():
    kind = JOB_KINDS["Job"]
    (source,) = kind.pod_sets(job(parallelism=5, completions=2))
    assert (kind.group, kind.version, kind.plural, kind.suspend) == ("batch", "v1", "jobs", ("spec", "suspend"))
    assert (source.name, source.count, source.path) == ("main", 2, ("spec", "template"))


def holding(condition, status="True"):
    return {"conditions": [{"type": "Created", "status": "True"}, {"type": condition, "status": status}]}


@pytest.mark.parametrize(
    ("kind", "status", "outcome"),
    [
        ("Job", holding("Complete"), "Succeeded"),
        ("Job", holding("Failed", "False"), None),
        ("Job", {"conditions": "Complete"}, None),
        ("Job", None, None),
        ("JobSet", holding("Completed"), "Succeeded"),
        ("TrainJob", holding("Failed"), "Failed"),
        ("MPIJob", holding("Succeeded"), "Succeeded"),
        ("RayJob", {"jobDeploymentStatus": "Running", "jobStatus": "SUCCEEDED"}, None),
        ("RayJob", {"jobDeploymentStatus": "Complete", "jobStatus": "SUCCEEDED"}, "Succeeded"),
        ("RayJob", {"jobDeploymentStatus": "Complete", "jobStatus": "STOPPED"}, "Failed"),
        ("RayJob", {"jobDeploymentStatus": "ValidationFailed"}, "Failed"),
        ("RayCluster", {"state": "failed"}, None),
        ("AppWrapper", {"phase": "Failed"} | holding("ResourcesDeployed"), None),
        ("AppWrapper", {"phase": "Failed"}, "Failed"),
        ("Pod", {"phase": "Succeeded"}, "Succeeded"),
    ],
)
def test_a_status_says_whether_the_work_has_finished(kind, status, outcome):
    assert JOB_KINDS[kind].outcome({"status": status}) == outcome
