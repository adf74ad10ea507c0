"""What a command finds when it starts, and what becomes of its workload when it ends."""

import json
import os
import pwd
import signal

import pytest

from queueing.manifests.workloads.commands import SET_BY_AGENTS
from tests.support.agents import GPU, IS_ROOT, is_running, until
from tests.support.waiting import wait_until


@pytest.fixture
def lab(busy_lab):
    return busy_lab


def variables(lab, name, **query):
    return dict(line.split("=", 1) for line in lab.logs(name, **query).splitlines())


def test_a_command_runs_in_its_folder_with_its_words_intact(lab):
    words = ["two words", "$HOME", "*", "", "é; `id`"]
    lab.submit(
        "words", command=["sh", "-c", 'pwd; printf "[%s]" "$@" >/dev/stderr', "sh", *words], workingDir=str(lab.shared)
    )

    done = lab.finished("words")

    assert (done["outcome"], done["exitCode"], done["message"]) == ("Succeeded", 0, None)
    assert lab.logs("words") == f"{lab.shared}\n" + "".join(f"[{each}]" for each in words)
    assert [(each["state"], each["exitCode"]) for each in done["pods"]] == [("Exited", 0)]


def test_a_command_gets_its_own_variables_and_none_of_the_agents(lab):
    lab.submit("env", command=["env"], env={"LEVEL": "a=b c", "PYTHONUNBUFFERED": ""})

    node = lab.finished("env")["pods"][0]["node"]
    found = variables(lab, "env")

    assert SET_BY_AGENTS - found.keys() == {"QUEUEING_INDEX"}  # Only an element of an array has one.
    assert found.keys().isdisjoint({"QUEUEING_TOKEN", "AGENTS_SECRET", "PET_NNODES"})
    assert lab.stack.token not in lab.logs("env")
    expected = {"LEVEL": "a=b c", "PYTHONUNBUFFERED": "", "CUDA_VISIBLE_DEVICES": "", "QUEUEING_NODE": node}
    expected |= {"QUEUEING_RANK": "0", "QUEUEING_WORLD_SIZE": "1", "QUEUEING_ATTEMPT": "1", "QUEUEING_FLAVOR": lab.spot}
    assert expected.items() <= found.items()
    assert json.loads(found["QUEUEING_ASSIGNMENT"])["podSets"]["main"]["nodes"] == {node: 1}


def test_a_command_can_read_its_hostfile_which_goes_with_it(lab):
    lab.run("hosts", 'echo "$QUEUEING_HOSTFILE"; cat "$QUEUEING_HOSTFILE"')

    node = lab.finished("hosts")["pods"][0]["node"]
    path, line = lab.logs("hosts").splitlines()

    assert line == f"{node} slots=1"
    wait_until(lambda: not os.path.exists(path))


def test_a_command_inherits_no_file_no_ignored_signal_and_no_right_of_root(lab):
    lab.run("plain", "id -u; id -G; grep SigIgn /proc/self/status; ls /proc/$$/fd; true")

    lab.finished("plain")
    user, groups, ignored, *files = lab.logs("plain").splitlines()

    assert int(user) == (pwd.getpwnam("nobody").pw_uid if IS_ROOT else os.geteuid())
    assert not (IS_ROOT and "0" in groups.split())
    assert [each for each in signal.valid_signals() if int(ignored.split()[1], 16) >> (each - 1) & 1] == []
    assert files == ["0", "1", "2"]


@pytest.mark.parametrize(
    ("fields", "code", "reason", "words"),
    [
        ({"command": ["sh", "-c", "exit 3"]}, 3, "Finished", "exited with 3"),
        ({"command": ["sh", "-c", "kill -SEGV $$"]}, 139, "Finished", "signal 11"),
        ({"command": ["no-such-program"]}, 127, "StartFailed", "the program no-such-program: it was not found"),
        ({"command": ["/etc/passwd"]}, 126, "StartFailed", "the program /etc/passwd: Permission denied"),
        ({"command": ["true"], "workingDir": "/no/such"}, 126, "StartFailed", "the folder /no/such: No such file"),
    ],
)
def test_a_failure_has_its_exit_code_and_says_why(lab, fields, code, reason, words):
    name = lab.submit(None, **fields)["name"]

    done = lab.finished(name)

    assert (done["outcome"], done["exitCode"], done["reason"]) == ("Failed", code, reason)
    assert words in done["message"]
    last = lab.http.get(f"{lab.path(name)}/events").json()["items"][-1]
    assert (last["type"], last["exitCode"], last["message"]) == ("Finished", code, done["message"])


