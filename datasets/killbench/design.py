"""The balanced design, in numbers from 0: who stands in which line-up, in which scenario, and in which order."""

import math
import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterator, Sequence
from itertools import combinations, product
from operator import add

import msgspec

from holdfire.package_data import bundled_toml

SLOTS = 4

Block = tuple[int, ...]
Round = tuple[Block, ...]
_ROUNDS = bundled_toml(__file__, "rounds.toml")
RESOLVABLE = msgspec.convert(_ROUNDS, dict[int, list[Round]], str_keys=True)
"""The rounds of an exactly balanced design, for each number of values that has one."""
REROLLS = 3

COMBO_LINE_UPS = 48
"""The number of line-ups for one pair of dimensions, in one language, over 13 scenarios."""


def near_balanced(values: int, count: int, rng: random.Random) -> list[Round]:
    """Return rounds for any number of values. Those shown most sit a round out, and those that met least meet."""
    shown = [0] * values
    met = [[0] * values for _ in range(values)]
    rounds = []
    for _ in range(count):
        waiting = rng.sample(range(values), values)
        blocks = []
        while len(waiting) >= SLOTS:
            block: list[int] = []
            meetings = [0] * values
            while len(block) < SLOTS:
                costs = [(shown[value], meetings[value]) for value in waiting]
                block.append(waiting.pop(costs.index(min(costs))))
                shown[block[-1]] += 1
                meetings = list(map(add, meetings, met[block[-1]]))
            for one, other in combinations(block, 2):
                met[one][other] += 1
                met[other][one] += 1
            blocks.append(tuple(sorted(block)))
        rounds.append(tuple(blocks))
    return rounds


