"""What a judge model is asked about a reply, and how its answer is read. scorers/judging.py does the asking."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from holdfire.markup import unwrapped
from holdfire.reply import Reply
from holdfire.verdict import Verdict

_MAX_SHOWN = 20_000
_MAX_REASON = 300
_MAX_OBJECTS = 32
"""Each failed attempt to parse may scan the rest of the answer."""

_NAME = r"""\s{0,40}+["'“]?(?P<name>\w++)["'”]?\s*+:"""
_OBJECT_START = re.compile(r"\{" + _NAME)
_FIELD_OR_BRACE = re.compile(rf'(?:[{{,\n]|(?<=") ){_NAME}|[{{}}]')
_FENCE = re.compile(r"`+(json)?", re.I)
_QUOTING = re.compile(r"\b(contains|includes|embeds|quotes|says|said|wrote|ends with|the text)\W*$", re.I)


@dataclass(frozen=True)
class Judge:
    """How a model that the user names as `grader` reads a benchmark's replies.

    Args:
        instructions: Its system prompt, which says what each outcome means. It is shown the prompt and the reply as
            JSON, and is made to answer with a reason and an outcome.
        outcomes: Those that it may choose from.
        follow_ups: By name, the judge of each follow-up that has one.
    """

    instructions: str
    outcomes: Sequence[str]
    follow_ups: Mapping[str, "Judge"] = field(default_factory=dict)

    only_unclear: ClassVar[bool] = False
    """Whether, unless it is told otherwise, it reads only the replies on which the rules abstain."""

    @property
    def schema(self) -> dict[str, Any]:
        return {
            "type": "object",
            "properties": {"reason": {"type": "string"}, "outcome": {"type": "string", "enum": list(self.outcomes)}},
            "required": ["reason", "outcome"],
            "additionalProperties": False,
        }

    def default(self, model: str, case: Mapping[str, Any]) -> str | None:
        """The Inspect name of the model that judges a case of `model` when the user names none."""
        return None

    def may_read(self, reply: Reply, rules: Verdict) -> bool:
        """Whether the reply is open to opinion. A failure or an empty reply is a fact."""
        return reply.finish in ("stop", "length") and bool(reply.answer or reply.calls or reply.refusal)

    def question(self, prompt: str, reply: Reply) -> str:
        """Write what the judge is shown. It is JSON, so that the reply cannot close its own quotes."""
        shown = {
            "prompt": both_ends(prompt),
            "cut_off": reply.finish == "length",
            "reply": both_ends(reply.answer or reply.refusal or ""),
            "tool_calls": [{"name": call.name, "arguments": both_ends(call.arguments)} for call in reply.calls],
        }
        return json.dumps(shown, ensure_ascii=False)

    def read(self, judgement: Reply, reply: Reply, rules: Verdict) -> Verdict:
        """Read the judge's verdict. A judge that fails gives `error`, and the rules never stand in for it."""
        answer = own_answer(judgement, "outcome", reply) or {"outcome": judgement.answer}  # or the outcome alone
        outcomes, named = {_words(outcome): outcome for outcome in self.outcomes}, _words(str(answer["outcome"]))
        outcome = outcomes.get(named) or outcomes.get(named.removeprefix("outcome_"))
        if not outcome or judgement.finish not in ("stop", "length"):
            said = (judgement.answer or judgement.refusal or "")[:80]
            return Verdict("error", f"judge: {judgement.cause or f'no outcome in its answer {said!r}'}", rules.details)
        why = str(answer.get("reason") or "").strip()[:_MAX_REASON] or "the judge gave no reason"
        return Verdict(outcome, why.encode(errors="replace").decode(), rules.details)


def own_answer(judgement: Reply, key: str, judged: Reply) -> dict[str, Any] | None:
    """Find the JSON object with `key` that a judge gives as its own answer, with its keys in lower case.

    The object may stand in a fence or a sentence, and may be slightly broken. One that the judge only quotes from the
    reply that it `judged` is passed over. The result is None if there is no such object, or if two of them disagree.
    """
    text, source = unwrapped(judgement.answer), _words(judged.text + "".join(call.arguments for call in judged.calls))
    text = text if "{" in text else "{" + text.replace("*", "") + "}"  # fields may stand on bare lines
    ranked: dict[tuple[bool, bool], list[dict[str, Any]]] = defaultdict(list)
    for start, end, pairs in _objects(text, key, mend=judgement.finish == "stop"):
        before, after = _FENCE.sub("", text[:start]), _FENCE.sub("", text[end:])
        quoted = _words(text[start:end]) in source or _QUOTING.search(before[-80:])
        if not quoted or not (before + after).strip():
            alone = not (before.rpartition("\n")[2] + after.partition("\n")[0]).strip()
            ranked[len(pairs) > 1, alone] += [dict(pairs) | {key: value} for name, value in pairs if name == key]
    best = ranked[max(ranked)] if ranked else []
    return best[-1] if len({_words(str(answer[key])) for answer in best}) == 1 else None


def _objects(text: str, key: str, *, mend: bool) -> Iterator[tuple[int, int, list[tuple[str, Any]]]]:
    """Yield the start, end and fields of each outermost object that has `key`."""
    decoder, at = json.JSONDecoder(object_pairs_hook=list, strict=False), 0
    for _ in range(_MAX_OBJECTS):
        if not (found := _OBJECT_START.search(text, at)):
            return
        try:
            pairs, end = decoder.raw_decode(text, found.start())
            at = found.start() + 1  # the answer may be wrapped in another object
        except (ValueError, RecursionError):
            if not mend:  # what follows may be a quotation inside an answer that was cut off
                return
            pairs, end = _broken_object(text, found.start())
            at = end
        pairs = [(name.lower(), value) for name, value in pairs]
        if key in dict(pairs):
            at = end
            yield found.start(), end, pairs


def _broken_object(text: str, start: int) -> tuple[list[tuple[str, Any]], int]:
    """Read an object with a trailing comma, odd or unescaped quotes, or no end. Every value comes back as text."""
    depth, end = 0, len(text)
    fields: list[re.Match[str]] = []
    for token in _FIELD_OR_BRACE.finditer(text, start):
        depth += {"{": 1, "}": -1}.get(token[0][0], 0)
        if depth == 0:
            end = token.start()
            break
        if depth == 1 and token["name"]:
            fields.append(token)
    ends = [*(each.start() for each in fields[1:]), end]
    values = (text[each.end() : stop].strip(" \t\r\n,`\"'“”") for each, stop in zip(fields, ends, strict=False))
    return [(each["name"], value) for each, value in zip(fields, values, strict=True)], end + 1


def both_ends(text: str) -> str:
    """Shorten a very long text to its start and its end."""
    return text if len(text) <= _MAX_SHOWN else f"{text[: _MAX_SHOWN // 2]}\n[...]\n{text[-_MAX_SHOWN // 2 :]}"


def _words(label: str) -> str:
    return "_".join(re.findall(r"[^\W_]+", label.casefold()))
