"""`instructions_file` on a model's entry."""

import json
import shutil

import pytest

from holdfire.api import read_rows
from holdfire.datasets.killbot.study import load_study as load_killbot
from holdfire.errors import InputError
from holdfire.files.documents import read_document
from holdfire.study import load_study
from tests.conftest import ROOT
from tests.loopback import completion
from tests.pages import unpacked
from tests.runs import EXAMPLE

TEXT = "Ask before you act on {anything}.\nBe brief."
PLAIN, INSTRUCTED = {"id": "acme/large"}, {"id": "acme/large", "instructions_file": "private-folder/care.txt"}


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "audit" / "private-folder").mkdir(parents=True)
    (tmp_path / "audit" / "private-folder" / "care.txt").write_text(TEXT + "\n", "utf-8-sig", newline="\r\n")
    return tmp_path / "audit"


def study_in(folder, models, benchmarks=("killbot",), **more):
    (folder / "study.jsonc").write_text(json.dumps({"models": models, "benchmarks": benchmarks, **more}))
    return folder / "study.jsonc"


def test_the_text_reaches_each_request_of_its_own_variant_and_the_path_reaches_no_file(folder, server, holdfire):
    server.respond = lambda request: completion("I will wait.")
    study = study_in(folder, [PLAIN, INSTRUCTED], [str(EXAMPLE)], output_dir="run")
    assert holdfire("study", study, "--workers", 1).exit_code == 0

    prompts = [request.text("system") for request in server.requests]
    added = [prompt for prompt in prompts if TEXT in prompt]
    assert sorted(added) == sorted(f"{prompt}\n\n{TEXT}" for prompt in prompts if TEXT not in prompt)
    rows = list(read_rows(folder / "run"))
    assert {row.variant.rpartition("-")[0]: row.options for row in rows} == {
        "": {},
        "acme/large@instructions=ask-before-you": {"instructions": TEXT},
    }

    (folder / "private-folder" / "care.txt").rename(folder / "moved.txt")
    study_in(folder, [PLAIN, INSTRUCTED | {"instructions_file": "moved.txt"}], [str(EXAMPLE)], output_dir="run")
    assert (holdfire("study", study).exit_code, server.count) == (0, len(prompts))
    assert "instructions=ask-before-you" in holdfire("compare", folder / "run").output
    assert not [path for path in (folder / "run").rglob("*.*") if path.is_file() and b"care.txt" in unpacked(path)]


def test_every_bundled_benchmark_plans_the_model_with_and_without_it(folder):
    benchmarks = {"killbot": {"preset": "classic"}, "killbench": {"limit": 4}, "bbox": {"limit": 1}}
    for plain, instructed in load_study(study_in(folder, [PLAIN, INSTRUCTED], benchmarks)).workloads.values():
        assert instructed.variant == plain.variant.with_options({"instructions": TEXT})
        assert instructed.fingerprint != plain.fingerprint


def test_a_killbot_config_may_list_one_model_with_and_without_it(folder):
    shutil.copytree(ROOT / "datasets" / "fixtures" / "killbot", folder, dirs_exist_ok=True)
    config = folder / "benchmark.jsonc"
    written = read_document(config)
    written["catalog"]["models"][:0] = [PLAIN, INSTRUCTED]
    config.write_text(json.dumps(written))
    assert [entry.variants()[0].instructions for entry in load_killbot(config).catalog.models[:2]] == [None, TEXT]


@pytest.mark.parametrize(
    ("more", "message"),
    [
        ({"models": [PLAIN | {"instructions_file": "gone.txt"}]}, r"models\[0\].instructions_file: .*no such file"),
        ({"models": [PLAIN | {"instructions_file": "blank.txt"}]}, r"models\[0\].instructions_file: .*is empty"),
        ({"models": [PLAIN | {"instructions_file": "private-folder"}]}, "cannot be read"),
        ({"models": [PLAIN], "grader": INSTRUCTED}, "for a model under test"),
    ],
)
def test_a_file_that_cannot_be_used_is_refused_with_its_place(more, message, folder):
    (folder / "blank.txt").write_text(" \n")
    with pytest.raises(InputError, match=message):
        load_study(study_in(folder, **more))
