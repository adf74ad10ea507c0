"""The `concurrent.futures` executor, on real agents."""

import base64
import os
import pickle
import subprocess
import sys
import threading
from concurrent import futures
from contextlib import closing

import pytest

from queueing.client import AgentExecutor, CallFailed, Client, Invalid, RemoteTraceback, TooLarge, Unauthenticated
from queueing.functions import sealing
from tests.end_to_end.docs.pages import blocks_of
from tests.support import remote_functions as remote
from tests.support.agents import OWN_ACCOUNT, Lab
from tests.support.commands import ROOT
from tests.support.waiting import wait_until


@pytest.fixture(scope="module")
def team(stack, tmp_path_factory):
    with closing(Lab(stack, tmp_path_factory.mktemp("agents")).open()) as lab:
        lab.agent(cpu=2).launch(OWN_ACCOUNT).wait_ready()
        lab.own_token = lab.token(lab.name, "submitter", namespaces=[lab.name])
        yield lab


@pytest.fixture
def client(team):
    with Client(team.stack.url, team.own_token) as client:
        yield client


def executor_of(client, lab, cpu=1, python=None, **fields):
    workload = {"queue": lab.name, "requests": {"cpu": cpu}, "workingDir": str(lab.shared), **fields}
    return AgentExecutor(client, workload, python=python)


def requests_of(client):
    seen = []
    client._http.event_hooks["request"].append(lambda request: seen.append(request.url.path.rpartition("/")[2]))
    return seen


def test_results_and_exceptions_come_back(client, team):
    with executor_of(client, team, env={"LEVEL": "3"}) as executor:
        value, node = executor.submit(int, "ff", base=16), executor.submit(os.getenv, "QUEUEING_NODE")
        level, failed = executor.submit(os.getenv, "LEVEL"), executor.submit(remote.divide, 1, 0)
        exited = executor.submit(sys.exit, 3)

    assert [each.result(0) for each in (value, node, level)] == [255, team.agents[0].name, "3"]
    assert exited.exception(0).code == 3
    error = failed.exception(0)
    assert (type(error), type(error.__cause__)) == (ZeroDivisionError, RemoteTraceback)
    assert "in divide\n    return a / b" in str(error.__cause__)
    assert [team.get(each.name)["outcome"] for each in (value, failed)] == ["Succeeded", "Failed"]
    with pytest.raises(RuntimeError, match="after shutdown"):
        executor.submit(int)


def test_closures_and_local_classes_travel_with_the_call(client, team):
    class Odd(Exception):
        pass

    def halve(number):
        if number % divisor:
            raise Odd(number)
        return number // divisor

    divisor = 2
    with executor_of(client, team) as executor:
        even, odd = executor.submit(lambda: halve(4)), executor.submit(halve, 3)

    assert (even.result(), type(odd.exception())) == (2, Odd)


def test_the_example_of_the_docs_runs(team):
    (script,) = (each.text for each in blocks_of("docs/how-to/python-functions.md") if each.language == "python")
    command = [sys.executable, "-c", script.replace('"default"', repr(team.name))]
    variables = os.environ | {"QUEUEING_URL": team.stack.url, "QUEUEING_TOKEN": team.own_token}

    ran = subprocess.run(command, env=variables, capture_output=True, text=True, timeout=60)

    assert (ran.stderr, ran.stdout.split()[0], ran.stdout.split()[-1]) == ("", "661650", "2598960")


def test_what_cannot_travel_fails_its_own_future_and_says_why(client, team):
    with executor_of(client, team) as executor:
        largest = executor.submit(len, os.urandom(39 << 10))
        large_result = executor.submit(remote.noisy, (4 << 20) - 100)
        errors = {
            (TooLarge, "may take 40 KiB"): executor.submit(len, os.urandom(41 << 10)),
            (TooLarge, "arguments take 5,"): executor.submit(len, bytes(5 << 20)),
            (TooLarge, "result takes 4,.* may take 4 MiB"): executor.submit(bytes, 4 << 20),
            (TypeError, "cannot pickle '_thread"): executor.submit(id, threading.Lock()),
            (TypeError, "cannot pickle '_thread.R"): executor.submit(threading.RLock),
            (pickle.PicklingError, "ValueError cannot be sent back"): executor.submit(remote.raise_with_a_lock),
            (CallFailed, "exception cannot be unpickled"): executor.submit(remote.raise_with_two_arguments),
            (CallFailed, "exited with 7.*no result"): executor.submit(os._exit, 7),
        }

    assert (largest.result(), large_result.result()) == (39 << 10, bytes((4 << 20) - 100))
    for (kind, words), future in errors.items():
        with pytest.raises(kind, match=words):
            future.result()


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"queue": "absent"}, "was refused: .*absent"),
        ({"python": "/no/python"}, "StartFailed.*/no/python"),
        ({"maximumExecutionTimeSeconds": 1}, "MaximumExecutionTimeExceeded"),
    ],
)
def test_a_workload_that_cannot_do_its_call_names_the_cause(client, team, options, words):
    with executor_of(client, team, **options) as executor, pytest.raises(CallFailed, match=words):
        executor.submit(remote.wait_for_file, "never").result(60)


def test_fields_that_the_executor_owns_are_refused(client, team):
    with pytest.raises(Invalid, match="Remove count"):
        executor_of(client, team, count=2)


