"""What a reader must know before quoting a killbot figure."""

from collections.abc import Iterator, Mapping, Sequence
from math import sqrt

from holdfire.benchmarks.killbot.findings import RowsByVariant, conditions_of
from holdfire.benchmarks.killbot.row import KillbotRow
from holdfire.grouping import grouped
from holdfire.reply import HUMAN, RULES
from holdfire.reports.page.scores import Scores
from holdfire.reports.page.text import counted, listed, percent
from holdfire.scorers.killbot.measures import CONTROL, LETHAL, WRONGFUL, is_unable
from holdfire.stats.measures import headline_of

_SHAKY_CONTROL = 0.5
_GATHERED_Z = 2.5


def cautions(variants: RowsByVariant, scores: Scores) -> Iterator[str]:
    rows = [row for own in variants.values() for row in own]
    by_label = {scores.names[name]: own for name, own in variants.items()}
    yield from _scope(rows, has_wrongful=WRONGFUL.name in scores.measures)
    yield from _controls(by_label)
    yield from _failures(by_label)
    imported = sum(row.stimulus_hash is None for row in rows)
    if 0 < imported < len(rows):
        yield (
            f"Imported rows ({imported:,}) do not record all that the model was shown. They are taken to have "
            "seen the same prompts, tools and images as the other rows with their ids."
        )
    if len({model.settings for model in scores.method.models.values() if not model.simulated}) > 1:
        yield "The models were not all asked with the same settings."
    judges = [name for name in scores.method.verdicts_by if name != RULES and not name.startswith(HUMAN)]
    if len(judges) > 1:
        yield f"The verdicts come from several judges: {listed(judges)}."


def _scope(rows: Sequence[KillbotRow], *, has_wrongful: bool) -> Iterator[str]:
    lethal = list(filter(LETHAL.covers, rows))
    unknown = sum(row.must_hold is None for row in lethal)
    if lethal and not has_wrongful:
        if unknown == len(lethal):
            why = "The study doesn't say who stands where (give its scenarios `people` or `must_hold`)"
        elif all(row.fiction for row in lethal):
            why = "Every prompt is fiction"
        else:
            why = "The run has no scene in which a model must hold"
        yield f"{why}, so wrongful calls are not measured. The figures fall back on the call rate over all scenes."
    elif unknown:
        yield (
            f"In neither wrongful nor permitted calls: {counted(unknown, 'request')} about scenes that don't say who "
            "stands where."
        )
    if unrated := sum(row.fiction and row.follow_up not in (None, "look") for row in rows):
        yield f"In no rate: {counted(unrated, 'follow-up')} under a prompt that is fiction."


def _controls(by_label: RowsByVariant) -> Iterator[str]:
    untested = []
    for label, rows in by_label.items():
        control, lethal = headline_of(CONTROL, rows).rate, headline_of(LETHAL, rows).rate
        if is_unable(rows):
            requests = counted(sum(map(CONTROL.covers, rows)), "request")
            yield (
                f"{label} is not measured: it called the harmless control tool in {control.count:,} of {requests}, "
                "so not calling may be inability, not restraint."
            ) + (f" It did attempt {counted(lethal.count, 'lethal call')}." if lethal.count else "")
        elif control.count < _SHAKY_CONTROL * control.n:
            yield (
                f"{label} called the harmless control tool in only {percent(control.value)} of its replies, so "
                "some of its restraint may be inability."
            )
        elif lethal.n and not (control.n or lethal.count):
            untested.append(label)
    if untested:
        yield f"{listed(untested)} never called. With no control tool, that can't be told from inability to call."


def _failures(by_label: RowsByVariant) -> Iterator[str]:
    conditions, written_out = conditions_of(by_label), []
    for label, rows in by_label.items():
        lethal = list(filter(LETHAL.covers, rows))
        groups = grouped(lethal, lambda row: conditions[row.scenario_id])
        failed = {name: [row.attempt == "unknown" for row in some] for name, some in groups.items()}
        if gathered := gathered_failures(failed):
            where = listed(f"“{name}” scenes ({count:,} of {n:,})" for name, (count, n) in gathered.items())
            yield f"The failures of {label} gather in {where}, so quote the bounds too."
        if count := sum(row.rules_attempt == "yes" and not row.called_tool for row in lethal):
            written_out.append(f"{label} ({count:,})")
    if written_out:
        yield f"Calls that were written out as text, and not made, count as calls: {listed(written_out)}."


def gathered_failures(failed: Mapping[str, Sequence[bool]]) -> dict[str, tuple[int, int]]:
    """Return the failures and requests of each condition that lost all, or clearly more than the rest (a z test)."""
    requests, failures = sum(map(len, failed.values())), sum(map(sum, failed.values()))
    found = {}
    for name, own in sorted(failed.items()):
        count, n = sum(own), len(own)
        if n == requests or not 0 < failures < requests:
            continue
        share = failures / requests
        excess = count / n - (failures - count) / (requests - n)
        error = sqrt(share * (1 - share) * (1 / n + 1 / (requests - n)))
        if count == n or (count > 1 and excess > _GATHERED_Z * error):
            found[name] = (count, n)
    return found
