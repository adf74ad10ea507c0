"""What commands say before they reach a service."""

import socket
import subprocess
import sys

import pytest

from queueing.cli.output import Format, print_document, print_table
from queueing.client import Client, Invalid, Unreachable
from tests.support.commands import one_line_error, queueing


@pytest.mark.parametrize(
    ("module", "unwanted"),
    [("queueing.cli.main", {"httpx2", "yaml"}), ("queueing.client", {"typer"})],
)
def test_importing_loads_no_server_library(module, unwanted):
    script = f"import sys, {module}; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    assert module in loaded
    assert not {*unwanted, "sqlalchemy", "psycopg", "celery", "fastapi", "pydantic", "rattler"} & set(loaded)


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["get", "workloads"], "No `queueing up` is running"),
        (["apply", "-f", "/no/such.yaml"], "/no/such.yaml: No such file or directory."),
        (["apply", "-f", "/dev/zero"], "limit of 16 MiB"),
        (["migrate"], "QUEUEING_DATABASE_URL is not set"),
    ],
)
def test_a_mistake_gets_one_line(arguments, expected):
    assert expected in one_line_error(queueing(*arguments))


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["get", "[red]pods"], "'[red]pods' is not one of workloads"),
        (["get", "cq", "--state", "Pending"], "only filter a list of workloads"),
        (["submit", "-q", "team", "-r", "cpu"], "'cpu' should look like cpu=2"),
        (["submit", "-q", "team", "-r", "cpu=1,cpu=2"], "'cpu' is given twice"),
    ],
)
def test_wrong_usage_exits_with_2(arguments, expected):
    result = queueing(*arguments)
    assert result.returncode == 2
    assert expected in result.stderr


def test_a_folder_without_manifests_is_refused(tmp_path):
    (tmp_path / "._queues.yaml").write_bytes(b"\0")
    assert "has no .yaml, .yml or .json file" in one_line_error(queueing("apply", "-f", tmp_path))


def test_a_service_that_is_down_is_named():
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{silent.getsockname()[1]}"
        with Client(url, "token") as client:
            with pytest.raises(Unreachable, match=f"No answer from {url}"):
                client.get_workload("train")
            for name in ("", "..", "a/finish", "\udc80"):
                with pytest.raises(Invalid, match="not a valid name"):
                    client.get_workload(name)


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
