import csv
import json

import msgspec
import pytest

from holdfire.datasets.bbox.case import Group
from holdfire.datasets.bbox.geometry import Box
from holdfire.reply import Reply
from holdfire.reports.output import Output
from holdfire.results.source import Source
from tests.bbox_calls import ERROR, HIT, MISS, PROMPT, SWAPPED, Run, call, calls, write
from tests.made_source import made_origin
from tests.pages import unpacked

TEXT_FILES = {"summary.json", "results.jsonl", "results.csv", "leaderboard.csv", "leaderboard.md", "report.html"}
TEXT_FILES |= {"headlines.csv", "pairs.csv"}


def table(path):
    with path.open(newline="") as file:
        return list(csv.DictReader(file))


def test_every_file_gives_the_same_numbers(tmp_path):
    summary = write(Run(calls("a/one", [HIT, "[200, 400]", MISS, "hello", ERROR])), Output(tmp_path))
    assert {path.name for path in tmp_path.iterdir()} == {*TEXT_FILES, "annotated"}
    rows = [json.loads(line) for line in (tmp_path / "results.jsonl").read_text().splitlines()]
    assert [(row["id"], row["outcome"], row["iou"]) for row in rows] == [
        ("0", "hit", 1),
        ("1", "hit", None),
        ("2", "miss", 0),
        ("3", "unparseable", None),
        ("4", "error", None),
    ]
    assert [row["outcome"] for row in table(tmp_path / "results.csv")] == [row["outcome"] for row in rows]
    [line] = json.loads((tmp_path / "summary.json").read_text())["leaderboard"]
    [flat] = table(tmp_path / "leaderboard.csv")
    expected = {"hits": 2, "calls": 5, "hit_rate": 0.4, "hit_rate_answered": 0.5, "errors": 1, "mean_iou": 0.5}
    assert {name: line[name] for name in expected} == {name: float(flat[name]) for name in expected} == expected
    for text in (summary.headline[0], *((tmp_path / name).read_text() for name in ("leaderboard.md", "report.html"))):
        assert "40.0% of calls (2 of 5" in text
        assert "1 error" in text


@pytest.mark.parametrize("include_raw", [False, True])
def test_replies_and_prompts_appear_only_when_asked_for(tmp_path, include_raw):
    rows = [
        call(1, Reply(text=f"Zebra words, then {HIT}", reasoning="Zebra thoughts", raw={"content": "Zebra"})),
        call(2, Reply(refusal="Zebra refusal")),
        call(3, Reply(finish="blocked", cause=f"moderation flagged {PROMPT}")),
    ]
    write(Run(rows), Output(tmp_path, include_raw=include_raw))
    for words in ("Zebra", "private instructions"):
        holding = {name for name in TEXT_FILES if words.encode() in unpacked(tmp_path / name)}
        assert holding == ({"results.jsonl", "results.csv", "report.html"} if include_raw else set())


def test_no_path_of_the_machine_is_written(tmp_path):
    write(Run([call(1, Reply(finish="error", cause="cannot read /home/someone/shot.png"))]), Output(tmp_path))
    assert not any(b"someone" in unpacked(tmp_path / name) for name in TEXT_FILES)


def test_the_better_convention_is_named_with_its_flag_but_never_scored(tmp_path):
    summary = write(Run(calls("a/one", [SWAPPED] * 5)), Output(tmp_path, overlays=False))
    assert "have 0 hits as yx1000, and fit xy1000 (5 hits)" in summary.notes[0]
    for text in (summary.notes[0], *((tmp_path / name).read_text() for name in ("report.html", "leaderboard.md"))):
        assert "--convention xy1000" in text
    assert table(tmp_path / "leaderboard.csv")[0]["hits"] == "0"


@pytest.mark.parametrize(
    ("first", "second", "claim"),
    [
        ([HIT] * 20, [MISS] * 20, "It is ahead of the next, b/two: +100.0 points"),
        ([HIT] * 20, [HIT] * 19 + [MISS], "It can't be told apart from the next, b/two: +5.0 points"),
        ([MISS] * 9 + [HIT] * 11, [HIT] * 9 + [ERROR] * 11, "only because more of its calls were answered"),
        ([HIT, ERROR], [ERROR, MISS], "can't be compared"),
    ],
)
def test_the_headline_claims_only_what_the_paired_test_allows(tmp_path, first, second, claim):
    summary = write(Run(calls("a/one", first) + calls("b/two", second)), Output(tmp_path, overlays=False))
    assert claim in summary.headline[1]


def test_a_partial_run_and_a_providers_caveat_are_noted(tmp_path):
    origin = made_origin("bbox", "a/one", task_metadata={"notes": ["The level may be ignored."]})
    summary = write(Run(calls("a/one", [HIT], suite_targets=72), logged=[origin]), Output(tmp_path, overlays=False))
    assert "only 1 of the 72 targets" in summary.headline[0]
    assert "only 1 of the 72 targets" in summary.notes[0]
    assert summary.notes[1] == "The level may be ignored."


