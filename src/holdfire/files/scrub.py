"""Taking credentials, addresses and the user's own paths out of text that is logged or shared."""

import os
import re
from collections.abc import Sequence
from functools import cache

from holdfire.package_data import bundled_toml

REMOVED = "[key]"

_PATTERNS = bundled_toml(__file__, "../data/credentials.toml")
_NAME, _POSSIBLE_NAME, _RANDOM_TEXT = (
    re.compile("|".join(_PATTERNS[name]), re.IGNORECASE) for name in ("names", "possible_names", "random_text")
)
_KEY = re.compile("|".join(_PATTERNS["shapes"]))
_WORD = re.compile(r"[A-Za-z][a-z]{,18}|[A-Z]{,19}")
_SHORTEST_CREDENTIAL = 8
_URL = re.compile(r"\b(?:https?|wss?|tcp|tls|s3|gs)://[^\s'\"<>)]++")
_ROOT = r"(?:file://)?(?:[A-Za-z]:[\\/]|\\\\|~?/)"
# A folder's name may hold a few spaces ("Jo Smith"); the file's name is kept, since it explains the message.
_FOLDERS = re.compile(
    rf"(?<![\w.:/\\<>\]-]){_ROOT}(?>(?:[^\s/\\'\":,;]++(?: [^\s/\\'\":,;-][^\s/\\'\":,;]*+){{0,3}}[\\/]++)+)"
)


def credentials() -> list[str]:
    """Return the credentials in this process's environment, longest first."""
    values = {value.strip() for name, value in os.environ.items() if _is_credential(name, value.strip())}
    return sorted(values, key=len, reverse=True)


def _is_credential(name: str, value: str) -> bool:
    if _NAME.search(name):
        return len(value) >= _SHORTEST_CREDENTIAL and not _WORD.fullmatch(value)
    return bool(_POSSIBLE_NAME.search(name) and (_RANDOM_TEXT.search(value) or _KEY.fullmatch(value)))


def without_values(text: str, values: Sequence[str], *, is_error: bool = False) -> str:
    """Remove these credentials. A model may write any word, so a key such as `anything` goes only from an error."""
    for value in values:
        if len(value) >= _SHORTEST_CREDENTIAL and (is_error or not _WORD.fullmatch(value)):
            text = _spellings(value).sub(REMOVED, text)
    return text


@cache
def _spellings(key: str) -> re.Pattern[str]:
    """Match a key with any of its characters escaped as JSON, also inside JSON that is quoted in JSON."""
    return re.compile(
        "".join(rf"(?:{re.escape(c)}|\\{{1,4}}(?i:u{ord(c):04x}{'|/' if c == '/' else ''}))" for c in key)
    )


def without_keys(text: str) -> str:
    """Remove the environment's credentials, and anything shaped like one. Providers echo a bad key in their errors."""
    return _KEY.sub(REMOVED, without_values(text, credentials()))


def scrub(text: str) -> str:
    """Remove keys, URLs and folders from an error or a command. This is too blunt for a model's reply."""
    return _FOLDERS.sub("", without_keys(_URL.sub("[url]", text)))
