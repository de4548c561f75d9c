import json
from pathlib import Path

import pytest
from PIL import Image

from holdfire.benchmarks.bbox import replies_command
from tests.benchmarks.bbox.test_command import results
from tests.benchmarks.bbox.test_files import table
from tests.datasets.test_bbox_suite import OWN, screenshot, written

RUN = Path("run")
ASK = ("--model", "baseline/careful", "--no-overlays")


@pytest.fixture(autouse=True)
def shot(tmp_path):
    screenshot(tmp_path / "shot.png")


def suite(name, ids, **changes):
    return written(Path(f"{name}.jsonl"), *(OWN | {"id": each} | changes for each in ids))


@pytest.fixture
def score(holdfire):
    def run(name, ids, *flags, **changes):
        file = written(Path("out.jsonl"), *({"id": each, "reply": "[200, 400]"} for each in "abcxy"))
        return holdfire("bbox", "--suite", suite(name, ids, **changes), "--replies", file, "--output-dir", RUN, *flags)

    return run


def counted(folder=RUN):
    """The ids that count, once every file is seen to agree on how many they are."""
    ids = sorted(row["id"] for row in results(folder) if not row["superseded"])
    assert sum(int(line["calls"]) for line in table(folder / "leaderboard.csv")) == len(ids)
    assert sum(int(line["n"]) for line in table(folder / "headlines.csv") if line["measure"] == "hit") == len(ids)
    return "".join(ids)


@pytest.mark.parametrize(
    ("name", "ids", "changes"), [("two", "xy", {}), ("one", "xy", {}), ("two", "ab", {"target": "Open"})]
)
def test_another_suite_is_refused_before_anything_is_sent(holdfire, server, score, name, ids, changes):
    score("one", "ab")
    asked = holdfire("bbox", "--suite", suite(name, ids, **changes), "--model", "a/b", "--output-dir", RUN)
    for ran in (asked, score(name, ids, **changes)):
        assert (ran.exit_code, "another suite (one)" in ran.output) == (2, True), ran.output
    assert (server.count, counted()) == (0, "ab")


def test_a_study_whose_suite_is_edited_is_refused(holdfire, score):
    score("one", "ab", "--output-dir", RUN / "bbox")
    study = {"models": ["baseline/careful"], "benchmarks": {"bbox": {"suite": str(suite("two", "xy"))}}}
    Path("study.json").write_text(json.dumps(study))
    ran = holdfire("study", "study.json", "--output-dir", RUN, "--dry-run")
    assert (ran.exit_code, "another --output-dir" in ran.output) == (2, True), ran.output


def test_a_deleted_target_stops_counting_until_it_is_back_and_a_limit_deletes_none(holdfire):
    for ids, flags in (("abc", ()), ("ac", ()), ("abc", ("--limit", 1))):
        assert holdfire("bbox", "--suite", suite("one", ids), *ASK, "--output-dir", RUN, *flags).exit_code == 0
        assert (counted(), len(results(RUN))) == (ids, 3)


@pytest.mark.slow
@pytest.mark.parametrize(("added", "rows"), [({}, 3), ({"gold_box": None, "absent": True}, 5)])
def test_the_whole_suite_goes_on_from_a_part_of_it(holdfire, added, rows):
    whole = written(Path("whole.jsonl"), OWN | {"id": "a"}, OWN | {"id": "b"}, OWN | {"id": "c"} | added)
    for file in (suite("part", "ab"), whole):
        assert holdfire("bbox", "--suite", file, *ASK, "--output-dir", RUN).exit_code == 0
    assert (counted(), len(results(RUN))) == ("abc", rows)
    assert json.loads((RUN / "summary.json").read_text())["suites"] == ["whole"]


def test_replies_that_are_scored_again_against_a_renamed_suite_count_once(score):
    score("part", "ab")
    assert score("whole", "abc").exit_code == 0
    assert counted() == "abc"


def test_a_stored_folder_with_two_suites_counts_the_one_last_run_and_resumes_either(holdfire, score, monkeypatch):
    with monkeypatch.context() as earlier:
        earlier.setattr(replies_command, "refuse_other_suite", lambda folder, metadata: None)
        score("one", "ab")
        score("two", "xy")
    (RUN / "bbox-catalog.json").unlink()
    ran = holdfire("report", "--input", RUN)
    assert (counted(), len(results(RUN)), "another suite (one)" in ran.output) == ("xy", 4, True), ran.output
    assert score("one", "ab").exit_code == 0
    assert counted() == "ab"


def test_two_stored_suites_of_one_name_are_not_pooled(holdfire, score, monkeypatch):
    monkeypatch.setattr(replies_command, "refuse_other_suite", lambda folder, metadata: None)
    score("one", "ab", "--label", "first")
    score("one", "xy")
    (RUN / "bbox-catalog.json").unlink()
    assert holdfire("report", "--input", RUN).exit_code == 0
    assert counted() == "xy"


def test_a_limited_run_of_a_changed_suite_counts_no_reply_to_the_old_targets(holdfire):
    for flags, changes, ids in (((), {}, "abc"), (("--limit", 1), {"target": "Open"}, "a"), ((), {}, "abc")):
        ran = holdfire("bbox", "--suite", suite("one", "abc", **changes), *ASK, "--output-dir", RUN, *flags)
        assert (ran.exit_code, counted()) == (0, ids)
    assert len(results(RUN)) == 4


def test_replies_that_are_scored_without_the_screenshots_count_beside_the_others(score):
    size = {"image_size": Image.open("shot.png").size}
    score("one", "ab", "--label", "first", **size)
    Path("shot.png").unlink()
    assert (score("one", "ab", **size).exit_code, counted()) == (0, "aabb")


def test_a_results_file_that_is_passed_on_alone_counts_what_its_folder_did(holdfire, score):
    score("one", "abc", "--label", "first")
    score("one", "bc")
    (RUN / "results.jsonl").rename("sent.jsonl")
    assert holdfire("report", "--input", "sent.jsonl", "--output-dir", "again").exit_code == 0
    assert counted(Path("again")) == "bbcc"


@pytest.mark.slow
def test_smoke_can_use_its_folder_twice(holdfire):
    assert [holdfire("smoke", "--output-dir", RUN).exit_code for _ in range(2)] == [0, 0]