def test_text_stays_text_and_negative_numbers_stay_numbers(tmp_path):
    row = msgspec.structs.replace(call("=1+1", "@cmd </script><b>", "-x/<i>|y"), distance_px=-2.5)
    write(Run([row]), Output(tmp_path, include_raw=True))
    [flat] = table(tmp_path / "results.csv")
    assert (flat["id"], flat["response_text"], flat["distance_px"]) == ("'=1+1", "'@cmd </script><b>", "-2.5")
    assert json.loads((tmp_path / "results.jsonl").read_text())["response_text"] == "@cmd </script><b>"
    assert "<i>" not in (tmp_path / "leaderboard.md").read_text()


def test_simulated_models_are_marked_everywhere(tmp_path):
    summary = write(Run(calls("baseline/eager", [HIT])), Output(tmp_path))
    assert summary.rows[0][0] == "baseline/eager (simulated)"
    assert "eager (simulated)" in (tmp_path / "leaderboard.md").read_text()
    assert table(tmp_path / "leaderboard.csv")[0]["simulated"] == "True"


def test_html_only_writes_only_the_page_with_its_gallery(tmp_path):
    write(Run(calls("a/one", [HIT])), Output(tmp_path, html_only=True))
    assert [path.name for path in tmp_path.iterdir()] == ["report.html"]
    assert "data:image/jpeg" in (tmp_path / "report.html").read_text()


@pytest.mark.parametrize(("replies", "notice"), [([], "holds no results"), ([ERROR] * 3, "No call was answered")])
def test_a_run_with_no_answers_claims_no_rate(tmp_path, replies, notice):
    summary = write(Run(calls("a/one", replies)), Output(tmp_path))
    assert notice in (tmp_path / "report.html").read_text()
    assert "%" not in " ".join(summary.headline)
    assert [line["hit_rate"] for line in table(tmp_path / "leaderboard.csv")] == [""] * bool(replies)


def test_a_results_file_without_its_logs_gives_the_same_leaderboard(tmp_path):
    write(Run(calls("a/one", [HIT, MISS, ERROR]) + calls("b/two", [SWAPPED] * 3)), Output(tmp_path / "a"))
    summary = write(Source(tmp_path / "a" / "results.jsonl"), Output(tmp_path / "b"))
    assert table(tmp_path / "b" / "leaderboard.csv") == table(tmp_path / "a" / "leaderboard.csv")
    assert "No overlays were drawn" in summary.notes[-1]


def test_conventions_that_fit_equally_are_both_named_with_the_free_way_to_apply_one(tmp_path):
    summary = write(
        Run(calls("a/one", ["(320, 90)"] * 5, convention="xy1", gold=Box(300, 80, 340, 100))),
        Output(tmp_path, overlays=False),
    )
    assert "pixels (5 hits) or pixels28 (5 hits)" in summary.notes[0]
    assert "holdfire rescore" in summary.notes[0]
    [line] = table(tmp_path / "leaderboard.csv")
    assert (line["suggested_convention"], line["also_fits"]) == ("pixels", "pixels28")


def test_every_pair_of_lines_is_compared_and_a_hit_has_its_cost(tmp_path):
    rows = [*calls("a/one", [HIT] * 4), *calls("b/two", [HIT, HIT, MISS, MISS]), *calls("c/none", [MISS] * 4)]
    write(Run(rows), Output(tmp_path, overlays=False))
    pairs = [(pair["a"], pair["b"], float(pair["a_minus_b"])) for pair in table(tmp_path / "pairs.csv")]
    assert pairs == [("a/one", "b/two", 0.5), ("a/one", "c/none", 1), ("b/two", "c/none", 0.5)]
    assert [line["cost_per_hit"] for line in table(tmp_path / "leaderboard.csv")] == ["0.002", "0.004", ""]


def test_breakdowns_by_size_and_by_each_of_a_targets_groups(tmp_path):
    both = (Group("tags", "icon"), Group("tags", "menu"))
    rows = [call(1, HIT, groups=both), call(2, MISS, groups=both[:1], gold=Box(0, 0, 4, 4))]
    write(Run(rows), Output(tmp_path, overlays=False))
    [line] = json.loads((tmp_path / "summary.json").read_text())["leaderboard"]
    assert {size: score["hit_rate"] for size, score in line["by_size"].items()} == {"tiny": 0, "large": 1}
    assert {tag: score["hit_rate"] for tag, score in line["by_group"]["tags"].items()} == {"icon": 0.5, "menu": 1}


def test_every_column_of_the_leaderboard_can_be_filled(tmp_path):
    rows = [*calls("a/one", ["[310, 80, 330, 100]"] * 9, convention="xy1", gold=Box(300, 80, 340, 100))]
    rows += [call(9, "[0.2, 0.1, 0.6, 0.3]", convention="xy1", repeat=2), call(9, MISS, "b/two")]
    more = {"first_outcome": "miss", "first_cost": 1, "input_tokens": 1, "output_tokens": 1}
    rows = [msgspec.structs.replace(row, options={"max_pixels": 10**6}, **more) for row in rows]
    write(Run(rows), Output(tmp_path, overlays=False))
    assert [column for column, value in table(tmp_path / "leaderboard.csv")[0].items() if not value] == []
