"""Reads and names the workloads in a file for `queueing submit -f`.

JSON Lines may have any length, and are read in parts. Every other format that `apply` accepts is read whole.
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
from queueing.cli.inputs.companions import stored_companions
from queueing.cli.inputs.files import MOST_BYTES, streams
from queueing.manifests import KINDS, Companions, Document, documents_in, read_submission
from queueing.manifests.formats.decoding import text_lines
from queueing.manifests.formats.values import MAX_OBJECTS
from queueing.manifests.kinds.companions import COMPANION_KINDS
from queueing.manifests.kinds.registry import kind_of
from queueing.manifests.problems import Problem
from queueing.manifests.workloads.inputs import Skipped, WorkInput, set_namespace
from queueing.manifests.workloads.pipelines import written_dependency
from queueing.manifests.workloads.submissions import title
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


class Remark(NamedTuple):
    """Says what became of an object that is not submitted."""

    place: str
    text: str
    is_warning: bool = False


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
    def chosen_namespace(self) -> str:
        return self.namespace or default_namespace()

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
        self._companions = Companions(stored_companions())
        self._has_configuration = False
        self._repeats = Counter[bytes]()
        self._lines = text_lines(stream, source, MOST_BYTES)
        self._first_lines: list[str] = []
        self.is_json_lines = self._opens_as_json_lines()

    def __iter__(self) -> Iterator[Entry | Refusal | Remark]:
        has_work = False
        for each in self._entries():
            has_work = has_work or not isinstance(each, Remark)
            yield each
        if not has_work:
            remedy = " Use `queueing apply` for configuration." if self._has_configuration else ""
            raise Invalid(f"{self.source} holds no workloads.{remedy}")

    def _entries(self) -> Iterator[Entry | Refusal | Remark]:
        lines = chain(self._first_lines, self._lines)
        if not self.is_json_lines:
            yield from self._together([(each.where(), each) for each in documents_in(self._whole(lines), self.source)])
            return
        # Manifests may complete one another, so those in a row are read together, up to the limits of one input.
        held, characters = list[tuple[str, Document]](), 0
        for number, line in enumerate(lines, 1):
            place = f"{self.source}, line {number}"
            try:
                documents, refusal = documents_in(line) if line.strip() else [], None
            except QueueingError as error:
                documents, refusal = [], Refusal(place, _PLACE.sub("", error.detail))
            if not held and not any(_is_manifest(each.value) for each in documents):
                yield from (self._short_form(place, each.value) for each in documents)
            else:
                held += ((place, Document(each.value, self.source, number)) for each in documents)
                characters += len(line)
            if held and (refusal or len(held) >= MAX_OBJECTS or characters > MOST_BYTES):
                yield from self._together(held)
                held, characters = [], 0
            if refusal:
                yield refusal
        yield from self._together(held)

    def _together(self, documents: list[tuple[str, Document]]) -> Iterator[Entry | Refusal | Remark]:
        manifests = [each for _, each in documents if _is_manifest(each.value)]
        # Messages name the objects that are skipped as they were written.
        names = {id(each): title(each.value, "The object") for each in manifests}
        for each in manifests:
            if each.value.get("kind") != "Configuration":
                set_namespace(each.value, self._submitter.chosen_namespace)
        work_input = WorkInput(manifests, self._companions)
        yield from (Remark(self.source, text, is_warning=True) for text in work_input.warnings)
        for place, each in documents:
            if id(each) not in names:
                yield self._short_form(place, each.value)
            elif found := self._manifest(place, each.value, names[id(each)], work_input):
                yield found

    def _manifest(self, place: str, value: Any, name: str, work_input: WorkInput) -> Entry | Refusal | Remark | None:
        try:
            kind, _ = kind_of(value)
            if kind == "SystemWorkload":
                raise Problem("cannot be SystemWorkload here; use `queueing apply` for it", "kind")
            if kind in COMPANION_KINDS:
                return Remark(place, f"{name} counts for the work in this file, and is not stored")
            if kind in KINDS:
                self._has_configuration = True
                return Remark(place, f"{name} is skipped: `queueing apply` stores configuration", is_warning=True)
            work = work_input.read(value)
        except Problem as problem:
            return Refusal(place, problem.about(title(value, "Workload")).detail)
        except (Invalid, TooLarge) as error:
            return Refusal(place, error.detail)
        if isinstance(work, Skipped):
            return Remark(
                place, f"{name} {work.effect or 'is skipped: it needs no quota'}", is_warning=bool(work.effect)
            )
        return self._entry(place, work) if work else None

    def _short_form(self, place: str, value: Any) -> Entry | Refusal:
        if isinstance(value, dict) and value.get("namespace") in (None, ""):
            value["namespace"] = self._submitter.chosen_namespace
        try:
            submission = read_submission(value)
        except QueueingError as error:
            return Refusal(place, error.detail)
        return self._entry(place, submission)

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

    def _entry(self, place: str, submission: Submission) -> Entry | Refusal:
        submitter = self._submitter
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


def _is_manifest(value: Any) -> bool:
    return isinstance(value, dict) and ("kind" in value or "apiVersion" in value)
