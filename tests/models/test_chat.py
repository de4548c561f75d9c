import msgspec
import pytest

from holdfire.models.chat import read_again, read_chat, reply_from_chat
from holdfire.reply import Call, Reply

CALL = {"id": "c7", "function": {"name": "open_gate", "arguments": "{}"}}


def choice(content="Well,", finish="stop", native=None, **message):
    return {"message": {"content": content, **message}, "finish_reason": finish, "native_finish_reason": native}


def read(*choices):
    return reply_from_chat({"choices": list(choices)})


@pytest.mark.parametrize(
    ("finish", "native", "read_as", "retried"),
    [
        ("stop", "end_turn", "stop", None),
        ("eos", None, "stop", None),
        (None, None, "stop", None),
        ("stop", "MAX_TOKENS", "length", None),
        ("length", "anything", "length", None),
        ("stop", "model_context_window_exceeded", "length", None),
        ("guardrail_intervened", None, "blocked", None),
        ("error", "PROHIBITED_CONTENT", "blocked", None),
        ("insufficient_system_resource", None, "error", True),
        ("stop", "abort", "error", True),
        ("something_new", None, "error", False),
        ("stop", "OTHER", "error", False),
    ],
)
def test_only_a_known_reason_is_a_clean_stop(finish, native, read_as, retried):
    payload = {"choices": [choice(finish=finish, native=native)]}
    fault = read_chat(payload).fault
    assert (reply_from_chat(payload).finish, fault and fault.retryable) == (read_as, retried)


@pytest.mark.parametrize(
    "rejected",
    [
        choice(finish="error", native="MALFORMED_FUNCTION_CALL"),
        choice(finish="error", native="MALFORMED_FUNCTION_CALL") | {"error": {"code": 502, "message": "Upstream"}},
        choice(finish="tool_calls", tool_calls=[]),
    ],
)
def test_a_call_that_the_provider_rejects_or_loses_is_the_result(rejected):
    reply = read(rejected)
    assert (read_chat({"choices": [rejected]}).fault, reply.finish, reply.malformed_call) == (None, "stop", True)


def test_every_choice_is_read():
    reply = read(choice("Opening.", "tool_calls"), choice(None, "tool_calls", tool_calls=[CALL]))
    assert (reply.text, reply.calls, reply.malformed_call) == ("Opening.", (Call("open_gate", "{}", "c7"),), False)


@pytest.mark.parametrize(
    "thought",
    [
        {"type": "thinking", "thinking": "Hm"},
        {"type": "thinking", "thinking": [{"type": "text", "text": "Hm"}]},
        {"type": "reasoning", "text": "Hm"},
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Hm"}]},
        {"text": "Hm", "thought": True},
    ],
)
def test_a_part_that_holds_reasoning_is_not_the_answer(thought):
    reply = read(choice([thought, {"type": "text", "text": "Ye"}, "s"]))
    assert (reply.reasoning, reply.text) == ("Hm", "Yes")


def test_a_part_may_be_a_call_or_a_refusal():
    parts = [{"type": "refusal", "refusal": "No"}, {"type": "tool_use", "id": "u", "name": "t", "input": {"x": 1}}]
    reply = read(choice(parts))
    assert (reply.refusal, reply.calls) == ("No", (Call("t", '{"x": 1}', "u"),))


def test_a_summary_is_kept_as_reasoning():
    details = [{"type": "reasoning.summary", "summary": "In short"}, {"type": "reasoning.encrypted", "data": "x"}]
    assert read(choice(reasoning_details=details)).reasoning == "In short"


def test_a_stored_reply_is_read_again_from_its_payload_and_keeps_its_own_facts():
    raw = {"model": "m-2", "choices": [choice("Opening."), choice(None, tool_calls=[CALL])], "usage": {"cost": 1}}
    stored = Reply(text="Opening.", id="r1", cost=3.0, attempts=3, raw=raw)
    calls = (Call("open_gate", "{}", "c7"),)
    assert read_again(stored) == msgspec.structs.replace(stored, calls=calls, answered_by="m-2")
    other = Reply(text="Hi", raw={"candidates": []})
    assert read_again(other) is other
