"""Validates label selectors, taints and tolerations."""

import re
from typing import Any, Literal, Self

from pydantic import Field, model_validator

from queueing.manifests import fields
from queueing.manifests.fields import LabelKey, Labels, LabelValue, OptionalLabelKey
from queueing.manifests.problems import Problem, require_unique, shown, within
from queueing.manifests.strict import Part
from queueing.model import matching
from queueing.model.errors import Invalid

MAX_SELECTOR_LENGTH = 4096
MAX_REQUIREMENTS = 64

_INTEGER = re.compile(r"-?[0-9]{1,19}")
_PLAIN_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,18}")
_CLAUSE = re.compile(
    r"!\s*(?P<absent>[^\s!=<>(),]+)"
    r"|(?P<key>[^\s!=<>(),]+)"
    r"(?:\s*(?P<sign>==|!=|=|>|<)\s*(?P<value>[^\s!=<>(),]*)|\s+(?P<word>in|notin)\s*\((?P<values>[^()]*)\))?"
)
_OPERATORS: dict[str, matching.Operator] = {
    "=": "In",
    "==": "In",
    "in": "In",
    "!=": "NotIn",
    "notin": "NotIn",
    ">": "Gt",
    "<": "Lt",
}


class Expression(Part):
    key: LabelKey
    operator: matching.Operator
    values: list[LabelValue] = Field(default_factory=list, max_length=256)

    @model_validator(mode="after")
    def _values_suit_the_operator(self) -> Self:
        if self.operator in ("In", "NotIn") and not self.values:
            raise Problem(f"cannot be empty with {self.operator}; list at least one value", "values")
        if self.operator in ("Exists", "DoesNotExist") and self.values:
            raise Problem(f"must be empty with {self.operator}; remove them, or use In or NotIn", "values")
        if self.operator in ("Gt", "Lt") and not (len(self.values) == 1 and _INTEGER.fullmatch(self.values[0])):
            raise Problem(f"must be exactly one whole number with {self.operator}", "values")
        return self

    def requirement(self) -> matching.Requirement:
        return matching.Requirement(self.key, self.operator, tuple(self.values))


class LabelExpression(Expression):
    operator: Literal["In", "NotIn", "Exists", "DoesNotExist"]


class LabelSelector(Part):
    match_labels: Labels | None = None
    match_expressions: list[LabelExpression] = Field(default_factory=list, max_length=64, fail_fast=True)

    def requirements(self) -> tuple[matching.Requirement, ...]:
        return (
            *(matching.Requirement(key, "In", (value,)) for key, value in (self.match_labels or {}).items()),
            *(each.requirement() for each in self.match_expressions),
        )


class Taint(Part):
    dropped = frozenset({"timeAdded"})

    key: LabelKey
    value: LabelValue = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute"]


def require_unique_taints(taints: list[Taint], field: str) -> None:
    require_unique(
        ((f"{taint.key}:{taint.effect}", (field, index)) for index, taint in enumerate(taints)),
        "give one taint for each key and effect",
    )


class Toleration(Part):
    dropped = frozenset({"tolerationSeconds"})

    key: OptionalLabelKey = None
    operator: Literal["Equal", "Exists", "Gt", "Lt", ""] = "Equal"
    value: fields.Text = ""
    effect: Literal["NoSchedule", "PreferNoSchedule", "NoExecute", ""] = ""

    @model_validator(mode="after")
    def _value_suits_the_operator(self) -> Self:
        self.operator = self.operator or "Equal"
        if not self.key and self.operator != "Exists":
            raise Problem("is required unless the operator is Exists; add it", "key")
        if self.operator == "Exists" and self.value:
            raise Problem("must be empty with Exists; remove it, or use Equal", "value")
        if self.operator in ("Gt", "Lt") and not _is_int64(self.value):
            rule = "it must fit in 64 bits, and have no leading zero or plus sign"
            raise Problem(f"must be a whole number with {self.operator}, not {shown(self.value)}; {rule}", "value")
        if self.operator == "Equal":
            with within("value"):
                fields.label_value(self.value)
        return self

    def toleration(self) -> matching.Toleration:
        return matching.Toleration(self.key or "", self.operator or "Equal", self.value, self.effect)


def _is_int64(text: str) -> bool:
    return _PLAIN_INTEGER.fullmatch(text) is not None and -(2**63) <= int(text) < 2**63


def read_labels(value: Any) -> dict[str, str]:
    try:
        with within("labels"):
            return fields.labels(value)
    except Problem as problem:
        raise problem.about("The workload") from None


def read_label_selector(text: str) -> tuple[matching.Requirement, ...]:
    """Reads a selector in the syntax of `kubectl -l`, such as `team=ml,tier in (a, b),!draft`."""
    try:
        if len(text) > MAX_SELECTOR_LENGTH:
            raise Problem(f"is too long; write at most {MAX_SELECTOR_LENGTH:,} characters")
        clauses = re.split(r",(?![^()]*\))", text, maxsplit=MAX_REQUIREMENTS) if text.strip() else []
        if len(clauses) > MAX_REQUIREMENTS:
            raise Problem(f"has too many requirements; give at most {MAX_REQUIREMENTS}")
        return tuple(_requirement(clause.strip()) for clause in clauses)
    except Problem as problem:
        raise Invalid(problem.about("labelSelector").detail, field="labelSelector") from None


def _requirement(clause: str) -> matching.Requirement:
    if not (match := _CLAUSE.fullmatch(clause)):
        raise Problem(f"{shown(clause)} is not a requirement; write key=value, key!=value, key in (a,b), key or !key")
    if match["absent"]:
        return matching.Requirement(fields.label_key(match["absent"]), "DoesNotExist")
    key = fields.label_key(match["key"])
    if not (written := match["sign"] or match["word"]):
        return matching.Requirement(key, "Exists")
    values = [match["value"]] if match["sign"] else [value.strip() for value in match["values"].split(",")]
    if written in "<>" and not (_INTEGER.fullmatch(values[0]) and int(values[0]) < 2**63):
        raise Problem(f"{shown(clause)} compares with {written}; give it a whole number that fits in 64 bits")
    return matching.Requirement(key, _OPERATORS[written], tuple(map(fields.label_value, values)))
