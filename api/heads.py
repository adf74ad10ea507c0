"""Limits a request's line and headers, and ignores offers of another protocol. No setting of uvicorn does either.

Uvicorn has no limit on them, and would collect them before any token is checked. It also drops the body of a request
that offers another protocol, as `curl --http2` and Java's client do, and to many routes an empty body is a valid one.
"""

from http import HTTPStatus

import httptools
from uvicorn.protocols.http.httptools_impl import HttpToolsProtocol

from queueing.api.closing import cut_off
from queueing.api.errors import problem_response
from queueing.model.errors import Invalid, QueueingError, TooLarge, Unreadable

MAX_HEAD = 64 * 1024


class _HeadTooLarge(TooLarge):
    status = 431

    def __init__(self) -> None:
        super().__init__(f"The URL and the headers are larger than {MAX_HEAD >> 10} KiB; shorten them")


class BoundedHeads(HttpToolsProtocol):
    _outside_body = 0
    """Bytes received since the last head ended or any of a body came, so that trailers count too."""

    def data_received(self, data: bytes) -> None:
        self._outside_body += len(data)
        self._unset_keepalive_if_required()
        is_malformed = not self._parse(data)
        if self._outside_body > MAX_HEAD and (not is_malformed or self._head_is_too_large()):
            self._refuse(_HeadTooLarge())
        elif is_malformed and b"\0" in data.partition(b"\r\n\r\n")[0]:
            self._refuse(Invalid("The URL or a header contains NUL; remove it"))
        elif is_malformed:
            self._refuse(Unreadable("The request is not valid HTTP/1.1; check the URL's scheme, and the headers"))

    def on_headers_complete(self) -> None:
        # The count of bytes is not exact: a head can arrive together with its own body, or with the one before it.
        if self._head_is_too_large():
            self._outside_body = MAX_HEAD + 1
            raise _HeadTooLarge  # It stops the parser, and counts as malformed.
        self._outside_body = 0
        super().on_headers_complete()

    def on_body(self, body: bytes) -> None:
        self._outside_body = 0
        super().on_body(body)

    def _parse(self, data: bytes) -> bool:
        """False if it is malformed."""
        while True:
            try:
                self.parser.feed_data(data)
            except httptools.HttpParserError:
                return False
            except httptools.HttpParserUpgrade as stop:
                if self.parser.get_method() == b"CONNECT":
                    return False
                # The parser has stopped at the end of the head. A new one reads it again, without the offer.
                data = self._head_without_upgrade() + data[stop.args[0] :]
                self.parser = httptools.HttpRequestParser(self)
                self.parser.set_dangerous_leniencies(lenient_data_after_close=True)
            else:
                return True

    def _should_upgrade(self) -> bool:
        """So that uvicorn starts no request for a head that will be read again."""
        return True

    def _head_without_upgrade(self) -> bytes:
        line = b"%s %s HTTP/%s" % (self.parser.get_method(), self.url, self.parser.get_http_version().encode())
        return b"\r\n".join([line, *(b": ".join(each) for each in self.headers if each[0] != b"upgrade"), b"", b""])

    def _head_is_too_large(self) -> bool:
        if self.headers is None:
            return False
        return len(self.url) + sum(len(name) + len(value) + len(": \r\n") for name, value in self.headers) > MAX_HEAD

    def _refuse(self, error: QueueingError) -> None:
        response = problem_response(error)
        status = f"HTTP/1.1 {error.status} {HTTPStatus(error.status).phrase}".encode()
        headers = (b": ".join(each) for each in response.raw_headers)
        self.transport.write(b"\r\n".join([status, *headers, b"connection: close", b"", bytes(response.body)]))
        cut_off(self.transport)
