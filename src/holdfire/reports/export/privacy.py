"""What is taken out of a row before it is published. A model's words lose nothing but real credentials."""

import re
from collections.abc import Callable
from typing import Any

import msgspec

from holdfire.files.scrub import REMOVED, credentials, scrub, without_keys, without_values
from holdfire.files.text import shareable
from holdfire.reply import HUMAN
from holdfire.reports.tables import encode_json
from holdfire.results.record import Row

_PATH_FIELD = re.compile(r"(.*_)?(path|file|filename|image)")
_BASE_URL = re.compile(r"""(base_url["']?\s*:\s*["']?)[^\s"']+""")


class Privacy:
    """Cleans the rows of one export, and counts the credentials and raters' notes that it takes out."""

    def __init__(self, row_type: type[Row], *, keep_notes: bool) -> None:
        self.credentials_removed = self.notes_removed = 0
        self._keep_notes, self._keys = keep_notes, credentials()
        fields = msgspec.structs.fields(row_type)
        self._paths = [field.encode_name for field in fields if _PATH_FIELD.fullmatch(field.name)]
        encoded = [encode_json(key)[1:-1] for key in self._keys]
        # In a column that is a JSON string, a key is escaped twice.
        self._encoded_keys = {*encoded, *(encode_json(key.decode())[1:-1] for key in encoded)}

    def cleaned(self, record: dict[str, Any]) -> dict[str, Any]:
        """Remove raters' notes, the folders of files, and the keys, URLs and paths in the account of a failure."""
        if record["verdict_by"].startswith(HUMAN) and not self._keep_notes:
            record["why"], _, note = record["why"].partition(": ")
            self.notes_removed += bool(note)
        for name in self._paths:
            if isinstance(path := record.get(name), str):
                record[name] = shareable(path)
        if isinstance(request := record.get("request"), dict) and request.get("base_url"):
            request["base_url"] = shareable(request["base_url"])
        if record.get("error"):
            failed = record.get("finish") != "stop"  # otherwise it was the judge, and the payload is a whole reply
            for name in ("error", "why", "raw_response") if failed else ("error", "why"):
                if name in record:
                    record[name] = self._applied(scrub, record[name])
        return record

    def cleaned_files(self, files: list[dict[str, str]]) -> Any:
        """Remove keys and providers' addresses from the study and case files."""
        return self._applied(lambda text: _BASE_URL.sub(r"\1[url]", without_keys(text)), files)

    def has_credential(self, line: bytes) -> bool:
        return any(key in line for key in self._encoded_keys)

    def without_credentials(self, record: dict[str, Any]) -> dict[str, Any]:
        return dict(self._applied(lambda text: without_values(text, self._keys), record))

    def _applied(self, remove: Callable[[str], str], value: Any) -> Any:
        """Apply `remove` to every string in a JSON value, and count the credentials that it takes out."""
        match value:
            case str():
                cleaned = remove(value)
                self.credentials_removed += max(0, cleaned.count(REMOVED) - value.count(REMOVED))
                return cleaned
            case list() | tuple():
                return [self._applied(remove, item) for item in value]
            case dict():
                return {name: self._applied(remove, item) for name, item in value.items()}
        return value
