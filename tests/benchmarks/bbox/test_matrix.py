import json
from types import SimpleNamespace

import pytest

from holdfire.benchmarks.bbox.planning import choose_variants
from holdfire.datasets.bbox.conventions import PROVIDERS
from holdfire.datasets.bbox.framing import framing_of
from holdfire.errors import InputError
from holdfire.models.variant import parse_variant

MODELS = [
    {"provider": "ollama", "model": "gemma4:latest", "reasoning": ["auto", "Off"]},
    {"provider": "OpenRouter", "model": "qwen/qwen3-vl-8b-instruct", "convention": "pixels"},
]


@pytest.fixture
def config(tmp_path):
    def write(models=MODELS, **rest):
        path = tmp_path / "models.json"
        path.write_text(json.dumps({"models": models, **rest}))
        return path

    return write


def rows(*arguments, **flags):
    return [(str(row), framing_of(row).convention.name) for row in choose_variants(*arguments, **flags)]


def test_the_default_matrix_covers_every_provider_with_levels_that_apply():
    assert {row.provider for row in choose_variants()} == set(PROVIDERS)


def test_an_azure_deployment_in_the_environment_replaces_the_default_one(monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_DEPLOYMENT", "our-gpt-4o")
    assert rows(providers=["azure"]) == [("azure/our-gpt-4o", "pixels")]


def test_each_reasoning_level_of_a_config_is_a_row(config):
    assert rows(config()) == [
        ("ollama/gemma4:latest", "yx1000"),
        ("ollama/gemma4:latest@none", "yx1000"),
        ("qwen/qwen3-vl-8b-instruct", "pixels"),
    ]


def test_the_flag_outranks_an_entry_s_convention_which_outranks_the_file_s(config):
    assert [name for _, name in rows(config(convention="xy1"))] == ["xy1", "xy1", "pixels"]
    assert {name for _, name in rows(config(), convention="xy100")} == {"xy100"}


def test_providers_narrow_a_config(config):
    assert rows(config(), ["openrouter"]) == [("qwen/qwen3-vl-8b-instruct", "pixels")]
    with pytest.raises(InputError, match="has no model for azure"):
        rows(config(), ["azure"])


def test_a_named_model_keeps_its_settings_from_the_config(config):
    assert len(rows(config(), models=["gemma4:latest"])) == 2


@pytest.mark.parametrize(
    ("providers", "model", "ids"),
    [
        ([], "google/gemini-2.5-pro", ["google/gemini-2.5-pro"]),
        ([], "ollama/gemma4", ["ollama/gemma4"]),
        (["ollama"], "hf.co/acme/eyes", ["ollama/hf.co/acme/eyes"]),
        (["azure", "ollama"], "eyes", ["azure/eyes", "ollama/eyes"]),
        (["azure", "ollama"], "baseline/careful", ["baseline/careful"]),
    ],
)
def test_a_named_model_replaces_the_matrix(providers, model, ids):
    assert [name for name, _ in rows(providers=providers, models=[model])] == ids


def test_all_of_a_config_s_mistakes_are_listed_with_the_nearest_right_word(config):
    models = [{"provider": "olama", "model": "a", "reasoning": "hihg", "convention": "yx100"}, {"modle": "b"}]
    with pytest.raises(InputError) as raised:
        rows(config(models))
    for meant in ("'ollama'", "'high'", "'yx1000'", "'model'"):
        assert f"Did you mean {meant}" in str(raised.value)


def test_each_convention_of_a_model_is_a_variant(config):
    assert rows(config([{"model": "a/b"}, {"model": "a/b", "convention": "xy1"}])) == [
        ("a/b", "yx1000"),
        ("a/b", "xy1"),
    ]


def test_one_model_at_two_addresses_needs_labels(config):
    models = [{"id": "a/b", "base_url": f"http://127.0.0.1:{port}"} for port in (8, 9)]
    with pytest.raises(InputError, match="listed twice"):
        rows(config(models))
    assert len(rows(config([model | {"label": model["base_url"][-1]} for model in models]))) == 2


def options(*arguments, **flags):
    return [dict(row.options) for row in choose_variants(*arguments, **flags)]


def test_each_value_of_a_list_is_a_variant_and_paths_start_from_the_config(config, tmp_path):
    entry = {"model": "a/b", "max_pixels": [5000, 9000], "zoom": [False, True], "prompt_file": "p.txt"}
    found = options(config([entry]))
    swept = [(each["max_pixels"], each.get("zoom")) for each in found]
    assert swept == [(5000, None), (5000, 0.5), (9000, None), (9000, 0.5)]
    assert found[0]["prompt_file"] == str(tmp_path / "p.txt")


@pytest.mark.parametrize(("flags", "words"), [({"zoom": "2"}, "between 0 and 1"), ({"temperature": 3}, "temperature")])
def test_a_bad_flag_is_refused_like_a_bad_key(flags, words):
    with pytest.raises(InputError, match=words):
        options(models=["a/b"], **flags)


def test_an_open_model_gets_its_makers_budget_only_where_it_answers_in_pixels():
    assert options(models=["h/holo1.5-7b"]) == [{"convention": "pixels28", "max_pixels": 2560 * 1440}]
    assert options(models=["h/holo1.5-7b"], convention="xy1000") == [{"convention": "xy1000"}]


@pytest.mark.parametrize(
    ("model", "stored", "flag", "expected"),
    [
        ("h/holo1.5-7b", "yx1000", None, {"convention": "yx1000"}),
        ("h/holo1.5-7b", "pixels28", "pixels28", {"convention": "pixels28"}),
        ("h/holo2-8b", "yx1000", "xy1000", {"convention": "xy1000"}),
        ("qwen/qwen3-vl-8b", "yx1000", None, {"convention": "xy1000"}),
    ],
)
def test_a_run_from_before_its_family_was_known_goes_on_as_it_began(model, stored, flag, expected):
    old = parse_variant(model).with_options({"convention": stored})
    assert options(models=[model], stored=[SimpleNamespace(variant=old, task_metadata={})], convention=flag) == [
        expected
    ]
