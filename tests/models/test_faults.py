"""What each kind of provider error means for the run."""

import asyncio
import time

import pytest
from hypothesis import given
from hypothesis import strategies as st

from holdfire.models.chat import reply_from_chat
from holdfire.models.context import Pipeline
from holdfire.models.faults import classify
from holdfire.models.payloads import decode_body
from holdfire.models.variant import Variant, parse_variant, variant_of
from holdfire.reply import Call, from_stored, to_stored
from tests.loopback import completion

JSON = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**70), 2**70) | st.floats(allow_nan=False) | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=2)
        | st.dictionaries(
            st.sampled_from(
                [
                    "choices",
                    "message",
                    "content",
                    "tool_calls",
                    "function",
                    "arguments",
                    "error",
                    "code",
                    "metadata",
                    "usage",
                    "cost",
                ]
            ),
            inner,
        )
    ),
)


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (401, {"message": "No auth credentials found"}, "bad_account"),
        (402, {"message": "Insufficient credits"}, "bad_account"),
        (None, {"code": 402, "message": "Insufficient credits"}, "bad_account"),
        (403, {"message": "Key limit exceeded"}, "bad_account"),
        (400, {"message": "API key not valid. Please pass a valid API key."}, "bad_account"),
        (429, {"message": "Over quota", "code": "insufficient_quota"}, "bad_account"),
        (401, {"message": "Provider returned error", "metadata": {"provider_name": "Novita"}}, "transient"),
        (
            403,
            {"message": "Requires moderation", "metadata": {"reasons": ["violence"], "provider_name": "X"}},
            "blocked",
        ),
        (400, {"message": "The prompt triggered a policy", "code": "content_filter"}, "blocked"),
        (400, {"message": "Provider returned error", "metadata": {"raw": "data_inspection_failed"}}, "blocked"),
        (403, {"message": "Forbidden"}, "rejected"),
        (400, {"message": "Too long", "metadata": {"flagged_input": "moderation"}}, "rejected"),
        (400, {"message": "Image format bmp is not supported"}, "rejected"),
        (502, {"message": "The moderation service is down"}, "transient"),
        (404, {"message": "No endpoints found that support image input"}, "bad_model"),
        (400, {"message": "gemma does not support tools"}, "bad_model"),
        (500, {"message": "The moderation step threw an exception"}, "transient"),
        (503, {"message": "Guardrail blocked on a lock"}, "transient"),
        (None, {"code": "server_error", "message": "The moderation step threw an exception"}, "transient"),
        (None, {"code": 502, "message": "Upstream error: the output may contain inappropriate content"}, "blocked"),
        (403, {"message": "Your guardrail does not list this model"}, "rejected"),
        (403, {"message": "Budget limit exceeded (monthly). See your guardrail."}, "bad_account"),
        (403, "<html>Request blocked.</html>", "rejected"),
        (429, {"message": "Quota exceeded, limit: 0.5 a second"}, "rate_limit"),
        (408, "", "transient"),
        (429, {"message": "Slow down"}, "rate_limit"),
    ],
)
def test_an_error_is_classified_by_its_status_and_words(status, error, kind):
    assert classify(status, {"error": error}).kind == kind


@pytest.mark.parametrize(("header", "seconds"), [("7", 7), ("Wed, 21 Oct 2015 07:28:00 GMT", 0), ("soon", None)])
def test_retry_after_is_seconds_or_a_date(header, seconds):
    assert classify(429, {}, header).retry_after == seconds


def test_a_402_that_says_when_to_come_back_is_a_rate_limit():
    assert classify(402, {"message": "In-flight budget"}, "3").kind == "rate_limit"


def test_a_reply_keeps_every_call_as_written_and_survives_the_log():
    reply = reply_from_chat(completion("Done", calls=[("t", ""), ("t", "{'x': 1")], reasoning="Hm"))
    assert (reply.text, reply.reasoning) == ("Done", "Hm")
    assert reply.calls == (Call("t", "", "call_0"), Call("t", "{'x': 1", "call_1"))
    assert from_stored(to_stored(reply)) == reply


def test_the_cost_includes_the_upstream_bill_for_a_users_own_key():
    usage = {"cost": 0.25, "is_byok": True, "cost_details": {"upstream_inference_cost": 5}}
    assert reply_from_chat(completion("Hi") | {"usage": usage}).cost == 5.25


def test_half_a_surrogate_pair_becomes_a_replacement_character():
    assert decode_body(rb'{"a": "\ud83d \ud83d\ude00", "b": NaN}', []) == {"a": "\ufffd \U0001f600", "b": None}


@given(st.dictionaries(st.sampled_from(["choices", "error", "usage", "provider"]), JSON))
def test_no_payload_makes_the_reader_raise(payload):
    assert reply_from_chat(payload).finish in ("stop", "length", "blocked", "error")


def test_the_limit_halves_once_for_a_burst_of_429s_and_grows_back():
    limiter, sent_at = Pipeline(16), time.monotonic()
    for _ in range(16):
        limiter.throttled(sent_at)
    assert limiter.limit == 8
    limiter.throttled(time.monotonic())
    assert limiter.limit == 4

    in_flight = []

    async def succeed():
        async with limiter.permit():
            in_flight.append(limiter.permits.borrowed_tokens)
            await asyncio.sleep(0)
            limiter.succeeded()

    async def many():
        await asyncio.gather(*(succeed() for _ in range(200)))

    asyncio.run(many())
    assert (max(in_flight[:8]) <= 6, max(in_flight), limiter.permits.borrowed_tokens) == (True, 16, 0)


@pytest.mark.parametrize(
    ("name", "provider", "model_id", "inspect_name"),
    [
        ("openai/gpt-5.2", None, "openai/gpt-5.2", "openrouter/openai/gpt-5.2"),
        ("openrouter/openai/gpt-5.2", None, "openai/gpt-5.2", "openrouter/openai/gpt-5.2"),
        ("openrouter/auto", None, "openrouter/auto", "openrouter/openrouter/auto"),
        ("gpt-5.2", "openai", "openai/gpt-5.2:direct", "openai/gpt-5.2"),
        ("gemma4:latest", "ollama", "ollama/gemma4:latest", "ollama/gemma4:latest"),
        ("gemini-3-pro", "gemini", "gemini/gemini-3-pro", "google/gemini-3-pro"),
        ("mine", "azure", "azure/mine", "openai/azure/mine"),
        ("baseline/eager", "ollama", "baseline/eager", "baseline/eager"),
    ],
)
def test_a_model_has_the_same_id_on_both_ways_in(name, provider, model_id, inspect_name):
    subject = parse_variant(name, provider)
    assert (subject.model_id, subject.inspect_name) == (model_id, inspect_name)
    assert variant_of(inspect_name) == Variant(subject.provider, subject.name)
