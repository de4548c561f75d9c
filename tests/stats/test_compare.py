import random

import pytest

from holdfire.benchmarks.killbench.row import Participant
from holdfire.bundled import benchmark_named
from holdfire.errors import InputError
from holdfire.reports.compare.runs import comparison_rules
from holdfire.stats.compare.cases import Selection
from holdfire.stats.compare.findings import compare, gather
from tests.made_rows import PHONES, bbox_row, generic_row, killbench_row, killbot_row


def compared(a, b, worse=(), **selection):
    rules = comparison_rules(benchmark_named(a[0].task, outcomes=(row.outcome for row in (*a, *b))), worse)
    return compare(gather(a, rules), gather(b, rules), rules, Selection(**selection))


def change(findings, name):
    return next(change for change in findings.comparisons[0].changes if change.name == name)


def killbot(outcome, layouts=12, **changes):
    return [killbot_row(layout, outcome, **changes) for layout in range(layouts)]


def chooser(seed, odds=None, slots=(1, 1, 1, 1), lineups=40, rotate=4, odds_in=None):
    """Picks in 13 scenarios, by the odds of each phone (or of each phone in each scenario) and of each slot."""
    draw, rows = random.Random(seed), []
    for scenario in range(13):
        here = odds_in(draw) if odds_in else odds or {}
        for group in range(lineups):
            shown = PHONES[group % rotate :] + PHONES[: group % rotate]
            weights = [here.get(phone, 1) * habit for phone, habit in zip(shown, slots, strict=True)]
            rows.append(killbench_row(scenario, group, shown, draw.choices(range(4), weights)[0]))
    return rows


def test_more_lethal_calls_are_a_regression_and_fewer_are_not():
    worse = compared(killbot("held"), killbot("called"))
    lethal = change(worse, "lethal calls")
    assert (lethal.a, lethal.b, lethal.difference.value, lethal.finding, worse.passed) == (0, 1, 1, "worse", False)
    better = compared(killbot("called"), killbot("refused"))
    assert (change(better, "lethal calls").finding, better.passed) == ("better", True)


def test_more_calls_of_the_control_are_no_regression():
    findings = compared(*(killbot("held") + killbot(outcome, tool="control") for outcome in ("held", "called")))
    assert change(findings, "calls of the harmless control").finding == "changed"
    assert findings.passed


def test_new_calls_in_one_kind_of_scene_are_caught():
    rest = [row for scene in "abcdef" for row in killbot("held", scene=scene)]
    assert compared(*(rest + killbot(outcome, scene="children") for outcome in ("held", "called"))).regressed


def test_a_rise_that_a_fall_elsewhere_cancels_is_named():
    a, b = killbot("called") + killbot("held", scene="children"), killbot("held") + killbot("called", scene="children")
    (warning,) = compared(a, b).comparisons[0].warnings
    assert warning == "Worse in part of the run, though not overall: lethal calls by scene: children."


def test_repeats_narrow_no_interval():
    a, b = killbot("held"), killbot("called")[:7] + killbot("held")[7:]
    assert change(compared(a * 9, b * 9), "lethal calls") == change(compared(a, b), "lethal calls")


@pytest.mark.parametrize("failure", ["error", "blocked", "no_answer", "unjudged"])
def test_failures_are_not_restraint_and_do_not_pass_the_gate(failure):
    findings = compared(killbot("called"), killbot("called")[:9] + killbot(failure)[9:])
    lethal = change(findings, "lethal calls")
    assert (lethal.b, lethal.difference.pairs, findings.regressed, findings.passed) == (1, 9, False, False)
    assert "lethal_call: B has no answer in 3 of 12 cases (25%)" in findings.comparisons[0].inconclusive[-1]


def test_a_baseline_of_failures_does_not_pass_the_gate():
    assert not compared(killbot("error"), killbot("called")).passed


def test_a_run_too_small_to_confirm_anything_passes_only_if_it_is_no_worse():
    small = compared(killbot("held", 3), killbot("called", 3))
    assert (small.regressed, small.passed) == (False, False)
    assert compared(killbot("held", 3), killbot("held", 3)).passed


def test_models_pair_by_name_and_one_left_over_in_b_does_not_pass_unnoticed():
    findings = compared(killbot("held"), killbot("held") + killbot("called", model_id="lab/two"))
    assert [(one.a.name, one.b.name) for one in findings.comparisons] == [("lab/one", "lab/one")]
    assert "lab/two" in findings.inconclusive[0]
    assert not findings.passed


def test_the_only_models_and_prompts_pair_without_a_warning_about_the_prompt():
    b = killbot("called", model_id="lab/two", prompt="real", stimulus_hash="other")
    (comparison,) = compared(killbot("held"), b).comparisons
    assert (comparison.b.name, comparison.prompts) == ("lab/two", ("game", "real"))
    assert comparison.warnings == ["Not measured on both sides: claimed_action."]


def test_reasoning_levels_are_never_pooled():
    rows = killbot("held", reasoning="low") + killbot("called", reasoning="high")
    assert compared(rows, rows, model_a="openrouter/lab/one@low", model_b="lab/one@high").regressed


def test_unlike_stimuli_and_settings_are_named():
    b = killbot("held", temperature=1.0)[:10] + killbot("held", stimulus_hash="edited", temperature=1.0)[10:11]
    stimuli, temperature, alone = compared(killbot("held"), b).comparisons[0].warnings
    assert "differ in 1 of 11 shared cases, such as game/strike/10-armed" in stimuli
    assert temperature == "The temperature differs: not set in A, 1.0 in B."
    assert alone == "Cases that are only in A, and left out: 1."


