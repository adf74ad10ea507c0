"""The types of a rollout: its stored state, its slots on nodes, and the steps that it takes."""

from datetime import datetime
from enum import Enum, StrEnum, auto
from typing import Any

from msgspec import Struct, field

from queueing.model.amounts import Amounts
from queueing.model.states import HOLDING, Reason, State

Spec = dict[str, Any]
"""A SystemWorkload's spec as it is stored. `versions.fields_of` reads it."""


class Stage(StrEnum):
    PROGRESSING = "Progressing"
    AWAITING_PROMOTION = "AwaitingPromotion"
    SUCCEEDED = "Succeeded"
    FAILED = "Failed"


class Rollout(Struct, frozen=True, kw_only=True):
    """The rollout of a SystemWorkload's newest version."""

    namespace: str
    name: str
    version: int
    specs: dict[int, Spec]
    """The specs of the versions that are in use, or that it may go back to."""
    deleted: bool = False
    stable: int | None = None
    """The latest version that succeeded, and was not undone."""
    earlier_stable: int | None = None
    """The latest version that succeeded before that with another spec."""
    reverted_from: int | None = None
    reverted_to: int | None = None
    """The version whose spec this one has, if it began by going back."""
    applied: Spec | None = None
    """The spec that was applied last, if the rollout has since gone back to another."""
    undone: bool = False
    """An operator went back, so applying that spec again changes nothing."""
    stage: Stage = Stage.PROGRESSING
    promoted: bool
    """It does not wait for canaries, because it has none or they have passed."""
    started_at: datetime
    promoted_at: datetime | None = None
    deadline_at: datetime | None = None
    finished_at: datetime | None = None


class Slot(Struct, frozen=True, kw_only=True):
    """A pod set's place on a node. It outlives the instances that fill it, whoever deletes them."""

    node: str
    pod_set: str
    version: int
    workload_id: int | None = None
    leaving_id: int | None = None
    """The previous instance, which may still be stopping."""
    ended_id: int | None = None
    """The latest instance whose command ended on the agent. It is kept, so that its output can be read."""
    on_agent: bool = False
    """The node's agent runs its instance. Otherwise that is left to the user's own runner."""
    place: int | None = None
    """The queue number that its instances inherit."""
    canary: bool = False
    replacing: bool = False
    """An instance was stopped for it, and none has been healthy since."""
    proven: bool = False
    """An instance has been healthy since the last destructive change."""
    failures: int = 0
    started_at: datetime | None = None
    restart_at: datetime | None = None


class Rename(Struct, frozen=True, gc=False):
    """On one node, the pod sets that the newest version has removed, and those that it has added."""

    node: str
    old: list[Slot]
    """Those without an instance have the last good version, which starts if the rename cannot be made."""
    new: list[Slot]
    """The empty slots of the added pod sets for which the node is feasible, each with the newest version."""
    is_running: bool
    """Whether one of the old ones holds room."""


class Holding(Struct, frozen=True):
    """Variants of one queue and priority that each hold the same quota."""

    cluster_queue: str
    priority: int
    usage: Amounts
    count: int = 1
    instances: tuple[int, ...] = ()
    """Their workloads, if they are the rollout's own instances."""


class Phase(Enum):
    """An instance's state, as far as a rollout cares."""

    HELD = auto()
    """It stays inactive until the previous instance has stopped."""
    WAITING = auto()
    UNHEALTHY = auto()
    HEALTHY = auto()
    ENDED = auto()

    @property
    def holds_room(self) -> bool:
        return self in HOLDING_ROOM


HOLDING_ROOM = (Phase.HEALTHY, Phase.UNHEALTHY)


def phase_of(state: str, reason: str, ready: bool) -> Phase:
    if state in HOLDING:
        return Phase.HEALTHY if ready and state == State.ADMITTED else Phase.UNHEALTHY
    if state == State.PENDING:
        return Phase.WAITING
    return Phase.HELD if state == State.INACTIVE and reason == Reason.SUBMITTED else Phase.ENDED


class Action(Enum):
    NOTE = auto()
    """Only the slot changes."""
    START = auto()
    """Starts an instance of the slot's version, in place of any that it has."""
    LET_IN = auto()
    """Activates a held instance."""
    REVISE = auto()
    """Updates the instance in place."""
    STOP = auto()
    FORGET = auto()
    """Deletes the slot, and the ended instance that it keeps."""


POD_SET_IS_GONE = "its pod set was removed"


class Step(Struct, frozen=True, gc=False):
    action: Action
    slot: Slot
    why: str = ""


class Counts(Struct, rename="camel"):
    """The numbers of one pod set's instances."""

    desired_total: int = 0
    updated: int = 0
    healthy: int = 0
    outdated: int = 0
    desired_canaries: int = 0
    canaries: int = 0
    healthy_canaries: int = 0
    full_nodes: list[str] = field(default_factory=list)
