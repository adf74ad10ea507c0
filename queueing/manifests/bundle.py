"""Reads the documents of one apply into a bundle: its manifests, its workloads and their warnings."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice
from typing import Any

from msgspec.structs import replace

from queueing.manifests.formats.documents import read_documents, within_limit
from queueing.manifests.formats.values import Document
from queueing.manifests.kinds.companions import COMPANION_KINDS
from queueing.manifests.kinds.reading import read_manifest
from queueing.manifests.kinds.registry import KINDS, is_other_work, kind_of
from queueing.manifests.problems import Problem, sentence, shown
from queueing.manifests.strict import Note
from queueing.manifests.workloads.companions import Companions
from queueing.manifests.workloads.inputs import Skipped, WorkInput, placed, set_namespace
from queueing.manifests.workloads.submissions import title
from queueing.model.config.manifest import Key, Manifest
from queueing.model.errors import Invalid
from queueing.model.submission import Submission

MAX_WARNINGS = 10_000

_MOST_NAMED = 20
_SKIPPED = "Skipped, as needing no quota"
_CONFIGURATION_ENTRY = "controller_manager_config.yaml"


@dataclass
class Bundle:
    manifests: list[Manifest] = field(default_factory=list)
    submissions: list[Submission] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    """They are about every object, the submissions included."""

    skipped: list[str] = field(default_factory=list)
    """The objects that decide nothing, such as Services."""

    def notices(self) -> list[str]:
        notices = sorted({each.notice for each in self.submissions if each.notice})
        if more := len(self.skipped[_MOST_NAMED:]):
            return [*notices, f"{_SKIPPED}: {', '.join(self.skipped[:_MOST_NAMED])} and {more:,} more"]
        return [*notices, f"{_SKIPPED}: {', '.join(self.skipped)}"] if self.skipped else notices

    def keep_companions_unstored(self) -> None:
        """For a caller who may change no configuration. They have counted for the work beside them."""
        if self.submissions:
            unstored = [each.key for each in self.manifests if each.key.kind in COMPANION_KINDS]
            self.manifests = [each for each in self.manifests if each.key.kind not in COMPANION_KINDS]
            self.warn(
                f"{key} counts only for the work in this input, since only an admin can store it" for key in unstored
            )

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


def read_bundle(
    documents: list[Document], namespace: str | None = None, companions: Companions | None = None
) -> Bundle:
    """Validates each object by itself. One that is repeated unchanged counts once, as does a Job with its Workload.

    `namespace` is for the objects that name none, and one that names another is refused.
    """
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
    if namespace:
        for document in documents:
            _put_in(namespace, document)
    work_input = WorkInput(documents, companions or Companions())
    for document in documents:
        value, notes = document.value, list[Note]()
        try:
            kind, is_v1beta1 = kind_of(value)
            if kind in KINDS:
                manifest, manifest_notes = read_manifest(kind, is_v1beta1, value)
                if is_new(manifest.key, manifest, document):
                    bundle.manifests.append(manifest)
                    notes = manifest_notes
            elif isinstance(work := work_input.read(value), Skipped):
                if work.effect:
                    notes = [((), work.effect)]
                else:
                    bundle.skipped.append(title(value, kind))
            elif work:
                content = work.document, work.program_digest
                if not work.name or is_new(Key("Workload", work.namespace, work.name), content, document):
                    bundle.submissions.append(replace(work, warnings=()))
                    bundle.warn(work.warnings)
        except Problem as problem:
            raise placed(problem, document) from None
        bundle.warn(sentence(title(value, "The object"), path, message) for path, message in notes)
    return bundle


def _put_in(namespace: str, document: Document) -> None:
    value = document.value
    if not (isinstance(value, dict) and isinstance(kind := value.get("kind"), str)):
        return
    is_namespaced = KINDS[kind].namespaced if kind in KINDS else kind == "Workload" or is_other_work(kind, value)
    if (is_namespaced or kind == "Job") and str(own := set_namespace(value, namespace)) != namespace:
        message = f"is {shown(own)}, but the namespace {namespace} was asked for; make them equal, or leave one out"
        raise placed(Problem(message, "metadata", "namespace"), document)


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
