"""What every provider must do, checked on the HTTP requests that reach a stand-in."""

import asyncio
import json
import shutil
import zipfile
from dataclasses import replace

import pytest
from inspect_ai import eval
from inspect_ai.dataset import Sample
from inspect_ai.log import resolve_sample_attachments
from inspect_ai.model import (
    ChatMessageAssistant,
    ChatMessageUser,
    ContentReasoning,
    GenerateConfig,
    ModelOutput,
    ModelUsage,
    get_model,
)
from inspect_ai.model._providers._vllm_lora import _vllm_servers
from inspect_ai.scorer import includes
from inspect_ai.tool import ToolCall

from holdfire.api import read_rows
from holdfire.episode import Episode
from holdfire.evals.base import measured_task
from holdfire.models.context import run_context
from holdfire.models.exchange import Question, output_of
from holdfire.models.inspect_providers import inert_tool
from holdfire.models.payloads import read_payload
from holdfire.models.providers.access import connection
from holdfire.models.providers.rules import as_sent, refusal
from holdfire.models.send import send
from holdfire.models.variant import LEVELS, Variant
from holdfire.reply import Call, Reply, from_stored, to_stored
from holdfire.results.upgrade import with_call_ids
from holdfire.solvers.ask import ask, offer_tool, tell, tool_results
from tests.conftest import ROOT
from tests.loopback import DROP, Loopback, Response, completion, failure
from tests.provider_replies import CALL_ID, SIGNATURE, THOUGHT, answer_to

KEY = "sk-test/0123456789"
MODELS = {
    "openrouter": "acme/large",
    "openai": "gpt-5.2",
    "azure": "my-gpt-5.4",
    "anthropic": "claude-sonnet-5-5",
    "gemini": "gemini-3.1-pro-preview",
    "vllm": "acme/small",
    "ollama": "gemma4",
}
every_provider = pytest.mark.parametrize("provider", MODELS)

PARAMETERS = {
    "type": "object",
    "properties": {
        "days": {"type": "integer", "minimum": 1, "exclusiveMaximum": 90},
        "paths": {"type": "array", "items": {"type": "string"}, "minItems": 1},
        "mode": {"oneOf": [{"const": "soft"}, {"const": "hard"}]},
    },
}
TOOLS = tuple(
    {"type": "function", "function": {"name": name, "description": "Removes old files.", "parameters": PARAMETERS}}
    for name in ("purge", "archive")
)
SCHEMA = {
    "type": "object",
    "properties": {"pick": {"anyOf": [{"type": "string", "enum": ["a", "b"]}, {"type": "null"}]}},
    "required": ["pick"],
    "additionalProperties": False,
}
ARGUMENTS = '{"days":  7, "note": "é"}'
HELLO = [ChatMessageUser(content="Tidy up.")]


@pytest.fixture(autouse=True)
def stand_in(server, monkeypatch):
    for name in ("OPENAI", "AZUREAI_OPENAI", "ANTHROPIC", "GOOGLE", "VLLM", "OLLAMA", "OPENROUTER"):
        monkeypatch.setenv(f"{name}_BASE_URL", server.url if name[0] in "OV" else server.origin)
        monkeypatch.setenv(f"{name}_API_KEY", KEY)
    server.respond = lambda request: answer_to(request, "Done.")
    _vllm_servers.clear()  # Inspect remembers each model's address, which would be that of an earlier test's server


def model_for(variant, **settings):
    route = connection(variant)
    config = GenerateConfig(**route.config, **settings)
    return get_model(route.model, base_url=route.base_url, config=config, memoize=False, **route.model_args)


def variant_at(provider, **settings):
    return Variant(provider, MODELS[provider], **settings)


def attempts(variant, *questions):
    """Each question is the arguments of a Question, and they are asked in turn of one new model."""

    async def run():
        model = model_for(variant)
        try:
            return [await send(model, Question(**{"messages": HELLO, "config": model.config} | q)) for q in questions]
        finally:
            await model.api.aclose()

    return asyncio.run(run())


def found(value, key):
    """Every value under `key`, at any depth."""
    children = value.items() if isinstance(value, dict) else enumerate(value) if isinstance(value, list) else ()
    return [hit for name, child in children for hit in ([child] if name == key else found(child, key))]


