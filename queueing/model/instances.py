"""What marks the instances of a SystemWorkload, and what its rollout is called among the domains."""

import hashlib
from collections.abc import Mapping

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
_DOMAIN = "system/"


def node_label(node: str) -> str:
    """A node's name may be longer than a label's value."""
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


def rollout_group(namespace: str, name: str) -> str:
    """Workers are nudged about a rollout, and callers wait for it, just as for a domain of queues."""
    return f"{_DOMAIN}{namespace}/{name}"


def rollout_of(domain: str) -> Key | None:
    return Key(KIND, *domain.removeprefix(_DOMAIN).split("/", 1)) if domain.startswith(_DOMAIN) else None
