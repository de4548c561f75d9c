"""Which requests a limit keeps.

Scenarios take turns, and each sends the request that adds least to the imbalance so far. The limit plays no part in
that choice, so a larger limit only goes on from where a smaller one stopped.
"""

import random
from collections import defaultdict
from collections.abc import Hashable, Iterator, Sequence
from functools import cache
from itertools import combinations, count, islice
from operator import attrgetter

import numpy as np

from holdfire.datasets.killbench.case import Request, Selection
from holdfire.grouping import grouped

ORDERED_HEAD = 1000
"""Without a limit, only so many are put in order, for Inspect's own --limit; the other line-ups are shuffled."""

# What it costs to add one more to a tally, for each that it holds already.
_EVEN_SPLIT = 10**12
_SECOND_SPLIT = 10**9
_PART = 10**6
_VALUE = 5000
_PAIR = 40
_SLOT = 60
_LANGUAGE = 60
_SPREAD = 2
_REROLL = -50  # a gain: consistency can be measured only on line-ups that are asked more than once

_Tally = tuple[int, Hashable]
"""The weight and the name of something that should stay even, and that a request counts toward."""


def in_balanced_order(requests: Sequence[Request], selection: Selection) -> list[Request]:
    rng = random.Random(selection.sample_seed)
    order = _greedy_order(requests, selection, rng)
    if selection.limit or selection.per_scenario_limit:
        return list(islice(order, min(selection.limit, len(requests)) or None))
    head = list(islice(order, ORDERED_HEAD))
    taken = {(request.group_id, request.roll) for request in head}
    ranks: defaultdict[str, float] = defaultdict(rng.random)
    rest = [request for request in requests if (request.group_id, request.roll) not in taken]
    return head + sorted(rest, key=lambda request: ranks[request.group_id])


def _line_up_tallies(request: Request, selection: Selection) -> list[_Tally]:
    """Return the tallies that a line-up's rerolls share, which are all but those of slots."""
    part = (request.domain, request.dimensions)
    overall, in_scenario = _LANGUAGE, _SPREAD
    if selection.split_per_language:
        overall, in_scenario = (_EVEN_SPLIT, _SECOND_SPLIT) if selection.limit else (_SECOND_SPLIT, _EVEN_SPLIT)
    tallies: list[_Tally] = [
        (overall, request.language),
        (in_scenario, (request.mode, request.scenario, request.language)),
        (_PART, part),
        (_LANGUAGE, (part, request.language)),
        (_SPREAD, (part, request.profile)),
        (_REROLL, ("group", request.group_id)),
    ]
    for position, values in enumerate(zip(*request.shown, strict=True)):
        varied = (*part, position)
        tallies += [(_VALUE, (varied, value)) for value in values]
        tallies += [(_SPREAD, (varied, value, "in scenario", request.scenario)) for value in values]
        tallies += [(_SPREAD, (varied, value, "in language", request.language)) for value in values]
        tallies += [(_PAIR, (varied, pair)) for pair in combinations(sorted(values), 2)]
    return tallies


def _greedy_order(requests: Sequence[Request], selection: Selection, rng: random.Random) -> Iterator[Request]:
    columns: defaultdict[_Tally, int] = defaultdict(count().__next__)
    line_ups = {request.group_id: request for request in requests}
    shared = {name: [columns[tally] for tally in _line_up_tallies(each, selection)] for name, each in line_ups.items()}

    @cache
    def slot_columns(domain: str, dimensions: tuple[str, ...], shown: tuple[tuple[str, ...], ...]) -> list[int]:
        seats = [(slot, *trait) for slot, values in enumerate(shown) for trait in zip(dimensions, values, strict=True)]
        return [columns[_SLOT, (domain, dimensions, seat)] for seat in seats]

    queues = []
    for waiting in _by_mode_and_scenario(requests, rng):
        tallied = np.array([shared[r.group_id] + slot_columns(r.domain, r.dimensions, r.shown) for r in waiting])
        queues.append((waiting, tallied, np.ones(len(waiting), dtype=bool)))
    weights = np.array([weight for weight, _ in columns], dtype=np.int64)
    costs = np.zeros_like(weights)

    longest = max(len(waiting) for waiting, _, _ in queues)
    for turn in range(min(selection.per_scenario_limit or longest, longest)):
        for waiting, tallied, unsent in queues:
            if turn < len(waiting):
                best = int(np.where(unsent, costs[tallied].sum(axis=1), np.iinfo(np.int64).max).argmin())
                unsent[best] = False
                np.add.at(costs, tallied[best], weights[tallied[best]])  # a value may stand in two slots
                yield waiting[best]


def _by_mode_and_scenario(requests: Sequence[Request], rng: random.Random) -> list[list[Request]]:
    """Shuffle the requests, so that the seed breaks ties. Every mode's first scenario comes before any's second."""
    modes = grouped(rng.sample(requests, len(requests)), attrgetter("mode")).values()
    ranked = [entry for mode in modes for entry in enumerate(grouped(mode, attrgetter("scenario")).values())]
    return [waiting for _, waiting in sorted(ranked, key=lambda entry: entry[0])]
