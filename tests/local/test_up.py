import os
import signal
import socket
import stat
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from unittest.mock import DEFAULT, patch

import psycopg
import pytest

from queueing.client import Client, Unavailable
from queueing.local.child import Child
from queueing.local.folder import DataFolder
from queueing.local.parts import Api
from queueing.local.stack import login_url, running_stack
from tests.support.commands import ROOT, Up, one_line_error, queueing, spawned
from tests.support.servers import new_postgres, running
from tests.support.waiting import wait_until

CHILDREN = ("postgres", "redis", "api", "worker-1")


def admits(up, name):
    """Whether the service, which may be recovering, admits a workload to the quick start's queue."""
    try:
        with Client(up.variables["QUEUEING_URL"], up.variables["QUEUEING_TOKEN"]) as client:
            client.submit({"name": name, "queue": "team", "requests": {"cpu": 1}})
            return client.get_workload(name, wait_for="Admitted", timeout=5)["state"] == "Admitted"
    except Unavailable:
        return False


@pytest.fixture(scope="module")
def up(tmp_path_factory):
    with Up(tmp_path_factory.mktemp("up") / "my data") as running:
        running.run("apply", "-f", ROOT / "examples/quickstart.yaml")
        yield running


def test_env_gives_a_read_only_login_to_a_private_and_durable_database(up):
    plain = queueing("env", "--data-dir", up.folder).stdout
    assert [line.partition("=")[0] for line in plain.splitlines()] == [
        "export QUEUEING_URL",
        "export QUEUEING_TOKEN",
        "export QUEUEING_DASHBOARD_URL",
    ]
    for entry in (up.folder, *up.folder.iterdir()):
        assert stat.S_IMODE(entry.stat().st_mode) & 0o077 == 0, entry
    with psycopg.connect(up.variables["QUEUEING_DATABASE_URL"]) as owner:
        assert owner.execute("SHOW fsync").fetchone() == ("on",)
    with psycopg.connect(up.variables["QUEUEING_DASHBOARD_URL"]) as dashboard:
        assert dashboard.execute("SELECT current_user").fetchone() == ("queueing_dashboard",)
        with pytest.raises((psycopg.errors.InsufficientPrivilege, psycopg.errors.ReadOnlySqlTransaction)):
            dashboard.execute("CREATE TABLE scribble (n int)")


def test_the_workers_show_in_sql_and_say_why_work_waits(up):
    up.run("submit", "--queue", "team", "--name", "huge", "--request", "cpu=9999")
    with psycopg.connect(up.variables["QUEUEING_DASHBOARD_URL"], autocommit=True) as dashboard:
        query = """
            SELECT reason, (SELECT type FROM events WHERE name = 'huge'), (SELECT bool_and(alive) FROM workers)
            FROM pending_reasons WHERE name = 'huge'
        """
        wait_until(lambda: dashboard.execute(query).fetchall() == [("NeverFits", "Submitted", True)])
    up.run("delete", "workload", "huge")


def test_the_link_that_signs_in_stays_out_of_a_log(up):
    wait_until(lambda: "another shell" in up.output.read_text())
    assert "The web page" in up.output.read_text()
    assert up.variables["QUEUEING_TOKEN"] not in up.output.read_text()


def test_a_second_up_is_refused_and_harms_nothing(up):
    error = one_line_error(queueing("up", "--data-dir", up.folder, "--port", 0))
    assert f"Another `queueing up` (pid {up.process.pid})" in error
    assert "--data-dir" in error
    assert up.run("get", "localqueues", "-o", "name") == "localqueue/default/team\n"


def test_the_local_token_is_not_sent_to_another_url(up):
    elsewhere = {"QUEUEING_DATA_DIR": str(up.folder), "QUEUEING_URL": up.variables["QUEUEING_URL"] + "/other"}
    assert "QUEUEING_TOKEN is not" in one_line_error(queueing("get", "workloads", environment=elsewhere))


def test_every_child_that_dies_is_restarted(up):
    for name in CHILDREN:
        child = Child(name, up.folder)
        earlier = child.pid
        os.kill(earlier, signal.SIGKILL)
        wait_until(lambda child=child, earlier=earlier: child.pid not in (None, earlier), message=f"a new {name}")
        assert f"{name} was killed by signal 9; restarting it" in up.output.read_text()
    wait_until(lambda: admits(up, "after-the-crashes"), timeout=90)


def test_the_next_up_cleans_up_after_sigkill_and_keeps_data_and_addresses(tmp_path):
    folder = tmp_path / "data"
    children = [Child(name, folder) for name in CHILDREN]
    try:
        with Up(folder) as first:
            first.run("apply", "-f", ROOT / "examples/quickstart.yaml")
            assert admits(first, "kept")
            first.process.kill()
        assert all(child.has_processes for child in children)
        assert "No `queueing up` is running" in one_line_error(
            queueing("get", "workloads", environment={"QUEUEING_DATA_DIR": str(folder)})
        )

        # As from a shell that has evaluated `queueing env --server`.
        port = first.variables["QUEUEING_URL"].rpartition(":")[2]
        with Up(folder, "--port", port, "--workers", 0, environment=first.variables) as second:
            assert [child.name for child in children if not child.has_processes] == ["worker-1"]
            assert second.variables == first.variables
            assert "Admitted" in second.run("get", "workload", "kept")
            second.process.send_signal(signal.SIGINT)
            assert second.process.wait(60) == 0
        assert not any(child.has_processes for child in children)
    finally:
        for child in children:
            child.kill()


