import ssl
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from queueing.client import Client, Invalid, Unreachable


class Feed(BaseHTTPRequestHandler):
    def do_GET(self):
        self.wfile.write(b'HTTP/1.0 200 OK\r\nContent-Length: 15\r\n\r\n{"cursor": "7"}')


def test_a_private_ca_is_trusted_only_when_it_is_named(tmp_path, monkeypatch):
    command = "openssl req -x509 -nodes -newkey rsa:2048 -keyout key -out ca -subj /CN=test"
    command += " -addext subjectAltName=IP:127.0.0.1"
    subprocess.run(command.split(), cwd=tmp_path, check=True, capture_output=True)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "ca", tmp_path / "key")
    with HTTPServer(("127.0.0.1", 0), Feed) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=lambda: [server.handle_request() for _ in range(2)], daemon=True).start()
        url = f"https://127.0.0.1:{server.server_port}"

        with Client(url, "token") as client, pytest.raises(Unreachable, match="set QUEUEING_CA_FILE"):
            client.cursor()
        monkeypatch.setenv("QUEUEING_CA_FILE", str(tmp_path / "key"))
        with pytest.raises(Invalid, match="Name a PEM file"):
            Client(url, "token")
        monkeypatch.setenv("QUEUEING_CA_FILE", str(tmp_path / "ca"))
        with Client(url, "token") as client:
            assert client.cursor() == "7"
