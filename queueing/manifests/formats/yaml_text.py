"""Reads YAML from the parser's events, so that every limit is checked before memory is spent.

Only what JSON would also take for a number, a boolean or null is read as one. `no`, `010`, `1:30` and dates
stay text, and the field that receives them decides what they mean.
"""

import re
from collections.abc import Iterator
from typing import Any, NamedTuple

import yaml

from queueing.manifests.formats import values
from queueing.manifests.formats.values import Document, Lines, place
from queueing.manifests.problems import printable, shown, without_secrets
from queueing.model.errors import Invalid, TooLarge, Unreadable

MAX_TAG_DIRECTIVES = 100

_MOST_WITH_LINES = 100_000
_WORDS = {"": None, "~": None, "null": None, "Null": None, "NULL": None, "true": True, "false": False}
_INTEGER = re.compile(r"0|-?[1-9][0-9]{0,63}")
_DECIMAL = re.compile(r"-?(?:0|[1-9][0-9]*)(?:\.[0-9]+(?:[eE][+-]?[0-9]{1,2})?|[eE][+-]?[0-9]{1,2})")
_NOT_FINITE = re.compile(r"[+-]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)")
_CORE = "tag:yaml.org,2002:"
_TEXT_TAGS = {"!", f"{_CORE}str"}
_TAGS = {None, *_TEXT_TAGS, *(_CORE + name for name in ("int", "float", "bool", "null", "map", "seq"))}
_COMMENT, _NO_COMMENTS = r"\s*/[/*]", "neither JSON nor YAML has // comments; remove them"
_USUAL_CAUSES = (
    (r" *\t", "YAML cannot be indented with tabs; use spaces"),
    (r"```", "a Markdown fence is not YAML; remove the lines with ```"),
    (_COMMENT, _NO_COMMENTS),
    (r"[^#]*\xa0", "there is a no-break space here or on the line before; replace it with a plain space"),
)


class _Anchored(NamedTuple):
    value: Any
    values: int
    characters: int
    height: int


class _Reader:
    def __init__(self, text: str, source: str | None, spent: values.Spent) -> None:
        self.events: Iterator[Any] = yaml.parse(text, Loader=yaml.CSafeLoader)
        self.source = source
        self.number = 0
        self.line = 1
        self.lines: Lines = {}
        self.anchors: dict[str, _Anchored] = {}
        # An alias counts as all that it stands for, since whoever reads the result walks all of it.
        self.values, self.characters, self.deepest = spent.values, spent.characters, 0

    def documents(self) -> Iterator[Document]:
        for event in self.events:
            if isinstance(event, yaml.DocumentStartEvent):
                self.number += 1
                self.anchors.clear()
                first = next(self.events)
                if (value := self.node(first, 0)) is not None:
                    yield Document(value, self.source, self.number, first.start_mark.line + 1, lines=self.lines)

    def node(self, event: Any, depth: int) -> Any:
        self.line = event.start_mark.line + 1
        if isinstance(event, yaml.AliasEvent):
            return self.alias(str(event.anchor), depth)
        if event.tag not in _TAGS:
            raise Invalid(f"the tag {shown(event.tag)} is not supported; remove it, or put the value in quotes")
        if event.anchor is None:
            return self.content(event, depth)
        count, characters, deepest = self.values, self.characters, self.deepest
        self.deepest = depth
        value = self.content(event, depth)
        self.anchors[event.anchor] = _Anchored(
            value, self.values - count, self.characters - characters, self.deepest - depth
        )
        self.deepest = max(deepest, self.deepest)
        return value

    def alias(self, name: str, depth: int) -> Any:
        if (anchored := self.anchors.get(name)) is None:
            raise Invalid(f"the alias *{printable(name)} has no anchor; define it earlier in the same document")
        self.spend(anchored.values, anchored.characters, depth + anchored.height)
        return anchored.value

    def content(self, event: Any, depth: int) -> Any:
        if isinstance(event, yaml.ScalarEvent):
            self.spend(1, len(event.value), depth)
            return _scalar(event)
        self.spend(1, 0, depth + 1)
        if isinstance(event, yaml.MappingStartEvent):
            return self.mapping(depth + 1, bool(event.flow_style))
        return self.sequence(depth + 1)

    def spend(self, count: int, characters: int, depth: int) -> None:
        self.values += count
        self.characters += characters
        if depth > self.deepest:
            self.deepest = depth
            if depth > values.MAX_DEPTH:
                raise Invalid(f"the document {values.TOO_DEEP}")
        if self.values > values.MAX_VALUES:
            raise TooLarge(f"counting each alias in full, {values.TOO_MANY_VALUES}")
        if self.characters > values.MAX_BYTES:
            raise TooLarge("counting each alias in full, the input is larger than 16 MiB; send it in parts")

    def lines_in(self, container: object) -> dict[str | int, int]:
        """Lines take more memory than values. Far into a huge file, an error gives only its object's first line."""
        lines: dict[str | int, int] = {}
        if len(self.lines) < _MOST_WITH_LINES:
            self.lines[id(container)] = container, lines
        return lines

    def sequence(self, depth: int) -> list[Any]:
        items: list[Any] = []
        lines = self.lines_in(items)
        while not isinstance(event := next(self.events), yaml.SequenceEndEvent):
            lines[len(items)] = event.start_mark.line + 1
            items.append(self.node(event, depth))
        return items

    def mapping(self, depth: int, in_braces: bool) -> dict[str, Any]:
        fields: dict[str, Any] = {}
        lines = self.lines_in(fields)
        merges = False
        previous: Any = None
        while not isinstance(event := next(self.events), yaml.MappingEndEvent):
            key = self.key(event, depth)
            if key in fields:
                raise Invalid(
                    f"the key {shown(key)} is a duplicate of the one on line {lines[key]}; "
                    "keep one of them, or put --- between two objects"
                )
            merges = merges or (key == "<<" and not getattr(event, "style", None))
            lines[key] = self.line
            fields[key] = self.node(next(self.events), depth)
            # Between braces, YAML splits 1,5 into the value 1 and an empty key 5.
            if in_braces and fields[key] is None and type(previous) is int and key[:1].isdigit():
                raise Invalid(f"{shown(f'{previous},{key}')} is not a number; use a decimal point, and no commas")
            previous = fields[key]
        if merges:
            self.line = lines.pop("<<")
            _merge(fields, fields.pop("<<"))
        return fields

    def key(self, event: Any, depth: int) -> str:
        self.line = event.start_mark.line + 1
        if isinstance(event, yaml.ScalarEvent) and event.anchor is None and event.tag is None:
            self.characters += len(event.value)
            return _text(event.value)
        if not isinstance(key := self.node(event, depth), str):
            raise Invalid("a key must be text; fill in any {{ template }}, or put the key in quotes")
        return key


