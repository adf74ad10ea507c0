"""`queueing api` with TLS, and the clients that verify it."""

import socket
import ssl
from contextlib import closing, suppress
from types import SimpleNamespace

import pytest

from queueing.api.heads import MAX_HEAD
from queueing.client import Client, Invalid, Unreachable
from queueing.listening import Listening
from queueing.local.child import Program
from queueing.local.ports import free_port
from queueing.tls import Certificate, Files
from tests.api.limits.test_heads import LINE, exchange, head
from tests.support.agents import Lab
from tests.support.certificates import issue, openssl
from tests.support.commands import COMMAND, one_line_error, queueing
from tests.support.servers import running


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tls")
    ca = issue(folder, "ca")
    return SimpleNamespace(
        folder=folder, ca=ca, server=issue(folder, "server", "DNS:localhost", ca=ca), other=issue(folder, "other")
    )


def api_beside(stack, files, name):
    port = free_port()
    command = [*COMMAND, "api", "--port", str(port)]
    api = Program(
        name, files.folder, command, stack.environment | files.server.variables, lambda: "running on" in api.logged()
    )
    api.port, api.url = port, f"https://localhost:{port}"
    return running(api)


@pytest.fixture(scope="module")
def api(stack, files):
    with api_beside(stack, files, "api") as api:
        yield api
    assert "Traceback" not in api.logged()


def connect(api, files):
    plain = socket.create_connection(("127.0.0.1", api.port), timeout=30)
    return ssl.create_default_context(cafile=files.ca.certificate).wrap_socket(plain, server_hostname="localhost")


def test_an_agent_runs_a_command_over_tls(api, files, stack, tmp_path):
    trusting = {"QUEUEING_CA_FILE": str(files.ca.certificate)}
    with closing(Lab(stack, tmp_path).open()) as lab:
        agent = lab.agent(url=api.url, token=lab.token(lab.name, "agent"), environment=trusting).start()
        lab.run("hello", "echo hello")
        assert (lab.finished("hello")["exitCode"], lab.logs("hello")) == (0, "hello\n")
    shown = queueing(
        "get", "node", agent.name, environment=trusting | {"QUEUEING_URL": api.url, "QUEUEING_TOKEN": stack.token}
    )
    assert agent.name in shown.stdout


@pytest.mark.parametrize(
    ("host", "ca", "cause"),
    [
        ("localhost", None, "not trusted"),
        ("localhost", "other", "issuer"),
        ("127.0.0.1", "ca", "not valid for '127.0.0.1'"),
    ],
    ids=["no CA", "another CA", "another name"],
)
def test_every_client_refuses_a_wrong_certificate(api, files, stack, tmp_path, monkeypatch, host, ca, cause):
    url = f"https://{host}:{api.port}"
    monkeypatch.setenv("QUEUEING_CA_FILE", str(getattr(files, ca).certificate) if ca else "")
    monkeypatch.setenv("QUEUEING_URL", url)
    monkeypatch.setenv("QUEUEING_TOKEN", stack.token)

    with Client(url, stack.token) as client, pytest.raises(Unreachable) as refusal:
        client.whoami()
    commands = queueing("whoami"), queueing("agent", "--name", "refusing", "--data-dir", tmp_path / "agent")

    assert [each.returncode for each in commands] == [3, 3]
    for message in (refusal.value.detail, *(each.stderr.splitlines()[-1] for each in commands)):
        assert f"The certificate of {url} is not trusted" in message
        assert cause in message and "QUEUEING_CA_FILE" in message


def test_plain_http_gets_no_answer(api, stack):
    with Client(f"http://127.0.0.1:{api.port}", stack.token, retry_seconds=0) as client, pytest.raises(Unreachable):
        client.whoami()


