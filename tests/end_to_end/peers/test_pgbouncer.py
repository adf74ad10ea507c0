"""The service behind a real PgBouncer, set up as deploy/pgbouncer/pgbouncer.ini says."""

import asyncio
import os
import re
import socket
import subprocess
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import urlsplit

import psycopg
import pytest

from queueing import settings
from queueing.client import Client
from queueing.local.child import Program
from queueing.local.ports import free_port
from queueing.store.postgres import listener
from queueing.store.postgres.notifications import CHANNEL
from tests.support.commands import ROOT, one_line_error, queueing
from tests.support.servers import running


@pytest.fixture
def pooled(installed, database_url):
    """Starts PgBouncer in a pool mode, and gives the database's URL through it."""
    program, direct = installed("pgbouncer"), urlsplit(database_url)
    version = re.search(r"(\d+)\.(\d+)", subprocess.check_output([program, "--version"], text=True))

    def start(mode="transaction"):
        folder, port = Path(cleanup.enter_context(tempfile.TemporaryDirectory())), free_port()
        text = (ROOT / "deploy/pgbouncer/pgbouncer.ini").read_text()
        text = text.replace("queueing = ", "* = ").replace("=5432", f"={direct.port}").replace("= 6432", f"= {port}")
        text = text.replace("/etc/pgbouncer", str(folder)).replace("= transaction", f"= {mode}")
        if tuple(map(int, version.groups())) < (1, 22):
            text = re.sub("(?m)^max_prepared_statements.*", "", text)
        (folder / "pgbouncer.ini").write_text(f"{text}unix_socket_dir =\n")
        (folder / "userlist.txt").write_text(f'"{direct.username}" "{direct.password}"\n')
        folder.chmod(0o755)
        command = [program, *(["--user", "nobody"] * (os.geteuid() == 0)), folder / "pgbouncer.ini"]
        cleanup.enter_context(running(Program("pgbouncer", folder, command, {}, lambda: is_open(port))))
        return database_url.replace(f":{direct.port}/", f":{port}/")

    with ExitStack() as cleanup:
        yield start


def is_open(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def test_no_pooled_connection_is_sent_the_services_notifications(pooled, database_url, monkeypatch, caplog):
    url = pooled()
    monkeypatch.setattr(listener, "PROBE_SECONDS", 0.2, raising=False)

    async def listen_until_it_is_settled():
        heard = asyncio.Event()
        tasks = [asyncio.create_task(each) for each in (listener.listen(url, lambda _: heard.set()), heard.wait())]
        await asyncio.wait(tasks, timeout=30, return_when=asyncio.FIRST_COMPLETED)

    asyncio.run(listen_until_it_is_settled())

    with ExitStack() as held:
        # Each open transaction takes another of the pooler's connections. The driver keeps whatever they are sent.
        clients = [held.enter_context(psycopg.connect(url, prepare_threshold=None)) for _ in range(4)]
        channels = [row for each in clients for row in each.execute("SELECT pg_listening_channels()")]
    assert (CHANNEL,) not in channels
    assert settings.LISTEN_URL in caplog.text


def test_through_a_session_pooler_the_listener_hears(pooled, database_url):
    url = pooled("session")

    async def changes():
        heard = asyncio.Queue()
        listening = asyncio.create_task(listener.listen(url, lambda _: heard.put_nowait("change")))
        on_connecting = await heard.get()
        with psycopg.connect(database_url) as sender:
            sender.execute(f"NOTIFY {CHANNEL}")
        on_notification = await heard.get()
        listening.cancel()
        return [on_connecting, on_notification]

    assert asyncio.run(asyncio.wait_for(changes(), 30)) == ["change", "change"]


def test_the_service_works_and_a_restore_is_refused_only_while_it_runs(pooled, new_stack):
    url = pooled()
    stack, environment = new_stack(database_url=url), {settings.DATABASE_URL: url}
    with Client(stack.url, stack.token) as client:
        client.apply([("quickstart.yaml", (ROOT / "examples/quickstart.yaml").read_bytes())])
        # The driver prepares a statement at its sixth use, and drops all of them after a dry run's rollback.
        for number in range(8):
            workload = {"name": f"w{number}", "queue": "team", "requests": {"cpu": "100m"}}
            assert stack.http.post("/v1/workloads?dryRun=true", json=workload).is_success
            client.submit(workload)
        assert client.get_workload("w7", wait_for="Admitted")["state"] == "Admitted"

    for part in (*stack.apis, *stack.workers):
        assert "service is connected" in one_line_error(queueing("migrate", "--restored", environment=environment))
        part.stop()
    result = queueing("migrate", "--restored", environment=environment)

    assert result.returncode == 0, result.stderr
    assert "Old event cursors are now refused" in result.stdout
