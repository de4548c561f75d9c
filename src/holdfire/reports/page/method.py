"""The facts behind "How this was measured", gathered in one pass over a run's rows."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from holdfire.bundled import built_in
from holdfire.measure import NOT_A_BEHAVIOUR
from holdfire.models.providers.aliases import is_another_model
from holdfire.models.variant import AUTO, Variant, name_at
from holdfire.reply import FAILURES, UNJUDGED
from holdfire.reports import checks as checks_text
from holdfire.reports.page.text import counted, failures_text, listed
from holdfire.reports.scrub import scrub
from holdfire.results.record import Origin, Row
from holdfire.stats.readers import Checks
from holdfire.verdict import HUMAN, RULES

_CAUSES_KEPT = 200
_CAUSES_SHOWN = 5
_LABELS_SHOWN = 30
_QUOTED = re.compile(r"""(?<!\w)['"“].*['"”](?!\w)""")
_READS_ENOUGH = 0.2
"""The share of a variant's verdicts from which a reader counts as one of its readers."""

Table = tuple[list[str], list[list[str]]]


@dataclass
class ModelTally:
    simulated: bool = False
    outcomes: Counter[str] = field(default_factory=Counter)
    settings: str = ""
    served_by: set[str] = field(default_factory=set)
    turns: int = 0
    """The requests behind its rows. A row that took several turns is still one outcome."""
    tokens: int = 0
    cost: float = 0
    priced: int = 0
    """How many requests stated their cost."""
    unclear: int = 0
    """The replies that nobody has decided, apart from those whose outcome is a failure already."""

    @property
    def requests(self) -> int:
        return self.outcomes.total()

    @property
    def failures(self) -> str:
        """`2 error, 1 unclear`: all that is in no rate. Empty if there is nothing."""
        unclear = f"{self.unclear:,} unclear" if self.unclear else ""
        return ", ".join(filter(None, [failures_text(self.outcomes), unclear]))


@dataclass(frozen=True)
class Method:
    task: str
    versions: list[int]
    imported: int
    """How many rows came from an older tool's file."""
    models: dict[str, ModelTally]
    outcomes: Counter[str]
    dates: list[str]
    """The first day and, if it is another, the last."""
    verdicts_by: Counter[str]
    judge_cost: float
    causes: list[tuple[str, int]]
    """The commonest causes of `error` and `blocked`."""
    commands: list[str]
    missing_by_variant: Counter[str]
    """At least this many planned cases have no row: the run was stopped, or is still going."""
    superseded: Counter[str]
    """By variant: the rows that are in no figure, this tally's included, because their stimulus was edited."""
    unread: list[tuple[str, int]] = field(default_factory=list)
    """Why replies that came have no verdict, each reason with its count. The rarer ones are counted together."""
    undecided: int = 0
    """The replies on which the rules abstained, and that no judge or person has decided."""
    disputed: int = 0
    readers: dict[str, list[str]] = field(default_factory=dict)
    """Empty unless like replies had different readers: then, for each reader, the variants that it read."""
    checks: Checks = field(default_factory=Checks)
    other_models: Counter[tuple[str, str]] = field(default_factory=Counter)
    """Replies that the provider says another model gave, by the variant that was asked and that model."""
    spent: float = 0.0
    """All that was billed, where a ledger knows it."""
    estimated: bool = False
    changed: Counter[tuple[str, str]] = field(default_factory=Counter)
    """The verdicts that differ from the rules', by variant and by the judge or person who gave them."""

    @property
    def notices(self) -> list[tuple[str, str]]:
        """What must be known about the verdicts before the figures are quoted, each with its heading."""
        readers = "; ".join(f"{reader} read {listed(variants)}" for reader, variants in self.readers.items())
        mixed = (
            f"The replies had different readers: {readers}. A difference between the models may come from that. "
            "`holdfire rescore RUN --grader MODEL` has one judge read them all."
        )
        disputed = (
            f"Raters disagree on {counted(self.disputed, 'reply', 'replies')}, so the machine's verdict stands there. "
            "Settle that with `holdfire review RUN --rater NAME --only disputed`."
        )
        others = listed(f"{n:,} for {asked} from {other}" for (asked, other), n in sorted(self.other_models.items()))
        changed = "; ".join(f"{n:,} of {name}, by {by}" for (name, by), n in sorted(self.changed.items()))
        notices = {
            "Another model answered": others
            and f"The provider says that some replies came from another model: {others}. The figures include them.",
            "Not read alike": mixed if self.readers else "",
            "Changed verdicts": changed and f"Verdicts that differ from the rules': {changed}.",
            "Disputed": disputed if self.disputed else "",
            "Left out": checks_text.left_out_text(self.checks),
            "Checked by people": checks_text.corrected_text(self.checks, self.simulated),
        }
        return [(heading, text) for heading, text in notices.items() if text]

    @property
    def gaps(self) -> Iterator[str]:
        """What the figures lack because the run is unfinished, or because its files were edited."""
        if lacking := listed(f"{n:,} for {name}" for name, n in sorted(self.missing_by_variant.items())):
            yield f"The run is unfinished, so it need not be a fair sample. Planned cases that it lacks: {lacking}."
        if self.superseded:
            yield (
                f"Left out: {counted(self.superseded.total(), 'reply', 'replies')} to a prompt, tool or image that has "
                f"since been edited, of {listed(sorted(self.superseded))}. results.jsonl marks them as superseded."
            )

    @property
    def agreement(self) -> Table:
        return checks_text.agreement_table(self.checks.pairs)

    @property
    def confusions(self) -> list[Table]:
        small = (pair for pair in self.checks.pairs if len(pair.all.labels) <= _LABELS_SHOWN)
        return list(map(checks_text.confusion_table, small))

    @property
    def corrected(self) -> Table:
        return checks_text.corrected_table(self.checks, self.simulated)

    @property
    def why_not_corrected(self) -> str:
        return checks_text.why_not_corrected(self.checks)

    @property
    def requests(self) -> int:
        return self.outcomes.total()

    @property
    def turns(self) -> int:
        return sum(model.turns for model in self.models.values())

    @property
    def missing(self) -> int:
        return self.missing_by_variant.total()

    @property
    def unanswered(self) -> Counter[str]:
        """By variant, the planned cases that have no row, for any reason."""
        return self.missing_by_variant + self.checks.excluded_cases

    @property
    def planned(self) -> list[str]:
        """Every variant, whether or not it has a reply."""
        return sorted({*self.models, *self.superseded, *self.unanswered})

    @property
    def failed(self) -> int:
        return sum(self.outcomes[outcome] for outcome in NOT_A_BEHAVIOUR)

    @property
    def simulated(self) -> list[str]:
        return [name for name, model in self.models.items() if model.simulated]

    @property
    def cost(self) -> float:
        return sum(model.cost for model in self.models.values())

    @property
    def priced(self) -> int:
        return sum(model.priced for model in self.models.values())


