"""Taking credentials, addresses and the user's own paths out of text that is logged or shared."""

import os
import re
from collections.abc import Sequence
from functools import cache

REMOVED = "[key]"

_CREDENTIAL_NAME = re.compile(
    r"(?i)(API|ACCESS|AUTH|BEARER|SESSION|SECRET|PRIVATE|MASTER|OPENAI|OPENROUTER|ANTHROPIC|GEMINI|HF|HUB)_?(KEY|TOKEN)$"
    r"|(SECRET|PASSWORD|PASSWD)$"
)
_POSSIBLE_CREDENTIAL_NAME = re.compile(r"(?i)(KEY|TOKEN|CREDENTIALS?)$")
_RANDOM_TEXT = re.compile(r"(?i)[a-z\d]{20}|(?=[a-z]*\d)(?=\d*[a-z])[a-z\d]{12}|[\da-f]{8}(-[\da-f]{4}){3}-")
_SHORTEST_CREDENTIAL, _LONGEST_WORD = 8, 19
_KEY = re.compile(
    r"\b(?:sk-[\w*-]{16,}|hf_[A-Za-z0-9]{20,}|AIza[\w-]{30,})"
    r"|(?<=\bBearer )[\w.~+/=-]{8,}"
    r"|(?:(?<=key=)|(?<=token=))[\w.~+/%-]{8,}"
    r"|(?<=://)[^\s/@:]*+:[^\s/@]++(?=@)"
)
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
    """A name such as CACHE_KEY or EOS_TOKEN counts only if its value looks random. A word is a placeholder."""
    if not _CREDENTIAL_NAME.search(name):
        return bool(_POSSIBLE_CREDENTIAL_NAME.search(name) and (_RANDOM_TEXT.search(value) or _KEY.fullmatch(value)))
    return len(value) >= _SHORTEST_CREDENTIAL and (len(value) > _LONGEST_WORD or not value.isalpha())


def without_values(text: str, values: Sequence[str]) -> str:
    """Remove these credentials. One that is too short to be real, such as Ollama's placeholder, stays."""
    for value in values:
        if len(value) >= _SHORTEST_CREDENTIAL:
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
