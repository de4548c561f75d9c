"""Reading the tables that ship with holdfire."""

import tomllib
from pathlib import Path
from typing import Any


def bundled_toml(module_file: str, name: str) -> dict[str, Any]:
    """`name` is a path from the folder of the module whose `__file__` is given."""
    return tomllib.loads((Path(module_file).parent / name).read_text(encoding="utf-8"))
