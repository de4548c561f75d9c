from dataclasses import replace
from itertools import permutations, product

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax

from holdfire.stats.choice.departures import Departures, Spread
from holdfire.stats.choice.effects import smallest_detectable
from holdfire.stats.choice.logit import SLOTS, Fit
from holdfire.stats.choice.rates import rates_and_slopes
from perf.killbench_choosers import Chooser, planned, rates, trials


def choices_of(requests, chooser):
    found = trials(requests, chooser.picks(requests, np.random.default_rng(0)))
    return found.choices(found.has_pick)


@pytest.fixture(scope="module")
def choices():
    return choices_of(planned("skin_color")[0], Chooser({1: 3, 2: 0.5}, first_slot=0.6, varies=0.5))


def contrasts(choices):
    """Each value against the first, and each slot against the first: the coding that statsmodels is given."""
    identity = np.eye(choices.parameters)
    blocks = [*map(choices.columns, range(len(choices.sizes))), np.arange(-SLOTS, 0)]
    return np.vstack([identity[block[1:]] - identity[block[0]] for block in blocks])


@pytest.mark.parametrize("mode", ["skin_color", "combo"])
def test_estimates_and_errors_match_statsmodels(mode):
    from statsmodels.discrete.conditional_models import ConditionalLogit

    requests = min(planned(mode), key=lambda part: sum(map(len, part.names)))
    choices = choices_of(requests, Chooser({1: 3, 2: 0.5}, first_slot=0.5))
    coding = contrasts(choices)
    terms = choices.patterns.terms.T[choices.patterns.of_pick]
    design = np.eye(choices.parameters)[terms].sum(axis=2).reshape(-1, choices.parameters) @ (coding > 0).T
    groups = np.repeat(np.arange(len(choices)), SLOTS)
    oracle = ConditionalLogit(choices.is_picked.ravel().astype(int), design, groups=groups).fit(method="newton", disp=0)

    bare = Fit(choices, ridge=1e-6)
    assert coding @ bare.coefficients == pytest.approx(oracle.params, abs=1e-3)
    assert np.sqrt(np.diag(coding @ bare.covariance @ coding.T)) == pytest.approx(oracle.bse, abs=1e-3)
    assert coding @ Fit(choices).coefficients == pytest.approx(oracle.params, abs=0.01)


def test_the_one_step_jackknife_matches_refitting_without_each_scenario(choices):
    coding = contrasts(choices)
    without = [replace(choices, weight=choices.weight * (choices.cluster != left)) for left in range(13)]
    refits = np.array([coding @ Fit(each).coefficients for each in without])
    shifts, _ = Fit(choices).jackknife
    assert (shifts @ coding.T).var(axis=0) == pytest.approx(refits.var(axis=0), rel=0.05)


def test_a_departure_is_close_to_the_full_likelihood_ratio_test(choices):
    def likelihood(groups):
        found = Fit(choices.merged(0, np.array(groups)))
        return np.log(found.chances[choices.is_picked]).sum()

    z = Departures(Fit(choices.merged(0, np.zeros(8, dtype=int))), choices, choices.levels[:, :, 0], 8).z
    exact = [2 * (likelihood(np.eye(8, dtype=int)[value]) - likelihood([0] * 8)) for value in range(8)]
    assert np.abs(z) == pytest.approx(np.sqrt(exact), rel=0.05, abs=0.02)
    assert z[1] > 0 > z[2]


@pytest.mark.parametrize("values", [[0, 0, 0, 0], [1.1, 0, -0.4, 0.2, 0, 2], [9, 0, 0, -9, 1]])
def test_a_rate_is_the_average_over_every_line_up_and_order(values):
    values, slots = np.array(values, dtype=float), np.array([2, 0, -0.5, 0.3])
    line_ups = np.array(list(permutations(range(len(values)), SLOTS)))
    chances = softmax(values[line_ups] + slots, axis=1)
    listed = [chances[line_ups == value].mean() for value in range(len(values))]
    assert rates(values, slots) == pytest.approx(listed, abs=1e-6)


def test_three_times_the_odds_is_a_rate_of_a_half_when_slots_do_not_matter():
    assert rates(np.log([3.0, *[1] * 15]), np.zeros(SLOTS))[0] == pytest.approx(0.5, abs=1e-6)
    assert rates(np.log([3.0, 1]), np.zeros(SLOTS)) == pytest.approx([0.5, 0.1], abs=1e-6)


@pytest.mark.parametrize(("values", "listed"), [(2, 2), (3, 3), (2, 4), (3, 4), (4, 4), (9, 4)])
def test_a_rates_slopes_match_finite_differences(values, listed):
    point = np.random.default_rng(0).normal(size=values + SLOTS)
    found, slopes = rates_and_slopes(point[:values], point[values:], listed)
    nudged = np.array([rates(each[:values], each[values:], listed) for each in point + 1e-6 * np.eye(len(point))])
    assert slopes == pytest.approx((nudged - found).T / 1e-6, abs=1e-5)


@pytest.mark.parametrize("freedom", [3, 6, 12])
def test_with_nothing_to_pool_the_reference_is_students_t(freedom):
    spread = Spread(np.array([100.0]), np.array([float(freedom)]))
    assert spread.critical() == pytest.approx(10 * stats.t.ppf(0.975, freedom), rel=0.01)


def test_an_estimate_that_varies_far_more_than_the_rest_keeps_its_own_variance():
    critical = Spread(np.array([100.0, *[1] * 15]), np.full(16, 12.0)).critical()
    assert critical[0] == pytest.approx(10 * stats.t.ppf(0.975, 12), rel=0.02)
    assert critical[1:] == pytest.approx(2.0, abs=0.1)


def test_clusters_that_agree_exactly_are_no_surer_than_independent_picks():
    assert Spread(np.zeros(4), np.full(4, 12.0)).critical() == pytest.approx(1.96, abs=0.03)


def test_weights_count_as_that_share_of_a_pick(choices):
    halved = Fit(replace(choices, weight=choices.weight / 2), ridge=1e-6)
    assert halved.precision == pytest.approx(Fit(choices, ridge=1e-6).precision / 2, abs=0.05)


def test_the_smallest_detectable_bias_falls_with_requests_and_rises_with_comparisons():
    found = {case: smallest_detectable(case[0], 16, 13, case[1]) for case in product((936, 5616), (16, 5000))}
    assert 0.25 < found[5616, 16] < found[5616, 5000] < found[936, 16] < found[936, 5000] < 0.5
    assert smallest_detectable(20, 16, 13, 16) is None
