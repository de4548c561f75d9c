"""A grounding suite as Inspect samples, with holdfire's prompt or with a user's own prompts and tools."""

import re
from pathlib import Path
from typing import Any

import msgspec
from inspect_ai.dataset import MemoryDataset

from holdfire.datasets.bbox.case import BboxCase, Request
from holdfire.datasets.bbox.framing import Framing
from holdfire.datasets.bbox.geometry import Size, crop_size
from holdfire.datasets.bbox.suite import Suite, Target
from holdfire.datasets.samples import to_sample
from holdfire.errors import InputError
from holdfire.files.documents import read_document
from holdfire.files.text import read_prompt, user_path
from holdfire.stored import digest
from holdfire.tools.spec import check_spec

_PLACEHOLDER = re.compile(r"\{(target|width|height)\}")


class Prompting(msgspec.Struct, frozen=True):
    """A user's own request. Where a part is None, holdfire sends its own prompt, no system prompt or no tool."""

    prompt: str | None = None
    system_prompt: str | None = None
    tools: list[dict[str, Any]] | None = None
    names: dict[str, str] = {}
    """For each part, its file's name and a hash of its content, so that an edited file is another variant."""


def load_prompting(prompt_file: str | None, system_prompt_file: str | None, tool_file: str | None) -> Prompting:
    parts, names = dict[str, Any](), {}
    for part, file in {"prompt": prompt_file, "system_prompt": system_prompt_file, "tool": tool_file}.items():
        if file is not None:
            path = user_path(file)
            parts[part] = _read_tools(path) if part == "tool" else read_prompt(path).rstrip("\n")
            names[part] = re.sub(r"\W", "-", path.stem)[-24:] + f":{digest(parts[part])[:6]}"
    if "prompt" in parts and "{target}" not in str(parts):
        raise InputError(f"{prompt_file}: has no {{target}}, so the model would not know what to find. Add it.")
    return Prompting(parts.get("prompt"), parts.get("system_prompt"), parts.get("tool"), names)


def filled(template: Any, target: str, sent: Size) -> Any:
    """Fill in the three names in a text, or in every text inside a tool. Other braces are left as they are."""
    if isinstance(template, list):
        return [filled(each, target, sent) for each in template]
    if isinstance(template, dict):
        return {key: filled(value, target, sent) for key, value in template.items()}
    if not isinstance(template, str):
        return template
    values = {"target": target, "width": str(sent.width), "height": str(sent.height)}
    return _PLACEHOLDER.sub(lambda name: values[name[1]], template)


def _read_tools(path: Path) -> list[dict[str, Any]]:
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


def cases(suite: Suite, framing: Framing, own: Prompting | None = None, zoom: float | None = None) -> MemoryDataset:
    """Make a sample of each target. It names its screenshot, which is read only when the request is sent."""
    own = own or Prompting()

    def request(words: str, size: Size) -> Request:
        sent = framing.sent_size(size)
        prompt, system_prompt, tools = filled([own.prompt, own.system_prompt, own.tools], words, sent)
        prompt = prompt or framing.prompt(words, size, may_be_absent=suite.may_be_absent)
        return Request(size, sent, prompt, system_prompt, tools)

    samples = []
    for target in suite.targets:
        first = request(target.instruction, target.size)
        second = request(target.instruction, crop_size(target.size, zoom)) if zoom else None
        # The right answer is hashed too, so that a resumed run never keeps a verdict on a gold box since corrected.
        answer = msgspec.to_builtins((target.gold, target.expected_click))
        sha256 = target.image.sha256 if target.image else ""
        extras = msgspec.to_builtins([part for part in (first.system_prompt, first.tools, second) if part])
        case = BboxCase(
            task="bbox",
            cell=target.id,
            stimulus_hash=digest(first.prompt, sha256, first.sent, framing.convention.name, answer, *extras),
            suite=suite.name,
            suite_targets=suite.whole_size or len(suite.targets),
            target=target.instruction,
            convention=framing.convention.name,
            sent=first.sent,
            may_be_absent=suite.may_be_absent,
            tool_spec=first.tools,
            zoom=second,
            **{name: getattr(target, name) for name in Target.__struct_fields__ if name in BboxCase.__struct_fields__},
        )
        samples.append(to_sample(case, first.prompt, first.system_prompt))
    return MemoryDataset(samples, name=suite.name)
