"""The `availability` and `failureProbability` of nodes and flavors. They are kept as text, so that they stay exact."""

import re
from decimal import Decimal
from typing import Annotated, Self

from pydantic import PlainValidator, model_validator

from queueing.manifests.problems import Problem, shown
from queueing.manifests.strict import Part

MAX_PLACES = 24
"""It is within Decimal's 28 digits, so that 1 minus a probability is exact."""

_NUMBER = re.compile(r"\+?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]{1,2})?")


def probability(value: object) -> str:
    given = str(value).strip() if isinstance(value, str | float) or value in (0, 1) else ""
    if len(given) > 64 or not _NUMBER.fullmatch(given) or (number := Decimal(given)) > 1:
        raise Problem(f"must be a number from 0 to 1, not {shown(value)}; for 99.9%, write 0.999")
    units, _, places = f"{number:f}".partition(".")
    if len(places := places.rstrip("0")) > MAX_PLACES:
        raise Problem(f"has too many decimal places; write at most {MAX_PLACES}")
    return f"{units}.{places}" if places else units


Probability = Annotated[str, PlainValidator(probability, json_schema_input_type=str | float)]


class Reliability(Part):
    availability: Probability | None = None
    failure_probability: Probability | None = None

    @model_validator(mode="after")
    def _one_figure(self) -> Self:
        if self.availability and self.failure_probability:
            raise Problem("cannot be combined with availability; keep one of them", "failureProbability")
        return self
