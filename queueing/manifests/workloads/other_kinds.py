"""Rewrites work of the kinds in `job_kinds`, other than a Job, into the short form."""

import hashlib
import json
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any, NamedTuple

from pydantic import PrivateAttr

from queueing.manifests import fields
from queueing.manifests.job_kinds.cursor import Cursor
from queueing.manifests.job_kinds.pod_sources import PodSource
from queueing.manifests.job_kinds.table import JOB_KINDS, JobKind
from queueing.manifests.problems import Path, Problem, printable, sentence, shown, within
from queueing.manifests.strict import Note, notes_in, validated
from queueing.manifests.workloads import annotations, pod_groups
from queueing.manifests.workloads.companions import Companions
from queueing.manifests.workloads.digest import digest_of_parts
from queueing.manifests.workloads.jobs import HAD_FINISHED, Submitted
from queueing.manifests.workloads.pod_groups import entries_of
from queueing.manifests.workloads.short_form import MAX_POD_SETS
from queueing.manifests.workloads.templates import PodTemplate, pod_set_fields
from queueing.model.arrays import MAX_ELEMENTS
from queueing.model.submission import Submission

_OF_OBJECTS = (annotations.QUEUE, annotations.PRIORITY_CLASS, annotations.MAX_EXECUTION_TIME)
_OF_POD_INTEGRATION = (
    pod_groups.GROUP_NAME,
    pod_groups.TOTAL_COUNT,
    pod_groups.FAST_ADMISSION,
    pod_groups.ROLE,
    *(f"kueue.x-k8s.io/pod-{word}" for word in ("group-serving", "group-pod-index-label", "suspending-parent")),
    "kueue.x-k8s.io/retriable-in-group",
)


class _Found(NamedTuple):
    source: PodSource
    template: PodTemplate
    elsewhere: str | None
    """What to call the template, if it is not in the object."""
    role: str | None = None

    def located(self, path: Path, message: str) -> Note:
        if self.elsewhere is None:
            return (*(self.source.path or ()), *path), message
        return (), sentence(f"has {self.elsewhere}", path, message)


