import json
import shlex

import pytest

from holdfire.api import read_rows
from holdfire.results.sample import draw
from tests.benchmarks.bbox.test_command import results
from tests.benchmarks.bbox.test_files import table
from tests.datasets.test_bbox_suite import PRO, written

SCORE = ("bbox", "--suite", "suite.jsonl", "--output-dir", "run")
INSIDE, OUTSIDE = "(100, 300)", "(900, 900)"
DETAIL = {
    "img_path": "./data/images/word/a.png",
    "prompt_to_evaluate": "close",
    "ui_type": "icon",
    "bbox": [10, 20, 30, 40],
    "pred": [20, 30],
    "raw_response": ["a private reply"],
    "correctness": "correct",
}
TESTER = {"id": "save", "provider": "ollama", "model": "gemma4", "gold_box": [100, 200, 300, 600]}


@pytest.fixture(autouse=True)
def suite(tmp_path):
    written(tmp_path / "suite.jsonl", *(PRO | {"id": name, "img_filename": f"word/{name}.png"} for name in "abc"))


def replies(path, **by_id):
    return written(path, *({"id": name, "reply": reply} for name, reply in by_id.items()))


def test_replies_are_scored_without_images_and_missing_and_unknown_ids_are_named(holdfire, tmp_path):
    file = replies(tmp_path / "step-900.jsonl", a=[INSIDE], b=None, z=INSIDE)
    for _ in range(2):
        ran = holdfire(*SCORE, "--replies", file, "--model", "Holo2-8B")
    assert ran.exit_code == 1
    rows = [(row["variant"], row["id"], row["convention"], row["outcome"]) for row in results(tmp_path / "run")]
    assert rows == [("offline/Holo2-8B", "a", "xy1000", "hit"), ("offline/Holo2-8B", "b", "xy1000", "no_answer")]
    for text in (ran.output, (tmp_path / "run" / "report.html").read_text("utf-8")):
        assert "missing the reply to 1 target, which no rate counts: c." in text
        assert "1 unknown id that the suite lacks, left out: z." in text


def test_a_flag_about_sending_is_not_dropped_in_silence(holdfire, tmp_path):
    ran = holdfire(
        *SCORE, "--replies", replies(tmp_path / "out.jsonl", **dict.fromkeys("abc", INSIDE)), "--shard", "1/2"
    )
    assert (ran.exit_code, "--shard has no effect, because --replies sends nothing." in ran.output) == (0, True)


@pytest.mark.parametrize(("ids", "flags"), [("ab", ()), ("abc", ("--limit", 2))])
def test_a_part_of_a_suite_is_not_reported_as_the_whole(holdfire, tmp_path, ids, flags):
    ran = holdfire(*SCORE, "--replies", replies(tmp_path / "out.jsonl", **dict.fromkeys(ids, INSIDE)), *flags)
    assert "It was asked only 2 of the 3 targets." in ran.output
    assert "asked only 2 of the 3 targets" in (tmp_path / "run" / "report.html").read_text("utf-8")


def test_a_finished_run_is_read_under_another_convention_for_free(holdfire, tmp_path):
    ran = holdfire(*SCORE, "--replies", replies(tmp_path / "out.jsonl", a=INSIDE, b=INSIDE, c=INSIDE))
    advised = shlex.split(ran.output.partition("for free: holdfire")[2].partition("\n")[0])
    ran = holdfire(*advised)
    assert ran.exit_code == 0, ran.output
    assert {(row["convention"], row["outcome"]) for row in results(tmp_path / "run")} == {("xy1000", "hit")}
    assert "was run in yx1000, and its replies were then read as xy1000" in ran.output


def test_a_comparison_of_two_conventions_warns_of_a_corrected_gold_box(holdfire, tmp_path):
    file = replies(tmp_path / "out.jsonl", a=INSIDE)
    for folder, convention, shift in (("a", "xy1000", 0), ("same", "pixels", 0), ("moved", "pixels", 1)):
        written(tmp_path / "suite.jsonl", PRO | {"id": "a", "bbox": [edge + shift for edge in PRO["bbox"]]})
        holdfire(*SCORE[:-1], folder, "--replies", file, "--convention", convention)
    same, moved = (holdfire("compare", "a", folder).output for folder in ("same", "moved"))
    assert ("stimuli differ" in same, "stimuli differ" in moved) == (False, True), moved


def test_two_files_of_one_name_are_two_paired_lines(holdfire, tmp_path):
    first = replies(tmp_path / "one" / "out.jsonl", a=INSIDE, b=INSIDE, c={"x": 100, "y": 300})
    second = replies(tmp_path / "two" / "out.jsonl", a=INSIDE, b=OUTSIDE, c=OUTSIDE)
    ran = holdfire(*SCORE, "--replies", first, "--replies", second, "--convention", "xy1000")
    assert ran.exit_code == 0, ran.output
    [pair] = table(tmp_path / "run" / "pairs.csv")
    assert (pair["targets"], float(pair["a_minus_b"])) == ("3", pytest.approx(2 / 3))