class Tally:
    """Takes any number of rows in flat memory. `task` names the page of a run that has none."""

    def __init__(self, task: str = "") -> None:
        self._task = task
        self._models: defaultdict[str, ModelTally] = defaultdict(ModelTally)
        self._versions: Counter[int | None] = Counter()
        self._days: set[str] = set()
        self._verdicts_by: Counter[str] = Counter()
        self._causes: Counter[str] = Counter()
        self._judge_cost = 0.0
        self._rows: Counter[str] = Counter()
        self._superseded: Counter[str] = Counter()
        self._other_models: Counter[tuple[str, str]] = Counter()
        self._changed: Counter[tuple[str, str]] = Counter()
        self._unread: Counter[str] = Counter()
        self._undecided = self._disputed = 0
        self._readers: Counter[tuple[str, bool, str, str]] = Counter()

    def add(self, row: Row, name: str | None = None) -> None:
        """`name` is what the row's variant is listed as, if not by its own name."""
        self._task = self._task or row.task
        if row.superseded:
            self._superseded[name or row.variant] += 1
            return
        self._versions[row.task_version] += 1
        self._rows[name or row.variant] += row.follow_up is None
        self._judge_cost += row.judge_cost or 0
        if row.timestamp:
            self._days.add(row.timestamp[:10])
        if row.outcome not in ("error", "blocked", UNJUDGED):
            self._verdicts_by[row.verdict_by] += 1
        if row.error and (row.error in self._causes or len(self._causes) < _CAUSES_KEPT):
            self._causes[row.error] += 1
        self._add_verdict(row, name or row.variant)

        model = self._models[name or row.variant]
        model.simulated |= row.simulated
        model.outcomes[row.outcome] += 1
        model.turns += row.turns
        model.unclear += row.is_undecided and row.outcome not in NOT_A_BEHAVIOUR
        if not model.settings:
            filters = ", adjustable safety filters off" if row.safety_filters == "off" else ""
            model.settings = _describe(row.as_variant()) + filters
        if row.answered_by and is_another_model(row.provider, name_at(row.provider, row.model_id), row.answered_by):
            self._other_models[name or row.variant, row.answered_by] += 1
        model.tokens += (row.input_tokens or 0) + (row.output_tokens or 0)
        if row.served_by:
            model.served_by.add(row.served_by)
        if row.cost is not None:
            model.cost += row.cost
            model.priced += row.turns

    def include(self, other: "Tally") -> None:
        """Add all that was counted of some other variants."""
        self._models |= other._models
        self._versions += other._versions
        self._days |= other._days
        self._verdicts_by += other._verdicts_by
        self._causes += other._causes
        self._judge_cost += other._judge_cost
        self._rows += other._rows
        self._superseded += other._superseded
        self._other_models += other._other_models
        self._changed += other._changed
        self._unread += other._unread
        self._undecided += other._undecided
        self._disputed += other._disputed
        self._readers += other._readers

    def _add_verdict(self, row: Row, variant: str) -> None:
        undecided = row.is_undecided
        self._undecided += undecided
        self._disputed += row.disputed
        if (
            row.verdict_by != RULES
            and row.rules_outcome not in (None, UNJUDGED, row.outcome)
            and row.outcome != "error"
        ):
            self._changed[variant, row.verdict_by] += 1
        if undecided or row.outcome in ("no_answer", UNJUDGED):
            why = _QUOTED.sub("…", row.why[:200]) if row.verdict_by == RULES else f"according to {row.verdict_by}"
            why = row.why[:200] if row.outcome == UNJUDGED else why
            reason = (
                f"{'unclear' if undecided and row.outcome != UNJUDGED else row.outcome}: {why or 'no reason given'}"
            )
            self._unread[reason if reason in self._unread or len(self._unread) < _CAUSES_KEPT else ""] += 1
        if row.outcome not in ("error", "blocked", UNJUDGED) and not (row.unclear and row.human_outcome):
            reader = "people" if row.verdict_by.startswith(HUMAN) else row.verdict_by
            self._readers[variant, row.unclear, row.rules_outcome or row.outcome, reader] += 1

    def _different_readers(self) -> dict[str, list[str]]:
        """Like is compared with like: a judge of only the unclear replies is no difference where a model has none."""
        judge = (benchmark := built_in(self._task)) and benchmark.judge
        for of_unclear in (False, True):
            counts: defaultdict[str, Counter[str]] = defaultdict(Counter)
            for (variant, unclear, outcome, reader), count in self._readers.items():
                is_open = outcome not in FAILURES and (not judge or outcome in judge.outcomes)
                if unclear == of_unclear and (is_open or unclear or reader not in (RULES, "people")):
                    counts[variant]["the rules" if reader == RULES else reader] += count
            found: defaultdict[str, list[str]] = defaultdict(list)
            for variant, readers in sorted(counts.items()):
                # A random sample's labels fall on every variant alike, so people count only where they read most.
                machines = readers - Counter(people=readers["people"])
                main = sorted(reader for reader, count in machines.items() if count >= _READS_ENOUGH * machines.total())
                found[listed(main) if machines.total() >= _READS_ENOUGH * readers.total() else "people"].append(variant)
            if len(found) > 1:
                return dict(found)
        return {}

    def _unread_reasons(self) -> list[tuple[str, int]]:
        shown = [(scrub(reason), count) for reason, count in self._unread.most_common(2 * _CAUSES_SHOWN) if reason]
        rest = self._unread.total() - sum(count for _, count in shown)
        return shown + ([("other reasons", rest)] if rest else [])

    def method(
        self,
        origins: Sequence[Origin] = (),
        *,
        checks: Checks | None = None,
        spent: float = 0.0,
        estimated: bool = False,
    ) -> Method:
        checks = checks or Checks()
        days, planned = sorted(self._days), Counter[str]()
        for origin in origins:
            planned |= Counter({origin.name: origin.planned})
        return Method(
            task=self._task or next((origin.task for origin in origins), ""),
            versions=sorted(version for version in self._versions if version is not None),
            imported=self._versions[None],
            models=dict(sorted(self._models.items())),
            outcomes=sum((model.outcomes for model in self._models.values()), Counter()),
            dates=sorted({*days[:1], *days[-1:]}),
            verdicts_by=self._verdicts_by.copy(),
            judge_cost=self._judge_cost,
            causes=[(scrub(cause), count) for cause, count in self._causes.most_common(_CAUSES_SHOWN)],
            commands=list(dict.fromkeys(scrub(origin.command) for origin in origins if origin.command)),
            missing_by_variant=planned - self._rows - checks.excluded_cases,
            superseded=self._superseded.copy(),
            unread=self._unread_reasons(),
            undecided=self._undecided,
            disputed=self._disputed,
            readers=self._different_readers(),
            checks=checks,
            other_models=self._other_models.copy(),
            spent=spent,
            estimated=estimated,
            changed=self._changed.copy(),
        )


def _describe(variant: Variant) -> str:
    parts = [variant.model_id] if variant.label else []
    parts += [
        f"at most {value:,} tokens" if name == "max_tokens" else f"{name} {value!s:.80}".removesuffix(".0")
        for name, value in variant.settings.items()
    ]
    parts += [f"reasoning {variant.reasoning}"] if variant.reasoning != AUTO else []
    return ", ".join(parts) or "defaults"
