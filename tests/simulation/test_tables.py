"""CSV, and SWF logs that were extended or saved as tables."""

import pytest

from tests.simulation.traces import lines, swf
from tests.support import quota_builders as build

LOG = swf(1, 60) + swf(2, 30)
NAMES = "job submit wait run procs cpu mem req_procs req_time req_mem status user group exe queue part prev think\n"
SAME = {
    "commas": "submit,runtime,cpus\n0,60,4\n0,30,4\n",
    "the names of JSON Lines": "submitTime,runSeconds,queue,count,cpu\n0,60,q,2,2\n0,30,q,8,500m\n",
    "counts named after their resource": "submit_time,duration,cpu_num,gpu_count,node_num\n0,60,4,0,1\n0,30,4,0,2\n",
    "a title and empty rows": "Jobs of May;;\n;;\nSubmit Time;Duration (min);Cores\n0;1;4\n;;\n0;0,5;4\n",
    "tabs and an empty first cell": "note\tsubmit\trun\tcpus\n\t0\t1m\t4\n\t0\t00:00:30\t4\n",
    "quoted cells": 'note,submit,run,cpus\n"a, ""b""\n\n# c",0,60,4\n#2,0,30,4\n',
    "a header in a comment": "# submit,run,cpus\n0,60,4\n# later\n0,30,4\n",
    "a start and an end": "submit,start,end,cpus\n"
    "2030-01-31 09:00,2030-01-31 10:00,2030-01-31 10:01,4\n"
    "2030-01-31T10:00+01:00,2030/01/31 11:00,2030/01/31 11:00:30,4",
    "memory, which has no quota": "submit,run,cpus,mem_gb\n0,60,4,1\n0,30,4,1\n",
    "SWF with more columns": LOG.replace("\n", " 7 gpu\n"),
    "SWF with a header row": "; Note: submit, start, end\n" + NAMES + LOG,
    "SWF with a header of long names": "Job Number  Submit Time  Wait Time  Run Time\n" + LOG,
    "SWF with numbered columns": " ".join(map(str, range(1, 19))) + "\n" + LOG,
    "SWF with commas": (NAMES + LOG).replace(" ", ","),
    "SWF with semicolons": LOG.replace(" ", ";"),
    "SWF joined from two files": NAMES + swf(1, 60) + NAMES + swf(2, 30),
}


def figures(report):
    (result,) = report["results"]
    return result["finished"], result["waits"]["maxSeconds"], result["makespanSeconds"]


@pytest.mark.parametrize("form", SAME)
def test_each_form_gives_the_same_result(simulate, form):
    assert figures(simulate(SAME[form].encode())) == (2, 60, 90)


@pytest.mark.parametrize(
    ("table", "cause", "remedy"),
    [
        (
            "submit,duration,runtime,cpus\n0,1,60,4",
            "line 1: the columns duration, runtime could each be the field run",
            ["--column", "run=runtime"],
        ),
        ("submit,walltime,cpus\n0,60,4", "could be the run time or the time limit", ["--column", "run=walltime"]),
        (
            "submit,run,limit,cpus\n0,60,2,4",
            "limit: '2' could be seconds, or minutes as in Slurm; say which, as in --column limit=limit:minutes",
            ["--column", "limit=limit:minutes"],
        ),
        ("submit,run,cpus,mem\n0,60,4,16", "could be bytes, MiB or GiB", ["--column", "memory=mem:GiB"]),
        ("submit,run,cpus\n01/02/2030 09:00,60,4", "--time-format", ["--time-format", "%d/%m/%Y %H:%M"]),
        ("submit,run,cpus\n1900000000000,60,4", "too large for seconds", ["--column", "submit=submit:ms"]),
        ("submit,run,cpus,nodes,count\n0,60,4,2,2", "could each be the number of pods", ["--column", "count="]),
        ("submit,run,cpus\n47514.375,60,4", "or a spreadsheet's days", ["--column", "submit=submit:seconds"]),
        ("Queued,run,cpus\n0,60,4", "no column gives the submit time", ["--column", "submit=queued"]),
    ],
)
def test_what_is_ambiguous_is_named_and_an_option_settles_it(simulate, table, cause, remedy):
    assert cause in " ".join(simulate(table.encode()).split())
    assert figures(simulate(table.encode(), *remedy)) == (1, 0, 60)


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("submit,run,cpus\n0,01:30,4", "line 2: run: '01:30' could end in minutes or in seconds"),
        ('submit,run,cpus\n0,1,4\n"0,1,4\n0,1,4', "line 3: not valid CSV"),
        ("submit,run,cpus\n0,1,5,4", "line 2: it has 4 cells"),
        ("submit;run;cpus\n0;1.500;4", "line 2: run: '1.500' could have decimals or thousands"),
        (swf(1, "1.500").replace(" ", ";"), "line 1: '1.500' could have decimals or thousands"),
        ("submit,run,cpus\n0,-5,4", "line 2: run: '-5' is not a duration"),
        ("submit,run,cpus\n0,1,4\n2030-01-31,1,4", "line 3: submit: the trace mixes seconds and dates"),
        ("submit,start,end,cpus\n0,9,5,4", "line 2: it ends at '5', before it starts"),
        ("submit,run,gpus\n0,1,4", "Skipped 1: asks for nothing that has quota"),
        (NAMES.replace("submit wait", "wait submit") + LOG, "line 1: 'submit' is column 3"),
        (swf("x", 60) + LOG, "line 1: field 1: 'x' is not a number"),
    ],
)
def test_a_bad_table_is_refused_with_the_line_and_the_cause(simulate, table, cause):
    assert cause in " ".join(simulate(table.encode()).split())


def test_a_qos_is_the_priority_class_of_its_name_if_there_is_one(simulate):
    urgent = {"apiVersion": "kueue.x-k8s.io/v1beta2", "kind": "WorkloadPriorityClass", "metadata": {"name": "urgent"}}
    table = b"JobID|QOS|Priority|Submit|Elapsed|NCPUS\n1|normal|4294901759|0|00:01:00|4\n2|urgent|1|0|00:00:30|4"
    report = simulate(table, "--by", "priority", manifests=[urgent | {"value": 9}, *build.queue("q", 4)])
    assert {each["name"]: each["maxSeconds"] for each in report["results"][0]["classes"]} == {"9": 0, "0": 30}


def test_the_earlier_name_of_the_queue_option_still_works(simulate):
    manifests = [*build.queue("q1", 4), build.local_queue("other", "q1")]
    assert figures(simulate(LOG.encode(), "--swf-queue", "q{queue}", manifests=manifests)) == (2, 60, 90)


@pytest.mark.parametrize(("run", "finished"), [(603, 1), (720, 1), (721, 0)])
@pytest.mark.parametrize("form", ["SWF", "CSV", "JSON Lines"])
def test_a_job_that_ran_a_little_past_its_limit_ends_at_the_limit(simulate, form, run, finished):
    trace = {
        "SWF": swf(1, run, limit=600).encode(),
        "CSV": f"submit,run,limit,cpus\n0,{run},10m,4".encode(),
        "JSON Lines": lines((0, run, build.job("a", limit=600))),
    }
    assert figures(simulate(trace[form])) == (finished, 0, 600)
