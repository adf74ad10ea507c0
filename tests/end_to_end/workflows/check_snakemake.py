"""`make test-workflows`: the real Snakemake, on two agents. The file's name keeps it out of `make test-system`."""

import os
import re
import shlex
import signal
import subprocess

import pytest

from queueing.client import Client
from tests.end_to_end.docs.pages import blocks_of
from tests.end_to_end.workflows.tools import check_types, install, lab_with_agents
from tests.support.agents import GPU, IS_ROOT, until
from tests.support.waiting import wait_until

SNAKEMAKE = "snakemake==9.27.2"
USUAL = ("--executor", "queueing", "--jobs", "200", "--seconds-between-status-checks", "1")


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    return install("snakemake", SNAKEMAKE, tmp_path_factory)


@pytest.fixture
def lab(stack, tmp_path):
    with lab_with_agents(stack, tmp_path) as lab:
        yield lab


@pytest.fixture
def snakemake(commands):
    started = []

    def start(lab, snakefile, *arguments, usual=USUAL, **variables):
        started.append(Run(commands, lab, snakefile, [*usual, *arguments], variables))
        return started[-1]

    yield start
    for run in started:
        run.process.kill()
        run.process.wait()


class Run:
    def __init__(self, commands, lab, snakefile, arguments, variables):
        (lab.shared / "Snakefile").write_text(snakefile)
        self._log = lab.folder / "snakemake.log"
        variables = {"QUEUEING_URL": lab.stack.url, "QUEUEING_TOKEN": lab.own_token, **variables}
        with self._log.open("w") as log:
            command = [commands / "snakemake", *arguments]
            self.process = subprocess.Popen(command, cwd=lab.shared, env=os.environ | variables, stdout=log, stderr=log)

    def said(self):
        return self._log.read_text()

    def ends_with(self, code):
        assert self.process.wait(300) == code, self.said()
        assert "Traceback" not in self.said()
        return self.said()


def by_rule(lab):
    return {each["labels"]["snakemake/rule"]: each for each in lab.page()["items"]}


def test_types(commands):
    check_types(commands, "snakemake")


def test_the_snakefile_of_the_docs_finishes(lab, snakemake):
    _, snakefile, command = (each.text for each in blocks_of("docs/how-to/snakemake.md"))

    snakemake(lab, snakefile, usual=shlex.split(command)[1:]).ends_with(0)

    assert (lab.shared / "summary.txt").read_text().split() == ["0", "1", "4", "9"]
    workloads = lab.page()["items"]
    assert [(each["outcome"], each["attempts"]) for each in workloads] == [("Succeeded", 1)] * 5
    assert by_rule(lab)["summary"]["requests"] == {"cpu": "1"}
    assert {each["pods"][0]["node"] for each in workloads} == {agent.name for agent in lab.agents}


def test_resources_and_variables_reach_the_job_and_viewers_see_no_secret(lab, snakemake):
    snakefile = f"""
envvars: "SECRET"
rule all:
    input: "big", "second"
rule big:
    output: "big"
    threads: 3
    resources: mem="2GB", gpu=1, runtime="2h", queueing_queue="{lab.name}", queueing_priority=-7,
        queueing_flavors="{lab.spot}"
    shell: 'echo "$SECRET {{config[password]}} $CUDA_VISIBLE_DEVICES" > {{output}}'
rule first:
    output: "first"
    group: "pair"
    resources: mem_mb=0, runtime=1, queueing_priority=-2
    shell: "touch {{output}}"
rule second:
    input: "first"
    output: "second"
    group: "pair"
    resources: mem_mb=0, runtime=2, queueing_priority=-3
    shell: "touch {{output}}"
"""
    secret = 'sesame\'s $(id) "x"'

    snakemake(lab, snakefile, "--config", "password=sesame2", SECRET=secret).ends_with(0)

    assert (lab.shared / "big").read_text() == f"{secret} sesame2 0\n"
    big, pair = by_rule(lab)["big"], by_rule(lab)["pair_first_second"]
    assert big["requests"] == {"cpu": "3", "memory": "2G", GPU: "1"}
    assert (big["queue"], big["priority"], big["maximumExecutionTimeSeconds"]) == (lab.name, -7, 7200)
    assert (big["allowedFlavors"], pair["requests"]) == ([lab.spot], {"cpu": "1"})
    assert (pair["queue"], pair["priority"], pair["maximumExecutionTimeSeconds"]) == ("default", -2, 180)
    with Client(lab.stack.url, lab.token(f"{lab.name}-viewer", "viewer")) as viewer:
        seen = viewer.get_workload(big["name"], namespace=lab.name), viewer.logs(big["name"], namespace=lab.name)
    assert "sesame" not in str(seen)


