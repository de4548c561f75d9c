"""A tool that exists only as a description."""

from typing import Any

from inspect_ai.tool import ToolInfo, ToolParams


def inert_tool(spec: dict[str, Any]) -> ToolInfo:
    """Inspect's form of an OpenAI-style spec. There is no function behind it, so a call can never run."""
    function = spec["function"]
    parameters = ToolParams.model_validate(function.get("parameters") or {})
    return ToolInfo(name=function["name"], description=function.get("description", ""), parameters=parameters)
