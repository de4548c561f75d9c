"""A client for OpenRouter's batch API."""

import json
import ssl
import urllib.error
import urllib.request
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from http.client import HTTPException
from typing import Any
from urllib.parse import quote

import certifi
import msgspec

from holdfire.models.attempt import Attempt
from holdfire.models.chat import decode_payload, reply_from_chat
from holdfire.models.defaults import OPENROUTER_ADDRESS
from holdfire.models.faults import Fault, classify, without_secrets
from holdfire.models.payloads import read_error, read_response
from holdfire.models.providers.env import setting
from holdfire.models.variant import BASELINE, OPENROUTER, Variant

_ROUTING = ("only", "allow_fallbacks")
"""All that a batch takes of OpenRouter's `provider` object."""
_FINAL = ("completed", "failed", "expired", "cancelled")
_TIMEOUT = 300
_CLOCK_SKEW = 300


def batch_problem(variant: Variant) -> str | None:
    """Why a variant can't be asked in batches, or None if it can."""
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
    body: str
    """JSON, as it would be sent by itself."""
    headers: dict[str, str] = {}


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
    cost: float | None
    """The bill for the whole batch."""
    attempts: dict[str, Attempt]
    """By custom id. A batch that did not complete usually has none."""


class BatchClient:
    def __init__(self, variant: Variant) -> None:
        base = variant.base_url or setting("OPENROUTER_BASE_URL") or OPENROUTER_ADDRESS
        self.url, self.model = base.rstrip("/") + "/batches", variant.name

    def submit(self, requests: Sequence[tuple[str, Deferred]]) -> str:
        """Send each request under its custom id, and return the batch's id."""
        bodies = [json.loads(request.body) for _, request in requests]
        routing = [body.pop("provider", {}) for body in bodies][0]  # noqa: RUF015 (it is taken out of every body)
        routing = {name: routing[name] for name in _ROUTING if name in routing}
        # OpenRouter reads the JSON as a stream, and refuses it unless `requests` comes last.
        batch = {"endpoint": "/v1/chat/completions", "model": self.model, **({"provider": routing} if routing else {})}
        batch["requests"] = [
            {"custom_id": name, "body": body} for (name, _), body in zip(requests, bodies, strict=True)
        ]
        answer = self._call("", msgspec.json.encode(batch), requests[0][1].headers)
        if not isinstance(answer.get("id"), str):
            raise BatchError(None, Fault("transient", "OpenRouter's answer has no batch id"))
        return str(answer["id"])

    def fetch(self, batch_id: str) -> Ended | None:
        """The batch's results, or None while it is still running."""
        batch = self._call(f"/{quote(batch_id, safe='')}")
        status, results = batch.get("status"), batch.get("results")
        if status not in _FINAL or (status == "completed" and results is None):
            return None
        attempts = {str(result.get("custom_id")): _attempt(result) for result in _objects(results)}
        cause = str(_object(batch.get("error")).get("message") or "")
        return Ended(status, cause, reply_from_chat({"usage": batch.get("usage")}).cost, attempts)

    def find(self, requests: int, since: float) -> Iterator[str]:
        """The ids of the batches that could be one whose submission got no answer.

        The model is not compared, since the list may name it by a permanent slug that looks nothing like its id.
        """
        after = ""
        while True:
            page = self._call(f"?limit=100&created_after={int(since) - _CLOCK_SKEW}{after}")
            listed = _objects(page.get("data"))
            for batch in listed:
                if _object(batch.get("request_counts")).get("total") in (
                    requests,
                    0,
                    None,
                ):  # or not counted yet
                    yield str(batch.get("id"))
            if not (listed and page.get("has_more")):
                return
            after = f"&after={quote(str(listed[-1].get('id')), safe='')}"

    def _call(self, path: str, data: bytes | None = None, headers: dict[str, str] | None = None) -> dict[str, Any]:
        request = urllib.request.Request(self.url + path, data, {"Content-Type": "application/json", **(headers or {})})
        request.add_unredirected_header("Authorization", f"Bearer {setting('OPENROUTER_API_KEY') or ''}")
        trust = ssl.create_default_context() if self.url.startswith("https") else None
        if trust:
            trust.load_verify_locations(certifi.where())
        try:
            try:
                with urllib.request.urlopen(request, timeout=_TIMEOUT, context=trust) as response:
                    return _object(_decoded(response.read()))
            except urllib.error.HTTPError as error:
                with error:
                    fault = classify(error.code, _decoded(error.read()), error.headers.get("Retry-After"))
                    raise BatchError(error.code, fault) from None
        except (OSError, HTTPException) as error:
            raise BatchError(None, Fault("transient", without_secrets(f"connection failed: {error}"))) from None


def _decoded(body: bytes) -> Any:
    text = without_secrets(body.decode(errors="replace"))
    try:
        return decode_payload(text.encode())
    except (ValueError, RecursionError):
        return text[:300]


def _attempt(result: dict[str, Any]) -> Attempt:
    response = _object(result.get("response"))
    status, body = response.get("status_code", 200), response.get("body")
    if result.get("error") or status != 200:
        return read_error(status if response else None, {"error": result["error"]} if result.get("error") else body)
    return read_response(200, msgspec.json.encode(body), None, ())


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _objects(value: object) -> list[dict[str, Any]]:
    return [_object(each) for each in value] if isinstance(value, list) else []
