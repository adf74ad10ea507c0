"""Validates one configuration object, and compiles it."""

from itertools import chain
from typing import Any

from queueing.manifests.compiler import from_body
from queueing.manifests.kinds import v1beta1
from queueing.manifests.kinds.registry import KINDS
from queueing.manifests.strict import Note, first_notes, notes_in, stored, validated
from queueing.model.config.manifest import CONFIGURATION, Key, Manifest


def read_manifest(name: str, is_v1beta1: bool, value: dict[str, Any]) -> tuple[Manifest, list[Note]]:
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
