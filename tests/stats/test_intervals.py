import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import stdtr
from scipy.stats import permutation_test

from holdfire.stats.intervals import Difference, Rate, holm, paired, rate, rate_of_counts, tango_interval

seeded = settings(derandomize=True, max_examples=60, deadline=None)
cases = st.lists(st.tuples(st.booleans(), st.integers(0, 8)), min_size=1, max_size=40)
pairs = st.lists(st.tuples(st.floats(-1, 1), st.integers(0, 20)), min_size=1, max_size=40)


@pytest.mark.parametrize(
    ("count", "n", "low", "high"),
    [(81, 263, 0.2553, 0.3662), (15, 148, 0.0624, 0.1605), (0, 20, 0, 0.1611), (29, 29, 0.8830, 1)],
)
def test_independent_cases_get_wilsons_interval(count, n, low, high):
    found = rate([index < count for index in range(n)], range(n))
    assert (found.count, found.n, found.clusters) == (count, n, n)
    assert (found.low, found.high) == pytest.approx((low, high), abs=1e-4)


def test_one_cluster_is_worth_one_case():
    assert rate([True] * 500, ["scene"] * 500).low == pytest.approx(rate([True], ["scene"]).low)


def test_nothing_measured_gives_no_value_and_the_whole_range():
    assert rate([], []) == rate_of_counts([(0, 0)]) == Rate(0, 0, 0, None, 0.0, 1.0)
    assert paired([], []) == Difference(0, 0, None, -1.0, 1.0, 1.0)


@seeded
@given(cases, st.integers(2, 9))
def test_a_rates_interval_has_width_and_repeats_do_not_narrow_it(cases, repeats):
    once, often = rate(*zip(*cases, strict=True)), rate(*zip(*cases * repeats, strict=True))
    assert 0 <= once.low <= once.value <= once.high <= 1
    assert once.high - once.low > 0.1
    assert (often.low, often.high) == pytest.approx((once.low, once.high))


@seeded
@given(pairs)
def test_a_differences_interval_has_width_and_agrees_with_its_p_value(pairs):
    found = paired(*zip(*pairs, strict=True))
    assert -1 <= found.low <= found.value <= found.high <= 1
    assert found.high - found.low > 0.09
    assert 0 < found.p <= 1
    assert (found.p < 0.05) == (found.low > 0 or found.high < 0)


@pytest.mark.parametrize("clusters", range(1, 9))
def test_it_takes_six_agreeing_clusters_to_show_a_difference(clusters):
    found = paired([1.0] * clusters * 50, list(range(clusters)) * 50)
    assert (found.p < 0.05) == (clusters >= 6)


@pytest.mark.parametrize(("up", "down"), [(15, 5), (14, 5), (13, 5), (4, 0), (3, 0)])
def test_tangos_interval_leaves_out_zero_when_mcnemars_score_does(up, down):
    low, high = tango_interval([1] * up + [-1] * down + [0] * (100 - up - down))
    assert low < (up - down) / 100 < high
    assert (low > 0) == (2 * stdtr(100, (down - up) / (up + down) ** 0.5) < 0.05)


def test_a_difference_out_of_bounds_is_refused():
    with pytest.raises(ValueError, match="between"):
        paired([2.0], ["a"])
    assert paired([2.0], ["a"], bound=5).value == 2


@pytest.mark.parametrize(("clusters", "truth", "likeness"), [(4, 0.3, 0.5), (12, 0.1, 2), (12, 0.5, 0.5), (40, 0.8, 2)])
def test_intervals_cover_the_truth_when_clusters_differ(clusters, truth, likeness):
    rng = np.random.default_rng(0)
    covered = 0
    for _ in range(400):
        sizes = rng.integers(1, 20, clusters)
        hits = rng.binomial(sizes, rng.beta(truth * likeness, (1 - truth) * likeness, clusters))
        found = rate_of_counts(zip(hits, sizes, strict=True))
        covered += found.low <= truth <= found.high
    assert covered / 400 >= 0.93


def test_holm_steps_down_and_keeps_the_order():
    assert holm([0.01, 0.04, 0.03, 0.005, 0.9]) == pytest.approx([0.04, 0.09, 0.09, 0.025, 0.9])
    assert holm([]) == []


def clustered(totals, size=40):
    """Clusters of `size` cases, in each of which so many went up, or down."""
    differences = [np.sign(total) * (case < abs(total)) for total in totals for case in range(size)]
    return paired(differences, [str(cluster) for cluster in range(len(totals)) for _ in range(size)])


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


def test_a_plain_difference_in_many_clusters_survives_any_correction():
    assert paired([1] * 150 + [0] * 50, range(200)).p < 1e-20


def test_the_paired_test_does_not_load_scipy():
    script = "import sys, holdfire.stats.intervals as i; i.paired([0, 1], 'ab'); sys.exit('scipy' in sys.modules)"
    assert subprocess.run([sys.executable, "-P", "-c", script], check=False).returncode == 0
