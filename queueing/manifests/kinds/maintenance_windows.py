"""The MaintenanceWindow manifest, which keeps nodes or flavors empty from `start` to `end`."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any, Self

from pydantic import Field, PlainValidator, model_validator

from queueing.manifests import fields
from queueing.manifests.fields import Name, Seconds
from queueing.manifests.metadata import Named
from queueing.manifests.problems import Problem, require_unique, shown
from queueing.manifests.selectors import LabelSelector
from queueing.manifests.strict import Part, stored, validated
from queueing.model.config.rules import HOSTNAME
from queueing.model.matching import Requirement

MAX_FLAVORS = 64
_FIRST_YEAR, _LAST_YEAR = 1970, 2999
_TIME = re.compile(r"\d{4}-\d\d-\d\d[T ]\d\d:\d\d(:\d\d(\.\d{1,9})?)? ?(?P<zone>Z|[+-]\d\d(:?\d\d)?)?", re.ASCII)
_EXAMPLES = "as in 2030-06-01T08:00:00Z or 2030-06-01T10:00:00+02:00"
_ANY_NODE = Requirement(HOSTNAME, "Exists")


def _time(value: object) -> str:
    """Returns the time in UTC. One without a zone is refused, since the service's zone may not be the writer's."""
    given = fields.text(value)
    if not (match := _TIME.fullmatch(given.upper())):
        raise Problem(f"{shown(given)} is not a date with a time of day; write it {_EXAMPLES}")
    if not match["zone"]:
        raise Problem(f"{shown(given)} has no time zone; add Z for UTC, or an offset, {_EXAMPLES}")
    try:
        time = datetime.fromisoformat(re.sub(r" (?=[Z+-])", "", match[0]))
    except ValueError as error:
        raise Problem(f"{shown(given)} is not a time: {error}") from None
    if not _FIRST_YEAR <= time.year <= _LAST_YEAR:
        raise Problem(f"{shown(given)} is out of range; give a year from {_FIRST_YEAR} to {_LAST_YEAR}")
    return time.astimezone(UTC).isoformat().replace("+00:00", "Z")


def _is_label_selector(value: dict[str, Any]) -> bool:
    return not value.keys().isdisjoint(("matchLabels", "matchExpressions")) or any(
        isinstance(each, dict | list) for each in value.values()
    )


def _node_selector(value: object) -> dict[str, Any]:
    """Accepts plain labels, as a pod's nodeSelector has them, or a label selector."""
    if isinstance(value, dict) and _is_label_selector(value):
        if key := next((key for key, each in value.items() if isinstance(each, list) and key[:5] != "match"), None):
            raise Problem("must have one value; to give several, use matchExpressions with the operator In", key)
        # A part that is empty by mistake must not select every node.
        if not (selector := stored(validated(LabelSelector, value))):
            raise Problem("has no requirements; add one, or write nodeSelector: {} for every node")
        return dict(selector)
    # An empty value would not be stored.
    return dict(fields.labels(value)) or {"matchExpressions": [{"key": _ANY_NODE.key, "operator": "Exists"}]}


def requirements_of(selector: dict[str, Any]) -> tuple[Requirement, ...]:
    """Reads a stored nodeSelector. It leaves out the requirement that every node meets."""
    written: dict[str, Any] = selector if _is_label_selector(selector) else {"matchLabels": selector}
    found = [Requirement(key, "In", (value,)) for key, value in written.get("matchLabels", {}).items()]
    for each in written.get("matchExpressions", ()):
        found.append(Requirement(each["key"], each["operator"], tuple(each.get("values", ()))))
    return tuple(each for each in found if each != _ANY_NODE)


Time = Annotated[str, PlainValidator(_time, json_schema_input_type=str)]
NodeSelector = Annotated[dict[str, Any], PlainValidator(_node_selector, json_schema_input_type=dict[str, Any])]


class MaintenanceWindowSpec(Part):
    start: Time
    end: Time
    node_selector: NodeSelector | None = None
    flavors: list[Name] = Field(default_factory=list, max_length=MAX_FLAVORS, fail_fast=True)
    lead_time_seconds: Seconds | None = None

    @model_validator(mode="after")
    def _has_a_period_and_a_place(self) -> Self:
        if datetime.fromisoformat(self.end) <= datetime.fromisoformat(self.start):
            raise Problem(f"must be after the start; in UTC it is {self.end}, and the start is {self.start}", "end")
        if self.node_selector and self.flavors:
            raise Problem("cannot be combined with nodeSelector; keep one of them, or apply two windows", "flavors")
        if not (self.node_selector or self.flavors):
            raise Problem("or flavors is required; say what is closed, or write {} for everything", "nodeSelector")
        require_unique((each, ("flavors", index)) for index, each in enumerate(self.flavors))
        return self


class MaintenanceWindow(Named):
    spec: MaintenanceWindowSpec
