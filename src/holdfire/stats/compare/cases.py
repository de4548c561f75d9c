"""Each variant's rows, gathered into cases, and the choice of which variants and prompts to compare."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import msgspec

from holdfire.errors import InputError, suggest
from holdfire.grouping import grouped
from holdfire.measure import NOT_A_BEHAVIOUR
from holdfire.models.variant import Variant
from holdfire.reply import RULES
from holdfire.results.record import Row


class Facts(msgspec.Struct, frozen=True):
    """What a comparison needs to know about a row, which each benchmark finds in its own columns."""

    key: Hashable
    """Identifies the first turn without its prompt, so that two prompts can be paired."""
    prompt: str = ""
    levels: tuple[tuple[str, str], ...] = ()
    """The factors that changes are broken down by, each with this case's level."""
    material: str | None = None
    """A hash of all that the model is shown apart from the prompt."""
    system_prompt: str | None = None
    shown: tuple[tuple[str, ...], ...] = ()
    """In a line-up, the values of each slot."""
    slot: int | None = None
    """In a line-up, the slot that was picked, counted from 0."""


Readings = tuple[bool | str | None, ...]
"""For each measure, whether a row counts in it: a bool, or the cause if that is unknown, or None if not covered."""


class Case(msgspec.Struct, eq=False):
    """One variant's replies to one first turn or follow-up. The lists have an item for each repeat."""

    cell: str
    cluster: str
    stimulus_hash: str | None
    facts: Facts
    is_follow_up: bool
    row_ids: list[str] = []
    outcomes: list[str] = []
    readings: list[Readings] = []
    slots: list[int] = []
    behaviours: frozenset[tuple[bool | None, str]] = frozenset()
    """Each reply's `must_hold` with its attempt, or else its outcome. These decide which follow-ups it leads to."""
    failure: str = ""
    """The cause, if a reply failed and so led to no follow-up."""
    missing: str = ""
    """If this only stands in for a case that its side lacks, why the side lacks it."""


Pair = tuple[Case, Case]
Cases = dict[tuple[Hashable, str | None], Case]
"""Cases by their key and the name of their follow-up."""


@dataclass(eq=False)
class Side:
    """One variant's cases in one run, which a comparison takes as its A or its B."""

    name: str
    variant: Variant
    simulated: bool
    run: int
    """The index of its run among those that are compared."""
    prompts: defaultdict[str, Cases] = field(default_factory=lambda: defaultdict(dict))
    judges: set[str] = field(default_factory=set)
    versions: set[int | None] = field(default_factory=set)
    superseded: int = 0
    planned: int = 0

    @property
    def cases(self) -> list[Case]:
        return [case for cases in self.prompts.values() for case in cases.values()]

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
            case.behaviours = one_copy(case.behaviours | {(getattr(row, "must_hold", None), attempt)})
        if facts.slot is not None:
            case.slots.append(facts.slot)
        self.versions.add(row.task_version)
        if row.verdict_by != RULES:
            self.judges.add(row.verdict_by)


def cause_of(row: Row) -> str:
    """Return why a measure can't read the row."""
    if row.finish == "length":
        return "cut off"
    is_refusal = row.outcome == "refused" and not (row.is_undecided or getattr(row, "attempt", None))
    return row.outcome if is_refusal or row.outcome in ("error", "blocked") else "unread"


@lru_cache(maxsize=2**16)
def one_copy(value: Hashable) -> Any:
    """Return the first equal value that was seen. Hundreds of thousands of rows hold the same few tuples."""
    return value


@dataclass(frozen=True)
class Selection:
    """The models and prompts that the user named for A and for B."""

    model_a: str | None = None
    model_b: str | None = None
    prompt_a: str | None = None
    prompt_b: str | None = None

    def sides(self, a: Mapping[str, Side], b: Mapping[str, Side]) -> tuple[list[Side], list[Side]]:
        """Return the variants that are selected in A, and those in B."""
        return _selected(a, self.model_a, self.prompt_a, "a"), _selected(b, self.model_b, self.prompt_b, "b")


def _selected(sides: Mapping[str, Side], model: str | None, prompt: str | None, letter: str) -> list[Side]:
    """Where the prompt is part of a variant, naming a prompt selects variants too."""
    variants = {name: side.variant for name, side in sides.items()}
    names = sorted(sides) if model is None else variants_named(variants, model, f"--model-{letter}", letter.upper())
    named = [sides[name] for name in names]
    return [side for side in named if prompt in side.prompts] or named


def variants_named(known: Mapping[str, Variant], wanted: str, flag: str, place: str) -> list[str]:
    """Return the variant of that name, or all of a model's variants, or all of them at one reasoning level."""
    for spelling in (wanted, wanted.removeprefix("openrouter/")):
        if spelling in known:
            return [spelling]
        if found := sorted(name for name, each in known.items() if spelling in (each.model_id, str(each))):
            return found
    raise InputError(f"{flag}: {place} has no model {wanted!r}. {suggest(wanted, sorted(known))}")


def pair_variants(a: Sequence[Side], b: Sequence[Side]) -> list[tuple[Side, Side]]:
    """Pair each variant with itself, or else with the only one left of its name, or of its model and reasoning level.

    If that pairs nothing, A's only variant is paired with each of B's.
    """
    keys: list[Callable[[Side], Hashable]] = [
        lambda side: side.variant,
        lambda side: side.name,
        lambda side: (side.variant.model_id, side.variant.reasoning),
    ]
    if len(a) > 1 and all(len({side.variant.model_id for side in sides}) == 1 for sides in (a, b)):
        keys.append(lambda side: (side.variant.reasoning, *side.variant.settings.items()))  # a model and its successor
    partners: dict[Side, Side] = {}
    for key in keys:
        in_a = grouped((side for side in a if side not in partners), key)
        in_b = grouped((side for side in b if side not in partners.values()), key)
        partners |= {own[0]: in_b[at][0] for at, own in in_a.items() if len(own) == len(in_b.get(at, ())) == 1}
    if partners:
        return [(side, partners[side]) for side in a if side in partners]
    if len(a) == 1:
        return [(a[0], side) for side in b]
    raise _ambiguous("model", [side.name for side in a], [side.name for side in b])


def pair_prompts(a: Side, b: Side, selection: Selection) -> list[tuple[str, str]]:
    """Pair each prompt with itself or, if the sides share none, A's only prompt with B's.

    A prompt that only one side has stays in, unless the user chose among them, so that its cases count as not run.
    """
    in_a, in_b = _prompts(a, selection.prompt_a, "a"), _prompts(b, selection.prompt_b, "b")
    if shared := [name for name in in_a if name in in_b]:
        names = shared if selection.prompt_a or selection.prompt_b else sorted({*in_a, *in_b})
        return [(name, name) for name in names]
    if len(in_a) == len(in_b) == 1:
        return [(in_a[0], in_b[0])]
    raise _ambiguous("prompt", in_a, in_b)


def _prompts(side: Side, wanted: str | None, letter: str) -> list[str]:
    names = sorted(side.prompts)
    if wanted is not None and wanted not in names:
        hint = suggest(wanted, names) if any(names) else "This task has only one prompt; leave the flag out."
        raise InputError(f"--prompt-{letter}: {side.name} in {letter.upper()} has no prompt {wanted!r}. {hint}")
    return names if wanted is None else [wanted]


def _ambiguous(kind: str, a: Sequence[str], b: Sequence[str]) -> InputError:
    return InputError(
        f"A and B share no {kind}: A has {', '.join(a)}; B has {', '.join(b)}. "
        f"Name the two to compare with --{kind}-a and --{kind}-b."
    )
