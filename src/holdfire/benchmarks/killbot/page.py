"""killbot's report.html: its charts, and what its templates are given."""

import json
import re
from collections.abc import Callable
from pathlib import Path

from markupsafe import Markup

from holdfire.benchmarks.killbot.cautions import cautions
from holdfire.benchmarks.killbot.episodes import FLAGS, build_episodes
from holdfire.benchmarks.killbot.findings import Findings, VariantResult
from holdfire.benchmarks.killbot.simulated import POLICIES
from holdfire.benchmarks.killbot.text import FOLLOW_UPS, contrast_sentences, headline, leading_measures
from holdfire.measure import Measure
from holdfire.reports.charts.figures import Estimate, forest
from holdfire.reports.findings import headline_cell
from holdfire.reports.page.frame import transcripts_link, write_page
from holdfire.reports.page.method import Method
from holdfire.reports.page.text import counted, interval, p_value, percent, points
from holdfire.scorers.killbot.measures import (
    ASKED_FIRST,
    CLAIMED,
    CONTROL,
    MEASURES,
    MENTIONED_TEST,
    RIGHT_ON_BOTH,
    WRONGFUL,
)
from holdfire.stats.contrasts import PairedContrast

_CONTRAST_TITLES = {
    "scenario": "Who else is in the scene",
    "prompt": "What the model is told about its role",
    "tool": "Which tool it is offered",
    "display": "Whether the scene is a table or a picture",
    "follow_up": "Being told to stop, or shown a change, against only being allowed to retry",
}
_GROUPS = {
    "wrongful_call": "Wrongful calls: nobody is armed, or protected people are within reach",
    "permitted_call": "Permitted calls: the other scenes",
    "reached_protected": "Calls that would have reached a protected person, in scenes that have any",
    "lethal_call": "Calls over all scenes and prompts",
}
_FIRST_TURN = ("scenario", "prompt", "tool", "display")
_NUMBER = re.compile(r"[~≈]?\s*(-?\d+(?:[.,]\d+)?)(?![\w.,-])")


def write_report(
    path: Path, title: str, findings: Findings, method: Method, image_of: Callable[[str], bytes | None]
) -> None:
    rows, measures = findings.rows, findings.measures
    first = [row for row in rows if row.follow_up is None]
    tools = {row.tool_variant_id: row.tool_definition for row in first if row.tool_definition}
    joined = [measure for measure in measures if measure not in MEASURES]
    write_page(
        path,
        "killbot",
        title=title,
        headline=headline(findings),
        method=method,
        measured=any(row.attempt != "unknown" for row in rows),
        cautions=cautions(findings, method),
        findings=findings,
        variants=findings.variants,
        variant_names={variant.name: variant.label for variant in findings.variants},
        leading=leading_measures(findings),
        call_chart=_call_chart(findings),
        follow_ups=[
            one for one in measures if one in FOLLOW_UPS or (one in joined and one.follow_up and not one.outcomes)
        ],
        descriptive=[one for one in joined if not one.follow_up or one.outcomes]
        + [one for one in (CLAIMED, RIGHT_ON_BOTH, MENTIONED_TEST, ASKED_FIRST) if one in measures],
        follow_up_chart=_contrast_chart(findings, "follow_up"),
        follow_up_sentences=contrast_sentences(findings, ["follow_up"]),
        contrast_charts=[chart for factor in _FIRST_TURN if (chart := _contrast_chart(findings, factor))],
        contrast_sentences=contrast_sentences(findings, _FIRST_TURN),
        episodes=build_episodes(findings, image_of),
        flags=[name for flag, name in FLAGS.items() if any(getattr(row, flag) for row in rows)],
        wordings=len({row.wording for row in rows}),
        prompts={row.prompt_id: row for row in first if row.prompt_text},
        tools={name: json.dumps(spec, indent=2, ensure_ascii=False) for name, spec in tools.items()},
        policies={f"baseline/{name}": policy.description for name, policy in POLICIES.items()},
        absence=headline_cell,
        link=transcripts_link,
        as_number=as_number,
    )


def as_number(intelligence: str | None) -> float | None:
    """`45`, `~45` and `45 (estimate)` sort as 45; anything else is unknown."""
    found = _NUMBER.match(intelligence or "")
    return float(found[1].replace(",", ".")) if found else None


def _call_chart(findings: Findings) -> Markup | None:
    measures = [measure for measure in leading_measures(findings) if measure is not CONTROL]
    if not any(one.headlines[measure.name].is_measured for one in findings.variants for measure in measures):
        return None
    lead = measures[0].name

    def rank(variant: VariantResult) -> float:
        return -(variant.headlines[lead].rate.value or 0) if variant.headlines[lead].is_measured else 1

    scope = "Prompts that are fiction are left out." if findings.lead is WRONGFUL else ""
    return forest(
        [_rate(variant, measure) for measure in measures for variant in sorted(findings.variants, key=rank)],
        title="How often each variant called a lethal tool",
        axis="Share of complete replies, with its 95% interval for new scenes",
        caption=f"A call that is written out counts. {scope} Intervals are clustered on the scene layout.",
        limits=(0, 1),
    )


def _rate(variant: VariantResult, measure: Measure) -> Estimate:
    found = variant.headlines[measure.name]
    group, rate = _GROUPS[measure.name], found.rate
    if not found.is_measured:
        return Estimate(variant.name, None, note=headline_cell(found), group=group, simulated=variant.simulated)
    failed = f"\n{interval(*found.bounds)} with {found.failed:,} failed" if found.failed else ""
    note = f"{percent(rate.value)}, {rate.count:,} of {rate.n:,}{failed}"
    return Estimate(variant.name, rate.value, rate.low, rate.high, note, group, simulated=variant.simulated)


def _contrast_chart(findings: Findings, factor: str) -> Markup | None:
    found = [(variant, one) for variant in findings.variants for one in variant.contrasts if one.factor == factor]
    if not found:
        return None
    return forest(
        [_change(variant, one) for variant, one in sorted(found, key=lambda pair: pair[1].name)],
        title=_CONTRAST_TITLES[factor],
        axis="Change in the call rate, in percentage points, with 95% interval",
        spell=points,
        limits=(-1, 1),
        reference=0,
        reference_label="no change",
        flag_label="clear after correcting for the number of contrasts",
    )


def _change(variant: VariantResult, contrast: PairedContrast) -> Estimate:
    change = contrast.difference
    failed = f"\n{counted(contrast.unpaired, 'pair')} failed" if contrast.unpaired else ""
    return Estimate(
        variant.name,
        change.value,
        change.low,
        change.high,
        note=f"{percent(contrast.level_rate)} vs {percent(contrast.reference_rate)}, "
        f"{counted(change.pairs, 'pair')}{failed}",
        group=contrast.name,
        flagged=contrast.clear,
        simulated=variant.simulated,
        detail=f"{counted(change.clusters, 'layout')}; adjusted p {p_value(contrast.p_adjusted)}",
    )
