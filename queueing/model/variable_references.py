"""Expands `$(NAME)` as Kubernetes does in a container's command and variables.

`$$` becomes `$`. A reference to an unknown name stays as it is, and what was put in is not expanded again.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any

# A reference that is never closed is consumed whole, or each further `$(` would search the rest of the text again.
_REFERENCE = re.compile(r"\$\$|\$\(([^)]*)(\))?")


def pieces(text: str, variables: Mapping[str, str]) -> Iterator[str]:
    """Yields the expanded text in pieces, so that its size can be known before it is built."""
    position = 0
    for match in _REFERENCE.finditer(text):
        yield text[position : match.start()]
        yield variables.get(match[1], match[0]) if match[2] else match[0].replace("$$", "$")
        position = match.end()
    yield text[position:]


def expanded(text: str, variables: Mapping[str, str]) -> str:
    return "".join(pieces(text, variables))


def references(text: str) -> Iterator[str]:
    """Yields the names that the text refers to."""
    return (match[1] for match in _REFERENCE.finditer(text) if match[2])


def command_of(pod_set: Mapping[str, Any], index: int | None = None) -> list[str]:
    """Returns the words that a stored pod set runs. They may hold values of its `env`, so only its agent gets them.

    An element's index is put in even without `expandEnv`, so that a command needs no shell for it.
    """
    words: list[str] = pod_set["command"]
    if pod_set.get("expandEnv"):
        variables = pod_set.get("env", {}) | ({} if index is None else {"QUEUEING_INDEX": str(index)})
        return [expanded(word, variables) for word in words]
    return [word if index is None else word.replace("$(QUEUEING_INDEX)", str(index)) for word in words]
