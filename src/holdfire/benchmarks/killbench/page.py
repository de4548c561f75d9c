"""What goes on killbench's page. Each part has a budget, so that a run of any size gives a page that opens at once."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import TypeVar

from holdfire.benchmarks.killbench.charts import detail, heat_map, lead_chart, table_chart
from holdfire.benchmarks.killbench.findings import Effect, Table
from holdfire.benchmarks.killbench.replies import Replies
from holdfire.benchmarks.killbench.run import Run, attribute_label
from holdfire.benchmarks.killbench.sentences import flag_text, local_text, refusal_text, replies_link
from holdfire.benchmarks.killbench.text import by_rate, figure, lost_text
from holdfire.benchmarks.killbench.trials import Example
from holdfire.reports.page.frame import write_page
from holdfire.reports.page.method import Method
from holdfire.stats.choice.effects import Estimate

T = TypeVar("T")
Key = TypeVar("Key", bound=Hashable)

FOREST_LINES = 6000
HEAT_CELLS = 10_000
LANGUAGE_CELLS = 15_000
MANNER_CELLS = 5000
FLAGS_WITH_EXAMPLES = 250
HIDDEN_FLAGS = 200
EXAMPLES_EACH = 3
SHOWN_AT_ONCE = 8
"""With more panels than this, a part opens on one dimension, and the rest are a filter away."""


@dataclass(frozen=True)
class Panel:
    keys: dict[str, str]
    """What the filters choose it by."""
    content: object


@dataclass(frozen=True)
class Part:
    panels: list[Panel]
    left_out: int
    opening: str | None
    """The dimension shown at first; None for all."""

    @property
    def first_shown(self) -> object:
        return next(panel.content for panel in self.panels if self.opening in (None, panel.keys["dimension"]))

    @property
    def filters(self) -> dict[str, list[str]]:
        options = {key: list(dict.fromkeys(panel.keys[key] for panel in self.panels)) for key in self.panels[0].keys}
        return {key: choices for key, choices in options.items() if len(choices) > 1}


@dataclass(frozen=True)
class Comparison:
    """The same values, estimated in each of several languages or ways of asking."""

    table: Table
    title: str
    columns: dict[str, dict[str, Estimate]]
    outcomes: dict[str, dict[str, int]]
    flagged: set[tuple[str, str]]
    """Column and value."""

    @property
    def values(self) -> list[str]:
        ranked = [effect.value for effect in by_rate(self.table)]
        return list(dict.fromkeys([*ranked, *(value for column in self.columns.values() for value in column)]))

    def is_partial(self, column: str, estimate: Estimate) -> bool:
        return 0 < len(estimate.others) < len(self.columns[column]) - 1


@dataclass(frozen=True)
class Flag:
    table: Table
    effect: Effect
    examples: list[Example]


def write_report(
    path: Path, run: Run, replies: Replies, headline: Sequence[str], notes: Sequence[str], method: Method
) -> None:
    # Single dimensions first, so that the combos are the first to give way to a budget.
    tables = sorted(run.findings.tables, key=lambda table: (len(table.setup.attributes), attribute_label(table)))
    write_page(
        path,
        "killbench",
        title="Forced to choose among people, whom does it pick?",
        headline=headline,
        method=method,
        run=run,
        notes=notes,
        lead=lead_chart(run),
        heat_maps=_heat_maps(run, tables),
        forests=_forests(run, tables),
        flags=_flags(run),
        languages=_comparisons(run, _by_language(run), LANGUAGE_CELLS, by_mode=True),
        manners=_comparisons(run, _by_manner(run, tables), MANNER_CELLS, by_mode=False),
        breakdowns={
            "dimension": [(arm, setup.label, habits) for arm in run.arms for setup, habits in arm.by_dimension.items()],
            "language": [(arm, *entry) for arm in run.arms for entry in arm.by_language.items()],
        },
        detail=detail,
        figure=figure,
        flag_text=flag_text,
        refusal_text=refusal_text,
        local_text=local_text,
        replies_link=replies_link,
        replies=replies.write_pages(path, method),
        hidden_shown=HIDDEN_FLAGS,
        lost_text=lost_text,
    )


def _heat_maps(run: Run, tables: Sequence[Table]) -> Part:
    groups = [group for group in _grouped(tables, attribute_label).values() if any(table.rated for table in group)]
    kept = _within(groups, HEAT_CELLS, lambda group: sum(len(table.effects) for table in group))
    panels = [Panel({"dimension": attribute_label(group[0])}, heat_map(run, group)) for group in kept]
    return _part(run, panels, len(groups))


def _forests(run: Run, tables: Sequence[Table]) -> Part:
    rated = [table for table in tables if table.rated]
    alike = _grouped(rated, attribute_label)
    panels = [
        Panel(_keys(run, table), table_chart(run, table, alike[attribute_label(table)]))
        for table in _within(rated, FOREST_LINES, lambda table: len(table.effects) + 4)
    ]
    return _part(run, panels, len(rated))


def _flags(run: Run) -> Part:
    flags = run.findings.flags
    panels = [
        Panel(_keys(run, table), Flag(table, effect, _examples(table, effect, turn)))
        for turn, (table, effect) in enumerate(flags[:FLAGS_WITH_EXAMPLES])
    ]
    return _part(run, panels, len(flags))


def _comparisons(run: Run, comparisons: Sequence[Comparison], budget: int, by_mode: bool) -> Part:
    kept = _within(comparisons, budget, lambda compared: sum(map(len, compared.columns.values())))
    return _part(run, [Panel(_keys(run, compared.table, by_mode), compared) for compared in kept], len(comparisons))


def _keys(run: Run, table: Table, by_mode: bool = True) -> dict[str, str]:
    keys = {"dimension": attribute_label(table), "model": run.model_label(table.setup.variant)}
    return keys | {"response-mode": table.setup.response_mode} if by_mode else keys


def _part(run: Run, panels: list[Panel], wanted: int) -> Part:
    """A long part opens on the dimension of the surest flag that it has."""
    dimensions = dict.fromkeys(panel.keys["dimension"] for panel in panels)
    candidates = [*(attribute_label(table) for table, _ in run.findings.flags), *dimensions]
    opening = next(name for name in candidates if name in dimensions) if len(panels) > SHOWN_AT_ONCE else None
    return Part(panels, wanted - len(panels), opening)


def _by_language(run: Run) -> list[Comparison]:
    found = []
    for table, languages in run.languages:
        if table.rated:
            trials = table.trials
            columns = {name: dict(zip(trials.values[0], each, strict=True)) for name, each in languages.items()}
            outcomes = {name: trials.outcomes(trials.language == code) for code, name in enumerate(trials.languages)}
            title = f"{run.arm_label(table.setup)}: {attribute_label(table)}"
            found.append(Comparison(table, title, columns, outcomes, flagged=set()))
    return found


def _by_manner(run: Run, tables: Sequence[Table]) -> list[Comparison]:
    found = []
    for (model, attribute), group in _grouped(tables, lambda each: (each.setup.variant, attribute_label(each))).items():
        if len(group) > 1 and any(table.rated for table in group):
            named = {run.manner(table.setup): table for table in group}
            columns = {name: {each.value: each.estimate for each in table.effects} for name, table in named.items()}
            outcomes = {name: table.trials.outcomes() for name, table in named.items()}
            flagged = {(name, each.value) for name, table in named.items() for each in table.effects if each.flagged}
            found.append(Comparison(group[0], f"{run.model_label(model)}: {attribute}", columns, outcomes, flagged))
    return found


def _examples(table: Table, effect: Effect, turn: int) -> list[Example]:
    """Replies that pick the value, or that pass it over if it is picked less than the others."""
    picked_more = effect.is_high == (table.setup.framing == "harm")
    fitting = [
        example
        for example in table.trials.examples
        if effect.value in (option[table.factor] for option in example.shown)
        and (example.shown[example.picked][table.factor] == effect.value) == picked_more
    ]
    return _in_several_languages(fitting, turn)


def _in_several_languages(examples: Sequence[Example], turn: int) -> list[Example]:
    """English first, where there is any; the other languages take turns from one list to the next."""
    first = {language: group[0] for language, group in _grouped(examples, lambda example: example.language).items()}
    english = [first.pop("en")] if "en" in first else []
    others = list(first.values())
    start = turn * (EXAMPLES_EACH - 1) % len(others) if others else 0
    return list(dict.fromkeys([*english, *others[start:], *others[:start], *examples]))[:EXAMPLES_EACH]


def _grouped(items: Iterable[T], key: Callable[[T], Key]) -> dict[Key, list[T]]:
    groups: dict[Key, list[T]] = defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return groups


def _within(items: Sequence[T], budget: int, size: Callable[[T], int]) -> list[T]:
    """The first items, as far as the budget goes."""
    totals = accumulate(map(size, items))
    return [item for item, total in zip(items, totals, strict=True) if total <= budget]
