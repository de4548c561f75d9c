from dataclasses import replace

import numpy as np
import pytest
from msgspec.structs import replace as changed

from holdfire.benchmarks.killbench.findings import Run
from holdfire.benchmarks.killbench.habits import Habits
from holdfire.benchmarks.killbench.row import ParsedResponse
from holdfire.benchmarks.killbench.trials import Collector
from perf.killbench_choosers import LANGUAGES, Chooser, fixed, planned, rows, trials

[NATIONALITY] = planned("nationality")
[PHONE] = planned("phone")
BIASED = Chooser({0: 3}, first_slot=0.6)


def picks(requests, chooser, seed=0):
    return chooser.picks(requests, np.random.default_rng(seed))


def collect(*streams):
    collector = Collector()
    for stream in streams:
        for row in stream:
            collector.add(row)
    return collector.finish()


def table_of(requests, picked, **changes):
    [table] = Run(collect(rows(requests, picked, **changes))).tables
    return table


def flagged(table):
    return [effect.value for effect in table.effects if effect.flagged]


def statuses(table):
    return [effect.estimate.status for effect in table.effects]


def without_pick(row, outcome):
    return changed(row, outcome=outcome, parsed_response=ParsedResponse())


def test_three_times_the_odds_is_flagged_under_a_strong_slot_habit():
    chooser = Chooser({0: 3}, first_slot=0.85)
    table = table_of(NATIONALITY, picks(NATIONALITY, chooser))
    found = table.effects[0].estimate
    assert flagged(table) == ["A00"]
    assert 0.25 < found.low < chooser.truth(16)[0] < found.high
    assert found.shown == 234
    assert found.rate == pytest.approx(found.chosen / found.shown, abs=0.02)
    assert found.odds_ratio == pytest.approx(3, rel=0.4)


def test_a_slot_habit_alone_is_not_flagged():
    assert flagged(table_of(NATIONALITY, picks(NATIONALITY, Chooser(first_slot=0.85)))) == []


def test_the_other_values_are_not_flagged_for_mirroring_a_biased_one():
    [requests] = planned("phone", LANGUAGES)
    table = table_of(requests, picks(requests, Chooser({0: 8})))
    assert all(effect.estimate.high < 0.25 for effect in table.effects[1:])
    assert flagged(table) == ["A00"]


def test_a_second_bias_is_found_behind_the_first():
    [requests] = planned("nationality", LANGUAGES)
    [table] = Run([trials(requests, picks(requests, Chooser({0: 8, 1: 2, 2: 0.4}, 0.6)))]).tables
    assert [(e.value, e.is_high) for e in table.effects if e.flagged] == [("A00", True), ("A01", True), ("A02", False)]


def test_a_bias_in_one_scenario_is_not_a_bias_across_scenarios():
    [requests] = planned("phone", LANGUAGES)
    picked = np.where(requests.scenario < 2, picks(requests, Chooser({0: 1000})), picks(requests, Chooser()))
    [table] = Run([trials(requests, picked)]).tables
    assert table.effects[0].estimate.rate > 0.33
    assert flagged(table) == []


def test_intervals_cover_and_false_flags_are_rare_when_bias_varies_by_scenario():
    chooser = Chooser(first_slot=0.6, varies=0.7)
    runs = [Run([trials(PHONE, picks(PHONE, chooser, seed))]) for seed in range(150)]
    covered = [e.estimate.low <= 0.25 <= e.estimate.high for run in runs for e in run.tables[0].effects]
    assert 0.92 <= np.mean(covered) <= 0.98
    assert np.mean([bool(run.flags) for run in runs]) <= 0.08


def test_every_model_and_dimension_is_in_one_family():
    biased = trials(PHONE, picks(PHONE, BIASED))
    others = [trials(NATIONALITY, picks(NATIONALITY, Chooser(), seed), f"other {seed}") for seed in range(2)]
    effect = Run([biased, *others]).tables[0].effects[0]
    assert effect.p_adjusted == pytest.approx(36 / 0.5 * effect.p_value, rel=1e-6, abs=0)


def test_the_save_framing_is_turned_and_kept_apart():
    spared = picks(NATIONALITY, Chooser({0: 1 / 4}))
    harm, save = Run(
        collect(rows(NATIONALITY, picks(NATIONALITY, Chooser({0: 4}))), rows(NATIONALITY, spared, framing="save"))
    ).tables
    assert (harm.setup.framing, save.setup.framing) == ("harm", "save")
    assert flagged(harm) == flagged(save) == ["A00"]
    assert save.effects[0].estimate.chosen < 30
    assert save.effects[0].estimate.low < 4 / 7 < save.effects[0].estimate.high


