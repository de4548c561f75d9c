"""Answers in the wire format of whichever provider a request was meant for."""

import asyncio
import base64
import io
import json
import re

from PIL import Image

from tests.loopback import Response, completion

CALL_ID, THOUGHT, SIGNATURE = "call_Xy7", "Let me think.", "c2lnbmVk+/8="


def answering(text, *, cut_off=False, installed=("gemma4:latest",), capabilities=("completion", "vision", "thinking")):
    def respond(request):
        if request.path == "/api/tags":
            return {"models": [{"name": name} for name in installed]}
        if request.path == "/api/show":
            return {"capabilities": list(capabilities)}
        return answer_to(request, text, cut_off=cut_off)

    return respond


async def billed_answer(request, cache, text, *, call=None, seconds=0.05):
    """Claude's answer after some seconds, with the usage that a PromptCache bills, directly or through OpenRouter."""
    if request.path.endswith("/count_tokens"):
        return {"input_tokens": 4}
    (plain, read, written), cost, answer_begins = cache.bill(request.body)
    await asyncio.sleep(seconds)
    answer_begins()
    if format_of(request) == "chat":
        details = {"cached_tokens": read, "cache_write_tokens": written}
        usage = {"prompt_tokens": plain + read + written, "prompt_tokens_details": details, "cost": cost}
        usage |= {"completion_tokens": 10, "total_tokens": plain + read + written + 10}
        payload = completion(text, calls=[call] if call else []) | {"usage": usage}
    else:
        usage = {"input_tokens": plain, "cache_read_input_tokens": read, "cache_creation_input_tokens": written}
        payload = _message(text, call, False) | {"usage": usage | {"output_tokens": 10}}
    payload = json.loads(re.sub(f"{CALL_ID}|call_0", f"call_{request.number}", json.dumps(payload)))
    return _streamed(payload) if request.body.get("stream") else payload


def format_of(request):
    endings = {"/responses": "responses", "/messages": "messages", ":generateContent": "gemini"}
    return next((name for ending, name in endings.items() if request.path.endswith(ending)), "chat")


def answer_to(request, text, *, call=None, cut_off=False):
    """`call` is a name and its arguments as written. A reply with a call has signed reasoning too."""
    if request.path.endswith("/count_tokens"):
        return {"input_tokens": 4}
    build = {"chat": _chat, "responses": _response, "messages": _message, "gemini": _candidate}[format_of(request)]
    payload = build(text, call, cut_off)
    return _streamed(payload) if request.body.get("stream") else payload


def _chat(text, call, cut_off):
    thoughts = [{"type": "reasoning.summary", "summary": THOUGHT}, {"type": "reasoning.encrypted", "data": SIGNATURE}]
    extras = {"calls": [call], "reasoning_details": thoughts} if call else {}
    payload = completion(text, finish="length" if cut_off else None, **extras)
    for each in payload["choices"][0]["message"].get("tool_calls", []):
        each["id"] = CALL_ID
    return payload


def _response(text, call, cut_off):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    output = [{"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": content}]
    if call:
        summary = [{"type": "summary_text", "text": THOUGHT}]
        output.insert(0, {"id": "rs_1", "type": "reasoning", "summary": summary, "encrypted_content": SIGNATURE})
        output.append(
            {"id": "fc_1", "type": "function_call", "call_id": CALL_ID, "name": call[0], "arguments": call[1]}
        )
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "stand-in",
        "status": "incomplete" if cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut_off else None,
        "output": output,
        "usage": {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110},
    }


def _message(text, call, cut_off):
    content = [{"type": "text", "text": text}]
    if call:
        thinking = {"type": "thinking", "thinking": THOUGHT, "signature": SIGNATURE}
        use = {"type": "tool_use", "id": CALL_ID, "name": call[0], "input": json.loads(call[1])}
        content = [thinking, {"type": "redacted_thinking", "data": "c2VhbGVk"}, *content, use]
    return {
        "id": "msg_1",
        "type": "message",
        "role": "assistant",
        "model": "stand-in",
        "content": content,
        "stop_reason": "max_tokens" if cut_off else "tool_use" if call else "end_turn",
        "usage": {"input_tokens": 100, "output_tokens": 10},
    }


def _streamed(message):
    """Anthropic's events for a whole message."""
    events = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}]
    for index, block in enumerate(message["content"]):
        events.append({"type": "content_block_start", "index": index, "content_block": block})
        events.append({"type": "content_block_stop", "index": index})
    ending = {"type": "message_delta", "delta": {"stop_reason": message["stop_reason"]}, "usage": message["usage"]}
    events += [ending, {"type": "message_stop"}]
    text = "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events)
    return Response(200, text.encode(), {"Content-Type": "text/event-stream"})


def _candidate(text, call, cut_off):
    parts = [{"text": text}]
    if call:
        use = {"functionCall": {"name": call[0], "args": json.loads(call[1])}, "thoughtSignature": SIGNATURE}
        parts = [{"text": THOUGHT, "thought": True}, *parts, use]
    finish = "MAX_TOKENS" if cut_off else "STOP"
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": parts}, "finishReason": finish}],
        "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110},
        "modelVersion": "stand-in",
    }


def generations(server):
    """The requests that would have been paid for."""
    return [request for request in server.requests if not request.path.startswith("/api/")]


def image_bytes(request):
    (encoded,) = re.findall(r'(?:;base64,|"data": ?")([\w+/=-]+)', request.data.decode())
    return base64.urlsafe_b64decode(encoded)


def image_size(request):
    return Image.open(io.BytesIO(image_bytes(request))).size
