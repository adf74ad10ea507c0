"""Redis as its own docs describe it: error replies, TLS, and the options of a URL."""

import os
import socket
import subprocess
import tempfile
from pathlib import Path

import pytest
from redis import Redis

from queueing import settings
from queueing.broker import ADMISSION_QUEUE, Nudger
from queueing.client import Client
from queueing.local.child import Program
from queueing.local.ports import free_port
from queueing.service.operations.doctor.redis import connection, tasks
from tests.support.commands import ROOT, one_line_error, queueing
from tests.support.servers import new_redis, running
from tests.support.waiting import wait_until


def verdict(url):
    (found,) = connection(url)
    return f"{found.status}: {found.message}"


@pytest.fixture(scope="module")
def tls(tmp_path_factory):
    """A URL without options, and the CA file. The certificate is for 127.0.0.1, and not for localhost."""
    # Under root, Redis runs as another user, who cannot enter pytest's folders.
    with tempfile.TemporaryDirectory() as folder, running(new_redis(tmp_path_factory.mktemp("tls"))) as server:
        command = "openssl req -x509 -nodes -newkey rsa:2048 -keyout key -out ca -subj /CN=test"
        command += " -addext subjectAltName=IP:127.0.0.1"
        subprocess.run(command.split(), cwd=folder, check=True, capture_output=True)
        for path in (Path(folder), *Path(folder).iterdir()):
            path.chmod(0o755)
        port, admin = free_port(), Redis.from_url(server.url())
        options = {"tls-cert-file": f"{folder}/ca", "tls-key-file": f"{folder}/key", "tls-auth-clients": "no"}
        for name, value in (options | {"tls-port": port}).items():
            admin.config_set(name, value)
        yield server.url().replace("redis:", "rediss:").replace(f":{server.port}/", f":{port}/"), f"{folder}/ca"


@pytest.fixture
def refusing_port():
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        yield bound.getsockname()[1]


def test_a_worker_outlives_error_replies_and_takes_tasks_again_after_them(new_stack, refusing_port):
    stack = new_stack(workers=0)
    admin = Redis.from_url(stack.redis_url)
    # A replica is read-only. As a replica of itself, Redis would stall while it waits for its own answer.
    faults = [
        ("OOM", ("CONFIG", "SET", "maxmemory", 1), ("CONFIG", "SET", "maxmemory", 0)),
        ("READONLY", ("REPLICAOF", "127.0.0.1", refusing_port), ("REPLICAOF", "NO", "ONE")),
    ]
    admin.execute_command(*faults[0][1])
    worker = stack.add_worker()

    with Client(stack.url, stack.token) as client:
        client.apply([("quickstart.yaml", (ROOT / "examples/quickstart.yaml").read_bytes())])
        for code, begin, end in faults:
            admin.execute_command(*begin)
            wait_until(lambda code=code: f"errorstat_{code}" in admin.info("errorstats"))
            client.submit({"name": code.lower(), "queue": "team", "requests": {"cpu": 1}})
            assert client.get_workload(code.lower(), wait_for="Admitted", timeout=20)["state"] == "Admitted"
            admin.execute_command(*end)
            wait_until(lambda: admin.info("clients")["blocked_clients"] or not worker.is_running)
            assert worker.is_running

    assert [each.status for each in tasks(stack.redis_url, [ADMISSION_QUEUE])] == ["ok"]
    assert "Traceback" not in worker.log.read_text()


def test_tls_verifies_the_certificate_and_the_host_name(tls):
    url, ca = tls
    misnamed = url.replace("127.0.0.1", "localhost")

    assert "CERTIFICATE_VERIFY_FAILED" in verdict(url)
    assert "CERTIFICATE_VERIFY_FAILED" in verdict(f"{misnamed}?ssl_ca_certs={ca}")
    assert verdict(f"{url}?ssl_ca_certs={ca}").startswith("ok")
    assert verdict(f"{misnamed}?ssl_ca_certs={ca}&ssl_check_hostname=false").startswith("ok")
    for spelling in ("none", "CERT_NONE"):
        assert verdict(f"{url}?ssl_cert_reqs={spelling}").startswith("ok")


def test_the_service_follows_its_url_with_every_option_and_no_variable_of_celerys(new_stack, tls, redis):
    url = f"{tls[0]}?ssl_ca_certs={tls[1]}&db=3&client_name=ours&socket_timeout=3&health_check_interval=9&protocol=3"
    stray = dict.fromkeys(("BROKER_URL", "BROKER_READ_URL", "BROKER_WRITE_URL", "RESULT_BACKEND"), redis.url(11))
    stray = {f"CELERY_{name}": value for name, value in (stray | {"LOADER": "another.project:Loader"}).items()}
    stack = new_stack(workers=0, environment={settings.REDIS_URL: url, **stray})
    ours = Redis.from_url(f"{tls[0]}?ssl_ca_certs={tls[1]}&db=3")

    with Client(stack.url, stack.token) as client:
        client.apply([("quickstart.yaml", (ROOT / "examples/quickstart.yaml").read_bytes())])
    wait_until(lambda: ours.llen(ADMISSION_QUEUE), timeout=10)
    stack.add_worker()

    wait_until(lambda: not ours.llen(ADMISSION_QUEUE))
    assert "ours" in {each["name"] for each in ours.client_list()}
    assert Redis.from_url(redis.url(11)).dbsize() == 0


@pytest.mark.parametrize(
    "option",
    ["socket_connect_timeout=2", "socket_keepalive=true", "retry_on_timeout=true", "max_connections=9", "protocol=2"],
)
def test_an_option_of_redis_py_works(redis, option):
    assert verdict(f"{redis.url(12)}?{option}").startswith("ok")


def test_a_stray_broker_url_does_not_redirect_a_publisher(redis, monkeypatch):
    monkeypatch.setitem(os.environ, "CELERY_BROKER_URL", redis.url(13))

    Nudger(redis.url(14)).groups(["queue/any"])

    wait_until(lambda: Redis.from_url(redis.url(14)).llen(ADMISSION_QUEUE), timeout=10)


def test_a_socket_is_written_as_celery_or_as_redis_py_does(redis):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "socket")
        command = [redis.program, "--port", "0", "--unixsocket", path, "--save", "", "--requirepass", "a;b"]
        with running(Program("redis", Path(folder), command, {}, path.exists)):
            for url in (f"redis+socket://:a;b@{path}?virtual_host=2", f"unix://:a%3Bb@{path}?db=2"):
                client = Redis(unix_socket_path=str(path), password="a;b", db=2)
                client.flushall()
                Nudger(url).groups(["queue/any"])
                wait_until(lambda client=client: client.llen(ADMISSION_QUEUE), timeout=10)


@pytest.mark.parametrize(
    ("ending", "cause"),
    [
        ("?socket_timout=1", "the option socket_timout, which"),
        ("?socket_timeout=soon", "socket_timeout"),
        ("?ssl_ca_certs=ca.pem", "rediss://"),
        ("x", "database number"),
    ],
)
def test_a_mistake_in_the_url_is_named(redis, ending, cause):
    assert cause in verdict(redis.url() + ending)


def test_a_worker_does_not_start_on_a_url_that_cannot_be_read(database_url):
    environment = {settings.DATABASE_URL: database_url, settings.REDIS_URL: "redis://:half/secret@127.0.0.1:1"}

    error = one_line_error(queueing("worker", environment=environment))

    assert error.startswith("QUEUEING_REDIS_URL ")
    assert "half" not in error
