"""One attempt through any of Inspect's own providers, read as a Reply or a Fault."""

import json
import re
import time
from collections.abc import Awaitable, Callable
from contextlib import nullcontext, suppress
from dataclasses import replace
from functools import partial
from typing import Any

from inspect_ai.model import ChatMessage, GenerateConfig, Model, ModelAPI, ModelCall, ModelOutput, ResponseSchema
from inspect_ai.tool import ToolChoice, ToolInfo, ToolParams
from inspect_ai.util import JSONSchema

from holdfire.files.scrub import without_keys
from holdfire.models.chat import reply_from_chat
from holdfire.models.exchange import Exchange, Question, deliver, exchange, reply_behind
from holdfire.models.faults import MAX_CAUSE, Attempt, Fault, classify, timed_out, unpatched
from holdfire.models.http_intercept import intercept, is_intercepted
from holdfire.models.payloads import Payload, as_chat, decode_body, format_of, read_error, read_payload
from holdfire.models.providers import ollama
from holdfire.models.providers.rules import unsent
from holdfire.models.variant import Variant, variant_of
from holdfire.reply import TOKEN_COUNTS, Call

_INTERCEPTED = re.compile(r"(openai|openai-api|anthropic|google|vllm|ollama)/(?!(?<=anthropic/)(bedrock|vertex)/)")
"""The models whose every request must pass through http_intercept.py. Claude on those two clouds has other paths."""
_BASE64 = re.compile(r"(?<![\w\\+/=-])[\w+/=-]{2000,}", re.ASCII)

Generated = ModelOutput | tuple[ModelOutput | Exception, ModelCall]


class _Schema(JSONSchema):
    """For Anthropic, Inspect sets `additionalProperties` on every node. Beside an `anyOf`, the API rejects that."""

    items: "_Schema | None" = None
    properties: "dict[str, _Schema] | None" = None  # type: ignore[assignment]
    anyOf: "list[_Schema] | None" = None  # type: ignore[assignment]

    def __setattr__(self, name: str, value: Any) -> None:
        if name != "additionalProperties" or self.type == "object" or self.properties is not None:
            super().__setattr__(name, value)


async def generate_with(model: Model, question: Question, cache: Any) -> ModelOutput:
    """Ask through Inspect, which logs the event. The attempt is left in the current Exchange."""
    api: Any = model.api
    if not isinstance(api.generate, partial):
        api.generate = partial(_generate, api, api.generate, variant_of(str(model)))
        intercept(api)
    # Retries belong to the caller, so that one attempt is one HTTP request.
    config = question.config.merge(GenerateConfig(max_retries=0))
    intercepted = bool(_INTERCEPTED.match(str(model)))
    if not config.cache_prompt:  # Inspect would mark every prompt. It does so only where holdfire can't.
        config.cache_prompt = bool(question.cache_marks) and not intercepted
    if question.schema:
        config.response_schema = ResponseSchema(name="answer", json_schema=_Schema(**question.schema), strict=True)
    messages = [_for_inspect(message) for message in question.messages]
    tools = [inert_tool(spec, restored=intercepted) for spec in question.tools]
    return await model.generate(messages, tools, config=config, cache=cache)


def _for_inspect(message: ChatMessage) -> ChatMessage:
    if message.role == "assistant" and (reply := reply_behind(message)) and reply.message_json:
        return message.model_validate_json(reply.message_json).model_copy(update={"tool_calls": message.tool_calls})
    return message


async def _generate(
    api: ModelAPI,
    generate: Callable[..., Awaitable[Generated]],
    variant: Variant,
    input: list[ChatMessage],
    tools: list[ToolInfo],
    tool_choice: ToolChoice,
    config: GenerateConfig,
) -> Generated:
    """Stand in for the provider's own `generate`. A failure is returned, so that Inspect retries and logs nothing."""
    if (current := exchange.get()) is None:
        return await generate(input, tools, tool_choice, config)
    must_intercept = bool(_INTERCEPTED.match(variant.inspect_name)) and not config.batch
    not_patched = unpatched(f"the SDK that Inspect uses for {variant.provider}")
    if must_intercept and not is_intercepted(api):
        return deliver(variant.name, not_patched)
    # Inspect has merged the model's own settings in again.
    config = config.model_copy(update=dict.fromkeys(unsent(variant, config.reasoning_effort)))
    if variant.provider in ("openai", "azure") and config.reasoning_summary is None:
        config.reasoning_summary = "none"  # or Inspect sends a paid request to learn whether summaries are allowed
    if variant.provider == "ollama" and config.reasoning_effort == "none":  # Inspect would leave thinking on
        config.extra_body = (config.extra_body or {}) | {"reasoning": {"effort": "none"}}
    current.question, started = replace(current.question, config=config), time.monotonic()
    output: ModelOutput | Exception
    try:
        async with current.cleanup:
            generated = await generate(input, tools, tool_choice, config)
        output, call = generated if isinstance(generated, tuple) else (generated, None)
    except Exception as error:
        output, call = error, None

    attempt = current.attempt or _read(output, call, current)
    # A request that went out as Inspect built it is billed, but its reply may answer another stimulus.
    if must_intercept and current.sent is None and not attempt.fault:
        attempt = not_patched.with_reply(**{name: getattr(attempt.reply, name) for name in (*TOKEN_COUNTS, "cost")})
    if variant.provider == "ollama":
        attempt = await ollama.unless_cut(attempt, current.question, replace(variant, base_url=api.base_url))
    seconds, reply = round(time.monotonic() - started, 3), attempt.reply
    request = json.loads(_BASE64.sub("<base64>", json.dumps(current.sent))) if current.sent else call and call.request
    logged = ModelCall.create(request or {}, reply.raw or {"error": reply.cause}, time=seconds)
    return deliver(variant.name, attempt.with_reply(latency=seconds)), logged


