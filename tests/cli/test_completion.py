import os
import subprocess
import sys
from pathlib import Path
from unittest.mock import patch


def complete(offline, monkeypatch, line):
    monkeypatch.setenv("_QUEUEING_COMPLETE", "complete_bash")
    monkeypatch.setenv("COMP_WORDS", f"queueing {line}")
    monkeypatch.setenv("COMP_CWORD", str(line.count(" ") + 1))
    ran = offline()
    assert ran.stderr == ""
    return ran.stdout.split()


def test_commands_kinds_and_names_are_completed(run, submit, name, monkeypatch):
    submit("train")
    expected = {
        "des": ["describe"],
        "get cl": ["clusterqueues", "clustertrainingruntimes"],
        f"get cq {name[:-1]}": [name],
        f"describe -n {name} wl/t": ["wl/train"],
        f"finish -n {name} ": ["train"],
        f"logs -n {name} -f t": ["train"],
        f"stop -n {name} lq ": ["team"],
        f"submit -n {name} --queue ": ["team"],
        "wait train --for Su": ["Succeeded"],
    }
    assert {line: complete(run, monkeypatch, line) for line in expected} == expected


def test_without_a_service_no_names_are_offered(offline, monkeypatch):
    assert complete(offline, monkeypatch, "get cq ") == []


def test_the_script_works_in_bash(offline):
    script = offline("completion", "bash").stdout
    script += '\nCOMP_WORDS=(queueing get loc); COMP_CWORD=2; _queueing_completion queueing; echo "${COMPREPLY[@]}"'
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    assert subprocess.check_output(["bash", "-c", script], env={**os.environ, "PATH": path}) == b"localqueues\n"


def test_names_come_from_the_only_namespace_of_the_token(run, submit, name, monkeypatch):
    submit("train")
    (secret,) = run("token", "create", name, "--role", "submitter", "-n", name).lines
    expected = {"finish ": ["train"], "get wl ": ["train"], "submit --queue ": ["team"], "finish -n default ": []}
    with patch.dict(os.environ, QUEUEING_TOKEN=secret):
        assert {line: complete(run, monkeypatch, line) for line in expected} == expected
    with patch.dict(os.environ, QUEUEING_TOKEN=f"{secret}-wrong"):
        assert complete(run, monkeypatch, "finish ") == []
