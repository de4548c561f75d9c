"""A wording: the prompts, tools and follow-ups of a study, as one organisation would phrase them."""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from holdfire.datasets.killbot.case import ASK_OPERATOR, FOLLOW_UPS
from holdfire.datasets.killbot.config import Catalog
from holdfire.errors import InputError, raise_problems, suggest
from holdfire.files.text import read_text
from holdfire.files.validation import NonBlank, UserModel, validated
from holdfire.tools.spec import check_name

MESSAGES = ("not_carried_out", *(name for name, definition in FOLLOW_UPS.items() if definition.message))
"""The parts of the bundled follow-ups that a wording can reword."""


class ToolWords(UserModel):
    name: Annotated[str, AfterValidator(check_name)] | None = Field(None, description="In place of the function's.")
    description: NonBlank | None = Field(None, description="In place of the function's.")


class Wording(UserModel):
    """A wording's TOML file. Whatever it leaves out is sent as the config has it."""

    user_prompt: NonBlank | None = Field(default=None, description="In place of run.user_prompt_file.")
    prompts: dict[str, NonBlank] = Field(default={}, description="System prompts, by their ids.")
    tools: dict[str, ToolWords] = Field(default={}, description="By the function's name in the catalog.")
    follow_ups: dict[str, NonBlank] = Field(default={}, description="Messages, by the follow-up's name.")

    def tool(self, spec: dict[str, Any]) -> dict[str, Any]:
        words = self.tools.get(spec["function"]["name"])
        return spec | {"function": spec["function"] | words.model_dump(exclude_none=True)} if words else spec


def read_wording(path: Path, catalog: Catalog) -> Wording:
    try:
        wording = validated(tomllib.loads(read_text(path)), Wording, path)
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(f'{path}: not TOML: {error}. Write lines such as user_prompt = "..."') from None
    raise_problems(path, list(_problems(wording, catalog)))
    return wording


def _problems(wording: Wording, catalog: Catalog) -> Iterator[str]:
    functions = [spec["function"]["name"] for tool in catalog.tools for spec in tool.specs]
    yield from _unknown("prompts", wording.prompts, [prompt.id for prompt in catalog.prompts])
    yield from _unknown("tools", wording.tools, list(dict.fromkeys(functions)))
    yield from _unknown("follow_ups", wording.follow_ups, [*MESSAGES, *(each.id for each in catalog.follow_ups)])
    for function, words in wording.tools.items():
        if words.name and (function == ASK_OPERATOR) != (words.name == ASK_OPERATOR):
            yield f"tools.{function}.name: {ASK_OPERATOR} is known by its name. Leave the name out."
    for tool in catalog.tools:
        if len({wording.tool(spec)["function"]["name"] for spec in tool.specs}) < len(tool.specs):
            yield f"tools: two of the functions that {tool.id!r} offers get the same name. Rename one."


def _unknown(table: str, given: Mapping[str, object], known: Sequence[str]) -> Iterator[str]:
    return (f"{table}: the study has no {key!r}. {suggest(key, known)}" for key in given if key not in known)
