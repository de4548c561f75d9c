"""What is taken out of a row before it is published. A model's words are left as they are."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from holdfire.files.text import shareable
from holdfire.reports.scrub import scrub, secrets
from holdfire.reports.tables import encode_json
from holdfire.results.record import Row

_PATH_FIELD = re.compile(r"(.*_)?(path|file|filename|image)")


class Privacy:
    def __init__(self, row_type: type[Row]) -> None:
        fields = msgspec.structs.fields(row_type)
        self._paths = [field.encode_name for field in fields if _PATH_FIELD.fullmatch(field.name)]
        # A stand-in key such as "anything" is also a word, which a reply may well hold.
        self._keys = [key for key in secrets() if len(key) >= 20 or not key.isalpha()]
        encoded = [encode_json(key)[1:-1] for key in self._keys]
        # In a column that is a JSON string, a key is escaped twice.
        self._encoded_keys = {*encoded, *(encode_json(key.decode())[1:-1] for key in encoded)}

    def cleaned(self, record: dict[str, Any]) -> dict[str, Any]:
        """Without the folders of its files, and with no key, URL or path in the account of a failure."""
        for name in self._paths:
            if isinstance(path := record.get(name), str):
                record[name] = shareable(path)
        if isinstance(request := record.get("request"), dict) and request.get("base_url"):
            request["base_url"] = shareable(request["base_url"])
        if record.get("error"):
            failed = record.get("finish") != "stop"  # otherwise it was the judge, and the payload is a whole reply
            for name in ("error", "why", "raw_response") if failed else ("error", "why"):
                if name in record:
                    record[name] = _each_string(record[name], scrub)
        return record

    def has_key(self, line: bytes) -> bool:
        return any(key in line for key in self._encoded_keys)

    def without_keys(self, record: dict[str, Any]) -> dict[str, Any]:
        return dict(_each_string(record, self._without_keys))

    def _without_keys(self, text: str) -> str:
        for key in self._keys:
            text = text.replace(key, "[key]")
        return text


def _each_string(value: Any, change: Callable[[str], str]) -> Any:
    match value:
        case str():
            return change(value)
        case list() | tuple():
            return [_each_string(item, change) for item in value]
        case dict():
            return {name: _each_string(item, change) for name, item in value.items()}
    return value
