"""Divides what leaving holders will free among the claims that await them, be it quota or the room on a node.

The division is a maximum flow. So the claims together lack as little as they can, in whatever order they are kept.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterable, Mapping
from itertools import pairwise
from typing import Generic, TypeVar

from queueing.model.amounts import Amounts, add_amounts

K = TypeVar("K", bound=Hashable)
Changes = dict[int, Amounts]
"""By reservation, how much more is now allotted of a holder. An amount is negative if it is less."""


class Allotment(Generic[K]):
    def __init__(self) -> None:
        self.awaited: dict[K, list[int]] = {}
        """By claim, the reservations of the holders that it awaits."""
        self.unclaimed: dict[int, Amounts] = {}
        """By reservation, what an awaited holder has left over."""
        self._parts: dict[int, dict[K, Amounts]] = {}
        self._lacking: dict[K, Amounts] = {}
        """What claims need beyond their parts. It has no zeros, and no claim that lacks nothing."""

    def claims_on(self, reservation: int) -> Collection[K]:
        return self._parts[reservation].keys()

    def keep(self, claim: K, demand: Amounts, holders: Mapping[int, Amounts]) -> Changes:
        """`holders` has what each awaited one will free."""
        self.awaited[claim] = list(holders)
        self._lacking[claim] = {key: amount for key, amount in demand.items() if amount}
        for reservation, amounts in holders.items():
            if reservation not in self._parts:
                self._parts[reservation], self.unclaimed[reservation] = {}, dict(amounts)
            self._parts[reservation][claim] = {}
        changes: Changes = defaultdict(dict)
        self._fill(claim, changes)
        return changes

    def keep_all(self, claim: K, holders: Mapping[int, Amounts]) -> Changes:
        """Gives it all of those holders that the other claims can do without."""
        everything: Amounts = {}
        for amounts in holders.values():
            add_amounts(everything, amounts)
        return self.keep(claim, everything, holders)

    def withdraw(self, claim: K) -> Changes:
        self._lacking.pop(claim, None)
        changes: Changes = defaultdict(dict)
        for reservation in self.awaited.pop(claim):
            if part := self._parts[reservation].pop(claim):
                add_amounts(self.unclaimed[reservation], part)
                add_amounts(changes[reservation], part, -1)
            if not self._parts[reservation]:
                del self._parts[reservation], self.unclaimed[reservation]
        for other in self._connected_to(changes) if self._lacking else ():
            if other in self._lacking:
                self._fill(other, changes)
        return changes

    def _connected_to(self, reservations: Iterable[int]) -> list[K]:
        """Returns the claims that await those holders, the claims that share another holder with these, and so on."""
        found: dict[K, None] = {}
        reached = [each for each in reservations if each in self._parts]
        seen = set(reached)
        for reservation in reached:
            for claim in self._parts[reservation]:
                if claim not in found:
                    found[claim] = None
                    reached += (further := [each for each in self.awaited[claim] if each not in seen])
                    seen.update(further)
        return list(found)

    def _fill(self, claim: K, changes: Changes) -> None:
        lacking = self._lacking.pop(claim)
        for key in lacking:
            for reservation in self.awaited[claim]:  # Its own holders first, since those need no search.
                if lacking[key] and self.unclaimed[reservation].get(key):
                    lacking[key] -= self._shift([(claim, reservation)], key, lacking[key], changes)
            while lacking[key] and (path := self._path(claim, key)):
                lacking[key] -= self._shift(path, key, lacking[key], changes)
        if lacking := {key: amount for key, amount in lacking.items() if amount}:
            self._lacking[claim] = lacking

    def _path(self, first: K, key: str) -> list[tuple[K, int]] | None:
        """Returns claims, each with a holder where it can take the next one's part. The last holder has some over."""
        claims, holders = {first}, set[int]()
        todo: list[tuple[K, list[tuple[K, int]]]] = [(first, [])]
        for claim, before in todo:
            for reservation in self.awaited[claim]:
                if reservation in holders:
                    continue
                holders.add(reservation)
                path = [*before, (claim, reservation)]
                if self.unclaimed[reservation].get(key):
                    return path
                others = [each for each, part in self._parts[reservation].items() if part.get(key)]
                todo += ((each, path) for each in others if each not in claims)
                claims.update(others)
        return None

    def _shift(self, path: list[tuple[K, int]], key: str, most: int, changes: Changes) -> int:
        """Gives the path's first claim as much as the path allows, and returns that amount."""
        given_up = [self._parts[reservation][other] for (_, reservation), (other, _) in pairwise(path)]
        sources = [*given_up, self.unclaimed[last := path[-1][1]]]
        moved = {key: min(most, *(each[key] for each in sources))}
        for (claim, reservation), source in zip(path, sources, strict=True):
            add_amounts(source, moved, -1)
            add_amounts(self._parts[reservation][claim], moved)
        add_amounts(changes[last], moved)
        return moved[key]
