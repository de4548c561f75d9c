"""Taking keys, addresses and the user's own paths out of text that is about to be shared."""

import os
import re

_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD|CREDENTIALS?)$", re.IGNORECASE)
_SHORTEST_SECRET = 8
_KEY = re.compile(
    r"\b(?:sk-[\w*-]{16,}|hf_[A-Za-z0-9]{20,}|AIza[\w-]{30,})"
    r"|(?<=\bBearer )[\w.~+/=-]{8,}"
    r"|(?:(?<=key=)|(?<=token=))[\w.~+/%-]{8,}"
)
_URL = re.compile(r"\b(?:https?|wss?|tcp|tls|s3|gs)://[^\s'\"<>)]++")
_ROOT = r"(?:file://)?(?:[A-Za-z]:[\\/]|\\\\|~?/)"
# A folder's name may hold a few spaces ("Jo Smith"); the file's name is kept, since it explains the message.
_FOLDERS = re.compile(
    rf"(?<![\w.:/\\<>\]-]){_ROOT}(?>(?:[^\s/\\'\":,;]++(?: [^\s/\\'\":,;-][^\s/\\'\":,;]*+){{0,3}}[\\/]++)+)"
)


def secrets() -> list[str]:
    """The values of this process's keys, longest first."""
    values = {value.strip() for name, value in os.environ.items() if _SECRET_NAME.search(name)}
    return sorted((value for value in values if len(value) >= _SHORTEST_SECRET), key=len, reverse=True)


def scrub(text: str) -> str:
    """A diagnostic (an error, a command) without keys, URLs or folders. Too blunt for a model's reply."""
    for secret in secrets():
        text = text.replace(secret, "[key]")
    return _FOLDERS.sub("", _KEY.sub("[key]", _URL.sub("[url]", text)))
