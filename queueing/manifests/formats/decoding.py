"""Decodes users' bytes as text. No other module does."""

import codecs
import gzip
import io
import json
from collections.abc import Iterator
from functools import partial

from queueing.manifests.problems import printable
from queueing.model.errors import TooLarge, Unreadable

_UNDECODED = "\udcff"
"""It stands for bytes that do not decode, so that they spoil only their own line. No valid text holds it."""
codecs.register_error("queueing.mark", lambda error: (_UNDECODED, error.end))

Stream = io.BufferedReader | gzip.GzipFile


def _text(stream: Stream) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), "queueing.mark")


def whole_text(data: bytes) -> str:
    return _text(io.BufferedReader(io.BytesIO(data))).read()


def text_lines(stream: Stream, source: str, longest: int) -> Iterator[str]:
    """Reads one line at a time, and leaves the stream open."""
    text = _text(stream)
    try:
        for number, line in enumerate(iter(partial(text.readline, longest), ""), 1):
            if len(line) >= longest:
                raise TooLarge(f"{source}, line {number}: longer than {longest >> 20} MiB; write one workload a line")
            # Files that were joined with `cat` each bring their byte-order mark.
            yield line.removeprefix("\ufeff")
    finally:
        if not stream.closed:
            text.detach()


def require_decoded(text: str, source: str | None, first_line: int = 1) -> None:
    if not text.isascii() and (position := text.find(_UNDECODED)) >= 0:
        line = first_line + text.count("\n", 0, position)
        raise Unreadable(
            f"{printable(source or 'the input')}, line {line}: not valid UTF-8, UTF-16 or UTF-32; save it as UTF-8"
        )
