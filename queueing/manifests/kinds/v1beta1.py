"""Rewrites Kueue's v1beta1 manifests as v1beta2. A field is checked before it moves, so errors name it as written."""

from typing import Any

from pydantic import ConfigDict, Field

from queueing.manifests.fields import Name, OptionalName
from queueing.manifests.problems import Problem, within
from queueing.manifests.strict import Note, Strict, validated

Json = dict[str, Any]
_OLD_WORDS = (("whenCanBorrow", "Borrow"), ("whenCanPreempt", "Preempt"))
_FEATURES: dict[str, Json] = {"fairSharing": {}, "waitForPodsReady": {"timeout": "5m", "blockAdmission": True}}
"""The features that v1beta1 switches on with `enable`, with the defaults that v1beta2 does not share."""


class _Moved(Strict):
    model_config = ConfigDict(defer_build=True)

    cohort: OptionalName = None
    admission_checks: list[Name] = Field(default_factory=list, max_length=64)
    enable: bool = False


def _take(fields: Json, *names: str) -> _Moved:
    return validated(_Moved, {name: fields.pop(name) for name in names if name in fields})


def _cluster_queue(manifest: Json) -> Json:
    if not isinstance(manifest.get("spec"), dict):
        return manifest
    spec = dict(manifest["spec"])
    with within("spec"):
        moved = _take(spec, "cohort", "admissionChecks")
        if moved.cohort:
            _put(spec, "cohort", "cohortName", moved.cohort)
        if moved.admission_checks:
            rules = [{"name": name} for name in dict.fromkeys(moved.admission_checks)]
            _put(spec, "admissionChecks", "admissionChecksStrategy", {"admissionChecks": rules})
    if isinstance(fungibility := spec.get("flavorFungibility"), dict):
        renamed = {field: "MayStopSearch" for field, word in _OLD_WORDS if fungibility.get(field) == word}
        spec["flavorFungibility"] = fungibility | renamed
    return manifest | {"spec": spec}


def _put(spec: Json, old: str, new: str, value: Any) -> None:
    if spec.get(new):
        raise Problem(f"cannot be combined with {new}; keep one of them", old)
    spec[new] = value


def _configuration(manifest: Json) -> Json:
    manifest = dict(manifest)
    for feature, default in _FEATURES.items():
        if isinstance(manifest.get(feature), dict):
            given = {name: value for name, value in manifest[feature].items() if value is not None}
            with within(feature):
                enabled = _take(given, "enable").enable
            manifest[feature] = default | given if enabled else None
    return manifest


def upgraded(kind: str, manifest: Json) -> tuple[Json, list[Note]]:
    if kind == "Configuration":
        unswitched = [
            name for name in _FEATURES if isinstance(part := manifest.get(name), dict) and "enable" not in part
        ]
        return _configuration(manifest), [((name,), "is off, as in Kueue; add enable: true") for name in unswitched]
    return _cluster_queue(manifest) if kind == "ClusterQueue" else manifest, []
