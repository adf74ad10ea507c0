"""Reads the work among the objects of one input, where the others may complete it or stand for it."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from queueing.manifests.formats.values import Document
from queueing.manifests.job_kinds.table import JOB_KINDS
from queueing.manifests.kinds.companions import COMPANION_KINDS
from queueing.manifests.kinds.reading import read_manifest
from queueing.manifests.kinds.registry import KINDS, effect_of_passing_over, is_other_work, kind_of, workload_model
from queueing.manifests.problems import Problem, nearest, sentence, shown
from queueing.manifests.workloads.companions import Companions
from queueing.manifests.workloads.exports import ExportedWorkloads
from queueing.manifests.workloads.pod_groups import group_of
from queueing.manifests.workloads.submissions import read_workload, title
from queueing.model.errors import Invalid
from queueing.model.submission import Submission


class Skipped(NamedTuple):
    """An object that is neither work to submit nor configuration."""

    effect: str | None
    """A warning that reads on from the object's name, unless leaving it out changes nothing."""


class WorkInput:
    def __init__(self, documents: Sequence[Document], companions: Companions) -> None:
        """Raises Invalid for an invalid companion, since the work beside it would be misread without it."""
        self.warnings: list[str] = []
        """They are about the companions."""
        self._companions = companions
        companions.begin_input()
        values = [each.value for each in documents]
        self._exported = ExportedWorkloads(values)
        self._groups: dict[tuple[str, str], dict[object, dict[str, Any]]] = {}
        for document in documents:
            value = document.value
            if isinstance(value, dict) and value.get("kind") in COMPANION_KINDS:
                self._add_companion(document)
            elif (key := _group_key(value)) and not self._exported.why_passed_over(value):
                members = self._groups.setdefault(key, {})
                name = str(value["metadata"].get("name") or "")
                # A named pod that is repeated unchanged counts once.
                members.setdefault(name if name and members.get(name, value) == value else len(members), value)

    def read(self, value: dict[str, Any]) -> Submission | Skipped | None:
        """Takes an object that is not configuration. Returns None for a Pod that the first of its group stands for."""
        kind, is_v1beta1 = kind_of(value)
        model = workload_model(kind, is_v1beta1)
        is_work = kind in ("Job", "Workload") or is_other_work(kind, value)
        if not is_work:
            effect = (
                "it names no queue, and Kueue leaves its namespace alone" if model else effect_of_passing_over(kind)
            )
            return Skipped(effect and f"is passed over: {effect}")
        if why := self._exported.why_passed_over(value):
            return Skipped(why)
        if model is None:
            if near := nearest(kind, JOB_KINDS, cutoff=0.85):
                raise Problem(f"cannot be {shown(kind)}; did you mean {near}?", "kind")
            raise Problem(
                "is work of a kind that is not read, so it would never run; write it as a Job or a Workload, "
                "or leave it out",
            )
        group = list(self._groups[key].values()) if (key := _group_key(value)) else []
        if group and group[0] is not value:
            return None
        return read_workload(model, value, self._companions, group)

    def _add_companion(self, document: Document) -> None:
        value = document.value
        try:
            kind, is_v1beta1 = kind_of(value)
            if KINDS[kind].namespaced:
                set_namespace(value, self._companions.default_namespace)
            manifest, notes = read_manifest(kind, is_v1beta1, value)
        except Problem as problem:
            raise placed(problem, document) from None
        self._companions.add(manifest)
        self.warnings += (sentence(title(value, kind), *note) for note in notes)


def placed(problem: Problem, document: Document) -> Invalid:
    return problem.about(f"{title(document.value, 'The object')} ({document.where(problem.path)})")


def set_namespace(value: dict[str, Any], namespace: str) -> Any:
    """Gives a manifest this namespace if it names none, and returns the one that it has."""
    if value.get("metadata") is None:
        value["metadata"] = {}
    if not isinstance(metadata := value["metadata"], dict):
        return namespace
    if metadata.get("namespace") in (None, ""):
        metadata["namespace"] = namespace
    return metadata["namespace"]


def _group_key(value: Any) -> tuple[str, str] | None:
    name = group_of(value)
    return (str(value["metadata"].get("namespace") or "default"), name) if name else None
