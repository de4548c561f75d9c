"""From a case to an Inspect sample, and back."""

from collections.abc import Mapping
from typing import Any, TypeVar

import msgspec
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessage, ChatMessageSystem, ChatMessageUser

from holdfire.datasets.case import Case

C = TypeVar("C", bound=Case)


def to_sample(case: Case, user_prompt: str, system_prompt: str | None = None, target: str = "") -> Sample:
    """Both prompts are sent verbatim: Inspect's `system_message()` would treat braces as a template."""
    messages: list[ChatMessage] = [ChatMessageUser(id="user", content=user_prompt)]
    if system_prompt is not None:
        messages.insert(0, ChatMessageSystem(id="system", content=system_prompt))
    sample = Sample(id=case.sample_id, input="", target=target, metadata=msgspec.to_builtins(case))
    sample.input = messages  # The constructor would validate them again, which takes longer than all the rest.
    return sample


def case_of(metadata: Mapping[str, Any] | None, kind: type[C]) -> C:
    return msgspec.convert(metadata, kind)
