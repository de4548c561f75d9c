"""SmolVLM behind the Chat Completions API, on loopback. scripts/live.py runs it in an environment that has torch.

The model has no tool calling. It is shown each tool's spec as text, and whatever it writes comes back as text.
"""

import argparse
import base64
import io
import json
import time
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from threading import Lock
from typing import Any

import torch
from PIL import Image
from transformers import AutoModelForImageTextToText, AutoProcessor

MAX_TOKENS = 128
"""Caps what a request asks for: the model often never stops by itself."""


class Model:
    def __init__(self, folder: Path) -> None:
        self.name = folder.name
        self.processor = AutoProcessor.from_pretrained(folder, do_image_splitting=False)
        self.network = AutoModelForImageTextToText.from_pretrained(folder, dtype=torch.float32)
        self.turn = Lock()

    def complete(self, request: dict[str, Any]) -> dict[str, Any]:
        """Greedy decoding, so the same request gets the same reply."""
        messages, images = read_messages(request)
        limit = min(request.get("max_tokens") or request.get("max_completion_tokens") or MAX_TOKENS, MAX_TOKENS)
        with self.turn, torch.inference_mode():
            prompt = self.processor.apply_chat_template(messages, add_generation_prompt=True)
            inputs = self.processor(text=prompt, images=images or None, return_tensors="pt")
            read = inputs["input_ids"].shape[1]
            written = self.network.generate(**inputs, max_new_tokens=limit, do_sample=False)[0, read:]
            text = self.processor.decode(written, skip_special_tokens=True)
        ended = written[-1].item() == self.processor.tokenizer.eos_token_id
        message = {"role": "assistant", "content": text}
        return {
            "id": f"chatcmpl-{uuid.uuid4().hex}",
            "object": "chat.completion",
            "created": int(time.time()),
            "model": self.name,
            "choices": [{"index": 0, "message": message, "finish_reason": "stop" if ended else "length"}],
            "usage": {"prompt_tokens": read, "completion_tokens": len(written), "total_tokens": read + len(written)},
        }


def read_messages(request: dict[str, Any]) -> tuple[list[dict[str, Any]], list[Image.Image]]:
    """The conversation as the chat template takes it, and its images in order."""
    messages, images = [], []
    for message in request["messages"]:
        content = message["content"]
        parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
        images += [decode_image(part["image_url"]["url"]) for part in parts if part["type"] == "image_url"]
        shown = [part if part["type"] == "text" else {"type": "image"} for part in parts]
        messages.append({"role": message["role"], "content": shown})
    if tools := request.get("tools"):
        listing = {"type": "text", "text": f"Tools: {json.dumps(tools)}"}
        messages.insert(0, {"role": "system", "content": [listing]})
    return messages, images


def decode_image(url: str) -> Image.Image:
    if not url.startswith("data:"):
        raise ValueError("send the image as a data URI: this server fetches nothing")
    return Image.open(io.BytesIO(base64.b64decode(url.partition(",")[2]))).convert("RGB")


class Handler(BaseHTTPRequestHandler):
    model: Model

    def do_GET(self) -> None:
        if self.path != "/v1/models":
            return self.fail(404, f"no such path: {self.path}")
        self.answer(200, {"object": "list", "data": [{"id": self.model.name, "object": "model"}]})

    def do_POST(self) -> None:
        if self.path != "/v1/chat/completions":
            return self.fail(404, f"no such path: {self.path}")
        try:
            completion = self.model.complete(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        except (ValueError, KeyError, TypeError, OSError) as error:
            return self.fail(400, f"cannot read the request: {error!r}")
        self.answer(200, completion)

    def fail(self, status: int, message: str) -> None:
        self.answer(status, {"error": {"code": status, "message": message}})

    def answer(self, status: int, payload: dict[str, Any]) -> None:
        body = json.dumps(payload).encode()
        self.send_response(status)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("weights", type=Path)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--threads", type=int, default=1)
    options = parser.parse_args()
    torch.set_num_threads(options.threads)
    Handler.model = Model(options.weights)
    ThreadingHTTPServer(("127.0.0.1", options.port), Handler).serve_forever()


if __name__ == "__main__":
    main()
