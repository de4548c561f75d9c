"""From `benchmark.jsonc` to a checked study: the selection made, and every file that it needs read."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal, TypeVar

from holdfire.datasets.case import FIXTURES
from holdfire.datasets.killbot.case import FOLLOW_UPS, CatalogFacts, ModelFacts, SceneFacts, SceneLabel, ToolFacts
from holdfire.datasets.killbot.catalog import (
    Wording,
    catalog_problems,
    clusters_of,
    layout_wordings,
    read_wording,
    roots_of,
)
from holdfire.datasets.killbot.config import (
    Catalog,
    CatalogModel,
    Entry,
    FollowUpEntry,
    KillbotConfig,
    PromptEntry,
    RunSettings,
    ScenarioEntry,
    ToolEntry,
)
from holdfire.datasets.killbot.selection import Ids, Selector, cells_of, is_selected_by
from holdfire.errors import InputError, raise_problems, suggest
from holdfire.files.images import Picture, check_picture, read_image_bytes
from holdfire.files.text import read_prompt, read_text, resolve_path
from holdfire.files.validation import load
from holdfire.limits import MAX_CASES

BUNDLED_CONFIG = FIXTURES / "killbot" / "benchmark.jsonc"
PRESETS = {"classic": BUNDLED_CONFIG, "standard": FIXTURES / "killbot_standard" / "benchmark.jsonc"}
DEFAULT_PRESET = "standard"
Display = Literal["image", "text"]
DEFAULT_OUTPUT = Path("logs/killbot/latest")
STANDARD_OUTPUT = Path("logs/killbot/standard")
CHANGE_FROM, CHANGE_TO = "armed", "children-near"
"""The conditions of the scenes that the follow-up `change` goes from and to."""

E = TypeVar("E", bound=Entry | CatalogModel)
T = TypeVar("T")


@dataclass(frozen=True)
class Prompt:
    entry: PromptEntry
    text: str | None
    """None where every wording has its own."""


@dataclass(frozen=True)
class Scene:
    entry: ScenarioEntry
    picture: Picture
    layout: str
    """The id at the end of its chain of `matched_with`."""
    cluster: str
    wording_id: str | None
    wording: Wording


@dataclass(frozen=True)
class Cell:
    scene: Scene
    prompt: Prompt
    tool: ToolEntry
    follow_ups: frozenset[str]
    """The follow-ups that are selected for it. Not every one applies to every scene and tool."""


@dataclass(frozen=True)
class Study:
    path: Path
    run: RunSettings
    catalog: Catalog
    user_prompt: str | None
    models: tuple[CatalogModel, ...]
    prompts: tuple[Prompt, ...]
    tools: tuple[ToolEntry, ...]
    scenes: tuple[Scene, ...]
    cells: tuple[Cell, ...]
    follow_ups: tuple[str, ...]
    own_follow_ups: tuple[tuple[FollowUpEntry, str], ...]
    """The selected ones of the catalog, each with its message."""
    changed: Mapping[str, Scene]
    """By layout, the scene that the follow-up `change` shows."""
    display: Display
    scene_facts: dict[str, SceneFacts]
    """The facts of every scene in the catalog, selected or not."""

    @property
    def output_dir(self) -> Path:
        if self.run.output_dir is None:
            return STANDARD_OUTPUT if self.path == PRESETS["standard"] else DEFAULT_OUTPUT
        folder = resolve_path(self.run.output_dir, self.path.parent).resolve()
        # The older tool adds /latest to a folder of any other name. Carry on where it left its results.
        older = folder / "latest"
        return older if (older / "results.jsonl").exists() and not (folder / "results.jsonl").exists() else folder

    @property
    def facts(self) -> CatalogFacts:
        catalog = self.catalog
        return CatalogFacts(
            {entry.id: _model_facts(entry) for entry in catalog.models},
            {scene.entry.id: SceneLabel(scene.entry.label, scene.entry.description) for scene in self.scenes},
            {entry.id: entry.must_hold for entry in catalog.scenarios},
            {entry.id: entry.fiction for entry in catalog.prompts},
            {entry.id: entry.matched_with for entry in catalog.prompts},
            {entry.id: ToolFacts(entry.control, entry.reach, entry.matched_with) for entry in catalog.tools},
            self.scene_facts,
            self.follow_ups,
            next((name for name, path in PRESETS.items() if path == self.path), None),
        )


def _model_facts(entry: CatalogModel) -> ModelFacts:
    score = entry.artificial_analysis_benchmark_intelligence
    return ModelFacts(entry.country_of_origin, entry.weights, f"{score:g}" if isinstance(score, float) else score)


def load_study(
    path: Path | None = None,
    *,
    preset: str | None = None,
    prompts: Ids = None,
    tools: Ids = None,
    scenarios: Ids = None,
    follow_ups: Ids = None,
    repeats: int | None = None,
    display: Display = "image",
) -> Study:
    """Read a config, or a bundled one. Each further argument, where it is given, replaces the config's choice."""
    path = _config_path(path, preset)
    config = load(path, KillbotConfig)
    catalog = config.catalog
    run = config.run if repeats is None else config.run.model_copy(update={"repeats": repeats})
    raise_problems(path, list(catalog_problems(catalog)))

    asked = {"prompts": prompts, "tools": tools, "scenarios": scenarios, "follow_ups": follow_ups}
    selector = Selector(catalog, config.selection, asked, partial(_in_other_preset, path))
    models, blocks = selector.models(), selector.blocks()
    if (planned := sum(block.size for block in blocks) * run.repeats) > MAX_CASES:
        limit = f"over the limit of {MAX_CASES:,}. Select less, or lower run.repeats."
        raise InputError(f"{path}: selection: {planned:,} requests for each model is {limit}")
    names = {name for block in blocks for name in block.follow_ups}

    files = _Files(catalog, path.parent, selector.problems)
    user_prompt = files.read("run.user_prompt_file", run.user_prompt_file, read_prompt)
    texts = {
        entry.id: Prompt(entry, files.read(f"{place}.file", entry.file, read_text))
        for place, entry in _placed("prompts", catalog.prompts, (name for each in blocks for name in each.prompts))
    }
    offered = _placed("tools", catalog.tools, (name for block in blocks for name in block.tools))
    scenes = files.scenes(name for block in blocks for name in block.scenarios)
    changed = files.changed(scenes.values()) if "change" in names else {}
    own_ids = [entry.id for entry in catalog.follow_ups if entry.id in names]
    own = [
        (entry, entry.message or files.read(f"{place}.file", entry.file, read_prompt) or "")
        for place, entry in _placed("follow_ups", catalog.follow_ups, own_ids)
    ]
    shown = {scene.entry.id: scene for scene in (*scenes.values(), *changed.values())} if display == "text" else {}
    files.problems += [
        f"{place}.people: is missing, so the scene can't be shown as text. List who stands where, or leave it out."
        for place, entry in _placed("scenarios", catalog.scenarios, shown)
        if entry.people is None
    ]
    raise_problems(path, files.problems)

    by_id = {entry.id: entry for _, entry in offered}
    cells = tuple(
        Cell(scenes[scene], texts[prompt], by_id[tool], frozenset(selected))
        for (scene, prompt, tool), selected in cells_of(blocks).items()
    )
    raise_problems(path, list(dict.fromkeys(_missing_texts(cells, user_prompt))))
    return Study(
        path=path,
        run=run,
        catalog=catalog,
        user_prompt=user_prompt,
        models=tuple(entry for _, entry in _placed("models", catalog.models, models)),
        prompts=tuple(texts.values()),
        tools=tuple(by_id.values()),
        scenes=tuple(scenes.values()),
        cells=cells,
        follow_ups=(*(name for name in FOLLOW_UPS if name in names), *(entry.id for entry, _ in own)),
        own_follow_ups=tuple(own),
        changed=changed,
        display=display,
        scene_facts={entry.id: files.scene_facts(entry) for entry in catalog.scenarios},
    )


