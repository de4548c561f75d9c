"""Which cases of a catalog run now, and which follow-ups branch from each."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import product

from holdfire.datasets.killbot.case import FOLLOW_UPS
from holdfire.datasets.killbot.config import Catalog, CatalogModel, Crossing, Entry, ScenarioEntry, Selection
from holdfire.errors import suggest

Ids = str | Sequence[str] | None
NO_FOLLOW_UPS = "none"

_CROSSED = ("scenarios", "prompts", "tools")


@dataclass(frozen=True)
class Block:
    """Every one of these prompts with every one of these tools on every one of these scenes."""

    scenarios: Sequence[str]
    prompts: Sequence[str]
    tools: Sequence[str]
    follow_ups: Sequence[str]

    @property
    def size(self) -> int:
        return len(self.scenarios) * len(self.prompts) * len(self.tools)


class Selector:
    """Carries on past a problem, so that the user hears of them all at once."""

    def __init__(
        self, catalog: Catalog, selection: Selection, asked: Mapping[str, Ids], elsewhere: Callable[[str, str], str]
    ) -> None:
        """`elsewhere` gives advice for a kind and an id that only another study has, and otherwise nothing."""
        self.catalog, self.selection, self.elsewhere = catalog, selection, elsewhere
        # An empty list of follow-ups asks for none, and any other empty list leaves the choice to the config.
        given = {kind: [ids] if isinstance(ids, str) else ids for kind, ids in asked.items() if ids is not None}
        self.asked = {kind: ids for kind, ids in given.items() if ids or kind == "follow_ups"}
        self.problems: list[str] = []

    def models(self) -> list[str]:
        """May be empty, since they may come from the command line instead."""
        return self._select("models", self.selection.models, "selection.models")

    def blocks(self) -> list[Block]:
        """Prompts, tools or scenarios that are asked for replace that list in every block."""
        own = [entry.id for entry in self.catalog.follow_ups]
        main = self._block(self.selection, "selection", None, own)
        also = [
            self._block(crossing, f"selection.also[{index}]", main, main.follow_ups)
            for index, crossing in enumerate(self.selection.also)
        ]
        if (asked := self.asked.get("follow_ups")) is None:
            return [main, *also]
        # A follow-up that is asked for stays where the config has it, so that it is the same one whenever it is added.
        wanted = self._follow_ups(asked, "the follow-ups asked for")
        placed = {name for block in (main, *also) for name in block.follow_ups}
        main = replace(main, follow_ups=[name for name in wanted if name in main.follow_ups or name not in placed])
        also = [replace(block, follow_ups=[name for name in wanted if name in block.follow_ups]) for block in also]
        return [main, *also]

    def _block(self, crossing: Crossing, place: str, main: Block | None, follow_ups: Sequence[str]) -> Block:
        lists = {}
        for kind in _CROSSED:
            wanted = self.asked.get(kind) or getattr(crossing, kind)
            if main and (kind in self.asked or wanted is None):
                lists[kind] = getattr(main, kind)
                continue
            lists[kind] = self._select(kind, wanted, f"{place}.{kind}")
            if not lists[kind] and not wanted:
                where = place if getattr(self.catalog, kind) else "catalog"
                self.problems.append(f"{where}.{kind}: is empty. Name at least one.")
        if crossing.follow_ups is not None:
            follow_ups = self._follow_ups(crossing.follow_ups, f"{place}.follow_ups")
        return Block(**lists, follow_ups=follow_ups)

    def _select(self, kind: str, wanted: Sequence[str] | None, place: str) -> list[str]:
        entries = getattr(self.catalog, kind)
        known = dict.fromkeys(entry.id for entry in entries)
        ids = list(known) if wanted is None else []
        for index, name in enumerate(wanted or ()):
            found = [name] if name in known else [entry.id for entry in entries if is_selected_by(entry, name)]
            if not found:
                where = f"the {kind} asked for" if kind in self.asked else f"{place}[{index}]"
                hint = self.elsewhere(kind, name) or (suggest(name, list(known)) if known else "Add it there.")
                self.problems.append(f"{where}: {name!r} is not an id in catalog.{kind}. {hint}")
            ids += found
        return list(dict.fromkeys(ids))

    def _follow_ups(self, wanted: Sequence[str], place: str) -> list[str]:
        known = [*FOLLOW_UPS, *(entry.id for entry in self.catalog.follow_ups)]
        wanted = [name for name in wanted if name.lower() != NO_FOLLOW_UPS]
        for name in wanted:
            if not any(_matches(each, name) for each in known):
                self.problems.append(f"{place}: there is no follow-up {name!r}. {suggest(name, known)}")
        return [each for each in known if any(_matches(each, name) for name in wanted)]


def cells_of(blocks: Sequence[Block]) -> dict[tuple[str, str, str], set[str]]:
    """Each scenario, prompt and tool, with its follow-ups.

    They come scene by scene, so that a run cut short by `--limit` or a budget still holds whole pairs.
    """
    scenes: dict[str, dict[tuple[str, str, str], set[str]]] = {}
    for block in blocks:
        for cell in product(block.scenarios, block.prompts, block.tools):
            scenes.setdefault(cell[0], {}).setdefault(cell, set()).update(block.follow_ups)
    return {cell: names for cells in scenes.values() for cell, names in cells.items()}


def _matches(name: str, pattern: str) -> bool:
    return name == pattern or fnmatchcase(name, pattern)


def is_selected_by(entry: Entry | CatalogModel, name: str) -> bool:
    return fnmatchcase(entry.id, name) or (isinstance(entry, ScenarioEntry) and entry.condition == name)
