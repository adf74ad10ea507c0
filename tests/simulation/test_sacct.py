"""Both sample files are what sacct of Slurm 22.05 printed about the same jobs."""

from pathlib import Path

import pytest

from queueing.cli.inputs.simulate_files import read_catalog, read_trace
from queueing.model.errors import Invalid
from queueing.simulation.tables.jobs import TableOptions
from tests.support.commands import ROOT

ALLOCATIONS, WITH_STEPS = ROOT / "examples/sacct.txt", Path(__file__).with_name("sacct_with_steps.txt")
MIB = 2**20
HEADER = "JobID|Submit|Elapsed|Timelimit|State|AllocTRES"


def read(path, *queues):
    catalog = read_catalog([str(ROOT / "examples/slurm.yaml")], recursive=False)
    return read_trace(str(path), catalog, list(queues or ["gpus"]), TableOptions(), "cpu")


@pytest.fixture
def read_text(tmp_path):
    def read_text(*lines):
        (tmp_path / "log").write_text("\n".join(lines))
        return read(tmp_path / "log")

    return read_text


def pods(job):
    return [(each.count, each.requests) for each in job.submission.pod_sets]


def limit(job):
    return job.submission.terms.maximum_execution_time_seconds


def test_the_sample_has_the_fields_of_the_documented_command():
    fields = ALLOCATIONS.read_text().partition("\n")[0].replace("|", ",")
    assert f"--format {fields} " in (ROOT / "docs/how-to/simulate.md").read_text()


@pytest.mark.parametrize(("path", "steps"), [(ALLOCATIONS, {}), (WITH_STEPS, {"step of a job": 15})])
def test_each_run_of_a_job_is_one_workload(path, steps):
    trace = read(path)
    assert [(each.name, each.run_seconds, limit(each)) for each in trace.jobs] == [
        ("job-1", 60, 60),
        ("job-2", 3, 600),
        ("job-3", 4, 2 * 86400),
        ("job-5", 3, 300),
        ("job-7", 5, 300),
        ("job-8", 5, None),
        ("job-11", 0, None),
        ("job-12", 1, None),
        ("job-13", 95, 3600),
        *((f"job-4-{index}", 2, 300) for index in range(3)),
        ("job-7", 12, 300),
    ]
    assert pods(trace.jobs[2]) == [(2, {"cpu": 1500, "memory": 1500 * MIB, "nvidia.com/gpu": 1})]
    assert pods(trace.jobs[3]) == [(1, {"cpu": cpus * 1000, "memory": 2048 * MIB}) for cpus in (2, 4)]
    assert trace.skipped == {"never started": 2, **steps}
    assert trace.warnings == ["1 of the jobs had not ended, and run for as long as they had by then."]


def test_a_job_with_a_dependency_joins_its_queue_when_it_became_eligible():
    jobs = {each.name: each for each in read(ALLOCATIONS).jobs}
    assert (jobs["job-11"].submit_time - jobs["job-2"].submit_time).total_seconds() == 4


def test_every_job_of_the_sample_finishes(simulate):
    options = "-f", str(ROOT / "examples/slurm.yaml"), "-q", "{account}/{partition}", "-q", "partition=GPU_long:gpus"
    (result,) = simulate(ALLOCATIONS.read_bytes(), *options, "--by", "queue")["results"]
    assert {each["name"]: each["started"] for each in result["classes"]} == {"default/gpus": 1, "physics/batch": 12}
    assert (result["finished"], result["unfinished"]) == (13, [])


def test_slurms_names_are_made_valid():
    submission = read(ALLOCATIONS, "{account}/{partition}").jobs[2].submission
    assert (submission.namespace, submission.queue) == ("bio-lab", "gpu-long")
    assert submission.labels == {"account": "bio_lab", "partition": "GPU_long", "qos": "normal", "user": "root"}


@pytest.mark.parametrize(
    ("rule", "cause"),
    [
        ("{partiton}", "did you mean partition"),
        ("partition=batch", "write NAME, or LABEL=VALUE:NAME"),
        ("{cluster}", "goes by cluster, but the trace has no such column"),
        ("partition=batch:gpus", r"line 4: no --queue applies to this job \(.*partition=GPU_long"),
    ],
)
def test_a_rule_that_cannot_work_is_refused(rule, cause):
    with pytest.raises(Invalid, match=cause):
        read(ALLOCATIONS, rule)


def test_overlapping_exports_give_each_run_once_with_its_final_time(read_text):
    earlier = ALLOCATIONS.read_text()
    trace = read_text(earlier.replace("00:01:35|01:00:00|RUNNING", "00:09:00|01:00:00|COMPLETED"), earlier)
    assert len(trace.jobs) == 13 and trace.skipped["same job and times as another line"] == 14
    assert [each.run_seconds for each in trace.jobs if each.name == "job-13"] == [540]


@pytest.mark.parametrize(
    ("tres", "expected"),
    [
        ("cpu=4,mem=1.50G,node=1", [(1, {"cpu": 4000, "memory": 1536 * MIB})]),
        ("gres/gpu:a100=1,gres/gpu:v100=2,gres/gpumem=80G,node=1", [(1, {"nvidia.com/gpu": 3})]),
        ("gres/gpu=3,node=2", [(1, {"nvidia.com/gpu": 2}), (1, {"nvidia.com/gpu": 1})]),
        ("cpu=2048,node=3", [(3, {"cpu": 682_666})]),
    ],
)
def test_a_jobs_resources_are_shared_among_its_nodes(read_text, tres, expected):
    assert pods(read_text(HEADER, f"1|0|00:00:01|UNLIMITED|COMPLETED|{tres}").jobs[0]) == expected


@pytest.mark.parametrize(("written", "mebibytes"), [("100Mc", 400), ("100Mn", 100), ("100M", 50)])
def test_requested_memory_may_be_for_a_cpu_a_node_or_the_job(read_text, written, mebibytes):
    (job,) = read_text("JobID|Submit|Elapsed|NNodes|NCPUS|ReqMem", f"1|0|01:30|2|8|{written}").jobs
    assert (job.run_seconds, pods(job)) == (90, [(2, {"cpu": 4000, "memory": mebibytes * MIB})])


def test_a_job_that_timed_out_ends_at_its_limit_however_long_it_took_to_stop(read_text):
    (job,) = read_text(HEADER, "1|0|1-01:00:00|1-00:00:00|TIMEOUT|cpu=1").jobs
    assert job.run_seconds == limit(job) == 86400


@pytest.mark.parametrize(
    ("lines", "cause"),
    [
        (["JobID|Partition|AllocCPUS|State", "1|a|1|FAILED"], "add Submit to sacct's --format"),
        (["JobID     Submit", "--------- ------", "1         0"], "run that with --parsable2"),
        (["1|0|00:00:01|UNLIMITED|COMPLETED|cpu=1"], "run that without --noheader"),
        (["JobName|Submit|Elapsed|NCPUS|Comment", "a|b|0|1|1|c"], "line 2: .* any of JobName, Comment could hold"),
        ([HEADER, "1|0|00:00:01"], "line 2: it has 3 cells, and the header on line 1 has 6"),
        ([HEADER, "1|Ystday 12:00|00:00:01|||cpu=1"], "line 2: Submit: .* --time-format"),
    ],
)
def test_output_that_cannot_be_replayed_is_refused_with_the_remedy(read_text, lines, cause):
    with pytest.raises(Invalid, match=cause):
        read_text(*lines)