def test_up_uses_the_servers_and_token_that_it_is_given(tmp_path, empty_database_url, redis):
    given = {"QUEUEING_DATABASE_URL": empty_database_url, "QUEUEING_REDIS_URL": redis.url(7)}
    with Up(tmp_path / "data", environment={**given, "QUEUEING_ADMIN_TOKEN": "it's-my-own-$token-0123456789"}) as up:
        up.run("apply", "-f", ROOT / "examples/quickstart.yaml")
        assert admits(up, "first")
        assert up.variables.items() >= {**given, "QUEUEING_TOKEN": "it's-my-own-$token-0123456789"}.items()
    assert up.process.returncode == 0
    assert sorted(path.stem for path in (up.folder / "logs").iterdir()) == ["api", "worker-1"]


def test_up_creates_the_dashboard_login_on_anothers_postgres_but_changes_its_password_only_when_told(tmp_path, redis):
    def dashboard_url(name, **variables):
        given = {"QUEUEING_DATABASE_URL": postgres.url(), "QUEUEING_REDIS_URL": redis.url(7), **variables}
        with running_stack(DataFolder(tmp_path / name), 0, 0, given, reports.append) as stack:
            return stack.addresses.dashboard_url

    reports = []
    # Roles belong to a whole server, so this needs one on which the login does not exist yet.
    with running(new_postgres(tmp_path)) as postgres, patch.multiple(Api, launch=DEFAULT, wait_ready=DEFAULT):
        first = dashboard_url("first")

        assert dashboard_url("second") is None
        assert "QUEUEING_DASHBOARD_PASSWORD" in reports[0]
        assert dashboard_url("first") == first
        psycopg.connect(first).close()

        psycopg.connect(dashboard_url("second", QUEUEING_DASHBOARD_PASSWORD="told")).close()


def test_a_taken_port_is_named(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        error = one_line_error(queueing("up", "--data-dir", tmp_path, "--port", port))
    assert (
        error == f"error: Cannot listen on 127.0.0.1:{port}: address already in use. Choose another port with --port."
    )


def test_a_file_is_no_data_folder(tmp_path):
    (tmp_path / "file").touch()
    assert "Choose another --data-dir" in one_line_error(queueing("up", "--data-dir", tmp_path / "file"))


def without_redis(folder, mirror_port):
    """The environment of a machine that has no Redis, and must get it from a mirror."""
    return {
        "PATH": str(folder),
        "no_proxy": "*",
        "QUEUEING_CACHE_DIR": str(folder / "cache"),
        "QUEUEING_CONDA_CHANNEL": f"http://127.0.0.1:{mirror_port}/channel",
    }


def test_a_failed_download_gives_cause_and_remedy(tmp_path):
    class Refusing(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_error(403)

        do_HEAD = do_GET

    with HTTPServer(("127.0.0.1", 0), Refusing) as mirror:
        threading.Thread(target=mirror.serve_forever, daemon=True).start()
        environment = without_redis(tmp_path, mirror.server_port)
        result = queueing("up", "--data-dir", tmp_path / "data", "--port", 0, environment=environment)
        mirror.shutdown()
    assert result.returncode == 1
    announcement, error = result.stderr.splitlines()
    assert announcement.startswith("Installing redis-server")
    assert error.startswith("error: Could not download redis-server")
    assert "403" in error
    assert error.endswith("or set QUEUEING_REDIS_URL.")
    assert not list(tmp_path.glob("cache/*/.complete"))


def test_ctrl_c_during_a_download_stops_quietly(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as mirror:
        mirror.settimeout(60)
        with spawned(
            *("up", "--data-dir", tmp_path / "data", "--port", 0),
            env=without_redis(tmp_path, mirror.getsockname()[1]),
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as process:
            try:
                request, _ = mirror.accept()
            finally:
                os.killpg(process.pid, signal.SIGINT)
            with request:
                assert process.stderr.read().splitlines()[1:] == ["Stopped."]
    assert process.returncode == 0
    assert not list(tmp_path.glob("cache/*/.complete"))


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("postgresql://me:s%40@db:5/q?sslmode=require", "postgresql://viewer:p%2F@db:5/q?sslmode=require"),
        ("postgresql:///q?host=/run/pg&user=me&password=s", "postgresql://viewer:p%2F@/q?host=/run/pg"),
        ("postgres://me@[::1]", "postgresql://viewer:p%2F@[::1]/me"),
    ],
)
def test_the_dashboard_url_keeps_nothing_of_the_owners_login(url, expected):
    assert login_url(url, "viewer", "p/") == expected
