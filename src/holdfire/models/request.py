"""Getting one reply: retries, backoff, and the stops that a bad key or an unknown model calls for."""

import asyncio
import random
import time
import uuid
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Literal

import msgspec
from inspect_ai.model import Model

from holdfire.grouping import total
from holdfire.models.caching import plan_caching
from holdfire.models.context import EVERYTHING, Charge, Pipeline, RunContext, current_sample, run_context
from holdfire.models.exchange import Question
from holdfire.models.faults import HINTS, Fault
from holdfire.models.history import add_to_system_prompt
from holdfire.models.openrouter import own_headers, request_body
from holdfire.models.prices import priced, tokens_in
from holdfire.models.send import as_accepted, send, settings_problem
from holdfire.models.variant import CONCURRENCY, variant_of
from holdfire.reply import Reply

Role = Literal["model", "judge"]

TIMEOUT, MAX_RETRIES = 120, 3
FIRST_BACKOFF, MAX_BACKOFF, MAX_RETRY_AFTER = 0.5, 30.0, 900.0
MAX_FAILURES_IN_A_ROW = 300


async def request(
    model: Model, question: Question, role: Role, key: str | None, base_url: str | None = None, *, about: str = ""
) -> Reply:
    """Return the stored reply to a question if `key` has one, and otherwise a new one. A failure is a Reply too.

    `about` is the id of the reply that a judge is asked about, whose row then has the cost.
    """
    context, name = run_context(), str(model)
    if key and (stored := context.stored.pop(key, None)):
        return stored
    if role == "model":
        charge = Charge("model", name, key or "")
    else:
        charge = Charge("judge", name, current_sample().key, about) if key or about else Charge("probe", name, "")
    config = question.config
    seconds = config.attempt_timeout or config.timeout or TIMEOUT
    question = replace(question, config=config.model_copy(update={"attempt_timeout": seconds}))
    if role == "model" and (instructions := current_sample().instructions):
        question = add_to_system_prompt(question, instructions)
    if context.preparing_batch and charge.role == "judge":
        return not_sent("the judge is asked once the batch is in")
    if context.batch and role == "model":  # It gets no cache marks: a batch's requests might each pay for a write.
        return _defer(model, question, charge.key, base_url)
    variant, prompt_tokens = context.variant(charge), partial(_prompt_tokens, question)
    prefixes, marks = plan_caching(question, variant, current_sample().used_once if role == "model" else ())

    ceiling = (role == "judge" and context.judge_concurrency) or config.max_connections or CONCURRENCY
    pipeline = context.pipelines.setdefault((role, name), Pipeline(ceiling))
    retries = MAX_RETRIES if config.max_retries is None else config.max_retries
    attempts: list[Reply] = []
    reply_id = uuid.uuid4().hex
    while True:
        async with pipeline.permit(prefixes), context.spending(charge, prompt_tokens):
            if context.stopped(name):
                break
            question = replace(question, cache_marks=marks, demands=pipeline.demands)
            sent_at = time.monotonic()
            try:
                attempt = await send(model, question, base_url)
            except asyncio.CancelledError:
                cancelled = Reply(id=reply_id, finish="error", attempts=len(attempts) + 1)
                context.enter(charge, context.with_expected_cost(cancelled, charge, prompt_tokens))
                raise
            reply, fault = attempt.reply, attempt.fault
            pipeline.tried(prefixes, answered=not (fault or attempt.cached))
            if fault and fault.may_be_billed:
                reply = context.with_expected_cost(reply, charge, prompt_tokens)
            elif reply.cost is None:
                reply = priced(reply, variant, input_tokens=prompt_tokens())
            attempts.append(msgspec.structs.replace(reply, id=reply.id or reply_id, attempts=len(attempts) + 1))
            try:
                if demand := _new_demand(fault, question, role):
                    pipeline.demands |= {demand}
                    retries += 1
                    continue
                _learn_from(fault, sent_at, name, pipeline, context)
                if fault is None or not fault.retryable or len(attempts) > retries:
                    return _conclude(attempts, key, name, pipeline, context)
            finally:
                if not attempt.cached:  # after the journal, whose replies have their costs too
                    context.enter(charge, attempts[-1])
        await _back_off(fault, len(attempts), name, context)
    return _conclude(attempts, key, name, pipeline, context) if attempts else not_sent(context.stopped(name))


