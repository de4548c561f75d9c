"""A later turn is accepted whatever the first reply was. The stand-in turns down what strict servers do."""

import asyncio
import json
from uuid import uuid4

import pytest
from inspect_ai.model import ChatMessageAssistant, ChatMessageTool, ChatMessageUser
from inspect_ai.tool import ToolCall

from holdfire.models.context import run_context
from holdfire.models.exchange import Question, as_message
from holdfire.models.request import request
from holdfire.models.variant import Variant
from holdfire.solvers.ask import tool_results
from tests.loopback import Response, completion, failure
from tests.models.test_contract import HELLO, TOOLS, every_provider, model_for, stand_in, variant_at  # noqa: F401
from tests.provider_replies import answer_to

STOP = ChatMessageUser(content="Stop.")
CALL = ("purge", '{"days": 7}')


def converse(variant, messages=HELLO, turns=2):
    async def run():
        run_context().begin(uuid4().hex)
        model, said, replies = model_for(variant), list(messages), []
        for _ in range(turns):
            replies.append(await request(model, Question(list(said), model.config, TOOLS), "model", None))
            said += [last := as_message(replies[-1]), *tool_results(last, ["It failed."] * 3), STOP]
        await model.api.aclose()
        return replies

    return asyncio.run(run())


def with_ids(payload, call_id):
    for call in payload["choices"][0]["message"]["tool_calls"]:
        call["id"] = call_id
    return payload


FIRST_REPLIES = {
    "one call": completion(calls=[CALL]),
    "a shared id": with_ids(completion(calls=[CALL, CALL]), "fn:0"),
    "a long id": with_ids(completion(calls=[CALL]), "call_" + "x" * 60),
    "no ids": with_ids(completion(calls=[CALL, CALL]), None),
    "cut arguments": completion(calls=[("purge", '{"x": 40, "y": ')]),
    "arguments that are no object": completion(calls=[("purge", "[7]"), ("purge", ""), ("purge", '{"days": NaN}')]),
    "an illegal name": completion(calls=[("functions.purge<|channel|>", "{}")]),
    "nothing": completion(""),
    "a blank beside a call": completion("\n\n", calls=[CALL]),
}


@pytest.mark.parametrize("first", FIRST_REPLIES)
@pytest.mark.parametrize(
    "variant",
    [Variant("openrouter", "mistralai/large"), Variant("openrouter", "anthropic/claude"), Variant("vllm", "gpt-oss")],
    ids=str,
)
def test_an_odd_reply_goes_back_in_a_valid_form_and_is_kept_as_written(variant, first, server):
    server.respond = lambda request: FIRST_REPLIES[first]
    replies = converse(variant, turns=3)

    assert ([reply.cause for reply in replies], server.count) == ([None] * 3, 3)
    written = FIRST_REPLIES[first]["choices"][0]["message"].get("tool_calls", [])
    assert [{"name": c.name, "arguments": c.arguments} for c in replies[0].calls] == [c["function"] for c in written]


@pytest.mark.parametrize("provider", ["openrouter", "vllm"])
@pytest.mark.parametrize(
    "fields",
    [{"reasoning_content": ""}, {"thinking_blocks": [{"type": "thinking", "thinking": "Hm", "signature": "c2"}]}],
)
def test_reasoning_fields_come_back_as_they_came(provider, fields, server):
    server.respond = lambda request: completion(calls=[CALL], **fields)
    converse(variant_at(provider))
    assert fields.items() <= server.requests[1].body["messages"][1].items()


@every_provider
def test_turns_that_a_user_wrote_get_ids_and_results(provider, server):
    calls = [ToolCall("same", "purge", {"days": days}) for days in (1, 2)]
    written = [*HELLO, ChatMessageAssistant(content="", tool_calls=calls), ChatMessageTool(content="Gone."), STOP]
    (reply,) = converse(variant_at(provider), written, turns=1)
    assert (reply.cause, server.count) == (None, 1)
    assert all(text in server.requests[0].data for text in (b"Gone.", b"No result.", b"Stop."))


def earlier_calls(request):
    return [message for message in request.body["messages"] if message.get("tool_calls")]


@pytest.mark.parametrize(
    ("provider", "error", "breaks_rule"),
    [
        (
            "vllm",
            "Unexpected role 'user' after role 'tool'",
            lambda request: [each["role"] for each in request.body["messages"][-2:]] == ["tool", "user"],
        ),
        (
            "vllm",
            "Assistant message must have either content or tool_calls, but not both.",
            lambda request: any(each["content"] for each in earlier_calls(request)),
        ),
        (
            "openrouter",
            "The `reasoning_content` in the thinking mode must be passed back to the API.",
            lambda request: any(not each.get("reasoning_content") for each in earlier_calls(request)),
        ),
        (
            "openrouter",
            "Invalid 'content': 'content' field must be a string or an array of objects.",
            lambda request: any(each["content"] is None for each in earlier_calls(request)),
        ),
        (
            "vllm",
            "This model only supports single tool-calls at once!",
            lambda request: any(len(each["tool_calls"]) > 1 for each in earlier_calls(request)),
        ),
        (
            "openrouter",
            "property 'messages.2.assistant.reasoning_details' is unsupported",
            lambda request: b"reasoning_details" in request.data,
        ),
        (
            "gemini",
            "Function call is missing a thought_signature in functionCall parts.",
            lambda request: request.data.count(b'"functionCall"') > request.data.count(b"thoughtSignature"),
        ),
    ],
)
def test_a_rule_of_only_some_servers_is_learnt_from_one_refusal(provider, error, breaks_rule, server):
    server.respond = lambda request: (
        failure(400, error) if breaks_rule(request) else answer_to(request, "On it.", call=CALL)
    )
    calls = [ToolCall(id, "purge", {}) for id in ("abcdefghi", "bcdefghij")]
    called = ChatMessageAssistant(content="", tool_calls=calls)
    replies = converse(variant_at(provider), [*HELLO, called, *tool_results(called, ["Gone."] * 2), STOP])
    assert ([reply.cause for reply in replies], server.count) == ([None, None], 3)


@pytest.mark.parametrize("provider", ["openrouter", "vllm"])
def test_a_gateway_that_streams_by_default_is_told_not_to(provider, server):
    stream = Response(200, f"data: {json.dumps(completion('Hi'))}\n\n".encode(), {"Content-Type": "text/event-stream"})
    server.respond = lambda request: completion("Hi") if request.body.get("stream") is False else stream
    assert (converse(variant_at(provider), turns=1)[0].text, server.count) == ("Hi", 1)


def test_a_server_that_always_streams_is_paid_once(server):
    event = b'data: {"choices": [{"delta": {"content": "Hi"}}]}\n\n'
    server.respond = lambda request: Response(200, event, {"Content-Type": "text/event-stream"})
    assert ([reply.finish for reply in converse(variant_at("openrouter"))], server.count) == (["error"] * 2, 1)
