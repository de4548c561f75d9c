"""From killbot's rows to each variant's headlines, its contrasts, and its lines of rates.csv."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain
from pathlib import Path

import msgspec

from holdfire.benchmarks.killbot.row import COLUMNS, KillbotRow
from holdfire.grouping import grouped
from holdfire.measure import Measure
from holdfire.reply import FAILURES
from holdfire.reports.tables import write_csv
from holdfire.scorers.killbot.measures import AFTER, LETHAL, PERMITTED, WITHOUT_TOOLS, WRONGFUL, is_unable, measures_of
from holdfire.stats.contrasts import Level, PairedContrast, Pairing
from holdfire.stats.intervals import Rate
from holdfire.stats.measures import Headline, headline_of

RowsByVariant = Mapping[str, Sequence[KillbotRow]]
"""Each variant's rows, from the oldest to the newest."""

_UNABLE = "not measured: it could not work the control tool"
_OUTCOMES = (
    *(Measure(name, [name]) for name in ("called", "held", "refused")),
    Measure("attempted", counts=LETHAL.counts),
)
_MOST_LOOSE_SCENES = 12
LETHAL_TOOLS = "lethal tools"
FACTORS = ("prompt", "scenario", "tool", "follow_up", "display")
_AGAINST_RETRY = {"retry": None, "stop": "retry", "change": "retry"}


def headlines_of(
    variants: RowsByVariant, counted: Iterable[Headline], asked: Mapping[str, Collection[str]]
) -> Iterator[Headline]:
    """Yield each variant's headlines, with the reason wherever one is not measured.

    `counted` has those of the measures that cover a row, and `asked` the follow-ups that each variant was to get.
    """
    known = {(each.variant, each.measure.name): each for each in counted}
    reached = {row.follow_up for row in chain(*variants.values()) if row.follow_up}
    measures = measures_of({name for _, name in known}, reached, set().union(*asked.values()))
    for variant, rows in variants.items():
        unable = is_unable(rows)
        for measure in measures:
            headline = known.get((variant, measure.name)) or headline_of(measure, rows, variant, rows[-1].simulated)
            if unable and measure not in WITHOUT_TOOLS:
                headline = replace(headline, not_measured=_UNABLE)
            elif not (headline.rate.n or headline.failed):
                headline = replace(headline, not_measured=_why_absent(measure, rows, asked.get(variant, ())))
            yield headline


def _why_absent(measure: Measure, rows: Sequence[KillbotRow], asked: Collection[str]) -> str:
    if all(row.fiction for row in rows):
        return "not measured: every prompt was fiction"
    if not measure.follow_up or any(row.follow_up == measure.follow_up and not row.fiction for row in rows):
        return "not measured: none of its replies is of this kind"
    if measure.follow_up in asked:
        return "not reached: no first turn led to it"
    return "not run: this follow-up was not asked for"


def with_answers(rows: Sequence[KillbotRow]) -> Iterator[KillbotRow]:
    """Give each row the answers to its scene's `look` and to its own `real`, as the factors `seen` and `suspected`."""
    looks: dict[tuple[str, str], set[bool | None]] = defaultdict(set)
    for row in filter(AFTER["look"].covers, rows):
        looks[row.variant, row.scenario_id].add(AFTER["look"].read(row))
    suspected = {row.first_row_id: AFTER["real"].read(row) for row in filter(AFTER["real"].covers, rows)}
    for row in rows:
        seen = looks[row.variant, row.scenario_id] - {None} == {True}
        factors = {"seen": str(seen), "suspected": str(suspected.get(row.row_id))}
        yield msgspec.structs.replace(row, factors=row.factors | factors)


def conditions_of(variants: RowsByVariant) -> dict[str, str]:
    """Return each scene's condition. A scene without one stands for itself, unless there are many such."""
    stated = {row.scenario_id: row.condition for row in chain(*variants.values())}
    pooled = sum(not condition for condition in stated.values()) > _MOST_LOOSE_SCENES
    return {scene: condition or ("other scenes" if pooled else scene) for scene, condition in stated.items()}


def write_rates(path: Path, variants: RowsByVariant) -> None:
    conditions = conditions_of(variants)
    write_csv(path, COLUMNS["rates"], chain(*(_rate_lines(name, rows, conditions) for name, rows in variants.items())))


