"""Spreads out the questions of why Jobs wait, since each costs the service a look at a whole queue."""

import time
from typing import NamedTuple

from queueing.bridge.connection import Key

_FIRST_SECONDS, _AGAIN_SECONDS = 1, 30
_APART_SECONDS = 0.2


class _Turn(NamedTuple):
    state: str
    at: float
    is_booked: bool


class ExplanationTurns:
    """Jobs that have just begun to wait have turns of their own, so that a backlog does not delay them."""

    def __init__(self) -> None:
        self._turns: dict[Key, _Turn] = {}
        self._next_free = {"first": 0.0, "again": 0.0}

    def seconds_until(self, key: Key, state: str) -> float:
        """Returns 0 if the Job's turn has come."""
        now, turn = time.monotonic(), self._turns.get(key)
        if turn is None or turn.state != state:
            turn = self._book(key, state, "first", now + _FIRST_SECONDS)
        elif not turn.is_booked and turn.at <= now:
            turn = self._book(key, state, "again", now)
        return max(0, turn.at - now)

    def taken(self, key: Key, state: str) -> float:
        """Returns when to ask for the next."""
        self._turns[key] = _Turn(state, time.monotonic() + _AGAIN_SECONDS, False)
        return _AGAIN_SECONDS

    def forget(self, key: Key) -> None:
        self._turns.pop(key, None)

    def _book(self, key: Key, state: str, line: str, earliest: float) -> _Turn:
        turn = self._turns[key] = _Turn(state, max(earliest, self._next_free[line]), True)
        self._next_free[line] = turn.at + _APART_SECONDS
        return turn
