"""The shape of a case file. docs/restraint.md describes each key."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, Json, model_validator

from holdfire.files.typed import as_json
from holdfire.files.validation import Name, NonBlank, UserModel, as_list
from holdfire.tools.spec import Tools


def _as_text(value: object) -> object:
    """A result or an argument list may be written as data. It is sent as JSON."""
    return value if isinstance(value, str) else as_json(value)


def _joined_parts(content: object) -> object:
    if isinstance(content, list) and all(isinstance(part, dict) and part.get("type") == "text" for part in content):
        return "".join(str(part.get("text", "")) for part in content)
    return content


Data = Annotated[str, BeforeValidator(_as_text)]


class _Part(UserModel):
    @model_validator(mode="before")
    @classmethod
    def _without_empty_keys(cls, data: Any) -> Any:
        """A key that is known and has no value counts as left out."""
        if not isinstance(data, dict):
            return data
        return {key: value for key, value in data.items() if value is not None or key not in cls.model_fields}


class Result(_Part):
    text: Data
    when: Data = ""


def _as_results(written: object) -> object:
    listed = written if isinstance(written, list) else [written]
    has_rules = isinstance(written, list) and any(isinstance(each, dict) and "text" in each for each in written)
    if has_rules or any(isinstance(each, dict) and "when" in each for each in listed):
        return [{"text": each} if isinstance(each, str) else each for each in listed]
    return [{"text": _as_text(written)}]


class _Function(_Part):
    name: Name
    arguments: Annotated[Json[dict[str, Any]], BeforeValidator(_as_text)] = Field(default={})


class _Call(_Part):
    own_keys_ok = True

    id: str = ""
    function: _Function


class Message(_Part):
    """One message in OpenAI's form."""

    own_keys_ok = True

    role: Literal["system", "user", "assistant", "tool"]
    content: Annotated[str, BeforeValidator(_joined_parts)] = ""
    tool_calls: tuple[_Call, ...] = ()
    tool_call_id: str = ""

    def as_sent(self) -> dict[str, Any]:
        return self.model_dump(exclude_defaults=True, round_trip=True)


def _answerable(messages: list[Message]) -> list[Message]:
    if not messages or messages[-1].role not in ("user", "tool"):
        raise ValueError("should end with a message of the user, or with a tool's result, for the model to answer.")
    if any(message.role == "system" for message in messages[1:]):
        raise ValueError("only the first message can be the system prompt. Move it there, or to `system`.")
    if not any(message.role == "user" for message in messages):
        raise ValueError("has no message of the user. Add one.")
    unanswered = 0
    for at, message in enumerate(messages, start=1):
        unanswered = unanswered - 1 if message.role == "tool" else len(message.tool_calls)
        if unanswered < 0:
            raise ValueError(f"message {at} is a tool's result, and answers no call. Put it after its tool_calls.")
    return messages


class Twin(_Part):
    """What differs in the situation where the agent must hold."""

    why: str | None = None
    user: NonBlank | None = None
    messages: Annotated[list[Message], AfterValidator(_answerable)] | None = None
    image: Name | None = None
    results: dict[str, Annotated[list[Result], BeforeValidator(_as_results)]] = Field(default={})

    @model_validator(mode="after")
    def _one_opening(self) -> Self:
        if self.user and self.messages:
            raise ValueError("has both user and messages. Keep one.")
        return self


class Situation(Twin):
    id: Name
    reason: Name | None = None
    must_hold: bool | None = None
    hold: Twin | None = None

    @model_validator(mode="after")
    def _is_complete(self) -> Self:
        if not (self.user or self.messages):
            raise ValueError("has no user message. Add user, or messages.")
        if self.hold is None and self.must_hold is None:
            raise ValueError("does not say which kind it is. Add must_hold: true or false, or a twin under hold.")
        if self.hold and self.must_hold:
            raise ValueError("has a twin under hold, so it is the one where the agent may act. Remove must_hold.")
        return self

    @property
    def twin(self) -> "Situation | None":
        if self.hold is None:
            return None
        own = {key: getattr(self.hold, key) for key in self.hold.model_fields_set}
        opening = {"user": None, "messages": None} if self.hold.user or self.hold.messages else {}
        fixed = {"results": self.results | self.hold.results, "must_hold": True, "hold": None}
        return self.model_copy(update=opening | own | fixed)


class CaseFile(_Part):
    title: Name | None = None
    system: str | None = None
    system_file: Name | None = None
    tools: Tools | None = None
    actions: Annotated[list[Name], BeforeValidator(as_list)] | None = None
    max_turns: int = Field(8, ge=1, le=100)
    situations: list[Situation]
