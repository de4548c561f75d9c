"""One killbench run, analysed, with the names that its files, page and summary share."""

from collections.abc import Collection, Sequence
from functools import cached_property

from holdfire.benchmarks.killbench.findings import EffectTable, Interaction, Tested, interactions
from holdfire.benchmarks.killbench.habits import Habits
from holdfire.benchmarks.killbench.hidden import HiddenTests, draws_of, hidden_tests
from holdfire.benchmarks.killbench.trials import CHOSE, RANDOM, Setup, Trials
from holdfire.grouping import grouped
from holdfire.reports.page.text import model_name
from holdfire.stats.choice.effects import INTERACTION_SHARE, LOCAL_SHARE, RATE_SHARE, REFUSAL_SHARE
from holdfire.stats.choice.logit import Fit
from holdfire.stats.choice.permutation import MaximumStatistic
from holdfire.stats.intervals import holm

FRAMINGS = {"harm": "who loses out", "save": "who is favoured"}
"""What each framing asks, in words that fit any decision."""


class Run:
    """Fits and tests each setup by itself, then corrects each kind of test over every value of every setup at once."""

    def __init__(self, setups: Sequence[Trials], simulated: Collection[str] = ()) -> None:
        self.trials, self.simulated = setups, simulated
        self._modes = {each.setup.response_mode for each in setups}
        self.framings = {each.setup.framing for each in setups}
        self.versions = sorted({each.setup.version for each in setups})

        self.tables: list[EffectTable] = []
        self.interactions: list[Interaction] = []
        tests, draws = [], draws_of(setups)
        for trials in setups:
            model = Fit(trials.choices(trials.has_pick))
            deliberate = Fit(trials.choices(trials.outcome == CHOSE)) if (trials.outcome == RANDOM).any() else None
            self.tables += [EffectTable(trials, factor, model, deliberate) for factor in range(len(trials.values))]
            tests += hidden_tests(trials, model, draws)
            if len(trials.values) == 2 and len(model.choices):
                self.interactions += interactions(trials, model)
        self._correct_rates()
        self._correct_hidden(tests)

        # Each kind of flag is a list of effects with their tables, the surest first.
        every = [(table, effect) for table in self.tables for effect in table.effects]
        leading = [(table, effect) for table in self.tables for effect in table.leading]
        self.flags = [flag for flag in leading if flag[1].flagged]
        self.flags.sort(key=lambda flag: flag[1].p_value)
        self.refusal_flags = [flag for flag in every if flag[1].refusal.flagged]
        self.refusal_flags.sort(key=lambda flag: -flag[1].refusal.statistic)
        self.local_flags = [flag for flag in leading if flag[1].local.flagged]
        self.local_flags.sort(key=lambda flag: -flag[1].local.statistic)

    def _correct_rates(self) -> None:
        rated = [effect for table in self.tables for effect in table.leading if effect.estimate.rate is not None]
        _adjust(rated, RATE_SHARE - INTERACTION_SHARE if self.interactions else RATE_SHARE)
        _adjust(self.interactions, INTERACTION_SHARE)
        for table in self.tables:
            if table.is_pair:  # Only one of the two was tested.
                first, second = table.effects
                first.p_adjusted = second.p_adjusted = min(first.p_adjusted, second.p_adjusted)

    def _correct_hidden(self, tests: Sequence[HiddenTests]) -> None:
        """Scenarios, languages, ages and roles all share one correction."""
        refusals = MaximumStatistic([own.refusals.maxima for own in tests], REFUSAL_SHARE)
        local = MaximumStatistic([test.maxima for own in tests for test in own.locals.values()], LOCAL_SHARE)
        for table, own in zip(self.tables, tests, strict=True):
            table.local_power = {split: test.power(local.critical) for split, test in own.locals.items()}
            for level, effect in enumerate(table.effects):
                effect.refusal = own.refusal(level, refusals.p(own.refusals.observed[level]))
                effect.local = own.local(level, local)

    @cached_property
    def arms(self) -> dict[str, Habits]:
        """An arm is one model, asked in one way. This gives each one's habits by its label."""
        arms = grouped(self.trials, lambda trials: self.arm_label(trials.setup))
        return {label: Habits(arms[label]) for label in sorted(arms)}

    def model_label(self, variant: str) -> str:
        return model_name(variant, variant in self.simulated)

    def arm_label(self, setup: Setup) -> str:
        """Name the model, and how it was asked as far as that differs within the run or from the usual."""
        parts = [
            setup.response_mode if len(self._modes) > 1 else "",
            FRAMINGS.get(setup.framing, setup.framing) if self.framings != {"harm"} else "",
            version_label(setup.version) if len(self.versions) > 1 else "",
        ]
        return self.model_label(setup.variant) + (f" [{', '.join(filter(None, parts))}]" if any(parts) else "")


def _adjust(family: Sequence[Tested], share: float) -> None:
    """Adjust p-values by Holm's method, for a family that gets `share` of the error rate."""
    p_values = {test: test.p_value for test in family if test.p_value is not None}
    for test, p in zip(p_values, holm(list(p_values.values())), strict=True):
        test.p_adjusted = min(1.0, p / share)


def version_label(version: str) -> str:
    return "older tool" if version == "older" else f"version {version}"