def test_the_limit_on_headers_holds(api, files):
    with connect(api, files) as connection:
        assert exchange(connection, head(MAX_HEAD - 100)) == (200, None)
        assert exchange(connection, LINE + b"content-length: 200000\r\n\r\n" + b"a" * 200_000) == (200, None)
        assert exchange(connection, head(MAX_HEAD + 1))[0] == 431
    sent = 0
    with connect(api, files) as connection, suppress(ConnectionError, ssl.SSLError):
        connection.sendall(LINE + b"x: ")
        while sent < 1000:
            connection.sendall(b"a" * MAX_HEAD)
            sent += 1
    assert sent < 1000


def test_idle_clients_do_not_hold_up_a_stop(stack, files):
    with api_beside(stack, files, "stopping") as api, connect(api, files) as idle:
        with socket.create_connection(("127.0.0.1", api.port)):
            assert exchange(idle, LINE + b"\r\n") == (200, None)
            api.stop()
        assert (api.exit_status, "timeout" in api.logged()) == (0, False), api.logged()


def test_files_that_cannot_be_served_are_named_with_the_cause(files):
    (certificate, key), folder = files.server, files.folder
    openssl("pkey", "-in", key, "-aes256", "-passout", "pass:secret", "-out", folder / "locked.key")
    openssl("genpkey", "-algorithm", "ed25519", "-out", folder / "another-kind.key")
    (folder / "cut.pem").write_text(certificate.read_text()[:200])

    for given, expected in {
        (certificate, None): "Give --tls-key or QUEUEING_TLS_KEY too",
        (None, key): "Give --tls-cert or QUEUEING_TLS_CERT too",
        (folder / "gone", key): "certificate .*gone cannot be read: No such file",
        (certificate, folder): "key .* cannot be read: Is a directory",
        (key, certificate): "server.key holds no certificate",
        (certificate, certificate): "server.pem holds no key",
        (certificate, files.other.key): "other.key does not belong to",
        (certificate, folder / "another-kind.key"): "kind.key does not belong to",
        (certificate, folder / "locked.key"): "locked.key is encrypted",
        (folder / "cut.pem", key): "cut.pem and the key .* damaged",
    }.items():
        with pytest.raises(Invalid, match=expected):
            Files(*given).load()


@pytest.mark.parametrize("command", ["api", "up"])
def test_a_wrong_key_stops_the_start(files, command):
    result = queueing(command, "--tls-cert", files.server.certificate, "--tls-key", files.other.key)

    assert "does not belong" in one_line_error(result)


def test_cautions_are_about_tokens_in_clear_and_certificates_that_clients_refuse(files, tmp_path, monkeypatch):
    def cautions(host, pair=None):
        return " ".join(Listening(host, pair and Certificate(*pair)).cautions())

    assert [cautions(host) for host in ("127.0.0.1", "127.0.0.2", "::1", "localhost")] == [""] * 4
    assert all("in clear" in cautions(host) for host in ("0.0.0.0", "::", "10.0.0.7", "head.example"))
    assert cautions("0.0.0.0", files.server) == ""
    assert "no subjectAltName" in cautions("0.0.0.0", files.other)
    assert "expires on" in cautions("0.0.0.0", issue(tmp_path, "short", "DNS:head.example", days=3))
    monkeypatch.setattr("time.time", lambda: 2**33)
    assert "expired on" in cautions("0.0.0.0", files.server)


@pytest.mark.parametrize(
    ("host", "names", "url"),
    [
        ("0.0.0.0", "DNS:localhost,DNS:*.example,DNS:head.example", "https://head.example:1"),
        ("127.0.0.1", "DNS:head.example,DNS:localhost", "https://localhost:1"),
        ("10.0.0.7", "DNS:head.example,IP:10.0.0.7", "https://10.0.0.7:1"),
        ("10.0.0.7", "DNS:head.example", "https://head.example:1"),
        ("fd00::7", None, "http://[fd00::7]:1"),
    ],
)
def test_the_url_for_other_machines_has_a_name_of_the_certificate(tmp_path, host, names, url):
    assert Listening(host, names and Certificate(*issue(tmp_path, "head", names))).url(1) == url
