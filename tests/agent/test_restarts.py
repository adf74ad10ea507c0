"""Nothing is lost or run twice, whichever of the agent, a supervisor, the machine and the service goes away."""

import os
import random
import shutil
import signal
import time
from collections import Counter
from contextlib import closing

import pytest

from tests.support.agents import GPU, Lab, is_running, until
from tests.support.waiting import wait_until


@pytest.mark.parametrize("how", ["stop", "kill"])
def test_commands_outlive_their_agent_which_takes_them_up_again(lab, how):
    agent = lab.agent(gpus=2).start()
    script = "echo $$ $CUDA_VISIBLE_DEVICES >> {0}; echo before; " + until("{0}-go") + "; echo after; exit 5"
    for name in ("ends", "stays"):
        lab.run(name, script.format(name), requests={GPU: 1})
    (ending, freed), (_, kept) = (lab.wait_for_lines(name)[0].split() for name in ("ends", "stays"))

    getattr(agent, how)()
    (lab.shared / "ends-go").touch()
    wait_until(lambda: not is_running(ending))
    lab.run("next", "echo $CUDA_VISIBLE_DEVICES", requests={GPU: 1})
    agent.start()

    assert (lab.finished("ends")["exitCode"], lab.logs("ends")) == (5, "before\nafter\n")
    lab.finished("next")
    assert lab.logs("next").strip() == freed != kept
    assert lab.do("stays", "finish", outcome="Cancelled")["evictions"] == 0
    assert (lab.finished("stays")["exitCode"], lab.logs("stays")) == (143, "before\n")
    assert [len(lab.wait_for_lines(name)) for name in ("ends", "stays")] == [1, 1]


def test_under_random_kills_of_the_agent_each_of_500_commands_runs_exactly_once(lab):
    agent, seed = lab.agent(cpu=8).start(), random.randrange(10**6)
    chance, names = random.Random(seed), [f"w{index}" for index in range(500)]
    script = "echo $QUEUEING_WORKLOAD >> ran; sleep 0.0$1; echo $QUEUEING_WORKLOAD"
    lab.batch(
        [
            lab.workload(name, command=["sh", "-c", script, "sh", chance.randrange(6)], workingDir=str(lab.shared))
            for name in names
        ]
    )

    for count in sorted(chance.sample(range(1, 490), 10)):
        lab.wait_for_lines("ran", count)
        time.sleep(chance.uniform(0, 0.02))
        agent.kill()
        agent.launch()
    wait_until(lambda: not lab.names(state=["Pending", "Admitted", "Evicting"], limit=1), timeout=120)

    assert Counter(lab.wait_for_lines("ran")) == Counter(names), f"seed {seed}"
    ended = Counter((each["outcome"], each["evictions"]) for each in lab.page(limit=1000)["items"])
    assert ended == {("Succeeded", 0): 500}, f"seed {seed}"
    assert all(lab.logs(name) == f"{name}\n" for name in names[::10])
    wait_until(lambda: agent.pods() == [])


def test_a_report_that_the_service_refuses_holds_up_no_other(lab):
    agent = lab.agent().start()
    for name, code in {"refused": 7, "other": 0}.items():
        lab.run(name, f"echo >> ran; {until('go')}; exit {code}")
    lab.wait_for_lines("ran", 2)
    agent.stop()
    (lab.shared / "go").touch()
    wait_until(lambda: not agent.supervisors())
    for result in (pod / "result" for pod in agent.pods()):
        result.write_text(result.read_text().replace('"exitCode": 7', '"exitCode": 700'))

    agent.start()

    assert lab.finished("other")["outcome"] == "Succeeded"
    assert f"The report on pod 0 of {lab.name}/refused (attempt 1) is refused" in agent.said()
    assert lab.get("refused")["state"] == "Admitted"


def test_a_pod_that_is_stopped_at_the_end_of_its_lease_says_so(lab):
    agent = lab.agent().start()
    lab.run("short", "echo $$ >> pids; exec sleep 300", leaseSeconds=3)
    (pid,) = lab.wait_for_lines("pids")
    agent.kill()
    wait_until(lambda: not is_running(pid))

    agent.start()

    lab.wait_for_lines("pids", 2)
    assert "its agent had no answer in time (its lease is 3 s)" in lab.http.get(f"{lab.path('short')}/events").text


def test_when_a_supervisor_is_killed_its_pod_is_killed_whole_and_fails(lab):
    agent = lab.agent().start()
    lab.run("orphan", "setsid sh -c 'echo $$ >> pids; exec sleep 300' & echo $$ >> pids; wait")
    pids = lab.wait_for_lines("pids", 2)

    os.kill(*agent.supervisors(), signal.SIGKILL)

    done = lab.finished("orphan")
    assert (done["outcome"], done["exitCode"]) == ("Failed", 137)
    assert "its supervisor died" in done["message"]
    assert not any(map(is_running, pids))


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["power cut", "shutdown"])
def test_after_a_restart_of_the_machine_its_commands_run_again(lab, number):
    agent = lab.agent().start()
    lab.run("again", "echo $$ >> tries; [ $QUEUEING_ATTEMPT = 2 ] || exec sleep 300")
    (pid,) = lab.wait_for_lines("tries")

    agent.kill()
    os.kill(*agent.supervisors(), number)
    wait_until(lambda: not (is_running(pid) or agent.supervisors()))
    agent.start()

    done = lab.finished("again")
    assert (done["outcome"], done["evictions"]) == ("Succeeded", 1)


