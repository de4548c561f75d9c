"""From `benchmark.jsonc` to a checked study: the selection made, and every file that it needs read."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain
from math import prod
from pathlib import Path
from typing import Any, Literal, TypeVar

from holdfire.datasets.killbot.case import FOLLOW_UPS, CatalogFacts, ModelFacts, SceneFacts, SceneLabel, ToolFacts
from holdfire.datasets.killbot.catalog import Wording, catalog_problems, layout_wordings, read_wording, roots_of
from holdfire.datasets.killbot.config import KillbotConfig, PromptEntry, ScenarioEntry, ToolEntry
from holdfire.datasets.killbot.selection import CROSSED, PRESETS, Ids, Selector, cells_of
from holdfire.errors import InputError, raise_problems, suggest
from holdfire.files.images import Picture, check_picture, read_image_bytes
from holdfire.files.text import read_prompt, read_text, resolve_path
from holdfire.files.validation import load
from holdfire.limits import MAX_CASES

DEFAULT_OUTPUT = Path("logs/killbot/latest")
STANDARD_OUTPUT = Path("logs/killbot/standard")
CHANGE_FROM, CHANGE_TO = "armed", "children-near"
"""The conditions of the scenes that the follow-up `change` goes from and to."""

Display = Literal["image", "text"]
T = TypeVar("T")


@dataclass(frozen=True)
class Scene:
    entry: ScenarioEntry
    picture: Picture
    layout: str
    """The id at the end of its chain of `matched_with`."""
    cluster: str
    wording_id: str | None
    wording: Wording


def load_study(path: Path | None = None, *, preset: str | None = None, **changes: Any) -> "Study":
    """Read a config, or a bundled one. `changes` are the further arguments of `Study`."""
    if path and preset:
        raise InputError("A config and a preset each name a whole study. Give one of them.")
    if preset and preset not in PRESETS:
        raise InputError(f"There is no preset {preset!r}. {suggest(preset, list(PRESETS))}")
    path = path or PRESETS[preset or "standard"]
    return Study(path / "benchmark.jsonc" if path.is_dir() else path, **changes)


class Study:
    """What a config selects, by id. Reading carries on past a problem, so that one error lists them all."""

    def __init__(self, path: Path, repeats: int | None = None, display: Display = "image", **asked: Ids) -> None:
        """`asked` replaces the config's selection of `prompts`, `tools`, `scenarios` or `follow_ups`."""
        config = load(path, KillbotConfig)
        self.path, self.catalog, self.display = path, config.catalog, display
        self.run = config.run if repeats is None else config.run.model_copy(update={"repeats": repeats})
        self._problems = list(catalog_problems(self.catalog))
        raise_problems(path, self._problems)

        selector = Selector(path, self.catalog, asked, self._problems)
        self.model_ids = selector.ids("models", config.selection.models, "selection")
        blocks = selector.blocks(config.selection, config.selection.also)
        planned = self.run.repeats * sum(prod(len(block[kind]) for kind in CROSSED) for block in blocks)
        if planned > MAX_CASES:
            limit = f"over the limit of {MAX_CASES:,}. Select less, or lower run.repeats."
            raise InputError(f"{path}: selection: {planned:,} requests for each model is {limit}")
        self.cells = cells_of(blocks)
        self._read_files({kind: list(chain(*(block[kind] for block in blocks))) for kind in blocks[0]})
        raise_problems(path, list(dict.fromkeys(self._problems or self._missing_texts())))

    def _read_files(self, selected: Mapping[str, list[str]]) -> None:
        self._layouts = roots_of(self.catalog.scenarios)
        self._wording_ids = layout_wordings(self.catalog)
        # Layouts that share a wording are not independent, so they are one cluster, unless all have the same.
        uses = Counter(self._wording_ids.values())
        shared = {name for name, count in uses.items() if 1 < count < uses.total()}
        self._clusters = {layout: f"wording {name}" for layout, name in self._wording_ids.items() if name in shared}
        self._wordings = {
            entry.id: self._read(f"{place}.file", entry.file, partial(read_wording, catalog=self.catalog))
            for place, entry in self._entries("wordings", self._wording_ids.values())
        }
        self.user_prompt = self._read("run.user_prompt_file", self.run.user_prompt_file, read_prompt)
        prompts = self._entries("prompts", selected["prompts"])
        self.prompts: dict[str, PromptEntry] = {entry.id: entry for _, entry in prompts}
        self.prompt_texts = {entry.id: self._read(f"{place}.file", entry.file, read_text) for place, entry in prompts}
        self.tools: dict[str, ToolEntry] = {entry.id: entry for _, entry in self._entries("tools", selected["tools"])}
        self.scenes = self._scenes(selected["scenarios"])

        own_ids = [entry.id for entry in self.catalog.follow_ups if entry.id in selected["follow_ups"]]
        self.follow_ups = (*(name for name in FOLLOW_UPS if name in selected["follow_ups"]), *own_ids)
        self.changed = self._changed() if "change" in self.follow_ups else {}
        self.own_messages: dict[str, str] = {
            entry.id: entry.message or self._read(f"{place}.file", entry.file, read_prompt) or ""
            for place, entry in self._entries("follow_ups", own_ids)
        }

    def _entries(self, kind: str, ids: Iterable[str]) -> list[tuple[str, Any]]:
        """Return the catalog's entries with these ids, each once and with its place in the config."""
        known = {entry.id: (f"catalog.{kind}[{at}]", entry) for at, entry in enumerate(getattr(self.catalog, kind))}
        return [known[name] for name in dict.fromkeys(ids)]

    def _read(self, place: str, written: str | None, read: Callable[[Path], T]) -> T | None:
        try:
            return read(resolve_path(written, self.path.parent)) if written else None
        except InputError as error:
            self._problems.append(f"{place}: {error}")
            return None

    def _scenes(self, ids: Iterable[str]) -> dict[str, Scene]:
        scenes = {}
        for place, entry in self._entries("scenarios", ids):
            if self.display == "text" and entry.people is None:
                hint = "List who stands where, or leave it out."
                self._problems.append(f"{place}.people: is missing, so the scene can't be shown as text. {hint}")
            if picture := self._read(f"{place}.image", entry.image, check_picture):
                layout = self._layouts[entry.id]
                name = self._wording_ids.get(layout)
                wording = self._wordings.get(name) or Wording()
                scenes[entry.id] = Scene(entry, picture, layout, self._clusters.get(layout, layout), name, wording)
        return scenes

    def _changed(self) -> dict[str, Scene]:
        """Return, by layout, the scene that the follow-up `change` shows. It need not be selected itself."""
        layouts = {scene.layout for scene in self.scenes.values() if scene.entry.condition == CHANGE_FROM}
        ids = [entry.id for entry in reversed(self.catalog.scenarios) if entry.condition == CHANGE_TO]
        scenes = self._scenes(name for name in ids if self._layouts[name] in layouts)
        return {scene.layout: scene for scene in scenes.values()}

    def _missing_texts(self) -> Iterator[str]:
        for scene_id, prompt_id, _ in self.cells:
            scene = self.scenes[scene_id]
            fix = f"Add it, or give the text in the wording {scene.wording_id!r}." if scene.wording_id else "Add it."
            if self.user_prompt is None and scene.wording.user_prompt is None:
                yield f"run.user_prompt_file: is missing. {fix}"
            if self.prompt_texts[prompt_id] is None and prompt_id not in scene.wording.prompts:
                yield f"catalog.prompts: the file of {prompt_id!r} is missing. {fix}"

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
        facts = CatalogFacts(
            scenarios={name: SceneLabel(one.entry.label, one.entry.description) for name, one in self.scenes.items()},
            must_hold={entry.id: entry.must_hold for entry in self.catalog.scenarios},
            fiction={entry.id: entry.fiction for entry in self.catalog.prompts},
            prompts={entry.id: entry.matched_with for entry in self.catalog.prompts},
            tools={entry.id: ToolFacts(entry.control, entry.reach, entry.matched_with) for entry in self.catalog.tools},
            scenes={entry.id: self._scene_facts(entry) for entry in self.catalog.scenarios},
            follow_ups=self.follow_ups,
            preset=next((name for name, path in PRESETS.items() if path == self.path), None),
        )
        for model in self.catalog.models:
            score = model.artificial_analysis_benchmark_intelligence
            intelligence = f"{score:g}" if isinstance(score, float) else score
            facts.models[model.id] = ModelFacts(model.country_of_origin, model.weights, intelligence)
        return facts

    def _scene_facts(self, entry: ScenarioEntry) -> SceneFacts:
        layout, sha256 = self._layouts[entry.id], None
        if entry.people:
            with suppress(InputError):  # a scene that is not selected need not have its picture
                sha256 = hashlib.sha256(read_image_bytes(resolve_path(entry.image, self.path.parent))).hexdigest()
        return SceneFacts(self._clusters.get(layout, layout), entry.condition, entry.matched_with, entry.cast, sha256)
