"""Label requirements, taints and tolerations, with Kubernetes' matching rules."""

import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Literal

from msgspec import Struct

Operator = Literal["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"]
_INTEGER = re.compile(r"[+-]?[0-9]{1,19}")
_CANONICAL = re.compile(r"0|-?[1-9][0-9]*")


def _ordered(operator: str, value: str, bound: str) -> bool:
    if not (_INTEGER.fullmatch(value) and _INTEGER.fullmatch(bound)):
        return False
    return int(value) > int(bound) if operator == "Gt" else int(value) < int(bound)


def meets(availability: Decimal | None, minimum: Decimal | None) -> bool:
    """A node or flavor that declares no availability fails every minimum."""
    return minimum is None or (availability is not None and availability >= minimum)


class Requirement(Struct, frozen=True, omit_defaults=True):
    key: str
    operator: Operator
    values: tuple[str, ...] = ()

    def matches(self, labels: Mapping[str, str]) -> bool:
        value = labels.get(self.key)
        match self.operator:
            case "In":
                return value in self.values
            case "NotIn":
                return value not in self.values
            case "Exists":
                return value is not None
            case "DoesNotExist":
                return value is None
            case _:
                return value is not None and len(self.values) == 1 and _ordered(self.operator, value, self.values[0])


class PodTerm(Struct, frozen=True, omit_defaults=True):
    """An affinity term. It concerns the namespace's matching pods, on nodes with the same `topology_key` value."""

    selector: tuple[Requirement, ...]
    """An empty selector matches every pod."""
    topology_key: str
    weight: int = 0
    """A preference has a weight from 1 to 100. A term without one is required."""

    def matches(self, labels: Mapping[str, str]) -> bool:
        return all(requirement.matches(labels) for requirement in self.selector)


class Taint(Struct, frozen=True):
    key: str
    effect: str
    value: str = ""

    def __str__(self) -> str:
        return f"{self.key}={self.value}:{self.effect}" if self.value else f"{self.key}:{self.effect}"


class Toleration(Struct, frozen=True, omit_defaults=True):
    key: str = ""
    operator: Literal["Equal", "Exists", "Gt", "Lt"] = "Equal"
    value: str = ""
    effect: str = ""

    def tolerates(self, taint: Taint) -> bool:
        if self.key not in ("", taint.key) or self.effect not in ("", taint.effect):
            return False
        if self.operator in ("Gt", "Lt"):
            return bool(_CANONICAL.fullmatch(taint.value)) and _ordered(self.operator, taint.value, self.value)
        return self.operator == "Exists" or self.value == taint.value
