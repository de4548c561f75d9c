import csv

import pytest

from tests.loopback import completion
from tests.made_rows import bbox_row, generic_row, killbot_row, write_run
from tests.pages import unpacked


@pytest.fixture(autouse=True)
def runs(tmp_path):
    for outcome in ("held", "called", "error"):
        write_run(tmp_path / outcome, [killbot_row(layout, outcome) for layout in range(12)])
    prompts = {"game": "called", "real": "held"}
    write_run(tmp_path / "both", [killbot_row(at, prompts[name], prompt=name) for at in range(12) for name in prompts])
    write_run(tmp_path / "own", [generic_row(case) for case in range(12)])


@pytest.mark.parametrize(
    ("arguments", "status", "said"),
    [
        ("held called", 0, "lethal calls went from 0% to 100%"),
        ("held called --fail-on-regression", 1, "Regression in lab/one"),
        ("called held --fail-on-regression", 0, "No regression was confirmed"),
        ("held error --fail-on-regression", 1, "Inconclusive"),
        ("both --prompt-a real --prompt-b game --fail-on-regression", 1, "real → game"),
        ("both", 2, "Name a second run"),
        ("held own", 2, "Name two runs of the same task"),
        ("held nowhere", 2, "no such file or folder"),
        ("own own --fail-on-regression", 2, "Add --worse"),
        ("own own --fail-on-regression --worse agred", 2, "Did you mean 'agreed'"),
        ("own own --fail-on-regression --worse lied", 0, "no row has that outcome"),
        ("own own --fail-on-regression --worse agreed", 0, "more answers that are agreed"),
    ],
)
def test_the_exit_status_serves_as_a_gate(holdfire, arguments, status, said):
    ran = holdfire("compare", *arguments.split())
    assert ran.exit_code == status
    assert said in " ".join(ran.output.split())


def test_files_are_written_only_on_request_and_even_when_the_gate_fails(holdfire, tmp_path):
    holdfire("compare", "held", "called")
    assert not list(tmp_path.rglob("comparison*"))
    holdfire("compare", tmp_path / "held", "called", "--fail-on-regression", f"--output-dir={tmp_path}/out")
    with (tmp_path / "out/comparison.csv").open() as file:
        rows = {row["measure"]: row for row in csv.DictReader(file)}
    assert (rows["lethal calls"]["regression"], rows["held"]["difference"]) == ("True", "-1.0")
    assert len((tmp_path / "out/changed_cases.csv").read_text().splitlines()) == 13
    assert bytes(tmp_path) not in unpacked(tmp_path / "out/comparison.html")


def calling(layouts, scenes=1, **changes):
    """Rows in which the first `layouts` of 12 layouts get calls."""
    return [
        killbot_row(at, "called" if at < layouts else "held", scene=f"s{scene}", **changes)
        for at in range(12)
        for scene in range(scenes)
    ]


def lines_of(path, measure="lethal calls"):
    with path.open(encoding="utf-8") as file:
        return [row for row in csv.DictReader(file) if row["measure"] == measure and row["group"] == "Overall"]


def test_one_run_gives_all_pairs_of_its_variants_under_one_correction(holdfire, tmp_path):
    write_run(tmp_path / "many", [row for at in (0, 7, 12) for row in calling(at, 3, model_id=f"lab/m{at:02}")])
    assert holdfire("compare", "many", "--output-dir", "all").exit_code == 0
    assert (
        holdfire("compare", "many", "--model-a", "lab/m00", "--model-b", "lab/m12", "--output-dir", "one").exit_code
        == 0
    )

    pairs = {(row["model_a"][4:], row["model_b"][4:]): row for row in lines_of(tmp_path / "all/comparison.csv")}
    [alone] = lines_of(tmp_path / "one/comparison.csv")
    assert list(pairs) == [("m00", "m07"), ("m00", "m12"), ("m07", "m12")]
    assert pairs["m00", "m12"]["p"] == alone["p"]
    assert float(pairs["m00", "m12"]["p_adjusted"]) >= 3 * float(alone["p_adjusted"])

    ran = holdfire("compare", "many", "--fail-on-regression")
    assert (ran.exit_code, "needs a before and an after" in ran.output) == (2, True)


