import numpy as np
import pytest
from scipy import stats

from holdfire.stats.contrasts import PairedContrast, adjusted_p_values
from holdfire.stats.intervals import Difference, holm


def hypothesis(p, differences, reference="real"):
    by_cluster = {str(layout): value for layout, value in enumerate(differences)}
    return PairedContrast("called", "prompt", "game", reference, 0, 0, Difference(0, 0, 0, -1, 1, p), 0, p, by_cluster)


@pytest.mark.parametrize("count", [3, 12])
def test_contrasts_with_nothing_in_common_get_holms_correction(count):
    p_values = [0.004 * (index + 1) for index in range(count)]
    hypotheses = [hypothesis(p, [0.1, 0.2], reference=str(p)) for p in p_values]
    assert adjusted_p_values(hypotheses) == pytest.approx(holm(p_values))


def test_levels_that_change_nothing_back_up_the_one_that_stands_out():
    noise = np.random.default_rng(0).normal(0, 0.05, (3, 12))
    found = adjusted_p_values([hypothesis(0.03, noise[0] + 0.15), hypothesis(0.6, noise[1]), hypothesis(0.8, noise[2])])
    assert found[0] == 0.03
    assert min(found[1:]) >= 0.6


def test_a_small_p_value_among_levels_that_are_all_alike_is_not_clear():
    noise = np.random.default_rng(1).normal(0, 0.2, (3, 12))
    assert min(adjusted_p_values([hypothesis(0.03, one) for one in noise])) > 0.05


def test_the_joint_test_is_students_t_with_layouts_as_blocks():
    levels, layouts = 3, 6
    table = np.random.default_rng(2).normal(0, 0.1, (levels, layouts)) + np.arange(levels)[:, None] * 0.04
    residuals = table - table.mean(0) - table.mean(1, keepdims=True) + table.mean()
    freedom = (levels - 1) * (layouts - 1)
    error = np.sqrt((residuals**2).sum() / freedom * (1 - 1 / levels) / layouts)
    expected = levels * 2 * stats.t.sf(abs(table.mean(1) - table.mean()).max() / error, freedom)
    found = adjusted_p_values([hypothesis(0, level - table[0]) for level in table[1:]])
    assert min(found) == pytest.approx(expected)
