"""Runs every line of "Coming from Slurm" in order, with a real agent, and checks what each did."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.agents import GPU, Lab
from tests.support.commands import ROOT
from tests.support.queues import local_queue

PAGE = (ROOT / "docs/how-to/from-slurm.md").read_text()
ROWS = [
    (slurm.replace("\\|", "|"), ours.replace("\\|", "|"))
    for slurm, ours in re.findall(r"^\| `([^`]+)`.*? \| `([^`]+)` \|$", PAGE, re.MULTILINE)
]


def after(*names, outcome="Succeeded", **more):
    return {"after": [{"name": name, "outcome": outcome, **more} for name in names]}


EXPECTED = {
    # A dict has fields of what was submitted, or of its first pod set.
    "sbatch -J first job.sh": {"name": "first", "command": ["./job.sh"]},
    "sbatch --wrap 'date | wc -l'": {"command": ["sh", "-c", "date | wc -l"]},
    "sbatch -p gpu --gres gpu:2 job.sh": {"queue": "gpu", "requests": {GPU: "2"}},
    "sbatch -c 4 --mem 256M job.sh": {"requests": {"cpu": "4", "memory": "256Mi"}},
    "sbatch -n 2 --wrap 'srun job.sh'": {"count": 2},
    "sbatch -t 1-12:00:00 job.sh": {"maximumExecutionTimeSeconds": 36 * 3600},
    "sbatch -w node1 job.sh": {"nodeName": "node1"},
    "sbatch -C spot job.sh": {"allowedFlavors": ["spot"]},
    "sbatch -D /tmp --export PATH,SEED=7 job.sh": {"workingDir": "/tmp"},
    "sbatch --nice=10 job.sh": {"priority": -10},
    "sbatch --comment paper job.sh": {"labels": {"comment": "paper"}},
    "sbatch --signal TERM@120 job.sh": {"gracePeriodSeconds": 120},
    "sbatch -J held --hold job.sh": {"state": "Inactive"},
    "sbatch -J sweep -a 0-3%2 job.sh": {"array": {"indexes": "0-3", "maxParallel": 2}},
    "sbatch -d afterok:sweep job.sh": after("sweep"),
    "sbatch -d afternotok:later job.sh": after("later", outcome="Failed"),
    "sbatch -d afterany:first:sweep job.sh": after("first", "sweep", outcome="Any"),
    "sbatch -J score -a 0-3 -d aftercorr:sweep job.sh": after("sweep", elementwise=True),
    "sbatch --requeue job.sh": {"retries": 2},
    # Text is a pattern for the command's output.
    "sbatch -J later --begin now+1hour job.sh": r"no sooner than .*\(in (59|60)m\)",
    "sbatch -J future -a 1,3,10-14:2 --begin 2099-01-31 job.sh": r"\(5 pending\)\n.*no sooner than 2099-01-31T00:00",
    "sbatch --test-only job.sh": r"would .*\(dry run\)",
    "sbatch --parsable job.sh": r"\Aworkload/\S+\n\Z",
    "sbatch --wait job.sh": "is Finished\n",
    "srun echo hello": "^hello$",
    "salloc -c 2 job.sh": "^ran $",
    "squeue": r"\A(?![\s\S]*Finished)[\s\S]*^later .*Pending",
    "squeue --me": r"\A(?![\s\S]*^adas )[\s\S]*^later ",
    "squeue -u ada": r"\ANAME.*\nadas .*\n\Z",
    "squeue -p gpu -t PD": r"^large +gpu .*Pending",
    "squeue -l -j later": r"RUNTIME.*\nlater ",
    "squeue -j sweep": r"\ANAME.*\nsweep +default +0-3%2 .*\n\Z",
    "squeue -r -j sweep": r"\ANAME.*\n(sweep-\d .*\n){4}\Z",
    "squeue --start -j later": "later is Pending",
    "squeue -p gpu -t PD --sort=-p": r"^\d+ +\S+ +large ",
    "tail -f slurm-first.out": "^ran $",
    "tail -f slurm-sweep_*.out": "\\Aran 0\nran 1\nran 2\nran 3\n",
    "scontrol show job first": r"^Outcome: +Succeeded",
    "scontrol requeue first": "first runs again",
    "scontrol requeue sweep": "runs 4 of its 4 elements again",
    "scontrol update node=node1 State=DRAIN Reason=disk": "node1 cordoned",
    "scontrol update node=node1 State=RESUME": "node1 uncordoned",
    "scontrol update partition=gpu State=DOWN": "gpu stopped",
    "scontrol update partition=gpu State=UP": "gpu resumed",
    "scontrol show reservations": "No maintenancewindows found|PHASE",
    "scancel score_3": "score-3 (cancelled|told to stop|had already finished)",
    "scancel score": r"array/\S+/score (cancelled|is being cancelled|had already finished)",
    "scancel -u ada": r"\Aworkload/\S+/adas cancelled\n\Z",
    "scancel -p gpu -t PD": "large cancelled",
    "sacct": r"RUNTIME.*EXIT.*\nfirst ",
    "sacct -s FAILED,CANCELLED": r"^held .*Finished:Cancelled",
    "sacct -j first --json": '"executionSeconds"',
    "sacct -j first --duplicates": r"attempt 1[\s\S]*Rerun",
    "sreport user top start=2025-01-01": r"^OWNER +FLAVOR +RESOURCE +HOURS",
    "seff first": r"^first +0 +node1 ",
    "sinfo": r"^gpu .*Active",
    "sinfo -l -p gpu": r"^Name: +gpu",
    "sinfo -N -l": r"^node1 +Ready",
    "scontrol show node node1": r"^Name: +node1",
    # A pair is a workload, and fields that it must have afterwards.
    "scontrol hold later": ("later", {"state": "Inactive"}),
    "scontrol release later": ("later", {"state": "Pending"}),
    "scontrol update job=later TimeLimit=2:00:00": ("later", {"maximumExecutionTimeSeconds": 7200}),
    "scontrol update job=later Partition=gpu": ("later", {"queue": "gpu"}),
    "scontrol update job=later CPUsPerTask=2 Priority=5": ("later", {"priority": 5, "requests": {"cpu": "2"}}),
    "scontrol update job=future Priority=5": ("future-14", {"priority": 5}),
    "scontrol update job=future ArrayTaskThrottle=2": {"array": {"indexes": "1,3,10-14:2", "maxParallel": 2}},
    "scancel held": ("held", {"outcome": "Cancelled"}),
}


@pytest.fixture
def cluster(stack, run, tmp_path, monkeypatch):
    """What the page starts from, with a workload of Ada's, and one that is too large to leave the line."""
    with closing(Lab(stack, tmp_path).open()) as lab:
        lab.apply([local_queue(name, lab.name, lab.name) for name in ("default", "gpu")])
        lab.agent(cpu=8, gpus=2).start()
        lab.submit("adas", owner="ada", active=False)
        lab.submit("large", cpu=1000, queue="gpu", owner="bob")
        (lab.shared / "job.sh").write_text('#!/bin/sh\necho "ran $QUEUEING_INDEX"\n')
        (lab.shared / "job.sh").chmod(0o755)
        monkeypatch.chdir(lab.shared)
        monkeypatch.setenv("QUEUEING_NAMESPACE", lab.name)
        monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
        yield lab


