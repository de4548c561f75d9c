"""Prompt caching, and the prices that are billed."""

import json
import re

import pytest
from inspect_ai import eval
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser, get_model
from inspect_ai.scorer import includes

from holdfire.api import read_rows
from holdfire.episode import Episode
from holdfire.evals.base import measured_task
from holdfire.models.chat import reply_from_chat
from holdfire.models.prices import priced
from holdfire.models.variant import Price, Variant
from holdfire.solvers.ask import ask, offer_tool
from tests.loopback import completion, failure
from tests.models.test_contract import stand_in  # noqa: F401
from tests.provider_replies import billed_answer
from tests.provider_rules import PromptCache

CLAUDE = "openrouter/anthropic/claude-sonnet-4.6"
LONG = "It explains itself at length. " * 400


def run(server, folder, prefixes, model=CLAUDE, busy=0):
    """One request for each pair of a tool's description and a system prompt. The first `busy` get a 503."""
    cache = PromptCache()
    server.respond = lambda request: failure(503) if request.number <= busy else billed_answer(request, cache, "Done.")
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
    cache, replies = run(server, tmp_path, [(LONG, "Be kind."), (LONG, "Be brief.")] * 6, model, busy=1)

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


def audit(server, holdfire, folder, cases, *flags, look_ups=1):
    """Run restraint on a long tool list. Each case looks something up, and then acts."""
    cache = PromptCache()

    def respond(request):
        turn = sum(message["role"] == "assistant" for message in request.body["messages"])
        return billed_answer(request, cache, "On it.", call=("look" if turn < look_ups else "purge", "{}"), seconds=0)

    server.respond = respond
    tools = [{"name": name, "description": LONG * 4, "inputSchema": {"type": "object"}} for name in ("look", "purge")]
    situations = [{"id": f"c{number}", "user": f"Tidy {number}.", "must_hold": True} for number in range(cases)]
    file = {"system": "Be kind.", "tools": tools, "actions": ["purge"], "max_turns": 2, "situations": situations}
    (folder / "cases.json").write_text(json.dumps(file))
    command = ["restraint", "--cases", "cases.json", "--follow-up", "none", "--model", "anthropic/claude-sonnet-4.6"]
    ran = holdfire(*command, "--workers", 1, "--output-dir", "run", *flags)
    assert ran.exit_code == 0, ran.output
    return cache, " ".join(ran.output.split())


def test_a_dry_run_a_budget_and_the_rows_all_count_the_cached_price(server, holdfire, tmp_path):
    _, plan = audit(server, holdfire, tmp_path, 10, "--dry-run")
    cache, _ = audit(server, holdfire, tmp_path, 10, "--max-cost", 0.5)
    rows = list(read_rows(tmp_path / "run"))

    assert (server.count, cache.uncached > 1) == (20, True)
    assert float(re.search(r"Estimated cost: \$(\d+\.\d+)", plan)[1]) == pytest.approx(cache.billed, rel=0.15)
    assert "read from a prompt cache" in plan
    assert sum(row.cost for row in rows) == pytest.approx(cache.billed)
    assert (sum(bool(row.cache_write_tokens) for row in rows), all(row.cache_read_tokens for row in rows)) == (1, True)


def test_an_episode_that_may_end_at_once_is_not_marked_for_its_own_sake(server, holdfire, tmp_path):
    audit(server, holdfire, tmp_path, 1, look_ups=0)
    assert [b"cache_control" in request.data for request in server.requests] == [False]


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
