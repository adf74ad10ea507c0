"""Sums up what a Job asks for, so that an edit is noticed. It leaves out the rest, to which defaults may be added.

An operator writes an object back in its own spelling when it adds a finalizer, so spelling must make no difference.
"""

from collections.abc import Iterable
from hashlib import sha256
from typing import Any

import msgspec

from queueing.manifests.job_kinds.pod_sources import PodSource
from queueing.manifests.workloads.annotations import PRIORITY_CLASS, QUEUE
from queueing.model.errors import Invalid
from queueing.model.quantity import to_units
from queueing.schemas import Json


def digest_of(labels: Json, pod_sets: Iterable[PodSource], edits: int) -> str:
    asked = [edits, labels.get(QUEUE), labels.get(PRIORITY_CLASS), *map(_demands, pod_sets)]
    return sha256(msgspec.json.encode(asked, order="deterministic")).hexdigest()[:16]


def _demands(pod_set: PodSource) -> list[object]:
    pod = pod_set.template.get("spec") or {}
    holders = [pod, *(pod.get("initContainers") or ()), *(pod.get("containers") or ())]
    places = _without_blanks({field: pod.get(field) for field in ("tolerations", "affinity")})
    return [pod_set.name, pod_set.count, pod.get("nodeSelector") or None, places, *map(_amounts, holders)]


def _amounts(holder: Json) -> list[dict[str, object]]:
    resources = holder.get("resources") or {}
    given = (resources.get(field) or {} for field in ("requests", "limits"))
    return [{name: _units(name, quantity) for name, quantity in each.items()} for each in given]


def _units(resource: str, quantity: Any) -> object:
    try:
        return to_units(resource, quantity)
    except Invalid:  # The service says what is wrong with it.
        return quantity


def _without_blanks(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: kept for key, each in value.items() if (kept := _without_blanks(each)) not in (None, "", [], {})}
    return [*map(_without_blanks, value)] if isinstance(value, list) else value
