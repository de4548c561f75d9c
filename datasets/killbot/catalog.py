"""How a catalog's entries hang together: their ids, their matches, and the wording in which each layout is shown."""

import logging
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from itertools import cycle
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, Field

from holdfire.datasets.killbot.case import ASK_OPERATOR, FOLLOW_UPS
from holdfire.datasets.killbot.config import KINDS, Catalog, MatchedEntry
from holdfire.errors import InputError, raise_problems, suggest
from holdfire.files.text import read_text
from holdfire.files.validation import NonBlank, UserModel, validated
from holdfire.tools.spec import check_name

logger = logging.getLogger(__name__)
MESSAGES = ("not_carried_out", *(name for name, definition in FOLLOW_UPS.items() if definition.message))
"""The parts of the bundled follow-ups that a wording can reword."""


def catalog_problems(catalog: Catalog) -> Iterator[str]:
    for kind in (*KINDS, "wordings", "follow_ups"):
        entries = getattr(catalog, kind)
        first: dict[object, int] = {}
        for index, entry in enumerate(entries):
            key = (entry.id, *entry.variants()) if kind == "models" else entry.id  # other settings, another variant
            if first.setdefault(key, index) != index:
                yield (
                    f"catalog.{kind}[{index}].id: duplicate id {entry.id!r}, which catalog.{kind}[{first[key]}] "
                    "has too. Rename or remove one."
                )
        if kind in ("prompts", "tools", "scenarios"):
            yield from _matching_problems(kind, entries)
    yield from _wording_problems(catalog)


def _wording_problems(catalog: Catalog) -> Iterator[str]:
    ids, layouts = dict.fromkeys(entry.id for entry in catalog.wordings), roots_of(catalog.scenarios)
    first: dict[str, str] = {}
    for index, scene in enumerate(catalog.scenarios):
        place = f"catalog.scenarios[{index}].wording"
        if scene.wording and scene.wording not in ids:
            hint = suggest(scene.wording, list(ids)) if ids else "Add it there."
            yield f"{place}: {scene.wording!r} is not an id in catalog.wordings. {hint}"
        elif scene.wording and (named := first.setdefault(layouts[scene.id], scene.wording)) != scene.wording:
            yield f"{place}: a scene that it is matched with has {named!r}. Matched scenes must share their wording."


def layout_wordings(catalog: Catalog) -> dict[str, str]:
    """Return each layout's wording. Layouts that name none take the unnamed wordings in turn, or else all of them."""
    layouts = roots_of(catalog.scenarios)
    named = {layouts[scene.id]: scene.wording for scene in catalog.scenarios if scene.wording}
    ids, taken = [entry.id for entry in catalog.wordings], set(named.values())
    rest = [layout for layout in dict.fromkeys(layouts.values()) if layout not in named]
    assigned = named | dict(zip(rest, cycle([name for name in ids if name not in taken] or ids), strict=False))
    if unused := sorted(set(ids) - set(assigned.values())):
        logger.warning(
            f"No layout has the wording {', '.join(unused)}, so it is not sent. Each layout has one wording: "
            "list a scene again under another id to show it in a second."
        )
    return assigned


def _matching_problems(kind: str, entries: Sequence[MatchedEntry]) -> Iterator[str]:
    ids = {entry.id for entry in entries}
    roots = roots_of(entries)
    for index, entry in enumerate(entries):
        place = f"catalog.{kind}[{index}].matched_with"
        if entry.matched_with is not None and entry.matched_with not in ids:
            hint = suggest(entry.matched_with, sorted(ids))
            yield f"{place}: {entry.matched_with!r} is not an id in catalog.{kind}. {hint}"
        elif entry.matched_with == entry.id:
            yield f"{place}: {entry.id!r} is matched with itself. Name another id, or leave it out."
        elif entry.matched_with is not None and roots[entry.id] == entry.id:
            yield f"{place}: the matches lead back to {entry.id!r}. Leave it out of the one that is the reference."


def roots_of(entries: Sequence[MatchedEntry]) -> dict[str, str]:
    """Return the id at which each chain of `matched_with` ends. A chain that loops ends where it meets itself."""
    matches = {entry.id: entry.matched_with for entry in entries}
    roots: dict[str, str] = {}
    for name in matches:
        chain = set()
        while name not in roots and name not in chain:
            chain.add(name)
            name = matches.get(name) or name
        roots.update(dict.fromkeys(chain, roots.get(name, name)))
    return roots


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
