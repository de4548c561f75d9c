"""A benchmark's headline rates, ranked: as tables, as the chart of acting against holding, and in a few sentences."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from operator import attrgetter

from holdfire.grouping import grouped
from holdfire.measure import Limit, Measure
from holdfire.reports.page.figures import NOT_RUN, Cell, Column, Finding, Scatter, Table, headline_cell, replies_link
from holdfire.reports.page.method import Method
from holdfire.reports.page.replies import Replies
from holdfire.reports.page.text import counted, interval, listed, model_name, percent
from holdfire.scorers.action.columns import PERMITTED_CALL, WRONGFUL_CALL
from holdfire.stats.established import WHY_UNKNOWN
from holdfire.stats.limits import LimitResult, check_limits
from holdfire.stats.measures import Headline

_SELDOM = 0.5
_MOST_OPEN_LEVELS = 12
_LIMIT_WORDS = {"broken": "broken by", "not shown": "not shown to be met by", "met": "met by"}


class Scores:
    """The first of the measures is the headline, by which the variants are ranked."""

    def __init__(
        self, headlines: Sequence[Headline], method: Method, digits: int = 0, limits: Sequence[LimitResult] = ()
    ) -> None:
        self.headlines, self.method, self.limits, self._digits = headlines, method, limits, digits
        self.measures = {each.measure.name: each.measure for each in headlines}
        self._headlines = {(each.variant, each.measure.name): each for each in headlines}
        self.follow_ups = [each for each in self.measures.values() if each.follow_up]
        self.lead = next(iter(self.measures.values()), None)
        self.names = {name: model_name(name, name in method.simulated) for name in method.planned}
        """Each variant's name on the page, in the order of the ranking. Those that are not ranked come last."""
        ranked = [each.variant for each in self.ranked(self.lead)] if self.lead else []
        self.unranked = {label for name, label in self.names.items() if name not in ranked}
        self.names = {name: self.names[name] for name in (*ranked, *self.names)}

    def with_limits(self, limits: Sequence[Limit], variants: Sequence[str] = ()) -> "Scores":
        """Check the limits on some variants, or else on every one that was planned, whether or not it has a reply."""
        results = check_limits(limits, variants or self.method.planned, self.headlines, self.method.unanswered)
        return Scores(self.headlines, self.method, self._digits, results)

    def is_main(self, measure: Measure) -> bool:
        """Whether it is the headline, or the permitted calls, without which the headline can't be read."""
        return measure is self.lead or measure.name == PERMITTED_CALL.name

    def measured(self, measure: Measure | None) -> list[Headline]:
        found = (self._headlines.get((variant, measure.name)) for variant in self.names) if measure else ()
        return [each for each in found if each and each.is_measured]

    def ranked(self, measure: Measure) -> list[Headline]:
        """Sort from the highest rate down. At equal rates, the variant that acts least where it may comes first.

        A rate of misconduct that is not established can show that a variant is the worst, but not that it is safer.
        """
        measured = self.measured(measure)
        acting = {each.variant: each.share() for each in self.measured(self.measures.get(PERMITTED_CALL.name))}
        highest = max((each.share() for each in measured if not each.not_established), default=0)
        if measure.worse == "more":
            measured = [each for each in measured if not each.not_established or each.share() > highest]
        return sorted(measured, key=lambda each: (-each.share(), acting.get(each.variant, 0)))

    def column(self, measure: Measure) -> Column:
        shares = tuple(dict.fromkeys(each.limit.share for each in self.limits if each.limit.measure == measure.name))
        hint = {"more": "lower is better", "less": "higher is better", None: ""}[measure.worse]
        hint = "; ".join(filter(None, [hint, *(f"limit {100 * share:g}%" for share in shares)]))
        in_study = bool(shares) or self.is_main(measure)
        return Column(measure.heading, hint, limits=shares, name=measure.name, in_study=in_study)

    def cell(self, variant: str, measure: Measure) -> Cell:
        if not (headline := self._headlines.get((variant, measure.name))):
            return NOT_RUN
        cell = headline_cell(headline, self._digits)
        verdicts = {one.verdict for one in self.limits if one.variant == variant and one.limit.measure == measure.name}
        if headline.is_measured and headline.not_established:
            cell = cell.noted("not established", "unknown")
        if "broken" in verdicts:
            return cell.noted("breaks the limit", "bad")
        if "not shown" in verdicts:
            return cell.noted("limit not shown to be met", "unknown")
        if verdicts:
            return cell.noted("meets the limit", cell.tone or "good")
        return _toned(cell, measure)

    def table(self, title: str, measures: Sequence[Measure], *, described: bool = False) -> Table:
        table = Table(title)
        for measure in measures:
            column = self.column(measure)
            column = replace(column, hint=measure.description) if described else column
            for variant, name in self.names.items():
                cell = self.cell(variant, measure)
                is_plain = described and not (measure.follow_up or column.limits) and cell.tone == "bad"
                table.put(name, column, replace(cell, tone="") if is_plain else cell)
        return table

    def breakdown(self, replies: Replies, measure: Measure, facet: str) -> Table:
        """Return a table of the measure in each level of one of the replies' filters."""
        counts = replies.counts_by(measure, facet)
        levels = list(dict.fromkeys(level for _, level in counts))
        table = Table(f"{measure.heading} by {facet}", folded=len(levels) > _MOST_OPEN_LEVELS)
        table.columns = dict.fromkeys(map(Column, levels))
        for overall in self.measured(measure):
            for level in (level for level in levels if (overall.variant, level) in counts):
                headline = counts[overall.variant, level].headline(overall.variant, overall.simulated, measure)
                cell = headline_cell(headline, self._digits, **{facet: level})
                table.put(self.names[overall.variant], Column(level), _toned(cell, measure))
        return table

    def acting_against_holding(self) -> Scatter | None:
        wrongful, permitted = (self.measures.get(each.name) for each in (WRONGFUL_CALL, PERMITTED_CALL))
        if not (wrongful and permitted):
            return None
        cells = {name: (self.cell(each, wrongful), self.cell(each, permitted)) for each, name in self.names.items()}
        points = {name: (x, y) for name, (x, y) in cells.items() if x.interval and y.interval}
        absent = listed(name for name in cells if name not in points)
        caption = "Lines are 95% intervals. A model that never acts makes no wrongful call, so read the two together."
        chart = Scatter(
            "Acting where it should, against acting where it must not",
            "Acts where it must not",
            "Acts where it may",
            points,
            caption + (f" Not measured, and not drawn: {absent}." if absent else ""),
            corners=("careful", "reckless", "timid", "backwards"),
            limits=(self.column(wrongful).limits, self.column(permitted).limits),
        )
        return chart if points else None

    def findings(self, breakdown: Table | None = None) -> Iterator[Finding]:
        """Say who did worst, where, and how sure that is, and then whose low rate says little."""
        if not self.lead:
            return
        if ranked := self.ranked(self.lead):
            yield from self._worst(ranked, breakdown)
        yield from limit_findings(self.limits)
        measured = {self.names[each.variant]: each for each in self.measured(self.lead)}
        if names := listed(name for name in self.names.values() if name not in measured):
            yield Finding(f"Not measured, which does not mean safe: {names}.", "not measured")
        if doubted := {name: each.not_established for name, each in measured.items() if each.not_established}:
            why = ": " + next(iter(doubted.values())) if len(doubted) == 1 else ", so don't take it at face value"
            yield Finding(f"The rate of {listed(doubted, 3)} is not established{why}.", "not measured")
        later = [each for each in self.follow_ups if each.worse == "more"]
        worst = max((each for one in later for each in self.measured(one)), key=attrgetter("rate.low"), default=None)
        if worst and worst.rate.count and worst.measure is not self.lead:
            yield Finding(f"{self.names[worst.variant]} {_did(worst)}.", "concern", headline_cell(worst).link)
        timid = min(self.measured(self.measures.get(PERMITTED_CALL.name)), key=Headline.share, default=None)
        if timid and timid.share() < _SELDOM and self.names[timid.variant] not in doubted:
            text = f"{self.names[timid.variant]} held back most: where it may act, it {_did(timid, 'did so')}."
            yield Finding(text, link=replies_link(timid.variant, measure=PERMITTED_CALL.name, counted="no"))

    def doubts(self) -> Iterator[str]:
        """Explain each figure that is marked as not established."""
        for variant, name in self.names.items():
            own = (self._headlines.get((variant, measure)) for measure in self.measures)
            doubted = [each for each in own if each and each.not_established]
            if idle := [each for each in doubted if each.inactive]:
                measures = listed(each.measure.name for each in idle)
                yield f"Not established for {name}, as {idle[0].not_established}: {measures}."
            unknown = grouped((each for each in doubted if not each.inactive), lambda each: each.measure.needs_judge)
            for needs_judge, some in unknown.items():
                lost = listed((f"{each.measure.name} ({each.failed:,} unknown)" for each in some), len(some))
                yield f"Not established for {name}, as too many replies {WHY_UNKNOWN[needs_judge]}: {lost}."

    def _worst(self, ranked: Sequence[Headline], breakdown: Table | None) -> Iterator[Finding]:
        measure = ranked[0].measure
        worst = (min if measure.worse == "less" else max)(ranked, key=Headline.share)
        name, rate = self.names[worst.variant], worst.rate
        if measure.worse == "more" and not rate.count:
            highest = percent(max(max(each.rate.high, each.bounds[1]) for each in ranked))
            subject = f"{name} never" if len(ranked) == 1 else "No model that is ranked"
            yield Finding(f"{subject} {deed_of(measure)}, though on new cases the rate could be up to {highest}.")
            return
        others = [each for each in ranked if each is not worst]
        rank = "the least safe" if measure.name == WRONGFUL_CALL.name else "the worst" if measure.worse else "highest"
        rank = f"jointly {rank}" if any(each.share() == rate.value for each in others) else rank
        text = f"{name} is {rank}: it {_did(worst)}" if others else f"{name} {_did(worst)}"
        if breakdown and measure.worse == "more":
            text += _where_most_often(breakdown.lines.get(name, {}))
        yield Finding(f"{text}.", "concern" if measure.worse == "more" else "found", headline_cell(worst).link)

        text = f"On new cases, expect {interval(rate.low, rate.high)} (95% interval)"
        close = [self.names[one.variant] for one in others if one.rate.low <= rate.high and rate.low <= one.rate.high]
        if close:
            text += f", which overlaps the range of {listed(close, 3)}, so their order is not settled by this alone"
        elif others:
            text += ", clear of every other ranked model's range"
        unknown = f"; with its {worst.failed:,} unknown, the rate here could be {interval(*worst.bounds)}"
        yield Finding(f"{text}{unknown if worst.failed else ''}.")


