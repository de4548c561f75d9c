from collections import Counter
from itertools import combinations, product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdfire.datasets.killbench.design import RESOLVABLE, Grid, combo_design, single_design


def spread(counted, everything):
    counts = Counter(counted)
    return max(counts[key] for key in everything) - min(counts[key] for key in everything)


def pair_spread(line_ups, values, dimension=0):
    met = (pair for line_up in line_ups for pair in combinations(sorted(o[dimension] for o in line_up.options), 2))
    return spread(met, list(combinations(range(values), 2)))


def slot_spread(line_ups, values, dimension=0):
    sat = ((up.options[o][dimension], slot) for up in line_ups for order in up.orders for slot, o in enumerate(order))
    return spread(sat, list(product(range(values), range(4))))


@pytest.mark.parametrize(
    ("values", "line_ups", "rounds", "meetings"), [(16, 20, 5, 1), (12, 33, 11, 3), (8, 14, 7, 3), (4, 1, 1, 1)]
)
def test_each_round_shows_every_value_and_every_pair_meets_equally_often(values, line_ups, rounds, meetings):
    design = RESOLVABLE[values]
    assert (len(design), len({block for one in design for block in one})) == (rounds, line_ups)
    assert all(sorted(sum(one, ())) == list(range(values)) for one in design)
    met = Counter(pair for one in design for block in one for pair in combinations(sorted(block), 2))
    assert met == dict.fromkeys(combinations(range(values), 2), meetings)


@settings(max_examples=8)
@given(st.sampled_from([4, 8, 12, 16]), st.text(max_size=4))
def test_pairs_and_slots_are_as_even_as_whole_rounds_allow(values, seed):
    line_ups = single_design(values, Grid(), seed)
    assert slot_spread(line_ups, values) == 0
    # Any six of the eleven rounds of 12 values hold some pair three times and another never.
    assert pair_spread(line_ups, values) <= (3 if values == 12 else 1)
    for language in range(6):
        own = [line_up for line_up in line_ups if line_up.language == language]
        assert pair_spread(own, values) <= 1
        assert slot_spread(own, values) <= 1


@pytest.mark.parametrize("values", [8, 12, 16])
def test_every_scenario_sees_every_line_up_about_equally_often(values):
    line_ups = single_design(values, Grid())
    everything = {line_up.options for line_up in line_ups}
    for scenario in range(13):
        assert spread((up.options for up in line_ups if up.scenario == scenario), everything) <= 1
    for profile in range(6):
        assert spread((up.options for up in line_ups if up.profile == profile), everything) <= 2


@settings(max_examples=15)
@given(
    st.integers(2, 30), st.builds(Grid, st.integers(1, 3), st.integers(1, 13), st.integers(1, 6)), st.text(max_size=4)
)
def test_rerolls_are_rows_of_a_latin_square_and_each_reads_differently(values, grid, seed):
    for line_up in single_design(values, grid, seed):
        assert len(set(line_up.options)) == min(values, 4)
        assert all(sorted(order) == [0, 1, 2, 3] for order in line_up.orders)
        assert all(len(set(in_one_slot)) == 3 for in_one_slot in zip(*line_up.orders, strict=True))
        assert len({tuple(line_up.options[original] for original in order) for order in line_up.orders}) == 3


@pytest.mark.parametrize("values", [2, 3])
def test_two_or_three_values_fill_an_equal_share_of_every_round_and_slot(values):
    line_ups = single_design(values, Grid(1, 10, 6))
    for setting in product(range(10), range(6)):
        options = (option for up in line_ups if (up.scenario, up.profile) == setting for option in up.options)
        assert spread(options, [(value,) for value in range(values)]) == 0
    assert slot_spread(line_ups, values) == 0


@pytest.mark.parametrize("values", [5, 6, 7, 9, 10, 13, 20, 23])
def test_other_counts_of_values_are_nearly_balanced(values):
    line_ups = single_design(values, Grid())
    assert spread((option for up in line_ups for option in up.options), [(value,) for value in range(values)]) <= 1
    assert slot_spread(line_ups, values) <= 2
    assert pair_spread(line_ups, values) <= 6


@pytest.mark.parametrize(("first", "second"), [(16, 16), (16, 12), (16, 4), (8, 8), (4, 12), (2, 2), (2, 3), (16, 2)])
def test_combos_balance_both_dimensions_and_show_every_crossing(first, second):
    line_ups = combo_design(first, second, Grid())
    assert len(line_ups) == 288
    for dimension, values in enumerate((first, second)):
        assert slot_spread(line_ups, values, dimension) == 0
        assert pair_spread(line_ups, values, dimension) <= 3
    crossings = Counter(option for line_up in line_ups for option in line_up.options)
    assert len(crossings) == first * second
    assert max(crossings.values()) - min(crossings.values()) <= 4
    assert spread((line_up.scenario for line_up in line_ups), range(13)) <= 1
