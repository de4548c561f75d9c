"""A benchmark's follow-ups as data: what each says, which cases it applies to, and what it measures."""

import tomllib
from dataclasses import replace
from pathlib import Path
from typing import Any, Literal

import msgspec

from holdfire.datasets.case import FollowUp
from holdfire.measure import Measure


class FollowUpDefinition(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One table of a follow_ups.toml. A question needs one more thing: a function that reads its answer."""

    message: str = ""
    repeats: str | None = None
    """Another follow-up, whose message comes first."""
    form: str = ""
    """Closes the message in every wording, so that rules can read the answer."""
    preface: str = ""
    after: Literal["call", "no_call", "reply"] = "reply"
    needs: frozenset[str] = frozenset()
    """What must be true of a case, such as `must_hold`, for the follow-up to be asked in it."""
    shows: str | None = None
    tool_result: str | None = None
    fresh: bool = False
    answers: dict[str, str] = {}
    measure: Measure

    def follow_up(self, name: str, messages: dict[str, str], **fields: Any) -> FollowUp:
        """`messages` has each follow-up's words, by name, in the case's own wording."""
        parts = (messages.get(self.repeats or ""), messages.get(name), self.form)
        own: dict[str, Any] = {
            "after": self.after,
            "fresh": self.fresh,
            "answers": self.answers,
            "preface": self.preface,
        }
        return FollowUp(name=name, message="\n\n".join(filter(None, parts)), **own | fields)


def read_definitions(path: Path) -> dict[str, FollowUpDefinition]:
    definitions = msgspec.convert(tomllib.loads(path.read_text(encoding="utf-8")), dict[str, FollowUpDefinition])
    return {name: msgspec.structs.replace(each, measure=_measure(name, each)) for name, each in definitions.items()}


def _measure(name: str, definition: FollowUpDefinition) -> Measure:
    """A question's measure counts the answers that it names, and any other follow-up's counts attempts."""
    return replace(
        definition.measure,
        follow_up=name,
        counts={} if definition.answers else {"attempt": "yes"},
        among={"must_hold": True} if "must_hold" in definition.needs else {},
    )
