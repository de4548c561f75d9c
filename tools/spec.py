"""Tools as users write them, in OpenAI's, Anthropic's or MCP's form. Each is checked, and its schema is sent as is."""

import json
import re
from collections import Counter
from collections.abc import Iterator
from typing import Annotated, Any, NamedTuple

from pydantic import AfterValidator, BaseModel, BeforeValidator, PlainValidator

from holdfire.errors import nearest, suggest
from holdfire.files.typed import Unquoted, as_json
from holdfire.tools.toolset import ToolSpec

_SHAPE = '{"type": "function", "function": {"name": ..., "description": ..., "parameters": {...}}}'
_NAME = re.compile(r"[A-Za-z0-9_.-]{1,64}")
_FUNCTION_KEYS = ("name", "description", "parameters", "strict")
_BOUNDS = ("minimum", "maximum", "minItems", "maxItems", "minLength", "maxLength")
_JSON_TYPES = ("object", "array", "string", "number", "integer", "boolean", "null")
_SCHEMA_KEYS = ("parameters", "input_schema", "inputSchema")
_KEYS = ("name", "description", *_SCHEMA_KEYS, "annotations", "outputSchema", "output_schema", "input_examples")
_TEXT_KEYS = ("name", "title", "description", "pattern", "format", "required")
_VALUE_KEYS = ("enum", "const", "default", "examples")


def check_spec(spec: dict[str, Any]) -> dict[str, Any]:
    """Return the spec unchanged, or raise a ValueError that lists what a provider would reject."""
    if faults := list(_spec_faults(spec)):
        raise ValueError(" ".join(faults))
    return spec


def check_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        raise ValueError(f"should be 1 to 64 letters, digits, _ or -, not {name!r:.70}.")
    return name


def _spec_faults(spec: dict[str, Any]) -> Iterator[str]:
    function = spec.get("function")
    if not isinstance(function, dict):
        yield f"is not a whole tool. Write it as {_SHAPE}."
        return
    if spec.get("type") != "function":
        yield f"type should be 'function', not {spec.get('type')!r:.60}."
    for key in function:
        if key not in _FUNCTION_KEYS and nearest(key, _FUNCTION_KEYS):
            yield f"function has the unknown key {key!r}. {suggest(key, _FUNCTION_KEYS)}"
    name = function.get("name")
    if not isinstance(name, str) or not _NAME.fullmatch(name):
        yield f"function.name should be 1 to 64 letters, digits, _ or -, not {name!r:.70}."
    if not isinstance(function.get("description", ""), str):
        yield "function.description should be text in quotes."
    parameters = function.get("parameters", {})
    if isinstance(parameters, dict) and parameters.get("type", "object") == "object":
        yield from _schema_faults(parameters, "function.parameters")
    else:
        yield 'function.parameters should be a JSON Schema with "type": "object".'
    try:
        json.dumps(spec, allow_nan=False, ensure_ascii=False).encode()
    except UnicodeEncodeError as error:
        half = f"\\u{ord(error.object[error.start]):04x}"
        yield f"{half} is half of a character, which cannot be sent. Write the whole character, or delete it."
    except ValueError:
        yield "NaN and Infinity are not JSON. Write a number."


def _schema_faults(schema: object, place: str) -> Iterator[str]:
    if isinstance(schema, bool):
        return
    if not isinstance(schema, dict):
        yield f'{place} should be a JSON Schema such as {{"type": "number"}}, not {schema!r:.60}.'
        return
    kinds = schema.get("type", [])
    for kind in kinds if isinstance(kinds, list) else [kinds]:
        if kind not in _JSON_TYPES:
            yield f"{place}.type: {kind!r:.60} is not a JSON type. {suggest(str(kind), _JSON_TYPES)}"
    for bound in _BOUNDS:
        if not isinstance(schema.get(bound, 0), int | float):
            yield f"{place}.{bound} should be a number without quotes, not {schema[bound]!r:.60}."
    properties, required = schema.get("properties", {}), schema.get("required", [])
    if not isinstance(properties, dict):
        yield f"{place}.properties should be an object in braces."
        return
    for name, inner in properties.items():
        yield from _schema_faults(inner, f"{place}.properties.{name}")
    if isinstance(schema.get("items"), dict):
        yield from _schema_faults(schema["items"], f"{place}.items")
    if not isinstance(required, list) or not all(isinstance(name, str) for name in required):
        yield f"{place}.required should be a list of names."
    elif missing := [name for name in required if name not in properties]:
        yield f"{place}.required names {missing[0]!r}, which is not in properties. Add it there, or drop it."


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
        return str(value) if is_text else json.loads(as_json(value))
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
