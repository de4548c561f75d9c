"""The word lists of data/bbox_cues.toml, compiled."""

import re
import tomllib
from pathlib import Path

_LISTS = tomllib.loads((Path(__file__).parents[1] / "data" / "bbox_cues.toml").read_text(encoding="utf-8"))


def _compiled(section: str, ending: str = "") -> dict[str, re.Pattern[str]]:
    return {
        name: re.compile(f"(?:{'|'.join(patterns)}){ending}", re.IGNORECASE | re.MULTILINE)
        for name, patterns in _LISTS[section].items()
    }


KEYS = _compiled("keys")
BEFORE = _compiled("before", ending=r"\Z")
AFTER = _compiled("after")
BETWEEN = _compiled("between")
ANYWHERE = _compiled("anywhere")