class OtherWork(Submitted):
    spec: dict[str, Any]
    _name: str = PrivateAttr()
    _written: dict[str, Any] = PrivateAttr()
    _found: list[_Found] = PrivateAttr()
    _is_group: bool = PrivateAttr()

    @classmethod
    def read(cls, value: dict[str, Any], companions: Companions, group: Sequence[dict[str, Any]] = ()) -> "OtherWork":
        """`group` has all the Pods of the group that this one is the first of."""
        name, kind = value["kind"], JOB_KINDS[value["kind"]]
        _check_version(kind, value.get("apiVersion"))
        is_group, pods = pod_groups.group_of(value) is not None, group or [value]
        self = validated(cls, value | {"metadata": pod_groups.group_metadata(pods)} if is_group else value)
        if runner := annotations.runner_in(self.metadata.annotations):
            message = f"cannot be {runner} for a {name}; write it as a Job, or remove this to start the work yourself"
            raise Problem(message, "metadata", "annotations", annotations.RUN)
        self._name, self._written, self._is_group = name, value, is_group
        if is_group:
            self._found = [self._of_member(pod, count) for pod, count in pod_groups.counted_pods(pods)]
            return self
        sources = kind.pod_sets(value, partial(companions.runtime, self.namespace_or(companions.default_namespace)))
        if kind.admits_each_pod:  # Kueue sees only the pods, so their labels count too.
            of_pods = entries_of(sources[0].template, "labels")
            with within("spec", "template", "metadata", "labels"):
                inherited = fields.labels({key: of_pods[key] for key in _OF_OBJECTS if key in of_pods})
            self.metadata.labels = inherited | (self.metadata.labels or {})
        self._found = [
            self._validated(each, f"a pod set {each.name}" if each.path is None else None) for each in sources
        ]
        return self

    def _of_member(self, pod: dict[str, Any], count: int) -> _Found:
        name = pod["metadata"].get("name") or pod["metadata"].get("generateName")
        elsewhere = None if pod is self._written else f"in its group the Pod {printable(str(name))}"
        with _reported(elsewhere):
            (source,) = JOB_KINDS["Pod"].pod_sets(pod)
            role = Cursor(
                entries_of(pod, "annotations").get(pod_groups.ROLE), ("metadata", "annotations", pod_groups.ROLE)
            )
            given = role.pod_set_name() if role else None
        return self._validated(PodSource(source.name, count, source.template, ()), elsewhere)._replace(role=given)

    def _validated(self, source: PodSource, elsewhere: str | None) -> _Found:
        with _reported(elsewhere, source.path):
            template = validated(PodTemplate, source.template)
        # What the object says too, or Kueue puts on its pods, is no mistake in a template.
        if metadata := template.metadata:
            for entries, own in (
                (metadata.labels, self.metadata.labels),
                (metadata.annotations, self.metadata.annotations),
            ):
                for key, value in list((entries or {}).items()):
                    is_repeated = key.startswith(annotations.PREFIXES) and (own or {}).get(key) == value
                    if entries and key not in annotations.OF_PODS and (is_repeated or key in _OF_POD_INTEGRATION):
                        del entries[key]
        return _Found(source, template, elsewhere)

    def templates(self) -> list[tuple[Path | None, PodTemplate]]:
        return [(None if each.elsewhere else each.source.path, each.template) for each in self._found]

    def submission(self, written: dict[str, Any]) -> Submission:
        found, pod_sets = self._queueing_fields(), list[dict[str, Any]]()
        for each in self._found:
            try:
                pod_set = pod_set_fields(each.template)
            except Problem as problem:
                path, message = each.located(problem.path[1:], problem.message)
                raise Problem(message, *path) from None
            if each.source.count > fields.MAX_INT32:
                raise Problem(f"asks for more than {fields.MAX_INT32} pods in {each.source.name}; lower that", "spec")
            pod_sets.append(pod_set | {"name": each.source.name, "count": each.source.count})
        if self._is_group:
            pod_sets = _by_role(pod_sets, [each.role for each in self._found])
        elif JOB_KINDS[self._name].admits_each_pod and (count := pod_sets[0]["count"]) > 1:
            if count > MAX_ELEMENTS:
                raise Problem(f"must be at most {MAX_ELEMENTS}, not {count}", "spec", "replicas")
            pod_sets[0]["count"], found["array"] = 1, ({"indexes": f"0-{count - 1}"}, ("spec", "replicas"))
        return self._rewritten(found | self._grace_period(), pod_sets, {("podSets",): ("spec",)})

    def named_priority_class(self) -> tuple[str, Path] | None:
        if path := JOB_KINDS[self._name].priority_class:
            field = Cursor(self._written)
            for step in path:
                field = field[step]
            if name := field.text():
                return name, path
        return super().named_priority_class()

    def digest(self, value: dict[str, Any]) -> str:
        program = {field: self.spec.get(field) for field in JOB_KINDS[self._name].program}
        return digest_of_parts(program | {"kind": self._name}, [each.source.template for each in self._found])

    def agent_notes(self, written: dict[str, Any]) -> Iterator[Note]:
        return iter(())

    def notice(self) -> str:
        return f"Work of the kind {self._name} only gets quota here, and nothing starts it unless your own runner does"

    def _progress_notes(self, status: dict[str, Any]) -> Iterator[Note]:
        return iter(())

    def notes(self) -> Iterator[Note]:
        if not self._is_group and JOB_KINDS[self._name].outcome(self._written):
            yield ("status",), HAD_FINISHED
        read = [*_OF_OBJECTS, *(_OF_POD_INTEGRATION if self._name == "Pod" else ())]
        yield from annotations.ignored_key_notes(self.metadata.labels, "metadata", "labels", read=read)
        read += annotations.OF_WORKLOADS
        yield from annotations.ignored_key_notes(self.metadata.annotations, "metadata", "annotations", read=read)
        for each in self._found:
            yield from (each.located(*note) for note in notes_in(each.template))


def _check_version(kind: JobKind, version: object) -> None:
    if version is None:
        raise Problem(f"is required; add apiVersion: {kind.api_version}", "apiVersion")
    if version not in (kind.api_version, *(f"{kind.group}/{other}" for other in kind.other_versions)):
        raise Problem(f"cannot be {shown(version)} for this kind; write {kind.api_version}", "apiVersion")


@contextmanager
def _reported(elsewhere: str | None, path: Path | None = None) -> Iterator[None]:
    try:
        with within(*(path or ())):
            yield
    except Problem as problem:
        if elsewhere is None:
            raise
        raise Problem(sentence(f"has {elsewhere}", problem.path, problem.message)) from None


def _by_role(pods: list[dict[str, Any]], roles: list[str | None]) -> list[dict[str, Any]]:
    """Pods that ask for the same share a pod set, which has the labels of the first."""
    pod_sets: dict[str, dict[str, Any]] = {}
    for pod, role in zip(pods, roles, strict=True):
        asked = {field: value for field, value in pod.items() if value and field not in ("count", "labels")}
        name = role or hashlib.sha256(json.dumps(asked, sort_keys=True).encode()).hexdigest()[:8]
        pod_set = pod_sets.setdefault(name, pod | {"name": name, "count": 0})
        if pod_set["requests"] != pod["requests"]:
            message = "is the same for pods with other requests; give each its own, or remove it"
            raise Problem(message, "metadata", "annotations", pod_groups.ROLE)
        pod_set["count"] += pod["count"]
    if len(pod_sets) > MAX_POD_SETS:
        raise Problem(f"has {len(pod_sets)} different pod specs in its group; give at most {MAX_POD_SETS}")
    return [pod_sets[name] for name in sorted(pod_sets)]
