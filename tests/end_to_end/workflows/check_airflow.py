"""`make test-workflows`: the real Airflow, on two agents. The file's name keeps it out of `make test-system`."""

import os
import shutil
import signal
from contextlib import closing
from pathlib import Path

import psutil
import pytest

from tests.end_to_end.docs.pages import blocks_of
from tests.end_to_end.workflows.airflow_site import Airflow
from tests.end_to_end.workflows.tools import check_types, install, lab_with_agents
from tests.support.agents import until
from tests.support.waiting import wait_until

AIRFLOW = "apache-airflow==3.3.2"
WAITS = f"echo >> started; echo the answer is $((6 * 7)); {until('go')}; printf done"
in_both_modes = pytest.mark.parametrize("mode", ["blocking", "deferred"])


@pytest.fixture(scope="module")
def commands(tmp_path_factory):
    return install("airflow", AIRFLOW, tmp_path_factory)


@pytest.fixture(scope="module")
def lab(stack, tmp_path_factory):
    with lab_with_agents(stack, tmp_path_factory.mktemp("agents")) as lab:
        yield lab


@pytest.fixture(scope="module")
def airflow(commands, lab, tmp_path_factory):
    setup, dag = (each.text for each in blocks_of("docs/how-to/airflow.md"))
    home = tmp_path_factory.mktemp("airflow")
    (home / "dags").mkdir()
    (home / "dags/training.py").write_text(dag)
    shutil.copy(Path(__file__).with_name("airflow_dags.py"), home / "dags")
    with closing(Airflow(commands, home, {"QUEUEING_URL": lab.stack.url, "QUEUEING_TOKEN": lab.own_token})) as airflow:
        airflow.shell("airflow db migrate; airflow dags reserialize")
        airflow.shell(setup.partition("\n")[2].replace('"default"', f'"{lab.name}"'))
        airflow.start()
        yield airflow


@pytest.fixture
def start(airflow, tmp_path):
    """Starts a run of a script. One that WAITS is returned once its first output is in the task's log."""

    def start(dag, script=WAITS):
        run = airflow.trigger(dag, script=script, folder=str(tmp_path))
        if script == WAITS:
            wait_until(lambda: "\nthe answer is 42\n" in run.log(), 120)
            run.wait_for_task("deferred" if dag.startswith("deferred") else "running")
        return run

    yield start
    (tmp_path / "go").touch()


def workloads_of(lab, run):
    return lab.page(labelSelector=f"airflow/run={run.id}")["items"]


def outcomes_of(lab, run):
    return [each["outcome"] for each in workloads_of(lab, run)]


def test_types(commands):
    check_types(commands, "airflow")


def test_airflow_knows_the_provider_and_tests_its_connection(airflow, lab):
    connection = {"connection_id": "other", "conn_type": "queueing", "host": lab.stack.url}

    right, wrong = (
        airflow.call("POST", "/connections/test", connection | {"password": each}) for each in (lab.own_token, "wrong")
    )

    assert (right["status"], wrong["status"]) == (True, False)
    assert "submitter" in right["message"] and "token" in wrong["message"]
    providers = airflow.call("GET", "/providers")["providers"]
    assert "airflow-provider-queueing" in [each["package_name"] for each in providers]


def test_the_dag_of_the_docs_finishes(airflow, lab):
    run = airflow.trigger("training")

    assert len(run.ends_as("success")) == 3
    assert outcomes_of(lab, run) == ["Succeeded"] * 3
    assert "/v1/workloads" not in run.log()
    for line in (f"preparing {run.id}", f"rate 0.1 on {lab.name}-", f"rate 0.01 on {lab.name}-"):
        assert run.log().count(f"\n{line}") == 1


@in_both_modes
def test_a_task_fails_with_its_command_and_a_retry_submits_again(start, lab, mode):
    run = start(f"{mode}_retried", "echo broken at $((6 * 7)); exit 3")

    run.ends_as("failed")
    assert [(each["exitCode"], each["priority"]) for each in workloads_of(lab, run)] == [(3, -3)] * 2
    assert (
        "has failed: the command exited with 3" in run.log() and "The output of pod 0 ends:\nbroken at 42" in run.log()
    )


