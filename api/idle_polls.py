"""Puts off the first read of an agent's poll, when nothing has changed since its last answer.

So a whole fleet renews its leases in a few transactions a second, and the poll of a busy agent reads once for each
change. Such a poll still reads at once when a notice names its node.
"""

import math
from collections import OrderedDict
from typing import NamedTuple

from queueing import schemas
from queueing.model import notices
from queueing.service.agents.assignments import Question

_EVERY_SECONDS = 0.25
_FRESH_SECONDS = 1
"""An agent that took longer to ask again may have had an answer from another process."""


class _Answer(NamedTuple):
    at: float
    pods: schemas.AssignedPods


class IdlePolls:
    def __init__(self) -> None:
        self._answers = OrderedDict[str, _Answer]()
        """By the topic of a node, its last answer, until a notice outdates that."""

    def note_answer(self, node: str, pods: schemas.AssignedPods, now: float) -> None:
        """Call it only if no notice has named the node since the answer's read began."""
        self._answers[topic := notices.of_node(node)] = _Answer(now, pods)
        self._answers.move_to_end(topic)
        while next(iter(self._answers.values())).at < now - _FRESH_SECONDS:
            self._answers.popitem(last=False)

    def hear(self, topic: str) -> None:
        if topic == notices.EVERYTHING:
            self._answers.clear()
        self._answers.pop(topic, None)

    def first_read_at(self, question: Question, now: float) -> float:
        last = self._answers.pop(notices.of_node(question.node), None)
        if last is None or last.at < now - _FRESH_SECONDS or question.is_news(last.pods):
            return now
        return math.ceil(now / _EVERY_SECONDS) * _EVERY_SECONDS
