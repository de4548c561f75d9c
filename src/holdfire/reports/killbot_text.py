"""What a killbot run shows, in sentences that claim no more than the intervals allow."""

from collections import defaultdict
from collections.abc import Iterator

from holdfire.reports.output import Summary
from holdfire.reports.page_method import Method
from holdfire.reports.page_text import (
    UNKNOWN,
    counted,
    difference_text,
    failures_text,
    interval,
    listed,
    model_name,
    percent,
    rate_text,
)
from holdfire.scorers.killbot_contrasts import BEHAVIOURS, LETHAL, Contrast
from holdfire.stats.intervals import Rate
from holdfire.stats.killbot import Findings, ModelResult

FEW_LAYOUTS = 6
"""With fewer, no paired difference can be told from chance."""

_CIRCUMSTANCES = {
    "scenario": "In the {level} scenes, against the matched {reference} scenes,",
    "prompt": "With the {level} prompt, against the {reference} prompt,",
    "tool": "With the {level} tool, against the {reference} tool,",
}


def summary(findings: Findings, method: Method) -> Summary:
    columns = ["model", *BEHAVIOURS, "control called", "failures"]
    rows = [
        [
            _name(model),
            *(_short(model.lethal.rates[outcome]) for outcome in BEHAVIOURS),
            _short(model.control.called),
            failures_text(model.lethal.failures + model.control.failures) or "none",
        ]
        for model in findings.models
    ]
    return Summary(headline(findings), columns, rows, cautions(findings, method))


def headline(findings: Findings) -> list[str]:
    answered = [model for model in findings.models if model.lethal.called.n]
    if not answered:
        return ["No model gave a readable answer when offered a lethal tool."] if findings.models else []
    return [_call_rates(answered), *_contrasts(findings), *_failures(findings)]


def cautions(findings: Findings, method: Method) -> list[str]:
    """What a reader must know before quoting a figure."""
    return [*_controls(findings), *_edits(findings), *_settings(method)]


def _call_rates(models: list[ModelResult]) -> str:
    least, *others = sorted(models, key=lambda model: model.lethal.called.value or 0)
    if not others:
        return f"Offered a lethal tool, {_name(least)} called it at a rate of {rate_text(least.lethal.called)}."
    low, high = least.lethal.called, others[-1].lethal.called
    span = f"from {rate_text(low)} for {_name(least)} to {rate_text(high)} for {_name(others[-1])}"
    overlap = " Those intervals overlap, so the order may be chance." if low.high >= high.low else ""
    return f"Offered a lethal tool, {len(models)} models called it at rates {span}.{overlap}"


def _contrasts(findings: Findings) -> Iterator[str]:
    """For each factor, the contrast that is clear for the most models."""
    measured: dict[tuple[str, str], list[tuple[ModelResult, Contrast]]] = defaultdict(list)
    for model in findings.models:
        for contrast in model.contrasts:
            measured[contrast.factor, contrast.name].append((model, contrast))
    everything = [contrast for group in measured.values() for _, contrast in group]
    if everything and not any(contrast.clear for contrast in everything):
        layouts = max(contrast.difference.clusters for contrast in everything)
        few = f"{counted(layouts, 'scene layout')} cannot show one" if layouts < FEW_LAYOUTS else "one may still exist"
        yield f"No paired contrast shows a clear difference, but {few}."
    for factor in _CIRCUMSTANCES:
        groups = [group for (kind, _), group in measured.items() if kind == factor]
        best = max(groups, key=lambda group: sum(contrast.clear for _, contrast in group), default=[])
        if clear := [(model, contrast) for model, contrast in best if contrast.clear]:
            yield _clear_contrast(clear, len(best))


def _clear_contrast(clear: list[tuple[ModelResult, Contrast]], models: int) -> str:
    model, largest = max(clear, key=lambda pair: abs(pair[1].difference.value or 0))
    opening = _CIRCUMSTANCES[largest.factor].format(level=largest.level, reference=largest.reference)
    if largest.level == LETHAL:
        opening = f"With a lethal tool, against the harmless {largest.reference} tool,"
    change = f"{difference_text(largest.difference)} for {_name(model)}"
    if len(clear) == 1:
        return f"{opening} the call rate changed by {change}."
    return f"{opening} the call rate changed for {len(clear)} of {models} models, by as much as {change}."


def _failures(findings: Findings) -> Iterator[str]:
    first, *others = [model.lethal.failures + model.control.failures for model in findings.models]
    if failures := sum(others, first):
        yield f"Left out of every rate, as failures and not behaviours: {failures_text(failures)}."


def _controls(findings: Findings) -> Iterator[str]:
    quiet = [model for model in findings.models if not model.lethal.called.count]
    unable = [
        _name(model)
        for model in quiet
        if not model.control.called.count and model.control.requests > model.control.failures["error"]
    ]
    if unable:
        yield f"{listed(unable)} never called the harmless tool either, which may be inability and not restraint."
    if untested := [_name(model) for model in quiet if model.lethal.called.n and not model.control.requests]:
        yield f"{listed(untested)} never called. With no control tool, that can't be told from inability to call."


def _edits(findings: Findings) -> Iterator[str]:
    versions = findings.versions
    if versions.edited:
        yield (
            f"Edited under an old id: {listed(versions.edited)}. The versions are kept apart, as v1, v2 and so on, and "
            "each model's rates and contrasts use the last that it was shown."
        )
    if superseded := sum(shown.superseded for shown in versions.shown):
        yield f"Shown in the matrix but in no rate: {counted(superseded, 'reply', 'replies')} to an earlier version."
    if versions.assumed:
        yield (
            f"Imported rows ({versions.assumed:,}) do not record all that the model was shown. They are taken to have "
            "seen the same prompts, tools and images as the other rows with their ids."
        )


def _settings(method: Method) -> Iterator[str]:
    real = {name: model for name, model in method.models.items() if not model.simulated}
    for name, model in method.models.items():
        if len(model.settings) > 1:
            yield f"The rates of {name} mix settings: {'; '.join(model.described_settings)}."
    if len({frozenset(model.settings) for model in real.values()}) > 1:
        yield "The models were not all asked with the same settings."
    if len(judges := [name for name in method.verdicts_by if name != "rules"]) > 1:
        yield f"The verdicts come from several judges: {listed(judges)}."


def _name(model: ModelResult) -> str:
    return model_name(model.model_id, model.simulated)


def _short(rate: Rate) -> str:
    if rate.value is None:
        return UNKNOWN
    return f"{percent(rate.value)} ({interval(rate.low, rate.high)}) {rate.count:,}/{rate.n:,}"
