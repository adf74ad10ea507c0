"""docker-compose.yml without a Docker engine: its commands, variables and health checks run as local processes."""

import json
import os
import re
import shutil
import stat
import subprocess
import sys
import time
from contextlib import ExitStack
from pathlib import Path

import pytest
import yaml

from queueing.client import Client
from queueing.local import conda
from queueing.local.child import Program
from queueing.local.errors import CannotRun
from queueing.local.ports import free_port
from queueing.local.postgres import OWNER, Postgres
from queueing.store.operations.migrate import create_database
from tests.support.agents import IS_ROOT
from tests.support.certificates import issue
from tests.support.commands import ROOT, queueing
from tests.support.servers import running
from tests.support.waiting import wait_until

COMPOSE = ROOT / "docker-compose.yml"


def write_env(path):
    subprocess.run([sys.executable, ROOT / "deploy/write_env.py", path], check=True)
    return dict(line.split("=", 1) for line in path.read_text().splitlines())


def interpolated(text, variables):
    """Fills in the three forms of variable that the file uses."""

    def value(match):
        given, (operator, other) = variables.get(match[1], ""), match.group(2, 3)
        return variables[match[1]] if operator == "?" else (given or other) if operator == "-" else given and other

    return re.sub(r"\$\{(\w+):([?+-])([^}]*)\}", value, text)


def test_secrets_are_generated_once_and_kept_private(tmp_path):
    path = tmp_path / ".env"
    path.write_text("QUEUEING_PORT=9000\nQUEUEING_ADMIN_TOKEN=mine")
    first = write_env(path)
    assert first.items() >= {"QUEUEING_PORT": "9000", "QUEUEING_ADMIN_TOKEN": "mine"}.items()
    assert write_env(path) == first
    assert write_env(tmp_path / "other")["POSTGRES_PASSWORD"] != first["POSTGRES_PASSWORD"]
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_docker_compose_accepts_the_file_only_with_every_secret(tmp_path):
    try:
        program = (
            shutil.which("docker-compose") or conda.installed("docker-compose", 5, "install it") / "docker-compose"
        )
    except CannotRun as error:
        pytest.skip(error.detail)
    secrets = write_env(tmp_path / ".env")

    def config(variables):
        command = [program, "--file", COMPOSE, "--env-file", os.devnull, "config", "--format", "json"]
        return subprocess.run(command, env={"HOME": str(tmp_path), **variables}, capture_output=True, text=True)

    plain = json.loads(config(secrets).stdout)["services"]
    assert "agent" not in plain and not plain["api"]["environment"]["QUEUEING_TLS_CERT"]
    lab = {"COMPOSE_PROFILES": "agent", "QUEUEING_AGENT_TOKEN": "its-own", "QUEUEING_TLS_NAME": "head.example"}
    services = json.loads(config(secrets | lab | {"QUEUEING_TLS_CERT": "/c", "QUEUEING_TLS_KEY": "/k"}).stdout)[
        "services"
    ]
    agent, api = services["agent"], services["api"]
    assert (
        agent["environment"].items()
        >= {"QUEUEING_URL": "https://head.example:8080", "QUEUEING_TOKEN": "its-own"}.items()
    )
    assert [each for each in secrets.values() if each in json.dumps(agent)] == []
    assert [name for name, each in services.items() if each["networks"].keys() & agent["networks"]] == ["agent", "api"]
    assert agent["init"] and agent["volumes"][0]["target"] in agent["command"]
    mounted = {each["target"]: each["source"] for each in api["volumes"]}
    assert [mounted[api["environment"][f"QUEUEING_TLS_{each}"]] for each in ("CERT", "KEY")] == ["/c", "/k"]
    for missing in secrets:
        refused = config({**secrets, missing: ""})
        assert refused.returncode != 0
        assert missing in refused.stderr


def test_workers_can_be_scaled_and_only_the_api_and_grafana_are_published():
    services = yaml.safe_load(COMPOSE.read_text())["services"]
    assert [name for name, service in services.items() if "ports" in service] == ["api", "grafana"]
    assert "container_name" not in services["worker"]


@pytest.mark.parametrize(
    ("containers", "scales"),
    [
        ("", []),
        ("api-1 worker-1 worker-2 worker-10 worker-run-123456789012", ["--scale", "worker=3"]),
        ("api-1 api-2 worker-1", ["--scale", "api=2"]),
    ],
)
def test_compose_up_waits_for_health_and_keeps_the_number_of_containers(tmp_path, containers, scales):
    (tmp_path / "deploy").symlink_to(ROOT / "deploy")
    listing = "".join(f"queueing-{name}   queueing-worker   Up 2 hours\n" for name in containers.split())
    (tmp_path / "listing").write_text(f"NAME   IMAGE   STATUS\n{listing}")
    (tmp_path / "compose").write_text('if [ "$1" = ps ]; then cat listing; else echo "$@" > called; fi')
    variables = ["COMPOSE=sh compose", f"PYTHON={sys.executable}", "ARGS=--quiet-pull"]

    subprocess.run(["make", "--file", ROOT / "Makefile", "compose-up", *variables], cwd=tmp_path, check=True)

    assert (tmp_path / "called").read_text().split() == ["up", "--build", "--wait", *scales, "--quiet-pull"]


