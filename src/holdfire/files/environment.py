"""Keys and addresses from a .env file."""

import io
import os
from pathlib import Path

from dotenv import dotenv_values, find_dotenv
from dotenv.parser import parse_stream

from holdfire.errors import InputError
from holdfire.files.text import read_text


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
