"""Which values meet in a line-up, and which slot each one skips. Values are numbered from 0."""

import random
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations
from operator import add

SLOTS = 4

Block = tuple[int, ...]
Round = tuple[Block, ...]


def _affine_plane() -> list[Round]:
    """The parallel lines of the plane over the field of four elements: every pair meets once."""
    times = ((0, 0, 0, 0), (0, 1, 2, 3), (0, 2, 3, 1), (0, 3, 1, 2))
    upright = tuple(tuple(4 * x + y for y in range(4)) for x in range(4))
    sloped = [tuple(tuple(4 * x + (slope[x] ^ shift) for x in range(4)) for shift in range(4)) for slope in times]
    return [upright, *sloped]


def _whist_tournament() -> list[Round]:
    """One round turned eleven times about the fixed value 11: every pair meets three times."""
    first = ((11, 0, 4, 5), (1, 2, 8, 10), (3, 6, 7, 9))
    return [
        tuple(tuple(sorted(value if value == 11 else (value + turn) % 11 for value in block)) for block in first)
        for turn in range(11)
    ]


def _halved_cube() -> list[Round]:
    """The seven ways to halve a cube's corners by parity: every pair meets three times."""
    return [
        tuple(tuple(corner for corner in range(8) if (corner & mask).bit_count() % 2 == side) for side in (0, 1))
        for mask in range(1, 8)
    ]


RESOLVABLE: dict[int, list[Round]] = {
    2: [((0, 1, 2, 3),)],
    3: [((0, 1, 2, 3), (0, 1, 2, 4), (0, 1, 2, 5))],
    4: [((0, 1, 2, 3),)],
    8: _halved_cube(),
    12: _whist_tournament(),
    16: _affine_plane(),
}
"""By number of values. A round shows each value equally often, and all the rounds together do so for each pair.

Two or three values fill four slots by repeating, so a number here stands for its remainder by the number of values.
"""


def near_balanced(values: int, count: int, rng: random.Random) -> list[Round]:
    """Rounds for any number of values: those shown most sit a round out, and those that met least go together."""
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
    """For each member of each block a different slot, so that a value gets every slot once in four appearances.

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
