"""Looks up what completes a manifest of work: its PriorityClass, its namespace's LimitRanges, and its runtime."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from copy import copy

import msgspec

from queueing.manifests.formats.values import MAX_BYTES
from queueing.manifests.problems import Problem
from queueing.manifests.workloads.pods import PodSpec
from queueing.model.config.manifest import Body, Manifest

Stored = Callable[[str, str], Iterable[Body]]
"""Takes a kind and a namespace, which is empty for a kind that has none, and returns those that were applied."""


class Companions:
    """Those of the input count over stored ones of the same name. Each kind is fetched once, and only when needed."""

    def __init__(self, stored: Stored | None = None, default_namespace: str = "default") -> None:
        self.default_namespace = default_namespace
        self._stored = stored
        self._runtime_bytes = 0
        self._only_runtime: Body | None = None
        self._own = defaultdict[tuple[str, str], dict[str, Body]](dict)
        self._fetched: dict[tuple[str, str], dict[str, Body]] = {}
        self._defaults: dict[str, tuple[dict[str, str], dict[str, str]]] = {}

    def begin_input(self) -> None:
        """Each part of a long file has the limits of an input to itself."""
        self._runtime_bytes = 0

    def add(self, manifest: Manifest) -> None:
        self._own[manifest.key.kind, manifest.key.namespace][manifest.key.name] = manifest.body
        self._defaults.pop(manifest.key.namespace, None)

    def with_runtime(self, runtime: Body) -> "Companions":
        """Returns those for one TrainJob that comes with the runtime which it names."""
        other = copy(self)
        other._only_runtime = runtime
        return other

    def priority(self, name: str) -> int | None:
        return found["value"] if (found := self._find("PriorityClass", "", name)) else None

    def runtime(self, namespace: str, kind: str, name: str) -> Body | None:
        found = self._only_runtime or self._find(kind, namespace if kind == "TrainingRuntime" else "", name)
        # A short TrainJob costs as much to read as its runtime, so each use counts like a YAML alias.
        self._runtime_bytes += len(msgspec.json.encode(found))
        if self._runtime_bytes > MAX_BYTES:
            raise Problem("brings the input's runtimes, counted at each use, past 16 MiB; send it in parts")
        return found

    def give_defaults(self, namespace: str, pod: PodSpec) -> None:
        """As in Kubernetes, a container's own limit is its request before any default is."""
        if namespace not in self._defaults:
            self._defaults[namespace] = self._container_defaults(namespace)
        requests, limits = self._defaults[namespace]
        for container in (*pod.init_containers, *pod.containers) if requests else ():
            own = container.resources
            own.requests = requests | (own.limits or {}) | (own.requests or {})
            own.limits = limits | (own.limits or {})

    def _container_defaults(self, namespace: str) -> tuple[dict[str, str], dict[str, str]]:
        """Returns requests and limits. Of several LimitRanges, the first by name counts."""
        requests, limits = dict[str, str](), dict[str, str]()
        ranges = self._fetch("LimitRange", namespace) | self._own["LimitRange", namespace]
        for name in sorted(ranges):
            for each in ranges[name]["spec"].get("limits", ()):
                if each["type"] == "Container":
                    # Kubernetes fills these in from one another when it stores a LimitRange.
                    default = each.get("max", {}) | each.get("default", {})
                    limits = default | limits
                    requests = each.get("min", {}) | default | each.get("defaultRequest", {}) | requests
        return requests, limits

    def _find(self, kind: str, namespace: str, name: str) -> Body | None:
        return self._own[kind, namespace].get(name) or self._fetch(kind, namespace).get(name)

    def _fetch(self, kind: str, namespace: str) -> dict[str, Body]:
        if (kind, namespace) not in self._fetched:
            bodies = self._stored(kind, namespace) if self._stored else ()
            self._fetched[kind, namespace] = {each["metadata"]["name"]: each for each in bodies}
        return self._fetched[kind, namespace]