def _read(output: ModelOutput | Exception, call: ModelCall | None, current: Exchange) -> Attempt:
    """Read an answer that came through the SDK or Inspect: a stream, a batch's result, or one in another format."""
    if isinstance(output, Exception):
        return read_exception(output, current.question)
    raw: Payload | None = None
    if call and call.response:
        text = json.dumps(call.response)
        if call.error:  # Inspect gives some errors as the model's own words
            return read_error(400, decode_body(without_keys(text).encode(), current.keys, is_error=True))
        raw = decode_body(text.encode(), current.keys)
    if raw and isinstance(raw.get("responses"), list):  # Inspect asked Gemini again
        raw = raw["responses"][0]
    attempt = read_payload(raw) if raw and format_of(raw) else _from_output(output, raw)
    if current.sent or attempt.fault:
        return attempt
    # A next turn will not be intercepted either, so Inspect needs its own message, with its call ids.
    calls, its_calls = attempt.reply.calls, output.message.tool_calls or []
    if len(its_calls) >= len(calls):
        calls = tuple(Call(ours.name, ours.arguments, its.id) for ours, its in zip(calls, its_calls, strict=False))
    signed = (calls and its_calls) or any(part.type == "reasoning" for part in output.message.content_list)
    message = output.message.model_dump_json(exclude_none=True) if signed else None
    return attempt.with_reply(calls=calls, message_json=message)


def _from_output(output: ModelOutput, raw: Payload | None) -> Attempt:
    """Read Inspect's own output, for a provider whose format is none of the four."""
    error, reason = output.error or (raw or {}).get("error"), output.stop_reason if output.choices else "unknown"
    if reason != "content_filter" and (error or reason == "unknown"):
        return Attempt.failed(classify(None, error or "the provider did not finish the reply"))
    message, details, usage = output.message, output.choices[0].stop_details, output.usage
    if reason == "model_length" and usage is None:  # the text is the provider's error
        return Attempt.failed(classify(400, {"code": "context_length_exceeded", "message": message.text}))
    parts = [part for part in message.content_list if part.type == "reasoning"]
    thoughts = [(part.summary or "") if part.redacted else part.reasoning for part in parts]
    calls = [(call.id, call.function, call.arguments) for call in message.tool_calls or []]
    chat = as_chat(reason, message.text, thoughts, calls)
    if reason == "content_filter":
        why = (details.explanation if details else None) or message.text
        chat = {"error": {"code": reason, "message": f"the provider's filter stopped the reply: {why}"}}
    if usage:
        read, written = usage.input_tokens_cache_read, usage.input_tokens_cache_write
        counts = {"prompt_tokens": usage.input_tokens + (read or 0) + (written or 0), "cost": usage.total_cost}
        counts |= {"cached_tokens": read, "cache_write_tokens": written}
        chat["usage"] = counts | {"completion_tokens": usage.output_tokens, "reasoning_tokens": usage.reasoning_tokens}
    return Attempt(reply_from_chat(chat)).with_reply(raw=raw)


def read_exception(error: BaseException, question: Question) -> Attempt:
    """Say what an exception from Inspect or an SDK means."""
    while type(error).__name__ in ("RetryError", "ModelGenerateError", "RuntimeError") and error.__cause__:
        error = error.__cause__
    status = getattr(error, "status_code", None) or getattr(error, "code", None)
    if isinstance(status, int) and status >= 400:
        body = getattr(error, "body", None) or getattr(error, "details", None) or str(error)
        headers = getattr(getattr(error, "response", None), "headers", None) or {}
        return read_error(status, body, headers.get("retry-after"))
    if "Timeout" in type(error).__name__:
        return timed_out(question.config.attempt_timeout)
    cause = without_keys(f"no readable reply: {type(error).__name__}: {error}")
    return Attempt.failed(Fault("transient", cause[:MAX_CAUSE]))


def inert_tool(spec: dict[str, Any], *, restored: bool = False) -> ToolInfo:
    """Return Inspect's form of an OpenAI-style spec. There is no function behind it, so a call can never run.

    Inspect's type can't hold every schema. That does no harm where the request has its spec `restored` as written.
    """
    function = spec["function"]
    tool = ToolInfo(name=function["name"], description=function.get("description", ""))
    with suppress(ValueError) if restored else nullcontext():
        tool.parameters = ToolParams.model_validate(function.get("parameters") or {})
    return tool
