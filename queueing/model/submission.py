"""A validated submission: what a user asks for, whichever form it came in."""

from datetime import datetime
from decimal import Decimal
from typing import Any, Literal

from msgspec import Struct

from queueing.model.dependencies import After
from queueing.model.kubernetes import KubernetesWork
from queueing.model.matching import PodTerm, Requirement, Toleration

DEFAULT_QUEUE = "default"
DEFAULT_PRIORITY_CLASS = "default"
"""As in Kueue, a LocalQueue and a WorkloadPriorityClass of these names serve work that names none."""


class TopologyRequest(Struct, frozen=True, omit_defaults=True):
    """A level is named by its node label. With neither, the request is unconstrained."""

    required: str | None = None
    preferred: str | None = None


class PodSet(Struct, frozen=True, omit_defaults=True):
    name: str
    count: int
    requests: dict[str, int]
    """What one pod requests, in accounting units: thousandths for cpu, whole units otherwise."""
    min_count: int | None = None
    over_limit: tuple[str, ...] = ()
    """Resources whose request exceeds their limit. Such a workload is accepted, but never planned."""
    tolerations: tuple[Toleration, ...] = ()
    node_selector: dict[str, str] = {}
    node_affinity: tuple[tuple[Requirement, ...], ...] = ()
    """The required terms, of which one must hold with all of its requirements."""
    node_name: str | None = None
    min_availability: Decimal | None = None
    topology: TopologyRequest | None = None
    labels: dict[str, str] = {}
    """Its pods carry these over their workload's."""
    affinity: tuple[PodTerm, ...] = ()
    anti_affinity: tuple[PodTerm, ...] = ()
    agent_namespace: str | None = None
    """Set if agents run its command. It is the workload's namespace, which those agents must serve."""
    bridge: str | None = None
    """Set if its Job was created in that bridge's cluster."""
    dispatch_namespace: str | None = None
    """Set if a bridge is to create its Job. It is the workload's namespace, which that bridge must serve."""


class Terms(Struct, frozen=True, omit_defaults=True):
    """The conditions under which a workload runs."""

    grace_period_seconds: int | None = None
    """None leaves it to `Workload.grace_seconds`."""
    lease_seconds: int | None = None
    on_lease_expiry: Literal["Deactivate", "Requeue"] = "Deactivate"
    maximum_execution_time_seconds: int | None = None
    allowed_flavors: tuple[str, ...] | None = None
    protected: bool = False
    """Anti-affinity repair never evicts it."""
    system_workload: str | None = None
    """The SystemWorkload whose instance it is. No submission can set this."""
    program: int | None = None
    """A fingerprint of what it runs. It is never shown, since it would confirm a guess at a secret in a Job's env."""
    request: int | None = None
    """A fingerprint of the idempotency key that came with its name. It tells a retry from a later submission."""
    retries: int = 0
    retry_backoff_seconds: int | None = None
    retry_on_exit_codes: tuple[int, ...] | None = None
    not_before: datetime | None = None
    after: int | None = None
    """A fingerprint of its dependencies, if it has any. They are stored apart, since there may be thousands."""
    max_parallel: int | None = None
    """The most elements of its array that may hold quota at once."""
    kubernetes: KubernetesWork | None = None


class Submission(Struct, frozen=True, kw_only=True):
    namespace: str = "default"
    names_namespace: bool = True
    """If false, the caller's default namespace replaces `namespace`."""
    owner: str | None = None
    """None means the caller."""
    name: str | None = None
    generate_name: str | None = None
    queue: str
    priority: int | None = None
    """None takes the value of its priority class, or else of the default one, or else 0."""
    priority_class: str | None = None
    labels: dict[str, str] = {}
    active: bool = True
    pod_sets: tuple[PodSet, ...]
    terms: Terms = Terms()
    indexes: tuple[int, ...] = ()
    """If it is an array, its indexes in ascending order."""
    after: tuple[After, ...] = ()
    program_digest: str | None = None
    literal_requests: bool = False
    """Its requests mean what they mean in Kubernetes, however unlikely."""
    document: dict[str, Any] = {}
    """The canonical short form, as it is shown. Namespace, name, owner and the two fields above are not in it."""
    warnings: tuple[str, ...] = ()
    notice: str | None = None
    """For a manifest, who will run it. It names no workload, so that it can be said once for a whole file."""

    @property
    def is_in_a_pipeline(self) -> bool:
        return bool(self.indexes or self.after)
