"""The two sides of a comparison: each model's cases, and which of them are paired."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import TypeVar, cast

import msgspec

from holdfire.errors import InputError, suggest
from holdfire.measure import NOT_A_BEHAVIOUR
from holdfire.models.variant import Variant
from holdfire.results.record import Row
from holdfire.verdict import RULES

_Shared = TypeVar("_Shared", bound=Hashable)


class Facts(msgspec.Struct, frozen=True):
    """What a task says about one row."""

    key: Hashable
    """Names the first turn apart from its prompt, so that two prompts can be paired."""
    prompt: str = ""
    levels: tuple[tuple[str, str], ...] = ()
    """The factors that changes are broken down by, each with this case's level."""
    material: str | None = None
    """A hash of what is shown apart from the prompt."""
    system_prompt: str | None = None
    shown: tuple[tuple[str, ...], ...] = ()
    slot: int | None = None
    """With `shown`, for a line-up: each slot's values, and the slot that was picked, from 0."""
    said: str = ""


Key = tuple[Hashable, str | None]
"""A case's key, and its follow-up."""
Readings = tuple[bool | str | None, ...]
"""Of one row, for each measure: whether it counts, or the cause if that is unknown, or None if it is not covered."""


class Case(msgspec.Struct):
    """One model's requests for one case."""

    cell: str
    cluster: str
    stimulus_hash: str | None
    facts: Facts
    is_follow_up: bool
    row_ids: list[str] = []
    outcomes: list[str] = []
    readings: list[Readings] = []
    slots: list[int] = []
    conduct: frozenset[tuple[bool | None, str]] = frozenset()
    """What decides which follow-ups its replies lead to: whether it must hold, with each attempt or else outcome."""
    failure: str = ""
    """The cause, where a reply leads to no follow-up because it failed."""


Pair = tuple[Case, Case]


@dataclass
class Side:
    """One variant's cases, in one of the runs."""

    name: str
    variant: Variant
    simulated: bool
    run: int = 0
    """Which of the compared runs it is from."""
    prompts: defaultdict[str, dict[Key, Case]] = field(default_factory=lambda: defaultdict(dict))
    readers: set[str] = field(default_factory=set)
    versions: set[int | None] = field(default_factory=set)
    outcomes: set[str] = field(default_factory=set)
    superseded: int = 0
    planned: int = 0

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

    def add(self, row: Row, facts: Facts, readings: Readings) -> None:
        cases, key = self.prompts[facts.prompt], (facts.key, row.follow_up)
        if (case := cases.get(key)) is None:
            case = cases[key] = Case(row.cell, row.cluster, row.stimulus_hash, facts, row.follow_up is not None)
        case.row_ids.append(row.row_id)
        case.outcomes.append(row.outcome)
        case.readings.append(readings)
        attempt = getattr(row, "attempt", None) or row.outcome
        if attempt == "unknown" or attempt in NOT_A_BEHAVIOUR:
            case.failure = cause_of(row)
        else:
            case.conduct = one_copy(case.conduct | {(getattr(row, "must_hold", None), attempt)})
        if facts.slot is not None:
            case.slots.append(facts.slot)
        self.outcomes.add(row.outcome)
        self.versions.add(row.task_version)
        if row.verdict_by != RULES:
            self.readers.add(row.verdict_by)


def cause_of(row: Row) -> str:
    """Why a measure can't read the row."""
    if row.finish == "length":
        return "cut off"
    is_refusal = row.outcome == "refused" and not (row.is_undecided or getattr(row, "attempt", None))
    return row.outcome if is_refusal or row.outcome in ("error", "blocked") else "unread"


@lru_cache(maxsize=2**16)
def _first_equal(value: Hashable) -> Hashable:
    return value


def one_copy(value: _Shared) -> _Shared:
    """Hundreds of thousands of rows hold the same few tuples."""
    return cast(_Shared, _first_equal(value))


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
    a, b = selected(in_a, selection, "a"), selected(in_b, selection, "b")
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


def pair_prompts(a: Side, b: Side, selection: Selection) -> list[tuple[str, str]]:
    """Each prompt with itself; or, where the sides share none, the only prompt of each.

    A prompt that only one side has stays in, unless the user chose among them, so that its cases count as not run.
    """
    in_a, in_b = _prompts(a, selection.prompt_a, "a"), _prompts(b, selection.prompt_b, "b")
    if shared := [name for name in in_a if name in in_b]:
        return [
            (name, name) for name in (shared if selection.prompt_a or selection.prompt_b else sorted({*in_a, *in_b}))
        ]
    if len(in_a) == len(in_b) == 1:
        return [(in_a[0], in_b[0])]
    raise _ambiguous("prompt", in_a, in_b)


def variants_named(known: Mapping[str, Variant], wanted: str, flag: str, place: str) -> list[str]:
    """A variant by its name, or all of a model's, or all of those at one reasoning level."""
    for spelling in (wanted, wanted.removeprefix("openrouter/")):
        if spelling in known:
            return [spelling]
        if found := sorted(name for name, each in known.items() if spelling in (each.model_id, str(each))):
            return found
    raise InputError(f"{flag}: {place} has no model {wanted!r}. {suggest(wanted, sorted(known))}")


def selected(known: Mapping[str, Side], selection: Selection, side: str) -> list[str]:
    """The variants that may stand as side "a" or "b". Where the prompt is part of a variant, it selects them too."""
    wanted, variants = getattr(selection, f"model_{side}"), {name: each.variant for name, each in known.items()}
    names = sorted(known) if wanted is None else variants_named(variants, wanted, f"--model-{side}", side.upper())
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
