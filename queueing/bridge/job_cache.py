"""The labelled Jobs as the watches have last shown them. They are kept as JSON, which takes a tenth of the memory."""

from collections.abc import Callable
from typing import NamedTuple

import msgspec

from queueing.bridge.connection import Key
from queueing.bridge.jobs import Job
from queueing.bridge.kinds import KINDS, Kind
from queueing.bridge.settings import Namespaces

_OWNERS = KINDS.keys() - {"Job"}


class _Entry(NamedTuple):
    kind: Kind
    uid: str
    json: bytes
    is_done: bool
    started_as: object
    """If it has been started: what an edit by its user would change."""


class JobCache:
    def __init__(self, namespaces: Namespaces, on_change: Callable[[Key], None]) -> None:
        self._namespaces, self._on_change = namespaces, on_change
        self._entries: dict[Key, _Entry] = {}

    def get(self, key: Key) -> Job | None:
        entry = self._entries.get(key)
        return Job(entry.kind, msgspec.json.decode(entry.json)) if entry else None

    def not_done(self) -> list[Key]:
        return [key for key, each in self._entries.items() if not each.is_done]

    def keep(self, job: Job, is_there: bool) -> None:
        if (namespace := self._namespaces.in_service(job.namespace)) is None or self._is_part_of_another(job):
            return
        key = Key(namespace, job.workload_name)
        before, is_done = self._entries.get(key), job.outcome is not None and not job.has_finalizer
        started_as = (job.metadata.get("generation"), job.metadata.get("labels")) if job.is_started else None
        if is_there:
            self._entries[key] = _Entry(job.kind, job.uid, msgspec.json.encode(job.body), is_done, started_as)
        elif before and before.uid == job.uid:
            del self._entries[key]
        if (
            is_there
            and before
            and before.uid == job.uid
            and before.started_as in (None, started_as)
            and job.is_starting
        ):
            return  # Most events are of this kind, and none needs a look at the workload.
        if not is_done or (before and not before.is_done):
            self._on_change(key)

    def prune(self, kind: Kind, listed: set[str]) -> None:
        for key in [key for key, each in self._entries.items() if each.kind is kind and each.uid not in listed]:
            del self._entries[key]
            self._on_change(key)

    def _is_part_of_another(self, job: Job) -> bool:
        """An operator may copy the queue's label to what it makes, as from a RayJob to its RayCluster."""
        owners = job.metadata.get("ownerReferences", ())
        return any(each.get("controller") and each.get("kind") in _OWNERS for each in owners)
