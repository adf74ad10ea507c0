"""Splits a file or a request body into its objects. The content, not the Content-Type, says if it is JSON or YAML."""

import json
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import Any

from queueing.manifests.formats.decoding import require_decoded, whole_text
from queueing.manifests.formats.json_text import DuplicateKey, read_json
from queueing.manifests.formats.values import (
    MAX_BYTES,
    MAX_OBJECTS,
    TOO_MANY_OBJECTS,
    UNSTORABLE_REMEDY,
    Document,
    Spent,
)
from queueing.manifests.formats.yaml_text import read_yaml
from queueing.manifests.problems import printable
from queueing.model.errors import Invalid, TooLarge, Unreadable


def read_documents(data: bytes, source: str | None = None) -> list[Document]:
    """Returns every object in a file or a body, with arrays and Lists flattened and empty documents left out."""
    return _documents(_text(data, source), source, Spent())


def documents_in(text: str, source: str | None = None) -> list[Document]:
    """Works like `read_documents`, on text that is already decoded."""
    return _documents(text, source, Spent())


def read_files(files: Iterable[tuple[bytes, str | None]]) -> list[Document]:
    """Works like `read_documents`, on several named files. The limits hold for all of them together."""
    spent = Spent()
    documents = (document for data, source in files for document in _documents(_text(data, source), source, spent))
    return within_limit(list(islice(documents, MAX_OBJECTS + 1)))


def _documents(text: str, source: str | None, spent: Spent) -> list[Document]:
    _require_storable(text, source)
    try:
        found = read_json(text, source, spent)
    except (json.JSONDecodeError, DuplicateKey) as error:
        return _as_yaml(text, source, error, _flattened(read_yaml(text, source, spent)), MAX_OBJECTS + 1)
    documents = (Document(value, source, number, line) for number, (value, line) in enumerate(found, 1))
    return within_limit(list(islice(_flattened(documents), MAX_OBJECTS + 1)))


def read_value(data: bytes) -> Any:
    """Reads a body that must be exactly one value."""
    text = _text(data, None)
    _require_storable(text, None)
    try:
        found = [value for value, _ in read_json(text, None, Spent())]
    except (json.JSONDecodeError, DuplicateKey) as error:
        found = [document.value for document in _as_yaml(text, None, error, read_yaml(text, None, Spent()), 2)]
    if not found:
        raise Unreadable("the input is empty; send one JSON or YAML value")
    if len(found) > 1:
        raise Unreadable("the input holds several documents; send one at a time, or use /v1/apply for manifests")
    return found[0]


def within_limit(documents: list[Document]) -> list[Document]:
    if len(documents) > MAX_OBJECTS:
        raise TooLarge(TOO_MANY_OBJECTS)
    return documents


def _text(data: bytes, source: str | None) -> str:
    if len(data) > MAX_BYTES:
        raise TooLarge(f"{printable(source or 'the input')} is larger than 16 MiB; send it in parts")
    return whole_text(data)


def _require_storable(text: str, source: str | None) -> None:
    require_decoded(text, source)
    if (position := text.find("\0")) >= 0:
        line = text.count("\n", 0, position) + 1
        raise Invalid(f"{printable(source or 'the input')}, line {line}: the text {UNSTORABLE_REMEDY}")


def _as_yaml(
    text: str, source: str | None, why: json.JSONDecodeError | DuplicateKey, documents: Iterator[Document], most: int
) -> list[Document]:
    """Reads what is not good JSON as YAML, which also knows the line of a duplicate key."""
    try:
        found = within_limit(list(islice(documents, most)))
    except Unreadable:
        if isinstance(why, DuplicateKey):
            raise why from None
        if text.lstrip().startswith(("{", "[")) and "\n---" not in text:
            raise Unreadable(
                f"{printable(source or 'the input')}, line {why.lineno}, column {why.colno}: "
                f"not valid JSON ({why.msg}); check the commas, quotes and brackets"
            ) from None
        raise
    if isinstance(why, DuplicateKey):
        raise why
    return found


def _flattened(documents: Iterable[Document]) -> Iterator[Document]:
    for document in documents:
        value = document.value
        if isinstance(value, list):
            yield from _flattened(_items(document, value, {}))
        elif _is_list(value):
            # The Kubernetes API leaves the kind out of the items of a typed list.
            kind = value["kind"].removesuffix("List")
            implied = {"apiVersion": value.get("apiVersion"), "kind": kind} if kind else {}
            yield from _flattened(_items(document, value["items"] or [], implied))
        elif value is not None:
            yield document


def _is_list(value: Any) -> bool:
    if not isinstance(value, dict) or not isinstance(kind := value.get("kind"), str):
        return False
    return kind.endswith("List") and "items" in value and isinstance(value["items"], list | None)


def _items(document: Document, items: list[Any], implied: dict[str, Any]) -> Iterator[Document]:
    lines = document.lines_in(items)
    for index, item in enumerate(items):
        if isinstance(item, dict) and implied.keys() - item.keys():
            item = implied | item
        if item is not None and item != []:
            yield Document(item, document.source, document.number, lines.get(index), index + 1, document.lines)