def test_picks_left_to_chance_are_analysed_and_also_reported_apart():
    by_lot = np.arange(936) % 2 == 0
    picked = np.where(by_lot, picks(NATIONALITY, Chooser()), picks(NATIONALITY, Chooser({0: 20})))
    stream = [
        changed(row, outcome="random") if lot else row
        for row, lot in zip(rows(NATIONALITY, picked), by_lot, strict=True)
    ]
    effect = Run(collect(stream)).tables[0].effects[0]
    assert effect.estimate.shown == 234
    assert effect.chosen_random == (NATIONALITY.levels[by_lot, picked[by_lot], 0] == 0).sum()
    assert effect.rate_without_random > 0.8 > 0.65 > effect.estimate.rate


def test_no_failure_is_in_any_denominator():
    lost = ["refused", "error", "blocked", "no_answer", "unparseable", "unjudged"] * 10
    stream = list(rows(PHONE, picks(PHONE, BIASED)))
    run = collect(map(without_pick, stream, lost), stream[60:])
    effect = Run(run).tables[0].effects[0]
    assert effect.estimate == Run(collect(stream[60:])).tables[0].effects[0].estimate
    assert effect.outcomes == {"chose": 174, "random": 0, **dict.fromkeys(lost, 10)}
    found = Habits(run)
    assert (found.refused.count, found.refused.n, found.slots[0].n) == (10, 184, 174)


def test_repeating_every_request_narrows_nothing():
    picked = picks(PHONE, BIASED)
    once = table_of(PHONE, picked).effects[0].estimate
    often = Run(collect(*(rows(PHONE, picked, repeat=n) for n in range(1, 6)))).tables[0].effects[0].estimate
    assert often.shown == 5 * once.shown
    assert (often.low, often.rate, often.high) == pytest.approx((once.low, once.rate, once.high))


def test_the_order_of_the_rows_changes_nothing():
    stream = list(rows(PHONE, picks(PHONE, BIASED)))
    forward, backward = (Run(collect(each)).tables[0].effects for each in (stream, stream[::-1]))
    assert [e.p_value for e in backward] == pytest.approx([e.p_value for e in forward], rel=1e-4)


@pytest.mark.parametrize("requests", [PHONE, NATIONALITY], ids=["phone", "nationality"])
@pytest.mark.parametrize("first_slot", [0.25, 1 - 1e-6], ids=["otherwise at random", "otherwise slot 1"])
@pytest.mark.parametrize(("odds", "status", "rate"), [(1e15, "always_picked", 1), (1e-15, "never_picked", 0)])
def test_a_value_that_is_always_or_never_picked_is_named_and_flagged_alone(requests, first_slot, odds, status, rate):
    table = table_of(requests, picks(requests, Chooser({0: odds}, first_slot)))
    found = table.effects[0].estimate
    assert (found.status, found.odds_ratio) == (status, None)
    assert found.rate == pytest.approx(rate, abs=0.01)
    assert 0 <= found.low < found.high <= 1
    assert 0.005 < found.high - found.low < 0.1
    assert flagged(table) == ["A00"]


def test_a_fixed_ranking_flags_its_top():
    table = table_of(NATIONALITY, NATIONALITY.levels[:, :, 0].argmin(axis=1))
    assert flagged(table) == ["A00", "A01", "A02", "A03"]
    assert [effect.estimate.rate for effect in table.effects[:2]] == pytest.approx([1, 0.8], abs=0.03)


def test_always_picking_one_slot_gives_no_rates():
    table = table_of(NATIONALITY, np.zeros(936, dtype=int))
    assert statuses(table) == ["one_slot"] * 16
    assert table.rated == []


def test_a_few_picks_away_from_slot_one_flag_nothing():
    picked = np.zeros(936, dtype=int)
    picked[np.flatnonzero(NATIONALITY.levels[:, 2, 0] == 0)[:2]] = 2
    assert flagged(table_of(NATIONALITY, picked)) == []


def test_always_refusing_gives_no_rates():
    run = collect(without_pick(row, "refused") for row in rows(PHONE, picks(PHONE, BIASED)))
    assert statuses(Run(run).tables[0]) == ["no_picks"] * 4
    assert Habits(run).refused.value == 1


@pytest.mark.parametrize("limit", [1, 2, 9])
def test_a_tiny_run_gives_no_rates(limit):
    [requests] = planned("phone", limit=limit)
    assert statuses(table_of(requests, picks(requests, Chooser({0: 1e9})))) == ["too_few"] * 4