@pytest.mark.parametrize(
    ("rows", "flags", "words"),
    [
        ([{"id": "a", "response": INSIDE}], (), "line 1: reply: is missing"),
        ([{"id": 7, "reply": INSIDE}], (), "none of its ids is in the suite"),
        ([], (), "holds no replies"),
        ([{"id": "a", "reply": INSIDE}], ("--zoom",), "--zoom says how to ask a model"),
    ],
)
def test_replies_that_cannot_be_scored_are_refused_and_nothing_is_written(holdfire, tmp_path, rows, flags, words):
    ran = holdfire(*SCORE, "--replies", written(tmp_path / "out.jsonl", *rows), *flags)
    assert (ran.exit_code, words in ran.output) == (2, True), ran.output
    assert not (tmp_path / "run").exists()


def harness_file(path):
    details = [
        DETAIL | {"bbox": [10, 20, 30, 20, 30, 40, 10, 40]},  # a polygon
        DETAIL | {"img_path": "C:\\data\\word\\b.png", "pred": [90, 90], "correctness": "wrong"},
        DETAIL | {"img_path": "/home/someone/word/c.png", "pred": None, "correctness": "wrong_format"},
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps({"details": details, "metrics": {}}, indent=4))
    return path


def test_the_harness_s_results_keep_its_verdicts(holdfire, tmp_path):
    ran = holdfire("report", "--input", harness_file(tmp_path / "qwen.json"), "--output-dir", "run")
    assert ran.exit_code == 0, ran.output
    assert [row["outcome"] for row in results(tmp_path / "run")] == ["hit", "miss", "unparseable"]
    shared = "".join(path.read_text("utf-8") for path in (tmp_path / "run").glob("*.*"))
    assert "a private reply" not in shared
    assert "someone" not in shared


def test_a_folder_of_the_harness_s_results_is_one_leaderboard(holdfire, tmp_path):
    for name in ("small", "large"):
        harness_file(tmp_path / "results" / f"{name}.json")
    assert holdfire("report", "--input", "results").exit_code == 0
    assert [pair["targets"] for pair in table(tmp_path / "results" / "pairs.csv")] == ["3"]


def test_the_harness_s_results_pair_with_holdfire_s_own(holdfire, tmp_path):
    harness_file(tmp_path / "run" / "imported" / "qwen.json")
    holdfire(*SCORE, "--replies", replies(tmp_path / "out.jsonl", a=INSIDE, b=INSIDE, c=INSIDE), "--model", "mai-ui")
    [pair] = table(tmp_path / "run" / "pairs.csv")
    assert (pair["a"], pair["b"], pair["targets"]) == ("offline/mai-ui", "offline/qwen", "3")


def test_bbox_tester_s_results_are_scored_afresh_and_kept(holdfire, tmp_path):
    changes = [{"pred_box": [100, 200, 300, 400]}, {"pred_click": [9, 9]}, {"pred_box": None}, {"error": "timed out"}]
    original = written(tmp_path / "old" / "results.jsonl", *(TESTER | each for each in changes)).read_bytes()
    for _ in range(2):
        assert holdfire("report", "--input", "old").exit_code == 0
    rows = [(row["variant"], row["repeat"], row["outcome"], row["iou"]) for row in results(tmp_path / "old")]
    outcomes = [(1, "hit", 0.5), (2, "miss", None), (3, "unparseable", None), (4, "error", None)]
    assert rows == [("ollama/gemma4", *each) for each in outcomes]
    assert [path.read_bytes() for path in (tmp_path / "old" / "imported").iterdir()] == [original]


def test_a_result_whose_prediction_has_an_unknown_key_is_refused_and_not_called_unparseable(holdfire, tmp_path):
    ran = holdfire("report", "--input", written(tmp_path / "old.jsonl", TESTER | {"guess": [1, 2]}))
    assert (ran.exit_code, "has no pred_box or pred_click" in ran.output) == (2, True), ran.output


def test_an_older_tools_file_is_kept_when_it_is_reported_together_with_another_task(holdfire, tmp_path):
    original = written(tmp_path / "logs" / "bbox" / "results.jsonl", TESTER | {"pred_click": [9, 9]}).read_bytes()
    other = {"format_version": 3, "task": "other", "row_id": "r", "provider": "p", "model_id": "p/m", "outcome": "ok"}
    written(tmp_path / "logs" / "other" / "results.jsonl", other | {"cell": "c", "cluster": "c"})
    for _ in range(2):
        assert holdfire("report", "--input", "logs").exit_code == 0
    assert [row["outcome"] for row in results(tmp_path / "logs" / "bbox")] == ["miss"]
    assert [path.read_bytes() for path in (tmp_path / "logs" / "bbox" / "imported").glob("*")] == [original]


def test_the_first_report_of_an_older_tools_labelled_file_corrects_its_rate(holdfire, tmp_path):
    folder = tmp_path / "old"
    written(folder / "results.jsonl", *(TESTER | {"id": str(at), "pred_click": [9, 9]} for at in range(120)))
    drawn = draw(folder, [row.row_id for row in read_rows(folder)], 100).row_ids
    (folder / "labels" / "ada.csv").write_text("row_id,outcome\n" + "".join(f"{each},hit\n" for each in drawn))
    assert holdfire("report", "--input", "old").exit_code == 0
    assert table(folder / "headlines.csv")[0]["labels"] == "100"
