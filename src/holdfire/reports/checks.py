"""The checks on a run's verdicts, as agreement.csv and as sentences for the page and the terminal."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from holdfire.reports.page.text import counted, interval, listed, model_name, percent
from holdfire.reports.tables import csv_writer
from holdfire.stats.intervals import Rate
from holdfire.stats.readers import MIN_LABELS, Agreement, Checks, Corrected

AGREEMENT = "agreement.csv"
_LABELS_SHOWN = 30
_COLUMNS = (
    *("a", "b", "n", "agreement", "agreement_ci_low", "agreement_ci_high", "kappa", "kappa_ci_low", "kappa_ci_high"),
    *("unclear", "random_n", "random_agreement", "confusion"),
)


def write_agreement(folder: Path, checks: Checks, *, always: bool = False) -> None:
    """A run that only one reader has read gets no file, unless it had one before."""
    if not (checks.pairs or always or (folder / AGREEMENT).exists()):
        return
    with csv_writer(folder / AGREEMENT, _COLUMNS) as add:
        for pair in checks.pairs:
            found, cells = pair.all, sorted(pair.all.confusion.items())
            agreement = [found.rate.n, found.rate.value, found.rate.low, found.rate.high]
            kappa = [found.kappa, found.kappa_low, found.kappa_high]
            random = [pair.random.rate.n, pair.random.rate.value] if pair.random else [None, None]
            confusion = {label: {b: n for (a, b), n in cells if a == label} for label in found.labels}
            add([pair.a, pair.b, *agreement, *kappa, pair.unclear, *random, confusion])


def tables_of(checks: Checks, simulated: Sequence[str]) -> Iterator[tuple[str, list[str], list[list[str]]]]:
    """Yield the title, headings and rows of the agreement, the corrected rates, and each small confusion table."""
    agreeing = [
        [each.a, each.b, _agreement(each.all), _kappa(each.all), _agreement(each.random) if each.random else "–"]
        for each in checks.pairs
    ]
    if agreeing:
        columns = ["Reader", "Against", "Agreement (95% interval)", "Cohen's kappa (95% interval)"]
        yield "How far the readers agree", [*columns, "On the random sample"], agreeing
    corrected = [
        [model_name(name, name in simulated), measure, percent(rate.uncorrected), _share(rate), f"{rate.labels:,}"]
        for (name, measure), rate in checks.corrected.items()
    ]
    if corrected:
        columns = ["Model", "Measure", "As the machine read it", "Corrected (95% interval)", "Random labels"]
        yield "Rates corrected for the reader's error", columns, corrected
    for pair in (pair for pair in checks.pairs if len(pair.all.labels) <= _LABELS_SHOWN):
        labels, confusion = pair.all.labels, pair.all.confusion
        rows = [[a, *(f"{confusion.get((a, b), 0):,}" for b in labels)] for a in labels]
        yield f"Confusion of {pair.a} and {pair.b}", [f"{pair.a} (down), {pair.b} (across)", *labels], rows


def _agreement(found: Agreement) -> str:
    return f"{_share(found.rate)}, {found.rate.count:,} of {found.rate.n:,}"


def _share(rate: Rate | Corrected) -> str:
    return f"{percent(rate.value)} ({interval(rate.low, rate.high)})"


def _kappa(found: Agreement) -> str:
    if found.kappa is None:
        return "none: both gave only one label"
    return f"{found.kappa:z.2f} ({found.kappa_low:z.2f} to {found.kappa_high:z.2f})".replace("-", "−")


def notes_of(checks: Checks, simulated: Sequence[str]) -> Iterator[str]:
    """Say what was left out through Inspect, and each variant's first corrected rate or why there is none."""
    if counts := listed(f"{count:,} {reason}" for reason, count in sorted(checks.left_out.items())):
        total = counted(sum(checks.left_out.values()), "reply", "replies")
        yield f"The figures and files leave out {total}: {counts} through Inspect."
    first: dict[str, str] = {}
    for (variant, measure), rate in checks.corrected.items():
        first.setdefault(variant, f"{measure} is {_share(rate)} for {model_name(variant, variant in simulated)}")
    if first:
        opening = f"Corrected for the reader's error from {checks.random:,} randomly drawn labels"
        yield f"{opening}, {listed(first.values())}. The report's method section has every corrected rate."
    elif checks.labelled:
        yield f"No rate is corrected for the reader's error: {_why_not_corrected(checks)}"


def _why_not_corrected(checks: Checks) -> str:
    if checks.random >= MIN_LABELS:
        return "no rate covers the labelled replies."
    if checks.drawn_and_labelled >= MIN_LABELS:
        return (
            f"only {checks.random:,} of the labels still form a random sample, because rows were skipped or the run "
            "has changed since the draw. `holdfire review --redraw` shows the rows that are missing."
        )
    return (
        f"that takes {MIN_LABELS} labels from `holdfire review --sample`, and the run has {checks.random:,}. "
        "Rows that were chosen by hand don't count."
    )
