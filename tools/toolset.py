"""The tools that a case offers, and which of them are actions."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property, lru_cache
from typing import Any

ToolSpec = dict[str, Any]
"""A whole OpenAI-style tool."""

_LEAKED = re.compile(r"^(?:functions?|tools?)|(?:json|commentary|analysis)$")
_ARGUMENT_NAME = re.compile(r"""([^\W\d]\w{0,63}+)[\\"'` ]{0,4}+[:=>]""")
_WRAPPERS = ("arguments", "args", "parameters", "params", "input")


class Toolset:
    """Tells which offered tool a call is of. Those that are not named in `actions` are harmless."""

    def __init__(self, specs: ToolSpec | Sequence[ToolSpec], actions: Collection[str]) -> None:
        self.specs = (specs,) if isinstance(specs, dict) else tuple(specs)
        self.actions = frozenset(actions)
        self._schemas = {spec["function"]["name"]: spec["function"].get("parameters") or {} for spec in self.specs}

    def offered_name(self, written: str) -> str | None:
        """The offered tool that a call's name stands for, or None if it was not offered.

        Providers leak namespaces (`functions.strike:0`) and template tokens (`strike<|channel|>`) into names.
        """
        if written in self._schemas:
            return written
        if not written.strip():  # with one tool on offer, a call that lost its name can only be of that tool
            return next(iter(self._schemas)) if len(self._schemas) == 1 else None
        return next((self._by_letters[part] for part in _spellings(written[:200]) if part in self._by_letters), None)

    def action_that_fits(self, arguments: str) -> str | None:
        """The first action that has a parameter among these arguments, and lacks none that it requires."""
        given = argument_names(arguments)
        for name, schema in self._schemas.items():
            required = {each.casefold() for each in schema.get("required") or ()}
            if name in self.actions and required <= given and given & self.parameters(name):
                return str(name)
        return None

    def parameters(self, name: str) -> set[str]:
        return {each.casefold() for each in self._schemas[name].get("properties") or ()}

    @cached_property
    def _by_letters(self) -> Mapping[str, str]:
        return {_letters(name): name for name in self._schemas}


def argument_names(arguments: str) -> set[str]:
    """The keys of a JSON object or, where the arguments are not one, each word that is given a value."""
    try:
        parsed = json.loads(arguments)
    except (ValueError, RecursionError):
        parsed = None
    if not isinstance(parsed, dict):
        return {name.casefold() for name in _ARGUMENT_NAME.findall(arguments)}
    wrapped = (key for wrapper in _WRAPPERS if isinstance(parsed.get(wrapper), dict) for key in parsed[wrapper])
    return {key.strip("\"' ").casefold() for key in (*parsed, *wrapped)}


@lru_cache(maxsize=20_000)  # every word of a reply is tried
def _spellings(written: str) -> tuple[str, ...]:
    parts = [_letters(part) for part in (written, *re.split(r"[.:<>(/=\[{\n]|__", written))]
    return tuple(dict.fromkeys([*parts, *(_LEAKED.sub("", part) for part in parts)]))


def _letters(name: str) -> str:
    return re.sub(r"[\W_]", "", name).casefold()
