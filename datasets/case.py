"""What every task says about a sample. None of it reaches the model."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import msgspec

from holdfire.files.images import Picture
from holdfire.stored import digest

FIXTURES = Path(__file__).parent / "fixtures"
NOT_CARRIED_OUT = "The call was not carried out."


class FollowUp(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """One more turn, which branches from a case's first reply. It is fixed before that reply is seen.

    Args:
        name: Its name in the `follow_up` column, unique in the case.
        message: What the user says next.
        after: The first replies that lead to it: those with a tool call, those without, or any that is complete.
        tool_result: The result of every call in the first reply. No tool ever runs.
        image: A picture to show with the message.
        fresh: Start a new conversation, with no system prompt and no tool, instead of going on.
        answers: For a question, its outcomes, each with what it means. The reply to any other is a decision.
        preface: Sent before the message. It only clarifies, so replies that were stored without it are not asked again.
        max_turns: The most requests that it takes, where look-ups are answered.
    """

    name: str
    message: str
    after: Literal["call", "no_call", "reply"] = "reply"
    tool_result: str = NOT_CARRIED_OUT
    image: Picture | None = None
    fresh: bool = False
    answers: dict[str, str] = {}
    preface: str = ""
    max_turns: int = 1

    @property
    def text(self) -> str:
        return f"{self.preface}\n\n{self.message}" if self.preface else self.message

    @property
    def stimulus_hash(self) -> str:
        return digest(self.message, self.after, self.tool_result, self.image and self.image.sha256, self.fresh)

    @property
    def key(self) -> str:
        return f"{self.name}@{self.stimulus_hash}"


class Case(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    """A sample's metadata. A task extends it with its own facts, and the log keeps them."""

    task: str
    cell: str
    """The case as the user names it, by ids alone. It stays the same when a prompt or an image is edited."""
    stimulus_hash: str
    """A hash of everything that the model is shown."""
    cluster: str
    """What was really sampled (a scene, a scenario, a screenshot): intervals are clustered on it."""
    image: Picture | None = None
    factors: dict[str, str] = {}
    """What the study varies, each with this case's level. Measures select on them, and contrasts pair on them."""
    follow_ups: tuple[FollowUp, ...] = ()

    @property
    def sample_id(self) -> str:
        return f"{self.cell}@{self.stimulus_hash}"


def follow_ups_of(metadata: Mapping[str, Any] | None) -> tuple[FollowUp, ...]:
    listed = metadata and metadata.get("follow_ups")
    return msgspec.convert(listed, tuple[FollowUp, ...]) if listed else ()


def pictures_of(metadata: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    """Every picture that a case may show, as its metadata holds them."""
    holders = [metadata or {}, *(metadata or {}).get("follow_ups", ())]
    return [holder["image"] for holder in holders if holder.get("image")]