def test_a_command_that_exits_with_0_when_its_machine_shuts_down_has_not_succeeded(lab):
    agent = lab.agent().start()
    lab.run("saves", f"trap 'exit 0' TERM; echo $$ >> tries; [ $QUEUEING_ATTEMPT = 2 ] || {until('never')}")
    (pid,), (supervisor,) = lab.wait_for_lines("tries"), agent.supervisors()

    # At a shutdown, all processes are stopped, sent SIGTERM and continued. The command may be the quicker.
    os.kill(supervisor, signal.SIGSTOP)
    os.kill(supervisor, signal.SIGTERM)
    os.kill(int(pid), signal.SIGTERM)
    wait_until(lambda: not is_running(pid))
    os.kill(supervisor, signal.SIGCONT)

    done = lab.finished("saves")
    assert (done["outcome"], done["evictions"], len(lab.wait_for_lines("tries"))) == ("Succeeded", 1, 2)


@pytest.mark.parametrize("lost", ["the folder", "the mark of the start"])
def test_an_attempt_does_not_start_again_when_the_disk_has_lost_its_start(lab, lost):
    agent = lab.agent().start()
    lab.run("once", "echo $QUEUEING_ATTEMPT $$ >> tries; [ $(wc -l < tries) = 2 ] || exec sleep 300")
    (first,) = lab.wait_for_lines("tries")
    wait_until(lambda: lab.get("once")["pods"][0]["state"] == "Running")

    agent.kill()
    (folder,) = agent.pods()
    if lost == "the folder":
        shutil.rmtree(folder)
    else:
        os.kill(*agent.supervisors(), signal.SIGKILL)
        wait_until(lambda: not agent.supervisors())
        (folder / "result").write_text("")
    agent.start()

    assert lab.finished("once")["evictions"] == 1
    assert [line.split()[0] for line in lab.wait_for_lines("tries")] == ["1", "2"]
    assert not is_running(first.split()[1])


def test_a_command_whose_folder_is_deleted_under_its_agent_does_not_run_twice(lab):
    agent = lab.agent().start()
    lab.run("once", f"echo $$ >> tries; {until('go')}")
    lab.wait_for_lines("tries")

    shutil.rmtree(*agent.pods())
    (lab.shared / "go").touch()

    assert lab.finished("once")["outcome"] == "Failed"
    assert len(lab.wait_for_lines("tries")) == 1


def test_a_pod_waits_while_its_folder_cannot_be_made_and_then_runs_once(lab):
    agent = lab.agent().start()
    (agent.folder / "pods").rmdir()

    lab.run("waits", "echo $QUEUEING_ATTEMPT >> tries")
    wait_until(lambda: "A pod cannot be started for now" in agent.said())
    (agent.folder / "pods").mkdir()

    assert lab.finished("waits")["outcome"] == "Succeeded"
    assert lab.wait_for_lines("tries") == ["1"]


def test_work_on_a_silent_machine_runs_elsewhere_once_its_pod_has_stopped(lab):
    first = lab.agent("a").start()
    script = "echo $$ >> tries; [ $QUEUEING_ATTEMPT = 1 ] || exec test ! -e /proc/$(head -1 tries); exec sleep 300"
    lab.run("moves", script, leaseSeconds=2)
    lab.wait_for_lines("tries")
    second = lab.agent("b").start()

    first.stop()

    done = lab.finished("moves")
    assert (done["outcome"], done["evictions"], done["pods"][0]["node"]) == ("Succeeded", 1, second.name)
    first.start()
    wait_until(lambda: first.pods() == [])
    assert len(lab.wait_for_lines("tries")) == 2


def test_a_gang_does_not_start_while_one_of_its_agents_is_away(lab):
    here, away = lab.agent("a", cpu=2).launch(), lab.agent("b", cpu=1).start()
    here.wait_ready()
    away.kill()

    lab.run("gang", "echo $QUEUEING_RANK >> ranks", count=2, requests={"cpu": "1"}, **spread(lab))
    lab.wait_for("gang", "Admitted")
    lab.run("later", "true")
    lab.finished("later")

    assert not (lab.shared / "ranks").exists()
    away.start()
    assert lab.finished("gang")["outcome"] == "Succeeded"
    assert sorted(lab.wait_for_lines("ranks", 2)) == ["0", "1"]


def spread(lab):
    term = {"labelSelector": {"matchLabels": {"app": "gang"}}, "topologyKey": "kubernetes.io/hostname"}
    return {
        "labels": {"app": "gang"},
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}},
    }


def test_through_an_outage_commands_run_on_limits_hold_and_results_arrive_late(new_stack, tmp_path):
    stack = new_stack()
    with closing(Lab(stack, tmp_path).open()) as lab:
        agent = lab.agent().start()
        lab.run("ends", f"echo $$ >> ends; {until('go')}; echo done")
        lab.run("stays", f"echo $$ >> stays; {until('later')}")
        lab.run("limited", "echo $$ >> limited; exec sleep 300", maximumExecutionTimeSeconds=2)
        (ending,), (staying,), (limited,) = map(lab.wait_for_lines, ("ends", "stays", "limited"))

        for part in (*stack.apis, *stack.workers):
            part.kill()
        (lab.shared / "go").touch()
        wait_until(lambda: not is_running(ending))
        wait_until(lambda: not is_running(limited) and "keeps trying" in agent.said())
        for part in (*stack.apis, *stack.workers):
            part.start()

        ended, stopped = lab.finished("ends"), lab.wait_for("limited", "Inactive")
        assert (ended["outcome"], lab.logs("ends")) == ("Succeeded", "done\n")
        assert ended["executionSeconds"] < stopped["executionSeconds"]
        assert stopped["reason"] == "MaximumExecutionTimeExceeded"
        assert is_running(staying)
        (lab.shared / "later").touch()
        assert lab.finished("stays")["evictions"] == 0
