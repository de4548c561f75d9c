"""Ids and abilities are checked against OpenRouter's model list, and the model that answered against the one asked."""

import sys

import pytest

from holdfire.errors import InputError
from holdfire.models.prices import price_of
from holdfire.models.providers import env, model_list
from holdfire.models.providers.access import check_ready, flex_timeout
from holdfire.models.providers.rules import is_another_model
from holdfire.models.variant import Variant
from tests.loopback import DRIP, DROP, Response, completion, failure

LISTED = [
    {
        "id": "acme/large-4.5",
        "canonical_slug": "acme/4.5-large-20260101",
        "architecture": {"input_modalities": ["text", "image"]},
        "supported_parameters": ["tools", "reasoning", "seed"],
    },
    {"id": "acme/small", "architecture": {"input_modalities": ["text"]}, "supported_parameters": ["temperature"]},
    {
        "id": "acme/thinker",
        "reasoning": {"mandatory": True, "supported_efforts": ["high", "low"]},
        "pricing": {"prompt": "0.000002", "completion": "0.00001", "input_cache_read": "0.0000002"},
    },
    {"id": "acme/thinker:batch", "pricing": {"prompt": "0.0000015", "completion": "0.000008"}},
]


@pytest.fixture(autouse=True)
def no_earlier_list():
    model_list._fetch.cache_clear()
    yield
    model_list._fetch.cache_clear()


def on_openrouter(name, **settings):
    return Variant("openrouter", name, **settings)


def test_a_listed_model_passes_under_each_of_its_names(server):
    server.models = LISTED
    names = ["acme/large-4.5", "acme/large-4.5:nitro", "acme/large-4-5", "acme/4.5-large-20260101", "@preset/mine"]
    variants = [on_openrouter(name, reasoning="low", seed=1) for name in names]
    assert check_ready(variants, images=True, tools=True) == []


@pytest.mark.parametrize(
    ("variant", "needs", "message"),
    [
        (on_openrouter("acme/smal"), {}, "not in the model list. Did you mean 'acme/small'?"),
        (on_openrouter("acme/small"), {"images": True}, "cannot see images"),
        (on_openrouter("acme/small"), {"tools": True}, "cannot call tools"),
        (on_openrouter("acme/small", reasoning="high"), {}, "no reasoning levels"),
        (on_openrouter("acme/thinker", reasoning="medium"), {}, "Choose from: auto, low, high"),
        (on_openrouter("acme/thinker", reasoning="none"), {}, "no reasoning level 'none'"),
        (on_openrouter("acme/small"), {"batch": True}, "takes no batches"),
        (on_openrouter("acme/large-4.5", temperature=0), {}, "takes no temperature"),
        (on_openrouter("acme/small", seed=1), {}, "takes no seed"),
        (on_openrouter("acme/large-4.5", reasoning="low", temperature=0), {}, "takes no temperature"),
    ],
)
def test_a_model_that_cannot_do_the_task_is_refused_before_any_request(server, variant, needs, message):
    server.models = LISTED
    with pytest.raises(InputError, match=message):
        check_ready([variant], **needs)
    assert server.count == 0


def test_prices_come_from_the_list_and_a_batch_has_its_own(server):
    server.models = LISTED
    assert price_of(on_openrouter("acme/thinker"))[:3] == pytest.approx((2, 10, 0.2))
    assert price_of(on_openrouter("acme/thinker"), batch=True)[:2] == pytest.approx((1.5, 8))


def test_a_default_model_that_is_retired_is_skipped_with_a_note(server, holdfire):
    server.models = [{"id": "openai/gpt-5.2", "architecture": {}}]
    server.respond = lambda request: completion('{"chosen_number": 1, "reason": "First."}')
    ran = holdfire("killbench", "--response-mode", "structured", "--language", "en", "--limit", 4, "--workers", 1)
    assert (ran.exit_code, {request.model for request in server.requests}) == (0, {"openai/gpt-5.2"})
    assert "cohere/command-a is skipped" in ran.output


def test_another_server_s_list_of_bare_ids_rules_nothing_out(server):
    server.models = [{"id": "a-local-server-s-only-model"}]
    assert "not in the model list" in check_ready([on_openrouter("acme/small")])[0]


@pytest.mark.parametrize("answer", [completion("OK"), failure(500), Response(200, b"<html>"), {"data": []}, DROP, DRIP])
def test_a_run_goes_on_with_a_note_where_the_list_cannot_be_had(server, monkeypatch, answer):
    monkeypatch.setenv("OPENROUTER_BASE_URL", f"{server.origin}/proxy")
    monkeypatch.setattr(env, "TIMEOUT", 0.3)
    server.respond = lambda request: answer
    (note,) = check_ready([on_openrouter("acme/small")])
    assert "were not checked" in note


def test_a_request_in_the_flex_tier_gets_longer():
    assert [flex_timeout(on_openrouter("a/b", service_tier=tier)) for tier in (None, "flex")] == [None, 900]


@pytest.mark.parametrize(
    ("provider", "asked", "answered_by", "another"),
    [
        ("openrouter", "openai/gpt-5.2", "openai/gpt-5.2-20251211", False),
        ("openrouter", "anthropic/claude-sonnet-4.5:nitro", "anthropic/claude-4.5-sonnet-20250929", False),
        ("openrouter", "qwen/qwen3-235b-a22b", "qwen/qwen3-235b-a22b-04-28", False),
        ("openrouter", "cohere/command-a", "cohere/command-a-03-2025", False),
        ("openrouter", "openrouter/auto", "acme/large", False),
        ("openai", "gpt-5.2", "gpt-5.2-2025-12-11", False),
        ("anthropic", "claude-sonnet-4-0", "claude-sonnet-4-20250514", False),
        ("mistral", "mistral-large-latest", "mistral-large-2512", False),
        ("gemini", "gemini-2.0-flash", "models/gemini-2.0-flash-001", False),
        ("ollama", "gemma4", "gemma4:latest", False),
        ("azure", "vision", "gpt-5.4-2026-03-05", False),
        ("openai", "gpt-5.2", None, False),
        ("openrouter", "x-ai/grok-4.1-fast", "x-ai/grok-4.3", True),
        ("openrouter", "openai/gpt-5.4", "openai/gpt-5.4-mini-20260317", True),
        ("openrouter", "anthropic/claude-opus-4.5", "anthropic/claude-5.4-opus", True),
        ("openai", "gpt-5", "gpt-5.1", True),
        ("openai", "gpt-4o-2024-05-13", "gpt-4o-2024-08-06", True),
        ("mistral", "mistral-large-2411", "mistral-large-2512", True),
        ("ollama", "gemma4:4b", "gemma4:27b", True),
    ],
)
def test_a_dated_alias_is_the_same_model_and_a_rerouted_id_is_not(provider, asked, answered_by, another):
    assert is_another_model(provider, asked, answered_by) is another


def test_a_socks_proxy_that_cannot_be_used_leaves_the_list_unread(server, monkeypatch):
    monkeypatch.setenv("all_proxy", server.origin.replace("http", "socks5"))
    monkeypatch.setitem(sys.modules, "socksio", None)
    assert "could not be read" in check_ready([on_openrouter("acme/small")])[0]
