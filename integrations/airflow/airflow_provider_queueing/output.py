"""Cuts a command's output into lines for the task's log."""

from collections.abc import Iterator

from queueing.client import Log

_LONGEST_LINE = 64 << 10


class Lines:
    """Joins the parts of a log into lines. What comes a second time, when following starts again, is left out."""

    def __init__(self) -> None:
        self.attempt, self._offset, self._rest = 0, 0, b""

    def of(self, log: Log) -> Iterator[str]:
        if log.attempt > self.attempt:
            yield from self.rest()
            self.attempt, self._offset = log.attempt, 0
        if log.attempt < self.attempt or log.offset <= self._offset:
            return
        new = log.data[self._offset - log.offset :] if self._offset else log.data
        self._offset = log.offset
        *lines, self._rest = (self._rest + new).split(b"\n")
        yield from map(_text, lines)
        if len(self._rest) > _LONGEST_LINE:
            yield from self.rest()

    def rest(self) -> Iterator[str]:
        """Yields a last line that has no end."""
        rest, self._rest = self._rest, b""
        if rest:
            yield _text(rest)


def _text(line: bytes) -> str:
    return line.decode(errors="replace").rstrip("\r")
