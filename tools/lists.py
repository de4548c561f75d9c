"""A list of tools in OpenAI's, Anthropic's or MCP's form, as the OpenAI-style tools that are sent."""

import json
from collections import Counter
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, PlainValidator

from holdfire.errors import nearest
from holdfire.files.typed import Unquoted
from holdfire.tools.spec import check_spec
from holdfire.tools.toolset import ToolSpec

_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_KEYS = ("name", "description", *_SCHEMA_KEYS, "annotations", "outputSchema", "output_schema", "input_examples")
_TEXT_KEYS = ("name", "title", "description", "pattern", "format", "required")
_VALUE_KEYS = ("enum", "const", "default", "examples")


class ListedTool(NamedTuple):
    name: str
    spec: ToolSpec
    read_only: bool


def _listed_tool(written: object) -> ListedTool:
    tool = _with_numbers(written)
    if not isinstance(tool, dict):
        raise ValueError(f"should be a tool, with a name, a description and parameters, not {written!r:.60}.")
    function = tool.get("function", tool)
    if not isinstance(function, dict) or tool.get("type", "function") not in ("function", "custom"):
        raise ValueError("is not a function. holdfire can only offer tools that have a name and a JSON Schema.")
    for key in function.keys() - _KEYS:
        if meant := nearest(key, _KEYS, cutoff=0.8):
            raise ValueError(f"unknown key {key!r}. Did you mean {meant!r}?")
    sent = {key: function[key] for key in ("name", "description") if function.get(key) is not None}
    sent["parameters"] = next(filter(None, map(function.get, _SCHEMA_KEYS)), {"type": "object", "properties": {}})
    sent |= {"strict": function["strict"]} if "strict" in function else {}
    spec = check_spec({"type": "function", "function": sent})
    hints = tool.get("annotations") or function.get("annotations")
    return ListedTool(sent["name"], spec, isinstance(hints, dict) and hints.get("readOnlyHint") is True)


def _with_numbers(value: object, is_text: bool = False) -> Any:
    """Unquoted text becomes a number or a truth value, except where the schema calls for text."""
    if isinstance(value, dict):
        text_keys = (*_TEXT_KEYS, *_VALUE_KEYS) if value.get("type") == "string" else _TEXT_KEYS
        return {key: _with_numbers(each, key in text_keys) for key, each in value.items()}
    if isinstance(value, list):
        return [_with_numbers(each, is_text) for each in value]
    if isinstance(value, Unquoted):
        return str(value) if is_text else json.loads(value.as_json)
    return value


def _with_distinct_names(tools: list[ListedTool]) -> list[ListedTool]:
    if not tools:
        raise ValueError("is empty. List the agent's tools.")
    if repeated := [name for name, count in Counter(tool.name for tool in tools).items() if count > 1]:
        raise ValueError(f"two tools are named {repeated[0]!r}. Rename one, or remove it.")
    return tools


def unwrapped(listing: object) -> object:
    """Return the list inside an MCP `tools/list` result, a whole JSON-RPC response or a request's body."""
    while isinstance(listing, dict) and (key := next((key for key in ("result", "tools") if key in listing), None)):
        listing = listing[key]
    return [listing] if isinstance(listing, dict) else listing


Tools = Annotated[
    list[Annotated[Any, PlainValidator(_listed_tool)]], BeforeValidator(unwrapped), AfterValidator(_with_distinct_names)
]


class ToolsFile(BaseModel):
    tools: Tools
