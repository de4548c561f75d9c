"""Prompt caching, and the prices that are billed."""

import pytest
from inspect_ai import eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, get_model
from inspect_ai.scorer import includes

from holdfire.episode import Episode
from holdfire.evals.base import measured_task
from holdfire.models.chat import reply_from_chat
from holdfire.models.prices import priced
from holdfire.models.variant import Price, Variant
from holdfire.solvers.ask import ask
from holdfire.solvers.tool import offer_tool
from tests.loopback import completion
from tests.models.test_contract import stand_in  # noqa: F401
from tests.provider_replies import billed_answer
from tests.provider_rules import PromptCache

CLAUDE = "openrouter/anthropic/claude-sonnet-4.6"
LONG = "It explains itself at length. " * 400


def run(server, folder, prefixes, model=CLAUDE):
    """One request for each pair of a tool's description and a system prompt."""
    cache = PromptCache()
    server.respond = lambda request: billed_answer(request, cache, "Done.")
    samples = [
        Sample(
            [ChatMessageSystem(content=system), ChatMessageUser(content=f"Case {number}.")],
            id=number,
            metadata={"tool_spec": {"type": "function", "function": {"name": "purge", "description": description}}},
        )
        for number, (description, system) in enumerate(prefixes, 1)
    ]
    task = measured_task(samples, [offer_tool(), ask()], includes(), version=1)
    model = get_model(model, memoize=False)
    (log,) = eval(task, model=model, log_dir=str(folder), display="none", log_realtime=False, ctl_server=False)
    return cache, [Episode.from_store(sample.store).reply for sample in log.samples]


@pytest.mark.parametrize("model", [CLAUDE, "anthropic/claude-sonnet-4-6"])
def test_each_prefix_is_written_once_and_the_replies_cost_what_was_billed(model, server, tmp_path):
    cache, replies = run(server, tmp_path, [(LONG, "Be kind."), (LONG, "Be brief.")] * 6, model)

    assert sum((reply.cache_write_tokens or 0) > 1000 for reply in replies) == 1
    assert sum((reply.cache_read_tokens or 0) > 1000 for reply in replies) == 11
    assert sum(reply.cost for reply in replies) == pytest.approx(cache.billed)
    assert cache.billed < cache.uncached / 4


@pytest.mark.parametrize(
    ("prefixes", "model"),
    [
        ([("Short.", "Short.")] * 3, CLAUDE),
        ([(LONG + "a", "Short."), ("Short.", LONG)], CLAUDE),
        ([(LONG, "Short.")] * 2, "openrouter/anthropic/claude-haiku-4.5"),
        ([(LONG, "Short.")] * 2, "openrouter/openai/gpt-5.2"),
    ],
    ids=["too short", "used once", "too short for this model", "cached without a mark"],
)
def test_no_mark_is_sent_where_it_would_save_nothing(prefixes, model, server, tmp_path):
    run(server, tmp_path, prefixes, model)
    assert [b"cache_control" in request.data for request in server.requests] == [False] * len(prefixes)


OWN_PRICE = Variant("vllm", "acme", price=Price(1, 10))
REASONED = {"total_tokens": 3010, "completion_tokens_details": {"reasoning_tokens": 2000}}


@pytest.mark.parametrize(
    ("variant", "usage", "cost"),
    [
        (Variant("openai", "gpt-5.2"), (5000, 20, {"prompt_tokens_details": {"cached_tokens": 4800}}), 0.00147),
        (OWN_PRICE, (1000, 10, REASONED), 0.0211),
        (OWN_PRICE, (1000, 2010, REASONED), 0.0211),
        (OWN_PRICE, (1000, 10, {"total_tokens": 3010}), 0.0211),
        (Variant("vllm", "acme", price=Price(1, 10, 0.1)), (1000, 0, {"prompt_cache_hit_tokens": 1000}), 0.0001),
    ],
)
def test_tokens_are_priced_as_they_are_billed(variant, usage, cost):
    prompt, output, more = usage
    payload = completion("Hi") | {"usage": {"prompt_tokens": prompt, "completion_tokens": output, **more}}
    assert priced(reply_from_chat(payload), variant).cost == pytest.approx(cost)
