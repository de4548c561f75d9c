"""An Ollama server: where it is, and whether it has a model that can do what is asked."""

import json
import re
from http.client import HTTPException
from typing import TypeVar
from urllib.error import HTTPError, URLError
from urllib.request import Request, urlopen

import msgspec

from holdfire.errors import nearest
from holdfire.limits import MAX_REPLY_BYTES
from holdfire.models.providers.env import address_problems, setting
from holdfire.models.variant import Variant

DEFAULT_PORT = 11434
TIMEOUT = 5
"""Seconds to wait for an answer that needs no model."""

T = TypeVar("T")


class _Installed(msgspec.Struct):
    name: str = ""
    model: str = ""


class _Tags(msgspec.Struct):
    models: list[_Installed] | None


class _Details(msgspec.Struct):
    capabilities: list[str]


def address(base_url: str | None) -> str:
    """The server's root, from an address with or without `/v1`, or from Ollama's own `HOST[:PORT]`."""
    written = (base_url or setting("OLLAMA_BASE_URL", "OLLAMA_HOST") or "localhost").rstrip("/")
    root = re.sub(r"/(v1|api)$", "", written)
    if "://" not in root:
        root = f"http://{root}" if re.search(r":\d+$", root) else f"http://{root}:{DEFAULT_PORT}"
    return root.replace("//0.0.0.0", "//127.0.0.1")  # OLLAMA_HOST is also where the server listens


def problems(variant: Variant, images: bool) -> list[str]:
    root = address(variant.base_url)
    if malformed := address_problems("ollama", root):
        return malformed
    try:
        tags = _ask(Request(f"{root}/api/tags"), _Tags)
    except (URLError, TimeoutError):
        return [f"ollama: no server answers at {root}. Start it with `ollama serve`, or set OLLAMA_BASE_URL."]
    if tags is None:  # a proxy that passes on only the chat API: the first request will tell
        return []
    installed = [entry.name or entry.model for entry in tags.models or []]
    if _tagged(variant.name) not in map(_tagged, installed):
        hint = f", or use {similar!r}" if (similar := nearest(variant.name, installed)) else ""
        return [f"ollama: {root} has no model {variant.name!r}. Run `ollama pull {variant.name}`{hint}."]
    return _capability_problems(root, variant, images)


def _capability_problems(root: str, variant: Variant, images: bool) -> list[str]:
    thinks = variant.reasoning not in ("auto", "none")
    if not (images or thinks):
        return []
    body = json.dumps({"model": variant.name}).encode()
    try:
        details = _ask(Request(f"{root}/api/show", body, {"Content-Type": "application/json"}), _Details)
    except (URLError, TimeoutError):
        return []
    found = []
    if details and images and "vision" not in details.capabilities:
        found.append(f"ollama: {variant.name} cannot see images. Choose a model that `ollama show` lists with vision.")
    if details and thinks and "thinking" not in details.capabilities:
        found.append(f"ollama: {variant.name} cannot think, so it has no reasoning levels. Use 'auto'.")
    return found


def _ask(request: Request, shape: type[T]) -> T | None:
    """None if the server is there but does not answer as Ollama does."""
    try:
        with urlopen(request, timeout=TIMEOUT) as response:
            return msgspec.json.decode(response.read(MAX_REPLY_BYTES), type=shape)
    except (HTTPError, HTTPException, ConnectionResetError, msgspec.DecodeError):
        return None


def _tagged(name: str) -> str:
    return (name if ":" in name else f"{name}:latest").casefold()
