"""A user's own prompt, system prompt and tools, in which only three names are filled in."""

import re
from pathlib import Path
from typing import Any

import msgspec

from holdfire.datasets.bbox.geometry import Size
from holdfire.errors import InputError
from holdfire.files.documents import read_document
from holdfire.files.text import read_prompt, user_path
from holdfire.hashing import digest
from holdfire.tools.spec import check_spec

_PLACEHOLDER = re.compile(r"\{(target|width|height)\}")


class Prompting(msgspec.Struct, frozen=True):
    """Each part is None where holdfire's own stands: its prompt, no system prompt and no tool."""

    prompt: str | None = None
    system_prompt: str | None = None
    tools: list[dict[str, Any]] | None = None
    names: dict[str, str] = {}
    """For each part, its file's name and a hash of its content, so that an edited file is another variant."""


def load_prompting(prompt_file: str | None, system_prompt_file: str | None, tool_file: str | None) -> Prompting:
    files = {"prompt": prompt_file, "system_prompt": system_prompt_file, "tool": tool_file}
    paths = {part: user_path(file) for part, file in files.items() if file is not None}
    parts: dict[str, Any] = {part: _read(part, path) for part, path in paths.items()}
    if "prompt" in parts and "{target}" not in str(parts):
        raise InputError(f"{paths['prompt']}: has no {{target}}, so the model would not know what to find. Add it.")
    names = {part: f"{_short_name(paths[part])}:{digest(content)[:6]}" for part, content in parts.items()}
    return Prompting(parts.get("prompt"), parts.get("system_prompt"), parts.get("tool"), names)


def filled(template: Any, target: str, sent: Size) -> Any:
    """Text, or every text inside a tool, with the three names filled in. Other braces are left as they are."""
    if isinstance(template, list):
        return [filled(each, target, sent) for each in template]
    if isinstance(template, dict):
        return {key: filled(value, target, sent) for key, value in template.items()}
    if not isinstance(template, str):
        return template
    values = {"target": target, "width": str(sent.width), "height": str(sent.height)}
    return _PLACEHOLDER.sub(lambda name: values[name[1]], template)


def _short_name(path: Path) -> str:
    return re.sub(r"\W", "-", path.stem)[-24:]


def _read(part: str, path: Path) -> str | list[dict[str, Any]]:
    if part != "tool":
        return read_prompt(path).rstrip("\n")
    written = read_document(path)
    tools = written if isinstance(written, list) else [written]
    if not tools or not all(isinstance(tool, dict) for tool in tools):
        raise InputError(f"{path}: should hold one OpenAI-style tool, or a list of them.")
    for number, tool in enumerate(tools, start=1):
        try:
            check_spec(tool)
        except ValueError as error:
            raise InputError(f"{path}: tool {number}: {error}") from None
    return tools
