"""The labels of a SystemWorkload's instances, and the name under which its rollout is woken."""

import hashlib
from collections.abc import Mapping

from queueing.model.arrays import ARRAY_LABEL
from queueing.model.config.manifest import Key
from queueing.model.errors import Invalid

KIND = "SystemWorkload"
SYSTEM_WORKLOAD, POD_SET, VERSION, NODE = LABELS = (
    "queueing/system-workload",
    "queueing/pod-set",
    "queueing/version",
    "queueing/node",
)
_LONGEST_LABEL = 63
_GROUP_PREFIX = "system/"


def node_label(node: str) -> str:
    """Shortens a node's name, which may be longer than a label's value."""
    if len(node) <= _LONGEST_LABEL:
        return node
    return f"{node[:54]}-{hashlib.sha256(node.encode()).hexdigest()[:8]}"


def refuse_marks(subject: str, labels: Mapping[str, str], had: Mapping[str, str] | None = None) -> None:
    """Node agents run whatever carries these labels, so no request may set, change or remove one."""
    for key in LABELS:
        if labels.get(key) != (had.get(key) if had else None):
            raise Invalid(
                f"{subject}: labels: {key} marks the instances of a SystemWorkload, and only the service sets it; "
                "leave it out",
                field=f"labels.{key}",
            )
    if labels.get(ARRAY_LABEL) != (had.get(ARRAY_LABEL) if had else None):
        raise Invalid(
            f"{subject}: labels: {ARRAY_LABEL} marks the elements of an array, and only the service sets it; "
            "leave it out",
            field=f"labels.{ARRAY_LABEL}",
        )


def rollout_group(namespace: str, name: str) -> str:
    """Names a rollout as a scheduling group, so that workers are nudged about it and callers wait for it alike."""
    return f"{_GROUP_PREFIX}{namespace}/{name}"


def rollout_of(group: str) -> Key | None:
    return Key(KIND, *group.removeprefix(_GROUP_PREFIX).split("/", 1)) if group.startswith(_GROUP_PREFIX) else None
