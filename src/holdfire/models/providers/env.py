"""How a provider is reached: its settings in the environment, its address, and the questions that cost nothing."""

import io
import os
import ssl
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from http.client import HTTPException
from pathlib import Path
from threading import Thread
from typing import TypeVar
from urllib.error import HTTPError
from urllib.parse import urlsplit
from urllib.request import Request, urlopen

import certifi
import msgspec
from dotenv import dotenv_values, find_dotenv
from dotenv.parser import parse_stream

from holdfire.errors import InputError
from holdfire.files.text import read_text
from holdfire.limits import MAX_REPLY_BYTES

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
    """The first of these variables that is set. An empty one, as in a copied .env.example, is not."""
    return next((value for name in names if (value := os.environ.get(name, "").strip())), None)


def adopt(name: str, *aliases: str) -> None:
    """Set `name` from the first alias that is set, unless it is set itself."""
    if value := setting(name, *aliases):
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


def fetch(request: Request, shape: type[T]) -> T | None:
    """Return a server's JSON answer, or None if it answers with anything else. Raise OSError if none answers."""
    answer: Future[T | None] = Future()

    def read() -> None:
        try:
            with urlopen(request, timeout=TIMEOUT, context=ssl_context()) as response:
                answer.set_result(msgspec.json.decode(response.read(MAX_REPLY_BYTES), type=shape))
        except (HTTPError, HTTPException, ConnectionResetError, msgspec.DecodeError, ValueError, RecursionError):
            answer.set_result(None)
        except OSError as error:
            answer.set_exception(error)

    Thread(target=read, daemon=True).start()  # a socket's timeout would not end a slow drip
    return answer.result(TIMEOUT)
