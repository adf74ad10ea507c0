"""Spots resource requests that are valid in Kubernetes, but almost surely mistakes, such as `memory: 4096`."""

import math
import re
from collections.abc import Collection
from difflib import get_close_matches
from functools import lru_cache

from queueing.model.quantity import exact

_LEAST_BARE_BYTES = 2**20
"""A smaller number without a unit is meant as MiB, as in Slurm, or as GiB."""
_MOST_LIKELY_GIB = 256
_SUFFIX = re.compile(r"(.*?)([A-Za-z]*)")
_USUAL_NAMES = {
    **dict.fromkeys(("cpus", "core", "cores", "ncpus", "vcpu", "vcpus"), "cpu"),
    **dict.fromkeys(("mem", "ram"), "memory"),
    **dict.fromkeys(("gpus", "ngpus"), "gpu"),
    **dict.fromkeys(("disk", "storage"), "ephemeral-storage"),
}


@lru_cache(maxsize=4096)
def amount_mistake(resource: str, quantity: str) -> str | None:
    """Returns what is wrong with a valid quantity, with its likely spelling."""
    amount = exact(quantity)
    number, suffix = _SUFFIX.fullmatch(quantity.strip()).groups()  # type: ignore[union-attr]
    if resource == "cpu":
        return f"{quantity!r} is in millions of cores; write {number}m" if suffix == "M" and amount else None
    if resource in ("memory", "storage", "ephemeral-storage") or resource.startswith("hugepages-"):
        if suffix == "m" and amount:
            return f"{quantity!r} is in thousandths of a byte; write {number}Mi"
        if suffix in ("", "n", "u") and 0 < amount < _LEAST_BARE_BYTES:
            likely, other = ("Gi", "Mi") if amount <= _MOST_LIKELY_GIB else ("Mi", "Gi")
            plain = f"{float(amount):.12g}"
            return f"{quantity!r} is counted in bytes; add the unit, as in {plain}{likely} or {plain}{other}"
    elif amount.denominator != 1 and suffix in ("", "m", "n", "u"):
        if (usual := _word(resource)) in ("cpu", "memory") and "/" not in resource:
            return f"{quantity!r} is not a whole number of {resource}; did you mean {usual}?"
        return (
            f"{quantity!r} is not a whole number, and {resource} is given only in whole units; "
            f"write {math.ceil(amount)}"
        )
    return None


def likely_resources(resource: str, covered: Collection[str]) -> list[str]:
    """Returns the covered resources that an uncovered one is probably meant as."""
    words = get_close_matches(_word(resource), {_word(each) for each in covered}, n=1, cutoff=0.8)
    return [each for each in covered if _word(each) in words]


def _word(resource: str) -> str:
    word = resource.rpartition("/")[2].lower()
    return _USUAL_NAMES.get(word, word)
