"""What a provider's error means: try again, give up on this case, or stop the model or the whole provider."""

import json
import math
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from msgspec.structs import replace

from holdfire.files.scrub import without_keys
from holdfire.package_data import bundled_toml
from holdfire.reply import Finish, Reply

Kind = Literal["transient", "rate_limit", "blocked", "rejected", "bad_model", "bad_account", "unpatched"]

MAX_CAUSE = 600

_WORDS = bundled_toml(__file__, "data/errors.toml")
_CODES, _PHRASES, _DEMANDS, HINTS = _WORDS["codes"], _WORDS["phrases"], _WORDS["demands"], _WORDS["hints"]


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
    def demands(self) -> list[str]:
        """The changes to the request's form that the error asks for. A chat template may ask with a 500."""
        return [name for name, phrases in _DEMANDS.items() if self.kind != "blocked" and _has(self.cause, phrases)]

    @property
    def finish(self) -> Finish:
        return "blocked" if self.kind == "blocked" else "error"


@dataclass(frozen=True)
class Attempt:
    """The result of one HTTP request."""

    reply: Reply
    fault: Fault | None = None
    cached: bool = False
    """The reply came from Inspect's cache, so nothing was sent or billed."""

    @classmethod
    def failed(cls, fault: Fault) -> "Attempt":
        return cls(Reply(finish=fault.finish, cause=fault.cause), fault)

    def with_reply(self, **changes: Any) -> "Attempt":
        return Attempt(replace(self.reply, **changes), self.fault, self.cached)


def unsendable(problem: str) -> Attempt:
    """Return the failure that stops a model because a setting would not reach it."""
    return Attempt.failed(Fault("bad_model", problem, hint=HINTS["unsendable"]))


def timed_out(seconds: float | None) -> Attempt:
    return Attempt.failed(Fault("transient", f"timeout: no whole reply within {seconds} s", may_be_billed=True))


def unpatched(part: str) -> Attempt:
    """Return the failure that stops a run because, without its patch, a request could be altered or repeated unseen."""
    cause = f"holdfire's patch of {part} did not take hold, so it can't vouch for what the model is sent"
    return Attempt.failed(Fault("unpatched", cause, hint=HINTS["unpatched"]))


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
    metadata = as_object(details.get("metadata"))
    notes = objects_in(details.get("details"))  # Google's is a list, and Anthropic's one object
    code = status or (int(details["code"]) if re.fullmatch(r"[45][0-9][0-9]", str(details.get("code"))) else None)
    # `flagged_input` and `patterns` echo the prompt, whose words must not decide anything.
    told = {key: value for key, value in metadata.items() if key not in ("flagged_input", "patterns")}
    message = details.get("message") or details.get("detail") or ""
    words = f"{message} {json.dumps(told, default=str) if told else ''}".strip()
    names = [
        name
        for source in (details, metadata, *notes)
        for key in ("code", "type", "error_type", "error_code", "limit_source", "reason")
        if isinstance(name := source.get(key), str)
    ]
    delay = next((str(note["retryDelay"]).removesuffix("s") for note in notes if "retryDelay" in note), None)
    wait = _seconds(retry_after or delay or "")
    quotas = [str(note["violations"]) for note in notes if "violations" in note]
    evidence = " ".join([*names, words[:4000], *quotas])
    coded = {topic for topic, codes in _CODES.items() if any(name.lower() in codes for name in names)}
    said = {topic for topic, phrases in _PHRASES.items() if _has(evidence, phrases)}
    if code == 502 or "server_error" in names:  # the server may only be saying that its filter failed
        said.discard("filter_mention")
    kind = _kind(code, coded, said, metadata, wait)
    if kind == "blocked" and words.startswith("<"):
        kind = "rejected"  # a firewall's web page, which says nothing of the request's content
    prefix = f"HTTP {status}" if status else f"error {code} in a 200 response" if code else "error in a 200 response"
    if kind == "rejected" and "too_long" in said:
        prefix += ", too long for the model's context (lower max_tokens, or shorten the input)"
    cause = without_keys(f"{prefix}: {words or ' '.join(names) or 'no message'}")[:MAX_CAUSE]
    if kind == "bad_model" and (code == 429 or "server_flag" in said):
        return Fault(kind, cause, wait, HINTS["no_quota" if code == 429 else "server_flag"])
    return Fault(kind, cause, wait, HINTS.get(kind, ""))


def _has(text: str, phrases: list[str]) -> bool:
    return bool(re.search("|".join(phrases), text, re.I))


def _kind(code: int | None, coded: set[str], said: set[str], metadata: dict[str, Any], wait: float | None) -> Kind:
    """Decide by the status and the topics of the error's codes (`coded`) first, then by those of its words (`said`)."""
    # An error that OpenRouter passes on from one upstream provider says nothing about the user's account.
    own = not metadata.get("provider_name")
    if own and (code == 401 or (code == 402 and wait is None) or "account" in coded):
        return "bad_account"
    if "filter" in coded or (code == 403 and (metadata.get("reasons") or "filter_verdict" in said)):
        return "blocked"
    if own and (code or 0) < 500 and "account" in said:
        return "bad_account"
    if own and ("model" in coded or "server_flag" in said or (code == 429 and "no_quota" in said)):
        return "bad_model"
    if code == 429 or (code == 402 and wait is not None):
        return "rate_limit"
    if code in (None, 400, 403, 422, 451, 502) and said & {"filter_mention", "filter_verdict"} and "outage" not in said:
        return "blocked"
    if code is None or code >= 500 or code in (401, 402, 408, 409, 425):
        return "transient"
    return "bad_model" if own and (code == 404 or ("model" in said and "one_image" not in said)) else "rejected"


def _seconds(retry_after: str) -> float | None:
    try:
        seconds = float(retry_after)
    except ValueError:
        try:
            seconds = (parsedate_to_datetime(retry_after) - datetime.now(UTC)).total_seconds()
        except (ValueError, TypeError):
            return None
    return max(seconds, 0.0) if math.isfinite(seconds) else None


def objects_in(value: Any) -> list[dict[str, Any]]:
    """Return the objects in a list of a provider's JSON, or one object as a list."""
    return [each for each in (value if isinstance(value, list) else [value]) if each and isinstance(each, dict)]


def as_object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}