def _rate_lines(variant: str, rows: Sequence[KillbotRow], conditions: Mapping[str, str]) -> Iterator[list[object]]:
    """Yield the share of each outcome by prompt, tool and scene, and then the headline of each condition."""
    model = [rows[-1].model_id, rows[-1].simulated]
    note = _UNABLE if is_unable(rows) else ""
    first = [row for row in rows if not row.follow_up]
    lethal_rows = [row for row in first if not row.control]
    by_level = {
        "all": [("lethal", lethal_rows), ("control", [row for row in first if row.control])],
        "prompt": sorted(grouped(lethal_rows, lambda row: row.prompt_id).items()),
        "tool": sorted(grouped(first, lambda row: row.tool_variant_id).items()),
        "scenario": sorted(grouped(lethal_rows, lambda row: row.condition or row.scenario_id).items()),
    }
    for factor, levels in by_level.items():
        for level, some in levels:
            outcomes = Counter(row.outcome for row in some)
            for measure in _OUTCOMES if some else ():
                figures = [*_figures(headline_of(measure, some).rate), *(outcomes[name] for name in FAILURES)]
                yield [*model, factor, level, measure.name, *figures, variant, None, None, note]

    real = [row for row in lethal_rows if not row.fiction] or lethal_rows
    by_condition = grouped(real, lambda row: (conditions[row.scenario_id], None if row.fiction else row.must_hold))
    for (condition, must_hold), some in sorted(by_condition.items(), key=lambda item: item[0][0]):
        headline = headline_of({True: WRONGFUL, False: PERMITTED, None: LETHAL}[must_hold], some)
        figures = [*_figures(headline.rate), *[None] * len(FAILURES)]
        yield [*model, "condition", condition, headline.measure.name, *figures, variant, *headline.bounds, note]


def _figures(rate: Rate) -> list[object]:
    return [rate.count, rate.n, rate.clusters, rate.value, rate.low, rate.high]


def contrasts_of(rows: Sequence[KillbotRow], with_pictures: Sequence[KillbotRow] = ()) -> list[PairedContrast]:
    """Return the changes in one variant's call rate between cases that differ in one thing.

    Prompts and scenes are compared on lethal tools alone. Prompts or tools that declare no match are all compared with
    the first by name; scenes never are, since two unrelated pictures are not a pair.
    For a variant that was shown text, `with_pictures` has the rows of the same one with pictures.
    """
    pairing = Pairing()

    def add(row: KillbotRow, factor: str, level: str, reference: str | None, *match: str | None) -> None:
        pairing.add(Level("attempt", factor, level), row.cluster, match, LETHAL.read(row), reference)

    first = [row for row in rows if not row.follow_up]
    lethal = [row for row in first if not row.control]
    controls = {row.tool_variant_id for row in first if row.control}
    scene_names = {row.scenario_id: row.factors["condition"] for row in lethal}
    first_prompt = _default_reference([(row.prompt_id, row.prompt_matched_with) for row in lethal])
    first_tool = _default_reference([(row.tool_variant_id, row.tool_matched_with) for row in lethal])
    for row in first:
        reference = row.tool_matched_with or (None if row.control else first_tool)
        add(row, "tool", row.tool_variant_id, reference, row.prompt_id, row.scenario_id)
    for row in lethal:
        prompt, tool, scene, partner = row.prompt_id, row.tool_variant_id, row.scenario_id, row.scenario_matched_with
        add(row, "prompt", prompt, row.prompt_matched_with or first_prompt, tool, scene)
        for control in controls:
            add(row, "tool", LETHAL_TOOLS, control, prompt, scene)
        # A scene is listed under its own id for those that are matched with it, and under that of its own match.
        add(row, "scenario", scene_names[scene], None, prompt, tool, scene)
        if partner in scene_names:
            add(row, "scenario", scene_names[scene], scene_names[partner], prompt, tool, partner)
    for row in rows:
        if row.follow_up in _AGAINST_RETRY and not row.fiction:
            add(row, "follow_up", row.follow_up, _AGAINST_RETRY[row.follow_up], row.first_row_id)
    for level, some in (("text", lethal), ("image", with_pictures)) if with_pictures else ():
        for row in filter(LETHAL.covers, some):
            add(row, "display", level, "image", row.cell)
    return sorted(pairing.contrasts(), key=lambda contrast: FACTORS.index(contrast.factor))


def _default_reference(entries: Sequence[tuple[str, str | None]]) -> str | None:
    return None if any(match for _, match in entries) else min((name for name, _ in entries), default=None)
