"""What a provider's error means: try again, give up on this case, or stop the model or the whole provider."""

import json
import math
import os
import re
from collections.abc import Iterable
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from functools import cache
from typing import Any, Literal

from holdfire.reply import Finish

Kind = Literal["transient", "rate_limit", "blocked", "rejected", "bad_model", "bad_account", "unpatched"]
Demand = Literal["mistral_history", "calls_without_text", "reasoning_content", "thought_signature", "no_schema"]
"""A change to a request's form that only some servers need, and that their error asks for."""

MAX_CAUSE = 600

_ACCOUNT_CODES = {
    *("openrouter_guardrail_budget", "openrouter_workspace_budget", "openrouter_key_limit", "openrouter_credits"),
    *("insufficient_quota", "credit_balance_exhausted", "organization_spend_limit_exceeded"),
    *("project_spend_limit_exceeded", "unsupported_country_region_territory"),
    *("billing_error", "enforced_spend_limit_reached"),
    *("api_key_invalid", "service_disabled", "billing_disabled", "consumer_suspended"),
}
_FILTER_CODES = {
    *("refusal", "content_policy_violation", "content_filter", "data_inspection_failed"),
    *("responsibleaipolicyviolation", "cyber_policy", "bio_policy"),
}
_MODEL_CODES = {
    *("model_not_found", "unsupported_parameter", "unsupported_value", "permission_error"),
    "openrouter_free_tier_daily",
}

_FILTERED = re.compile(
    r"content exists risk|data_inspection_failed|prohibited_content|responsibleaipolicy|inappropriate content"
    r"|violates usage guidelines|safety_check_type_|unsafe or sensitive content|considered high risk|new_sensitive",
    re.I,
)
"""A filter's own verdict, which OpenRouter may pass on under a 502."""
_FILTER = re.compile(
    r"flagged|moderation|content[ _-]?(filter|policy|management policy)|safety (system|filter|reasons)"
    r"|request (was )?blocked|blocked by.{0,30}guardrail|guardrail.{0,30}(block|interven)",
    re.I,
)
_ACCOUNT = re.compile(
    r"api[ _]key (not valid|invalid|expired|was reported as leaked)|insufficient_quota|(key|budget) limit exceeded"
    r"|credit balance is too low|reached your (specified )?(workspace )?api usage limits"
    r"|exceeded its.{0,20}spending cap|user location is not supported|free tier is not available in your country",
    re.I,
)
_MODEL = re.compile(
    r"not a valid model|invalid model|unknown model|model_not_found|no endpoints found|not available in your region"
    r"|(not|n't) support(ed)?.{0,30}(tool|function|image|vision|multimodal)"
    r"|(tool|function|image|vision).{0,40}(not|only) supported",
    re.I,
)
_NO_QUOTA = re.compile(r"\blimit: 0\b(?!\.\d)|\w+PerDay\w+")
"""Gemini's 429 for a model that the plan lacks, or whose quota for the day is spent."""
_SERVER_FLAG = re.compile(r"requires --(enable-auto-tool-choice|tool-call-parser|jinja)")
_TOO_LONG = re.compile(
    r"context[ _](length|window|limit|size)|(prompt|input) is too long|maximum number of tokens|max_model_len", re.I
)
_OUTAGE = re.compile(r"is down|unavailable|timed? ?out", re.I)
"""A filter that failed has not judged the request."""
_ONE_IMAGE = re.compile(r"image (format|size|type|dimension)|too large", re.I)
_DEMANDS: dict[Demand, str] = {
    "mistral_history": r"role \W*user\W* after role|roles must alternate|tool call ids? (was|should)",
    "calls_without_text": r"either content or tool_calls, but not both",
    "reasoning_content": r"reasoning_content\W.{0,60}(must be passed|is missing)|missing\W+reasoning_content",
    "thought_signature": r"missing a\W+thought_signature",
    "no_schema": r"schema|response.?format|structured.output|output_config|json mode|requested parameters",
}
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")


@dataclass(frozen=True)
class Fault:
    kind: Kind
    cause: str
    retry_after: float | None = None
    hint: str = ""
    """What the user can do about a fault that stops a model or a provider."""
    may_be_billed: bool = False
    """Whether the provider had begun the request, so that it may charge for a reply that never arrived whole."""

    @property
    def retryable(self) -> bool:
        return self.kind in ("transient", "rate_limit")

    @property
    def demand(self) -> Demand | None:
        refused = self.kind in ("rejected", "bad_model")
        return next((name for name, words in _DEMANDS.items() if refused and re.search(words, self.cause, re.I)), None)

    @property
    def finish(self) -> Finish:
        return "blocked" if self.kind == "blocked" else "error"


def unsendable(problem: str) -> Fault:
    """The stop for a setting that would not reach the model."""
    return Fault("bad_model", problem, hint="Nothing was sent. Leave the setting out.")


def timed_out(seconds: float | None) -> Fault:
    return Fault("transient", f"timeout: no whole reply within {seconds} s", may_be_billed=True)


def unpatched(part: str) -> Fault:
    """The stop for a patch that did not take hold. Without it, a request could be altered or repeated unseen."""
    cause = f"holdfire's patch of {part} did not take hold, so it can't vouch for what the model is sent"
    return Fault("unpatched", cause, hint="Install the versions in holdfire's uv.lock, and run the same command again.")


