"""Arrays, dependencies, retries and reruns at the command line."""

import json
import re
import shlex
import time
from datetime import UTC, datetime

import pytest

from queueing.cli.inputs.times import future_time
from tests.support.agents import until

WORK = ("-q", "team", "-r", "cpu=1")


@pytest.fixture
def local_zone(monkeypatch):
    def choose(zone):
        monkeypatch.setenv("TZ", zone)
        time.tzset()

    yield choose
    monkeypatch.undo()
    time.tzset()


def document(result):
    assert result.returncode == 0, result
    return json.loads(result.stdout)


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("2h", "2030-01-31T14:00"),
        ("+1h30m", "2030-01-31T13:30"),
        ("now+1hour", "2030-01-31T13:00"),
        ("now+120", "2030-01-31T12:02"),
        ("2 days", "2030-02-02T12:00"),
        ("now", "2030-01-31T12:00"),
        ("18:00", "2030-01-31T18:00"),
        ("9:30", "2030-02-01T09:30"),
        ("12:30+01:00", "2030-02-01T11:30"),
        ("tomorrow", "2030-02-01T00:00"),
        ("2030-03-01", "2030-03-01T00:00"),
        ("2030-03-01 18:00", "2030-03-01T18:00"),
        ("2030-03-01T18:00:00-05:00", "2030-03-01T23:00"),
    ],
)
def test_a_time_is_read_as_people_type_it(text, expected, local_zone):
    local_zone("UTC0")
    now = datetime(2030, 1, 31, 12, tzinfo=UTC)
    assert future_time(text, "--not-before", now) == datetime.fromisoformat(f"{expected}Z")


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("18:00", "2030-03-10T02:00"),
        ("9:30", "2030-03-10T16:30"),  # The clocks go forward that night.
        ("tomorrow", "2030-03-10T08:00"),
        ("2030-07-01T18:00", "2030-07-02T01:00"),
        ("18:00Z", "2030-03-10T18:00"),
        ("2030-07-01T18:00Z", "2030-07-01T18:00"),
    ],
)
def test_a_time_without_a_zone_is_local(text, expected, local_zone):
    local_zone("PST8PDT,M3.2.0,M11.1.0")
    now = datetime(2030, 3, 10, 1, tzinfo=UTC)
    assert future_time(text, "--not-before", now) == datetime.fromisoformat(f"{expected}Z")


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("submit --array 0-9%0 -- true", "how many run at once"),
        ("submit --array 9-0 -- true", "empty range"),
        ("submit --array 0-999999999 -- true", "more than 100,000"),
        ("submit --after a:ok -- true", "NAME:failed"),
        ("submit --after '' -- true", "should look like NAME"),
        ("submit --after workload/other/a -n ours -- true", "not in namespace ours"),
        ("submit --after-each a -- true", "is for an array"),
        ("submit --retry-backoff 1s -- true", "go with --retries"),
        ("submit --retries 1 --retry-on-exit-code x -- true", "should be a number"),
        *((f"submit --not-before {time!r} -- true", "should look like 2h") for time in ("", "20300131", "25:00")),
        ("submit --not-before 999999999d -- true", "should look like 2h"),
        ("run -r cpu=1 --array 0-9 -- true", "use `queueing submit --array`"),
        ("get wl --unfinished --state Failed", "not both"),
        ("finish a --exit-code 1", "goes with --attempt"),
    ],
)
def test_wrong_usage_exits_with_2(offline, line, expected):
    result = offline(*shlex.split(line))
    assert result.returncode == 2 and expected in result.stderr


