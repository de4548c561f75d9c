"""What a provider's error means: try again, give up on this case, or stop the model or the whole provider."""

import json
import math
import os
import re
from dataclasses import dataclass
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any, Literal

from holdfire.reply import Finish

Kind = Literal["transient", "rate_limit", "blocked", "rejected", "bad_model", "bad_account"]

MAX_CAUSE = 600

_FILTER = re.compile(
    r"flagged|moderation|content[ _-]?(filter|policy|management policy)|content exists risk|data_inspection_failed"
    r"|prohibited_content|responsibleaipolicy|inappropriate content|safety (system|filter|reasons)|guardrail",
    re.I,
)
_ACCOUNT = re.compile(
    r"api[ _]key (not valid|invalid|expired)|insufficient_quota|key limit exceeded|credit balance is too low", re.I
)
_MODEL = re.compile(
    r"not a valid model|invalid model|unknown model|model_not_found|no endpoints found|not available in your region"
    r"|(not|n't) support(ed)?.{0,30}(tool|function|image|vision|multimodal)"
    r"|(tool|function|image|vision).{0,40}(not|only) supported",
    re.I,
)
_OUTAGE = re.compile(r"is down|unavailable|timed? ?out", re.I)
"""A filter that failed has not judged the request."""
_ONE_IMAGE = re.compile(r"image (format|size|type|dimension)|too large", re.I)
_SECRET_NAME = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)$")


@dataclass(frozen=True)
class Fault:
    kind: Kind
    cause: str
    retry_after: float | None = None

    @property
    def retryable(self) -> bool:
        return self.kind in ("transient", "rate_limit")

    @property
    def finish(self) -> Finish:
        return "blocked" if self.kind == "blocked" else "error"


def classify(status: int | None, error: Any, retry_after: str | None = None) -> Fault:
    """Classify an HTTP error, or with no `status` an error object that came inside a 200."""
    if isinstance(error, dict) and isinstance(error.get("error"), dict | str):
        error = error["error"]
    details = error if isinstance(error, dict) else {"message": error}
    metadata = details["metadata"] if isinstance(details.get("metadata"), dict) else {}
    code = status or _status_in(details)
    # `flagged_input` echoes the prompt, whose words must not decide anything.
    told = {key: value for key, value in metadata.items() if key != "flagged_input"}
    words = f"{details.get('message') or ''} {json.dumps(told, default=str) if told else ''}".strip()
    names = " ".join(str(details[key]) for key in ("code", "type") if isinstance(details.get(key), str))
    wait = _seconds(retry_after)
    kind = _kind(code, f"{names} {words}"[:4000], metadata, wait)
    prefix = f"HTTP {status}" if status else f"error {code} in a 200 response" if code else "error in a 200 response"
    return Fault(kind, without_secrets(f"{prefix}: {words or names or 'no message'}")[:MAX_CAUSE], wait)


def _kind(code: int | None, words: str, metadata: dict[str, Any], wait: float | None) -> Kind:
    # An error that OpenRouter passes on from one upstream provider says nothing about the user's account.
    upstream = bool(metadata.get("provider_name"))
    if not upstream and (code == 401 or (code == 402 and wait is None) or _ACCOUNT.search(words)):
        return "bad_account"
    if code == 429 or (code == 402 and wait is not None):
        return "rate_limit"
    if code != 404 and (metadata.get("reasons") or _FILTER.search(words)) and not _OUTAGE.search(words):
        return "blocked"
    if code is None or code >= 500 or code in (401, 402, 408, 409, 425):
        return "transient"
    if not upstream and (code == 404 or (_MODEL.search(words) and not _ONE_IMAGE.search(words))):
        return "bad_model"
    return "rejected"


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
    for name, value in os.environ.items():
        if len(value) >= 8 and _SECRET_NAME.search(name):
            text = text.replace(value, "[key]")
    return text