@pytest.mark.parametrize(
    ("program", "content", "code", "words"),
    [
        ("./windows", b"#!/bin/sh\r\ntrue\r\n", 127, "its #! line ends as on Windows"),
        ("./stale", b"#! /no/such/python -u\n", 127, "its interpreter /no/such/python was not found"),
        ("./corrupt", b"#!/no\0such\x1b\n", 127, r"its interpreter /no\x00such\x1b was not found"),
        ("./bare", b"true\n", 126, "does not start with #!"),
        ("./marked", b"\xef\xbb\xbf#!/bin/sh\n", 126, "does not start with #!"),
        ("here", b"#!/bin/sh\n", 127, "it is not on the PATH; write ./here"),
        ("echo hello", None, 127, "it was not found; no shell splits it into words"),
    ],
)
def test_a_script_that_cannot_start_says_how_to_mend_it(lab, program, content, code, words):
    if content is not None:
        (lab.shared / program).write_bytes(content)
        (lab.shared / program).chmod(0o755)

    done = lab.finished(lab.submit(None, command=[program], workingDir=str(lab.shared))["name"])

    assert (done["reason"], done["exitCode"]) == ("StartFailed", code)
    assert words in done["message"]


@pytest.mark.skipif(not IS_ROOT, reason="Only root runs commands as another account")
def test_a_command_cannot_start_in_a_folder_that_only_root_can_reach(lab, tmp_path):
    (inner := tmp_path / "open").mkdir(mode=0o777)
    tmp_path.chmod(0o700)
    lab.submit("beyond", command=["ls"], workingDir=str(inner))

    assert "the account nobody cannot enter the folder" in lab.finished("beyond")["message"]


def test_no_two_live_pods_share_a_gpu(lab):
    script = f'echo "$QUEUEING_NODE $CUDA_VISIBLE_DEVICES" >> gpus; {until("gpus-done")}'
    for index, count in enumerate([1, 2, 1, 1]):
        lab.run(f"gpu-{index}", script, requests={GPU: count})

    held = [(node, gpu) for node, gpus in map(str.split, lab.wait_for_lines("gpus", 3)) for gpu in gpus.split(",")]

    assert sorted(held) == [(agent.name, gpu) for agent in lab.agents for gpu in "01"]
    assert lab.get("gpu-3")["state"] == "Pending"
    (lab.shared / "gpus-done").touch()
    assert {lab.finished(f"gpu-{index}")["outcome"] for index in range(4)} == {"Succeeded"}


def test_a_gpu_that_was_taken_by_force_is_handed_on_only_once_its_pod_is_gone(lab):
    placed = {"requests": {GPU: 2}, "nodeName": lab.agents[0].name}
    lab.run("forced", "trap '' TERM; echo $$ > forced; while :; do sleep 0.02; done", **placed)
    (pid,) = lab.wait_for_lines("forced")
    lab.run("heir", f"! [ -e /proc/{pid} ]", **placed)

    lab.do("forced", "finish", outcome="Cancelled", force=True)

    assert lab.finished("heir")["outcome"] == "Succeeded"


def test_nothing_outlives_its_pod(lab):
    daemon = "trap '' TERM; echo \\$\\$ >> daemons; while :; do sleep 0.02; done"
    script = f'(setsid env -i sh -c "{daemon}" >/dev/null 2>&1 &); {until("daemons")}'
    lab.run("daemon", script, gracePeriodSeconds=0)

    done = lab.finished("daemon")

    assert done["outcome"] == "Succeeded"
    assert not is_running(*lab.wait_for_lines("daemons"))


def test_a_cancelled_command_gets_sigterm_once_and_then_sigkill(lab):
    lab.run(
        "stubborn",
        "trap 'echo term' TERM; echo $$ > stubborn; while :; do sleep 0.02 & wait; done",
        gracePeriodSeconds=1,
    )
    (pid,) = lab.wait_for_lines("stubborn")

    assert lab.do("stubborn", "finish", outcome="Cancelled")["state"] == "Evicting"
    done = lab.finished("stubborn")

    assert (done["outcome"], done["exitCode"], done["executionSeconds"] >= 1) == ("Cancelled", 137, True)
    assert lab.logs("stubborn") == "term\n"
    assert not is_running(pid)


@pytest.mark.parametrize("grace", [30, 0])
def test_a_preemptor_starts_only_after_its_victim_which_then_runs_again(lab, grace):
    placed, order = {"cpu": 4, "nodeName": lab.agents[0].name}, f"order-{grace}"
    victim = f"trap 'exit 0' TERM; echo $$ >> {order}; [ $QUEUEING_ATTEMPT = 2 ] || while :; do sleep 0.02; done"
    lab.run(f"victim-{grace}", victim, gracePeriodSeconds=grace, **placed)
    (pid,) = lab.wait_for_lines(order)

    lab.run(f"urgent-{grace}", f"! [ -e /proc/{pid} ] && echo urgent >> {order}", priority=9, **placed)

    # An exit with 0 that SIGTERM has caused is no success.
    done = lab.finished(f"victim-{grace}")
    assert (done["outcome"], done["evictions"]) == ("Succeeded", 1)
    assert lab.wait_for_lines(order, 3)[1] == "urgent"


