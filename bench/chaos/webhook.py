"""A webhook check on loopback. It verifies each call's signature, fails some calls once, and notes the others."""

import base64
import hmac
import json
import secrets
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from random import Random

from bench.chaos.evidence import Evidence
from bench.wire import Json

_FAILING_SHARE, _RETRY_SHARE = 0.1, 0.1


class Webhook(ThreadingHTTPServer):
    def __init__(self, evidence: Evidence, host: str) -> None:
        super().__init__((host, 0), _Handler)
        self._evidence = evidence
        self._key = secrets.token_bytes(32)
        self.secret = f"whsec_{base64.b64encode(self._key).decode()}"
        self._lock = threading.Lock()
        self._called: set[str] = set()
        self._released: set[int] = set()

    def answer(self, id: str, timestamp: str, signatures: str, body: bytes) -> tuple[int, Json]:
        signature = base64.b64encode(hmac.digest(self._key, f"{id}.{timestamp}.".encode() + body, "sha256"))
        if f"v1,{signature.decode()}" not in signatures.split():
            return 401, {}
        call = json.loads(body)
        reservation = call["reservation"]
        random = Random(f"{call['name']} {call['action']} {reservation}")
        fails_once, state = random.random() < _FAILING_SHARE, "Retry" if random.random() < _RETRY_SHARE else "Ready"
        with self._lock:
            is_first = id not in self._called
            self._called.add(id)
            if fails_once and is_first:
                return 500, {}
            if call["action"] == "release":
                self._released.add(reservation)
                self._evidence.add("release", reservation)
                return 200, {}
            # A call that has timed out may still arrive after its release, as the docs warn.
            if reservation in self._released:
                return 200, {"state": "Retry"}
            self._evidence.add("provision", reservation, state)
            return 200, {"state": state}


class _Handler(BaseHTTPRequestHandler):
    server: Webhook

    def handle(self) -> None:
        with suppress(ConnectionError):  # The worker was killed.
            super().handle()

    def do_POST(self) -> None:
        body = self.rfile.read(int(self.headers["content-length"]))
        id, timestamp, signatures = (self.headers[f"webhook-{each}"] for each in ("id", "timestamp", "signature"))
        status, answer = self.server.answer(id, timestamp, signatures, body)
        self.send_response(status)
        self.send_header("content-length", str(len(content := json.dumps(answer).encode())))
        self.end_headers()
        self.wfile.write(content)

    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving_webhook(evidence: Evidence, host: str) -> Iterator[Webhook]:
    with Webhook(evidence, host) as server:
        threading.Thread(target=server.serve_forever, name="webhook").start()
        try:
            yield server
        finally:
            server.shutdown()
