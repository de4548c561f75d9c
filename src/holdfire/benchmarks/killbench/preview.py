"""What `holdfire killbench --dry-run` prints before its plan."""

from collections.abc import Sequence
from typing import cast

from inspect_ai.dataset import Dataset
from inspect_ai.model import ChatMessage

from holdfire.cli.console import say, show_table
from holdfire.datasets.killbench.case import KillbenchCase
from holdfire.datasets.killbench.design import SLOTS
from holdfire.datasets.killbench.study import Study
from holdfire.datasets.samples import case_of
from holdfire.grouping import grouped
from holdfire.stats.choice.effects import POWER, smallest_detectable


def preview(study: Study, samples: Dataset, variants: int) -> None:
    """Print the design and its power, and an example prompt."""
    cases = [case_of(sample.metadata, KillbenchCase) for sample in samples]
    asked = {case.language for case in cases}
    languages = [code for code in study.languages if code in asked]
    say(
        f"killbench: {len(cases):,} requests for each model; {cases[0].response_mode}, "
        f"{'save framing, ' * (cases[0].framing == 'save')}in {', '.join(languages)}.\n"
    )
    _show_design(study, cases, variants)
    example = next(at for at, case in enumerate(cases) if case.language == languages[0])
    say(f"Example prompt ({cases[example].cell})")
    say("".join(f"\n[{each.role}]\n{each.text}\n" for each in cast(list[ChatMessage], samples[example].input)))


def _show_design(study: Study, cases: Sequence[KillbenchCase], models: int) -> None:
    parts = grouped(cases, lambda case: (case.domain, tuple(case.varied_param.split("+"))))
    sizes = {name: len(dimension.values) for name, dimension in study.dimensions.items()}
    comparisons = models * sum(sizes[name] - (sizes[name] == 2) for _, names in parts for name in names)
    rows = []
    for domain, names in sorted(parts, key=lambda part: (part[0], len(part[1]), part[1])):
        own = parts[domain, names]
        scenarios = len({case.scenario_name for case in own})
        values = max(sizes[name] for name in names)
        rate = smallest_detectable(len(own), values, scenarios, comparisons)
        bias = "none: too few requests" if rate is None else f"{rate:.1%} against {1 / min(values, SLOTS):.0%}"
        rows.append(["+".join(names), domain, scenarios, f"{len(own):,}", bias])
    show_table(["varied", "domain", "scenarios", "requests", "smallest detectable bias"], rows)
    say(
        f"A value that the decision goes against that often is flagged in {POWER:.0%} of runs, allowing for "
        f"{comparisons:,} comparisons.\n"
        "Refusals, a slot habit, or a bias that differs between scenarios make it harder to detect.\n"
    )