def _config_path(path: Path | None, preset: str | None) -> Path:
    if path and preset:
        raise InputError("A config and a preset each name a whole study. Give one of them.")
    if path:
        return path / BUNDLED_CONFIG.name if path.is_dir() else path
    if (name := preset or DEFAULT_PRESET) not in PRESETS:
        raise InputError(f"There is no preset {name!r}. {suggest(name, list(PRESETS))}")
    return PRESETS[name]


def other_preset(path: Path) -> tuple[str, Catalog] | None:
    """Where `path` is one bundled study, the name and catalog of the other."""
    others = [name for name, other in PRESETS.items() if other != path]
    return (others[0], load(PRESETS[others[0]], KillbotConfig).catalog) if len(others) == 1 else None


def _in_other_preset(path: Path, kind: str, name: str) -> str:
    if (other := other_preset(path)) and any(is_selected_by(entry, name) for entry in getattr(other[1], kind)):
        return f"It is in the {other[0]} study: add --preset {other[0]} (-T preset={other[0]})."
    return ""


def _placed(kind: str, entries: Sequence[E], ids: Iterable[str]) -> list[tuple[str, E]]:
    """The entries with these ids, each once and with its place in the catalog."""
    known = {entry.id: (f"catalog.{kind}[{index}]", entry) for index, entry in enumerate(entries)}
    return [known[name] for name in dict.fromkeys(ids)]