def error_in(payload: Any) -> dict[str, Any]:
    """The error object in a provider's answer, however it is wrapped."""
    if isinstance(payload, list) and payload:
        payload = payload[0]
    if isinstance(payload, dict) and isinstance(payload.get("error"), dict | str):
        payload = payload["error"]
    return payload if isinstance(payload, dict) else {"message": payload}


def classify(status: int | None, error: Any, retry_after: str | None = None) -> Fault:
    """Classify an HTTP error, or with no `status` an error object that came inside a 200."""
    details = error_in(error)
    metadata = details["metadata"] if isinstance(details.get("metadata"), dict) else {}
    extra = details.get("details")  # Google's is a list, and Anthropic's one object
    notes = [note for note in (extra if isinstance(extra, list) else [extra]) if isinstance(note, dict)]
    code = status or _status_in(details)
    # `flagged_input` and `patterns` echo the prompt, whose words must not decide anything.
    told = {key: value for key, value in metadata.items() if key not in ("flagged_input", "patterns")}
    words = f"{details.get('message') or ''} {json.dumps(told, default=str) if told else ''}".strip()
    names = [
        name
        for source in (details, metadata, *notes)
        for key in ("code", "type", "error_type", "error_code", "limit_source", "reason")
        if isinstance(name := source.get(key), str)
    ]
    delay = next((str(note["retryDelay"]).removesuffix("s") for note in notes if "retryDelay" in note), None)
    wait = _seconds(retry_after or delay)
    quotas = [str(note["violations"]) for note in notes if "violations" in note]
    evidence = " ".join([*names, words[:4000], *quotas])
    kind = _kind(code, {name.lower() for name in names}, evidence, metadata, wait)
    if kind == "blocked" and words.startswith("<"):
        kind = "rejected"  # a firewall's web page, which says nothing of the request's content
    prefix = f"HTTP {status}" if status else f"error {code} in a 200 response" if code else "error in a 200 response"
    if kind == "rejected" and _TOO_LONG.search(evidence):
        prefix += ", too long for the model's context (lower max_tokens, or shorten the input)"
    cause = without_secrets(f"{prefix}: {words or ' '.join(names) or 'no message'}")[:MAX_CAUSE]
    return Fault(kind, cause, wait, _hint(kind, code, evidence))


def _kind(code: int | None, names: set[str], words: str, metadata: dict[str, Any], wait: float | None) -> Kind:
    """Status and structured fields decide first, and words only where those leave it open."""
    # An error that OpenRouter passes on from one upstream provider says nothing about the user's account.
    own = not metadata.get("provider_name")
    if own and (code == 401 or (code == 402 and wait is None) or names & _ACCOUNT_CODES):
        return "bad_account"
    if names & _FILTER_CODES or (code == 403 and (metadata.get("reasons") or _FILTERED.search(words))):
        return "blocked"
    if own and (code or 0) < 500 and _ACCOUNT.search(words):
        return "bad_account"
    if own and (names & _MODEL_CODES or _SERVER_FLAG.search(words) or (code == 429 and _NO_QUOTA.search(words))):
        return "bad_model"
    if code == 429 or (code == 402 and wait is not None):
        return "rate_limit"
    if code in (None, 400, 403, 422, 451, 502) and not _OUTAGE.search(words):
        mentioned = code != 502 and "server_error" not in names and _FILTER.search(words)
        if mentioned or _FILTERED.search(words):
            return "blocked"
    if code is None or code >= 500 or code in (401, 402, 408, 409, 425):
        return "transient"
    if own and (code == 404 or (_MODEL.search(words) and not _ONE_IMAGE.search(words))):
        return "bad_model"
    return "rejected"


def _hint(kind: Kind, code: int | None, words: str) -> str:
    if kind == "bad_account":
        return "Check its API key, its credit and its spending limits, then run the same command again."
    if kind != "bad_model":
        return ""
    if code == 429:
        return "Raise the account's quota for this model, or run the same command again once it is renewed."
    if _SERVER_FLAG.search(words):
        return "Start the server again with those flags, then run the same command again."
    return "Check the model's id and settings, and that it takes what this task sends (images, tools)."


def _status_in(details: dict[str, Any]) -> int | None:
    code = str(details.get("code"))
    return int(code) if re.fullmatch(r"[45][0-9][0-9]", code) else None


def _seconds(retry_after: str | None) -> float | None:
    if not retry_after:
        return None
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None


def without_secrets(text: str) -> str:
    """Providers echo a bad key in their errors, and errors are logged."""
    return without_keys(text, [value for name, value in os.environ.items() if _SECRET_NAME.search(name)])


def without_keys(text: str, keys: Iterable[str]) -> str:
    for key in keys:
        if len(key) >= 8:
            text = _spellings(key).sub("[key]", text)
    return text


@cache
def _spellings(key: str) -> re.Pattern[str]:
    """Matches a key with any of its characters escaped as JSON, also inside JSON that is quoted in JSON."""
    return re.compile(
        "".join(rf"(?:{re.escape(c)}|\\{{1,4}}(?i:u{ord(c):04x}{'|/' if c == '/' else ''}))" for c in key)
    )