def _merge(fields: dict[str, Any], merged: Any) -> None:
    for mapping in merged if isinstance(merged, list) else [merged]:
        if not isinstance(mapping, dict):
            raise Invalid("<< merges mappings only; give it an alias of a mapping, or a list of them")
        for key, value in mapping.items():
            fields.setdefault(key, value)


def _text(text: str) -> str:
    if "\0" in text:
        raise Invalid(f"the text {values.UNSTORABLE_REMEDY}")
    return text


def _scalar(event: Any) -> Any:
    text = _text(event.value)
    if event.tag in _TEXT_TAGS or (event.style and event.tag is None):
        return text
    if text in _WORDS:
        return _WORDS[text]
    if _INTEGER.fullmatch(text):
        return int(text)
    if _DECIMAL.fullmatch(text):
        return values.read_decimal(text)
    if _NOT_FINITE.fullmatch(text):
        raise Invalid(f"{text} is not a finite number; write a number, or put it in quotes if it is text")
    return text


def read_yaml(text: str, source: str | None, spent: values.Spent) -> Iterator[Document]:
    # libyaml compares each directive with all before it, in one call, during which no other thread runs.
    if text.count("%TAG ") + text.count("%TAG\t") > MAX_TAG_DIRECTIVES:
        raise Invalid(
            f"{printable(source or 'the input')} has more than {MAX_TAG_DIRECTIVES} %TAG directives; remove them"
        )
    text = text.replace("\n\ufeff", "\n")  # Files that were joined with cat keep their byte-order marks.
    reader = _Reader(text, source, spent)
    try:
        yield from reader.documents()
        spent.values, spent.characters = reader.values, reader.characters
    except (Invalid, TooLarge) as error:
        raise type(error)(without_secrets(f"{place(source, reader.number, reader.line)}: {error.detail}")) from None
    except yaml.reader.ReaderError as error:
        line = text.encode().count(b"\n", 0, error.position) + 1
        raise Unreadable(
            f"{printable(source or 'the input')}, line {line}: YAML allows no control characters; remove it"
        ) from None
    except UnicodeDecodeError:  # libyaml decodes the %XX in a tag, and lets through what is not UTF-8.
        raise Invalid(
            f"{place(source, max(reader.number, 1), reader.line)}: a tag from here on is not valid text; remove it"
        ) from None
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, text, source, max(reader.number, 1)) from None


def _syntax_error(error: yaml.MarkedYAMLError, text: str, source: str | None, number: int) -> Invalid | Unreadable:
    line = error.problem_mark.line + 1 if error.problem_mark else 1
    where = place(source, number, line)
    if "nesting depth" in str(error.problem):  # The scanner looks ahead, and can meet its own limit first.
        return Invalid(f"{where}: the document {values.TOO_DEEP}")
    if "invalid Unicode character escape" in str(error.problem):
        return Invalid(f"{where}: an escape names half of a surrogate pair, or no character; write the character")
    if re.match(_COMMENT, text[:1000]):  # YAML reads on, as if the comment and the next lines were one text.
        return Unreadable(f"{place(source, number, 1)}: {_NO_COMMENTS}")
    for written in text.split("\n", line)[max(line - 2, 0) : line] if line <= _MOST_WITH_LINES else ():
        for pattern, cause in _USUAL_CAUSES:
            if re.match(pattern, written[:1000]):
                return Unreadable(f"{where}: {cause}")
    context = f" {error.context} from line {error.context_mark.line + 1}" if error.context_mark else ""
    return Unreadable(f"{where}: not valid YAML ({error.problem}{context}); check the indentation and the quotes")
