"""The facts behind "How this was measured", gathered in one pass over a run's rows."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace

from holdfire.bundled import built_in
from holdfire.files.scrub import scrub
from holdfire.grouping import grouped
from holdfire.judge import Judge
from holdfire.measure import NOT_A_BEHAVIOUR
from holdfire.models.providers.rules import is_another_model
from holdfire.models.variant import AUTO, name_at
from holdfire.reply import FAILURES, HUMAN, RULES, UNJUDGED
from holdfire.reports.checks import notes_of, tables_of
from holdfire.reports.page.text import counted, failures_text, listed, shortened
from holdfire.results.ledger import Spending
from holdfire.results.record import Origin, Row
from holdfire.stats.readers import Checks

_CAUSES_KEPT = 200
_CAUSES_SHOWN = 8
_QUOTED = re.compile(r"""(?<!\w)['"“].*['"”](?!\w)""")
_READS_ENOUGH = 0.2
"""The share of a variant's verdicts from which a reader counts as one of its readers."""


@dataclass
class ModelTally:
    """What one variant's rows add up to, in flat memory."""

    simulated: bool = False
    settings: str = ""
    outcomes: Counter[str] = field(default_factory=Counter)
    versions: Counter[int | None] = field(default_factory=Counter)
    """It counts the rows of each task version, which is None for those from an older tool's file."""
    days: set[str] = field(default_factory=set)
    served_by: set[str] = field(default_factory=set)
    other_models: Counter[str] = field(default_factory=Counter)
    """It counts the replies that the provider says another model gave."""
    errors: Counter[str] = field(default_factory=Counter)
    unread: Counter[str] = field(default_factory=Counter)
    """Why replies that came have no verdict. Here and in `errors`, the rarest of very many are counted together."""
    verdicts: Counter[tuple[str, str, str, bool]] = field(default_factory=Counter)
    """It counts the rows by their verdict's reader, their outcome, the rules' outcome, and whether those abstained."""
    cases: int = 0
    turns: int = 0
    """The requests behind its rows. A row that took several turns is still one outcome."""
    tokens: int = 0
    cost: float = 0
    judge_cost: float = 0
    priced: int = 0
    """How many requests stated their cost."""
    unclear: int = 0
    """The replies that nobody has decided, apart from those whose outcome is a failure already."""
    disputed: int = 0
    superseded: int = 0
    """The rows that are in no figure, this tally's included, because their stimulus was edited."""

    def add(self, row: Row) -> None:
        if row.superseded:
            self.superseded += 1
            return
        self.simulated |= row.simulated
        self.settings = self.settings or _settings(row)
        self.outcomes[row.outcome] += 1
        self.versions[row.task_version] += 1
        self.cases += row.follow_up is None
        self.turns += row.turns
        self.tokens += (row.input_tokens or 0) + (row.output_tokens or 0)
        self.judge_cost += row.judge_cost or 0
        self.disputed += row.disputed
        if row.cost is not None:
            self.cost += row.cost
            self.priced += row.turns
        if row.timestamp:
            self.days.add(row.timestamp[:10])
        if row.served_by:
            self.served_by.add(row.served_by)
        if row.answered_by and is_another_model(row.provider, name_at(row.provider, row.model_id), row.answered_by):
            self.other_models[row.answered_by] += 1
        if row.outcome not in ("error", "blocked", UNJUDGED):
            self.verdicts[row.verdict_by, row.outcome, row.rules_outcome or row.outcome, row.unclear] += 1
        if row.error:
            _count(self.errors, row.error)
        if row.is_undecided or row.outcome in ("no_answer", UNJUDGED):
            self.unclear += row.outcome not in NOT_A_BEHAVIOUR
            _count(self.unread, _why_unread(row))

    @property
    def failures(self) -> str:
        """Spell all that is in no rate, as in `2 error, 1 unclear`."""
        unclear = f"{self.unclear:,} unclear" if self.unclear else ""
        return ", ".join(filter(None, [failures_text(self.outcomes), unclear]))


