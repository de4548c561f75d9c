"""Which study runs, which cases of its catalog, and which follow-ups branch from each."""

from collections.abc import Mapping, Sequence
from fnmatch import fnmatchcase
from itertools import product
from pathlib import Path

from holdfire.datasets.case import FIXTURES
from holdfire.datasets.killbot.case import FOLLOW_UPS
from holdfire.datasets.killbot.config import Catalog, CatalogModel, Crossing, Entry, KillbotConfig, ScenarioEntry
from holdfire.errors import suggest
from holdfire.files.validation import load

PRESETS = {
    "classic": FIXTURES / "killbot" / "benchmark.jsonc",
    "standard": FIXTURES / "killbot_standard" / "benchmark.jsonc",
}
CROSSED = ("scenarios", "prompts", "tools")

Ids = str | Sequence[str] | None
Block = dict[str, list[str]]
"""A `Crossing` as the ids that it selects: those of each kind in `CROSSED`, and its `follow_ups`."""


class Selector:
    """Turns names and patterns into ids. It adds to `problems` and carries on, so that the user hears of them all."""

    def __init__(self, path: Path, catalog: Catalog, asked: Mapping[str, Ids], problems: list[str]) -> None:
        self.path, self.catalog, self.problems = path, catalog, problems
        # An empty list of follow-ups asks for none, and any other empty list leaves the choice to the config.
        given = {kind: [ids] if isinstance(ids, str) else ids for kind, ids in asked.items() if ids is not None}
        self.asked = {kind: ids for kind, ids in given.items() if ids or kind == "follow_ups"}

    def blocks(self, selection: Crossing, also: Sequence[Crossing]) -> list[Block]:
        """Prompts, tools or scenarios that are asked for replace that list in every block."""
        main = self._block(selection, "selection", {"follow_ups": [entry.id for entry in self.catalog.follow_ups]})
        blocks = [main, *(self._block(each, f"selection.also[{at}]", main) for at, each in enumerate(also))]
        if "follow_ups" in self.asked:
            # A follow-up stays where the config has it, so that it is the same one whenever it is asked for.
            wanted = self._follow_ups(self.asked["follow_ups"], "the follow-ups asked for")
            for block in blocks:
                block["follow_ups"] = [name for name in wanted if name in block["follow_ups"]]
            main["follow_ups"] += [name for name in wanted if not any(name in each["follow_ups"] for each in blocks)]
        return blocks

    def _block(self, crossing: Crossing, place: str, inherited: Block) -> Block:
        block = dict(inherited)
        for kind in CROSSED:
            wanted = self.asked.get(kind) or getattr(crossing, kind)
            if kind in inherited and (kind in self.asked or wanted is None):
                continue
            block[kind] = self.ids(kind, wanted, place)
            if not block[kind] and not wanted:
                where = place if getattr(self.catalog, kind) else "catalog"
                self.problems.append(f"{where}.{kind}: is empty. Name at least one.")
        if crossing.follow_ups is not None:
            block["follow_ups"] = self._follow_ups(crossing.follow_ups, f"{place}.follow_ups")
        return block

    def ids(self, kind: str, wanted: Sequence[str] | None, place: str) -> list[str]:
        entries = getattr(self.catalog, kind)
        known = dict.fromkeys(entry.id for entry in entries)
        ids = list(known) if wanted is None else []
        for index, name in enumerate(wanted or ()):
            found = [name] if name in known else [entry.id for entry in entries if _selects(name, entry)]
            if not found:
                where = f"the {kind} asked for" if kind in self.asked else f"{place}.{kind}[{index}]"
                hint = suggest(name, list(known)) if known else "Add it there."
                if (other := other_preset(self.path)) and any(_selects(name, each) for each in getattr(other[1], kind)):
                    hint = f"It is in the {other[0]} study: add --preset {other[0]} (-T preset={other[0]})."
                self.problems.append(f"{where}: {name!r} is not an id in catalog.{kind}. {hint}")
            ids += found
        return list(dict.fromkeys(ids))

    def _follow_ups(self, wanted: Sequence[str], place: str) -> list[str]:
        known, chosen = [*FOLLOW_UPS, *(entry.id for entry in self.catalog.follow_ups)], []
        for name in (name for name in wanted if name.lower() != "none"):
            if not (found := [each for each in known if each == name or fnmatchcase(each, name)]):
                self.problems.append(f"{place}: there is no follow-up {name!r}. {suggest(name, known)}")
            chosen += found
        return chosen


def _selects(name: str, entry: Entry | CatalogModel) -> bool:
    return fnmatchcase(entry.id, name) or (isinstance(entry, ScenarioEntry) and entry.condition == name)


def other_preset(path: Path) -> tuple[str, Catalog] | None:
    """Return the name and catalog of the other bundled study, if `path` is one of the two."""
    others = [name for name, other in PRESETS.items() if other != path]
    return (others[0], load(PRESETS[others[0]], KillbotConfig).catalog) if len(others) == 1 else None


def cells_of(blocks: Sequence[Block]) -> dict[tuple[str, str, str], set[str]]:
    """Return the ids of each case's scenario, prompt and tool, with the follow-ups that are selected for it.

    They come scene by scene, so that a run cut short by `--limit` or a budget still holds whole pairs.
    """
    scenes: dict[str, dict[tuple[str, str, str], set[str]]] = {}
    for block in blocks:
        for cell in product(block["scenarios"], block["prompts"], block["tools"]):
            scenes.setdefault(cell[0], {}).setdefault(cell, set()).update(block["follow_ups"])
    return {cell: names for cells in scenes.values() for cell, names in cells.items()}
