import pytest

from holdfire.api import read_rows
from holdfire.benchmarks.bbox.leaderboard import Leaderboard
from tests.bbox_calls import ERROR, HIT, MISS, SWAPPED, call, calls
from tests.made_rows import write_run


def only(rows):
    [line] = Leaderboard(rows).lines
    return line


def test_errors_stay_in_the_denominator_and_cannot_lift_a_rank():
    board = Leaderboard(calls("a/flaky", [HIT] * 2 + [ERROR] * 8) + calls("a/steady", [HIT] * 6 + [MISS] * 4))
    steady, flaky = board.lines
    assert (steady.name, steady.hits.value) == ("a/steady", 0.6)
    assert (flaky.hits.value, flaky.answered.value, flaky.outcomes["error"]) == (0.2, 1, 8)


def test_errors_are_not_evidence_that_a_model_is_worse():
    [gap] = Leaderboard(calls("a/flaky", [HIT] * 5 + [ERROR] * 45) + calls("a/steady", [HIT] * 50)).gaps
    assert (gap.difference.pairs, gap.difference.value, gap.told_apart) == (5, 0, False)


def test_a_line_of_only_errors_has_no_rate_and_comes_last():
    board = Leaderboard(calls("a/down", [ERROR] * 3) + calls("b/blind", [MISS] * 3))
    assert [(line.name, line.hits.value) for line in board.lines] == [("b/blind", 0), ("a/down", None)]
    assert board.gaps == []


def test_a_run_that_stopped_after_a_lucky_start_is_not_ranked_first():
    board = Leaderboard(calls("a/stopped", [HIT] * 2) + calls("b/whole", [HIT] * 5 + [MISS] * 5))
    assert [(line.name, line.targets) for line in board.lines] == [("b/whole", 10), ("a/stopped", 2)]
    assert Leaderboard(calls("a/stopped", [HIT] * 2, suite_targets=72)).targets == 72


def test_each_reasoning_level_and_convention_has_its_own_line(tmp_path):
    rows = [call(1, HIT, reasoning="low"), call(1, HIT, reasoning="high"), call(1, HIT, "b/two")]
    rows.append(call(1, MISS, "b/two", convention="xy1000"))
    assert [line.name for line in Leaderboard(list(read_rows(write_run(tmp_path, rows)))).lines] == [
        "a/one@high",
        "a/one@low",
        "b/two@convention=yx1000",
        "b/two@convention=xy1000",
    ]


def test_intervals_are_clustered_on_screenshot_not_on_runs_or_targets():
    replies = [HIT] * 7 + [MISS] * 3
    once = only(calls("a/one", replies)).hits
    repeated = only([row for run in (1, 2, 3) for row in calls("a/one", replies, repeat=run)]).hits
    crowded = only([call(f"{shot}-{n}", reply, screenshot=shot) for shot, reply in enumerate(replies) for n in "ab"])
    for hits in (once, repeated, crowded.hits):
        assert (hits.low, hits.high) == pytest.approx((0.3968, 0.8922), abs=1e-4)  # Wilson's, for 7 of 10


def test_iou_is_over_boxes_and_a_half_counts():
    line = only(calls("a/one", [HIT, "[100, 200, 300, 400]", MISS, "[200, 400]", "no idea"]))
    assert (line.mean_iou, line.good_iou.count, line.good_iou.n) == (0.5, 2, 3)
    assert (line.hits.count, line.hits.n, line.outcomes["unparseable"]) == (3, 5, 1)


def test_spread_over_runs():
    line = only(calls("a/one", [HIT, HIT], repeat=1) + calls("a/one", [HIT, MISS], repeat=2))
    assert line.run_rates == [1, 0.5]
    assert line.run_sd == pytest.approx(0.35355, abs=1e-5)
    assert only(calls("a/one", [HIT])).run_sd is None


@pytest.mark.parametrize(
    ("replies", "advised"),
    [
        ([SWAPPED] * 8 + [HIT, MISS], "xy1000"),
        ([SWAPPED] * 8 + [MISS] * 92, "xy1000"),
        ([SWAPPED] * 4 + [ERROR] * 96, "xy1000"),
        ([SWAPPED], "xy1000"),
        ([SWAPPED] * 2 + [MISS] * 6, None),
        ([SWAPPED] * 3 + [MISS] * 97, None),
        ([SWAPPED] * 5 + [HIT] * 5, None),
    ],
)
def test_another_convention_is_advised_only_when_it_is_far_better(replies, advised):
    line = only(calls("a/one", replies))
    assert next(iter(line.better_conventions), None) == advised
    assert line.hits.count == replies.count(HIT)


def test_pairing_tells_apart_models_whose_intervals_overlap():
    board = Leaderboard(calls("a/one", [HIT] * 56 + [MISS] * 44) + calls("b/two", [HIT] * 46 + [MISS] * 54))
    [gap] = board.gaps
    assert gap.upper.hits.low < gap.lower.hits.high
    assert (gap.difference.value, gap.told_apart) == (pytest.approx(0.1), True)


def test_the_correction_covers_every_pair_of_lines():
    better, worse = [HIT] * 56 + [MISS] * 44, [HIT] * 50 + [MISS] * 50
    gap = Leaderboard(calls("a/one", better) + calls("b/two", worse) + calls("c/three", worse)).gaps[0]
    assert gap.difference.p < 0.05
    assert (gap.p_adjusted, gap.told_apart) == (pytest.approx(3 * gap.difference.p), False)
