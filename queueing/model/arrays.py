"""An array: one submission that makes a workload for each of its indexes. Those workloads are its *elements*."""

import re
from typing import NamedTuple

from queueing.model.errors import Invalid

ARRAY_LABEL = "queueing/array"
MAX_ELEMENTS = 100_000
MAX_INDEX = 2**31 - 1
_RANGE = re.compile(r"([0-9]{1,10})(?:-([0-9]{1,10})(?::([0-9]{1,10}))?)?")


class ArrayRules(NamedTuple):
    """What holds for all elements now. An element's own terms have the maxParallel that it was submitted with."""

    max_parallel: int | None
    is_being_edited: bool = False


def element_name(array: str, index: int) -> str:
    return f"{array}-{index}"


def read_indexes(text: str) -> tuple[int, ...]:
    """Reads Slurm's notation, such as `0-15:4,20`. An index that is named twice counts once."""
    indexes: set[int] = set()
    named = 0
    for part in map(str.strip, text.split(",")):
        if (found := _RANGE.fullmatch(part)) is None:
            hint = "give the number after % as maxParallel" if "%" in part else "write such as 0-99, 0-99:2 or 1,3,5"
            raise Invalid(f"has {part[:40]!r}, which is neither an index nor a range; {hint}")
        first, last, step = int(found[1]), int(found[2] or found[1]), int(found[3] or 1)
        if last < first or not step:
            raise Invalid(f"has the empty range {part}; it must count upwards, in steps of 1 or more")
        if last > MAX_INDEX:
            raise Invalid(f"has the index {last}; the largest is {MAX_INDEX}")
        if (named := named + len(span := range(first, last + 1, step))) > MAX_ELEMENTS:
            raise Invalid(f"names more than {MAX_ELEMENTS:,} elements; submit several arrays")
        indexes.update(span)
    return tuple(sorted(indexes))
