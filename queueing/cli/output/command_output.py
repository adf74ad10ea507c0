"""Prints what a command has printed: byte for byte to a pipe or a file, and made harmless to a terminal."""

import codecs
import re
import sys

_RESET = "\x1b[0m"
_COLOUR = r"\x1b\[[0-9;:]{0,64}m"
_CSI = r"\x1b\[[ -?]{0,64}"
_STRING = r"\x1b[\]PX^_][^\x00-\x1f]{0,2048}"
"""The start of a title, a link, a write to the clipboard and the like."""
_SHORT = r"\x1b[ -/]{0,8}"
_CONTROL = re.compile(
    rf"({_COLOUR})|{_CSI}[@-~]|{_STRING}(?:\x07|\x1b\\)|{_SHORT}[0-~]|[\x00-\x07\x0b\x0c\x0e-\x1f\x7f-\x9f]"
)
_UNFINISHED = re.compile(rf"(?:{_CSI}|{_STRING}\x1b?|{_SHORT})\Z")


class ControlFilter:
    """Decodes UTF-8, and drops every control but colours, line feed, carriage return, tab and backspace.

    Every ESC that does not start a colour is dropped, so what is left of a broken sequence is plain text.
    """

    def __init__(self) -> None:
        self._decoder = codecs.getincrementaldecoder("utf-8")("replace")
        self._held = ""

    def feed(self, data: bytes, *, is_last: bool = False) -> str:
        """A sequence that the data ends in the middle of is held for the next call."""
        text, self._held = self._held + self._decoder.decode(data, is_last), ""
        if not is_last and (unfinished := _UNFINISHED.search(text)):
            text, self._held = text[: unfinished.start()], unfinished[0]
        return _CONTROL.sub(lambda match: match[1] or "", text)


class CommandOutput:
    def __init__(self) -> None:
        self._filter = ControlFilter() if sys.stdout.isatty() else None
        self._is_coloured = self._is_in_line = False

    def write(self, data: bytes) -> None:
        if self._filter is not None:
            self._show(self._filter.feed(data))
            return
        # Under PYTHONUNBUFFERED, a write may take only a part.
        rest = memoryview(data)
        while rest:
            rest = rest[sys.stdout.buffer.write(rest) :]
        sys.stdout.buffer.flush()

    def end_line(self) -> None:
        """Leaves a terminal at the start of a line and in its own colours, for a note or for the prompt."""
        self._show(_RESET * self._is_coloured + "\n" * self._is_in_line)
        self._is_coloured = self._is_in_line = False

    def close(self) -> None:
        if self._filter is not None:
            self._show(self._filter.feed(b"", is_last=True))
            self.end_line()

    def _show(self, text: str) -> None:
        self._is_coloured |= "\x1b" in text
        if plain := re.sub(_COLOUR, "", text):
            self._is_in_line = not plain.endswith("\n")
        print(text, end="", flush=True)