def test_each_service_runs_with_its_own_command_and_environment(tmp_path, redis, monkeypatch):
    """With TLS, and a certificate that does not name 127.0.0.1."""
    pair = issue(tmp_path, "tls", "DNS:localhost")
    monkeypatch.setenv("QUEUEING_CA_FILE", str(pair.certificate))
    secrets = write_env(tmp_path / ".env") | pair.variables
    secrets |= {"QUEUEING_TLS_NAME": "localhost", "QUEUEING_CA_FILE": str(pair.certificate)}
    secrets["QUEUEING_AGENT_LABELS"] = "capacity-type=reservation"
    ports = {port: str(free_port()) for port in ("5432", "6379", "8080", "8081")}
    text = re.sub(r"\b(5432|6379|8080|8081)\b", lambda match: ports[match[0]], COMPOSE.read_text())
    text = re.sub(r"@(postgres|redis):", "@127.0.0.1:", text).replace("0.0.0.0", "127.0.0.1")
    text = text.replace("/tmp/worker-alive", str(tmp_path / "worker-alive"))
    text = re.sub(r"/etc/queueing/\w+\.crt", str(pair.certificate), text).replace(
        "/etc/queueing/tls.key", str(pair.key)
    )
    text = text.replace("/var/lib/queueing-agent", str(tmp_path / "agent"))
    text = text.replace("/run/agent-alive", str(tmp_path / "agent-alive"))
    services = yaml.safe_load(interpolated(text, secrets))["services"]
    services["redis"]["command"] += ["--bind", "127.0.0.1"]

    # This stands in for the image's entry point, which makes the user and the database.
    wanted = services["postgres"]["environment"]
    assert wanted["POSTGRES_USER"] == OWNER
    postgres = Postgres(tmp_path, int(ports["5432"]), wanted["POSTGRES_PASSWORD"], durable=False)
    path = os.pathsep.join(map(str, (Path(sys.executable).parent, postgres.programs, redis.program.parent, os.defpath)))

    def environment(name):
        return {"PATH": path, **{key: value or "" for key, value in services[name]["environment"].items()}}

    def healthy(name):
        kind, *command = services[name]["healthcheck"]["test"]
        check = subprocess.run(command, shell=kind == "CMD-SHELL", env=environment(name), capture_output=True)
        return check.returncode == 0

    def in_a_while(name):
        # Each check is a process, and one after another they would take as much CPU as the start that they await.
        time.sleep(0.3)
        return healthy(name)

    def service(name):
        assert not healthy(name)
        return running(Program(name, tmp_path, services[name]["command"], environment(name), lambda: in_a_while(name)))

    with ExitStack() as started:
        started.enter_context(running(postgres))
        create_database(postgres.url(), wanted["POSTGRES_DB"])
        wait_until(lambda: healthy("postgres"))
        started.enter_context(service("redis"))
        subprocess.run(services["migrate"]["command"], env=environment("migrate"), check=True)
        started.enter_context(service("worker"))
        started.enter_context(service("api"))
        with Client(f"https://localhost:{ports['8080']}", secrets["QUEUEING_ADMIN_TOKEN"]) as client:
            client.apply([("quickstart.yaml", (ROOT / "examples/quickstart.yaml").read_bytes())])
            client.submit({"name": "first", "queue": "team", "requests": {"cpu": 1}})
            assert client.get_workload("first", wait_for="Admitted")["state"] == "Admitted"
            if sys.platform != "linux":
                return

            secrets["QUEUEING_AGENT_TOKEN"] = client.create_token("compose", "agent").token
            services = yaml.safe_load(interpolated(text, secrets))["services"]
            command = [*with_only(services["agent"]["cap_add"]), *services["agent"]["command"]]
            services["agent"]["command"] = command
            started.enter_context(service("agent"))
            script = "id -u > /dev/stdout; grep CapEff /proc/self/status; exec sleep 120"
            client.submit({"name": "second", "queue": "team", "requests": {"cpu": 1}, "command": ["sh", "-c", script]})
            wait_until(lambda: "CapEff" in output_of(client, "logs", "second"))
            user, _, capabilities = output_of(client, "logs", "second").split()
            output_of(client, "cancel", "second")
            assert client.get_workload("second", wait_for="Finished", timeout=20)["state"] == "Finished"
            assert (user != "0", int(capabilities, 16)) == (True, 0)


def with_only(capabilities):
    """A prefix that leaves root's command no more rights than its container has."""
    bounds = ",".join(["-all", *(f"+{each.lower()}" for each in capabilities)])
    return ["setpriv", "--no-new-privs", f"--bounding-set={bounds}"] if IS_ROOT else []


def output_of(client, *arguments):
    variables = {"QUEUEING_URL": client.url, "QUEUEING_TOKEN": client.token}
    return queueing(*arguments, environment=variables).stdout
