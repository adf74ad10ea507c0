"""The responses of the event feed. An event is sent as `model.events.Event` was stored, with its cursor added."""

from datetime import datetime
from typing import Annotated

from queueing.model.events import EventType
from queueing.model.states import Outcome
from queueing.schemas.base import Schema, optional, required
from queueing.schemas.workloads import PodSetAssignment


class Event(Schema):
    cursor: str = required("Resumes the feed just after this event")
    type: Annotated[str, EventType]
    time: datetime
    namespace: str
    name: str
    uid: str
    cluster_queue: str = required(alias="clusterQueue")
    attempt: int
    reason: str
    message: str | None = optional(init=False)
    variant: str | None = optional(init=False)
    reservation: int | None = optional(init=False)
    pod_sets: Annotated[dict[str, PodSetAssignment], dict[str, PodSetAssignment] | None] = optional(init=False)
    check: str | None = optional(init=False)
    node: str | None = optional(init=False)
    outcome: Annotated[str, Outcome] | None = optional(init=False)
    exit_code: int | None = optional("When a command has finished", init=False)
    preemptor: dict[str, str] | None = optional("Left out if it is in another tenant's namespace", init=False)
    actor: str | None = optional("The token whose request caused it. Absent if the service acted", init=False)
    wait_seconds: float | None = optional("On a first admission: since it joined the line", init=False)
    max_parallel: int | None = optional("On a first admission: that of its array, if it has one", init=False)


class History(Schema):
    events: list[Event] = required(alias="items")


class EventPage(History):
    cursor: str


class Settled(Schema):
    settled: bool
