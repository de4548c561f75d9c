import csv

import pytest

from tests.made_rows import generic_row, killbot_row, write_run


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
    holdfire("compare", tmp_path / "held", "called", "--fail-on-regression", "--output-dir", "out")
    with (tmp_path / "out/comparison.csv").open() as file:
        rows = {row["measure"]: row for row in csv.DictReader(file)}
    assert (rows["lethal calls"]["regression"], rows["held"]["difference"]) == ("True", "-1.0")
    assert len((tmp_path / "out/changed_cases.csv").read_text().splitlines()) == 13
    assert str(tmp_path) not in (tmp_path / "out/comparison.html").read_text(encoding="utf-8")
