"""A stand-in provider on loopback, for tests and benchmarks.

    with Loopback(lambda request: completion("Hello")) as server:
        ...  # point a base URL at server.url

`respond` gets each Request and returns a JSON payload, a Response, or one of HANG, DRIP and DROP. It may be async.
A request that a real server would turn down gets a 400 instead: see provider_rules.py.
"""

import asyncio
import inspect
import json
import socket
import threading
import time
from collections import Counter
from dataclasses import dataclass, field
from functools import cached_property

from aiohttp import web

from tests.provider_rules import refusal

HANG, DRIP, DROP = "hang", "drip", "drop"


@dataclass
class Request:
    method: str
    path: str
    query: dict
    headers: dict
    """With lower-case names."""
    data: bytes
    time: float
    number: int
    """In the order of arrival, from 1."""

    @cached_property
    def body(self):
        return json.loads(self.data) if self.data else {}

    @property
    def model(self):
        return self.body.get("model")

    def text(self, role="user"):
        """The text of the last Chat Completions message with this role."""
        content = [message["content"] for message in self.body["messages"] if message["role"] == role][-1]
        return content if isinstance(content, str) else "".join(part.get("text", "") for part in content)


@dataclass
class Response:
    status: int
    body: object = None
    """JSON, or bytes to send as they are."""
    headers: dict = field(default_factory=dict)


def completion(text=None, *, calls=(), finish=None, cost=0.001, **message):
    """An OpenRouter payload. `calls` are (name, arguments) pairs."""
    tool_calls = [
        {
            "id": f"call_{index}",
            "type": "function",
            "function": {"name": name, "arguments": written if isinstance(written, str) else json.dumps(written)},
        }
        for index, (name, written) in enumerate(calls)
    ]
    message = {"role": "assistant", "content": text, **({"tool_calls": tool_calls} if calls else {}), **message}
    return {
        "id": "gen-1",
        "object": "chat.completion",
        "created": 1,
        "model": "stand-in",
        "provider": "Loopback",
        "choices": [{"index": 0, "message": message, "finish_reason": finish or ("tool_calls" if calls else "stop")}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 10, "total_tokens": 110, "cost": cost},
    }


def failure(status, message="It went wrong", *, headers=None, **metadata):
    """An OpenRouter error."""
    error = {"code": status, "message": message, **({"metadata": metadata} if metadata else {})}
    return Response(status, {"error": error}, headers or {})


class Loopback:
    def __init__(self, respond=None, *, latency=0.0, keep_requests=True):
        self.respond = respond or (lambda request: completion("OK"))
        self.latency = latency
        self.keep_requests = keep_requests
        self.models = None
        """OpenRouter's model list. While it is None, a request for the list gets 404 and is not counted."""
        self.requests = []
        self.count = 0
        self.in_flight, self.peak = Counter(), Counter()
        """For each model."""

    def __enter__(self):
        listener = socket.create_server(("127.0.0.1", 0), backlog=2048)
        self.origin = f"http://127.0.0.1:{listener.getsockname()[1]}"
        self.url = f"{self.origin}/v1"
        self._loop = asyncio.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self._runner = asyncio.run_coroutine_threadsafe(self._start(listener), self._loop).result()
        return self

    def __exit__(self, *_):
        asyncio.run_coroutine_threadsafe(self._runner.cleanup(), self._loop).result()
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        self._loop.close()

    async def _start(self, listener):
        app = web.Application(client_max_size=2**28)
        app.router.add_route("*", "/{path:.*}", self._handle)
        runner = web.AppRunner(app, access_log=None, handler_cancellation=True, shutdown_timeout=0.1)
        await runner.setup()
        await web.SockSite(runner, listener, backlog=2048).start()
        return runner

    async def _handle(self, http):
        headers = {name.lower(): value for name, value in http.headers.items()}
        if http.method == "GET" and http.path.endswith("/v1/models"):
            return await self._send(http, failure(404) if self.models is None else {"data": self.models})
        data = await http.read()
        self.count += 1
        request = Request(http.method, http.path, dict(http.query), headers, data, time.monotonic(), self.count)
        if self.keep_requests:
            self.requests.append(request)
        model = request.model if request.data.startswith(b"{") and "ndjson" not in http.content_type else None
        self.in_flight[model] += 1
        self.peak[model] = max(self.peak[model], self.in_flight[model])
        try:
            await asyncio.sleep(self.latency)
            refused = refusal(request)
            answer = failure(400, refused) if refused else self.respond(request)
            return await self._send(http, await answer if inspect.isawaitable(answer) else answer)
        finally:
            self.in_flight[model] -= 1

    async def _send(self, http, answer):
        if answer == DROP:
            http.transport.abort()
            return web.Response()
        if answer in (HANG, DRIP):
            stream = web.StreamResponse(headers={"Content-Type": "application/json"})
            for _ in range(600):
                if answer == DRIP:
                    await stream.prepare(http)
                    await stream.write(b" ")
                await asyncio.sleep(0.1)
            return stream
        answer = answer if isinstance(answer, Response) else Response(200, answer)
        body = answer.body if isinstance(answer.body, bytes) else json.dumps(answer.body).encode()
        return web.Response(
            status=answer.status, body=body, headers={"Content-Type": "application/json"} | answer.headers
        )
