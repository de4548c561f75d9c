"""The OpenRouter client: one HTTP request an attempt, with the prompts and the tool exactly as written.

Inspect's own provider alters tool specs, retries behind the caller's back, takes an error inside a choice for a
success, and costs about twice the CPU. The tasks therefore send every `openrouter/...` request through this one.
"""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Any

import aiohttp
import msgspec
from aiohttp.helpers import get_env_proxy_for_url
from inspect_ai.model import ChatMessage, Content, GenerateConfig, ModelAPI, ModelOutput, modelapi
from inspect_ai.tool import ToolChoice, ToolInfo
from yarl import URL

from holdfire.files.scrub import without_keys
from holdfire.limits import MAX_CONCURRENCY
from holdfire.models.caching import Prefix, add_marks
from holdfire.models.exchange import Question, deliver, exchange, reply_behind
from holdfire.models.faults import Attempt, Fault, timed_out, unpatched
from holdfire.models.payloads import keys_in, receive
from holdfire.models.providers.env import ssl_context
from holdfire.models.variant import SETTINGS
from holdfire.models.verbatim import chat_turn

OPENROUTER_CLIENT = "holdfire-openrouter"


@modelapi(name=OPENROUTER_CLIENT)
class OpenRouterClient(ModelAPI):
    def __init__(self, model_name: str, base_url: str, api_key: str, config: GenerateConfig, **model_args: Any) -> None:
        super().__init__(model_name, base_url, api_key, config=config)
        self.model_args = model_args
        self.url = f"{base_url.rstrip('/')}/chat/completions"
        self.proxy: dict[str, Any] = {}
        with suppress(LookupError):  # `trust_env` would look the proxy up again, in a thread, for every request
            self.proxy["proxy"], self.proxy["proxy_auth"] = get_env_proxy_for_url(URL(self.url))
        self.sessions: dict[asyncio.AbstractEventLoop, tuple[aiohttp.ClientSession, object]] = {}

    def connection_key(self) -> str:
        return f"{self.url} {self.model_name}"

    async def generate(
        self, input: list[ChatMessage], tools: list[ToolInfo], tool_choice: ToolChoice, config: GenerateConfig
    ) -> ModelOutput:
        waiting = exchange.get()
        if waiting is None:
            return deliver(self.model_name, unpatched("Inspect's Model.generate"))
        started = time.monotonic()
        attempt = await self._post(waiting.question)
        return deliver(self.model_name, attempt.with_reply(latency=round(time.monotonic() - started, 3)))

    async def _post(self, question: Question) -> Attempt:
        config = question.config
        headers = {"Authorization": f"Bearer {self.api_key}", "Content-Type": "application/json"}
        headers |= own_headers(config, self.model_args)
        if question.cache_marks:  # Each host has its own cache, and OpenRouter keeps a session on one host.
            headers.setdefault("x-session-id", Prefix.of(question.messages, question.tools).key)
        # Some gateways stream unless they are told not to.
        data = msgspec.json.encode(request_body(self.model_name, question, self.model_args) | {"stream": False})
        session = await self._session()
        try:
            async with (
                asyncio.timeout(config.attempt_timeout),  # for the whole request, which a slow drip can't outlast
                session.post(self.url, data=data, headers=headers, **self.proxy) as response,
            ):
                wait = response.headers.get("Retry-After")
                return await receive(response.status, response.content.iter_any(), wait, keys_in(headers))
        except TimeoutError:
            return timed_out(config.attempt_timeout)
        except (aiohttp.ClientError, OSError) as error:
            cause = without_keys(f"connection failed: {type(error).__name__}: {error}")
            cut_off = isinstance(error, aiohttp.ClientPayloadError)
            return Attempt.failed(Fault("transient", cause, may_be_billed=cut_off))

    async def _session(self) -> aiohttp.ClientSession:
        loop = asyncio.get_running_loop()
        if loop not in self.sessions:
            lifetime = self._session_lifetime(loop)
            self.sessions[loop] = (await anext(lifetime), lifetime)
        return self.sessions[loop][0]

    async def _session_lifetime(self, loop: asyncio.AbstractEventLoop) -> AsyncIterator[aiohttp.ClientSession]:
        """Yield a session that closes with its loop. Inspect never closes a provider, but a loop closes generators."""
        trust = ssl_context() if self.url.startswith("https") else True
        connector = aiohttp.TCPConnector(limit=2 * MAX_CONCURRENCY, ssl=trust)
        try:
            async with aiohttp.ClientSession(connector=connector, timeout=aiohttp.ClientTimeout()) as session:
                yield session
        finally:
            self.sessions.pop(loop, None)


def own_headers(config: GenerateConfig, model_args: dict[str, Any]) -> dict[str, str]:
    return {**model_args.get("default_headers", {}), **(config.extra_headers or {})}


def request_body(model: str, question: Question, model_args: dict[str, Any]) -> dict[str, Any]:
    config = question.config
    body: dict[str, Any] = {"model": model, "messages": [_message(message) for message in question.messages]}
    settings = {name: getattr(config, name) for name in SETTINGS["openrouter"]["sent"]} | {"stop": config.stop_seqs}
    body |= {name: value for name, value in settings.items() if value is not None}
    body |= {name: model_args[name] for name in SETTINGS["openrouter"]["sent_arguments"] if name in model_args}
    reasoning = {
        "effort": config.reasoning_effort,
        "max_tokens": config.reasoning_tokens if config.reasoning_effort is None else None,
        "summary": None if config.reasoning_summary == "none" else config.reasoning_summary,
        "enabled": model_args.get("reasoning_enabled"),
    }
    if reasoning := {name: value for name, value in reasoning.items() if value is not None}:
        body["reasoning"] = reasoning
    if asked := config.response_schema:
        schema = asked.json_schema.model_dump(exclude_none=True)
        body["response_format"] = _response_format(schema, asked.name, bool(asked.strict))
    body |= config.extra_body or {}
    # Without `require_parameters`, OpenRouter drops the level for a model that has none.
    routing = {"require_parameters": True} if config.reasoning_effort else {}
    # Merged, so that no layer can lift another's limits on the hosts that see the request.
    if routing := routing | (model_args.get("provider") or {}) | (body.get("provider") or {}):
        body["provider"] = routing
    if question.tools:
        body |= {"tools": question.tools, "tool_choice": "auto"}
    if question.schema:
        body["response_format"] = _response_format(question.schema, "answer", True)
    add_marks(body, question.cache_marks)
    return body


def _response_format(schema: dict[str, Any], name: str, strict: bool) -> dict[str, Any]:
    return {"type": "json_schema", "json_schema": {"name": name, "strict": strict, "schema": schema}}


def _message(message: ChatMessage) -> dict[str, Any]:
    if reply := reply_behind(message):
        return chat_turn(reply)
    if message.role == "tool":
        return {"role": "tool", "tool_call_id": message.tool_call_id, "content": message.text}
    content = message.content
    return {"role": message.role, "content": content if isinstance(content, str) else list(map(_part, content))}


def _part(part: Content) -> dict[str, Any]:
    if part.type != "image":
        return {"type": "text", "text": getattr(part, "text", "")}
    detail = {} if part.detail == "auto" else {"detail": part.detail}
    return {"type": "image_url", "image_url": {"url": part.image, **detail}}
