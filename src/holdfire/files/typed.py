"""YAML or JSON whose text is kept as it was typed, and whose problems are reported with their lines.

YAML would read `no` as false, `1.10` as 1.1 and `2025-05-03` as a date. Here each stays text.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from holdfire.errors import InputError, raise_problems
from holdfire.files.documents import parse_json, strict_json
from holdfire.files.text import read_text
from holdfire.files.validation import Problem
from holdfire.limits import MAX_DOCUMENT_BYTES, MAX_NESTING, MAX_YAML_VALUES

Place = tuple[str | int, ...]

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_LITERAL = re.compile(r"true|false|-?(?:0|[1-9]\d{0,99})(?:\.\d+)?(?:e[+-]?\d{1,2})?", re.IGNORECASE | re.ASCII)
_CUT_BY_COMMENT = re.compile(r" #[^\s#].{0,30}")
_QUOTE = "Check the indentation, and put text that has a colon or starts with a symbol in quotes."
_TOO_DEEP = f"nested deeper than the limit of {MAX_NESTING} levels. Flatten it."
_DEEPEST_WITH_A_LINE = 7


class Unquoted(str):
    """Text that was typed without quotes, and so may also be meant as a number or a truth value."""


def as_json(value: object) -> str:
    """Return the value as JSON text, in which each number is spelled as it was typed."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{as_json(str(key))}: {as_json(each)}" for key, each in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(as_json, value))}]"
    is_literal = isinstance(value, Unquoted) and _LITERAL.fullmatch(value)
    return str(value).lower() if is_literal else json.dumps(value, ensure_ascii=False)


@dataclass(frozen=True)
class Document:
    path: Path
    data: Any
    lines: dict[Place, int]
    json_text: str = ""
    """A JSON file's lines are only looked for once there is a problem to report."""

    def raise_problems(self, problems: Iterable[Problem]) -> None:
        if not (found := list(problems)):
            return
        lines = dict(self.lines)
        with suppress(InputError):  # JSON is YAML, but for its tabs and its escaped surrogates
            _YamlReader(self.path, strict_json(self.json_text).replace("\t", " ").replace("\\u", "u"), lines).read()

        def line(problem: Problem) -> int:
            place = (*problem.place, problem.key or "")
            return next((lines[place[:end]] for end in range(len(place), 0, -1) if place[:end] in lines), 1)

        raise_problems(self.path, [f"line {line(each)}: {each}" for each in sorted(found, key=line)])


def read_typed(path: Path) -> Document:
    text, lines = read_text(path), dict[Place, int]()
    if path.suffix.lower() in (".json", ".jsonc"):
        return Document(path, parse_json(text, path, number=Unquoted), lines, text)
    return Document(path, _YamlReader(path, text, lines).read(), lines)


@dataclass
class _YamlReader:
    """Builds the values from the parser's events, so that it can stop as soon as a limit is passed."""

    path: Path
    text: str
    lines: dict[Place, int]
    values: int = 0
    characters: int = 0
    anchors: dict[str, Any] = field(default_factory=dict)

    def read(self) -> Any:
        self._events, documents = yaml.parse(self.text, _LOADER), list[Any]()
        try:
            for event in self._events:
                if isinstance(event, yaml.NodeEvent):
                    if documents:
                        raise self._error(event, "a second document starts here. Remove the --- above it.")
                    documents.append(self._value(event, ()))
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            problem = _TOO_DEEP if "nesting" in str(error.problem) else f"{error.problem}. {_QUOTE}"
            raise InputError(f"{self.path}: line {line}: {problem}") from None
        except yaml.YAMLError as error:
            raise InputError(f"{self.path}: {str(error).splitlines()[0]}. Remove that character.") from None
        return documents[0] if documents else None

    def _value(self, event: Any, place: Place) -> Any:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self.anchors:
                raise self._error(event, f"*{event.anchor} names no anchor before it. If it is text, put it in quotes.")
            self._count(event, self.anchors[event.anchor], len(place))
            return self.anchors[event.anchor]
        if event.tag not in (None, "tag:yaml.org,2002:str"):
            raise self._error(event, f"the tag {event.tag} is not read. If it is text, put it in quotes.")
        self._count(event, getattr(event, "value", ""), len(place))
        if isinstance(event, yaml.ScalarEvent):
            value: Any = self._scalar(event)
        else:
            value = self._mapping(place) if isinstance(event, yaml.MappingStartEvent) else self._list(place)
        if event.anchor:
            self.anchors[event.anchor] = value
        return value

    def _scalar(self, event: Any) -> str | None:
        if event.style or event.tag:
            return str(event.value)
        if lost := _CUT_BY_COMMENT.match(self.text, event.end_mark.index):
            hint = "Put the text in quotes or, for a comment, put a space after the #."
            raise self._error(event, f"YAML takes {lost[0].strip()!r} for a comment, and would leave it out. {hint}")
        return None if event.value in ("", "~", "null") else Unquoted(event.value)

    def _list(self, place: Place) -> list[Any]:
        items: list[Any] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            items.append(self._value(event, self._noted(event, (*place, len(items)))))
        return items

    def _mapping(self, place: Place) -> dict[str, Any]:
        own: dict[str, Any] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                raise self._error(event, f"a key should be a name. {_QUOTE}")
            if event.value in own:
                raise self._error(event, f"the key {event.value!r} is repeated. Keep one.")
            own[event.value] = self._value(next(self._events), self._noted(event, (*place, event.value)))
        merged = own.pop("<<", [])
        for inherited in merged if isinstance(merged, list) else [merged]:
            if not isinstance(inherited, dict):
                raise self._error(event, "<< should be followed by an alias of a mapping.")
            own = inherited | own
        return own

    def _noted(self, event: Any, place: Place) -> Place:
        if len(place) <= _DEEPEST_WITH_A_LINE:
            self.lines[place] = event.start_mark.line + 1
        return place

    def _count(self, event: Any, value: Any, depth: int) -> None:
        """Add a value, with all that it holds, to the size of the file."""
        self.values += 1
        if isinstance(value, str):
            self.characters += len(value)
        elif value:
            for each in value.values() if isinstance(value, dict) else value:
                self._count(event, each, depth + 1)
        if depth > MAX_NESTING:
            raise self._error(event, _TOO_DEEP)
        if self.values > MAX_YAML_VALUES or self.characters > MAX_DOCUMENT_BYTES:
            limit = f"{MAX_YAML_VALUES:,} values or {MAX_DOCUMENT_BYTES >> 20} MB"
            raise self._error(event, f"with its aliases written out, the file is over the limit of {limit}. Split it.")

    def _error(self, event: Any, problem: str) -> InputError:
        return InputError(f"{self.path}: line {event.start_mark.line + 1}: {problem}")
