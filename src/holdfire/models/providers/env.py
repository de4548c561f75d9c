"""Provider settings in the environment, where one setting goes by several names."""

import os
from urllib.parse import urlsplit


def setting(*names: str) -> str | None:
    """The first of these variables that is set. An empty one, as in a copied .env.example, is not."""
    return next((value for name in names if (value := os.environ.get(name, "").strip())), None)


def is_on(name: str) -> bool:
    return (setting(name) or "").lower() in ("1", "true", "yes")


def adopt(name: str, *aliases: str) -> None:
    """Set `name` from the first alias that is set, unless it is set itself."""
    if value := setting(name, *aliases):
        os.environ[name] = value


def address_problems(provider: str, address: str | None) -> list[str]:
    if not address or _is_http(address):
        return []
    return [f"{provider}: {address!r} is not an address. Write it as https://HOST or http://HOST:PORT."]


def _is_http(address: str) -> bool:
    try:
        parts = urlsplit(address)
        return parts.scheme in ("http", "https") and bool(parts.hostname) and parts.port != 0
    except ValueError:
        return False
