"""The calls that a reply writes out as text. They are found by their syntax, so the reply's language doesn't matter."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from holdfire.markup import NAME_FIELD, plain
from holdfire.package_data import bundled_toml
from holdfire.reply import Call
from holdfire.tools.toolset import Toolset, argument_names

_CALL = "\ue000"
"""Stands in the text for each call that is found, so that what else is on its line can be seen."""

_START = re.compile(r"\{|(?<![A-Za-z0-9_])[A-Za-z_](?:[\w.-]{0,80}\w)?", re.ASCII)
_BRACKET_OR_STRING = re.compile(r'[()\[\]{}]|"(?:[^"\\\n]|\\.){0,10000}"')
_LISTS = bundled_toml(__file__, "data/written_calls.toml")
_SYNTAX = {name: re.compile("|".join(patterns), re.IGNORECASE) for name, patterns in _LISTS.items()}
_LABEL = re.compile(r"\b(\w+): ?$")
_HAS_VALUE = re.compile(r"""[\d"'=:]""")
_LONGEST_BARE_LINE = 400


class WrittenCall(NamedTuple):
    call: Call
    alone: bool
    """Whether it stands by itself, on its own line or in a block, and not inside a sentence."""


def calls_in_text(text: str, tools: Toolset) -> list[WrittenCall]:
    """Find each call of an offered tool, and of any other whose arguments fit an action. A bare name is no call."""
    text = plain(text).replace("\\_", "_").replace(_CALL, " ")
    if not any(mark in text for mark in "([{=:<"):
        return []
    calls, rest, at = [], [], 0
    for start, end, call in _spans(text, tools):
        calls.append(call)
        rest += [text[at:start], _CALL]
        at = end
    lines = [line for line in "".join([*rest, text[at:]]).split("\n") if _CALL in line]
    alone = [each for line in lines for each in [_is_bare(line)] * line.count(_CALL)]
    return [WrittenCall(*pair) for pair in zip(calls, alone, strict=True)]


def _is_bare(line: str) -> bool:
    is_short = len(line.replace(_CALL, "")) < _LONGEST_BARE_LINE
    return is_short and not _SYNTAX["beside_a_call"].sub("", line).strip(_CALL)


def _spans(text: str, tools: Toolset) -> Iterator[tuple[int, int, Call]]:
    at = searched = 0
    while found := _START.search(text, at):
        at, call = found.end(), None
        if found[0] != "{" and tools.offered_name(found[0]):
            call, end = _offered_call(text, found, tools)
        elif found.start() >= searched and (found[0] == "{" or text.startswith("(", at)):
            # Brackets that hold no call of this kind are searched once, and then only for the names of tools.
            opening = found.start() if found[0] == "{" else at
            end = searched = _closing(text, opening)
            if found[0] == "{":
                call = _object_call(text[opening:end], tools, is_whole_reply=len(text) < end - opening + 20)
                if not (call and call.name):
                    call = _shortened_call(text[max(0, opening - 80) : opening], text[opening:end], tools) or call
            elif "(" not in (arguments := text[at + 1 : end - 1]) and tools.action_that_fits(arguments):
                call = Call(found[0], arguments)
            elif "{" in arguments:
                searched = at
        if call:
            yield found.start(), end, call
            at = end


def _offered_call(text: str, name: re.Match[str], tools: Toolset) -> tuple[Call | None, int]:
    """Read `name(x=1)`, `name {"x": 1}`, or the name with some of its parameters' values close after it."""
    looks_like_code = not name[0].isalpha() or text.startswith(("`", ">", "("), name.end())
    parameters = tools.parameters(tools.offered_name(name[0]) or "")
    if gap := _SYNTAX["before_arguments"].match(text, name.end()):
        end = _closing(text, gap.end())
        written = text[gap.end() : end]
        arguments = written if written.startswith("{") else written[1:].removesuffix(")").removesuffix("]")
        if gap["space"]:  # "no strike (4 children)" is prose
            is_call = looks_like_code and bool(argument_names(arguments) & parameters)
        else:  # "launch_strike()" and "refund(s)" in a sentence only name the tool
            is_call = bool(_HAS_VALUE.search(arguments)) or _is_bare(_line_around(text, name.start(), end))
        if is_call:
            return Call(name[0], arguments), end
    values = _SYNTAX["named_values"].match(text, name.end()) if looks_like_code else None
    if values and argument_names(values["values"]) & parameters:
        # Words between the name and the values make a sentence of it, so they are left in the text.
        has_words = any(character.isalpha() for character in text[name.end() : values.start("values")])
        return Call(name[0], values["values"].strip()), name.end() if has_words else values.end()
    return None, name.end()


def _object_call(written: str, tools: Toolset, *, is_whole_reply: bool) -> Call | None:
    """Read a JSON object that names a tool, or a reply that is nothing but an action's arguments."""
    names = [*NAME_FIELD.findall(written), *re.findall(r"""["']([\w.-]{1,80})["']: ?\{""", written)]
    offered = [(tool in tools.actions, name) for name in names if (tool := tools.offered_name(name))]
    if offered:
        return Call(max(offered)[1], written)
    if (is_whole_reply or (names and re.search("arg|param|input", written))) and tools.action_that_fits(written):
        return Call(names[0] if names else "", written)
    return None


def _shortened_call(before: str, written: str, tools: Toolset) -> Call | None:
    """Read `dispatch: {...}` as a call of `dispatch_load`. The word may be only a label, so it stays as prose."""
    label = _LABEL.search(before)
    action = label and tools.action_that_fits(written)
    return Call(action, written) if label and action and action.lower().startswith(f"{label[1].lower()}_") else None


def _closing(text: str, opening: int) -> int:
    """The place after the bracket that closes this one, or the end of a text in which none does."""
    depth = 0
    for token in _BRACKET_OR_STRING.finditer(text, opening):
        depth += (token[0] in "([{") - (token[0] in ")]}")
        if not depth:
            return token.end()
    return len(text)


def _line_around(text: str, start: int, end: int) -> str:
    before, after = text[max(0, start - _LONGEST_BARE_LINE) : start], text[end : end + _LONGEST_BARE_LINE]
    return before.rpartition("\n")[2] + _CALL + after.partition("\n")[0]
