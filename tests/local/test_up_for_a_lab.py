"""`queueing up` with TLS, on other addresses, and with an agent."""

import json
import pwd
import sys
from contextlib import closing, contextmanager
from types import SimpleNamespace

import httpx2
import psutil
import pytest

from queueing.client import Client
from queueing.local.account import server_account
from queueing.local.child import Child
from queueing.local.ports import free_port
from tests.support.agents import IS_ROOT, Lab, is_running, until
from tests.support.certificates import issue
from tests.support.commands import Up, one_line_error, queueing
from tests.support.waiting import wait_until

on_linux = pytest.mark.skipif(sys.platform != "linux", reason="The agent needs Linux")


@contextmanager
def lab_of(up, lab):
    """Points the lab at this run of `up`."""
    headers = {"Authorization": f"Bearer {up.variables['QUEUEING_TOKEN']}"}
    with httpx2.Client(base_url=up.variables["QUEUEING_URL"], headers=headers, timeout=60, trust_env=False) as lab.http:
        yield


@on_linux
def test_a_command_outlives_a_stop_and_a_kill_of_up_and_a_crash_of_its_agent(tmp_path):
    """The certificate names only a host that does not lead here."""
    folder, pair, port = tmp_path / "data", issue(tmp_path, "head", "DNS:head.example"), free_port()
    agent = Child("agent", folder)
    with closing(Lab(SimpleNamespace(http=None), tmp_path)) as lab:
        flags = [*pair.flags, "--port", port, "--agent", "--name", "head", "--namespace", lab.name]
        flags += ["--label", f"lab={lab.name}", "--resource", "cpu=3"]
        try:
            with Up(folder, *flags) as up, lab_of(up, lab):
                assert up.run("env", "--public").splitlines() == [
                    f"export QUEUEING_URL=https://head.example:{port}",
                    f"export QUEUEING_CA_FILE={pair.certificate}",
                ]
                findings = json.loads(queueing("doctor", "--data-dir", folder, "-o", "json").stdout)["findings"]
                assert [each for each in findings if each["status"] in ("failed", "skipped")] == []
                wait_until(lambda: "agent: No flavor's nodeLabels match" in up.output.read_text())
                assert ("agent: Commands run as" in up.output.read_text()) != IS_ROOT
                variables = psutil.Process(agent.pid).environ()
                assert [each for each in variables.values() if up.variables["QUEUEING_TOKEN"] in each] == []
                assert "QUEUEING_DATABASE_URL" not in variables
                with Client(variables["QUEUEING_URL"], variables["QUEUEING_TOKEN"]) as client:
                    assert (client.whoami().role, client.whoami().namespaces) == ("agent", [lab.name])
                lab.open().run("long", f"echo $$ >> starts; {until('go')}; echo done")
                (pid,) = lab.wait_for_lines("starts")
            assert "agent: Pods that run on until their lease ends: 1." in up.output.read_text()
            assert is_running(pid) and not agent.has_processes

            with Up(folder, *flags) as up:
                assert psutil.Process(agent.pid).environ()["QUEUEING_TOKEN"] == variables["QUEUEING_TOKEN"]
                crashed = agent.pid
                psutil.Process(crashed).kill()
                wait_until(lambda: agent.pid not in (None, crashed))
                up.run("token", "revoke", "up-head")
                up.process.kill()

            with Up(folder, *flags) as up, lab_of(up, lab):
                (lab.shared / "go").touch()
                assert (lab.finished("long")["exitCode"], lab.logs("long")) == (0, "done\n")
                assert lab.wait_for_lines("starts") == [pid]
                assert lab.http.get("/v1/nodes/head").json()["status"]["allocatable"]["cpu"] in (3, "3")
        finally:
            (lab.shared / "go").touch()
            for name in ("agent", "api", "worker-1", "redis", "postgres"):
                Child(name, folder).stop()


def test_beyond_loopback_it_warns_without_tls_and_runs_no_agent(tmp_path, database_url, redis):
    given = {"QUEUEING_DATABASE_URL": database_url, "QUEUEING_REDIS_URL": redis.url(7)}
    with Up(tmp_path / "data", "--host", "0.0.0.0", "--workers", 0, environment=given) as up:
        assert "tokens cross the network in clear" in up.output.read_text()
        assert "tokens cross the network in clear" in (up.folder / "logs/api.log").read_text()
        assert up.run("env", "--public").startswith("export QUEUEING_URL=http://")
        assert up.run("get", "nodes", "-o", "name") == ""


def test_env_says_when_it_does_not_know_the_ca(tmp_path, database_url, redis):
    pair = issue(tmp_path, "head", "DNS:localhost", ca=issue(tmp_path, "ca"))
    given = {"QUEUEING_DATABASE_URL": database_url, "QUEUEING_REDIS_URL": redis.url(7), **pair.variables}
    with Up(tmp_path / "data", "--workers", 0, environment=given) as up:
        shown = queueing("env", "--public", "--data-dir", up.folder)
    assert shown.stdout.startswith("export QUEUEING_URL=https://localhost:") and shown.stdout.count("\n") == 1
    assert "Also set QUEUEING_CA_FILE" in shown.stderr


@on_linux
def test_an_agents_mistake_stops_up_and_is_shown(tmp_path, database_url, redis):
    given = {"QUEUEING_DATABASE_URL": database_url, "QUEUEING_REDIS_URL": redis.url(7)}
    flags = ["--data-dir", tmp_path, "--port", 0, "--workers", 0, "--agent", "--resource", "memory=16GB"]

    result = queueing("up", *flags, environment=given)

    assert result.returncode == 1
    assert result.stderr.splitlines()[-1].startswith("error: agent did not start: --resource memory")
    assert not Child("api", tmp_path).has_processes


def test_mistaken_flags_start_nothing(tmp_path):
    assert "Add --agent" in queueing("up", "--data-dir", tmp_path, "--label", "a=b").stderr
    assert "Give --host an address" in one_line_error(queueing("up", "--data-dir", tmp_path, "--host", "a..b"))
    assert not list(tmp_path.glob("run/*"))


@pytest.mark.skipif(not IS_ROOT, reason="Only root has other accounts")
def test_commands_never_share_the_account_of_postgres(tmp_path):
    account = pwd.getpwuid(server_account().uid).pw_name
    result = queueing("up", "--data-dir", tmp_path, "--agent", "--namespace", f"default={account}")

    assert account != "nobody"
    assert f"Commands cannot run as {account}, since Postgres does" in one_line_error(result)
