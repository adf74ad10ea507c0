"""Amounts of quota, which are counted per pair of flavor and resource. A pair is written `flavor/resource`."""

from collections.abc import Mapping

Pair = str
Amounts = dict[Pair, int]


def pair(flavor: str, resource: str) -> Pair:
    return f"{flavor}/{resource}"


def split(pair: Pair) -> tuple[str, str]:
    # A resource name may hold a slash, a flavor name may not.
    flavor, _, resource = pair.partition("/")
    return flavor, resource


def add_amounts(total: Amounts, amounts: Mapping[Pair, int], sign: int = 1) -> None:
    for each, amount in amounts.items():
        total[each] = total.get(each, 0) + sign * amount
