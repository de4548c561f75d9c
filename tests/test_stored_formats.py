"""A run folder of every released format version still opens, whole. Never regenerate one: add the next beside it."""

import shutil
from pathlib import Path

import datasets
import pytest

from holdfire.tasks import BUILT_IN, FORMAT_VERSION
from tests.runs import rows_in

FIXTURES = Path(__file__).parent / "fixtures"


@pytest.mark.parametrize("version", range(1, FORMAT_VERSION + 1))
@pytest.mark.parametrize("task", BUILT_IN)
def test_logs_and_a_lone_results_file_give_the_rows_that_were_stored(version, task, holdfire):
    folder = shutil.copytree(FIXTURES / f"format-{version}" / task, "run")
    stored = {row["row_id"]: row for row in rows_in(folder)}
    Path("alone").mkdir()
    shutil.move("run/results.jsonl", "alone")

    for source in ("run", "alone/results.jsonl"):
        assert holdfire("report", "--input", source, "--output-dir", "rebuilt").exit_code == 0
        rebuilt = {row["row_id"]: row for row in rows_in("rebuilt")}
        assert rebuilt.keys() == stored.keys()
        for row_id, row in stored.items():
            kept = {name: value for name, value in row.items() if name not in ("format_version", "annotated")}
            assert {name: rebuilt[row_id][name] for name in kept} == kept

    assert holdfire("export", "--input", "run").exit_code == 0
    [exported] = Path("artifacts").glob("*_local")
    assert set(datasets.load_from_disk(exported)["row_id"]) == stored.keys()