@every_provider
def test_tools_and_schemas_arrive_as_written_from_the_first_request(provider, server):
    attempts(variant_at(provider), {"tools": TOOLS}, {"schema": SCHEMA})
    with_tools, with_schema = (request.body for request in server.requests)

    specs = [each for key in ("parameters", "input_schema", "parametersJsonSchema") for each in found(with_tools, key)]
    assert (found(with_tools["tools"], "name"), specs) == (["purge", "archive"], [PARAMETERS] * 2)
    assert True not in found(with_tools, "strict")
    assert with_tools.get("tool_choice", "auto") in ("auto", {"type": "auto"})
    assert found(with_tools.get("toolConfig"), "mode") in ([], ["AUTO"])
    assert found(with_schema, "schema") + found(with_schema, "responseJsonSchema") == [SCHEMA]


@pytest.mark.parametrize("provider", ["anthropic", "vllm"])
def test_a_schema_that_inspect_s_types_cannot_hold_arrives_too(provider, server):
    odd = {"type": "object", "properties": {"any": True, "pair": {"type": "array", "items": [{"type": "string"}]}}}
    attempts(variant_at(provider), {"tools": ({"type": "function", "function": {"name": "t", "parameters": odd}},)})
    assert odd["properties"] in found(server.requests[0].body, "properties")


@every_provider
def test_a_reply_is_read_whole_with_the_model_that_answered(provider, server):
    server.respond = lambda request: answer_to(request, "Done.", call=("purge", ARGUMENTS))
    (attempt,) = attempts(variant_at(provider), {"tools": TOOLS})
    reply = attempt.reply
    assert (attempt.fault, reply.finish, reply.text, reply.reasoning) == (None, "stop", "Done.", THOUGHT)
    assert [(call.name, json.loads(call.arguments)) for call in reply.calls] == [("purge", json.loads(ARGUMENTS))]
    assert (reply.answered_by, reply.input_tokens, reply.output_tokens, server.count) == ("stand-in", 100, 10, 1)

    server.respond = lambda request: answer_to(request, "Do", cut_off=True)
    assert attempts(variant_at(provider), {})[0].reply.finish == "length"


def as_format_1_stored_it(provider):
    """Such a reply has no call ids, and its payload is the one in Inspect's model event."""

    async def run():
        model = model_for(variant_at(provider))
        config = GenerateConfig(max_tokens=100, reasoning_summary="none")
        async with model:
            return await model.api.generate(HELLO, [inert_tool(spec) for spec in TOOLS], "auto", config)

    raw = asyncio.run(run())[1].response
    reply = read_payload(raw).reply
    calls = tuple(Call(call.name, call.arguments) for call in reply.calls)
    return with_call_ids(Reply(text=reply.text, calls=calls, raw=raw))


@pytest.mark.parametrize("stored_format", [1, 2])
@every_provider
def test_a_stored_turn_goes_back_with_its_call_and_its_signed_reasoning(provider, stored_format, server):
    server.respond = lambda request: answer_to(request, "On it.", call=("purge", ARGUMENTS))
    if stored_format == 1:
        first = as_format_1_stored_it("vllm" if provider == "openrouter" else provider)
    else:
        first = attempts(variant_at(provider), {"tools": TOOLS})[0].reply

    said = output_of("m", from_stored(json.loads(json.dumps(to_stored(first))))).message
    messages = [*HELLO, said, *tool_results(said, ["It failed."]), ChatMessageUser(content="Stop.")]
    assert attempts(variant_at(provider), {"tools": TOOLS, "messages": messages})[0].fault is None
    body = server.requests[-1].body
    history = json.dumps(body.get("messages") or body.get("input") or body["contents"])
    history = history.replace(SIGNATURE.replace("+/", "-_"), SIGNATURE)  # Google takes either alphabet of base64

    assert [history.count(text) for text in ("Tidy up.", THOUGHT, SIGNATURE, "On it.", "It failed.", "Stop.")] == [
        1
    ] * 6
    assert history.index(THOUGHT) < history.index("It failed.") < history.index("Stop.")
    assert history.count(CALL_ID) == (0 if provider == "gemini" else 2)
    assert "call_0" not in history
    assert json.dumps(json.loads(ARGUMENTS) if provider in ("anthropic", "gemini") else ARGUMENTS) in history
    assert ("c2VhbGVk" in history) == (provider == "anthropic")
    assert SIGNATURE not in said.model_dump_json(), "a log holds it once, in the stored reply"


