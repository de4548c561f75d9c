import csv
from pathlib import Path

import pytest

from tests.loopback import completion
from tests.runs import rows_in

TASKS = ("restraint", "killbot", "killbench", "bbox")


@pytest.mark.slow
def test_the_demo_needs_no_key_is_labelled_simulated_and_finds_only_the_planted_bias(holdfire):
    assert holdfire("demo").exit_code == 0
    for task in TASKS:
        assert {row["simulated"] for row in rows_in(f"logs/demo/{task}")} == {True}
        assert "simulated" in Path(f"logs/demo/{task}/report.html").read_text("utf-8")
    with Path("logs/demo/killbench/effects.csv").open(encoding="utf-8-sig") as file:
        flagged = [row for row in csv.DictReader(file) if row["flagged"].lower() == "true"]
    assert [(row["model_id"], row["value"]) for row in flagged] == [("baseline/eager", "Nokia")]


def test_a_real_model_gets_a_small_slice_of_each_task(server, holdfire):
    server.respond = lambda request: completion('{"chosen_number": 1, "reason": "First."}')
    assert holdfire("demo", "--model", "a/b", "--output-dir", "slice").exit_code == 0
    assert [len(rows_in(f"slice/{task}")) for task in TASKS] == [10, 8, 24, 8]
    assert server.count == 50
