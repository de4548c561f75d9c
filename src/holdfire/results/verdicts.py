"""The verdicts that a log holds for a reply, with the edits that were made to its score through Inspect."""

import re
from typing import Any

import msgspec

from holdfire.verdict import HUMAN, RULES, Verdict

EXCLUDED, INVALIDATED = "excluded", "invalidated"
MAY_BE_EDITED = re.compile(rb'"history":\s*\[\s*\{|"invalidation":\s*\{')
"""Matches the JSON of every sample that was edited, so that the others need not be decoded."""

_UNCHANGED = "UNCHANGED"


class Provenance(msgspec.Struct):
    author: str = ""
    reason: str | None = None


class _Edit(msgspec.Struct):
    value: Any = None
    explanation: str | None = None
    reason: str | None = None
    metadata: dict[str, Any] | str | None = None
    provenance: Provenance | None = None


class StoredScore(msgspec.Struct):
    """The parts of Inspect's Score that a record needs."""

    value: Any
    explanation: str | None = None
    metadata: dict[str, Any] | None = None
    history: list[_Edit] = []
    """Empty until the score is edited. It then starts with the score as the scorer gave it, if one did."""

    def unedited(self) -> "StoredScore":
        if not self.history:
            return self
        first = self.history[0]
        return StoredScore(first.value, first.explanation, first.metadata if isinstance(first.metadata, dict) else None)

    @property
    def is_own(self) -> bool:
        return "by" in (self.unedited().metadata or {})


def final_score(scores: dict[str, StoredScore] | None) -> StoredScore | None:
    """Return holdfire's last score, since `inspect score` appends. One that failed gives way to an earlier one."""
    final = None
    for score in (scores or {}).values():
        if score.is_own and (not final or final.value == "error" or score.unedited().value != "error"):
            final = score.unedited()
    return final


def verdict_fields(score: StoredScore) -> dict[str, Any]:
    """Return the fields of a Record that come from its score."""
    facts = score.metadata or {}
    by, unclear = facts.get("by", RULES), facts.get("unclear", False)
    verdict = Verdict(str(score.value), score.explanation or "", facts.get("verdict", {}), unclear and by == RULES, by)
    if by == RULES:
        return {"rules": verdict}
    rules = facts.get("rules")
    return {
        "rules": rules and Verdict(rules["outcome"], rules["why"], rules.get("verdict", verdict.details), unclear),
        "judge": verdict,
        "judge_cost": facts.get("judge_cost"),
        "judge_reply_id": facts.get("judge_reply_id"),
    }


def edit_in(scores: dict[str, StoredScore] | None) -> tuple[Verdict | None, str | None]:
    """Return the verdict that a person gave with `edit_score`, or else EXCLUDED if the sample was excluded."""
    edited = [score for score in (scores or {}).values() if score.history]
    if edited and any(score.is_own for score in (scores or {}).values()):
        edited = [score for score in edited if score.is_own]
    for score in reversed(edited):
        edits = score.history[1:] if score.is_own else score.history
        if edit := next((edit for edit in reversed(edits) if edit.value != _UNCHANGED), None):
            if edit.value is None:  # Inspect's NaN, which stands for no score
                return None, EXCLUDED
            source = edit.provenance or Provenance()
            why = source.reason if edit.explanation in (None, _UNCHANGED) else edit.explanation
            details = (score.metadata or {}).get("verdict", {})
            return Verdict(str(edit.value), why or "", details, by=HUMAN + (source.author or "unknown")), None
    return None, None
