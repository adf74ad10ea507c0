"""A queue's stop and a node's cordon. Commands set them, so a manifest changes one only if it has the field."""

from collections.abc import Iterator
from typing import NamedTuple

from queueing.model.config.catalog import Body
from queueing.model.config.manifest import Manifest


class _Stop(NamedTuple):
    field: str
    lifted: str | bool
    """The field's value while there is no stop."""
    lifted_in_yaml: str
    state: str
    command: str
    """The command that lifts it."""


_OF_A_QUEUE = _Stop("stopPolicy", "None", "None", "stopped", "resume")
_STOPS = {
    "ClusterQueue": _OF_A_QUEUE,
    "LocalQueue": _OF_A_QUEUE,
    "Node": _Stop("unschedulable", False, "false", "cordoned", "uncordon"),
}


def with_stop(manifest: Manifest, stored: Body | None) -> Body:
    """The manifest's body. If it lacks the field, that comes from the stored object, or else is the default."""
    body = manifest.body
    if (stop := _STOPS.get(manifest.key.kind)) is None or stop.field in body["spec"]:
        return body
    return body | {"spec": body["spec"] | {stop.field: _value(stop, stored)}}


def stop_warnings(manifest: Manifest, stored: Body | None) -> Iterator[str]:
    """Whoever applies a file may not know of the stop, and so hears whether it stays or is lifted."""
    if (stop := _STOPS.get(manifest.key.kind)) is None or (value := _value(stop, stored)) == stop.lifted:
        return
    spec, lifting = manifest.body["spec"], f"spec.{stop.field}: {stop.lifted_in_yaml}"
    if stop.field not in spec:
        state = f"{stop.state} ({value})" if isinstance(value, str) else stop.state
        yield f"{manifest.key} is still {state}; to lift that, {stop.command} it, or apply it with {lifting}"
    elif spec[stop.field] == stop.lifted:
        yield (
            f"{manifest.key} was {stop.state}, and this manifest lifts that with {lifting}; "
            "a manifest without the field leaves it as it is"
        )


def _value(stop: _Stop, stored: Body | None) -> object:
    return stop.lifted if stored is None else stored["spec"].get(stop.field, stop.lifted)
