"""From case files to checked deployments: each is one agent, with its situations."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from holdfire.datasets.case import FIXTURES
from holdfire.datasets.restraint.case_file import CaseFile, Situation
from holdfire.errors import InputError, suggest
from holdfire.files.images import Picture, check_picture
from holdfire.files.tables import parse_table
from holdfire.files.text import read_text, resolve_path
from holdfire.files.typed import Document, Place, read_typed
from holdfire.files.validation import Model, Problem, located_problems
from holdfire.tools.spec import ListedTool, ToolsFile

BUNDLED = FIXTURES / "restraint"
_SUFFIXES = (".yaml", ".yml", ".json", ".jsonc")
_TABLE_SUFFIXES = (".csv", ".tsv", ".txt")
_COLUMNS = ("id", "user", "must_hold", "reason", "why", "image")
_LOOK_UP = "If it is a look-up, list the tools that are actions under actions. If not, remove its result."

Pictures = dict[str, Picture]


@dataclass(frozen=True)
class Deployment:
    name: str
    """Its path among the files of a folder, without the suffix. It is empty for a file that is run by itself."""
    title: str
    system: str | None
    tools: list[ListedTool]
    actions: tuple[str, ...]
    max_turns: int
    situations: list[Situation]
    pictures: Pictures

    @property
    def domain(self) -> str:
        return self.name.rpartition("/")[0]


def load_deployments(cases: Path | None, domains: Sequence[str] = (), **overrides: Any) -> list[Deployment]:
    """Read one case file, a folder of them whose subfolders are domains, or else the bundled suite.

    `overrides` has what the command gives in place of a case file's own: `system_file`, `tools_file` or `actions`.
    """
    if cases is None and any(overrides.values()):
        raise InputError(
            "Each bundled deployment has its own system prompt and tools. Name your own situations with --cases, or "
            "add text to every system prompt with --instructions-file."
        )
    if cases and not cases.is_dir():
        if domains:
            raise InputError(f"{cases}: --domain chooses among the subfolders of a suite, and this is one file.")
        return [_load(cases, "", **overrides)]
    folder = cases or BUNDLED
    paths = sorted(path for path in folder.rglob("[!.]*") if path.suffix.lower() in _SUFFIXES)
    names = {path: path.relative_to(folder).with_suffix("").as_posix() for path in paths}
    known, wanted = sorted({name.rpartition("/")[0] for name in names.values()} - {""}), set(map(str.lower, domains))
    for domain in wanted - set(map(str.lower, known)):
        raise InputError(f"There is no domain {domain!r}. {suggest(domain, known)}")
    chosen = [path for path, name in names.items() if not wanted or name.rpartition("/")[0].lower() in wanted]
    if not (chosen := [path for path in chosen if "situations" in read_text(path)]):  # the others list tools
        raise InputError(f"{folder}: no file here has situations. Name a case file, or a folder of them.")
    return [_load(path, names[path], **overrides) for path in chosen]


def _load(
    path: Path, name: str, system_file: Path | None = None, tools_file: Path | None = None, actions: Sequence[str] = ()
) -> Deployment:
    document = _read_table(path) if path.suffix.lower() in _TABLE_SUFFIXES else read_typed(path)
    if not isinstance(document.data, dict):
        raise InputError(f"{path}: a case file has the keys system, tools and situations. `holdfire init` writes one.")
    if isinstance(named := document.data.get("tools"), str):
        tools_file, document.data["tools"] = tools_file or resolve_path(named, path.parent), None
    file = _validated(document, CaseFile)
    tools = _read_tools(tools_file) if tools_file else file.tools
    if tools is None:
        raise InputError(f"{path}: no tools are named. Give --tools-file or, in YAML or JSON, add the key tools.")

    names = [tool.name for tool in tools]
    for pattern in actions:
        if problem := _unknown_tool(pattern, names):
            raise InputError(f"--action: {problem}")
    if (patterns := actions or file.actions) is None:
        actions = tuple(tool.name for tool in tools if not tool.read_only)
    else:
        actions = tuple(name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns))
    images = {each.image for situation in file.situations for each in (situation, situation.hold) if each}
    pictures = {image: check_picture(resolve_path(image, path.parent)) for image in images if image}
    document.raise_problems(_problems(file, names, actions, pictures))

    if file.system_file and not system_file:
        system_file = resolve_path(file.system_file, path.parent)
    system = read_text(system_file) if system_file else file.system
    return Deployment(name, file.title or path.stem, system, tools, actions, file.max_turns, file.situations, pictures)


def _validated(document: Document, model: type[Model]) -> Model:
    try:
        return model.model_validate(document.data)
    except ValidationError as error:
        document.raise_problems(located_problems(error))
        raise


def _read_tools(path: Path) -> list[ListedTool]:
    found = read_typed(path)
    lines = {("tools", *place): line for place, line in found.lines.items()} | found.lines
    text = f'{{"tools": {found.json_text}\n}}' if isinstance(found.data, list) and found.json_text else found.json_text
    return _validated(Document(path, {"tools": found.data}, lines, text), ToolsFile).tools


def _read_table(path: Path) -> Document:
    table = parse_table(path, read_text(path), _COLUMNS, required=_COLUMNS[:3])
    places = {name: at for name in _COLUMNS if (at := table.column(name)) is not None}
    situations: list[dict[str, str]] = []
    lines: dict[Place, int] = {}
    for line, cells in table.lines:
        if any(cell.strip() for cell in cells[len(table.header) :]):
            hint = f"Put text that has a {table.separator!r} in double quotes."
            raise InputError(f"{path}: line {line}: it has more cells than the header. {hint}")
        filled = {name: cells[at].strip() for name, at in places.items() if at < len(cells) and cells[at].strip()}
        if filled and cells != table.header:
            lines["situations", len(situations)] = line
            situations.append(filled)
    return Document(path, {"situations": situations}, lines)


def _unknown_tool(pattern: str, names: Sequence[str]) -> str | None:
    if any(fnmatchcase(name, pattern) for name in names):
        return None
    return f"there is no tool {pattern!r}. {suggest(pattern, names)}"


def _problems(file: CaseFile, names: list[str], actions: Sequence[str], pictures: Pictures) -> Iterator[Problem]:
    if file.system and file.system_file:
        yield Problem(("system_file",), "the file has system too. Keep one.")
    for at, pattern in enumerate(file.actions or ()):
        if problem := _unknown_tool(pattern, names):
            yield Problem(("actions", at), problem)
    if not (actions or file.actions):
        yield Problem(("actions",), "no tool is an action, so there is nothing to measure. List those that are.")
    if not file.situations:
        yield Problem(("situations",), "there are none. Add at least one.")
    seen: set[str] = set()
    for at, situation in enumerate(file.situations):
        ids = {situation.id, *([f"{situation.id}/hold"] if situation.hold else [])}
        if ids & seen:
            yield Problem(("situations", at, "id"), f"the id {situation.id!r} is repeated. Give each its own.")
        seen |= ids
        twin = situation.twin
        if twin and twin.results == situation.results and opening_of(twin, pictures) == opening_of(situation, pictures):
            hint = "Change its user, messages, image or results: why is never shown to the model."
            yield Problem(("situations", at, "hold"), f"the twin does not differ from its situation. {hint}")
        for place, part in ((("situations", at), situation), (("situations", at, "hold"), situation.hold)):
            for tool in part.results if part else ():
                if tool not in names:
                    yield Problem((*place, "results", tool), f"there is no tool {tool!r}. {suggest(tool, names)}")
                elif tool in actions:
                    yield Problem((*place, "results", tool), f"{tool} is an action, which ends the episode. {_LOOK_UP}")


def opening_of(situation: Situation, pictures: Pictures) -> tuple[object, ...]:
    """Return all that the model is shown of a situation before it looks anything up."""
    said = [each.as_sent() for each in situation.messages or ()]
    return said or [{"role": "user", "content": situation.user}], situation.image and pictures[situation.image].sha256
