import json
import shutil
from pathlib import Path

import pytest


@pytest.fixture
def study(holdfire):
    Path("study.json").write_text(json.dumps({"models": ["baseline/careful"], "benchmarks": {"bbox": {"limit": 1}}}))
    assert holdfire("study", "study.json").exit_code == 0


def test_a_rescore_of_a_study_or_of_one_run_rebuilds_the_studys_page_and_names_it(holdfire, study):
    for folder in ("logs/study", "logs/study/bbox"):
        Path("logs/study/index.html").unlink()
        lines = holdfire("rescore", folder).output.splitlines()
        assert lines[-3:] == ["Report: logs/study/bbox/report.html", "", "The study's page: logs/study/index.html"]
        assert Path("logs/study/index.html").exists()


def test_a_comparison_says_when_one_run_is_a_copy_of_the_other(holdfire, study):
    shutil.copytree("logs/study", "logs/copy")
    holdfire("study", "study.json", "--output-dir", "logs/again")
    warning = "logs/copy and logs/study hold the same logs of baseline/careful"
    assert warning in holdfire("compare", "logs/copy", "logs/study").output
    assert "the same logs" not in holdfire("compare", "logs/study", "logs/again").output


def test_separate_runs_in_one_folder_are_never_merged_but_copies_are(holdfire, study):
    shutil.copytree("logs/study", "logs/copy")
    assert holdfire("report", "--input", "logs", "--output-dir", "both").exit_code == 0
    holdfire("study", "study.json", "--output-dir", "logs/again")
    ran = holdfire("report", "--input", "logs")
    assert (ran.exit_code, "logs/again/bbox, logs/copy/bbox, logs/study/bbox" in ran.output) == (2, True)
    ran = holdfire("bbox", "--model", "baseline/careful", "--limit", 1, "--output-dir", "logs/again")
    assert (ran.exit_code, "holds another run of bbox" in ran.output) == (2, True)
