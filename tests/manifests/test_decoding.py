import io

import pytest

from queueing.manifests import documents_in, read_documents
from queueing.manifests.formats.decoding import text_lines
from tests.manifests.builders import refusal

LINE = '{"a": "Zo\u00eb \U0001f600 \ufffd"}\n'
ENCODINGS = ["utf-8", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]


@pytest.mark.parametrize("mark", ["", "\ufeff"])
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_every_encoding_is_read_whole_and_a_line_at_a_time(encoding, mark):
    data = (mark + LINE * 5000).encode(encoding)
    stream = io.BufferedReader(io.BytesIO(data))

    assert next(text_lines(stream, "f", 2**20)) == LINE
    assert stream.tell() < len(data) // 4
    assert read_documents(data)[-1].value == {"a": "Zo\u00eb \U0001f600 \ufffd"}


@pytest.mark.parametrize("encoding", ENCODINGS)
def test_bytes_that_do_not_decode_spoil_only_their_own_line(encoding):
    data = f'{LINE}{{"a": "\ud800"}}\n{LINE}'.encode(encoding, "surrogatepass")

    first, bad, last = text_lines(io.BufferedReader(io.BytesIO(data)), "f", 2**20)

    assert first == last == LINE
    assert "not valid UTF-8" in refusal(documents_in, bad).detail
    assert refusal(read_documents, data, "f").detail.startswith("f, line 2: not valid UTF-8")