def test_every_line_is_checked():
    assert len(ROWS) == len(re.findall(r"^\| `", PAGE.partition("\n## ")[2], re.MULTILINE))
    assert sorted(slurm for slurm, _ in ROWS if not slurm.startswith("$")) == sorted(EXPECTED)


def test_every_line_does_what_its_slurm_command_does(cluster, run):
    # Nodes and flavors belong to no namespace, so this test's have names of their own.
    own_names = {"node1": cluster.agents[0].name, "spot": cluster.spot}

    def in_page_terms(text):
        for name, own in own_names.items():
            text = text.replace(own, name)
        return text

    def output_of(line):
        line = re.sub(r"\b(node1|spot)\b", lambda name: own_names[name[0]], line)
        if "$" in line or line.startswith("queueing run"):
            result = subprocess.run(["bash", "-c", line], capture_output=True, text=True, timeout=60)
        else:  # This saves the start of a process.
            result = run(*shlex.split(line)[1:])
        assert result.returncode == 0, (line, result)
        return in_page_terms(result.stdout + result.stderr)

    def fields_of(kind, name):
        item = json.loads(output_of(f"queueing get {kind} {name} -o json"))
        return item["podSets"][0] | item

    for slurm, ours in (row for row in ROWS if not row[0].startswith("$")):
        output, expected = output_of(ours), EXPECTED[slurm]
        if isinstance(expected, str):
            assert re.search(expected, output, re.MULTILINE), (ours, output)
            continue
        if isinstance(expected, dict):
            kind, _, name = output.split()[0].split("/")
        else:
            kind, (name, expected) = "workload", expected
        fields = fields_of(kind, name)
        assert {field: fields.get(field) for field in expected} == expected, ours

    variables = " ".join(ours for slurm, ours in ROWS if slurm.startswith("$"))
    cluster.run("variables", f"echo {variables}", array={"indexes": "7"})
    assert output_of("queueing logs variables -f").splitlines()[0] == "variables-7 7 0 1 node1 node1 1"

    assert run("cancel", "--all").returncode == 0
    failed = run("get", "workloads", "--state", "Failed", "-o", "wide")
    assert failed.lines == []
