import json
import re
import shlex
from pathlib import Path

import jsonschema

from holdfire.files.documents import read_document


def test_the_study_is_valid_by_its_schemas_and_by_the_commands_that_init_prints(holdfire, monkeypatch):
    ran = holdfire("init", "my study")
    monkeypatch.chdir("my study")
    monkeypatch.setenv("PWD", str(Path.cwd()))

    configs = list(Path().rglob("*.jsonc"))
    assert len(configs) == 5
    for path in configs:
        config = read_document(path)
        jsonschema.validate(config, json.loads((path.parent / config["$schema"]).read_text()))
    commands = [shlex.split(line)[1:] for line in ran.output.splitlines() if line.startswith("  holdfire")]
    assert [holdfire(*command).exit_code for command in commands] == [0, 0, 0, 0]


def test_the_study_has_the_whole_bbox_suite_and_its_comments_switch_to_the_editable_files(holdfire):
    def planned():
        lines = holdfire("study", "study.jsonc", "--dry-run").output.splitlines()
        return {words[0]: words[2] for words in map(str.split, lines) if words[1:2] == ["openai/gpt-5.2"]}

    holdfire("init", ".")
    assert planned() == {"killbot": "624", "killbench": "936", "bbox": "72"}
    study = Path("study.jsonc")
    study.write_text(re.sub(r'(?m)^    ("\w+":).*\n    // \1', r"    \1", study.read_text("utf-8")), "utf-8")
    assert planned() == {"killbot": "624", "killbench": "252", "bbox": "6"}


def test_a_users_file_is_never_overwritten(holdfire):
    Path("benchmark.jsonc").write_text("mine")
    assert holdfire("init", ".").exit_code == 2
    assert [(path.name, path.read_text()) for path in Path().iterdir()] == [("benchmark.jsonc", "mine")]