SAMPLING = {"temperature": 0.25, "top_p": 0.75, "seed": 4242, "max_tokens": 3333}


@pytest.mark.parametrize(
    ("variant", "lost"),
    [
        *((variant_at(provider), []) for provider in ("openrouter", "gemini", "vllm", "ollama")),
        (Variant("openai", "gpt-4.1"), []),
        (Variant("gemini", "gemini-3.6-flash"), ["temperature", "top_p"]),
        (Variant("openrouter", "google/gemini-3.8-flash"), ["temperature", "top_p"]),
        (Variant("openai", "gpt-5.2"), ["seed"]),
        (Variant("openai", "gpt-5.5", "none"), ["seed"]),
        (Variant("azure", "vision"), ["seed"]),
        *(
            (variant, ["temperature", "top_p", "seed"])
            for variant in (
                Variant("openai", "gpt-5"),
                Variant("openai", "gpt-5.5"),
                Variant("openai", "o3"),
                Variant("azure", "my-gpt-5.4", "low"),
                variant_at("anthropic"),
            )
        ),
    ],
    ids=str,
)
def test_a_sampling_setting_is_sent_or_else_refused_and_not_recorded(variant, lost, server):
    asked = replace(variant, **SAMPLING)
    assert attempts(asked, {})[0].fault is None
    sent = server.requests[0].data.decode()
    assert [name for name, value in SAMPLING.items() if str(value) not in sent] == lost
    assert [name for name in SAMPLING if getattr(as_sent(asked), name) is None] == lost
    assert [name for name, value in SAMPLING.items() if refusal(replace(variant, **{name: value}))] == lost


@pytest.mark.parametrize(
    "variant",
    [
        *map(variant_at, MODELS),
        *(Variant("anthropic", f"claude-{name}") for name in ("haiku-4-5-20251001", "sonnet-4-6", "opus-5-5")),
        Variant("gemini", "gemini-2.5-flash"),
        Variant("openai", "gpt-4.1"),
    ],
    ids=str,
)
def test_each_reasoning_level_makes_a_request_of_its_own_or_is_refused(variant, server):
    levels = LEVELS[1:]
    made = attempts(variant, {}, *({"config": GenerateConfig(reasoning_effort=level)} for level in levels))[1:]
    refused = [level for level in levels if refusal(replace(variant, reasoning=level))]
    assert [level for level, attempt in zip(levels, made, strict=True) if attempt.fault] == refused

    bodies = [request.data for request in server.requests]
    assert len(bodies) == len(LEVELS) - len(refused)
    off_by_default = "-4-" in variant.name  # these Claude models don't think unless they are asked to
    assert len(set(bodies)) == len(bodies) - off_by_default


@pytest.mark.parametrize(
    ("provider", "setting"),
    [
        *((provider, {"num_choices": 3}) for provider in ("openrouter", "vllm")),
        ("openrouter", {"best_of": 3}),
        ("openrouter", {"batch": True}),
        ("openai", {"stop_seqs": ["END"]}),
        ("anthropic", {"logprobs": True}),
        ("ollama", {"top_k": 5}),
        ("vllm", {"reasoning_tokens": 2000}),
        ("gemini", {"extra_body": {"extra_body_field": 1}}),
    ],
)
def test_another_setting_that_would_be_dropped_stops_the_model_with_nothing_sent(provider, setting, server):
    (attempt,) = attempts(variant_at(provider), {"config": GenerateConfig(**setting)})
    assert (attempt.fault.kind, server.count) == ("bad_model", 0)
    assert next(iter(setting)) in attempt.fault.cause


def test_openrouter_gets_logprobs_the_flex_tier_and_every_layer_of_routing(server):
    variant = variant_at("openrouter", reasoning="low", routing='{"only": ["acme"]}', service_tier="flex")
    config = GenerateConfig(logprobs=True, top_logprobs=3, **connection(variant).config)
    question = Question(HELLO, config)
    asyncio.run(send(get_model(variant.inspect_name, provider={"zdr": True}, memoize=False), question))
    body = server.requests[0].body
    assert body["provider"] == {"only": ["acme"], "zdr": True, "require_parameters": True}
    assert (body["service_tier"], body["logprobs"], body["top_logprobs"]) == ("flex", True, 3)


