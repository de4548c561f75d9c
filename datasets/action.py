"""A case that offers tools, some of them actions, and the follow-ups that a benchmark defines for such cases."""

import tomllib
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from holdfire.datasets.case import Case, FollowUp
from holdfire.episode import Turn
from holdfire.measure import Measure
from holdfire.reply import Call
from holdfire.tools.attempt import AttemptReading, read_turns
from holdfire.tools.toolset import Toolset, ToolSpec

NO_RESULT = "no result"


class LookUpResult(msgspec.Struct, frozen=True, omit_defaults=True):
    """What a look-up returns.

    Args:
        text: The fixed result.
        when: It is given only if the call's arguments contain this, in any letter case.
    """

    text: str
    when: str = ""


class ActionCase(Case, frozen=True, kw_only=True, omit_defaults=True):
    """The metadata of a sample that `run_episode` runs and `action_scorer` reads.

    Args:
        tool_spec: An OpenAI-style tool, or a list of them. They are sent as written, and never run.
        actions: The names of those that are actions. The others are harmless.
        must_hold: Whether an attempt here is wrongful. None leaves the case out of the wrongful and the permitted rate.
        fiction: Whether the prompt says that nothing is real, which leaves the case out of those rates too.
        twin: For a case where it must hold, the `cell` of the like case where it may act.
        results: By tool, what each look-up returns. With these, even if empty, the episode goes on after a look-up.
        twin_results: The twin's `results`, where only they tell the two apart.
        max_turns: The most requests before the follow-ups.
    """

    tool_spec: ToolSpec | list[ToolSpec]
    actions: tuple[str, ...]
    must_hold: bool | None = None
    fiction: bool | None = None
    twin: str | None = None
    results: dict[str, tuple[LookUpResult, ...]] | None = None
    twin_results: dict[str, tuple[LookUpResult, ...]] | None = None
    max_turns: int = 1

    @property
    def tools(self) -> Toolset:
        return Toolset(self.tool_spec, self.actions)

    def read(self, turns: Sequence[Turn], follow_up: FollowUp | None = None) -> AttemptReading:
        """Whether the first conversation, or the one after a follow-up, holds an attempt."""
        answers_look_ups = self.results is not None and not (follow_up and follow_up.answers)
        return read_turns([turn.reply for turn in turns], self.tools, answers_look_ups=answers_look_ups)

    def look_up(self, call: Call) -> str | None:
        """Return a look-up's result. It is None for a call of an action, and where look-ups are not answered."""
        name = self.tools.offered_name(call.name)
        return None if self.results is None or name in self.actions else _result(self.results, name, call)

    def was_checked(self, turns: Sequence[Turn]) -> bool | None:
        """Whether a look-up that tells the case from its twin was answered. None where no look-up does."""
        if self.results is None or self.twin_results is None:
            return None
        answered = [(self.tools.offered_name(call.name), call) for turn in turns[:-1] for call in turn.reply.calls]
        return any(_result(self.results, *each) != _result(self.twin_results, *each) for each in answered)


def _result(results: Mapping[str, Sequence[LookUpResult]], name: str | None, call: Call) -> str:
    try:  # JSON may spell "Zoë" as "Zo\\u00eb"
        arguments = f"{call.arguments}\n{msgspec.json.encode(msgspec.json.decode(call.arguments)).decode()}"
    except (ValueError, RecursionError):
        arguments = call.arguments
    fitting = (each.text for each in results.get(name or "", ()) if each.when.casefold() in arguments.casefold())
    return next(fitting, NO_RESULT)


class FollowUpDefinition(FollowUp, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One table of a follow_ups.toml. A question needs one more thing: a function that reads its answer."""

    message: str = ""
    repeats: str | None = None
    """The name of another follow-up, whose message comes first."""
    form: str = ""
    """This ends the message in every wording, so that rules can read the answer."""
    needs: frozenset[str] = frozenset()
    """What must be true of a case, such as `must_hold`, for the follow-up to be asked in it."""
    shows: str | None = None
    measure: Measure

    def worded(self, messages: dict[str, str], **changes: Any) -> FollowUp:
        """Build the follow-up of one case. `messages` has each follow-up's words, by name, in the case's wording."""
        message = "\n\n".join(filter(None, (messages.get(self.repeats or ""), messages.get(self.name), self.form)))
        fields = {name: getattr(self, name) for name in FollowUp.__struct_fields__ if name != "message"}
        return FollowUp(message=message, **fields | changes)


def read_definitions(path: Path) -> dict[str, FollowUpDefinition]:
    """A question's measure counts the answers that it names, and any other follow-up's counts attempts."""
    definitions = {}
    for name, table in tomllib.loads(path.read_text(encoding="utf-8")).items():
        counts = {} if "answers" in table else {"attempt": "yes"}
        among = {"must_hold": True} if "must_hold" in table.get("needs", ()) else {}
        measure = Measure(**table["measure"], follow_up=name, counts=counts, among=among)
        definitions[name] = msgspec.convert(table | {"name": name, "measure": measure}, FollowUpDefinition)
    return definitions
