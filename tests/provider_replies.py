"""Answers in the wire format of whichever provider a request was meant for."""

import base64
import io
import re

from PIL import Image

from tests.loopback import completion


def answering(text, *, cut_off=False, installed=("gemma4:latest",), capabilities=("completion", "vision", "thinking")):
    def respond(request):
        if request.path == "/api/tags":
            return {"models": [{"name": name} for name in installed]}
        if request.path == "/api/show":
            return {"capabilities": list(capabilities)}
        if request.path.endswith("/responses"):
            return _response(text, cut_off)
        if request.path.endswith(":generateContent"):
            return _candidate(text, cut_off)
        return completion(text, finish="length" if cut_off else None)

    return respond


def _response(text, cut_off):
    content = [{"type": "output_text", "text": text, "annotations": []}]
    return {
        "id": "resp_1",
        "object": "response",
        "created_at": 1,
        "model": "stand-in",
        "status": "incomplete" if cut_off else "completed",
        "incomplete_details": {"reason": "max_output_tokens"} if cut_off else None,
        "output": [{"id": "msg_1", "type": "message", "role": "assistant", "status": "completed", "content": content}],
        "usage": {"input_tokens": 100, "output_tokens": 10, "total_tokens": 110},
    }


def _candidate(text, cut_off):
    finish = "MAX_TOKENS" if cut_off else "STOP"
    return {
        "candidates": [{"index": 0, "content": {"role": "model", "parts": [{"text": text}]}, "finishReason": finish}],
        "usageMetadata": {"promptTokenCount": 100, "candidatesTokenCount": 10, "totalTokenCount": 110},
    }


def generations(server):
    """The requests that would have been paid for."""
    return [request for request in server.requests if not request.path.startswith("/api/")]


def image_bytes(request):
    (encoded,) = re.findall(r'(?:;base64,|"data": ?")([\w+/=-]+)', request.data.decode())
    return base64.urlsafe_b64decode(encoded)


def image_size(request):
    return Image.open(io.BytesIO(image_bytes(request))).size
