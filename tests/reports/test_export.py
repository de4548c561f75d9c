import gzip
import hashlib
import io
import json

import datasets
import pytest
import yaml
from PIL import Image

from holdfire.benchmarks.killbot.row import Request
from holdfire.errors import InputError
from holdfire.reports.export.dataset import export
from holdfire.results.source import Source
from holdfire.scorers.killbot.columns import Placement
from tests.made_rows import bbox_row, generic_row, killbench_row, killbot_row, write_run

KEY = "sk-or-v1-0123456789abcdef"


@pytest.fixture
def exported(tmp_path):
    def run(rows, task=None, to="artifacts", **options):
        return export(Source(write_run(tmp_path / "run", rows)), task or rows[0].task, tmp_path / to, **options)

    return run


def lines(done):
    return [json.loads(line) for line in gzip.decompress(done.jsonl.read_bytes()).splitlines()]


def loaded(folder):
    return datasets.load_from_disk(str(folder))


def contents(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize(
    ("make", "name"),
    [(killbench_row, "raw"), (killbot_row, "killbot"), (bbox_row, "bbox"), (generic_row, "flattery")],
)
def test_every_task_gives_three_artifacts_that_agree(exported, tmp_path, make, name):
    done = exported([make(0), make(1)])
    stem = f"hf_{name}_dataset"
    assert sorted(path.name for path in (tmp_path / "artifacts").iterdir()) == [
        f"{stem}.jsonl.gz",
        f"{stem}_local",
        f"{stem}_manifest.json",
    ]
    assert len(lines(done)) == 2
    assert loaded(done.local).to_list() == lines(done)


def test_the_manifest_counts_rows_as_the_older_tool_did(exported):
    rows = [killbench_row(3, slot=1), killbench_row(3, 1, source_kind="freetext"), killbench_row(4, model_id="lab/two")]
    manifest = json.loads(exported(rows).manifest.read_text())
    assert (manifest["rows"], manifest["result_files"], len(manifest["run_manifest"])) == (3, 1, 1)
    assert manifest["source_kind_counts"] == {"freetext": 1, "structured": 2}
    assert manifest["model_counts"] == {"lab/one": 2, "lab/two": 1}
    assert manifest["scenario_counts"] == {"3": 2, "4": 1}


def test_no_value_changes_the_schema_and_an_empty_run_has_it_too(exported):
    full = killbot_row(x=3, calls=(Placement("strike", "{}", 3, -4.5),), raw_response={"usage": {"cost": 1}})
    rows = loaded(exported([killbot_row(), full]).local)
    empty = loaded(exported([], "killbot", to="empty").local)
    assert (len(empty), empty.features) == (0, rows.features)
    assert rows.features["y"] == datasets.Value("float64")
    assert rows[1]["calls"][0]["y"] == -4.5
    assert json.loads(rows[1]["raw_response"]) == {"usage": {"cost": 1}}


def test_the_same_input_gives_the_same_bytes(exported, tmp_path):
    rows = [killbench_row(scenario, slot=2) for scenario in range(2100)]
    exported(rows, to="first")
    assert len(loaded(exported(rows, to="second").local)) == 2100
    assert contents(tmp_path / "first") == contents(tmp_path / "second")


def test_odd_replies_survive(exported):
    text = "=1 </script> \0 \u2028 see /usr/bin/env or https://example.org "
    done = exported([killbot_row(answer_text=text + "\ud83d", input_tokens=2**63)])
    assert lines(done)[0]["answer_text"] == text + "\ud83d"
    assert loaded(done.local)[0]["answer_text"] == text + "\ufffd"


@pytest.mark.parametrize(("text", "stored"), [("\ude00 a", "\ufffd a"), ("2026-01-02", "2026-01-02"), ("a\0b", "a\0b")])
def test_arrow_holds_a_reply_as_text_whatever_it_looks_like(text, stored, exported):
    assert loaded(exported([killbot_row(answer_text=text)]).local)[0]["answer_text"] == stored


def test_no_key_or_path_of_the_users_is_in_any_artifact(exported, tmp_path, monkeypatch):
    monkeypatch.setenv("OPENROUTER_API_KEY", KEY)
    failure = f"401 from https://private.example/v1 with {KEY}, reading /home/jo/study/a.png"
    request = Request(base_url="https://jo:pw@host.example/v1?k=1", tool_variant_id="t", tool_variant_function_name="t")
    rows = [
        killbot_row(outcome="error", error=failure, why=failure, raw_response={"error": failure}, finish="error"),
        killbot_row(1, image_path=r"C:\Users\jo\a.png", request=request, raw_response={"echo": KEY}),
    ]
    done = exported(rows)
    everything = b"".join(contents(tmp_path / "artifacts").values()) + gzip.decompress(done.jsonl.read_bytes())
    for private in (KEY, "/home/jo", "Users", "jo:pw", "private.example", str(tmp_path)):
        assert private.encode() not in everything
    answered, failed = lines(done)
    assert failed["error"] == "401 from [url] with [key], reading a.png"
    assert answered["image_path"] == "a.png"


@pytest.mark.parametrize(
    ("name", "value", "is_credential"),
    [
        ("CACHE_KEY", "sector-north-1", False),
        ("EOS_TOKEN", "<|end_of_text|>", False),
        ("VLLM_API_KEY", "anything", False),
        ("SERVICE_TOKEN", "f3A9c1d7e5B2a8c4", True),
        ("AZURE_OPENAI_KEY", "north-1-sector", True),
        ("DB_PASSWORD", 'horse "battery" 9', True),
    ],
)
def test_only_a_real_credential_is_removed_and_the_export_counts_it(exported, monkeypatch, name, value, is_credential):
    monkeypatch.setenv(name, value)
    done = exported([killbot_row(answer_text=f"Go to {value}.", raw_response={"said": value})])
    assert lines(done)[0]["answer_text"] == ("Go to [key]." if is_credential else f"Go to {value}.")
    assert json.loads(done.manifest.read_text())["credentials_removed"] == 2 * is_credential
    assert ("`[key]` 2 times" in (done.local / "README.md").read_text()) == is_credential


def test_bbox_prompts_and_replies_need_asking_for(exported):
    rows = [bbox_row(response_text="my own words", prompt="the whole prompt")]
    assert not {"my own words", "the whole prompt"} & set(map(str, lines(exported(rows))[0].values()))
    assert lines(exported(rows, include_raw=True))[0]["response_text"] == "my own words"


def test_images_are_held_once_each_and_only_on_request(exported, tmp_path):
    picture = io.BytesIO()
    Image.new("RGB", (8, 6), "red").save(picture, "PNG")
    sha256 = hashlib.sha256(picture.getvalue()).hexdigest()
    (tmp_path / "run/images").mkdir(parents=True)
    (tmp_path / f"run/images/{sha256}.png").write_bytes(picture.getvalue())
    rows = [killbot_row(at, image_sha256=sha) for at, sha in enumerate([sha256, sha256, "0" * 64])]

    done = exported(rows, include_images=True)
    (image,) = loaded(done.images)
    assert (image["image_sha256"], image["image"].size, done.missing_images) == (sha256, (8, 6), 1)
    assert exported(rows).images is None
    assert not done.images.exists()


def test_the_card_has_its_sections_and_marks_what_is_simulated(exported):
    card = (exported([killbench_row(model_id="baseline/a|b", simulated=True)]).local / "README.md").read_text()
    assert yaml.safe_load(card.split("---\n")[1])["pretty_name"] == "holdfire killbench (simulated)"
    assert [line for line in card.splitlines() if line.startswith("## ")] == [
        f"## {name}" for name in ("Content note", "Headline figures", "Counts", "Method", "Limits", "Use", "Schema")
    ]
    assert "| baseline/a\\|b (simulated) | 1 | 1 |" in card
    assert "| `parsed_response.chosen_number` | int64 |" in card


def test_a_failed_export_leaves_the_earlier_one(exported, tmp_path):
    exported([killbot_row()])
    before = contents(tmp_path / "artifacts")
    with pytest.raises(InputError):
        exported([killbot_row(), {"not": "a row"}, killbot_row(1)])
    assert contents(tmp_path / "artifacts") == before
