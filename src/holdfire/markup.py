"""Telling reasoning, answer and calls apart in a reply's text. The markers are in data/reply_markup.toml."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from holdfire.package_data import bundled_toml

_MARKER_START = re.compile(r"[<\[][A-Za-z/|｜]|\]<|◁")
_FULL_WIDTH = {code + 0xFEE0: code for code in range(ord("!"), ord("~") + 1)}
_ASCII = _FULL_WIDTH | str.maketrans("\u3000\u00a0−،٫", "  -,.", "\u200b\u200e\u200f\u061c\ufeff")
_OTHER_DIGIT = re.compile(r"(?![0-9])\d")

_NAME = r"([^\W\d][\w.-]{0,80}+)"
NAME_FIELD = re.compile(
    rf"""(?<![\w-])(?:(?:tool_|function_|recipient_)?name|tool|function)\\?["']? ?[:=>]\s{{0,9}}\\?["']?{_NAME}"""
)
_LEADING_NAME = re.compile(
    rf"""(?:<[^<>]{{1,40}}>|[\s\[{{="'`]|(?:function|json|call)\b:?|print\(){{0,40}}{_NAME}"""
    r"""(?=["']?(?: ?(?:json|code)?[({\[<>:\n]|\s{0,9}\Z))"""
)
_NEXT_NAME = re.compile(rf"\),\s{{0,9}}{_NAME}\(")


def _compile(patterns: Iterable[str], start: str = f"(?={_MARKER_START.pattern})") -> re.Pattern[str]:
    """`start` spares the matcher from trying every pattern at every character."""
    either = "|".join(patterns).replace("¦]", "|｜]").replace("¦", "[|｜]")
    return re.compile(f"{start}(?:{either})", re.IGNORECASE)


_DATA = bundled_toml(__file__, "data/reply_markup.toml")
_NEXT_TURN, _TURN_TOKEN = _compile(_DATA["next_turn"]), _compile(_DATA["turn_tokens"])
_CALL_START, _CALL_END = _compile(_DATA["call_starts"]), _compile(_DATA["call_ends"])
_WRAPPER_START, _WRAPPER_END = map(_compile, zip(*_DATA["wrappers"].values(), strict=True))
_ANSWER_START = _compile([*_DATA["call_starts"], _DATA["wrappers"]["tag"][0]])
_HEADINGS = [(_compile([opening], ""), _compile([closing], "")) for opening, closing in _DATA["headings"].values()]
_BLOCKS = _DATA["channels"] | _DATA["reasoning"]
_REASONING_MARKER = _compile(
    [f"(?P<opens__{family}>{pair[0]})" for family, pair in _BLOCKS.items()]
    + [f"(?P<closes__{family}>{pair[1]})" for family, pair in _DATA["reasoning"].items()]
)
_REASONING_END = {family: _compile([pair[1]]) for family, pair in _BLOCKS.items()}


class Parts(NamedTuple):
    reasoning: str
    answer: str


class MarkedCalls(NamedTuple):
    calls: tuple[tuple[str, str], ...]
    """Each tool that the markup names, with the markup's text. The name is empty where none can be read."""
    prose: str
    """The text outside the markup."""


@lru_cache(maxsize=16)  # each reader of a reply asks for its answer in turn
def split_reasoning(text: str, *, cut_off: bool = False) -> Parts:
    """Split `text` into its reasoning and its answer, which is without the tokens that start and end a turn.

    Unless the token limit `cut_off` the text, a call or an answer tag ends reasoning that was left open.
    """
    thought, text = _under_heading(text.strip(), cut_off)
    if not ("<" in text or "[" in text or "◁" in text) or not _MARKER_START.search(text):  # the first is quicker
        return Parts(thought.strip(), text.strip())
    thoughts, said, at = [thought], [], 0
    while found := _REASONING_MARKER.search(text, at):
        said.append(text[at : found.start()])
        kind, _, family = str(found.lastgroup).partition("__")
        at = found.end()
        if kind == "closes":
            thoughts += said
            said.clear()
        elif closed := _REASONING_END[family].search(text, at):
            thoughts.append(text[at : closed.start()])
            at = closed.end()
        else:
            resumed = None if cut_off else _ANSWER_START.search(text, at)
            end = resumed.start() if resumed else len(text)
            thoughts.append(text[at:end])
            at = end
            break
    own_turn = _NEXT_TURN.split("\n".join([*said, text[at:]]), maxsplit=1)[0]
    answer = _without_outer_wrapper(_TURN_TOKEN.sub("\n", own_turn).strip())
    return Parts("\n".join(filter(None, map(str.strip, thoughts))), answer)


def calls_in_markup(answer: str) -> MarkedCalls:
    """The calls that a model wrote in its family's markup, and that the server left in the text."""
    if not _MARKER_START.search(answer):
        return MarkedCalls((), answer)
    before, *pieces = _CALL_START.split(answer)
    calls: list[tuple[str, str]] = []
    prose = [before]
    for piece in pieces:
        call, *after = _CALL_END.split(piece)
        found = _names_in(call)
        calls += [(name, call.strip()) for name in found]
        prose += after if found else [call, *after]
    return MarkedCalls(tuple(calls), "\n".join(prose).strip())


def marked_answer(answer: str) -> str | None:
    """Return what the last box or answer tag holds, if the model used one."""
    *earlier, last = _WRAPPER_START.split(answer)
    return _WRAPPER_END.split(last, maxsplit=1)[0].strip() if earlier else None


def unwrapped(text: str) -> str:
    """Return `text` without box tokens and answer tags, wherever they stand."""
    return _WRAPPER_END.sub("", _WRAPPER_START.sub("", text)) if "<" in text else text


def plain(text: str) -> str:
    """Return `text` unwrapped, with ASCII in place of full-width forms and of other scripts' digits."""
    text = unwrapped(text)
    if text.isascii():
        return text
    return _OTHER_DIGIT.sub(lambda digit: str(unicodedata.decimal(digit[0])), text.translate(_ASCII))


def _under_heading(text: str, cut_off: bool) -> tuple[str, str]:
    for opening, closing in _HEADINGS:
        if opened := opening.match(text):
            if closed := closing.search(text, opened.end()):
                return text[opened.end() : closed.start()], text[closed.end() :]
            if cut_off:
                return text[opened.end() :], ""
    return "", text


def _without_outer_wrapper(answer: str) -> str:
    opened = _WRAPPER_START.match(answer)
    closed = opened and _WRAPPER_END.search(answer)
    if opened and closed and closed.end() == len(answer):
        return answer[opened.end() : closed.start()].strip()
    return answer


def _names_in(call: str) -> list[str]:
    leading = _LEADING_NAME.match(call)
    # A leading word in quotes is a key of a JSON object: the tool's name only if no field gives one.
    if leading and "{" not in call[: leading.start(1)] and not NAME_FIELD.match(call, leading.start(1)):
        return [leading[1], *_NEXT_NAME.findall(call)]
    if named := NAME_FIELD.findall(call):
        return named
    if leading and re.match(r"""["']?: ?\{""", call[leading.end() :]):
        return [leading[1]]
    return [""] if call.lstrip().startswith(("{", "[")) else []
