import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from queueing.client import Client
from tests.client.teams import Team


@pytest.fixture
def client(stack):
    with Client(stack.url, stack.token) as client:
        yield client


@pytest.fixture
def team(client):
    return Team(client)


class Relay(ThreadingHTTPServer):
    """Passes requests on to the real API. Each of `mishaps` befalls one request: "lost answer", or a status."""

    def __init__(self, stack):
        super().__init__(("127.0.0.1", 0), _Relaying)
        self.api, self.mishaps, self.seen = stack.http, [], []
        self.client = Client(f"http://127.0.0.1:{self.server_port}", stack.token)


class _Relaying(BaseHTTPRequestHandler):
    def relay(self):
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.seen.append((self.path, body))
        mishap = self.server.mishaps.pop(0) if self.server.mishaps else None
        status, content = mishap, b'{"detail": "Postgres is away"}' if mishap == 503 else b"<h1>Bad</h1>"
        headers = {}
        if not isinstance(mishap, int):
            answer = self.server.api.request(self.command, self.path, content=body, headers=dict(self.headers))
            status, content = answer.status_code, answer.content
            headers = {name: value for name, value in answer.headers.items() if name.startswith("queueing-")}
        if mishap != "lost answer":
            self.send_response(status)
            for name, value in headers.items():
                self.send_header(name, value)
            self.send_header("Retry-After", "1" if status == 503 else "0")
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            self.wfile.write(content)

    do_GET = do_POST = relay

    def log_message(self, *_):
        pass


@pytest.fixture
def relay(stack):
    with Relay(stack) as server, server.client:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()