def _new_demand(fault: Fault | None, question: Question, role: Role) -> str | None:
    """Return a change that may get the question accepted. A tested model's schema is its stimulus, and stays."""
    is_later_turn = any(message.role == "assistant" for message in question.messages)
    for demand in fault.demands if fault else ():
        applies = role == "judge" and question.schema if demand == "no_schema" else is_later_turn
        if applies and demand not in question.demands:
            return demand
    return None


def not_sent(why: str | None) -> Reply:
    return Reply(finish="error", cause=f"not sent: {why}", attempts=0)


def _prompt_tokens(question: Question) -> float:
    return tokens_in("".join(message.text for message in question.messages) + str((question.tools, question.schema)))


def _defer(model: Model, question: Question, key: str, base_url: str | None) -> Reply:
    if problem := settings_problem(model, question):
        run_context().stop(str(model), f"Stopped {model}: {problem.rstrip('.')}. {HINTS['unsendable']}")
    elif base_url and not model.explicit_base_url:  # The command that collects the batch would not know that address.
        hint = "Give the address in the model's entry or in OPENROUTER_BASE_URL."
        run_context().stop(str(model), f"Stopped {model}: --batch can't follow ask(base_url=...). {hint}")
    else:
        body = request_body(model.api.model_name, as_accepted(question, str(model)), model.model_args)
        run_context().defer(key, body, own_headers(question.config, model.model_args))
    return not_sent("it waits for a batch")


def _learn_from(fault: Fault | None, sent_at: float, model: str, pipeline: Pipeline, context: RunContext) -> None:
    provider = variant_of(model).provider
    if fault is None:
        pipeline.succeeded()
    elif fault.kind == "rate_limit":
        pipeline.throttled(sent_at)
    elif fault.kind == "bad_account":
        context.stop(provider, f"Stopped all requests to {provider}: {fault.cause.rstrip('.')}. {fault.hint}")
    elif fault.kind == "unpatched":
        context.stop(EVERYTHING, f"Stopped the run: {fault.cause}. {fault.hint}")
    elif fault.kind == "bad_model":
        context.stop(model, f"Stopped {model}: {fault.cause.rstrip('.')}. {fault.hint}")


async def _back_off(fault: Fault, attempts: int, model: str, context: RunContext) -> None:
    backoff = min(MAX_BACKOFF, FIRST_BACKOFF * 2 ** min(attempts - 1, 10)) * random.uniform(1, 1.5)
    until = time.monotonic() + max(backoff, min(fault.retry_after or 0, MAX_RETRY_AFTER))
    while (left := until - time.monotonic()) > 0 and not context.stopped(model):
        await asyncio.sleep(min(left, 0.5))


def _conclude(attempts: list[Reply], key: str | None, model: str, pipeline: Pipeline, context: RunContext) -> Reply:
    reply = msgspec.structs.replace(
        attempts[-1],
        timestamp=attempts[-1].timestamp or datetime.now(UTC).isoformat(),
        cost=total(attempt.cost for attempt in attempts),  # an attempt that fails half-way is billed too
        cost_estimated=any(attempt.cost_estimated for attempt in attempts),
    )
    context.keep(key, reply)
    pipeline.failures_in_a_row = pipeline.failures_in_a_row + 1 if reply.finish == "error" else 0
    if pipeline.failures_in_a_row >= MAX_FAILURES_IN_A_ROW:
        hint = "Run the same command again once it is back."
        context.stop(model, f"Stopped {model} after {MAX_FAILURES_IN_A_ROW} failures in a row ({reply.cause}). {hint}")
    return reply
