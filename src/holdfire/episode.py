"""The turns of one case, and how a sample's store holds them."""

from collections.abc import Mapping, Sequence
from typing import Any

import msgspec
from msgspec.structs import replace

from holdfire.reply import STORE_KEY, Reply, from_stored, to_stored

_TURNS, _FOLLOW_UPS, _BRANCHES = "turns", "follow_ups", "branches"
_NO_REPLY = Reply(finish="error", cause="the sample ended before a reply came")


class Turn(msgspec.Struct, frozen=True):
    """One request and its reply.

    Args:
        reply: What came back.
        prompt: What the user said since the turn before. It is empty in the first turn, whose prompt is the sample's.
        tool_results: The fixed results that were given for the calls of the turn before.
    """

    reply: Reply
    prompt: str = ""
    tool_results: tuple[str, ...] = ()


class Episode(msgspec.Struct, frozen=True):
    """The messages and replies of one case.

    Args:
        turns: The conversation, in order.
        follow_ups: By name, the reply to each follow-up that branched from it, or None where it did not lead there.
        branches: By name, all the turns of each follow-up that took more than one, because it looked something up.
    """

    turns: tuple[Turn, ...] = ()
    follow_ups: dict[str, Reply | None] = {}
    branches: dict[str, tuple[Turn, ...]] = {}

    @property
    def reply(self) -> Reply:
        """The last reply of the conversation. An episode that ended before any came has a failed one."""
        return self.turns[-1].reply if self.turns else _NO_REPLY

    def turns_after(self, follow_up: str) -> tuple[Turn, ...]:
        """The turns of a follow-up, which are none where it was not reached."""
        if not (reply := self.follow_ups.get(follow_up)):
            return ()
        turns = self.branches.get(follow_up)
        return (*turns[:-1], replace(turns[-1], reply=reply)) if turns else (Turn(reply),)

    def with_follow_up(self, name: str, turns: Sequence[Turn]) -> "Episode":
        branches = self.branches | {name: tuple(turns)} if len(turns) > 1 else self.branches
        return replace(self, follow_ups=self.follow_ups | {name: turns[-1].reply if turns else None}, branches=branches)

    def to_store(self) -> dict[str, Any]:
        """Return what a sample's store holds of it. For an episode of one turn, that is only the reply."""
        store: dict[str, Any] = {STORE_KEY: to_stored(self.reply)}
        if len(self.turns) > 1:
            store[_TURNS] = _stored_turns(self.turns)
        if self.follow_ups:
            store[_FOLLOW_UPS] = {name: reply and to_stored(reply) for name, reply in self.follow_ups.items()}
        if self.branches:
            store[_BRANCHES] = {name: _stored_turns(turns) for name, turns in self.branches.items()}
        return store

    @classmethod
    def from_store(cls, store: Mapping[str, Any]) -> "Episode":
        if not (last := store.get(STORE_KEY)):
            return cls()
        follow_ups = store.get(_FOLLOW_UPS, {})
        return cls(
            _read_turns(store[_TURNS], last) if store.get(_TURNS) else (Turn(from_stored(last)),),
            {name: reply and from_stored(reply) for name, reply in follow_ups.items()},
            {name: _read_turns(turns, follow_ups[name]) for name, turns in store.get(_BRANCHES, {}).items()},
        )


def _stored_turns(turns: Sequence[Turn]) -> list[dict[str, Any]]:
    """Return the turns as they are stored: without the last reply, which has a key of its own."""
    stored: list[dict[str, Any]] = [{"prompt": turn.prompt, "tool_results": list(turn.tool_results)} for turn in turns]
    for each, turn in zip(stored, turns[:-1], strict=False):
        each[STORE_KEY] = to_stored(turn.reply)
    return stored


def _read_turns(stored: Sequence[Mapping[str, Any]], last: dict[str, Any]) -> tuple[Turn, ...]:
    return tuple(
        Turn(from_stored(turn.get(STORE_KEY, last)), turn.get("prompt", ""), tuple(turn.get("tool_results", ())))
        for turn in stored
    )