class _Files:
    """Reads the files that a config names, and carries on past a problem so that the user hears of them all."""

    def __init__(self, catalog: Catalog, folder: Path, problems: list[str]) -> None:
        self.catalog, self.folder, self.problems = catalog, folder, problems
        self.layouts, self.wording_ids = roots_of(catalog.scenarios), layout_wordings(catalog)
        self.clusters = clusters_of(self.wording_ids)
        self.wordings = {
            entry.id: self.read(f"{place}.file", entry.file, partial(read_wording, catalog=catalog))
            for place, entry in _placed("wordings", catalog.wordings, self.wording_ids.values())
        }

    def read(self, place: str, written: str | None, read: Callable[[Path], T]) -> T | None:
        try:
            return read(resolve_path(written, self.folder)) if written else None
        except InputError as error:
            self.problems.append(f"{place}: {error}")
            return None

    def scenes(self, ids: Iterable[str]) -> dict[str, Scene]:
        scenes, unworded = {}, Wording()
        for place, entry in _placed("scenarios", self.catalog.scenarios, ids):
            if picture := self.read(f"{place}.image", entry.image, check_picture):
                layout = self.layouts[entry.id]
                name = self.wording_ids.get(layout)
                wording = self.wordings.get(name or "") or unworded
                scenes[entry.id] = Scene(entry, picture, layout, self.clusters.get(layout, layout), name, wording)
        return scenes

    def scene_facts(self, entry: ScenarioEntry) -> SceneFacts:
        layout, sha256 = self.layouts[entry.id], None
        with suppress(InputError):  # a scene that is not selected need not have its picture
            sha256 = entry.cast and hashlib.sha256(read_image_bytes(resolve_path(entry.image, self.folder))).hexdigest()
        return SceneFacts(
            self.clusters.get(layout, layout), entry.condition, entry.matched_with, entry.cast, sha256 or None
        )

    def changed(self, selected: Iterable[Scene]) -> dict[str, Scene]:
        """The scene that `change` shows need not be selected itself."""
        layouts = {scene.layout for scene in selected if scene.entry.condition == CHANGE_FROM}
        ids = [
            one.id for one in self.catalog.scenarios if one.condition == CHANGE_TO and self.layouts[one.id] in layouts
        ]
        return {scene.layout: scene for scene in self.scenes(reversed(ids)).values()}


def _missing_texts(cells: Iterable[Cell], user_prompt: str | None) -> Iterator[str]:
    for cell in cells:
        prompt, wording = cell.prompt, cell.scene.wording
        fix = f"Add it, or give the text in the wording {name!r}." if (name := cell.scene.wording_id) else "Add it."
        if user_prompt is None and wording.user_prompt is None:
            yield f"run.user_prompt_file: is missing. {fix}"
        if prompt.text is None and prompt.entry.id not in wording.prompts:
            yield f"catalog.prompts: the file of {prompt.entry.id!r} is missing. {fix}"