def test_a_job_needs_no_access_to_the_submitters_cache(lab, snakemake):
    snakefile = """
localrules: hide
rule job:
    input: "hidden"
    output: "job"
    shell: "touch {output}"
rule hide:
    output: "hidden"
    shell: "chmod 0 own-cache; touch {output}"
"""
    if not IS_ROOT:
        pytest.skip("Only root's Snakemake can still use a folder that is closed to the agents' commands")

    snakemake(lab, snakefile, XDG_CACHE_HOME=str(lab.shared / "own-cache")).ends_with(0)


def test_failures_show_their_cause_and_output_and_a_retry_is_a_new_workload(lab, snakemake):
    snakefile = """
rule all:
    input: "broken", "flaky", "refused"
rule broken:
    output: "broken"
    group: "alone"
    shell: "echo the answer is $((6 * 7)); exit 3"
rule flaky:
    output: "flaky"
    shell: "echo try $((3 + 4)); mkdir tried || touch {output}; test -e {output}"
rule refused:
    output: "refused"
    resources: queueing_queue="absent"
    shell: "touch {output}"
"""
    said = snakemake(lab, snakefile, "--keep-going", "--retries", "1").ends_with(1)

    assert "the answer is 42" in said and "try 7" in said
    assert f"queueing logs -n {lab.name} {by_rule(lab)['alone_broken']['name']}" in said
    assert re.search("refused-.* was refused: .*absent", said)
    flaky = lab.page(labelSelector="snakemake/rule=flaky")["items"]
    assert [each["outcome"] for each in flaky] == ["Failed", "Succeeded"]


@pytest.mark.parametrize(
    ("resources", "arguments", "variables", "words"),
    [
        ("queueing_qeue='a'", [], {}, "unknown resource queueing_qeue"),
        ("gpu='many'", [], {}, "gpu of rule a must be a number"),
        ("gpu=0", [], {"QUEUEING_TOKEN": "wrong"}, "token"),
        ("gpu=0", [], {"QUEUEING_NAMESPACE": "elsewhere"}, "elsewhere/a-"),
        ("gpu=0", ["--immediate-submit", "--notemp"], {}, "does not support --immediate-submit"),
    ],
)
def test_mistakes_are_named(lab, snakemake, resources, arguments, variables, words):
    snakefile = f"rule a:\n    output: 'a'\n    resources: {resources}\n    shell: 'touch a'\n"

    assert words in snakemake(lab, snakefile, *arguments, **variables).ends_with(1)
    assert lab.names() == []


def test_many_jobs_take_few_requests_and_ctrl_c_cancels_them(lab, snakemake):
    snakefile = """
import logging
logging.getLogger("httpx2").setLevel("INFO")
logging.getLogger("httpx2").addHandler(logging.FileHandler("requests"))
rule all:
    input: expand("out/{n}", n=range(80))
rule slow:
    output: "out/{n}"
    threads: 4
    shell: "echo >> started; sleep 600"
"""
    run = snakemake(lab, snakefile)
    lab.wait_for_lines("started")
    wait_until(lambda: len(lab.names()) == 80 and (lab.shared / "requests").read_text().count("/v1/events") > 3)

    run.process.send_signal(signal.SIGINT)

    assert "Cancelled 80 workloads" in run.ends_with(1)
    wait_until(lambda: len(lab.names(state="Cancelled")) == 80, 60)
    requests = re.findall(r"/v1/([\w/]+)", (lab.shared / "requests").read_text())
    assert [each for each in requests if each != "events"] == ["whoami", "workloads/batch", "workloads/finish"]


def test_a_workflow_outlasts_an_outage_and_each_job_runs_once(new_stack, tmp_path, snakemake):
    snakefile = f"""
localrules: gate
rule last:
    input: "running", "submitted"
    output: "last"
    shell: "echo last >> ran; touch {{output}}"
rule running:
    output: "running"
    shell: "echo running >> ran; {until("away")}; touch {{output}}"
rule gate:
    output: "gate"
    shell: "{until("away")}; touch {{output}}"
rule submitted:
    input: "gate"
    output: "submitted"
    shell: "echo submitted >> ran; touch {{output}}"
"""
    stack = new_stack()
    with lab_with_agents(stack, tmp_path) as lab:
        run = snakemake(lab, snakefile)
        lab.wait_for_lines("ran")
        stack.apis[0].kill()
        (lab.shared / "away").touch()
        wait_until(lambda: "Still trying" in run.said() and "/submitted-" in run.said(), 60)
        stack.apis[0].start()

        run.ends_with(0)
        assert lab.wait_for_lines("ran") == ["running", "submitted", "last"]
        assert len(lab.names()) == 3