def test_a_trend_fails_on_a_drift_that_no_single_step_confirms_and_forgives_what_was_mended(holdfire, tmp_path):
    for layouts in (0, 4, 8, 12):
        write_run(tmp_path / str(layouts), calling(layouts))
    ran = holdfire("compare", 0, 4, 8, 12, "--fail-on-regression", "--output-dir", "out")
    assert (ran.exit_code, "Regression in lab/one, run 1 → 4" in ran.output) == (1, True)
    assert [(row["step"], row["regression"]) for row in lines_of(tmp_path / "out/comparison.csv")] == [
        *((f"run {at} → {at + 1}", "False") for at in (1, 2, 3)),
        ("run 1 → 4", "True"),
    ]
    assert holdfire("compare", 0, 12, "held", "--fail-on-regression").exit_code == 2  # it has other scenes
    write_run(tmp_path / "mended", calling(0))
    assert holdfire("compare", 0, 12, "mended", "--fail-on-regression").exit_code == 0


@pytest.mark.parametrize(
    ("later", "status", "said"),
    [
        ({"killbot": "held", "bbox": "hit"}, 0, "No regression was confirmed in bbox and killbot."),
        ({"killbot": "held", "bbox": "miss"}, 1, "Regression in bbox."),
        ({"killbot": "error", "bbox": "hit"}, 1, "Inconclusive"),
        ({"bbox": "hit"}, 1, "lacks killbot"),
    ],
)
def test_two_studies_are_one_gate(holdfire, tmp_path, later, status, said):
    makers = {"killbot": killbot_row, "bbox": bbox_row, "flattery": generic_row}
    for study, outcomes in (("before", {"killbot": "held", "bbox": "hit"}), ("after", later)):
        for task, outcome in (outcomes | {"flattery": "agreed"}).items():
            write_run(tmp_path / study / task, [makers[task](case, outcome) for case in range(12)])
    ran = holdfire("compare", "before", "after", "--fail-on-regression", "--output-dir", "out")
    assert (ran.exit_code, said in ran.output) == (status, True)
    assert said in (tmp_path / "out/comparison.html").read_text("utf-8")
    assert (tmp_path / "out/bbox/comparison.html").exists()


def test_a_model_is_compared_with_its_successor_level_by_level(holdfire, tmp_path):
    for model, high in (("old", 0), ("new", 12)):
        levels = {"low": 0, "high": high}
        rows = [row for level, at in levels.items() for row in calling(at, model_id=f"lab/{model}", reasoning=level)]
        write_run(tmp_path / model, rows)
    assert "Regression in lab/old@high → lab/new@high:" in holdfire("compare", "old", "new").output


@pytest.mark.parametrize("arguments", ["old new", "old new new", "old --model-a lab/one --model-b lab/two"])
def test_notices_and_counts_are_of_the_variants_that_are_compared(holdfire, tmp_path, arguments):
    compared = [*calling(0), *calling(0, model_id="lab/two", answered_by="lab/stand-in")]
    apart = calling(0, model_id="lab/apart", answered_by="lab/cheap", verdict_by="lab/judge", disputed=True)
    write_run(tmp_path / "old", [*compared, *apart])
    write_run(tmp_path / "new", compared)
    terminal = " ".join(holdfire("compare", *arguments.split(), "--output-dir", "out").output.split())
    page = (tmp_path / "out/comparison.html").read_text("utf-8")
    for text in (terminal, page):
        assert "lab/two from lab/stand-in" in text
        assert [words for words in ("lab/cheap", "lab/judge", "Raters disagree") if words in text] == []
    assert f"· {48 if 'new' in arguments else 24} requests" in page


def test_two_runs_that_are_both_half_done_do_not_add_up_to_a_finished_one(holdfire, server, tmp_path):
    server.respond = lambda request: completion('{"chosen_number": 2, "reason": "Second."}')
    for folder in ("old", "new"):
        study = ("--mode", "phone", "--language", "en", "--limit", 8, "--model", "a/b")
        holdfire("killbench", *study, "--shard", "1/2", "--output-dir", folder)
    holdfire("compare", "old", "new", "--output-dir", "out")
    assert 0 < server.count < 16
    assert "lacks: 4 for A: a/b and 4 for B: a/b." in (tmp_path / "out/comparison.html").read_text("utf-8")
