"""Reads and names the workloads in a file for `queueing submit -f`.

JSON Lines may have any length, and are read a line at a time. Every other format that `apply` accepts is read whole.
"""

import base64
import hashlib
import hmac
import io
import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import Any, NamedTuple

from queueing.cli.connection import default_namespace
from queueing.cli.inputs.files import MOST_BYTES, streams
from queueing.manifests import documents_in, read_submission
from queueing.manifests.formats.decoding import text_lines
from queueing.manifests.workloads.pipelines import written_dependency
from queueing.model.errors import Invalid, QueueingError, TooLarge
from queueing.model.submission import Submission

_PLACE = re.compile(r"^(the input)?(, )?(document \d+)?(, )?(line \d+)?[,:]? ?")


class Entry(NamedTuple):
    place: str
    workload: dict[str, Any]
    """The workload is in the canonical short form, and has a name."""
    submission: Submission


class Refusal(NamedTuple):
    place: str
    detail: str


@dataclass
class Submitter:
    """The submitter's token, and the flags that apply to every workload."""

    token: str
    namespace: str | None
    owner: str | None
    key: str | None
    folder: str | None = None
    """For commands that name none. It is never the current one by default, or a repeat elsewhere would be new work."""
    fields: dict[str, Any] = field(default_factory=dict)
    """They replace a workload's own, except that `after` adds to its own."""

    @cached_property
    def own_namespace(self) -> str:
        return default_namespace()

    @cached_property
    def secret(self) -> bytes:
        """Returns a key derived from the token. Names are public, so it is slow to derive, to protect a weak token."""
        return hashlib.pbkdf2_hmac("sha256", self.token.encode(), b"queueing workload names", 100_000)


def workload_files(filenames: Iterable[str], submitter: Submitter) -> Iterator["WorkloadFile"]:
    for filename in dict.fromkeys(filenames):
        if filename and Path(filename).is_dir():
            raise Invalid(f"{filename} is a folder. Name a file, or use `queueing apply` for a folder of manifests.")
        for source, stream in streams([filename], recursive=False):
            yield WorkloadFile(
                source, stream, submitter, Path(filename).name if submitter.key is None else submitter.key
            )


class WorkloadFile:
    def __init__(self, source: str, stream: io.BufferedReader, submitter: Submitter, key: str) -> None:
        self.source, self.stream = source, stream
        self._submitter, self._key = submitter, key
        self._repeats = Counter[bytes]()
        self._lines = text_lines(stream, source, MOST_BYTES)
        self._first_lines: list[str] = []
        self.is_json_lines = self._opens_as_json_lines()

    def __iter__(self) -> Iterator[Entry | Refusal]:
        entries = self._entries()
        if (first := next(entries, None)) is None:
            raise Invalid(f"{self.source} holds no workloads.")
        return chain([first], entries)

    def _entries(self) -> Iterator[Entry | Refusal]:
        lines = chain(self._first_lines, self._lines)
        if not self.is_json_lines:
            for document in documents_in(self._whole(lines), self.source):
                yield self._entry(document.where(), document.value)
            return
        for number, line in enumerate(lines, 1):
            place = f"{self.source}, line {number}"
            try:
                documents = documents_in(line) if line.strip() else []
            except QueueingError as error:
                yield Refusal(place, _PLACE.sub("", error.detail))
            else:
                yield from (self._entry(place, document.value) for document in documents)

    def _opens_as_json_lines(self) -> bool:
        """Returns whether the first line is a whole object or, if it is damaged, the second line starts another."""
        written: list[str] = []
        for line in self._lines:
            self._first_lines.append(line)
            if line.strip() and not line.lstrip().startswith("#"):
                written.append(line)
            if len(written) == 2:
                break
        if not (written and written[0].lstrip().startswith("{")):
            return False
        closed = written[0].rstrip().endswith("}") and written[0].count("{") == written[0].count("}")
        return closed or (len(written) == 2 and written[1].startswith("{") and not written[0].rstrip().endswith("["))

    def _whole(self, lines: Iterable[str]) -> str:
        content = io.StringIO()
        for line in lines:
            content.write(line)
            if content.tell() > MOST_BYTES:
                raise TooLarge(f"{self.source} is larger than 16 MiB; write it as JSON Lines, which have no limit")
        return content.getvalue()

    def _entry(self, place: str, value: Any) -> Entry | Refusal:
        submitter = self._submitter
        if isinstance(value, dict):
            fields = value.setdefault("metadata", {}) if "kind" in value else value
            if isinstance(fields, dict) and fields.get("namespace") in (None, ""):
                fields["namespace"] = submitter.namespace or submitter.own_namespace
        try:
            submission = read_submission(value)
        except QueueingError as error:
            return Refusal(place, error.detail)
        if submitter.namespace not in (None, submission.namespace):
            return Refusal(place, f"its namespace is {submission.namespace}, but --namespace is {submitter.namespace}")
        if submitter.owner and submission.owner not in (None, submitter.owner):
            return Refusal(place, f"its owner is {submission.owner}, but --owner is {submitter.owner}")
        workload = {"namespace": submission.namespace, **submission.document}
        if submitter.folder:
            workload["podSets"] = [
                {"workingDir": submitter.folder} | each if "command" in each else each for each in workload["podSets"]
            ]
        if owner := submission.owner or submitter.owner:
            workload["owner"] = owner
        if submission.program_digest:
            workload["programDigest"] = submission.program_digest
        # The document shows only the first of many dependencies.
        after = [written_dependency(each) for each in submission.after] + submitter.fields.get("after", [])
        # A time such as "in 2h" differs at each repeat, which must not make new work.
        workload |= {key: value for key, value in submitter.fields.items() if key != "notBefore"}
        workload |= {"after": after} if after else {}
        workload["name"] = submission.name or (submission.generate_name or "workload-") + self._suffix(workload)
        if "notBefore" in submitter.fields:
            workload["notBefore"] = submitter.fields["notBefore"]
        if submission.literal_requests:
            workload["literalRequests"] = True
        return Entry(place, workload, submission)

    def _suffix(self, workload: dict[str, Any]) -> str:
        """Returns a name suffix from the content, not the line number, so that a corrected file repeats no work."""
        content = json.dumps([self._key, workload], sort_keys=True).encode()
        if "programDigest" in workload or any("env" in each for each in workload["podSets"]):
            # A plain hash would let whoever sees the name test guesses at a secret in its env.
            digest = hmac.digest(self._submitter.secret, content, "sha256")
        else:
            digest = hashlib.sha256(content).digest()
        self._repeats[digest] += 1
        return (
            base64.b32encode(hashlib.sha256(b"%b%d" % (digest, self._repeats[digest])).digest()[:10]).decode().lower()
        )