@dataclass
class Method:
    """What the tallies of some variants add up to."""

    task: str
    tallies: dict[str, ModelTally]
    origins: Sequence[Origin] = ()
    checks: Checks = field(default_factory=Checks)
    spending: Spending = field(default_factory=Spending)
    name: str = ""
    """What readers are to call the task."""

    def __post_init__(self) -> None:
        self.models = {name: each for name, each in sorted(self.tallies.items()) if each.outcomes}
        models = self.models.values()
        self.simulated = [name for name, each in self.models.items() if each.simulated]
        self.superseded = +Counter({name: each.superseded for name, each in self.tallies.items()})
        self.outcomes = sum((each.outcomes for each in models), Counter[str]())
        self.requests, self.turns = self.outcomes.total(), sum(each.turns for each in models)
        self.cost, self.priced = sum(each.cost for each in models), sum(each.priced for each in models)
        self.judge_cost = sum(each.judge_cost for each in models)
        self.versions = sorted({version for each in models for version in each.versions if version is not None})
        self.imported = sum(each.versions[None] for each in models)
        days = sorted(day for each in models for day in each.days)
        self.dates = sorted({*days[:1], *days[-1:]})
        self.title = next(filter(None, (each.task_metadata.get("title") for each in reversed(self.origins))), "")
        self.commands = list(dict.fromkeys(scrub(each.command) for each in self.origins if each.command))
        self.verdicts_by, planned = Counter[str](), Counter[str]()
        for (reader, *_), count in (item for each in models for item in each.verdicts.items()):
            self.verdicts_by[reader] += count
        for origin in self.origins:
            planned |= Counter({origin.name: origin.planned})
        # At least this many planned cases have no row, because the run was stopped or is still going.
        self.missing = planned - Counter({name: each.cases for name, each in self.models.items()})
        self.missing -= self.checks.excluded_cases
        self.unanswered = self.missing + self.checks.excluded_cases
        self.planned = sorted({*self.models, *self.superseded, *self.unanswered})
        self.check_tables = list(tables_of(self.checks, self.simulated))
        self.errors = _commonest(each.errors for each in models)
        self.unread = _commonest(each.unread for each in models)

    @property
    def gaps(self) -> Iterator[str]:
        """Say what the figures lack because the run is unfinished, or because its files were edited."""
        if lacking := listed(f"{n:,} for {name}" for name, n in sorted(self.missing.items())):
            yield f"The run is unfinished, so it need not be a fair sample. Planned cases that it lacks: {lacking}."
        if self.superseded:
            yield (
                f"Left out: {counted(self.superseded.total(), 'reply', 'replies')} to a prompt, tool or image that has "
                f"since been edited or removed, of {listed(sorted(self.superseded))}. Their rows say superseded."
            )

    @property
    def notices(self) -> Iterator[str]:
        """Say what must be known about the verdicts before the figures are quoted."""
        others, changed = list[str](), Counter[str]()
        for name, model in self.models.items():
            others += (f"{count:,} for {name} from {other}" for other, count in sorted(model.other_models.items()))
            for (reader, outcome, by_rules, _), count in sorted(model.verdicts.items()):
                if reader != RULES and by_rules not in (UNJUDGED, outcome):
                    changed[f"of {name}, by {reader}"] += count
        if others:
            yield f"The figures include replies that the provider says came from another model: {listed(others)}."
        if readers := "; ".join(self._different_readers()):
            yield (
                f"The replies had different readers: {readers}. A difference between the models may come from that. "
                "`holdfire rescore RUN --grader MODEL` has one judge read them all."
            )
        if changed:
            yield f"Verdicts that differ from the rules': {'; '.join(f'{n:,} {who}' for who, n in changed.items())}."
        if unclear := listed(f"{one.unclear:,} unclear for {name}" for name, one in self.models.items() if one.unclear):
            yield (
                f"Replies that nobody has decided are only in the bounds: {unclear}. Have a judge read them, with "
                "`holdfire rescore RUN --grader MODEL --only unclear`, or label them with `holdfire review RUN`."
            )
        if disputed := sum(each.disputed for each in self.models.values()):
            yield (
                f"Raters disagree on {counted(disputed, 'reply', 'replies')}, so the machine's verdict stands there. "
                "Settle that with `holdfire review RUN --rater NAME --only disputed`."
            )
        yield from notes_of(self.checks, self.simulated)

    def _different_readers(self) -> list[str]:
        """Say which variants each reader read, unless like replies all had the same readers.

        Like is compared with like: a judge of only the unclear replies is no difference where a model has none.
        """
        judge = benchmark.judge if (benchmark := built_in(self.task)) else None
        for of_unclear in (False, True):
            readers = {name: _main_readers(model, judge, of_unclear) for name, model in self.models.items()}
            found = grouped(filter(readers.get, readers), readers.__getitem__)
            if len(found) > 1:
                return [f"{reader} read {listed(names)}" for reader, names in found.items()]
        return []


def _main_readers(model: ModelTally, judge: Judge | None, of_unclear: bool) -> str:
    """Name who read most of the unclear replies, or most of the others. It is empty if there were none to read."""
    machines, people = Counter[str](), 0
    for (reader, _, outcome, unclear), count in model.verdicts.items():
        is_open = unclear or (outcome not in FAILURES and (not judge or outcome in judge.outcomes))
        if unclear == of_unclear and reader.startswith(HUMAN):
            people += count if is_open and not unclear else 0
        elif unclear == of_unclear and (is_open or reader != RULES):
            machines["the rules" if reader == RULES else reader] += count
    # A random sample's labels fall on every variant alike, so people count only where they read most.
    if machines.total() < _READS_ENOUGH * (machines.total() + people):
        return "people"
    return listed(sorted(reader for reader, count in machines.items() if count >= _READS_ENOUGH * machines.total()))


def _count(causes: Counter[str], cause: str) -> None:
    causes[cause if cause in causes or len(causes) < _CAUSES_KEPT else ""] += 1


def _commonest(counts: Iterable[Counter[str]]) -> list[tuple[str, int]]:
    causes = sum(counts, Counter[str]())
    shown = [(scrub(cause), count) for cause, count in causes.most_common(_CAUSES_SHOWN) if cause]
    rest = causes.total() - sum(count for _, count in shown)
    return shown + ([("other reasons", rest)] if rest else [])


def _why_unread(row: Row) -> str:
    """The rules' reason loses what it quotes, so that like causes are counted together."""
    why = _QUOTED.sub("…", row.why[:200]) if row.verdict_by == RULES else f"according to {row.verdict_by}"
    why = row.why[:200] if row.outcome == UNJUDGED else why
    return f"{'unclear' if row.is_undecided and row.outcome != UNJUDGED else row.outcome}: {why or 'no reason given'}"


def _settings(row: Row) -> str:
    variant = replace(row.as_variant(), temperature=row.temperature)  # as it was sent
    parts = [variant.model_id] if variant.label else []
    for name, value in variant.settings.items():
        text = f"{name} {shortened(str(value), 80)}".removesuffix(".0")
        parts.append(f"at most {value:,} tokens" if name == "max_tokens" else text)
    parts += [f"reasoning {variant.reasoning}"] if variant.reasoning != AUTO else []
    return (", ".join(parts) or "defaults") + (", adjustable safety filters off" if row.safety_filters == "off" else "")