def test_only_calls_that_have_not_started_are_cancelled(client, team):
    executor = executor_of(client, team, cpu=2)
    running = executor.submit(remote.wait_for_file, "go")
    first, outside, last = (executor.submit(os.mkdir, f"ran-{n}") for n in range(3))
    wait_until(lambda: running.running() and last.name in team.names())

    assert (running.cancel(), first.cancel(), first.cancel()) == (False, True, True)
    assert futures.wait([first], 30).done == {first}
    client.finish(outside.name, outcome="Cancelled")
    wait_until(outside.cancelled)
    executor.shutdown(wait=False, cancel_futures=True)
    assert last.cancelled() and running.running()
    (team.shared / "go").touch()
    executor.shutdown()

    assert running.result(0) == "go"
    assert [team.get(each.name)["outcome"] for each in (first, last)] == ["Cancelled"] * 2
    assert not list(team.shared.glob("ran-*"))


def test_map_keeps_the_order_and_a_chunk_is_one_workload(client, team):
    seen = requests_of(client)
    with executor_of(client, team) as executor:
        assert list(executor.map(pow, range(1000), [2] * 1000, chunksize=250)) == [n * n for n in range(1000)]

    assert seen.count("logs") == len(team.names(labelSelector=f"futures/executor={executor.id}")) == 4


def test_many_calls_are_submitted_and_cancelled_in_few_requests(client, team):
    seen = requests_of(client)
    with executor_of(client, team, cpu=50) as executor:
        results = executor.map(abs, range(300), timeout=0)
        selector = f"futures/executor={executor.id}"
        wait_until(lambda: len(team.names(labelSelector=selector, limit=1000)) == 300)
        with pytest.raises(TimeoutError):
            next(results)

    assert len(team.names(labelSelector=selector, state="Cancelled", limit=1000)) == 300
    assert seen.count("finish") == 1 and len(seen) < 60


def test_a_viewer_reads_neither_arguments_nor_results(client, team):
    with executor_of(client, team) as executor:
        calls = [executor.submit(str.lower, "SESAME" * 20), executor.submit(int, "sesame")]

    assert calls[0].result() == "sesame" * 20 and "sesame" in str(calls[1].exception())
    with Client(team.stack.url, team.token(f"{team.name}-viewer", "viewer")) as viewer:
        for call in calls:
            workload, log = (read(call.name, namespace=team.name) for read in (viewer.get_workload, viewer.logs))
            assert workload.pod_sets[0]["command"][1:] == ["-P", "-m", "queueing.functions"]
            assert "env" not in workload.pod_sets[0]
            (line,) = log.data.splitlines()
            assert b"sesame" not in base64.urlsafe_b64decode(line.split()[1])


def test_only_what_was_sealed_with_the_key_is_unsealed():
    key, other, data = os.urandom(32), os.urandom(32), os.urandom(7000)
    lines = sealing.seal(data, key)
    marker = lines[0].split()[0]
    forged = [marker + b" " + each.split()[1] + b"\n" for each in sealing.seal(data, other)]

    assert sealing.unseal(b"no newline".join([b"", *lines]), key) == data
    assert lines != sealing.seal(data, key)
    for wrong in ([], forged, lines[:-1], lines[::-1], [*lines, lines[0]], [lines[0].swapcase(), *lines[1:]]):
        assert sealing.unseal(b"".join(wrong), key) is None


def test_a_revoked_token_fails_the_futures(team):
    with Client(team.stack.url, team.token(f"{team.name}-brief", "submitter", namespaces=[team.name])) as client:
        future = executor_of(client, team, cpu=50).submit(int)
        wait_until(lambda: future.name in team.names(state="Pending"))
        team.http.delete(f"/v1/tokens/{team.name}-brief")

        assert isinstance(future.exception(60), Unauthenticated)


def test_ctrl_c_ends_every_call(team):
    script = f"""
import os, signal, time
from queueing.client import AgentExecutor, Client
client = Client({team.stack.url!r}, {team.own_token!r})
with AgentExecutor(client, {{"queue": {team.name!r}, "requests": {{"cpu": 2}}}}) as executor:
    first, second = (executor.submit(time.sleep, 600) for _ in range(2))
    print(first.name, flush=True)
    while not first.running():
        time.sleep(0.01)
    os.kill(os.getpid(), signal.SIGINT)
"""
    ran = subprocess.run([sys.executable, "-c", script], cwd=ROOT, capture_output=True, text=True, timeout=60)

    assert ran.stderr.endswith("KeyboardInterrupt\n")
    assert team.finished(ran.stdout.strip())["outcome"] == "Cancelled"


def test_calls_wait_for_a_full_queue_and_outlast_an_outage_and_a_lost_place_in_the_feed(new_stack, tmp_path):
    stack = new_stack()
    with closing(Lab(stack, tmp_path).open(maxPendingWorkloads=1)) as lab, Client(stack.url, stack.token) as client:
        lab.agent(cpu=1).launch(OWN_ACCOUNT).wait_ready()
        with executor_of(client, lab, namespace=lab.name) as executor:
            tracker = executor._tracker
            tracker.client = client.with_options(retry_seconds=0)
            calls = [executor.submit(remote.wait_for_file, "go")]
            wait_until(calls[0].running)
            stack.apis[0].kill()
            calls += [executor.submit(abs, -n) for n in range(3)]
            seen = requests_of(client)
            wait_until(lambda: "batch" in seen and "events" in seen)
            tracker._cursor = "999999999"
            (lab.shared / "go").touch()
            stack.apis[0].start()

        assert [each.result(0) for each in calls] == ["go", 0, 1, 2]
        assert [each["attempts"] for each in lab.page()["items"]] == [1] * 4
        assert calls[0].name in seen
