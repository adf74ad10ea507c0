import json
import os
import pty
import signal
from contextlib import suppress

import pytest

from tests.support.commands import one_line_error, spawned
from tests.support.waiting import wait_until

UNNAMED = '{"queue": "team", "requests": {"cpu": 9}}\n'
CLEAN = '{"name": "a", "queue": "team", "count": 10, "requests": {"cpu": 9}, "labels": {"v": "1.10"}}\n' + UNNAMED * 2
OBJECTS = [json.loads(line) for line in CLEAN.splitlines()]
SAVED = {
    "byte-order mark and CRLF": CLEAN.replace("\n", "\r\n").encode("utf-8-sig"),
    "UTF-16": CLEAN.encode("utf-16"),
    "CR": CLEAN.replace("\n", "\r"),
    "blank lines and comments": "\n# sweep\n" + CLEAN.replace("\n", "  \n\n").rstrip(),
    "files joined by cat": "".join(f"\ufeff{line}\n" for line in CLEAN.splitlines()),
    "numbers spelled otherwise": CLEAN.replace('"1.10"', "1.10").replace(": 10", ": 1e1").replace(": 9", ': "9000m"'),
    "indented objects": "".join(json.dumps(each, indent=2) for each in OBJECTS),
    "an array": json.dumps(OBJECTS),
    "YAML documents": CLEAN.replace("\n", "\n---\n"),
}


def test_a_file_as_people_save_it_gives_the_same_workloads(team):
    assert team("submit", "-f", "-", input=CLEAN).lines == ["3 submitted, 0 already there, 0 refused"]
    names = team("get", "wl", "-o", "name").lines
    for how, content in SAVED.items():
        assert team("submit", "-f", "-", "-o", "name", input=content).lines == names, how


def test_bad_lines_are_named_and_the_mended_file_repeats_nothing(team, tmp_path):
    file = tmp_path / "sweep.jsonl"
    faults = {
        1: (b'{"queue": "team", "requests": {"cpu": 9}', "not valid JSON"),
        3: (b'{"queue": "taem", "requests": {"cpu": 9}}', "taem"),
        4: (b'{"queue": "team", "requests": {"memory": "16GB"}}', "16Gi"),
        5: (b'{"queue": "caf\xe9", "requests": {"cpu": 9}}', "not valid UTF-8"),
        6: (b'{"queue": "team", "queue": "team"}', "duplicate"),
        7: (b'{"namespace": "other", "queue": "team", "requests": {"cpu": 9}}', "--namespace"),
        8: (b'"text"', "mapping"),
    }
    file.write_bytes(b"\n".join(faults.get(number, [UNNAMED.strip().encode()])[0] for number in range(1, 10)))

    result = team("submit", "-f", file)
    assert (result.returncode, result.stdout) == (1, "2 submitted, 0 already there, 7 refused\n")
    for line, (number, (_, cause)) in zip(result.stderr.splitlines(), faults.items(), strict=True):
        assert line.startswith(f"error: {file}, line {number}: ")
        assert cause in line
    file.write_text(UNNAMED * 3)
    assert team("submit", "-f", file).lines == ["1 submitted, 2 already there, 0 refused"]
    assert "--idempotency-key" in team("submit", "-f", file).stderr
    assert team("submit", "-f", file, "--idempotency-key", "again").lines == ["3 submitted, 0 already there, 0 refused"]
    assert team("submit", "-f", file.rename(tmp_path / "other.jsonl")).lines[0].startswith("3 submitted")


def test_lines_are_sent_as_they_come_and_an_interrupted_file_can_be_repeated(start, team, name):
    command = start("submit", "-f", "-", "-n", name)
    command.process.stdin.write(UNNAMED * 510)
    command.process.stdin.flush()
    wait_until(lambda: team("get", "lq", "team").cells[1][3] == "500")
    command.process.send_signal(signal.SIGINT)
    assert command.process.wait(60) == 130
    assert "Run the same command again" in command.output
    assert team("submit", "-f", "-", input=UNNAMED * 520).lines == ["20 submitted, 500 already there, 0 refused"]


def test_a_terminal_gets_a_progress_bar_and_errors_that_stay_text(team, name, tmp_path):
    (tmp_path / "w.jsonl").write_text(UNNAMED + '{"queue": "[/red]:smile:", "requests": {"cpu": 9}}\n')
    screen, terminal = pty.openpty()
    shown = b""
    environment = {**os.environ, "TERM": "xterm", "COLUMNS": "200"}
    with spawned(
        "submit", "-f", "w.jsonl", "-n", name, stdout=terminal, stderr=terminal, cwd=tmp_path, env=environment
    ):
        os.close(terminal)
        with suppress(OSError), open(screen, "rb", buffering=0) as stream:
            while part := stream.read(4096):
                shown += part
    assert b"100%" in shown
    assert b"'[/red]:smile:' is not a valid name" in shown


def test_manifests_are_submitted_with_their_warnings(team, name):
    job = (
        "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: job-, labels: {kueue.x-k8s.io/queue-name: team}}\n"
        "spec: {activeDeadlineSeconds: 5, template: {spec: {containers: [{resources: {requests: {cpu: 9}}}]}}}\n"
    )
    result = team("submit", "-f", "-", input=job)
    assert result.lines[0].startswith(f"workload/{name}/job-")
    assert "activeDeadlineSeconds" in result.stderr


@pytest.mark.parametrize(
    ("file", "expected"), [("/dev/null", "holds no workloads"), ("/dev/zero", "16 MiB"), ("/", "is a folder")]
)
def test_what_is_no_file_of_workloads_is_refused(run, file, expected):
    assert expected in one_line_error(run("submit", "-f", file))
