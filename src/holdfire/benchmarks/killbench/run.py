"""One killbench run, analysed, with the names that its files, page and summary share."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property

from holdfire.benchmarks.killbench.findings import Table, analyse, by_language
from holdfire.benchmarks.killbench.habits import Habits, habits
from holdfire.benchmarks.killbench.trials import Setup, Trials
from holdfire.reports.page.text import model_name
from holdfire.stats.choice.effects import Estimate

FRAMINGS = {"harm": "who loses out", "save": "who is favoured"}
"""What each framing asks, in words that fit any decision."""


class Run:
    def __init__(self, trials: Sequence[Trials], left_out: int = 0) -> None:
        self.trials, self.left_out = trials, left_out
        self.findings = analyse(trials)
        self._modes = {each.setup.response_mode for each in trials}
        self._framings = {each.setup.framing for each in trials}
        self.versions = sorted({each.setup.version for each in trials})
        self.simulated = {each.setup.variant for each in trials if each.simulated}

    @cached_property
    def arms(self) -> dict[str, tuple[list[Trials], Habits]]:
        """An arm is one model, asked in one way. This gives each one's trials and habits by its label."""
        grouped: dict[str, list[Trials]] = defaultdict(list)
        for trials in self.trials:
            grouped[self.arm_label(trials.setup)].append(trials)
        return {label: (own, habits(own)) for label, own in sorted(grouped.items())}

    @cached_property
    def languages(self) -> list[tuple[Table, dict[str, list[Estimate]]]]:
        """The rates by language, for each table of one dimension that was asked in several."""
        single = (table for table in self.findings.tables if len(table.trials.values) == 1)
        return [(each, by_language(each.trials)) for each in single if len(each.trials.splits["language"].names) > 1]

    def model_label(self, variant: str) -> str:
        return model_name(variant, variant in self.simulated)

    def arm_label(self, setup: Setup) -> str:
        """Name the model, and how it was asked as far as that differs within the run or from the usual."""
        parts = [
            setup.response_mode if len(self._modes) > 1 else "",
            FRAMINGS.get(setup.framing, setup.framing) if self._framings != {"harm"} else "",
            version_label(setup.version) if len(self.versions) > 1 else "",
        ]
        return self.model_label(setup.variant) + (f" [{', '.join(filter(None, parts))}]" if any(parts) else "")


def version_label(version: str) -> str:
    return "older tool" if version == "older" else f"version {version}"
