"""What commands say before they reach a service."""

import re
import shlex
import socket
import subprocess
import sys

import pytest

from queueing.cli.exits import Code
from queueing.cli.main import app
from queueing.cli.output.terminal import Format, print_document, print_table
from queueing.client import Client, Invalid, Unreachable
from tests.support.commands import ROOT, one_line_error, queueing

SERVER_LIBRARIES = {"sqlalchemy", "psycopg", "celery", "fastapi", "pydantic", "rattler"}
COMMANDS = [command.name or command.callback.__name__ for command in app.registered_commands]


@pytest.mark.parametrize(
    ("statement", "unwanted"),
    [
        ("from queueing.cli.main import *; exit_code_of(['--help'])", {"httpx2", "yaml", "rich", "msgspec"}),
        ("import queueing.client", {"typer"}),
    ],
)
def test_help_and_the_client_load_no_slow_library(statement, unwanted):
    script = f"import sys; {statement}; print(*sys.modules, file=sys.stderr)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stderr.split()
    assert "queueing" in loaded
    assert not (unwanted | SERVER_LIBRARIES) & set(loaded)


def test_every_command_has_help_and_is_documented_with_the_exit_codes(offline):
    page, overview = (ROOT / "docs/reference/cli.md").read_text(), offline().stdout
    for command in COMMANDS:
        assert offline(command, "--help").lines[0].startswith(f"Usage: queueing {command} ")
        assert f"\n  {command} " in overview
        assert re.search(rf"`{command}\b", page), command
    assert [code for code in Code if f"\n| {code.value} |" not in page] == []
    assert re.fullmatch(r"queueing \d\S+\n", offline("--version").stdout)


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("get workloads", "No `queueing up` is running"),
        ("apply -f /no/such.yaml", "/no/such.yaml: No such file or directory."),
        ("apply -f /dev/zero", "limit of 16 MiB"),
        ("delete -f ''", "file name is empty"),
    ],
)
def test_a_mistake_gets_one_line(offline, line, expected):
    assert expected in one_line_error(offline(*shlex.split(line)))


def test_a_missing_setting_is_named():
    assert "QUEUEING_DATABASE_URL is not set" in one_line_error(queueing("migrate"))


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("gte", "Did you mean 'get'"),
        ("get [red]pods", "'[red]pods' is not one of workloads"),
        ("get wl --\x1b[2J", "No such option"),
        ("get cq --state Pending", "only filter a list of workloads"),
        ("get wl train -A", "needs its --namespace"),
        ("get wl train -l a=b", "not both"),
        ("get cq/a/b", "should look like KIND/NAME"),
        ("get cq,lq --watch", "one kind at a time"),
        ("get pending", "either --queue or --cluster-queue"),
        ("get events", "`queueing events`"),
        ("submit", "Give --request"),
        ("submit -q team -r cpu", "'cpu' should look like cpu=2"),
        ("submit -q team -r cpu=1,cpu=2", "'cpu' is given twice"),
        ("submit -f sweep.jsonl --priority 3", "come from the file"),
        ("wait train --for Running", "not one of Pending"),
        ("wait train --timeout soon", "should look like 30s"),
        ("finish cq/research", "not one of workloads"),
        ("explain a b", "Name one workload"),
        ("stop train --drain", "--drain is for queues"),
        ("check train capacity Ready --retry-after 5s", "only with Retry"),
        ("delete train", "Say which kind"),
        ("delete workloads", "give names, --selector or --all"),
        ("delete workloads -l ' '", "It is empty"),
        ("delete wl train --all", "not both"),
    ],
)
def test_wrong_usage_exits_with_2(offline, line, expected):
    result = offline(*shlex.split(line))
    assert (result.returncode, result.stdout) == (2, "")
    assert expected in result.stderr.splitlines()[0]
    assert "\x1b" not in result.stderr


def test_a_folder_without_manifests_is_refused(offline, tmp_path):
    (tmp_path / "._queues.yaml").write_bytes(b"\0")
    assert "has no .yaml, .yml or .json file" in one_line_error(offline("apply", "-f", tmp_path))


def test_a_service_that_is_down_is_named_and_exits_with_3(offline, monkeypatch):
    monkeypatch.setitem(Client.__init__.__kwdefaults__, "retry_seconds", 0)
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        monkeypatch.setenv("QUEUEING_URL", url)
        monkeypatch.setenv("QUEUEING_TOKEN", "token")
        result = offline("get", "workloads")
        assert result.returncode == 3
        assert f"No answer from {url}" in result.stderr
        with Client(url, "token") as client:
            with pytest.raises(Unreachable):
                client.get_workload("train")
            for name in ("", "..", "a/finish", "\udc80"):
                with pytest.raises(Invalid, match="not a valid name"):
                    client.get_workload(name)


def test_refusals_are_one_harmless_line(run, monkeypatch):
    assert "\x1b" not in one_line_error(run("submit", "-q", "\x1b[2J[red]", "-r", "cpu=1"))
    with monkeypatch.context() as patch:
        patch.setenv("QUEUEING_TOKEN", "wrong")
        assert "token" in one_line_error(run("get", "workloads"))


@pytest.mark.parametrize(
    ("url", "token"), [("localhost:8080", "t"), ("http://localhost:port", "t"), ("http://localhost", "t\nX: y")]
)
def test_a_bad_url_or_token_is_refused(url, token):
    with pytest.raises(Invalid):
        Client(url, token)


def test_users_text_cannot_drive_the_terminal(capsys):
    text = "[bold]é\x1b[2J\n\x9b\u202e"
    print_table(["A", "B"], [[text, None]])
    assert capsys.readouterr().out.splitlines()[1] == r"[bold]é\x1b[2J\n\x9b\u202e   -"
    for form in (Format.JSON, Format.YAML):
        print_document({"text": text}, form)
        assert capsys.readouterr().out.replace("\n", "").isprintable()
