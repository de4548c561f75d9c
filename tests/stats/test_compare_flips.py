import numpy as np
import pytest
from scipy.stats import permutation_test

from holdfire.stats.compare.flips import flip_test


def clustered(totals, size=40):
    """Clusters of `size` cases, in each of which so many went up, or down."""
    differences = [np.sign(total) * (case < abs(total)) for total in totals for case in range(size)]
    return flip_test(differences, [str(cluster) for cluster in range(len(totals)) for _ in range(size)])


def test_the_p_value_is_that_of_scipys_exact_test():
    totals = [30, 22, -9, 14, 0, 35, -12, 18, 27, 5]
    exact = permutation_test((totals,), np.sum, permutation_type="samples")
    assert clustered(totals).p == pytest.approx(exact.pvalue)


def test_a_small_rise_in_every_cluster_is_confirmed():
    rise = clustered([4] * 12)
    assert rise.p < 0.001
    assert 0 < rise.low < rise.value < rise.high


def test_five_clusters_confirm_nothing_however_many_cases_they_hold():
    assert (clustered([40] * 5).p, clustered([40] * 5).low) == (1 / 16, -1)


def test_no_change_in_a_few_clusters_is_not_proof_of_none():
    same = clustered([0] * 12)
    assert (same.value, same.p) == (0, 1)
    assert same.high > 0.15


@pytest.mark.parametrize("clusters", [8, 12, pytest.param(30, marks=pytest.mark.slow)])
def test_alike_sides_rarely_differ_and_the_interval_agrees_with_the_p_value(clusters):
    draw = np.random.default_rng(clusters)
    results = [clustered(np.subtract(*draw.binomial(8, draw.beta(1, 2, (2, clusters)))), 8) for _ in range(150)]
    assert np.mean([result.p < 0.05 for result in results]) <= 0.08
    assert all((result.p < 0.05) == (not result.low <= 0 <= result.high) for result in results)
