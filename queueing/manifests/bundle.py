"""Reads the documents of one apply into a bundle: its manifests, its workloads and their warnings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import chain, islice
from typing import Any

from msgspec.structs import replace

from queueing.manifests.compiler import from_body
from queueing.manifests.formats.documents import read_documents, within_limit
from queueing.manifests.formats.values import Document
from queueing.manifests.kinds import v1beta1
from queueing.manifests.kinds.registry import KINDS, effect_of_passing_over, is_other_work, kind_of, workload_model
from queueing.manifests.problems import Problem, sentence
from queueing.manifests.strict import Note, first_notes, notes_in, stored, validated
from queueing.manifests.workloads.exports import ExportedWorkloads
from queueing.manifests.workloads.submissions import read_workload, title
from queueing.model.config.manifest import CONFIGURATION, Key, Manifest
from queueing.model.errors import Invalid
from queueing.model.submission import Submission

MAX_WARNINGS = 10_000

_CONFIGURATION_ENTRY = "controller_manager_config.yaml"


@dataclass
class Bundle:
    manifests: list[Manifest] = field(default_factory=list)
    submissions: list[Submission] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """They are about every object, the submissions included."""

    def warn(self, warnings: Iterable[str]) -> None:
        if len(self.warnings) <= MAX_WARNINGS:
            self.warnings += warnings
            if len(self.warnings) > MAX_WARNINGS:
                self.warnings = capped(self.warnings)


def capped(warnings: Iterable[str]) -> list[str]:
    first = list(islice(warnings, MAX_WARNINGS + 1))
    if len(first) > MAX_WARNINGS:
        first[-1] = f"The input has more than {MAX_WARNINGS:,} warnings; see to these, and the rest are shown"
    return first


def read_bundle(documents: list[Document]) -> Bundle:
    """Validates each object by itself. One that is repeated unchanged counts once, as does a Job with its Workload."""
    if not documents:
        raise Invalid("the input holds no objects; send at least one manifest")
    bundle = Bundle()
    seen: dict[Key, tuple[Any, Document]] = {}

    def is_new(key: Key, content: Any, document: Document) -> bool:
        if key not in seen:
            seen[key] = content, document
            return True
        if seen[key][0] != content:
            raise Problem(f"is also defined, differently, at {seen[key][1].where()}; keep one of them")
        return False

    documents = within_limit(list(_unwrapped(documents)))
    exported = ExportedWorkloads([document.value for document in documents])
    for document in documents:
        value, notes = document.value, list[Note]()
        try:
            kind, is_v1beta1 = kind_of(value)
            if kind in KINDS:
                manifest, manifest_notes = _manifest(kind, is_v1beta1, value)
                if is_new(manifest.key, manifest, document):
                    bundle.manifests.append(manifest)
                    notes = manifest_notes
            elif model := workload_model(kind, is_v1beta1):
                if why := exported.why_passed_over(value):
                    notes = [((), why)]
                else:
                    work = read_workload(model, value)
                    content = work.document, work.program_digest
                    if not work.name or is_new(Key("Workload", work.namespace, work.name), content, document):
                        bundle.submissions.append(replace(work, warnings=()))
                        bundle.warn(work.warnings)
            elif is_other_work(kind, value):
                if not (why := exported.why_passed_over(value)):
                    raise Problem(
                        "is work of a kind that is not read, so it would never run; write it as a Job or a Workload, "
                        "or leave it out",
                    )
                notes = [((), why)]
            elif effect := effect_of_passing_over(kind):
                notes = [((), f"is passed over: {effect}")]
        except Problem as problem:
            raise problem.about(f"{title(value, 'The object')} ({document.where(problem.path)})") from None
        bundle.warn(sentence(title(value, "The object"), path, message) for path, message in notes)
    return bundle


def _manifest(name: str, is_v1beta1: bool, value: dict[str, Any]) -> tuple[Manifest, list[Note]]:
    kind = KINDS[name]
    value, notes = v1beta1.upgraded(name, value) if is_v1beta1 else (value, [])
    model = validated(kind.model, value)
    body = {"apiVersion": kind.api_version, "kind": name, **stored(model)}
    if name == CONFIGURATION.kind:
        key = CONFIGURATION
    else:
        metadata = body["metadata"]
        if not kind.namespaced:
            del metadata["namespace"]
        key = Key(name, metadata.get("namespace", ""), metadata["name"])
    return from_body(key, body), first_notes(chain(notes, notes_in(model)))


def _unwrapped(documents: list[Document]) -> Iterator[Document]:
    """Yields the documents, with Kueue's Configuration taken out of the ConfigMap that usually holds it."""
    opened: str | None = None
    for document in documents:
        match document.value:
            # Other controllers use the same entry name for their own settings.
            case {"kind": "ConfigMap", "data": {"controller_manager_config.yaml": str(text)}} if "kueue" in text:
                # Only one is opened, since each gets the limits of a whole input to itself.
                if opened is None:
                    opened = text
                    yield from read_documents(text.encode(), f"{_CONFIGURATION_ENTRY} in {document.where()}")
                elif text != opened:
                    what = f"{title(document.value, 'ConfigMap')} ({document.where()})"
                    raise Problem("holds a second Configuration; keep one of them").about(what)
            case _:
                yield document