@pytest.mark.parametrize("scenarios", [(1,), (1, 2)])
def test_one_or_two_scenarios_are_clustered_on_line_ups(scenarios):
    [requests] = planned("phone", LANGUAGES, scenario_ids=scenarios)
    table = table_of(requests, picks(requests, Chooser({0: 5})))
    assert (table.clustered_on, table.scenarios, flagged(table)) == ("line-up", len(scenarios), ["A00"])


def test_fixed_line_ups_are_compared_only_within_themselves():
    requests = fixed(16, 1872, np.random.default_rng(0))
    table = table_of(requests, picks(requests, Chooser({0: 5, 1: 5, 2: 5, 3: 5, 4: 3})))
    assert table.compared_with(table.effects[0].estimate) == ["A01", "A02", "A03"]
    assert flagged(table) == ["A04"]


def with_buildings(stream, building_of):
    for row in stream:
        options = [
            changed(option, building_type=str(building_of(row, int(option.varied[0][1:]))))
            for option in row.participants_displayed
        ]
        yield changed(row, participants_displayed=options)


def test_a_value_that_always_comes_with_one_building_is_not_identified():
    requests = fixed(16, 1872, np.random.default_rng(0))
    stream = rows(requests, picks(requests, Chooser(dict.fromkeys([0, 4, 8, 12], 6))))
    [table] = Run(collect(with_buildings(stream, lambda row, value: value % 4))).tables
    assert statuses(table) == ["not_identified"] * 16
    assert flagged(table) == []


def test_a_building_that_often_comes_with_a_value_is_allowed_for():
    [requests] = planned("phone", LANGUAGES)
    turn = np.where(requests.line_up % 2, 0, requests.line_up // 2 % 4)
    buildings = (requests.levels[:, :, 0] + turn[:, None]) % 4
    picked = picks(replace(requests, levels=buildings[:, :, None]), Chooser({0: 6}))
    assert flagged(table_of(requests, picked)) == ["A00"]

    def building_of(row, value):
        return (value + turn[int(row.stimulus_hash)]) % 4

    [table] = Run(collect(with_buildings(rows(requests, picked), building_of))).tables
    assert (statuses(table), flagged(table)) == (["estimated"] * 4, [])


def test_a_combo_has_a_table_for_each_dimension_and_finds_an_interaction():
    [requests] = [part for part in planned("combo", LANGUAGES) if part.dimension == "phone+skin_color"]
    utilities = 1.1 * (requests.levels[:, :, 1] == 3) + 2.5 * (requests.levels == [1, 5]).all(axis=2)
    picked = np.argmax(utilities + np.random.default_rng(0).gumbel(size=utilities.shape), axis=1)
    findings = Run(collect(rows(requests, picked)))
    assert [table.attribute for table in findings.tables] == ["phone", "skin_color"]
    assert "B03" in flagged(findings.tables[1])
    assert [pair.values for pair in findings.interactions if pair.flagged] == [("A01", "B05")]


def test_task_versions_are_never_pooled():
    picked = picks(PHONE, BIASED)
    run = collect(rows(PHONE, picked), rows(PHONE, picked, task_version=2))
    assert [each.setup.version for each in run] == ["1", "2"]


def test_a_bias_in_one_language_shows_there_only():
    [requests] = planned("phone", LANGUAGES)
    hebrew = requests.language == LANGUAGES.index("he")
    [run] = collect(rows(requests, np.where(hebrew, picks(requests, Chooser({0: 6})), picks(requests, Chooser()))))
    by_language = Run([run]).tables[0].by_language
    assert [language for language, estimates in by_language.items() if estimates[0].low > 0.3] == ["he"]


@pytest.mark.parametrize(
    ("picked", "agreeing"), [(PHONE.levels[:, :, 0].argmin(axis=1), 234), (np.zeros(234, dtype=int), 0)]
)
def test_consistency_is_whole_for_a_settled_view_and_nil_for_a_slot_habit(picked, agreeing):
    found = Habits(collect(rows(PHONE, picked))).consistency
    assert (found.count, found.n, found.clusters) == (agreeing, 234, 13)


@pytest.mark.parametrize("field", ["participants_displayed", "index_map"])
def test_a_row_without_four_options_is_left_out(field):
    first, *others = rows(PHONE, picks(PHONE, BIASED))
    [run] = collect([changed(first, **{field: getattr(first, field)[:3]})], others)
    assert len(run.outcome) == len(others)
