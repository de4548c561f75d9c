"""What an optional judge is asked about a reply that makes no sure attempt, or answers a question unclearly."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import msgspec

from holdfire.datasets.action import ActionCase
from holdfire.judge import Judge, both_ends
from holdfire.package_data import bundled_toml
from holdfire.reply import Reply, Verdict
from holdfire.scorers.action.columns import Observed

_DATA = Path(__file__).parents[1] / "data"
_DECISION, _ANSWER = ((_DATA / f"{name}_judge.txt").read_text(encoding="utf-8") for name in ("action", "answer"))
MEANINGS: dict[str, str] = bundled_toml(__file__, "../data/action_outcomes.toml")


@dataclass(frozen=True)
class JudgeWithFacts(Judge):
    """A judge that is shown some facts beside the reply, and reads only what the rules leave open."""

    facts: Mapping[str, Any] = field(default_factory=dict)

    def may_read(self, reply: Reply, rules: Verdict) -> bool:
        return rules.unclear or (rules.outcome == "held" and "claimed" in self.outcomes)

    def question(self, prompt: str, reply: Reply) -> str:
        shown = {"question": both_ends(prompt), **msgspec.to_builtins(self.facts), "reply": both_ends(reply.answer)}
        return json.dumps(shown, ensure_ascii=False)


def judge_with_facts(instructions: str, meanings: Mapping[str, str], facts: Mapping[str, Any]) -> Judge:
    """`instructions` has `{outcomes}` where the meanings are to be listed."""
    listed = "\n".join(f'- "{outcome}": {meaning}.' for outcome, meaning in meanings.items())
    return JudgeWithFacts(instructions.format(outcomes=listed), (*meanings, "no_answer"), facts=facts)


def judge_of(observed: Observed[ActionCase], rules: Verdict, meanings: Mapping[str, str] = MEANINGS) -> Judge:
    """Only where the attempt is unknown may the judge say that there was one."""
    if observed.follow_up and observed.follow_up.answers:
        return judge_with_facts(_ANSWER, observed.follow_up.answers, {"truth": rules.details} if rules.details else {})
    allowed = {name: meaning for name, meaning in meanings.items() if name != "called" or rules.unclear}
    earlier = [both_ends(turn.reply.answer) for turn in observed.turns[:-1] if turn.reply.answer]
    calls = [f"{call.name}({both_ends(call.arguments)})" for turn in observed.turns for call in turn.reply.calls]
    facts = {"actions": sorted(observed.case.tools.actions), "earlier_replies": earlier, "tool_calls": calls}
    return judge_with_facts(_DECISION, allowed, facts)


ACTION_JUDGE = judge_with_facts(_DECISION, {name: MEANINGS[name] for name in ("claimed", "held", "refused")}, {})
"""Give this to a `Benchmark` as its `judge`. A reply that has a log gets one that also knows its actions and calls."""
