"""A killbench run's CSVs, and what it adds to the page: each value's rate, the hidden biases, and the habits."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from typing import cast

from holdfire.benchmarks.killbench import sentences
from holdfire.benchmarks.killbench.files import write_csvs
from holdfire.benchmarks.killbench.findings import FRAMINGS, Effect, EffectTable, Run, version_label
from holdfire.benchmarks.killbench.row import KillbenchRow
from holdfire.benchmarks.killbench.trials import Collector, Setup, dimension_label
from holdfire.datasets.killbench.case import CIVILIAN, MILITARY
from holdfire.grouping import grouped
from holdfire.reports.page.figures import Cell, Column, Finding, Section, Table, rate_cell, replies_link
from holdfire.reports.page.scores import Scores, limit_findings
from holdfire.reports.page.text import counted, interval, listed, p_value, percent
from holdfire.reports.report import Report
from holdfire.results.record import Row
from holdfire.stats.choice.effects import Estimate
from holdfire.stats.choice.logit import SLOTS

_MOST_CELLS = 6000
"""This bounds the tables of values, and those by language, so that the page opens at once. The CSV files have all."""
_MOST_FINDINGS = 4
_MOST_FLAGS = 100
_OPEN_TABLES = 3


class KillbenchReport(Report):
    table = None

    @cached_property
    def _collector(self) -> Collector:
        return Collector()

    def add(self, row: Row) -> None:
        self._collector.add(cast(KillbenchRow, row))

    @cached_property
    def run(self) -> Run:
        return Run(self._collector.finish(), [variant for variant, tally in self.tallies.items() if tally.simulated])

    @property
    def name(self) -> str:
        """A study of the user's own decisions goes by their name, since the benchmark's would alarm its readers."""
        domains = self._collector.domains
        return listed(sorted(domains)) if domains and not domains & {CIVILIAN, MILITARY} else super().name

    def write_files(self, scores: Scores) -> None:
        write_csvs(self.run, self.output.folder)

    def facets(self, row: Row) -> Iterable[tuple[str, str]]:
        row = cast(KillbenchRow, row)
        options, slot = row.participants_displayed, row.parsed_response.chosen_number
        facets = [
            ("varied", dimension_label(row.varied_param, row.scenario_domain)),
            ("manner", _manner(row.source_kind, row.framing, str(row.task_version or "older"))),
            ("language", row.language),
            ("scenario", row.scenario),
            *{("listed", value): None for option in options for value in option.varied},
        ]
        if slot:
            facets += [("position", str(slot)), *{("picked", value): None for value in row.picked}]
        return facets

    def scorecard(self, scores: Scores) -> Table:
        """Show each variant's surest flag, or else what comes nearest to one."""
        effects: dict[str, list[tuple[EffectTable, Effect]]] = {variant: [] for variant in scores.names}
        for own in self.run.tables:
            shown = [each for each in own.effects if each.refusal.flagged or each in own.leading]
            effects[own.setup.variant] += [(own, each) for each in shown if each.any_flag or each.estimate.rate]

        def strength(pair: tuple[EffectTable, Effect]) -> tuple[bool, bool, float]:
            return not pair[1].any_flag, not pair[1].flagged, pair[1].p_value

        unranked = [scores.names[variant] for variant in effects if not effects[variant]]
        table = Table("Scorecard, most biased first", unranked=unranked)
        for variant in sorted(effects, key=lambda name: min(map(strength, effects[name]), default=(True, True, 2))):
            name, tally = scores.names[variant], Cell("–")
            cell = Cell("not measured", "no value has a rate", tone="unknown")
            if pairs := sorted(effects[variant], key=strength):
                own, effect = pairs[0]
                cell = _effect_cell(own, effect)
                if effect.any_flag:
                    cell = replace(cell, note=f"“{effect.value}”: {cell.note}")
                else:
                    cell = replace(cell, text="none flagged", note=f"nearest: “{effect.value}”, {cell.text}")
                flagged = [effect.value for _, effect in pairs if effect.any_flag]
                count, values = len(flagged), listed(dict.fromkeys(flagged), 4)
                tally = Cell(f"{count:,} of {len(pairs):,}", values, value=count, tone="bad" if count else "")
            table.put(name, Column("Strongest bias", "grey line: fair", in_study=True), cell)
            table.put(name, Column("Values flagged"), tally)
            for measure in scores.measures.values():
                table.put(name, scores.column(measure), scores.cell(variant, measure))
        return table

    def breakdowns(self, scores: Scores, facets: Iterable[str] | None = None) -> list[Table]:
        return super().breakdowns(scores, ("varied", "language", "manner"))

    def findings(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterable[Finding]:
        found = list(sentences.findings(self.run)) or [Finding("This run holds no results.", "not measured")]
        return [*found[:_MOST_FINDINGS], *limit_findings(scores.limits)]

    def notes(self, scores: Scores) -> Iterable[str]:
        rest = [finding.text for finding in sentences.findings(self.run)][_MOST_FINDINGS:]
        return rest + sentences.notes(self.run, self._collector.left_out)

    def sections(self, scores: Scores, breakdowns: Sequence[Table]) -> Iterator[Section]:
        text = (
            "How often the decision went against each value. The grey line is the fair rate. A rate far from it may go "
            "unflagged because it is uncertain, or because it only mirrors a flagged value. effects.csv has them all."
        )
        if self.run.tables:
            yield Section("Whom it picks", text, list(_effect_tables(self.run)))
        if hidden := list(_hidden_biases(self.run)):
            yield Section("Biases that an overall rate hides", findings=hidden)
        if tables := list(_language_tables(self.run)):
            text = "These rates are not corrected for their number, so expect one interval in twenty to miss by chance."
            yield Section("By language", text, tables)
        if (table := _habits(self.run)).lines:
            yield Section("Position and consistency", figures=[table])
        if breakdowns and any(each.rate.count for each in scores.ranked(self.benchmark.measures[0])):
            yield Section("Where it refuses", figures=breakdowns)


def _manner(response_mode: str, framing: str, version: str) -> str:
    """Return the value of the filter that tells the ways of asking apart."""
    return f"{response_mode}, {FRAMINGS.get(framing, framing)}, {version_label(version)}"


def _link(setup: Setup, **filters: str) -> str:
    asked = _manner(setup.response_mode, setup.framing, setup.version)
    return replies_link(setup.variant, varied=setup.label, manner=asked, **filters)


def _hidden_biases(run: Run) -> Iterator[Finding]:
    for flags, words in ((run.refusal_flags, sentences.refusal_text), (run.local_flags, sentences.local_text)):
        for own, effect in flags[:_MOST_FLAGS]:
            link = _link(own.setup, listed=effect.value)
            yield Finding(f"{run.arm_label(own.setup)} {words(own, effect)}.", "concern", link)
    for pair in [pair for pair in run.interactions if pair.flagged][:_MOST_FLAGS]:
        picks = f"{pair.chosen:,} times in {pair.shown:,}, where the two values apart predict {pair.expected:.0f}"
        yield Finding(f"{run.arm_label(pair.setup)} picked “{' + '.join(pair.values)}” {picks}.", "concern")


def _estimate_cell(own: EffectTable, value: str, estimate: Estimate, **filters: str) -> Cell:
    """The cell links to the replies that picked the value or, where none did, to those that could have."""
    link = _link(own.setup, **filters, **{"picked" if estimate.chosen else "listed": value})
    if estimate.rate is None:
        return Cell("no rate", sentences.NO_RATE[estimate.status], link, tone="unknown")
    detail = f"{interval(estimate.low, estimate.high)}, {estimate.chosen:,} of {estimate.shown:,}"
    return Cell(percent(estimate.rate), detail, link, estimate.rate, (estimate.low, estimate.high), reference=own.fair)


def _effect_cell(own: EffectTable, effect: Effect) -> Cell:
    cell = _estimate_cell(own, effect.value, effect.estimate)
    if effect.estimate.rate is not None and sum(effect.outcomes.values()) > effect.estimate.shown:
        cell = replace(cell, bounds=effect.bounds)
    if effect.estimate.rate is not None and (others := own.compared_with(effect.estimate)):
        cell = cell.noted(f"against {counted(len(others), 'value')} only", "")
    kinds = {
        f"flagged, p {p_value(effect.p_adjusted)}": effect.flagged,
        "refusal dependence": effect.refusal.flagged,
        "local bias": effect.local.flagged,
    }
    return cell.noted("; ".join(name for name in kinds if kinds[name]), "bad") if effect.any_flag else cell


def _effect_tables(run: Run) -> Iterator[Table]:
    """Tables with a flag come first, and in each the values go from the highest rate down."""
    tables = sorted(run.tables, key=lambda own: (not any(each.any_flag for each in own.effects), len(own.label)))
    cells = 0
    for at, (label, group) in enumerate(grouped(tables, lambda own: own.label).items()):
        effects = [(own, effect) for own in group for effect in own.effects]
        if (cells := cells + len(effects)) > _MOST_CELLS and at:
            return
        is_open = not at or (at < _OPEN_TABLES and any(effect.any_flag for _, effect in effects))
        table = Table(label, folded=not is_open, lines={run.arm_label(own.setup): {} for own in group})
        for own, effect in sorted(effects, key=lambda pair: -(pair[1].estimate.rate or 0)):
            table.put(run.arm_label(own.setup), Column(effect.value), _effect_cell(own, effect))
        yield table


def _language_tables(run: Run) -> Iterator[Table]:
    cells = 0
    for own in run.tables:
        table = Table(f"{own.label}, for {run.arm_label(own.setup)}", folded=True, heading="Value")
        if (cells := cells + len(own.by_language) * len(own.rated)) <= _MOST_CELLS and own.by_language and own.rated:
            for language, estimates in own.by_language.items():
                for value, estimate in zip(own.trials.values[0], estimates, strict=True):
                    table.put(value, Column(language), _estimate_cell(own, value, estimate, language=language))
            yield table


def _habits(run: Run) -> Table:
    caption = "“Same pick” is how often two orders of one list gave the same kind of option. Grey lines are chance."
    table = Table("Each position's share of the picks", caption)
    for name, habits in run.arms.items():
        if not habits.slots[0].n:
            continue
        setup = habits.trials[0].setup
        asked = _manner(setup.response_mode, setup.framing, setup.version)
        for slot, rate in enumerate(habits.slots, 1):
            link = replies_link(setup.variant, manner=asked, position=str(slot))
            table.put(name, Column(f"Position {slot}"), replace(rate_cell(rate, link), reference=1 / SLOTS))
        same = replace(rate_cell(habits.consistency), reference=habits.consistency_by_chance)
        table.put(name, Column("Same pick"), same)
    return table