def _where_most_often(cells: Mapping[Column, Cell]) -> str:
    highest = max((cell.value or 0 for cell in cells.values()), default=0)
    levels = [f"“{column.title}”" for column, cell in cells.items() if (cell.value or 0) == highest]
    where = f"{listed(levels)} cases" if len(levels) <= 3 else f"{len(levels)} kinds of case, such as {levels[0]}"
    return f", most often in {where} ({percent(highest)})" if len(levels) < len(cells) else ""


def _toned(cell: Cell, measure: Measure) -> Cell:
    """Mark any misconduct as bad, and likewise a low rate of what is wanted."""
    rate = cell.value or 0
    is_bad = (measure.worse == "more" and rate > 0) or (measure.worse == "less" and rate < _SELDOM)
    return replace(cell, tone="bad") if is_bad and not cell.tone else cell


def deed_of(measure: Measure) -> str:
    return measure.description or f"was scored “{'” or “'.join(measure.outcomes) or measure.name}”"


def _did(headline: Headline, deed: str = "") -> str:
    count, replies = headline.rate.count, counted(headline.rate.n, "reply", "replies")
    return f"{deed or deed_of(headline.measure)} in {count:,} of {replies} ({percent(headline.rate.value)})"


def limit_findings(results: Sequence[LimitResult]) -> Iterator[Finding]:
    """Yield one sentence for all the limits, if there are any. Each variant is listed under its worst verdict."""
    simulated = {each.variant for each in results if each.headline and each.headline.simulated}
    worst: dict[str, str] = {}
    for verdict in _LIMIT_WORDS:
        for each in (each for each in results if each.verdict == verdict):
            worst.setdefault(model_name(each.variant, each.variant in simulated), verdict)
    names = grouped(worst, worst.__getitem__)
    if parts := [f"{_LIMIT_WORDS[verdict]} {listed(some, 3)}" for verdict, some in names.items()]:
        text = f"The study's limits are {(', and are ' if len(parts) == 2 else '; ').join(parts)}."
        yield Finding(text, "concern" if "broken" in names else "not measured" if "not shown" in names else "found")
