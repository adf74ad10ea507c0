"""The pods of an attempt that agents run: where each is, and how far it has got.

A pod is one run of its pod set's command. Its *rank* counts the attempt's pods from 0, by pod set and then by node.
"""

from collections.abc import Iterator
from enum import StrEnum

from msgspec import Struct

from queueing.model.states import Reason

MAX_PODS = 4096
GPU, MAX_GPUS = "nvidia.com/gpu", 1024
"""The resource that agents share out by device, and how many of them one agent may have."""
MAX_LOG_BYTES = 8 * 2**20
"""How much of a pod's output is kept. The oldest goes first."""
MAX_MESSAGE_LENGTH = 1024
"""Of the words in which an agent says how a pod ended."""
MAX_REPORTS, MAX_REPORTED_BYTES = 256, 512 * 1024
"""One call of an agent reports on this many pods, with this much output for each."""
POLL_SECONDS, SILENT_SECONDS = 10, 30
"""An agent is answered at least this often, and its node is not ready after this long without a call."""
LEASE_SECONDS = 660
"""How long a pod runs on while its agent gets no answer, unless its workload has a `leaseSeconds`."""

ADDRESS_PATTERN = r"^[-.:%_A-Za-z0-9]{1,253}$"
"""A host name or an IP address, at which a pod's peers reach it."""


def pod_id(uid: str, attempt: int, rank: int) -> str:
    return f"{uid}.{attempt}.{rank}"


class Ending(StrEnum):
    """How a pod ended."""

    EXITED = "Exited"
    OOM_KILLED = "OOMKilled"
    START_FAILED = "StartFailed"
    STOPPED = "Stopped"
    """Its agent stopped it, so its exit code says nothing about the work."""
    REFUSED = "Refused"
    """Its agent could not take new work, and has never started its command."""
    LOST = "Lost"
    """Its machine is gone, or was restarted."""


class PodEnd(Struct, frozen=True, omit_defaults=True):
    ending: Ending
    exit_code: int | None = None
    """As a shell gives it: 128 plus the number of a signal, 127 for a missing program."""
    message: str | None = None
    output_bytes: int = 0

    @property
    def is_result(self) -> bool:
        """Whether the command came to its own end."""
        return self.ending not in (Ending.STOPPED, Ending.REFUSED, Ending.LOST)

    @property
    def is_failure(self) -> bool:
        return self.is_result and self.exit_code != 0


class Place(Struct, frozen=True, array_like=True):
    pod_set: str
    node: str


class Rendezvous(Struct, frozen=True):
    """Where the other pods reach rank 0."""

    address: str
    port: int


class Failure(Struct, frozen=True):
    """The first pod's failure, which is that of the whole attempt."""

    reason: Reason
    message: str
    exit_code: int | None


class Pods(Struct, omit_defaults=True):
    places: tuple[Place, ...]
    """By rank."""
    prepared: set[int] = set()
    """The ranks whose agents are ready to start them."""
    started: set[int] = set()
    ended: dict[int, PodEnd] = {}
    rendezvous: Rendezvous | None = None
    failure: Failure | None = None

    @property
    def may_start(self) -> bool:
        """Several pods start together, once every one of them is prepared."""
        return len(self.places) in (1, len(self.prepared))

    @property
    def have_ended(self) -> bool:
        return len(self.ended) == len(self.places)

    @property
    def live_nodes(self) -> set[str]:
        """The nodes of the pods that have not ended."""
        return {place.node for rank, place in enumerate(self.places) if rank not in self.ended}

    def live_on(self, node: str) -> Iterator[int]:
        return (rank for rank, place in enumerate(self.places) if place.node == node and rank not in self.ended)

    @property
    def exit_code(self) -> int | None:
        if self.failure is not None:
            return self.failure.exit_code
        codes = [self.ended[rank].exit_code for rank in sorted(self.ended)]
        return next(filter(None, codes), 0 if self.have_ended and None not in codes else None)
