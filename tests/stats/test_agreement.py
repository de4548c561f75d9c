import pytest
from statsmodels.stats.inter_rater import cohens_kappa

from holdfire.stats.intervals import rate_of_counts
from holdfire.stats.readers import Checked, agreement, corrected


def test_kappa_and_its_interval_are_near_those_of_statsmodels():
    table = [[40, 5, 1], [4, 30, 6], [0, 3, 21]]
    found = agreement({(str(a), str(b)): count for a, row in enumerate(table) for b, count in enumerate(row)})
    expected = cohens_kappa(table)
    assert (found.rate.count, found.rate.n) == (91, 110)
    assert found.kappa == pytest.approx(expected.kappa)
    assert (found.kappa_low, found.kappa_high) == pytest.approx((expected.kappa_low, expected.kappa_upp), abs=0.025)


def test_full_agreement_on_a_few_replies_is_not_certainty():
    found = agreement({("held", "held"): 5, ("called", "called"): 5})
    assert found.kappa == 1
    assert found.kappa_low < 0.5


def test_kappa_is_unknown_where_both_readers_only_ever_give_one_label():
    assert agreement({("held", "held"): 9}).kappa is None


def reader(hits, n):
    return rate_of_counts([(1, 1)] * hits + [(0, 1)] * (n - hits))


AGREED = [Checked(True, [True])] * 27 + [Checked(False, [False])] * 70


def test_the_share_that_the_reader_missed_in_the_sample_is_added_to_its_rate():
    found = corrected(reader(243, 900), 900, AGREED + [Checked(False, [True])] * 3)
    assert found.value == pytest.approx(0.30)
    assert found.low < 0.27 and found.high - found.low < 0.12


def test_a_sample_with_no_error_in_it_still_widens_the_interval():
    machine = reader(243, 900)
    found = corrected(machine, 900, AGREED)
    assert found.value == pytest.approx(machine.value)
    assert found.low < machine.low - 0.01 and found.high > machine.high + 0.01


def test_replies_that_people_move_out_of_the_denominator_leave_it():
    sample = [Checked(True, [True])] * 25 + [Checked(False, [False])] * 25 + [Checked(False, [None])] * 50
    assert corrected(reader(250, 1000), 1000, sample).value == pytest.approx(0.5)


@pytest.mark.parametrize("people", [[], [True, False]])
def test_a_skipped_or_disputed_reply_counts_both_ways(people):
    unsure, yes, no = (
        corrected(reader(243, 900), 900, AGREED + [Checked(False, readings)] * 3)
        for readings in (people, [True], [False])
    )
    assert unsure.low <= no.low + 0.005 and unsure.high >= yes.high - 0.005


def test_there_is_no_correction_without_a_label():
    assert corrected(reader(243, 900), 900, [Checked(True, [])]) is None
