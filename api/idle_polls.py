"""Gathers the polls of idle agents, so that a whole fleet renews its leases in a few transactions a second.

Such a poll still reads at once when a notice names its node. Only a notice that falls between two polls waits.
"""

import math
from collections import OrderedDict

_EVERY_SECONDS = 0.25
_FRESH_SECONDS = 1
"""An agent that took longer to ask again may have missed notices, or have asked another process."""


class IdlePolls:
    def __init__(self) -> None:
        self._ended_at = OrderedDict[str, float]()

    def note_no_news(self, node: str, now: float) -> None:
        """Call it when a poll has waited in vain."""
        self._ended_at[node] = now
        self._ended_at.move_to_end(node)
        while next(iter(self._ended_at.values())) < now - _FRESH_SECONDS:
            self._ended_at.popitem(last=False)

    def first_read_at(self, node: str, now: float) -> float:
        is_idle = self._ended_at.pop(node, -math.inf) >= now - _FRESH_SECONDS
        return math.ceil(now / _EVERY_SECONDS) * _EVERY_SECONDS if is_idle else now
