"""The point at which a request of one of Inspect's providers leaves its SDK.

Here the request gets back what Inspect altered, and is stopped if a setting is missing. The answer is read here too,
and is not handed on, so that Inspect can neither ask again on its own nor log a key that the provider echoed.
"""

import json
import re
from collections.abc import Awaitable, Callable, Iterator
from contextlib import aclosing
from functools import partial
from typing import Any

import httpx2
from inspect_ai.model import GenerateConfig

from holdfire.models.caching import add_marks
from holdfire.models.exchange import Exchange, exchange
from holdfire.models.faults import Attempt, Fault, unsendable
from holdfire.models.payloads import Format, Payload, keys_in, receive
from holdfire.models.providers.env import ssl_context
from holdfire.models.variant import SETTINGS
from holdfire.models.verbatim import restored

_PATHS: dict[Format, str] = {
    "chat": r"/chat/completions$",
    "responses": r"/responses$",
    "messages": r"/v1/messages$",
    "gemini": r":(streamG|g)enerateContent$",
}


class Answered(Exception):
    """Ends Inspect's part in an attempt."""


def intercept(api: Any) -> None:
    """Pass the provider's requests through `_send`, now and whenever it makes a new client."""
    if make_client := getattr(api, "model_client", None):
        api.model_client = partial(_google_client, make_client)
        return
    initialize = api.initialize

    def initialize_and_intercept() -> None:
        initialize()
        _intercept_sdk(getattr(api, "client", None))

    api.initialize = initialize_and_intercept  # vLLM makes its client at the first request
    _intercept_sdk(getattr(api, "client", None))


def is_intercepted(api: Any) -> bool:
    """Whether `intercept` found what it patches. A client that is made later can only be checked by its request."""
    client = getattr(api, "client", None)
    return client is None or isinstance(getattr(getattr(client, "_client", None), "send", None), partial)


def _current() -> Exchange | None:
    """Return the exchange to intercept. There is none in Inspect's batches, which another asyncio task sends."""
    current = exchange.get()
    return None if current is None or current.question.config.batch else current


def _intercept_sdk(client: Any) -> None:
    """Patch OpenAI's or Anthropic's SDK, or one that was generated like them."""
    http = getattr(client, "_client", None)
    if hasattr(client, "max_retries"):
        client.max_retries = 0
    if http is not None and hasattr(http, "send") and not isinstance(http.send, partial):
        http.send = partial(_send, http.send)


def _google_client(make_client: Callable[..., Any], options: Any = None) -> Any:
    """Patch the client of Google's SDK, which Inspect makes anew for each request."""
    if options and (current := _current()):
        http: Any = httpx2.AsyncClient(verify=ssl_context(), follow_redirects=True)
        http.send = partial(_send, http.send)
        current.cleanup.push_async_callback(http.aclose)
        options.httpx_async_client = http
    return make_client(options)


async def _send(send: Callable[..., Awaitable[Any]], request: Any, **options: Any) -> Any:
    current, path = _current(), request.url.path
    if current and path.endswith("/count_tokens"):  # Inspect's estimate of Claude's thinking, which nothing reads
        return httpx2.Response(200, json={"input_tokens": 0}, request=request)
    form = next((form for form, pattern in _PATHS.items() if re.search(pattern, path)), None)
    if current is None or form is None:
        return await send(request, **options)
    if current.sent is not None:
        current.attempt = Attempt.failed(Fault("rejected", "the reply would have taken a second request"))
        raise Answered

    body = restored(json.loads(request.content), form, current.question)
    add_marks(body, current.question.cache_marks)
    if form != "gemini":
        body.setdefault("stream", False)  # some gateways stream unless they are told not to
    if missing := " and ".join(_missing(body, current.question.config)):
        current.attempt = unsendable(f"{missing} would not reach this model")
        raise Answered
    current.sent, current.keys = body, keys_in(request.headers)
    headers = {name: value for name, value in request.headers.items() if name != "content-length"}
    request = type(request)("POST", request.url, headers=headers, json=body, extensions=request.extensions)
    response = await send(request, **options | {"stream": True})
    # The SDK assembles a stream, and polls for a background response.
    if response.status_code == 200 and "event-stream" in response.headers.get("content-type", ""):
        return response
    if response.status_code == 200 and body.get("background"):
        await response.aread()
        return response
    async with aclosing(response):
        wait = response.headers.get("retry-after")
        current.attempt = await receive(response.status_code, response.aiter_bytes(), wait, current.keys)
    raise Answered


def _missing(body: Payload, config: GenerateConfig) -> Iterator[str]:
    """Yield the settings that were asked for and are not in the request."""
    yield from (name for name in config.extra_body or () if name not in body)
    fields = (*body, *body.get("generationConfig", ()), *body.get("include", ()))
    sent = {name.replace("_", "").lower() for name in fields}
    for name, others in SETTINGS["other_names"].items():
        value = getattr(config, name)
        if value is not None and value is not False and sent.isdisjoint((name.replace("_", ""), *others)):
            yield name
