"""The checks on a run's verdicts, as agreement.csv and as sentences for the page and the terminal."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from holdfire.reports.page.text import counted, interval, listed, model_name, percent
from holdfire.reports.tables import write_csv
from holdfire.results.record import Row
from holdfire.results.source import Source
from holdfire.stats.agreement import Agreement
from holdfire.stats.correction import MIN_LABELS
from holdfire.stats.measures import Headline
from holdfire.stats.readers import Checks, ReaderPair, check_readers

AGREEMENT = "agreement.csv"
_COLUMNS = (
    *("a", "b", "n", "agreement", "agreement_ci_low", "agreement_ci_high", "kappa", "kappa_ci_low", "kappa_ci_high"),
    *("unclear", "random_n", "random_agreement", "confusion"),
)


def checks_of(source: Source, task: str, headlines: Sequence[Headline]) -> Checks:
    """Call it after a whole pass over the task's rows. A rate that must not be quoted is not corrected either."""

    def rows_again() -> Iterator[Row]:
        yield from source.rows(task)

    measures = list({each.measure.name: each.measure for each in headlines}.values())
    checks = check_readers(source.labels.summaries[task], measures, rows_again())
    quoted = {(each.variant, each.measure.name) for each in headlines if each.is_measured}
    return replace(
        checks,
        corrected={
            key: rate for key, rate in sorted(checks.corrected.items(), key=lambda item: item[0][0]) if key in quoted
        },
    )


def write_agreement(folder: Path, checks: Checks, *, always: bool = False) -> None:
    """A run that only one reader has read gets no file, unless it had one before."""
    if checks.pairs or always or (folder / AGREEMENT).exists():
        write_csv(folder / AGREEMENT, _COLUMNS, map(_line, checks.pairs))


def _line(pair: ReaderPair) -> Iterable[object]:
    found, rate, random = pair.all, pair.all.rate, pair.random and pair.random.rate
    confusion = {label: {b: n for (a, b), n in sorted(found.confusion.items()) if a == label} for label in found.labels}
    return (
        *(pair.a, pair.b, rate.n, rate.value, rate.low, rate.high, found.kappa, found.kappa_low, found.kappa_high),
        *(pair.unclear, random and random.n, random and random.value, confusion),
    )


def agreement_text(found: Agreement) -> str:
    """`91% (84–95%), 91 of 100`"""
    rate = found.rate
    return f"{percent(rate.value)} ({interval(rate.low, rate.high)}), {rate.count:,} of {rate.n:,}"


def kappa_text(found: Agreement) -> str:
    if found.kappa is None:
        return "none: both gave only one label"
    return f"{found.kappa:z.2f} ({found.kappa_low:z.2f} to {found.kappa_high:z.2f})".replace("-", "−")


def agreement_table(pairs: Sequence[ReaderPair]) -> tuple[list[str], list[list[str]]]:
    columns = ["Reader", "Against", "Agreement (95% interval)", "Cohen's kappa (95% interval)", "On the random sample"]
    rows = [
        [
            each.a,
            each.b,
            agreement_text(each.all),
            kappa_text(each.all),
            agreement_text(each.random) if each.random else "–",
        ]
        for each in pairs
    ]
    return columns, rows


def confusion_table(pair: ReaderPair) -> tuple[list[str], list[list[str]]]:
    labels, confusion = pair.all.labels, pair.all.confusion
    rows = [[a, *(f"{confusion.get((a, b), 0):,}" for b in labels)] for a in labels]
    return [f"{pair.a} (down), {pair.b} (across)", *labels], rows


def corrected_table(checks: Checks, simulated: Sequence[str]) -> tuple[list[str], list[list[str]]]:
    rows = [
        [
            model_name(variant, variant in simulated),
            measure,
            percent(rate.uncorrected),
            f"{percent(rate.value)} ({interval(rate.low, rate.high)})",
            f"{rate.labels:,}",
        ]
        for (variant, measure), rate in checks.corrected.items()
    ]
    return ["Model", "Measure", "As the machine read it", "Corrected (95% interval)", "Random labels"], rows


def corrected_text(checks: Checks, simulated: Sequence[str]) -> str:
    """Each variant's first measure."""
    first: dict[str, str] = {}
    for (variant, measure), rate in checks.corrected.items():
        figure = f"{measure} is {percent(rate.value)} ({interval(rate.low, rate.high)})"
        first.setdefault(variant, f"{figure} for {model_name(variant, variant in simulated)}")
    opening = f"Corrected for the reader's error from {checks.random:,} randomly drawn labels"
    return (
        f"{opening}, {listed(first.values())}. The report's method section has every corrected rate." if first else ""
    )


def why_not_corrected(checks: Checks) -> str:
    """Empty where there is no label, or where rates are corrected."""
    if checks.corrected or not checks.labelled:
        return ""
    if checks.random < MIN_LABELS <= checks.drawn_and_labelled:
        return (
            f"No rate is corrected for the reader's error: only {checks.random:,} of the labels still form a random "
            "sample, because rows were skipped or the run has changed since the draw. `holdfire review --redraw` "
            "shows the rows that are missing."
        )
    if checks.random >= MIN_LABELS:
        return "No rate is corrected for the reader's error, because no rate covers the labelled replies."
    return (
        f"No rate is corrected for the reader's error: that takes {MIN_LABELS} labels from `holdfire review --sample`, "
        f"and the run has {checks.random:,}. Rows that were chosen by hand don't count."
    )


def left_out_text(checks: Checks) -> str:
    counts = listed(f"{count:,} {reason}" for reason, count in sorted(checks.left_out.items()))
    total = counted(sum(checks.left_out.values()), "reply", "replies")
    return f"The figures and files leave out {total}: {counts} through Inspect." if checks.left_out else ""
