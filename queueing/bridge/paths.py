"""Reads and changes the JSON of a Kubernetes object by path, and makes merge patches."""

from collections.abc import Sequence
from typing import Any

import msgspec

from queueing.schemas import Json

Path = Sequence[str | int]


def copy_of(body: Json) -> Json:
    copied: Json = msgspec.json.decode(msgspec.json.encode(body))
    return copied


def value_at(body: Any, *path: str | int) -> Any:
    """Returns None if the path leads to nothing."""
    try:
        for step in path:
            body = body[step]
    except (LookupError, TypeError):
        return None
    return body


def set_at(body: Any, path: Path, value: Any) -> None:
    """None removes the field. Missing mappings on the way are made."""
    if value is None:
        if isinstance(parent := value_at(body, *path[:-1]), dict):
            parent.pop(path[-1], None)
        return
    for step in path[:-1]:
        if isinstance(body, dict) and body.get(step) is None:
            body[step] = {}
        body = body[step]
    body[path[-1]] = value


def merge_patch(before: Json, after: Json) -> Json:
    patch: Json = dict.fromkeys(before.keys() - after.keys())
    for key, new in after.items():
        if (old := before.get(key)) != new:
            patch[key] = merge_patch(old, new) if isinstance(old, dict) and isinstance(new, dict) else new
    return patch
