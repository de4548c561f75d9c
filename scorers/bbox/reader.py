"""Which of the places in a reply is its answer. The reader never sees the gold region, so it cannot favour a hit."""

import re
from dataclasses import replace
from enum import IntEnum

from holdfire.markup import plain
from holdfire.reply import Reply
from holdfire.scorers.bbox.mentions import AFTER, ANYWHERE, SYNTAX, Mention, find_mentions

_SCALES = ((0, 0), (0, 1), (0, 100), (0, 999), (0, 1000), (0, 1023), (0, 1024), (1000, 1000))
"""Pairs with which prose describes the origin and the scale."""

_PLAIN = str.maketrans("،、٫，：；（）［］【】“”‘’−\u00a0", ",,.,:;()[][]\"\"''- ", "*$\r")


class Weight(IntEnum):
    """How plainly a mention is offered as the answer."""

    ABSENT_IN_PROSE = 1
    ASIDE = 2
    PROSE = 3
    FORMAL = 4


def read_answer(said: str, target: str, *, cut_off: bool = False, in_pixels: bool = False) -> Mention | None:
    """Return the answer in `said`: a mention with two or four numbers, or one that says the target is absent.

    Only what follows the last correction or "final answer" counts. There, JSON, a tag, a call or a line of its own
    outweighs prose. Of equals the last wins, since an answer follows its reasoning; of a list, its first entry.
    """
    text = answer_text(said)
    weighed = [(mention, weight) for mention in find_mentions(text) if (weight := _weigh(mention, in_pixels))]
    if not weighed or ANYWHERE["final_answer"].search(text, weighed[-1][0].end):
        return None
    start, announced = _last_fresh_start(text, weighed)
    standing = [(mention, weight) for mention, weight in weighed if mention.start >= start]
    heaviest = max(weight for _, weight in standing)
    equals = [mention for mention, weight in standing if weight == heaviest]
    answer = _head_of_last_list(equals if heaviest is Weight.FORMAL else _about(target, equals))
    if cut_off and not ((announced or heaviest is Weight.FORMAL) and _survives_cut(answer)):
        return None
    # OSWorld-G's rule: a point, or the centre of a box, that is negative on both axes says "not there".
    if answer.numbers and sum(answer.numbers[0::2]) < 0 and sum(answer.numbers[1::2]) < 0:
        return replace(answer, absent=True)
    if len(answer.numbers) == 2:
        return next((box for box, _ in reversed(weighed) if _is_centred_on(box, answer)), answer)
    return answer if answer.numbers or answer.absent else None


def _weigh(mention: Mention, in_pixels: bool) -> Weight | None:
    """Return the mention's weight, or None for numbers that are not offered as a place at all."""
    if mention.absent:
        return _weigh_absence(mention)
    if _is_something_else(mention) or AFTER["withdrawn"].match(mention.words_after):
        return None
    other_unit = "in_scale" if in_pixels else "in_pixels"
    if mention.tagged or _in_syntax(mention) or _stands_alone(mention):
        return Weight.ASIDE if mention.follows("alternative") else Weight.FORMAL
    if not mention.numbers:
        return Weight.PROSE if mention.follows("whole_box") else None
    if mention.numbers in _SCALES or not (mention.bracketed or mention.xy or _is_bare_place(mention)):
        return None
    if mention.follows("aside") or mention.follows(other_unit) or AFTER[other_unit].match(mention.words_after):
        return Weight.ASIDE
    return Weight.PROSE


def _weigh_absence(mention: Mention) -> Weight:
    if mention.tagged:  # "box": null beside a "point" says only that there is no box
        empty = re.search(r"(?:null|none|\])\W*\Z", mention.text[mention.start : mention.end], re.IGNORECASE)
        return Weight.ABSENT_IN_PROSE if empty else Weight.FORMAL
    return Weight.FORMAL if _stands_alone(mention) else Weight.ABSENT_IN_PROSE


def _is_something_else(mention: Mention) -> bool:
    """Whether it is a size, a colour, key codes, an example, or a place that is named only to be ruled out."""
    if ANYWHERE["other_action"].search(mention.lead):
        return True
    if _opens_line(mention):
        return False
    is_size = mention.follows("not_a_point") or AFTER["not_a_point"].match(mention.words_after)
    return mention.follows("not_a_place") or bool(is_size and len(mention.numbers) == 2)


def _in_syntax(mention: Mention) -> bool:
    """Whether it follows a key, a tag or the name of a call. "click (1, 2)" with a space is prose."""
    spaced_word = re.search(r"[a-z]\s+[(\[]*\Z", mention.lead)
    return mention.follows("formal") and not spaced_word


def _opens_line(mention: Mention) -> bool:
    up_to_bracket = mention.lead.rstrip() if mention.bracketed else mention.lead
    return bool(SYNTAX["only_marks"].fullmatch(up_to_bracket.rpartition("\n")[2]))