def test_an_array_is_refused_before_anything_runs(airflow, lab):
    run = airflow.trigger("with_array")

    run.ends_as("failed")
    assert "Remove array" in run.log() and workloads_of(lab, run) == []


def test_an_exit_code_can_skip_the_task(start):
    start("blocking_once", "exit 99").ends_as("skipped")


@in_both_modes
def test_marking_a_task_failed_cancels_its_workload(start, lab, mode):
    run = start(f"{mode}_retried")

    run.mark("failed")

    wait_until(lambda: outcomes_of(lab, run) == ["Cancelled"], 60)


@in_both_modes
def test_clearing_a_task_cancels_its_workload_and_runs_it_anew(start, lab, mode, tmp_path):
    run = start(f"{mode}_retried")

    run.clear()

    wait_until(lambda: outcomes_of(lab, run) == ["Cancelled", None], 120)
    (tmp_path / "go").touch()
    run.ends_as("success")
    run.clear()
    wait_until(lambda: outcomes_of(lab, run) == ["Cancelled", "Succeeded", "Succeeded"], 120)
    run.ends_as("success")


@in_both_modes
def test_the_tasks_timeout_cancels_its_workload(start, lab, mode):
    run = start(f"{mode}_limited", "sleep 600")

    run.ends_as("failed")

    wait_until(lambda: outcomes_of(lab, run) == ["Cancelled"])


@in_both_modes
def test_a_task_waits_for_a_stopped_workload_and_shows_each_attempt_once(start, lab, mode, tmp_path):
    run = start(f"{mode}_once")
    name = workloads_of(lab, run)[0]["name"]

    lab.do(name, "deactivate")
    lab.wait_for(name, "Inactive")
    (tmp_path / "go").touch()
    lab.do(name, "activate")

    run.ends_as("success")
    assert run.log().count("\nthe answer is 42") == 2


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=["stopped", "killed"])
def test_the_next_try_reattaches_after_its_worker_is_gone(start, lab, tmp_path, number):
    run = start("blocking_retried")
    runner = psutil.Process(run.task()["pid"])

    os.kill(runner.ppid() if number == signal.SIGTERM else runner.pid, number)

    wait_until(lambda: "Reattaching" in run.log(), 120)
    (tmp_path / "go").touch()
    assert run.ends_as("success")[0]["try_number"] == 2
    (workload,) = workloads_of(lab, run)
    assert (tmp_path / "started").read_text() == "\n"
    assert run.result() == {"namespace": lab.name, "name": workload["name"]}
    assert "\ndone\n" in run.log()


def test_a_worker_that_stops_on_the_last_try_cancels_the_workload(start, lab):
    run = start("blocking_once")

    psutil.Process(run.task()["pid"]).parent().terminate()

    run.ends_as("failed")
    wait_until(lambda: outcomes_of(lab, run) == ["Cancelled"])


def test_tasks_outlast_an_outage_of_the_service(start, lab, tmp_path):
    runs = [start(f"{mode}_once") for mode in ("blocking", "deferred")]

    # Nothing else uses the stack meanwhile, since these tests run one after another.
    lab.stack.apis[0].kill()
    try:
        wait_until(lambda: all("Still trying" in run.log() for run in runs))
        (tmp_path / "go").touch()
    finally:
        lab.stack.apis[0].start()

    for run in runs:
        run.ends_as("success")
        assert (outcomes_of(lab, run), run.log().count("\nthe answer is 42\n")) == (["Succeeded"], 1)


def test_while_the_triggerer_is_away_a_workload_goes_on_unless_its_task_is_cleared(airflow, start, lab, tmp_path):
    kept, cleared = start("deferred_once"), start("deferred_retried")

    airflow.stop("triggerer")
    cleared.clear()
    wait_until(lambda: outcomes_of(lab, cleared) == ["Cancelled", None], 120)
    airflow.start("triggerer")
    (tmp_path / "go").touch()

    assert kept.ends_as("success")[0]["try_number"] == 1
    cleared.ends_as("success")
    assert outcomes_of(lab, kept) == ["Succeeded"]
