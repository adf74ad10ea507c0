"""The steps that every victim search shares: it removes candidates until the head fits, and then spares some."""

from collections.abc import Callable, Iterable, Iterator
from typing import NamedTuple

from queueing.scheduling.preemption.candidates import Room, Victim
from queueing.scheduling.quota.usage import Usage


class Attempt(NamedTuple):
    """One way in which a preemption policy lets the head look for victims."""

    in_order: Callable[[], Iterator[Victim]]
    """Yields the victims that the policy allows. It reads the usage anew for each, so a removal may end the list."""
    has_quota: Callable[[], bool]


class Removal:
    """The victims that count as gone. It is a context manager, and leaves the usage and the room as it found them."""

    def __init__(self, usage: Usage, room: Room, has_quota: Callable[[], bool]) -> None:
        self._usage = usage
        self._room = room
        self._has_quota = has_quota
        self.victims: list[Victim] = []

    def __enter__(self) -> "Removal":
        self._room.restart()
        return self

    def __exit__(self, *_: object) -> None:
        for victim in self.victims:
            self._put_back(victim)

    def fits(self) -> bool:
        return self._has_quota() and self._room.suffices()

    def take(self, victim: Victim) -> None:
        self._take_out(victim)
        self.victims.append(victim)

    def take_until_it_fits(self, victims: Iterable[Victim]) -> bool:
        """Returns False if all of them together are not enough."""
        for victim in victims:
            self.take(victim)
            if self.fits():
                return True
            if self._room.gives_up():
                return False
        return self._room.needs_last_check() and self.fits()

    def spare_needless(self) -> list[Victim]:
        """Puts back the victims that are not needed, and returns the rest.

        Where only quota counts, the last one removed is needed, since it made the demand fit.
        """
        removed = self.victims
        kept = [] if self._room.is_on_nodes else removed[-1:]
        for victim in reversed(removed[: len(removed) - len(kept)]):
            self._put_back(victim)
            if not self.fits():
                self._take_out(victim)
                kept.append(victim)
        self.victims = kept[::-1]
        return self.victims

    def _take_out(self, victim: Victim) -> None:
        self._usage.remove(victim.holder.queue, victim.holder.usage)
        self._room.remove_pods(victim.holder)

    def _put_back(self, victim: Victim) -> None:
        self._usage.add(victim.holder.queue, victim.holder.usage)
        self._room.restore_pods(victim.holder)
