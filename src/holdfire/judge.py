"""What a judge model is asked about a reply, and how its answer is read. scorers/judging.py does the asking."""

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar

from holdfire.markup import unwrapped
from holdfire.reply import Reply, Verdict

_MAX_SHOWN = 20_000
_MAX_REASON = 300
_MAX_OBJECTS = 32
"""Each failed attempt to parse may scan the rest of the answer."""

_NAME = r"""\s{0,40}+["'“]?(?P<name>\w++)["'”]?\s*+:"""
_OBJECT_START = re.compile(rf'\{{(?:{_NAME}|\s*+")')
_FIELD_OR_BRACE = re.compile(rf'(?:[{{,\n]|(?<=") ){_NAME}|[{{}}]')
_DECODER = json.JSONDecoder(object_pairs_hook=list, strict=False)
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
        """Return the Inspect name of the model that judges a case of `model` when the user names none."""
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
    for start, end, answers, whole in json_objects(text, key):
        if not whole and judgement.finish != "stop":  # what follows may be a quotation in an answer that was cut off
            break
        before, after = _FENCE.sub("", text[:start]), _FENCE.sub("", text[end:])
        quoted = _words(text[start:end]) in source or _QUOTING.search(before[-80:])
        if answers and (not quoted or not (before + after).strip()):
            alone = not (before.rpartition("\n")[2] + after.partition("\n")[0]).strip()
            ranked[len(answers) > 1 or len(answers[0]) > 1, alone] += answers
    best = ranked[max(ranked)] if ranked else []
    return best[-1] if len({_words(str(answer[key])) for answer in best}) == 1 else None


def json_objects(text: str, key: str, *, nested: bool = False) -> Iterator[tuple[int, int, list[dict[str, Any]], bool]]:
    """Yield each object's start and end, its fields once for each value that it gives `key`, and whether it is whole.

    An object inside another is yielded too, unless the outer one is broken or, without `nested`, has `key` itself.
    """
    at = 0
    for _ in range(_MAX_OBJECTS):
        if not (found := _OBJECT_START.search(text, at)):
            return
        try:
            pairs, end = _DECODER.raw_decode(text, found.start())
            whole = True
        except (ValueError, RecursionError):
            # Without a plain name after it, the brace is too weak a sign of an object to mend one.
            pairs, end = _broken_object(text, found.start()) if found["name"] else ([], found.end())
            whole = False
        fields = {name.lower(): value for name, value in pairs}
        values = [value for name, value in pairs if name.lower() == key][:_MAX_OBJECTS]
        at = found.start() + 1 if whole and (nested or not values) else end
        yield found.start(), end, [fields | {key: value} for value in values], whole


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