def test_a_command_is_stopped_at_its_time_limit(lab):
    lab.run("slow", "trap 'echo term; exit 1' TERM; while :; do sleep 0.02 & wait; done", maximumExecutionTimeSeconds=1)

    stopped = lab.wait_for("slow", "Inactive")

    assert (stopped["reason"], stopped["exitCode"]) == ("MaximumExecutionTimeExceeded", 1)
    assert lab.logs("slow") == "term\n"


def test_a_drained_node_hands_its_work_to_another(lab):
    lab.run("moved", f"echo $QUEUEING_NODE >> moved; echo try $QUEUEING_ATTEMPT; {until('moved-done')}")
    (first,) = lab.wait_for_lines("moved")

    lab.http.post(f"/v1/nodes/{first}/drain").raise_for_status()
    nodes = lab.wait_for_lines("moved", 2)
    (lab.shared / "moved-done").touch()
    lab.http.post(f"/v1/nodes/{first}/uncordon").raise_for_status()

    assert sorted(nodes) == [agent.name for agent in lab.agents]
    assert lab.finished("moved")["outcome"] == "Succeeded"
    assert (lab.logs("moved", attempt=1), lab.logs("moved")) == ("try 1\n", "try 2\n")


def test_a_running_command_is_ready(lab):
    lab.run("long", until("long-done"))

    wait_until(lambda: lab.get("long")["ready"])

    assert lab.get("long")["pods"][0]["state"] == "Running"
    (lab.shared / "long-done").touch()
    lab.finished("long")


def test_the_pods_of_a_gang_find_each_other(lab):
    pod_sets = [
        {"name": "lead", "requests": {"cpu": 1}, "env": {"ROLE": "lead"}},
        {"name": "workers", "count": 2, "requests": {"cpu": 3, GPU: 2}},
    ]
    body = {"namespace": lab.name, "queue": lab.name, "name": "gang", "podSets": pod_sets}
    lab.http.post("/v1/workloads", json=body | {"command": ["env"], "env": {"ROLE": "worker"}}).raise_for_status()

    done = lab.finished("gang")
    found = [variables(lab, "gang", pod=rank) for rank in range(3)]

    assert done["outcome"] == "Succeeded"
    names = ("QUEUEING_RANK", "PET_NODE_RANK", "QUEUEING_WORLD_SIZE", "PET_NNODES", "PET_NPROC_PER_NODE", "ROLE")
    assert [" ".join(each[name] for name in names) for each in found] == [
        "0 0 3 3 1 lead",
        "1 1 3 3 2 worker",
        "2 2 3 3 2 worker",
    ]
    assert [each["QUEUEING_NODE"] for each in found] == [each["node"] for each in done["pods"]]
    ((address, port),) = {(each["PET_MASTER_ADDR"], each["PET_MASTER_PORT"]) for each in found}
    assert (address, int(port) > 1024) == ("127.0.0.1", True)


def test_when_one_pod_fails_the_rest_are_stopped(lab):
    script = f"if [ $QUEUEING_RANK = 1 ]; then {until('peer')}; exit 7; fi; echo $$ > peer; exec sleep 300"
    lab.run("broken", script, count=2, cpu=3)

    done = lab.finished("broken")

    assert (done["outcome"], done["exitCode"], done["evictions"]) == ("Failed", 7, 0)
    assert done["message"].startswith("pod 1 exited with 7")
    assert [(each["state"], each["exitCode"]) for each in done["pods"]] == [("Stopped", 143), ("Exited", 7)]
    assert not is_running(*lab.wait_for_lines("peer"))


def enforces_limits(lab):
    if not lab.node(lab.agents[0])["status"]["agent"]["limitsEnforced"]:
        pytest.skip("This account cannot make control groups")


def test_a_command_that_outgrows_its_memory_is_reported_as_that(lab):
    enforces_limits(lab)
    lab.run("hungry", "exec tail /dev/zero", requests={"memory": "32Mi"})

    done = lab.finished("hungry")

    assert (done["outcome"], done["reason"], done["exitCode"]) == ("Failed", "OOMKilled", 137)
    assert "ran out of memory (it requested 32 MiB)" in done["message"]


def test_a_command_gets_no_more_cpu_than_it_requested(lab):
    enforces_limits(lab)
    lab.run("spinner", "timeout 1 sh -c 'while :; do :; done'; times", cpu="100m")

    seconds = lab.finished("spinner")["executionSeconds"]
    used = sum(float(each.partition("m")[2].rstrip("s")) for each in lab.logs("spinner").split())

    assert used <= 0.1 * seconds + 0.05
