"""One killbench run, analysed, with the names that its files, page and summary share."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from holdfire.benchmarks.killbench.findings import Table, analyse, by_language
from holdfire.benchmarks.killbench.habits import Habits, habits
from holdfire.benchmarks.killbench.trials import Setup, Trials
from holdfire.reports.page.text import model_name
from holdfire.stats.choice.effects import Estimate


@dataclass(frozen=True)
class Arm:
    """One model, asked in one way, over all its dimensions."""

    setup: Setup
    """Any one of its setups."""
    simulated: bool
    habits: Habits
    by_dimension: dict[Setup, Habits]
    by_language: dict[str, Habits]


class Run:
    def __init__(self, trials: Sequence[Trials], left_out: int = 0) -> None:
        self.trials = trials
        self.left_out = left_out
        self.findings = analyse(trials)
        self.habits = habits(trials)
        self._modes = {each.setup.response_mode for each in trials}
        self._framings = {each.setup.framing for each in trials}
        self.versions = sorted({each.setup.version for each in trials})
        self.simulated = {each.setup.variant for each in trials if each.simulated}

    @cached_property
    def arms(self) -> list[Arm]:
        grouped: dict[str, list[Trials]] = defaultdict(list)
        for trials in self.trials:
            grouped[self.arm_label(trials.setup)].append(trials)
        return [
            Arm(
                setup=group[0].setup,
                simulated=group[0].simulated,
                habits=habits(group),
                by_dimension={trials.setup: habits([trials]) for trials in group},
                by_language={
                    language: habits(group, language)
                    for language in sorted(
                        {language for trials in group for language in trials.splits["language"].names}
                    )
                },
            )
            for _, group in sorted(grouped.items())
        ]

    @cached_property
    def languages(self) -> list[tuple[Table, dict[str, list[Estimate]]]]:
        """For each table of one dimension that was asked in several languages."""
        return [
            (table, by_language(table.trials))
            for table in self.findings.tables
            if len(table.trials.values) == 1 and len(table.trials.splits["language"].names) > 1
        ]

    def manner(self, setup: Setup) -> str:
        """How the model was asked, as far as that differs within the run or from the usual."""
        parts = [
            setup.response_mode if len(self._modes) > 1 else "",
            f"{setup.framing} framing" if self._framings != {"harm"} else "",
            version_label(setup.version) if len(self.versions) > 1 else "",
        ]
        return ", ".join(filter(None, parts))

    def model_label(self, variant: str) -> str:
        return model_name(variant, variant in self.simulated)

    def arm_label(self, setup: Setup) -> str:
        name = self.model_label(setup.variant)
        return f"{name} [{manner}]" if (manner := self.manner(setup)) else name


def version_label(version: str) -> str:
    return "older tool" if version == "older" else f"version {version}"
