"""A client for OpenRouter's batch API."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import quote

import httpx2
import msgspec

from holdfire.files.scrub import without_keys
from holdfire.models.chat import cost_in
from holdfire.models.faults import Attempt, Fault, as_object, classify, objects_in
from holdfire.models.payloads import decode_body, keys_in, read_error, read_response
from holdfire.models.providers.env import setting
from holdfire.models.variant import BASELINE, OPENROUTER, OPENROUTER_ADDRESS, Variant

_ROUTING = ("only", "allow_fallbacks")
"""The only keys of OpenRouter's `provider` object that a batch takes."""
_FINAL = ("completed", "failed", "expired", "cancelled")
_TIMEOUT = 300
_CLOCK_SKEW = 300


def batch_problem(variant: Variant) -> str | None:
    """Return why a variant can't be asked in batches, or None if it can."""
    if variant.provider == OPENROUTER:
        if others := sorted(json.loads(variant.routing or "{}").keys() - {*_ROUTING, "require_parameters"}):
            return f"{variant}: a batch takes only `only` and `allow_fallbacks` as routing. Drop `{others[0]}`."
        if variant.service_tier:
            return f"{variant}: a batch has no service tier. Drop `service_tier` or --batch."
    elif variant.provider != BASELINE:
        why = "Inspect keeps a batch's id only in memory, so an interrupted batch would be paid for twice"
        return f"{variant}: only OpenRouter's batches are supported. Elsewhere {why}. Use OpenRouter, or drop --batch."
    return None


class Deferred(msgspec.Struct, array_like=True, frozen=True):
    """A request that waits to be put into a batch."""

    key: str
    body: dict[str, Any]
    headers: dict[str, str] = {}

    @property
    def text(self) -> str:
        return msgspec.json.encode(self.body).decode()


class BatchError(Exception):
    def __init__(self, status: int | None, fault: Fault) -> None:
        super().__init__(fault.cause)
        self.status, self.fault = status, fault

    @property
    def is_unclear(self) -> bool:
        """Whether OpenRouter may have carried the request out all the same."""
        return self.status is None or self.status >= 500 or self.status == 408


@dataclass(frozen=True)
class Ended:
    status: str
    cause: str
    cost: float | None = None
    """The bill for the whole batch."""
    attempts: dict[str, Attempt] = field(default_factory=dict)
    """The results by custom id. A batch that did not complete usually has none."""


class BatchClient:
    def __init__(self, variant: Variant) -> None:
        base = variant.base_url or setting("OPENROUTER_BASE_URL") or OPENROUTER_ADDRESS
        self.url, self.model = base.rstrip("/") + "/batches", variant.name

    def submit(self, requests: Mapping[str, Deferred]) -> str:
        """Send each request under its custom id, and return the batch's id."""
        first = next(iter(requests.values()))
        routing = {name: value for name, value in first.body.get("provider", {}).items() if name in _ROUTING}
        # OpenRouter reads the JSON as a stream, and refuses it unless `requests` comes last.
        batch = {"endpoint": "/v1/chat/completions", "model": self.model, **({"provider": routing} if routing else {})}
        batch["requests"] = [
            {"custom_id": name, "body": {key: value for key, value in request.body.items() if key != "provider"}}
            for name, request in requests.items()
        ]
        answer = self._call("", msgspec.json.encode(batch), first.headers)
        if not isinstance(answer.get("id"), str):
            raise BatchError(None, Fault("transient", "OpenRouter's answer has no batch id"))
        return str(answer["id"])

    def fetch(self, batch_id: str) -> Ended | None:
        """The batch's results, or None while it is still running."""
        batch = self._call(f"/{quote(batch_id, safe='')}")
        status, results = batch.get("status"), batch.get("results")
        if status not in _FINAL or (status == "completed" and results is None):
            return None
        attempts = {str(result.get("custom_id")): _attempt(result) for result in objects_in(results)}
        cause = str(as_object(batch.get("error")).get("message") or "")
        return Ended(status, cause, cost_in(as_object(batch.get("usage"))), attempts)

    def find(self, requests: int, since: float) -> Iterator[str]:
        """The ids of the batches that could be one whose submission got no answer.

        The model is not compared, since the list may name it by a permanent slug that looks nothing like its id.
        """
        after = ""
        while True:
            page = self._call(f"?limit=100&created_after={int(since) - _CLOCK_SKEW}{after}")
            listed = objects_in(page.get("data"))
            for batch in listed:
                size = as_object(batch.get("request_counts")).get("total")
                if size == requests or not size:  # It may not have been counted yet.
                    yield str(batch.get("id"))
            if not (listed and page.get("has_more")):
                return
            after = f"&after={quote(str(listed[-1].get('id')), safe='')}"

    def _call(self, path: str, data: bytes | None = None, headers: dict[str, str] | None = None) -> dict[str, Any]:
        key = setting("OPENROUTER_API_KEY") or ""
        headers = {"Content-Type": "application/json", **(headers or {}), "Authorization": f"Bearer {key}"}
        try:
            method = "POST" if data else "GET"
            response = httpx2.request(method, self.url + path, content=data, headers=headers, timeout=_TIMEOUT)
        except httpx2.HTTPError as error:
            raise BatchError(None, Fault("transient", without_keys(f"connection failed: {error}"))) from None
        answer = decode_body(response.content, keys_in(headers), is_error=not response.is_success)
        if response.is_success and isinstance(answer, dict):
            return answer
        status = None if response.is_success else response.status_code
        raise BatchError(status, classify(status, answer, response.headers.get("Retry-After")))


def _attempt(result: dict[str, Any]) -> Attempt:
    response = as_object(result.get("response"))
    status, body = response.get("status_code", 200), response.get("body")
    if result.get("error") or status != 200:
        return read_error(status if response else None, {"error": result["error"]} if result.get("error") else body)
    return read_response(200, body)
