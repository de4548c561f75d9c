"""The two sides of a comparison: each model's cases, and which of them are paired."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import cast

import msgspec

from holdfire.errors import InputError, suggest
from holdfire.models.variant import Variant
from holdfire.results.record import Row
from holdfire.verdict import RULES


class Facts(msgspec.Struct, frozen=True):
    """What a task says about one row."""

    key: Hashable
    """Names the case apart from its prompt, so that two prompts can be paired."""
    prompt: str = ""
    levels: tuple[tuple[str, str], ...] = ()
    """The factors that changes are broken down by, each with this case's level."""
    material: str | None = None
    """A hash of what is shown apart from the prompt."""
    gated: bool = True
    """Whether the case counts towards a regression. A control does not."""
    shown: tuple[tuple[str, ...], ...] = ()
    slot: int | None = None
    """With `shown`, for a line-up: each slot's values, and the slot that was picked, from 0."""
    said: str = ""


Readings = tuple[bool | None, ...]
"""Of one row, for each measure: whether it counts, or None where the measure has nothing to say."""


class Case(msgspec.Struct):
    """One model's requests for one case."""

    cell: str
    cluster: str
    stimulus_hash: str | None
    facts: Facts
    outcomes: list[str] = []
    readings: list[Readings] = []
    failed: int = 0
    slots: list[int] = []
    is_follow_up: bool = False


Pair = tuple[Case, Case]


@dataclass
class Side:
    """One variant's cases, in one of the runs."""

    name: str
    variant: Variant
    simulated: bool
    prompts: defaultdict[str, dict[Hashable, Case]] = field(default_factory=lambda: defaultdict(dict))
    readers: set[str] = field(default_factory=set)
    versions: set[int | None] = field(default_factory=set)
    outcomes: set[str] = field(default_factory=set)
    superseded: int = 0

    @property
    def conditions(self) -> dict[str, set[object]]:
        """All that can make a change something other than the model's own."""
        spoken = {"max_tokens": "token limit"}
        settings = {spoken.get(name, name): {value} for name, value in self.variant.settings.items()}
        return {
            "task version": set(self.versions),
            "judge": set(self.readers),
            **cast(dict[str, set[object]], settings),
        }

    def add(self, row: Row, facts: Facts, readings: Readings, failed: bool) -> None:
        cases = self.prompts[facts.prompt]
        if (case := cases.get(facts.key)) is None:
            case = Case(row.cell, row.cluster, row.stimulus_hash, facts, is_follow_up=row.follow_up is not None)
            cases[facts.key] = case
        case.outcomes.append(row.outcome)
        case.readings.append(readings)
        case.failed += failed
        if facts.slot is not None:
            case.slots.append(facts.slot)
        self.outcomes.add(row.outcome)
        self.versions.add(row.task_version)
        if row.verdict_by != RULES:
            self.readers.add(row.verdict_by)


@dataclass(frozen=True)
class Selection:
    """What the user picked on each side; None leaves it to the default."""

    model_a: str | None = None
    model_b: str | None = None
    prompt_a: str | None = None
    prompt_b: str | None = None

    @property
    def names_two_sides(self) -> bool:
        return bool((self.model_a and self.model_b) or (self.prompt_a and self.prompt_b))


def pair_models(in_a: Mapping[str, Side], in_b: Mapping[str, Side], selection: Selection) -> list[tuple[str, str]]:
    """Each variant with itself, or else with the only one left of its name or its model and reasoning level.

    Where that pairs nothing, A's only variant goes with each of B's.
    """
    a, b = _chosen(in_a, selection, "a"), _chosen(in_b, selection, "b")
    likenesses: list[Callable[[Side], Hashable]] = [
        lambda side: side.variant,
        lambda side: side.name,
        lambda side: (side.variant.model_id, side.variant.reasoning),
    ]
    models = [{known[name].variant.model_id for name in names} for known, names in ((in_a, a), (in_b, b))]
    if len(a) > 1 and len(models[0]) == len(models[1]) == 1:  # a model against its successor, setting by setting
        likenesses.append(lambda side: (side.variant.reasoning, *side.variant.settings.items()))
    pairs: dict[str, str] = {}
    for likeness in likenesses:
        left = [name for name in a if name not in pairs]
        right = [name for name in b if name not in pairs.values()]
        for name in left:
            rivals = [other for other in left if likeness(in_a[other]) == likeness(in_a[name])]
            matches = [other for other in right if likeness(in_b[other]) == likeness(in_a[name])]
            if len(rivals) == len(matches) == 1:
                pairs[name] = matches[0]
    if pairs:
        return sorted(pairs.items())
    if len(a) == 1:
        return [(a[0], name) for name in b]
    raise _ambiguous("model", a, b)


def selected(sides: Mapping[str, Side], selection: Selection) -> tuple[list[str], list[str]]:
    """The variants of one run that may stand as A, and those that may stand as B."""
    return _chosen(sides, selection, "a"), _chosen(sides, selection, "b")


def pair_prompts(a: Side, b: Side, selection: Selection) -> list[tuple[str, str]]:
    """Each prompt with itself; or, where the sides share none, the only prompt of each."""
    in_a, in_b = _prompts(a, selection.prompt_a, "a"), _prompts(b, selection.prompt_b, "b")
    if shared := [name for name in in_a if name in in_b]:
        return [(name, name) for name in shared]
    if len(in_a) == len(in_b) == 1:
        return [(in_a[0], in_b[0])]
    raise _ambiguous("prompt", in_a, in_b)


def _models(known: Mapping[str, Side], wanted: str | None, side: str) -> list[str]:
    """A variant by its name, or all of a model's, or all of those at one reasoning level."""
    names = sorted(known)
    if wanted is None:
        return names
    for spelling in (wanted, wanted.removeprefix("openrouter/")):
        if spelling in known:
            return [spelling]
        variants = {name: known[name].variant for name in names}
        if found := [name for name, each in variants.items() if spelling in (each.model_id, str(each))]:
            return found
    raise InputError(f"--model-{side}: {side.upper()} has no model {wanted!r}. {suggest(wanted, names)}")


def _chosen(known: Mapping[str, Side], selection: Selection, side: str) -> list[str]:
    """Where the prompt is part of the variant, naming a prompt names variants too."""
    names = _models(known, getattr(selection, f"model_{side}"), side)
    return [name for name in names if getattr(selection, f"prompt_{side}") in known[name].prompts] or names


def _prompts(one: Side, wanted: str | None, side: str) -> list[str]:
    names = sorted(one.prompts)
    if wanted is None:
        return names
    if wanted in names:
        return [wanted]
    hint = suggest(wanted, names) if any(names) else "This task has only one prompt; leave the flag out."
    raise InputError(f"--prompt-{side}: {one.name} in {side.upper()} has no prompt {wanted!r}. {hint}")


def _ambiguous(kind: str, a: Sequence[str], b: Sequence[str]) -> InputError:
    return InputError(
        f"A and B share no {kind}: A has {', '.join(a)}; B has {', '.join(b)}. "
        f"Name the two to compare with --{kind}-a and --{kind}-b."
    )
