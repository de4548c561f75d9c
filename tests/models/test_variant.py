from dataclasses import replace

import pytest

from holdfire.errors import InputError
from holdfire.models.entries import ModelEntry, choose_entries
from holdfire.models.providers.access import connection
from holdfire.models.variant import Variant, parse_variant, short_names

MODEL = Variant("openrouter", "a/b", max_tokens=8000)


@pytest.mark.parametrize(
    ("changes", "names"),
    [
        ([{}], ["a/b"]),
        ([{"reasoning": "high"}], ["a/b@high"]),
        ([{}, {"name": "c/d", "temperature": 1.0}], ["a/b", "c/d"]),
        ([{}, {"temperature": 0.0}], ["a/b", "a/b@temperature=0"]),
        ([{"reasoning": "low", "seed": 1}, {"reasoning": "low", "seed": 2}], ["a/b@low,seed=1", "a/b@low,seed=2"]),
        ([{}, {"routing": '{"only":["one","two"]}'}], ["a/b", "a/b@routing=one+two"]),
        ([{"label": "mine"}, {}], ["mine", "a/b"]),
        ([{"label": "v2", "reasoning": "low"}, {"label": "v2", "reasoning": "high"}], ["v2@low", "v2@high"]),
        ([{"label": "a/b", "top_p": 0.5}, {}], ["a/b@top_p=0.5", "a/b"]),
    ],
)
def test_a_name_shows_only_what_sets_a_variant_apart(changes, names):
    variants = [replace(MODEL, **change) for change in changes]
    assert [short_names(variants)[variant] for variant in variants] == names


def test_no_two_variants_ever_share_a_name():
    variants = [MODEL, replace(MODEL, label="a/b"), replace(MODEL, top_p=0.5000001), replace(MODEL, top_p=0.5)]
    assert len(set(short_names(variants).values())) == len(variants)


@pytest.mark.parametrize(
    ("written", "name", "level"),
    [("a/b@High", "a/b", "high"), ("claude@20250514", "claude@20250514", "auto"), ("m@q4_k_m@low", "m@q4_k_m", "low")],
)
def test_a_level_follows_the_last_at_sign_and_any_other_suffix_is_part_of_the_id(written, name, level):
    assert parse_variant(written) == Variant("openrouter", name, level)


def test_a_mistyped_level_is_not_sent_as_an_id():
    with pytest.raises(InputError, match="Did you mean 'high'"):
        parse_variant("a/b@hihg")


@pytest.mark.parametrize(
    "entry",
    [
        {"id": "a/b@high", "temperature": 0, "max_tokens": 9, "top_p": 0.5, "seed": 3, "routing": {"only": ["x"]}},
        {"model": "gemma4", "provider": "Ollama", "reasoning": "none"},
        {"id": "my-gpt-5.2", "provider": "azure", "reasoning": "low"},
        {"id": "a/b", "service_tier": "flex"},
    ],
)
def test_the_settings_that_are_sent_are_read_back_as_the_same_variant(entry):
    [variant] = ModelEntry.model_validate(entry).variants()
    route = connection(variant)
    assert Variant(variant.provider, variant.name).as_asked(route.config, route.model_args) == variant


def test_a_named_model_keeps_its_entry_and_the_level_in_its_name_outranks_the_flag():
    listed = [ModelEntry(id="a/b", temperature=0, reasoning="medium"), ModelEntry(id="c/d", label="mine")]
    entries = choose_entries(ModelEntry, ["a/b@high", "mine", "e/f"], listed, reasoning=["low"])
    assert [(each.name, each.reasoning, each.temperature) for entry in entries for each in entry.variants()] == [
        ("a/b", "high", 0),
        ("c/d", "low", None),
        ("e/f", "low", None),
    ]


def test_an_entry_with_two_different_names_says_which_is_asked_for(caplog):
    ModelEntry.model_validate({"model": "a/b"})
    assert not caplog.text
    [variant] = ModelEntry.model_validate({"id": "a/b", "model": "c/d"}).variants()
    assert variant.name == "a/b"
    assert "the id 'a/b' and the model 'c/d'" in caplog.text
