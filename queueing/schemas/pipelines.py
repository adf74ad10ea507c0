"""The responses about arrays and dependencies."""

from datetime import datetime
from typing import Annotated, Literal

from queueing.model.dependencies import Wanted
from queueing.model.states import Outcome
from queueing.schemas.base import Json, Schema, optional, required
from queueing.schemas.workloads import ElementCounts, Workload


class Array(Schema, title="ArrayStatus", init=False):
    """What was submitted, in the short form, and how its elements stand."""

    namespace: str = required(init=False)
    name: str = required(init=False)
    queue: str = required(init=False)
    array: Json = required(init=False)
    pod_sets: list[Json] = required(init=False)
    priority: int
    labels: dict[str, str]
    uid: str
    owner: str
    cluster_queue: str = required(alias="clusterQueue")
    state: Annotated[str, Literal["Pending", "Admitted", "Finished"]] = required(
        "Admitted while an element holds quota"
    )
    outcome: Annotated[str, Outcome] | None = required("Failed if an element failed, or else Cancelled if one was")
    counts: ElementCounts
    deleting: bool
    active: bool = required("False while the array as a whole is deactivated")
    created_at: datetime = required(alias="createdAt")
    finished_at: datetime | None = required(alias="finishedAt")
    rerun: int | None = optional("On a rerun only: how many elements run again", init=False)
    warnings: list[str] | None = optional("On an edit only", init=False)


class ArrayPage(Schema):
    arrays: list[Array] = required(alias="items")
    next: str | None


class Dependency(Schema):
    name: str
    kind: Annotated[str, Literal["Workload", "Array"]] | None = required("Null once that is no longer kept")
    outcome: Annotated[str, Wanted] = required("How that must end")
    ended_as: Annotated[str, Outcome] | None = required(alias="endedAs")
    state: Annotated[str, Literal["Waiting", "Met", "NotMet"]]


class Dependencies(Schema):
    dependencies: list[Dependency] = required(alias="items")


class StepDependency(Schema):
    step: int = required("The place in `items` of what it waits for, from 0")
    outcome: Annotated[str, Wanted] = required("How that must end")
    state: Annotated[str, Literal["Waiting", "Met", "NotMet"]] | None = required("Null if it is elementwise")


class Step(Schema, title="PipelineStep"):
    """A workload, or a whole array."""

    name: str
    workload: Workload | None = required("An array has `counts`. Null once it is no longer kept")
    after: list[StepDependency]
    more_before: int = required("How many more it waits for, which are not listed", alias="moreBefore")
    more_after: int = required("How many more wait for it, counted up to 1,000", alias="moreAfter")


class Pipeline(Schema):
    steps: list[Step] = required("The one that was asked for, and then the nearest first", alias="items")
