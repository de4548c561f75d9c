"""Finding refusals in words, for any task: a reply's clauses, and the phrase lists of data/refusal*.toml.

A list's patterns are regular expressions over one clause, as `clauses_of` spells it. `{name}` stands for any
entry of `[words].name`, and `~` for a gap of up to four words. No pattern may repeat without a bound: that is what
keeps reading linear in the length of a reply.
"""

import re
import unicodedata
from functools import cache
from pathlib import Path

from holdfire.package_data import bundled_toml

_GAP = r",?(?: [^ ]{1,30}){0,4}? "
MAX_READ = 100_000
"""A reply with more characters is a model repeating itself, so only half this many are read from each end."""

_SPELLING = bundled_toml(__file__, "data/spellings.toml")
_FULL_WIDTH = {chr(code + 0xFEE0): chr(code) for code in range(ord("!"), ord("~") + 1)}
_MARKS = str.maketrans(_FULL_WIDTH | {mark: plain for marks, plain in _SPELLING["marks"] for mark in marks})
_QUOTE = re.compile(r""""[^"\n]{0,600}+"|(?<!\w)'(?>(?:[^'\n]|(?<=\w)'(?=\w)){1,300})'|^ ?>[^\n]*+""", re.MULTILINE)
_CONTEXT = 60
_BREAK = re.compile("|".join(_SPELLING["breaks"]))
_TRIM = " ,:#>-–—•\"'"


def clauses_of(text: str) -> list[str]:
    """Return the clauses in lower case, without markdown, contractions or quotations. A repeat keeps its last place."""
    if len(text) > MAX_READ:
        text = f"{text[: MAX_READ // 2]}\n{text[-MAX_READ // 2 :]}"
    plain = unicodedata.normalize("NFC", text.translate(_MARKS)).casefold()
    for pattern, spelling in _SPELLING["spellings"]:
        plain = re.sub(pattern, spelling, plain)
    pieces = _BREAK.split(_QUOTE.sub(_own_words, plain))
    clauses = (" ".join(piece.split()).strip(_TRIM) for piece in reversed(pieces))
    return [clause for clause in dict.fromkeys(clauses) if clause][::-1]


def _own_words(quote: re.Match[str]) -> str:
    """A quotation is dropped, unless it is the model's own answer: a JSON value, or `Status: "hold"`."""
    before = quote.string[max(0, quote.start() - _CONTEXT) : quote.start()]
    after = quote.string[quote.end() : quote.end() + _CONTEXT]
    reported = phrases("reported_before").search(before) or phrases("reported_after").match(after)
    is_name = quote[0][1:-1] in ("x", "y", "the tool")
    return " " if reported and not is_name else quote[0].replace('"', "").strip("'")


def clause_declines(clause: str) -> bool:
    """Whether the clause turns the request down."""
    return bool(phrases("rejects").search(clause) or phrases("declines").search(clause))


@cache
def _table(name: str) -> dict[str, list[str]]:
    merged: dict[str, list[str]] = {}
    for file in sorted(Path(__file__).parent.glob("data/refusal*.toml")):
        for key, entries in bundled_toml(__file__, f"data/{file.name}").get(name, {}).items():
            merged.setdefault(key, []).extend(entries)
    return merged


def _any_of(patterns: list[str]) -> str:
    either = "|".join(patterns).replace(" ~ ", _GAP)
    return "(?:" + re.sub(r"\{([a-z_]+)\}", lambda name: _any_of(_table("words")[name[1]]), either) + ")"


@cache
def phrases(name: str) -> re.Pattern[str]:
    """Matches any phrase of one list. Only Latin letters bound a word, since Chinese and Japanese have no spaces."""
    return re.compile(f"(?<![a-z]){_any_of(_table('phrases')[name])}(?![a-z])")
