"""How a provider is reached: its settings in the environment, its address, and the questions that cost nothing."""

import io
import os
import ssl
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

import certifi
import msgspec
from dotenv import dotenv_values, find_dotenv
from dotenv.parser import parse_stream

from holdfire.errors import InputError
from holdfire.files.text import read_text
from holdfire.limits import MAX_REPLY_BYTES
from holdfire.models.variant import SETTINGS

TIMEOUT = 5.0
"""Seconds to wait for the whole of an answer that needs no model."""

T = TypeVar("T")


def load_env() -> None:
    """Read the nearest .env, here or in a parent folder. A variable that is already set keeps its value."""
    if os.environ.get("PYTHON_DOTENV_DISABLED", "").lower() in ("1", "true", "yes"):
        return
    if not (path := Path(find_dotenv(usecwd=True))).is_file():
        return
    text = read_text(path)
    if b"\0" in path.read_bytes():
        raise InputError(f"{path}: is saved as UTF-16, and Inspect reads this file only as UTF-8. Save it as UTF-8.")
    for binding in parse_stream(io.StringIO(text)):
        if binding.error:  # the line itself is not shown: it may hold a key
            blank = len(binding.original.string) - len(binding.original.string.lstrip("\n"))
            line = binding.original.line + blank
            raise InputError(f"{path}: line {line} is not NAME=value. Fix it, or start it with #.")
    for name, value in dotenv_values(stream=io.StringIO(text)).items():
        # An empty value is a line of .env.example that was not filled in.
        if value and not os.environ.get(name):
            os.environ[name] = value.strip().strip("“”‘’")


def setting(*names: str) -> str | None:
    """Return the first of these variables that is set, under any of its names. An empty one counts as unset."""
    spellings = (each for name in names for each in (name, *SETTINGS["variables"].get(name, ())))
    return next((value for name in spellings if (value := os.environ.get(name, "").strip())), None)


def adopt(name: str, default: str | None = None) -> None:
    """Set a variable under the name that Inspect reads, if it is set under any of its names or has a default."""
    if value := setting(name) or default:
        os.environ[name] = value


def address_problems(provider: str, address: str | None) -> list[str]:
    with suppress(ValueError):
        parts = urlsplit(address or "")
        if not address or (parts.scheme in ("http", "https") and parts.hostname and parts.port != 0):
            return []
    return [f"{provider}: {address!r} is not an address. Write it as https://HOST or http://HOST:PORT."]


@cache
def ssl_context() -> ssl.SSLContext:
    context = ssl.create_default_context()
    context.load_verify_locations(certifi.where())  # some Pythons ship without the system's roots
    return context


def fetch(url: str, shape: type[T], key: str | None = None, body: object = None, must_answer: bool = False) -> T | None:
    """Return a server's JSON answer, or None if there is none. If it `must_answer`, silence is a ConnectionError."""
    import httpx2  # It is slow to load, and most commands fetch nothing.

    headers = {"User-Agent": "holdfire"} | ({"Authorization": f"Bearer {key}"} if key else {})
    answer, deadline = b"", time.monotonic() + TIMEOUT
    try:
        with (
            httpx2.Client(headers=headers, timeout=TIMEOUT, verify=ssl_context(), follow_redirects=True) as client,
            client.stream("POST" if body else "GET", url, json=body) as response,
        ):
            for chunk in response.raise_for_status().iter_bytes():
                answer += chunk
                if time.monotonic() > deadline or len(answer) > MAX_REPLY_BYTES:  # a timeout would not end a slow drip
                    return None
        return msgspec.json.decode(answer, type=shape)
    # The ImportError is for a SOCKS proxy, which needs another package.
    except (httpx2.HTTPError, httpx2.InvalidURL, msgspec.DecodeError, ValueError, RecursionError, ImportError) as error:
        if must_answer and isinstance(error, httpx2.ConnectError | httpx2.TimeoutException):
            raise ConnectionError(error) from None
        return None
