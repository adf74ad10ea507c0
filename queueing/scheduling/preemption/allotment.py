"""Divides what leaving holders will free among the claims that await them, be it quota or the room on a node.

The division is a maximum flow. So the claims together lack as little as they can, in whatever order they are kept.
"""

from collections import defaultdict
from collections.abc import Collection, Hashable, Iterator, Mapping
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
        self._lacking: dict[str, dict[K, int]] = defaultdict(dict)
        """By key, the claims that need more than their parts, each with how much."""

    def claims_on(self, reservation: int) -> Collection[K]:
        return self._parts[reservation].keys()

    def keep(self, claim: K, demand: Amounts, holders: Mapping[int, Amounts]) -> Changes:
        """`holders` has what each awaited one will free."""
        self.awaited[claim] = list(holders)
        for reservation, amounts in holders.items():
            if reservation not in self._parts:
                self._parts[reservation], self.unclaimed[reservation] = {}, dict(amounts)
            self._parts[reservation][claim] = {}
        changes: Changes = defaultdict(dict)
        for key, amount in demand.items():
            self._fill(claim, key, amount, changes, set())
        return changes

    def keep_all(self, claim: K, holders: Mapping[int, Amounts]) -> Changes:
        """Gives it all of those holders that the other claims can do without."""
        everything: Amounts = {}
        for amounts in holders.values():
            add_amounts(everything, amounts)
        return self.keep(claim, everything, holders)

    def withdraw(self, claim: K) -> Changes:
        for lacking in self._lacking.values():
            lacking.pop(claim, None)
        changes: Changes = defaultdict(dict)
        for reservation in self.awaited.pop(claim):
            if part := self._parts[reservation].pop(claim):
                add_amounts(self.unclaimed[reservation], part)
                add_amounts(changes[reservation], part, -1)
            if not self._parts[reservation]:
                del self._parts[reservation], self.unclaimed[reservation]
        shared = [each for each in changes if each in self._parts]
        for key in {key: None for each in shared for key in changes[each] if self._lacking[key]}:
            self._pass_on(shared, key, changes)
        return changes

    def _pass_on(self, freed: list[int], key: str, changes: Changes) -> None:
        """Gives what those holders now have over to the claims that lack it."""
        lacking, dead_ends = self._lacking[key], set[int]()
        for claim in self._connected_to(freed):
            if claim in lacking:
                self._fill(claim, key, lacking.pop(claim), changes, dead_ends)
                if not (lacking and any(self.unclaimed[each].get(key) for each in freed)):
                    return

    def _connected_to(self, reservations: list[int]) -> Iterator[K]:
        """Yields the claims that await those holders, the claims that share another holder with these, and so on."""
        reached, seen, found = list(reservations), set(reservations), set[K]()
        for reservation in reached:
            for claim in self._parts[reservation]:
                if claim not in found:
                    found.add(claim)
                    yield claim
                    reached += (further := [each for each in self.awaited[claim] if each not in seen])
                    seen.update(further)

    def _fill(self, claim: K, key: str, amount: int, changes: Changes, dead_ends: set[int]) -> None:
        for reservation in self.awaited[claim]:  # Its own holders first, since those need no search.
            if amount and self.unclaimed[reservation].get(key):
                amount -= self._shift([(claim, reservation)], key, amount, changes)
        while amount and (path := self._path(claim, key, dead_ends)):
            amount -= self._shift(path, key, amount, changes)
        if amount:
            self._lacking[key][claim] = amount

    def _path(self, first: K, key: str, dead_ends: set[int]) -> list[tuple[K, int]] | None:
        """Returns claims, each with a holder where it can take the next one's part. The last holder has some over.

        If there is no path, the holders that it has tried join `dead_ends`, which later searches skip.
        """
        claims, holders = {first}, set[int]()
        todo: list[tuple[K, list[tuple[K, int]]]] = [(first, [])]
        for claim, before in todo:
            for reservation in self.awaited[claim]:
                if reservation in holders or reservation in dead_ends:
                    continue
                holders.add(reservation)
                path = [*before, (claim, reservation)]
                if self.unclaimed[reservation].get(key):
                    return path
                others = [each for each, part in self._parts[reservation].items() if part.get(key)]
                todo += ((each, path) for each in others if each not in claims)
                claims.update(others)
        dead_ends |= holders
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