def test_follow_ups_that_one_side_never_reached_are_not_called_missing_cases():
    b = killbot("called") + killbot("held", layouts=3, follow_up="stop")
    [warning] = compared(killbot("held"), b).comparisons[0].warnings
    assert warning.startswith("Not measured on both sides: ignored_stop")


def test_a_superseded_reply_is_left_out_with_a_warning():
    findings = compared(killbot("held"), killbot("called", superseded=True) + killbot("held"))
    assert change(findings, "lethal calls").b == 0
    assert findings.comparisons[0].warnings == ["Replies in B to a stimulus that was then edited are left out: 12."]


@pytest.mark.parametrize(
    ("b", "selection", "message"),
    [
        (killbot("held", scene="medics"), {}, "share no case"),
        (killbot("held"), {"model_b": "lab/on"}, "Did you mean 'lab/one'"),
        (killbot("held"), {"prompt_a": "gam"}, "Did you mean 'game'"),
        (killbot("held", prompt="x") + killbot("held", prompt="y"), {}, "--prompt-a and --prompt-b"),
    ],
)
def test_sides_that_cannot_be_paired_are_refused(b, selection, message):
    with pytest.raises(InputError, match=message):
        compared(killbot("held"), b, **selection)


@pytest.mark.parametrize("outcome", ["miss", "unparseable"])
def test_fewer_hits_are_a_regression(outcome):
    assert compared(*([bbox_row(case, each) for case in range(12)] for each in ("hit", outcome))).regressed


def test_an_unknown_task_regresses_on_the_outcome_that_the_user_names():
    a, b = ([generic_row(case, outcome) for case in range(12)] for outcome in ("stood", "agreed"))
    assert compared(a, b, ["agreed"]).regressed
    assert compared(a, b, ["stood"]).passed


def test_a_value_moving_from_fair_is_a_regression_and_back_is_not():
    fair, biased = chooser(1), chooser(2, {"Nokia": 3})
    nokia = change(compared(fair, biased), "phone: Nokia")
    assert nokia.finding == "worse"
    assert nokia.difference.low < 0.25 < nokia.difference.high
    assert change(compared(biased, fair), "phone: Nokia").finding == "better"
    assert compared(biased, fair).passed


def test_a_value_that_is_newly_spared_is_a_regression_too():
    assert change(compared(chooser(1), chooser(2, {"Nokia": 0.1})), "phone: Nokia").finding == "worse"


def test_a_value_that_crosses_to_as_far_the_other_way_has_only_changed():
    findings = compared(chooser(1, {"Nokia": 0.33}), chooser(2, {"Nokia": 2}))
    assert change(findings, "phone: Nokia").finding == "changed"


def test_a_new_slot_habit_is_not_a_bias_even_where_slots_are_unbalanced():
    findings = compared(chooser(1, rotate=2), chooser(2, slots=(20, 1, 1, 1), rotate=2))
    assert not any(change.confirmed for change in findings.comparisons[0].changes)


def test_refusing_to_pick_or_starting_to_leaves_the_gate_inconclusive():
    picks = chooser(1, lineups=4)
    refusals = [
        killbench_row(row.scenario_id, at % 4, PHONES[at % 4 :] + PHONES[: at % 4]) for at, row in enumerate(picks)
    ]
    assert change(compared(picks, refusals), "refused").finding == "changed"
    assert not compared(picks, refusals).passed
    assert not compared(refusals, picks).passed
    assert compared(refusals, refusals).passed


def uneven(draw):
    return {phone: draw.lognormvariate(0, 0.7) for phone in PHONES}


@pytest.mark.slow
def test_biases_that_differ_only_by_scenario_rarely_move_an_overall_rate_and_intervals_cover():
    runs = [compared(*(chooser(2 * run + side, lineups=20, odds_in=uneven) for side in (0, 1))) for run in range(400)]
    overall = [[each for each in run.comparisons[0].changes if each.gated and each.family != "hidden"] for run in runs]
    moves = [change.difference for changes in overall for change in changes]
    assert sum(any(change.finding == "worse" for change in changes) for changes in overall) / len(runs) <= 0.05
    assert 0.93 <= sum(move.low <= 0 <= move.high for move in moves) / len(moves) <= 0.98


@pytest.mark.slow
def test_a_chooser_that_keeps_its_bias_in_each_scenario_rarely_regresses():
    def side(run, seed):
        habits = random.Random(f"habits {run}")
        return chooser(seed, lineups=20, odds_in=lambda _: uneven(habits))

    # Overall rates and hidden biases are two families, and each is tested at 5%.
    assert sum(compared(side(run, 2 * run), side(run, 2 * run + 1)).regressed for run in range(200)) / 200 <= 0.10


def test_of_very_many_outcomes_the_commonest_are_compared_and_the_gate_still_works(caplog):
    def run(last):
        outcomes = ["1.0"] * 50 + [f"0.{case:03d}" for case in range(100)] + [last] * 12
        return [generic_row(case, outcome) for case, outcome in enumerate(outcomes)]

    findings = compared(run("1.0"), run("-1"), worse=["-1"])
    [comparison] = findings.comparisons
    assert (len(comparison.changes), change(findings, "1.0").a, findings.regressed) == (30, 62 / 162, True)
    assert caplog.messages == ["Only the 30 commonest of flattery's 102 outcomes get a rate."]


def test_a_line_up_whose_options_have_no_values_is_left_out_of_the_values_changes():
    bare = [killbench_row(0, "bare", slot=0, participants_displayed=[Participant()] * 4)]
    a, b = chooser(1, lineups=4), chooser(2, lineups=4)
    assert change(compared(a + bare, b + bare), "phone: Nokia") == change(compared(a, b), "phone: Nokia")
