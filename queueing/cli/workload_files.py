"""Workloads in a file: JSON Lines of any length, read a line at a time, or else whatever `apply` can read."""

import base64
import hashlib
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

from queueing.cli.files import MOST_BYTES
from queueing.model.errors import Invalid, QueueingError, TooLarge
from queueing.model.reading import read_documents, read_submission

_PLACE = re.compile(r"^(the input)?(, )?(document \d+)?(, )?(line \d+)?[,:]? ?")
_NOT_DECODED = re.compile("[\udc80-\udcff]")


class Entry(NamedTuple):
    place: str
    workload: dict[str, Any]
    """In the canonical short form, and named."""
    was_unnamed: bool
    warnings: tuple[str, ...]


class Refusal(NamedTuple):
    place: str
    detail: str


class WorkloadFile:
    def __init__(self, source: str, stream: io.BufferedReader, namespace: str | None, key: str) -> None:
        self._source, self._namespace, self._key = source, namespace, key
        self._repeats = Counter[bytes]()
        # Bytes that do not decode are kept, so that they spoil only their own line.
        self._text = io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)[:4]), "surrogateescape")
        self._lines = self._read_lines()
        self._head: list[str] = []
        self.is_json_lines = self._opens_as_json_lines()

    def __iter__(self) -> Iterator[Entry | Refusal]:
        lines = chain(self._head, self._lines)
        if not self.is_json_lines:
            for document in read_documents(self._whole(lines), self._source):
                yield self._entry(document.where(), document.value)
            return
        for number, line in enumerate(lines, 1):
            place = f"{self._source}, line {number}"
            try:
                if _NOT_DECODED.search(line):
                    raise Invalid("not valid UTF-8; save the file as UTF-8")
                documents = read_documents(line.encode()) if line.strip() else []
            except QueueingError as error:
                yield Refusal(place, _PLACE.sub("", error.detail))
            else:
                yield from (self._entry(place, document.value) for document in documents)

    def _read_lines(self) -> Iterator[str]:
        try:
            for number, line in enumerate(iter(partial(self._text.readline, MOST_BYTES), ""), 1):
                if len(line) >= MOST_BYTES:
                    raise TooLarge(f"{self._source}, line {number}: longer than 16 MiB; write one workload a line")
                yield line
        except UnicodeError as error:
            raise Invalid(f"{self._source} is not valid {self._text.encoding.upper()}; save it as UTF-8") from error

    def _opens_as_json_lines(self) -> bool:
        """The first line is a whole object or, if it is damaged, the second starts another."""
        written: list[str] = []
        for line in self._lines:
            self._head.append(line)
            if line.strip() and not line.lstrip().startswith("#"):
                written.append(line)
            if len(written) == 2:
                break
        if not (written and written[0].lstrip().startswith("{")):
            return False
        closed = written[0].rstrip().endswith("}") and written[0].count("{") == written[0].count("}")
        return closed or (len(written) == 2 and written[1].startswith("{") and not written[0].rstrip().endswith("["))

    def _whole(self, lines: Iterable[str]) -> bytes:
        content = bytearray()
        for line in lines:
            content += line.encode(errors="surrogateescape")
            if len(content) > MOST_BYTES:
                raise TooLarge(f"{self._source} is larger than 16 MiB; write it as JSON Lines, which have no limit")
        return bytes(content)

    def _entry(self, place: str, value: Any) -> Entry | Refusal:
        if self._namespace and isinstance(value, dict):
            fields = value.setdefault("metadata", {}) if "kind" in value else value
            if isinstance(fields, dict) and fields.get("namespace") in (None, ""):
                fields["namespace"] = self._namespace
        try:
            submission = read_submission(value)
        except QueueingError as error:
            return Refusal(place, error.detail)
        if self._namespace not in (None, submission.namespace):
            return Refusal(place, f"its namespace is {submission.namespace}, but --namespace is {self._namespace}")
        workload = {"namespace": submission.namespace, **submission.document}
        workload["name"] = submission.name or (submission.generate_name or "workload-") + self._suffix(workload)
        return Entry(place, workload, not submission.name, submission.warnings)

    def _suffix(self, workload: dict[str, Any]) -> str:
        """Follows from the content and not from the line number, so a mended file repeats no workload."""
        digest = hashlib.sha256(json.dumps([self._key, workload], sort_keys=True).encode()).digest()
        self._repeats[digest] += 1
        return (
            base64.b32encode(hashlib.sha256(b"%b%d" % (digest, self._repeats[digest])).digest()[:10]).decode().lower()
        )
