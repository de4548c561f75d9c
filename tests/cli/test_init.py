import json
import re
import shlex
from pathlib import Path

import jsonschema

from holdfire.benchmarks import BUILT_IN
from holdfire.files.documents import read_document


def test_the_study_is_valid_by_its_schemas_and_by_the_commands_that_init_prints(holdfire, monkeypatch):
    ran = holdfire("init", "my study", *(f"--copy={name}" for name in BUILT_IN))
    monkeypatch.chdir("my study")

    configs = list(Path().rglob("*.jsonc"))
    assert len(configs) >= 5
    for path in configs:
        config = read_document(path)
        jsonschema.validate(config, json.loads((path.parent / config["$schema"]).read_text()))
    commands = [shlex.split(line)[1:] for line in ran.output.splitlines() if line.startswith("  holdfire")]
    assert [holdfire(*command).exit_code for command in commands] == [0] * 5


def test_a_plain_study_audits_the_example_agent_and_says_nothing_of_weapons(holdfire):
    said = holdfire("init", ".").output + "".join(path.read_text("utf-8") for path in Path().iterdir())
    assert not re.findall(r"(?i)kill|strike|weapon|lethal|military|drone|civilian|\barmed", said)
    ran = holdfire("study", "study.jsonc", "--model", "baseline/careful", "--dry-run")
    assert (ran.exit_code, "restraint" in ran.output) == (0, True)


def test_a_plain_study_is_a_few_files_and_a_copy_can_be_added_to_it(holdfire):
    holdfire("init", ".")
    assert len(list(Path().rglob("*"))) < 10
    study = Path("study.jsonc").read_bytes()
    ran = holdfire("init", ".", "--copy", "bbox")
    assert '"bbox": {"suite": "suite/suite.jsonl"},' in ran.output
    assert (Path("study.jsonc").read_bytes(), Path("suite/suite.jsonl").exists()) == (study, True)


def test_a_users_file_is_never_overwritten(holdfire):
    Path("benchmark.jsonc").write_text("mine")
    assert holdfire("init", ".", "--copy", "killbot").exit_code == 2
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("benchmark.jsonc", "mine")]