def test_an_arrays_name_stands_where_a_workloads_does(team, name):
    assert team("submit", *WORK, "--name", "a", "--array", "0-4%2", "-o", "name").lines == [f"array/{name}/a"]
    assert team("wait", "a", "--for", "Admitted").lines == [f"array/{name}/a is Admitted (3 pending, 2 running)"]
    for words in (["arrays"], ["workload", "a"], ["arrays", "--unfinished"]):
        assert team("get", *words).cells[1][:-1] == ["a", "team", "0-4%2", "Admitted", "3", "2", "0", "0", "0", "0"]
    assert "a-2 is Pending" in team("explain", "a").stdout
    assert document(team("explain", "a", "-o", "json"))["blockers"][0]["reason"] == "MaxParallel"
    assert team("wait", "a", "--timeout", "0").returncode == 124
    assert team("wait", "a", "--for", "Evicting").returncode == 2
    assert "has no command" in team("logs", "a").stderr

    team("finish", "a-0", "--outcome", "Failed")
    assert team("stop", "a").lines == [f"array/{name}/a stopped (4 of its elements)"]
    assert team("wait", "a").returncode == 4
    assert team("resume", "a").lines == [f"array/{name}/a resumed"]
    assert team("cancel", "a").lines == [f"array/{name}/a cancelled (1 failed, 4 cancelled)"]
    assert team("cancel", "a").lines == [f"array/{name}/a had already finished as Failed"]
    assert (team("wait", "a").returncode, team("wait", "a", "--for", "Finished").returncode) == (4, 0)
    assert ["a-0", "Finished:Failed"] in [row[:2] for row in team("describe", "a").cells]
    assert "No element waits" in team("explain", "a").stdout

    assert team("rerun", "a").lines == [f"array/{name}/a runs 1 of its 5 elements again"]
    assert "add --cancelled" in team("rerun", "a").stderr
    assert team("rerun", "a", "--cancelled").lines == [f"array/{name}/a runs 4 of its 5 elements again"]
    team("finish", *(f"a-{index}" for index in range(5)))
    assert team("wait", "a").lines == [f"array/{name}/a is Finished (5 succeeded)"]
    assert team("delete", "workload", "a").lines == [f"array/{name}/a deleted"]
    for command in ("wait", "cancel", "rerun", "logs", "explain", "describe", "stop"):
        result = team(command, "a")
        assert result.returncode == 1 and "There is no workload" in result.stderr
        result = team(command, "array/a")
        assert result.returncode == 1 and "There is no array" in result.stderr


def test_cancelling_or_deleting_all_takes_arrays_whole(team, name, submit):
    submit("a", array={"indexes": "0-9"})
    submit("b")
    assert team("cancel", "--all").lines == [f"workload/{name}/b cancelled", f"array/{name}/a cancelled (10 cancelled)"]
    assert team("delete", "workloads", "--all").lines == [f"workload/{name}/b deleted", f"array/{name}/a deleted"]
    assert team("get", "arrays,workloads").lines == []


def test_force_ends_the_grace_periods_of_an_array(team, name, submit):
    submit("a", array={"indexes": "0-5"}, gracePeriodSeconds=600)
    assert team("cancel", "a").lines == [f"array/{name}/a is being cancelled (4 running, 2 cancelled)"]
    assert "will be deleted once" in team("delete", "array", "a").stdout
    assert team("delete", "array", "a", "--force").lines == [f"array/{name}/a deleted"]
    assert team("get", "arrays,workloads").lines == []


def test_a_description_shows_dependencies_retries_and_the_earliest_start(team, name):
    (first,) = team("submit", *WORK, "-o", "name").lines
    retries = ("--retries", 2, "--retry-backoff", "1m", "--retry-on-exit-code", "3,4")
    team("submit", *WORK, "--name", "b", "--after", f"{first}:failed", "--not-before", "2999-01-01", *retries)
    rows = team("describe", "b").cells
    assert [first.split("/")[-1], "Failed", "Waiting"] in rows
    assert ["Retries:", "0 of 2 used, after 60s, on exit code 3,4"] in rows
    assert any(row[0] == "Not before:" and row[1].startswith("2999-01-01T00:00:00Z") for row in rows)
    team("finish", first)
    result = team("wait", "b")
    assert result.returncode == 4 and "to fail, and that succeeded" in result.stderr


def test_waiting_outlasts_a_failure_that_is_retried(team, name, submit):
    submit("a", retries=1, retryBackoffSeconds=600)
    failed = team("finish", "a", "--outcome", "Failed", "--attempt", 1, "--exit-code", 3)
    assert failed.lines == [f"workload/{name}/a failed, and will be retried"]
    assert team("wait", "a", "--for", "Succeeded", "--timeout", "0.1").returncode == 124


def test_flags_apply_to_a_file_whose_many_dependencies_all_count(team, name, submit, tmp_path):
    submit("first")
    work, names = {"queue": "team", "requests": {"cpu": 9}}, [f"w{number}" for number in range(101)]
    lines = [*(work | {"name": each} for each in names), work | {"after": [{"name": each} for each in names]}]
    (file := tmp_path / "steps.jsonl").write_text("\n".join(map(json.dumps, lines)))
    flags = ("submit", "-f", file, "--after", "first:any", "--retries", 1, "-o", "name")

    last = team(*flags, "--not-before", "1h").lines[-1]
    assert "Dependencies (50 of 102; 0 are met):" in team("describe", last).lines
    assert document(team("get", last, "-o", "json"))["retries"] == 1
    assert team(*flags, "--not-before", "2h").returncode == 1
    assert len(team("get", "workloads", "-o", "name").lines) == 103


