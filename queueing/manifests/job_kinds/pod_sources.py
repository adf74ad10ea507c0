"""A pod set as it is found in an object, before its template is validated."""

from dataclasses import dataclass, replace
from typing import Any

from queueing.manifests.job_kinds.cursor import Cursor
from queueing.manifests.problems import Path


@dataclass(frozen=True)
class PodSource:
    name: str
    count: int
    template: dict[str, Any]
    """It includes the containers that the kind's operator adds."""
    path: Path | None
    """Where the object has the template. None if it comes from a runtime, or is the operator's default."""


def source_at(template: Cursor, name: str, count: int) -> PodSource:
    return PodSource(name, count, template.required().mapping(), template.path)


def with_containers(source: PodSource, containers: list[Any]) -> PodSource:
    spec = Cursor(source.template, source.path or ())["spec"].mapping()
    return replace(source, template=source.template | {"spec": spec | {"containers": containers}})


def containers_of(source: PodSource) -> list[Cursor]:
    return Cursor(source.template, source.path or ())["spec"].required()["containers"].required().entries()