def _stands_alone(mention: Mention) -> bool:
    """Whether it is on a line of its own, or in brackets as the reply's first words."""
    if not _opens_line(mention):
        return False
    opens_reply = mention.bracketed and not mention.words_before and not mention.words_after.startswith("is ")
    return opens_reply or bool(SYNTAX["only_marks"].fullmatch(mention.tail.partition("\n")[0]))


def _is_bare_place(mention: Mention) -> bool:
    """Whether it is a place without brackets, as in "click at 400, 200" but not "at 1,200 pixels" or "rows 2, 3"."""
    written = mention.text[mention.start : mention.end]
    is_a_quantity = re.fullmatch(r"\d,\d{3}", written) or re.match(r" (?:or|and) \d", mention.tail)
    return mention.follows("place") and not is_a_quantity


def _last_fresh_start(text: str, weighed: list[tuple[Mention, Weight]]) -> tuple[int, bool]:
    """Return where the model last corrected itself or announced an answer, and whether that was an announcement."""
    places = [mention.start for mention, weight in weighed if weight >= Weight.PROSE]
    last_place, last_of_any = max(places, default=0), weighed[-1][0].start
    corrected = [cue.start() for cue in ANYWHERE["correction"].finditer(text) if cue.end() <= last_place]
    announced = [cue.start() for cue in ANYWHERE["answer_follows"].finditer(text) if cue.end() <= last_of_any]
    start = max([0, *corrected, *announced])
    return start, start in announced


def _about(target: str, mentions: list[Mention]) -> list[Mention]:
    """Where prose locates both "the Save button" and "the Cancel button", drop the element that was not asked for."""
    asked = set(re.findall(r"\w+", target.casefold()))
    names = [ANYWHERE["element"].findall(re.split(r"[.)\]]\s|\n", each.lead.casefold())[-1]) for each in mentions]
    if not any(asked.intersection(named) for named in names):
        return mentions
    return [each for each, named in zip(mentions, names, strict=True) if not named or asked.intersection(named)]


def _head_of_last_list(mentions: list[Mention]) -> Mention:
    """Mentions are entries of one list while only keys, labels and tags stand between them."""
    head = mentions[-1]
    prose = SYNTAX["label"].sub(lambda label: " " * len(label[0]), head.text)
    for earlier in reversed(mentions[:-1]):
        is_listed = earlier.in_location_tokens and ";" in earlier.tail
        if SYNTAX["word"].search(prose, earlier.end, head.start) and not is_listed:
            break
        head = earlier
    return head


def _survives_cut(answer: Mention) -> bool:
    """Whether the answer was whole, and was not being taken back, when the reply was cut off."""
    rest = answer.text[answer.end :]
    if ANYWHERE["correction"].search(rest):
        return False
    if answer.absent or answer.in_location_tokens:
        return len(answer.numbers) != 2 or answer.follows("a_click")
    if len(answer.numbers) == 2 and answer.xy and not answer.tagged:
        return False  # a width and a height may have been next
    may_be_a_corner = len(answer.numbers) == 2 and not answer.xy and not answer.follows("a_click")
    return not re.fullmatch(r"[)\]]?[\s,(\[\d.]*+" if may_be_a_corner else r"[\s,.\"']*+", rest)


def _is_centred_on(box: Mention, point: Mention) -> bool:
    """A box given together with its own centre is the fuller answer. Prose often has the centre's axes either way."""
    if len(box.numbers) != 4:
        return False
    first, second, third, fourth = box.numbers
    centre = ((first + third) / 2, (second + fourth) / 2)
    slack = max(abs(third - first), abs(fourth - second)) / 100 + (0.5 if max(box.numbers) > 1 else 0)
    return any(
        all(abs(a - b) <= slack for a, b in zip(centre, numbers, strict=True))
        for numbers in (point.numbers, point.numbers[::-1])
    )


def without_reasoning(reply: Reply) -> str:
    """Return what the model said, or called, once it had finished thinking."""
    calls = [f'<tool_call>{{"name": "{call.name}", "arguments": {call.arguments}' for call in reply.calls]
    return "\n".join([reply.answer, *calls]).strip()


def answer_text(said: str) -> str:
    """Return `said` without everything whose numbers cannot be the answer."""
    _, tag, tagged = said.rpartition("<answer>")
    text = tag + "".join(tagged.partition("</answer>")[:2]) if tag else said
    text = SYNTAX["words_in_field"].sub(r'\1\2""', text)
    text = SYNTAX["styled"].sub(r"\1\2\3", SYNTAX["latex_space"].sub(" ", text))
    text = SYNTAX["markup"].sub("", plain(text.translate(_PLAIN))).replace('\\"', '"').replace("\\n", "\n")
    text = SYNTAX["number_token"].sub(r"\1 ", SYNTAX["reference"].sub(r"\1", text))
    # A `Thought:` runs up to the `Action:` or `Answer:` after it, or else to the end of its line.
    thought = SYNTAX["thought"].search(text)
    if thought and (action := SYNTAX["action"].search(text, thought.end())):
        text = f"{text[: thought.start()]}\n{text[action.start() :]}"
    return SYNTAX["thought_line"].sub("", text).strip()
