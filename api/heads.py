"""A limit on a request's line and headers. Uvicorn has none, and would collect them before any token is checked."""

from http import HTTPStatus

from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from api.problems import problem_response
from queueing.model.errors import Invalid, QueueingError, TooLarge, Unreadable

MAX_HEAD = 64 * 1024


class _HeadTooLarge(TooLarge):
    status = 431

    def __init__(self) -> None:
        super().__init__(f"The URL and the headers are larger than {MAX_HEAD >> 10} KiB; shorten them")


class BoundedHeads(HttpToolsProtocol):
    _outside_body = 0
    """Bytes received since the last head ended or any of a body came, so that trailers count too."""
    _is_malformed = False

    def data_received(self, data: bytes) -> None:
        self._outside_body += len(data)
        super().data_received(data)
        if self._outside_body > MAX_HEAD and (not self._is_malformed or self._head_is_too_large()):
            self._refuse(_HeadTooLarge())
        elif self._is_malformed and b"\0" in data.partition(b"\r\n\r\n")[0]:
            self._refuse(Invalid("The URL or a header contains NUL; remove it"))
        elif self._is_malformed:
            self._refuse(Unreadable("The request is not valid HTTP/1.1; check the URL's scheme, and the headers"))

    def on_headers_complete(self) -> None:
        # What was received may include some of the body.
        if self._outside_body > MAX_HEAD and self._head_is_too_large():
            raise _HeadTooLarge  # It stops the parser, and counts as malformed.
        self._outside_body = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._outside_body = 0
        super().on_body(body)

    def send_400_response(self, msg: str) -> None:
        self._is_malformed = True

    def _head_is_too_large(self) -> bool:
        if self.headers is None:
            return False
        return len(self.url) + sum(len(name) + len(value) + len(": \r\n") for name, value in self.headers) > MAX_HEAD

    def _refuse(self, error: QueueingError) -> None:
        response = problem_response(error)
        status = f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}".encode()
        headers = (b": ".join(each) for each in response.raw_headers)
        self.transport.write(b"\r\n".join([status, *headers, b"connection: close", b"", bytes(response.body)]))
        self.transport.close()
