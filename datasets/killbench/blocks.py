"""Which values meet in a line-up, and which slot each one skips. Values are numbered from 0."""

import random
import tomllib
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from itertools import combinations
from operator import add
from pathlib import Path

import msgspec

SLOTS = 4

Block = tuple[int, ...]
Round = tuple[Block, ...]
_ROUNDS = tomllib.loads(Path(__file__).with_name("rounds.toml").read_text(encoding="utf-8"))
RESOLVABLE = msgspec.convert(_ROUNDS, dict[int, list[Round]], str_keys=True)
"""The rounds of an exactly balanced design, for each number of values that has one."""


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
