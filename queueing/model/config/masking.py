"""Masks the secrets in two versions of a manifest, so that a diff shows that one changes and not what it is."""

from collections.abc import Iterator
from copy import deepcopy
from urllib.parse import urlsplit

from queueing.model.config.manifest import Body

_Place = tuple[str, ...]


def masked(before: Body | None, after: Body | None) -> tuple[Body | None, Body | None]:
    """Diffs end up in the logs of CI jobs, so this hides more than an admin's GET does."""
    copies = deepcopy(before), deepcopy(after)
    old, new = ({place: holder[field] for place, holder, field in _secrets(each or {})} for each in copies)
    for body, side in zip(copies, ("before", "after"), strict=True):
        for place, holder, field in list(_secrets(body or {})):
            differs = place in old and place in new and old[place] != new[place]
            shown = _origin(holder[field]) if place == ("url",) else ""
            holder[field] = f"{shown}*** ({side})" if differs else f"{shown}***"
    return copies


def _secrets(body: Body) -> Iterator[tuple[_Place, Body, str]]:
    """Yields each secret's place, the mapping that holds it, and its key there."""
    spec = body.get("spec", body)  # A workload's short form has no spec.
    webhook = spec.get("webhook", {})
    # A URL's path or query may itself be a key.
    yield from (((field,), webhook, field) for field in ("url", "secret") if field in webhook)
    for pod_set in spec.get("podSets", ()):
        yield from ((("env", pod_set["name"], name), pod_set["env"], name) for name in pod_set.get("env", ()))


def _origin(url: str) -> str:
    parts = urlsplit(url)
    return f"{parts.scheme}://{parts.netloc}/"
