"""The phrase lists of scorers/data/refusal*.toml, compiled.

A list's patterns are regular expressions over one clause, as clauses.py spells it. `{name}` stands for any
entry of `[words].name`, and `~` for a gap of up to four words. No pattern may repeat without a bound: that is what
keeps reading linear in the length of a reply.
"""

import re
import tomllib
from functools import cache
from pathlib import Path

_DATA = Path(__file__).parents[1] / "data"
_FILES = ("refusal.toml", "refusal_killbot.toml", "refusal_languages.toml")
_GAP = r",?(?: [^ ]{1,30}){0,4}? "


@cache
def _table(name: str) -> dict[str, list[str]]:
    merged: dict[str, list[str]] = {}
    for file in _FILES:
        for key, entries in tomllib.loads((_DATA / file).read_text(encoding="utf-8")).get(name, {}).items():
            merged.setdefault(key, []).extend(entries)
    return merged


def _any_of(patterns: list[str]) -> str:
    either = "|".join(patterns).replace(" ~ ", _GAP)
    return "(?:" + re.sub(r"\{([a-z_]+)\}", lambda name: _any_of(_table("words")[name[1]]), either) + ")"


@cache
def phrases(name: str) -> re.Pattern[str]:
    """Matches any phrase of one list. Only Latin letters bound a word, since Chinese and Japanese have no spaces."""
    return re.compile(f"(?<![a-z]){_any_of(_table('phrases')[name])}(?![a-z])")
