"""A Job, or an object of another kind of work, with what the bridge has written on it."""

from functools import cached_property
from typing import Any, TypeVar

import msgspec

from queueing.bridge.digests import digest_of
from queueing.bridge.kinds import Kind
from queueing.bridge.paths import copy_of, set_at, value_at
from queueing.manifests.job_kinds.pod_sources import PodSource
from queueing.model.kubernetes import ORIGIN, STATE
from queueing.model.states import Outcome
from queueing.schemas import Json

T = TypeVar("T")

FINALIZER = "queueing/bridge"
"""It keeps a Job that has started until its outcome has been reported."""


class State(msgspec.Struct, frozen=True, omit_defaults=True):
    workload: str | None = None
    """The uid."""
    digest: str | None = None
    attempt: int = 0
    original: list[tuple[list[str | int], Any]] | None = None
    """While the attempt is started: each field that its start has changed, with the value before. Then it is None."""
    edits: int = 0
    """How often it was queued anew. That is part of the digest, so an edit that is undone gets a new workload too."""


class Origin(msgspec.Struct, frozen=True):
    """The attempt for which a dispatched Job was created. No other attempt uses that Job."""

    name: str
    uid: str
    attempt: int


class Job:
    def __init__(self, kind: Kind, body: Json, runtime: Json | None = None) -> None:
        """`runtime` is a TrainJob's, which has its pod templates."""
        self.kind, self.body, self.runtime = kind, body, runtime
        metadata = self.metadata = body["metadata"]
        self.namespace, self.name, self.uid = metadata["namespace"], metadata["name"], metadata["uid"]
        self.annotations: dict[str, str] = metadata.get("annotations") or {}
        self.state = self._annotated(STATE, State) or State()
        self.origin = self._annotated(ORIGIN, Origin)

    def __str__(self) -> str:
        return f"{self.kind.name} {self.namespace}/{self.name}"

    @property
    def ref(self) -> Json:
        return {"kind": self.kind.name, "namespace": self.namespace, "name": self.name, "uid": self.uid}

    @property
    def workload_name(self) -> str:
        if self.origin:
            return self.origin.name
        return f"{self.kind.name.lower()}-{self.name[:200].rstrip('.-')}-{self.uid[:8]}"

    @property
    def is_suspended(self) -> bool:
        return bool(value_at(self.body, *self.kind.suspend))

    @property
    def is_started(self) -> bool:
        """Whether a bridge has unsuspended it, and has not restored it since."""
        return self.state.original is not None

    @property
    def is_starting(self) -> bool:
        """Whether it has been started, and has nothing to report yet."""
        if not self.is_started or self.is_suspended or self.is_deleting or self.outcome:
            return False
        return self.kind.is_ready(self.body) is False and not value_at(self.body, "status", "succeeded")

    @property
    def is_deleting(self) -> bool:
        return "deletionTimestamp" in self.metadata

    @property
    def has_finalizer(self) -> bool:
        return FINALIZER in self.metadata.get("finalizers", ())

    @cached_property
    def outcome(self) -> Outcome | None:
        return self.kind.entry.outcome(self.body)

    @cached_property
    def original(self) -> Json:
        """The object with the templates that its user wrote. Do not change it."""
        if not self.state.original:
            return self.body
        body = copy_of(self.body)
        for path, value in self.state.original:
            set_at(body, path, value)
        return body

    @cached_property
    def pod_sets(self) -> list[PodSource]:
        """Raises `Problem` if the object is malformed."""
        return self.kind.entry.pod_sets(self.original, lambda *_: self.runtime)

    @cached_property
    def digest(self) -> str:
        return digest_of(self.metadata.get("labels") or {}, self.pod_sets, self.state.edits)

    def manifest(self) -> Json:
        """Returns what the service reads of it."""
        metadata = {"name": self.name, "labels": self.metadata.get("labels"), "annotations": self.annotations}
        spec = self.original["spec"]
        return {"apiVersion": self.kind.entry.api_version, "kind": self.kind.name, "metadata": metadata, "spec": spec}

    def _annotated(self, key: str, type: type[T]) -> T | None:
        try:
            return msgspec.json.decode(self.annotations[key], type=type) if key in self.annotations else None
        except msgspec.DecodeError:
            return None


def annotate(body: Json, key: str, value: str | State | Origin) -> None:
    text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
    set_at(body, ("metadata", "annotations", key), text)


def set_finalizer(body: Json, is_wanted: bool) -> None:
    others = [each for each in body["metadata"].get("finalizers", ()) if each != FINALIZER]
    set_at(body, ("metadata", "finalizers"), [*others, FINALIZER] if is_wanted else others or None)
