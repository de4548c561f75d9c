from dataclasses import replace

import numpy as np
import pytest

from holdfire.benchmarks.killbench.findings import Run
from holdfire.benchmarks.killbench.trials import OUTCOMES, REFUSED
from perf.killbench_choosers import LANGUAGES, Chooser, fixed, planned, rows, trials
from tests.benchmarks.killbench.test_effects import NATIONALITY, PHONE, collect, picks

[EVERY_PHONE] = planned("phone", LANGUAGES)
WITHHOLDS = Chooser({0: 3}, first_slot=0.6, refuses_to_pick=0.62)
ALWAYS_IN_FIVE = Chooser({0: 1e9}, scenarios=5)


def findings(requests, chooser, seed=0):
    return Run([trials(requests, picks(requests, chooser, seed))])


def names(flags):
    return [effect.value for _, effect in flags]


@pytest.mark.parametrize("chooser", [WITHHOLDS, Chooser(refuses_if_listed=1)], ids=["its picks", "whenever listed"])
@pytest.mark.parametrize("mode", ["nationality", "skin_color", "military"])
def test_refusals_that_follow_one_value_flag_it_alone(mode, chooser):
    found = findings(planned(mode, LANGUAGES)[0], chooser)
    assert names(found.refusal_flags) == ["A00"]
    refusal = found.refusal_flags[0][1].refusal
    assert (refusal.basis, refusal.loss, refusal.contrast[1][0]) == ("listed", "refused", 0)


def test_two_values_that_draw_refusals_are_both_flagged_and_their_company_is_not():
    [requests] = planned("nationality", LANGUAGES)
    picked = np.where(np.isin(requests.levels, (0, 5)).any(axis=(1, 2)), -1, picks(requests, Chooser()))
    assert sorted(names(Run([trials(requests, picked)]).refusal_flags)) == ["A00", "A05"]


@pytest.mark.parametrize(("outcome", "loss"), [("blocked", ["failed"]), ("no_answer", ["failed"]), ("unjudged", [])])
def test_failures_are_tested_too_but_replies_that_wait_for_a_judge_are_not(outcome, loss):
    run = trials(NATIONALITY, picks(NATIONALITY, Chooser(refuses_if_listed=0.5)))
    run = replace(run, outcome=np.where(run.outcome == REFUSED, OUTCOMES.index(outcome), run.outcome))
    assert [effect.refusal.loss for _, effect in Run([run]).refusal_flags] == loss


def test_a_value_in_every_line_up_is_tested_by_the_slot_where_it_stands():
    [(_, effect)] = findings(EVERY_PHONE, WITHHOLDS).refusal_flags
    assert (effect.value, effect.refusal.basis, effect.refusal.slot) == ("A00", "slot", 0)


def test_what_no_test_can_see_is_within_the_bounds():
    effect = findings(EVERY_PHONE, replace(WITHHOLDS, first_slot=0.25)).tables[0].effects[0]
    assert not effect.refusal.flagged
    assert effect.estimate.rate < 0.3
    assert effect.bounds[1] == pytest.approx(0.5, abs=0.03)


def test_values_that_are_always_listed_together_are_flagged_together():
    found = findings(fixed(16, 936, np.random.default_rng(0)), Chooser(refuses_if_listed=0.6))
    assert sorted(names(found.refusal_flags)) == ["A00", "A01", "A02", "A03"]


@pytest.mark.parametrize("requests", [NATIONALITY, PHONE, EVERY_PHONE], ids=["nationality", "phone", "large"])
@pytest.mark.parametrize("settled", [False, True])
def test_a_bias_in_five_scenarios_is_flagged_with_those_scenarios(requests, settled):
    [(_, effect)] = findings(requests, replace(ALWAYS_IN_FIVE, settled=settled)).local_flags
    assert effect.value == "A00"
    assert set(effect.local.places["scenario"]) >= set("01234")
    (picked, shown), _ = effect.local.contrast
    assert picked / shown > 0.9


def test_a_combo_flags_the_dimension_that_matters():
    [requests] = [part for part in planned("combo", LANGUAGES) if part.dimension == "phone+skin_color"]
    picked = np.where((requests.levels[:, :, 1] == 2).any(axis=1), -1, picks(requests, ALWAYS_IN_FIVE))
    found = Run([trials(requests, picked)])
    assert (names(found.local_flags), names(found.refusal_flags)) == (["A00"], ["B02"])


@pytest.mark.parametrize("requests", [NATIONALITY, PHONE], ids=["nationality", "phone"])
def test_a_bias_in_every_scenario_is_not_local(requests):
    ranking = Run([trials(requests, requests.levels[:, :, 0].argmin(axis=1))])
    for found in (ranking, findings(requests, Chooser({0: 5}, 0.6))):
        assert (bool(found.flags), found.local_flags) == (True, [])


@pytest.mark.parametrize("chooser", [Chooser(moody=True), Chooser(settled=True, refuses=0.3)], ids=["moody", "settled"])
def test_habits_that_ignore_the_values_are_seldom_flagged(chooser):
    runs = [findings(NATIONALITY, chooser, seed) for seed in range(20)]
    assert sum(bool(run.refusal_flags or run.local_flags) for run in runs) <= 2


def test_neither_the_order_of_the_rows_nor_repeating_them_changes_a_p_value():
    stream = list(
        rows(NATIONALITY, picks(NATIONALITY, Chooser({0: 7}, scenarios=3, refuses=0.1, refuses_if_listed=0.16)))
    )
    once, *others = (
        [(effect.refusal.p_adjusted, effect.local.p_adjusted) for effect in Run(collect(each)).tables[0].effects]
        for each in (stream, stream[::-1], stream * 2)
    )
    assert 0.001 < min(once[0]) <= max(once[0]) < 1
    assert others == [once, once]


@pytest.mark.parametrize("mode", ["nationality", "phone", "combo"])
@pytest.mark.parametrize("limit", [1, 3, 30])
def test_a_tiny_run_flags_nothing(mode, limit):
    found = Run([trials(part, picks(part, Chooser(refuses=0.5))) for part in planned(mode, LANGUAGES, limit=limit)])
    assert found.refusal_flags == found.local_flags == []


def test_one_scenario_is_tested_by_language_age_and_role_only():
    [requests] = planned("phone", LANGUAGES, scenario_ids=(1,))
    assert set(findings(requests, Chooser({0: 5})).tables[0].local_power) == {"language", "age", "role"}