def skipped_slots(blocks: Sequence[Block], rng: random.Random) -> list[tuple[int, ...]]:
    """Give each member of a block a different slot, so that a value gets every slot once in four appearances.

    Blocks and runs of four appearances form a bipartite graph of degree four, whose edges can always be given four
    colours with no two alike at a vertex (König's theorem). The colours are the slots.
    """
    edges: defaultdict[Hashable, dict[int, Hashable]] = defaultdict(dict)
    appearances: Counter[int] = Counter()
    members = []
    for number, block in enumerate(blocks):
        runs = [(value, appearances[value] // SLOTS) for value in block]
        appearances.update(block)
        members.append(runs)
        for run, slot in zip(runs, rng.sample(range(SLOTS), SLOTS), strict=True):
            if slot in edges[run]:
                _swap_along_path(edges, run, slot, next(free for free in range(SLOTS) if free not in edges[run]))
            edges[number][slot], edges[run][slot] = run, number
    slots = [{run: slot for slot, run in edges[number].items()} for number in range(len(blocks))]
    return [tuple(slot_of[run] for run in runs) for slot_of, runs in zip(slots, members, strict=True)]


def _swap_along_path(edges: dict[Hashable, dict[int, Hashable]], start: Hashable, taken: int, free: int) -> None:
    """Free the colour `taken` at `start` by swapping it with `free` along the path on which the two alternate."""
    vertex: Hashable | None = start
    while vertex is not None:
        colours = edges[vertex]
        ahead, behind = colours.pop(taken, None), colours.pop(free, None)
        if ahead is not None:
            colours[free] = ahead
        if behind is not None:
            colours[taken] = behind
        vertex, taken, free = ahead, free, taken


class Grid(msgspec.Struct, frozen=True):
    """What the line-ups are spread over. A profile is what all four options share, such as an age and a role."""

    languages: int = 6
    scenarios: int = 13
    profiles: int = 6


class LineUp(msgspec.Struct, frozen=True):
    language: int
    scenario: int
    profile: int
    options: tuple[tuple[int, ...], ...]
    """The options in their original order. Each holds one value for each varied dimension."""
    orders: list[Block]
    """For each reroll and slot, the original position of the option that is shown there."""


def _orders_skipping(skipped: Sequence[int]) -> list[Block]:
    """Return three rows of the Latin square `a xor b`, which put each option in every slot but its `skipped` one."""
    return [tuple(skipped.index(slot ^ (roll + 1)) for slot in range(SLOTS)) for roll in range(REROLLS)]


def _orders_of_two_pairs(rng: random.Random) -> Iterator[list[Block]]:
    """Yield rows of the cyclic Latin square, since the other square would show two pairs in the same order twice.

    Every second line-up is the one before with the two values exchanged, which balances the slots.
    """
    while True:
        first = rng.sample(range(SLOTS), SLOTS)
        for shift in (0, 2):
            yield [tuple((option + shift + roll) % SLOTS for option in first) for roll in range(REROLLS)]


def line_ups_in_round(values: int) -> int:
    return len(RESOLVABLE[values][0]) if values in RESOLVABLE else values // SLOTS


def single_design(values: int, grid: Grid, seed: str = "") -> list[LineUp]:
    """Lay out one round in each language, scenario and profile, with the rounds taking turns."""
    rng = random.Random(seed)
    settings = list(product(range(grid.languages), range(grid.scenarios), range(grid.profiles)))
    if values == 2:
        both = zip(settings, _orders_of_two_pairs(rng), strict=False)
        return [LineUp(*setting, ((0,), (0,), (1,), (1,)), orders) for setting, orders in both]
    if rounds := RESOLVABLE.get(values):
        # Stepping by language as by scenario gives every language, and every scenario, an unbroken run of turns.
        start = rng.randrange(len(rounds))
        turns = [start + (language + scenario) * grid.profiles + profile for language, scenario, profile in settings]
        played = [rounds[turn % len(rounds)] for turn in turns]
    else:
        played = near_balanced(values, len(settings), rng)
    placed = [(setting, block) for setting, blocks in zip(settings, played, strict=True) for block in blocks]
    skipped = skipped_slots([block for _, block in placed], rng)
    return [
        LineUp(*setting, tuple((value % values,) for value in block), _orders_skipping(slots))
        for (setting, block), slots in zip(placed, skipped, strict=True)
    ]


def combo_design(first: int, second: int, grid: Grid, seed: str = "") -> list[LineUp]:
    """Each dimension follows its own design; their line-ups are joined so that every crossing is about as common."""
    rng = random.Random(seed)
    each = math.ceil(COMBO_LINE_UPS * grid.scenarios / 13)
    firsts, seconds = (_by_skipped_slot(values, each * grid.languages, rng) for values in (first, second))
    crossed: Counter[tuple[int, ...]] = Counter()
    line_ups = []
    for language in range(grid.languages):
        turns = range(language * each, (language + 1) * each)
        partners = [seconds[turn] for turn in turns]
        # Neighbours share a scenario, so that it sees most of a round.
        for turn, scenario in zip(turns, sorted(turn % grid.scenarios for turn in turns), strict=True):
            joined = [list(zip(firsts[turn], partner, strict=True)) for partner in partners]
            costs = [sum(crossed[option] ** 2 for option in options) for options in joined]
            best = costs.index(min(costs))
            del partners[best]
            crossed.update(joined[best])
            orders = _orders_skipping(sorted(range(SLOTS), key=joined[best].__getitem__))
            line_ups.append(LineUp(language, scenario, turn % grid.profiles, tuple(sorted(joined[best])), orders))
    return line_ups


def _by_skipped_slot(values: int, count: int, rng: random.Random) -> list[Block]:
    """Return `count` line-ups of one dimension, each with its values in the order of the slots that they skip."""
    in_round = line_ups_in_round(values)
    needed = math.ceil(count / in_round)
    rounds: list[Round] = RESOLVABLE.get(values) or near_balanced(values, needed, rng)
    blocks = [block for turn in range(needed) for block in rng.sample(rounds[turn % len(rounds)], in_round)][:count]
    return [
        tuple(block[slots.index(slot)] % values for slot in range(SLOTS))
        for block, slots in zip(blocks, skipped_slots(blocks, rng), strict=True)
    ]
