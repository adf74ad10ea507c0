"""Work that runs in a Kubernetes cluster, where a bridge starts and stops it.

A *gated* workload stands for a Job that was created in a cluster. A *dispatched* one was submitted here with its
manifest, and the bridge of the flavor that it is admitted on creates the Job.
"""

from enum import StrEnum

from msgspec import Struct

MANIFEST = "manifest"
"""The field of a dispatched workload's short form that holds its Job."""
BRIDGE_LABEL = "queueing/bridge"
"""It marks the Nodes that a bridge mirrors."""
STATE, ORIGIN, STATUS = BRIDGE_ANNOTATIONS = "queueing/bridge-state", "queueing/dispatched-from", "queueing/status"
"""A bridge writes these on Jobs. The last is for people."""
POD_LABEL = "queueing/workload"
"""Pods carry their workload's uid, by which they are found even when their Job is gone."""
MAX_ITEMS = 256
POLL_SECONDS = 10


class JobRef(Struct, frozen=True):
    """An object in a cluster: a Job, or work of another kind."""

    kind: str
    namespace: str
    name: str
    uid: str


class KubernetesWork(Struct, frozen=True, omit_defaults=True):
    """Its fields are set for a gated workload, and None for a dispatched one."""

    bridge: str | None = None
    job: JobRef | None = None
    digest: str | None = None
    """The bridge's digest of what the Job asks for, by which it notices an edit."""


class Action(StrEnum):
    """What a bridge reports about a workload."""

    CLAIM = "Claim"
    BLOCKED = "Blocked"
    READY = "Ready"
    RECLAIM = "Reclaim"
    REQUEUE = "Requeue"
    RELEASE = "Release"
    FINISH = "Finish"
    CANCEL = "Cancel"
    DELETE = "Delete"
