"""Traces as people have them, and those that are too large."""

import gzip
import json
from datetime import UTC, datetime

import pytest

from queueing.cli.inputs import simulate_files
from queueing.simulation.routing import Routing
from queueing.simulation.swf import read_swf
from tests.simulation.traces import lines, swf
from tests.support.quota_builders import job, queue

JSON_LINES = lines((0, 60, job("a", 4)), (0, 30, job("b", 4))).decode()
SWF = "; Computer: café\n" + swf(1, 60) + swf(2, 30)
SAVED = {
    "with a byte-order mark": ("trace", lambda text: text.encode("utf-8-sig")),
    "by PowerShell": ("trace", lambda text: text.encode("utf-16")),
    "in Latin-1": ("trace", lambda text: text.encode("latin-1")),
    "with comments": ("trace", lambda text: f"// exported\n\n# by hand\n{text}".encode()),
    "gzipped": ("trace.gz", lambda text: gzip.compress(text.encode("utf-16"))),
    "gzipped under a plain name": ("trace", lambda text: gzip.compress(text.encode())),
    "unpacked by a browser": ("trace.gz", str.encode),
}


@pytest.mark.parametrize("how", SAVED)
@pytest.mark.parametrize("text", [JSON_LINES, SWF], ids=["JSON Lines", "SWF"])
def test_however_it_was_saved_it_gives_the_same_result(simulate, text, how):
    name, save = SAVED[how]
    (result,) = simulate(save(text), name=name)["results"]
    assert (result["finished"], result["waits"]["maxSeconds"], result["makespanSeconds"]) == (2, 60, 90)


@pytest.mark.parametrize("bad", [b"{oops", b'{"submitTime": 1}', lines((0, -1, job("a"))), b"\xff"])
def test_a_bad_line_is_named(simulate, bad):
    assert "trace, line 2" in simulate(lines((0, 1, job("a"))) + b"\n" + bad)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b'[\n  {"submitTime": 0}\n]', "jq -c"),
        (b"when,how long\n0,60", "line 1: 'when,how long' begins no trace"),
        (gzip.compress(SWF.encode(), mtime=0)[:-9], "not a whole gzip file"),
        (b"; Version: 2.2\n1 0 60", "line 2: the Standard Workload Format has 18 numbers"),
        (swf(1, "0,5").encode(), "field 4: '0,5' is not a number"),
        ((swf(1, 2e8, status=2) + swf(1, 2e8, status=3)).encode(), "line 1: field 4: 4e+08 is too large"),
    ],
    ids=["an array", "a table", "half a download", "few fields", "a decimal comma", "long parts"],
)
def test_what_is_no_trace_is_refused_with_the_cause(simulate, content, cause):
    assert cause in simulate(content)


def read(*log):
    return read_swf(enumerate(log, 1), "log", Routing(["u{user}/q{queue}"]), "cpu")


def test_each_swf_field_is_read_from_its_place():
    (read_job,) = read("; UnixStartTime: 86400", "1 2 3 4.5 5 6 7 8 9 10 1 12 13 14 15 16 17 18").jobs
    submission = read_job.submission
    assert (read_job.name, read_job.run_seconds) == ("job-1", 4.5)
    assert read_job.submit_time == datetime(1970, 1, 2, 0, 0, 2, tzinfo=UTC)
    assert (submission.namespace, submission.queue, submission.pod_sets[0].count) == ("u12", "q15", 5)
    assert submission.terms.maximum_execution_time_seconds == 9
    assert submission.labels == {"user": "12", "group": "13", "queue": "15", "partition": "16"}


def test_what_an_swf_log_does_not_know_is_done_without_or_counted():
    trace = read(
        swf(1, 0, status=0),
        swf(2, 7, status=5, allocated=-1, requested=3),
        swf(3, 8, status=-1, limit=2**31 - 1),
        swf(4, -1, status=5),
        swf(5, -1),
        swf(6, 1, at=-1),
        swf(7, 1, allocated=-1, requested=-1),
    )
    assert [(each.run_seconds, each.submission.pod_sets[0].count) for each in trace.jobs] == [(0, 4), (7, 3), (8, 4)]
    assert {each.submission.terms.maximum_execution_time_seconds for each in trace.jobs} == {None}
    assert trace.skipped == dict.fromkeys(
        ["cancelled before it started", "no run time", "no submit time", "no processors"], 1
    )


def test_a_job_with_partial_executions_runs_once_with_or_without_a_line_for_the_whole():
    def parts(number, last):
        return swf(number, 10, at=5, status=2), swf(number, 20, at=-1, status=last)

    trace = read(swf(1, 31, at=5), *parts(1, 3), *parts(2, 4), *parts(3, 3), swf(3, 33, at=5))
    assert {each.name: each.run_seconds for each in trace.jobs} == {"job-1": 31, "job-2": 30, "job-3": 33}
    assert {each.submit_time.second for each in trace.jobs} == {5}
    assert trace.skipped == {"part of a job that has its own line": 4}


def test_the_limits_are_the_documented_ones():
    limits = simulate_files.MAX_WORKLOADS, simulate_files.MAX_LINES, simulate_files.MAX_CHARACTERS
    assert (*limits, simulate_files.MAX_LINE) == (1_000_000, 2_000_000, 2**30, 2**20)


@pytest.mark.parametrize(
    ("filling", "limit", "refusal"),
    [
        (b"x", "MAX_CHARACTERS", "line 2: longer than 1 MiB"),
        (b"\n", "MAX_LINES", "lines or 1 GiB"),
        (b" " * 1023 + b"\n", "MAX_CHARACTERS", "lines or 1 GiB"),
        (b"{}\n", "MAX_WORKLOADS", "more than 3,000 workloads"),
    ],
    ids=["one line", "lines", "size", "workloads"],
)
def test_a_gzip_bomb_is_refused_at_the_limit_before_any_line_is_parsed(simulate, monkeypatch, filling, limit, refusal):
    monkeypatch.setattr(simulate_files, limit, 3000)
    # Parsing would complain of its first line, and unpacking all 2 GiB of its end.
    bomb = gzip.compress(b"{oops\n") + gzip.compress(filling * (2**21 // len(filling))) * 1024 + b"no gzip"
    assert refusal in simulate(bomb, name="bomb.gz")


def test_a_trace_at_the_limits_is_replayed(simulate, monkeypatch):
    for limit, value in {"MAX_WORKLOADS": 2, "MAX_LINES": 3, "MAX_CHARACTERS": len(SWF)}.items():
        monkeypatch.setattr(simulate_files, limit, value)
    assert simulate(SWF.encode())["workloads"] == 2


@pytest.mark.parametrize("text", ["", "# to come\n", json.dumps(queue("q", 4)[0])])
def test_a_configuration_without_a_queue_is_refused_by_name(simulate, tmp_path, text):
    (other := tmp_path / "other.yaml").write_text(text)
    assert f"There is no ClusterQueue in {other}." in " ".join(simulate(b"", "--against", str(other)).split())
