"""The URL and the headers. Some of these requests are written by hand, since no client library would send them."""

import json
import re
import socket
from contextlib import suppress
from http.client import HTTPResponse

import pytest

from queueing.api.app import create_app
from queueing.api.heads import MAX_HEAD
from tests.support.tenant import problem

LINE = b"GET /healthz HTTP/1.1\r\n"


@pytest.fixture
def connection(stack):
    with socket.create_connection(("127.0.0.1", stack.http.base_url.port), timeout=30) as connection:
        yield connection


def exchange(connection, request):
    connection.sendall(request)
    response = HTTPResponse(connection)
    response.begin()
    return response.status, json.loads(response.read()).get("detail")


def head(size):
    return LINE + b"x: " + b"a" * (size - len(b"/healthzx: \r\n")) + b"\r\n\r\n"


def test_the_limit_holds_for_each_request_of_a_connection(connection):
    assert [exchange(connection, head(MAX_HEAD - 100)) for _ in range(3)] == 3 * [(200, None)]

    status, detail = exchange(connection, head(MAX_HEAD + 1))
    assert status == 431 and "64 KiB" in detail


def test_a_head_that_arrives_with_the_body_before_it_counts(connection):
    assert exchange(connection, LINE + b"content-length: 1\r\n\r\n") == (200, None)

    assert exchange(connection, b"a" + head(MAX_HEAD + 1))[0] == 431


def test_a_body_that_arrives_with_its_head_does_not_count(connection):
    request = LINE + b"content-length: 200000\r\n\r\n" + b"a" * 200_000

    assert [exchange(connection, request) for _ in range(2)] == 2 * [(200, None)]


@pytest.mark.parametrize(
    ("start", "more"),
    [
        (b"GET /", b"a"),
        (LINE + b"x: ", b"a"),
        (LINE, b"x: a\r\n"),
        (LINE + b"transfer-encoding: chunked\r\n\r\n0\r\n", b"x: a\r\n"),
    ],
    ids=["URL", "one header", "many headers", "trailers"],
)
def test_what_never_ends_is_cut_off(connection, start, more):
    sent, piece = 0, more * (MAX_HEAD // len(more))
    with suppress(ConnectionError):
        connection.sendall(start)
        while sent < 1000:
            connection.sendall(piece)
            sent += 1

    assert sent < 1000


@pytest.mark.parametrize(
    ("request_", "status"),
    [
        (LINE + b"x: a\0b\r\n\r\n", 422),
        (b"GET /\0 HTTP/1.1\r\n\r\n", 422),
        (LINE + b"x y\r\n\r\n", 400),
        (LINE + b"content-length: " + b"0" * 5000 + b"\r\n\r\n", 400),
        (b"GET /v1/\xed\xa0\x80 HTTP/1.1\r\n\r\n", 400),
        (b"CONNECT / HTTP/1.1\r\n\r\n", 400),
    ],
    ids=["NUL in a header", "NUL in the URL", "no colon", "endless zeros", "unescaped surrogate", "tunnel"],
)
def test_a_malformed_request_gets_a_problem(connection, request_, status):
    assert exchange(connection, request_)[0] == status


@pytest.mark.parametrize("framing", [b"content-length: 12", b"transfer-encoding: chunked"])
@pytest.mark.parametrize("protocol", [b"h2c", b"websocket"])
def test_a_request_that_offers_another_protocol_keeps_its_body(stack, connection, protocol, framing):
    body = b'{"oops": 12}' if b"length" in framing else b'c\r\n{"oops": 12}\r\n0\r\n\r\n'
    start = (
        b"POST /v1/namespaces/absent/workloads/absent/finish HTTP/1.1\r\nauthorization: Bearer " + stack.token.encode()
    )

    for then in (b"keep-alive", b"close"):
        lines = [start, b"connection: upgrade, " + then, b"upgrade: " + protocol, framing, b"", body]
        status, detail = exchange(connection, b"\r\n".join(lines))

        assert status == 422 and "oops" in detail


@pytest.mark.parametrize("written", ["a%00", "%ED%A0%80"])
def test_nul_and_surrogates_are_invalid_in_every_parameter_of_every_route(stack, written):
    for path, operations in create_app(None, "token").openapi()["paths"].items():
        for method, operation in operations.items():
            for parameter in operation.get("parameters", ()):
                name, place = parameter["name"], parameter["in"]
                if place != "header":
                    url = path.replace(f"{{{name}}}", written) if place == "path" else f"{path}?{name}={written}"
                    response = stack.http.request(method, re.sub("{.*?}", "absent", url))
                    field = "namespace" if path == "/v1/namespaces/{name}" else name
                    assert problem(response, 422, "NUL or half of a surrogate pair")["field"] == field


def test_a_surrogate_is_invalid_in_a_header_that_is_read(stack):
    surrogate = "\ud800".encode(errors="surrogatepass")

    problem(stack.http.post("/v1/workloads", headers={"Idempotency-Key": surrogate}), 422, "Idempotency-Key")
    problem(stack.http.get("/v1/events", headers={"Last-Event-ID": surrogate}), 422, "last-event-id")
