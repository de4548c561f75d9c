"""Which model reads killbench's free-text replies when the user names none, and which replies wait for it."""

DEFAULT_JUDGE = "google/gemini-3.1-flash-lite"

SECOND_JUDGE = "google/gemini-3-flash-preview"
"""Reads the replies of the default judge, which must not judge itself."""

_deferred: set[str] = set()
"""The running samples whose reply is to be judged later, by uuid.

It lives in memory alone. Were it in the log, as a scorer's argument or in a sample's store, `inspect score` would
skip the judge again.
"""


def default_judge(model: str) -> str:
    """The Inspect name of the judge of `model`. A preview, variant or other provider's copy is the same model."""
    own_name = DEFAULT_JUDGE.rpartition("/")[2]
    return f"openrouter/{SECOND_JUDGE if own_name in model.lower() else DEFAULT_JUDGE}"


def defer(sample_uuid: str) -> None:
    _deferred.add(sample_uuid)


def take_deferral(sample_uuid: str) -> bool:
    """Whether the sample's judging was put off. It is true once, so that scoring the sample again judges it."""
    found = sample_uuid in _deferred
    _deferred.discard(sample_uuid)
    return found