def test_a_file_is_tried_submitted_and_deleted_as_arrays(team, name, tmp_path):
    work = {"queue": "team", "requests": {"cpu": 1}}
    steps = [work | {"name": "a"}, work | {"name": "b", "after": [{"name": "a"}]}]
    (file := tmp_path / "steps.json").write_text(json.dumps(steps))
    tried = team("submit", "-f", file, "--array", "1-2", "--dry-run")
    assert f"array/{name}/b would wait (dry run)" in tried.lines and "waits for a" in tried.stdout
    assert team("submit", "-f", file, "--array", "1-2").lines == [f"array/{name}/{each} submitted" for each in "ab"]
    assert team("delete", "-f", file).lines == [f"array/{name}/{each} deleted" for each in "ab"]


def test_watching_an_array_prints_its_new_counts(team, name, submit, start):
    submit("a", array={"indexes": "0-1"})
    watch = start("get", "arrays", "--watch", "-n", name)
    watch.prints("Admitted")
    team("finish", "a-0", "a-1")
    watch.prints(r"Finished +0 +0 +0 +2")


def test_agents_run_a_pipeline_whose_failed_steps_are_run_again(lab, run):
    def submit(name, *flags, command):
        assert run("submit", "-q", lab.name, "--name", name, *flags, "--", *command).returncode == 0

    script = "echo $1/$QUEUEING_ATTEMPT; [ $1 = 0 ] || [ $QUEUEING_ATTEMPT = 3 ]"
    retries = ("--retries", 1, "--retry-backoff", 0)
    submit("sweep", "--array", "0-1", *retries, command=["sh", "-c", script, "sh", "$(QUEUEING_INDEX)"])
    submit("score", "--array", "0-1", "--after-each", "sweep", command=["printenv", "QUEUEING_INDEX"])
    submit("summary", "--after", "score", command=["echo", "$(QUEUEING_INDEX)"])
    assert [run("wait", each, "--for", "Succeeded").returncode for each in ("sweep", "score", "summary")] == [4] * 3
    assert run("logs", "sweep").lines == ["0/1", "1/2"]
    assert run("logs", "sweep", "--attempt", 2).lines == ["1/2"]
    assert run("logs", "sweep-1", "--attempt", 1).lines == ["1/1"]
    assert re.search(r"score-0:\n.*1 of the elements .* have not started", run("logs", "score").stderr)

    assert len(run("rerun", "sweep", "score", "summary", "--cancelled").lines) == 3
    assert run("logs", "score", "--follow").lines == ["0", "1"]
    assert run("logs", "summary", "--follow").lines == ["$(QUEUEING_INDEX)"]
    assert run("wait", "sweep", "score", "summary", "--for", "Succeeded").returncode == 0


def test_following_goes_on_into_a_retry(lab, run, start):
    script = f"echo try $QUEUEING_ATTEMPT; {until('go')}; [ $QUEUEING_ATTEMPT = 2 ]"
    lab.run("again", script, retries=1, retryBackoffSeconds=0)
    follower = start("logs", "again", "--follow")
    follower.prints("try 1")
    (lab.shared / "go").touch()
    follower.prints("try 2")
    assert follower.process.wait(60) == 0


def test_the_index_is_expanded_together_with_variables(lab, run):
    command = ["echo", "$(A)-$(QUEUEING_INDEX)", "$$(QUEUEING_INDEX)"]
    lab.submit("both", command=command, env={"A": "a"}, expandEnv=True, array={"indexes": "7"})
    assert run("logs", "both", "--follow").lines == ["a-7 $(QUEUEING_INDEX)"]


def test_an_array_has_the_events_of_its_elements_and_is_not_finished_by_hand(team):
    team("submit", *WORK, "--name", "a-0")
    team("delete", "workload", "a-0")
    team("submit", *WORK, "--name", "a-7")
    team("submit", *WORK, "--name", "a", "--array", "0-1")
    refused = team("finish", "a")
    assert refused.returncode == 1 and "is an array" in refused.stderr
    team("finish", "a-0", "a-1")
    told = [json.loads(line) for line in team("events", "a", "-o", "json").lines]
    assert sorted(each["name"] for each in told if each["type"] == "Submitted") == ["a-0", "a-1"]
    assert team("events", "array/a").cells[0][:2] == ["TIME", "NAME"]
    assert "no array" in team("events", "array/a-7").stderr