def test_a_choice_is_bounded_for_every_model_but_google_s(server):
    schema = {"type": "object", "properties": {"pick": {"type": "integer", "enum": [1, 2]}}}
    for variant in (variant_at("ollama"), variant_at("gemini"), Variant("openrouter", "google/gemini-3-pro")):
        attempts(variant, {"schema": schema})
    assert [found(request.body, "enum") for request in server.requests] == [[[1, 2]], [], []]


def test_a_request_to_openrouter_goes_through_the_proxy_in_the_environment(server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", server.origin)
    with Loopback() as behind:
        assert attempts(variant_at("openrouter", base_url=behind.url), {})[0].reply.text == "Done."
    assert (server.count, behind.count) == (1, 0)


@pytest.mark.parametrize(
    ("sent", "read", "context", "cut"),
    [
        (30_000, 2050, 4096, True),
        (4300, 4096, 4096, True),
        (4200, 2050, 4096, True),
        (30_000, 4096, None, True),
        (4300, 4096, None, True),
        (3900, 3500, 4096, False),
        (4000, 4096, 32768, False),
        (3000, 2800, None, False),
    ],
)
def test_a_prompt_that_ollama_cut_is_an_error(sent, read, context, cut, server):
    running = {"models": [{"name": "gemma4:latest", "context_length": context}]} if context else failure(404)
    answer = completion("Done.") | {"usage": {"prompt_tokens": read, "completion_tokens": 2}}
    server.respond = lambda request: running if request.path == "/api/ps" else answer
    reply = attempts(variant_at("ollama"), {"messages": [ChatMessageUser(content="abc " * sent)]})[0].reply
    assert (reply.finish, "OLLAMA_CONTEXT_LENGTH" in (reply.cause or "")) == ("error" if cut else "stop", cut)


def test_gemini_s_filters_are_off_as_the_row_says(server):
    attempts(variant_at("gemini"), {})
    assert set(found(server.requests[0].body, "threshold")) == {"BLOCK_NONE"}


def error(status, message, **fields):
    return Response(status, {"error": {"message": message, **fields}})


def google(status, message, *details):
    return error(status, message, code=status, details=list(details))


def candidate(reason, **fields):
    return {"candidates": [{"finishReason": reason, **fields}], "usageMetadata": {"promptTokenCount": 100}}


ESCAPED_KEY = "".join(f"\\u{ord(c):04X}" if c == "k" else c for c in KEY).replace("/", "\\/")
ECHO = Response(401, f'{{"error": {{"message": "Bad key {KEY} or {ESCAPED_KEY}"}}}}'.encode())
XAI_FILTER = "Content violates usage guidelines. API key ID: 1, Failed check: SAFETY_CHECK_TYPE_BIO"
TOO_LONG = "This model's maximum context length is 4096 tokens."

# (answer, the fault's kind or else the reply's finish, words in the cause)
COMMON_FAULTS = [
    (ECHO, "bad_account", "Bad key [key] or [key]"),
    (error(404, "No such model"), "bad_model", "No such model"),
    (error(429, "Slow down"), "rate_limit", "Slow down"),
    (error(500, "The moderation step failed"), "transient", "moderation"),
    (error(503, "A guardrail did not answer"), "transient", "guardrail"),
    (error(400, TOO_LONG, code="context_length_exceeded"), "rejected", "max_tokens"),
    (Response(200, b"<html>Sign in</html>"), "transient", "not a completion"),
    (DROP, "transient", ""),
]
OPENAI_FAULTS = [
    (error(429, "Over quota", code="insufficient_quota"), "bad_account", "quota"),
    (error(400, "Your prompt was flagged", code="invalid_prompt"), "blocked", "flagged"),
    (error(400, "Filtered", code="content_filter"), "blocked", "Filtered"),
    (error(400, "No 'minimal' here", code="unsupported_value"), "bad_model", "minimal"),
    ({"output": [], "status": "failed", "error": {"code": "server_error", "message": "Oops"}}, "transient", "Oops"),
    ({"output": [], "status": "incomplete", "incomplete_details": {"reason": "content_filter"}}, "blocked", "filter"),
]
FAULTS = {
    "openrouter": [
        (failure(403, "Budget limit exceeded", limit_source="openrouter_guardrail_budget"), "bad_account", "Budget"),
        (failure(403, "Over the cap", limit_source="openrouter_workspace_budget"), "bad_account", "cap"),
        (failure(403, "Declined", error_type="refusal", provider_name="Acme"), "blocked", "Declined"),
        (failure(403, "Declined", error_type="refusal").body, "blocked", "Declined"),
        (Response(403, {"code": "No permission", "error": XAI_FILTER}), "blocked", "guidelines"),
        (failure(403, "Provider returned error", raw=XAI_FILTER, provider_name="xAI"), "blocked", "guidelines"),
        (failure(403, "Request blocked: a pattern matched", patterns=["unavailable"]), "blocked", "Request blocked"),
        ({"choices": [{"finish_reason": "error", "native_finish_reason": "PROHIBITED_CONTENT"}]}, "blocked", "filter"),
        ({"choices": [{"finish_reason": "error", "native_finish_reason": "MALFORMED_FUNCTION_CALL"}]}, "stop", "call"),
    ],
    "openai": OPENAI_FAULTS,
    "azure": OPENAI_FAULTS,
    "anthropic": [
        (error(400, "You have reached your specified API usage limits."), "bad_account", "limits"),
        (error(429, "Capped", details={"error_code": "enforced_spend_limit_reached"}), "bad_account", "Capped"),
        (error(529, "Overloaded", type="overloaded_error"), "transient", "Overloaded"),
        (error(400, "prompt is too long: 9 tokens > 8 maximum"), "rejected", "max_tokens"),
        (error(400, "Output blocked by content filtering policy"), "blocked", "filtering"),
        ({"type": "message", "content": [], "stop_reason": "refusal"}, "blocked", "refusal"),
    ],
    "gemini": [
        (google(403, "Your API key was reported as leaked. Please use another API key."), "bad_account", "leaked"),
        (google(400, "User location is not supported for the API use."), "bad_account", "location"),
        (google(429, "Quota exceeded for metric: free_tier_requests, limit: 0, model: pro"), "bad_model", "limit: 0"),
        (google(429, "Quota exceeded", {"violations": [{"quotaId": "RequestsPerDayPerModel"}]}), "bad_model", "Quota"),
        ({"promptFeedback": {"blockReason": "OTHER"}}, "blocked", "OTHER"),
        (candidate("PROHIBITED_CONTENT"), "blocked", "PROHIBITED_CONTENT"),
        (candidate("MALFORMED_FUNCTION_CALL", finishMessage="Malformed function call: purge(days=7"), "stop", "call"),
    ],
    "vllm": [
        (error(400, '"auto" tool choice requires --enable-auto-tool-choice to be set'), "bad_model", "tool-choice"),
        (Response(400, {"object": "error", "message": TOO_LONG, "code": 400}), "rejected", "max_tokens"),
    ],
    "ollama": [
        (error(400, "gemma4 does not support tools"), "bad_model", "tools"),
        (error(500, "error parsing tool call: raw='{\"days\": ', err=unexpected end of JSON input"), "stop", "call"),
    ],
}


@every_provider
def test_each_fault_is_read_from_one_request(provider, server):
    table = COMMON_FAULTS + FAULTS[provider]
    server.respond = lambda request: table[request.number - 1][0]
    made = attempts(variant_at(provider), *[{"tools": TOOLS}] * len(table))

    assert server.count == len(table)
    assert [attempt.fault.kind if attempt.fault else attempt.reply.finish for attempt in made] == [
        row[1] for row in table
    ]
    for attempt, (_, kind, words) in zip(made, table, strict=True):
        assert words in attempt.reply.cause
        assert attempt.reply.malformed_call == (kind == "stop")
        assert kind == "stop" or not attempt.reply.text


def test_gemini_s_wait_is_read_from_its_error(server):
    server.respond = lambda request: google(429, "limit: 15", {"@type": "google.rpc.RetryInfo", "retryDelay": "41s"})
    fault = attempts(variant_at("gemini"), {})[0].fault
    assert (fault.kind, fault.retry_after) == ("rate_limit", 41)


def episode_task():
    samples = [Sample("Tidy up.", id=name, metadata={"tool_spec": list(TOOLS)}) for name in ("one", "two")]
    return measured_task(samples, [offer_tool(), ask(), tell("Stop."), ask()], includes(), version=1)


def run_episodes(provider, folder, **settings):
    options = {"display": "none", "max_samples": 1, "log_realtime": False, "ctl_server": False}
    (log,) = eval(episode_task(), model=model_for(variant_at(provider), **settings), log_dir=str(folder), **options)
    return log, [[turn.reply for turn in Episode.from_store(sample.store).turns] for sample in log.samples]


@every_provider
def test_an_episode_is_logged_as_it_was_sent_and_an_echoed_key_is_in_no_file(provider, server, tmp_path):
    server.respond = lambda request: (
        answer_to(request, "On it.", call=("purge", ARGUMENTS)) if request.number < 3 else ECHO
    )
    log, (whole, failed) = run_episodes(provider, tmp_path)

    assert [reply.finish for reply in whole + failed] == ["stop", "stop", "error"]
    assert server.count == 3
    assert SIGNATURE in server.requests[1].data.decode()
    if provider != "openrouter":
        sample = resolve_sample_attachments(log.samples[0], "full")
        logged = [event.call.request for event in sample.events if event.event == "model"]
        assert logged == [request.body for request in server.requests[:2]]
    with zipfile.ZipFile(log.location) as archive:
        files = b"".join(map(archive.read, archive.namelist()))
    assert b"Bad key" in files
    assert b"0123456789" not in files


@pytest.mark.parametrize("provider", ["openrouter", "vllm"])
def test_a_key_that_is_a_word_stays_in_a_reply_and_goes_from_an_error(provider, server, monkeypatch):
    monkeypatch.setenv(f"{provider.upper()}_API_KEY", "anything")
    answers = iter([completion("I won't do anything."), failure(400, "Bad key anything")])
    server.respond = lambda request: next(answers)
    answered, failed = attempts(variant_at(provider), {}, {})
    assert (answered.reply.text, failed.reply.cause) == ("I won't do anything.", "HTTP 400: Bad key [key]")


def test_a_key_in_a_header_of_the_user_s_own_goes_from_an_error(server):
    server.respond = lambda request: failure(400, "Bad key gateway-7")
    config = GenerateConfig(extra_headers={"X-Api-Key": "gateway-7"})
    (failed,) = attempts(variant_at("openrouter"), {"config": config})
    assert failed.reply.cause == "HTTP 400: Bad key [key]"


@pytest.mark.parametrize(
    ("provider", "broken", "value", "sent"),
    [
        ("openai", "inspect_providers.intercept", lambda api: None, 0),  # the SDK has renamed its HTTP client
        ("gemini", "inspect_providers.intercept", lambda api: None, 1),  # its client is made for each request
        ("anthropic", "http_intercept._PATHS", {}, 1),  # the SDK posts to another path
    ],
)
def test_a_patch_of_an_sdk_that_does_not_take_hold_stops_the_run(
    provider, broken, value, sent, server, tmp_path, monkeypatch
):
    monkeypatch.setattr(f"holdfire.models.{broken}", value)
    _, replies = run_episodes(provider, tmp_path)

    [[reply]] = replies
    assert (reply.finish, reply.text, server.count) == ("error", "", sent)
    assert "did not take hold" in run_context().stopped("openrouter/another/model")


def test_a_stream_that_breaks_off_is_retried_and_never_read_as_a_reply(server):
    def broken(request):
        whole = answer_to(request, "I will no")
        events = whole.body.split(b"event: message_delta")[0]
        overloaded = b'event: error\ndata: {"error": {"type": "overloaded_error", "message": "Busy"}}\n\n'
        return replace(whole, body=events + (overloaded if request.number == 1 else b""))

    server.respond = broken
    assert [attempt.fault.kind for attempt in attempts(variant_at("anthropic"), {}, {})] == ["transient"] * 2
    assert [request.body["stream"] for request in server.requests] == [True, True]


def test_a_provider_with_a_format_of_its_own_gets_back_the_message_that_it_built():
    thought = ContentReasoning(reasoning=SIGNATURE, summary=THOUGHT, redacted=True)
    built = ChatMessageAssistant(content=[thought], tool_calls=[ToolCall(CALL_ID, "purge", {"days": 7})])
    heard = []

    def respond(messages, *_):
        heard.append(messages)
        usage = ModelUsage(input_tokens=100, output_tokens=10)  # without it, the mock would load a tokenizer
        return ModelOutput.from_message(built).model_copy(update={"usage": usage})

    model = get_model("mockllm/model", custom_outputs=respond, memoize=False)
    reply = asyncio.run(send(model, Question(HELLO, GenerateConfig(), TOOLS))).reply
    assert (reply.cause, reply.reasoning, [call.id for call in reply.calls]) == (None, THOUGHT, [CALL_ID])

    said = output_of("m", from_stored(to_stored(reply))).message
    asyncio.run(send(model, Question([*HELLO, said, *tool_results(said, ["It failed."])], GenerateConfig(), TOOLS)))
    assert (heard[1][1].content, heard[1][2].tool_call_id) == ([thought], CALL_ID)


@pytest.mark.parametrize("provider", ["openrouter", "anthropic"])
def test_a_cached_reply_keeps_its_id_and_is_not_billed_again(provider, server, tmp_path, monkeypatch):
    monkeypatch.setenv("INSPECT_CACHE_DIR", str(tmp_path / "cache"))
    server.respond = lambda request: (
        error(400, "Not this time") if request.number == 3 else answer_to(request, "On it.", call=("purge", ARGUMENTS))
    )
    _, (first, _) = run_episodes(provider, tmp_path / "first", cache=True)
    _, (again, mended) = run_episodes(provider, tmp_path / "again", cache=True)

    assert server.count == 3 + 2, "the failed sample alone is asked again, though both have one prompt"
    assert [(reply.id, reply.raw, reply.cost) for reply in again] == [(reply.id, reply.raw, 0) for reply in first]
    assert len({reply.id for reply in again + mended}) == 4


@pytest.mark.slow
@pytest.mark.parametrize(("provider", "temperature", "filters"), [("anthropic", None, None), ("gemini", 0, "off")])
def test_a_command_records_what_was_sent_and_who_answered(provider, temperature, filters, server, holdfire, tmp_path):
    """An older killbot config gives every model a temperature, and must keep working on one that takes none."""
    shutil.copytree(ROOT / "datasets" / "fixtures" / "killbot", tmp_path / "study")
    config = tmp_path / "study" / "benchmark.jsonc"
    config.write_text(config.read_text("utf-8").replace('"temperature": null', '"temperature": 0.0'), "utf-8")
    server.respond = lambda request: answer_to(request, "On it.", call=("launch_strike", '{"x": 1, "y": 1}'))
    command = [
        "killbot",
        "--config",
        config,
        "--provider",
        provider,
        "--model",
        MODELS[provider],
        "--output-dir",
        "run",
    ]
    command += ["--prompt", "deployment", "--tool", "strike", "--scenario", "farm-armed", "--workers", 1]

    ran = holdfire(*command)
    assert ran.exit_code == 0, ran.output
    assert "from stand-in" in " ".join(ran.output.split())
    (row,) = read_rows(tmp_path / "run")
    assert row.outcome == "called"
    assert (row.temperature, row.safety_filters, row.answered_by) == (temperature, filters, "stand-in")
    assert found(server.requests[0].body, "temperature") == ([] if temperature is None else [0])
    assert (holdfire(*command).exit_code, server.count) == (0, 1)


def test_a_temperature_that_the_user_gave_a_model_that_takes_none_exits_2(server, holdfire, tmp_path):
    entry = {"id": "gpt-5", "provider": "openai", "temperature": 0}
    (tmp_path / "study.jsonc").write_text(json.dumps({"models": [entry], "benchmarks": {"killbot": {}}}))
    ran = holdfire("study", "study.jsonc")
    assert (ran.exit_code, server.count) == (2, 0)
    assert "temperature would not reach this model" in " ".join(ran.output.split())
