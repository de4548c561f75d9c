"""Every place that a text writes as numbers, in whichever syntax. Which of them is the answer is decided elsewhere."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import TypeVar

from holdfire.package_data import bundled_toml

_CUES = bundled_toml(__file__, "../data/bbox_cues.toml")


def _compiled(section: str, ending: str = "") -> dict[str, re.Pattern[str]]:
    return {
        name: re.compile(f"(?:{'|'.join(patterns)}){ending}", re.IGNORECASE | re.MULTILINE)
        for name, patterns in _CUES[section].items()
    }


KEYS = _compiled("keys")
BEFORE = _compiled("before", ending=r"\Z")
AFTER = _compiled("after")
BETWEEN = _compiled("between")
ANYWHERE = _compiled("anywhere")
SYNTAX: dict[str, re.Pattern[str]] = {name: re.compile(pattern) for name, pattern in _CUES["syntax"].items()}
CONTEXT = 80
"""How many characters on either side of a mention can say what it is."""
MAX_MENTIONS = 400
"""A model that has fallen into a loop writes thousands. Only the first and the last ones are weighed."""

_LARGEST = 1e9
_OPENERS, _CLOSERS = "([{\"' \t\n", ")]}\"' \t"
_NUMBER = r"-?(?:\d++(?:\.\d++|\.(?=[,\]]))?|\.\d++)(?:e[-+]?\d++)?"
_VALUE = rf"{_NUMBER}(?:[ ]?(?:px|%))?"
_KEY = "|".join(pattern.pattern for pattern in KEYS.values())
_TOKEN = re.compile(
    rf"""(?P<locations>(?>(?:<loc_?\d++>\ ?)+))
       | <(?P<molmo>points|boxes)\ coords="(?P<coords>[\d\ .]*+)(?=[";])
       | (?=[a-z])(?<![\w-])(?P<key>(?-x:{_KEY}))
         (?:["']?\s{{0,3}}[:=≈>]|\ (?:is|of|from)\b)(?:[\s"'\[~]|about|around){{0,9}}+
         (?P<values>{_VALUE}(?:\ ?(?:,|-|–|to)\ ?{_VALUE})?)
       | (?<![a-z\d_.#])(?P<run>{_VALUE}(?>(?:["']?(?:\s*+[,;]\s*+|[ \t]++)["']?{_VALUE})+))""",
    re.IGNORECASE | re.VERBOSE,
)
Item = TypeVar("Item")


@dataclass(frozen=True)
class Mention:
    text: str
    start: int
    end: int
    numbers: tuple[float, ...] = ()
    """A point has two and a box has four. There are none if what was written is neither, or is unfinished."""
    xy: bool = False
    """Whether the model named its axes, in which case `numbers` has x first."""
    tagged: bool = False
    """Whether it is written in a syntax that is only ever an answer."""
    absent: bool = False

    @property
    def lead(self) -> str:
        return self.text[max(0, self.start - CONTEXT) : self.start]

    @property
    def tail(self) -> str:
        return self.text[self.end : self.end + CONTEXT]

    @property
    def words_before(self) -> str:
        return self.lead.rstrip(_OPENERS)

    @property
    def words_after(self) -> str:
        return self.tail.lstrip(_CLOSERS)

    @property
    def bracketed(self) -> bool:
        return self.lead.rstrip("\"' \t\n").endswith(("(", "[", "{", "<"))

    @property
    def in_location_tokens(self) -> bool:
        return self.text.startswith("<loc", self.start)

    def follows(self, cue: str) -> bool:
        return bool(BEFORE[cue].search(self.words_before))


def find_mentions(text: str) -> list[Mention]:
    """Return the places in the text, and the statements that the target is absent, in their order."""
    tokens = list(_TOKEN.finditer(text))
    if len(tokens) > MAX_MENTIONS:
        tokens = tokens[: MAX_MENTIONS // 2] + tokens[-MAX_MENTIONS // 2 :]
    places = filter(None, (_mention(text, record) for record in _runs(tokens, _continues)))
    mentions = [_checked(_joined(corners)) for corners in _runs(places, _is_next_corner)]
    for cue in ("absent", "formally_absent", "gives_up"):
        for match in list(ANYWHERE[cue].finditer(text))[-MAX_MENTIONS:]:
            mentions.append(Mention(text, match.start(), match.end(), absent=True, tagged=cue != "absent"))
    return sorted(mentions, key=lambda mention: mention.start)


def _runs(items: Iterable[Item], continues: Callable[[list[Item], Item], bool]) -> list[list[Item]]:
    """Split the items before each one that does not continue the run so far."""
    runs: list[list[Item]] = []
    for item in items:
        if runs and continues(runs[-1], item):
            runs[-1].append(item)
        else:
            runs.append([item])
    return runs


def _continues(record: list[re.Match[str]], token: re.Match[str]) -> bool:
    """Whether the token is one more named number of the same place."""
    if not (token["key"] and record[0]["key"]) or _axis(token["key"]) in [_axis(seen["key"]) for seen in record]:
        return False
    gap = SYNTAX["within_record"].match(token.string, record[-1].end())
    return gap is not None and gap.end() >= token.start()


def _axis(key: str) -> str:
    return next((axis for axis, pattern in KEYS.items() if pattern.fullmatch(key)), "")


def _numbers(written: str) -> tuple[float, ...]:
    """A dash between two digits is a range, not a sign."""
    return tuple(float(number) for number in re.findall(rf"(?<!\d){_NUMBER}", written, re.IGNORECASE))


def _mention(text: str, record: list[re.Match[str]]) -> Mention | None:
    first = record[0]
    mention = Mention(text, first.start(), record[-1].end())
    if first["locations"]:
        # Florence-2's tokens, <loc_400>, are x first. PaliGemma's, <loc0400>, follow the convention.
        return replace(mention, numbers=_numbers(first["locations"])[:4], xy="_" in first["locations"], tagged=True)
    if first["molmo"]:
        # Molmo 2 puts an index before each place, and usually the image's number before them all.
        numbers, count = _numbers(first["coords"]), 4 if first["molmo"].lower() == "boxes" else 2
        skipped = 1 + len(numbers) % (count + 1)
        return replace(mention, numbers=numbers[skipped : skipped + count], xy=True, tagged=True)
    if first["key"]:
        return _named(mention, {_axis(token["key"]): _numbers(token["values"]) for token in record})
    return _run(mention, _numbers(first["run"]))


def _run(mention: Mention, numbers: tuple[float, ...]) -> Mention:
    if mention.bracketed and not SYNTAX["closed"].match(mention.tail):
        return mention
    if len(numbers) == 5 and 0 < numbers[4] <= 1:  # a confidence
        numbers = numbers[:4]
    if len(numbers) == 4 and mention.follows("corner_and_size"):
        return replace(mention, numbers=_sized(numbers[:2], numbers[2:], centred=False), xy=True)
    if template := SYNTAX["template"].search(mention.words_before):  # as in "(x, y) = (400, 200)"
        axes = [_axis(key.strip()) for key in template[1].split(",")]
        if all(axes) and len(axes) == len(numbers):
            return _named(mention, {axis: (value,) for axis, value in zip(axes, numbers, strict=True)}) or mention
    return replace(mention, numbers=numbers)


def _named(mention: Mention, values: dict[str, tuple[float, ...]]) -> Mention | None:
    """Read numbers that have names. The result is None for a size, or for a stray word such as "top: 3"."""
    if len(values) == 1 and len(values.get("x", ())) != 2:
        return mention if mention.bracketed and values.keys() - {"width", "height"} else None
    if values.keys() == {"width", "height"}:
        return None
    in_syntax = re.search(r"(?:[{,]\s*[\"']|\w\((?:\w+=[^()]*, ?)?|<\w+ |<|<parameter[^<>]*)\Z", mention.lead)
    if mention.bracketed and not re.search(r"[)\]}>]", mention.text[mention.end : mention.end + 5 * CONTEXT]):
        return replace(mention, tagged=bool(in_syntax))
    return replace(mention, numbers=_place(mention, values), xy=True, tagged=bool(in_syntax))


def _place(mention: Mention, values: dict[str, tuple[float, ...]]) -> tuple[float, ...]:
    if len(xs := values.get("x", ())) == 2:
        ys = values.get("y")
        if ys is None:  # Qwen3-VL sometimes writes {"x": [400, 200]}
            return xs
        return (xs[0], ys[0], xs[1], ys[1]) if len(ys) == 2 else ()

    def pair(*forms: str) -> tuple[float, ...]:
        names = ((form.format("x"), form.format("y")) for form in forms)
        return next(((values[x][0], values[y][0]) for x, y in names if x in values and y in values), ())

    if mention.lead.lower().endswith("<points "):  # Molmo's x1, y1, x2, y2 are separate points
        return pair("{}1", "{}")
    for first, second in (("{}0", "{}1"), ("{}1", "{}2"), ("{}", "{}2")):
        if pair(first) and pair(second):
            return pair(first) + pair(second)
    if "width" in values and "height" in values:
        centred = bool(pair("centre_{}")) or mention.follows("centre")
        return _sized(pair("centre_{}", "{}", "{}1", "{}0"), (values["width"][0], values["height"][0]), centred)
    return pair("centre_{}") if values.keys() & {"width", "height"} else pair("{}", "centre_{}")


def _sized(anchor: tuple[float, ...], size: tuple[float, ...], centred: bool) -> tuple[float, ...]:
    if not anchor:
        return ()
    corner = [start - side / 2 if centred else start for start, side in zip(anchor, size, strict=True)]
    return (*corner, corner[0] + size[0], corner[1] + size[1])


def _is_next_corner(chain: list[Mention], mention: Mention) -> bool:
    last = chain[-1]
    gap = mention.text[last.end : mention.start]
    if len(last.numbers) != 2 or len(mention.numbers) > 2 or len(gap) > CONTEXT or chain[0].follows("many_points"):
        return False
    if mention.follows("corner"):
        return bool(ANYWHERE["corner"].search(last.lead))
    if last.xy and "}" in gap and not chain[0].follows("corners"):
        return False  # a list of {"x", "y"} objects
    cue = "named_corners" if chain[0].follows("corners") or AFTER["corner"].match(last.words_after) else "corners"
    return bool(BETWEEN[cue].fullmatch(gap.lstrip("\"' \n")))


def _joined(chain: list[Mention]) -> Mention:
    """Two pairs that are a box's opposite corners become that box, and so do four that are all its corners."""
    if len(chain) == 1:
        return chain[0]
    whole = replace(chain[0], end=chain[-1].end, numbers=())
    if not all(len(corner.numbers) == 2 for corner in chain):
        return whole
    if len(chain) == 2:
        return replace(whole, numbers=chain[0].numbers + chain[1].numbers)
    if len(chain) == 4:
        firsts, seconds = zip(*(corner.numbers for corner in chain), strict=True)
        return replace(whole, numbers=(min(firsts), min(seconds), max(firsts), max(seconds)))
    return whole


def _checked(mention: Mention) -> Mention:
    """Return the mention, without its numbers if they are not a whole point or box."""
    count = len(mention.numbers)
    half_a_box = count == 2 and (
        mention.follows("corner")
        or bool(AFTER["corner"].match(mention.words_after))
        or (mention.follows("whole_box") and not mention.xy)
        or (mention.in_location_tokens and not mention.xy and not mention.follows("a_click"))
        or bool(re.match(r"[)\]],? ?[(\[][\d\s.,]*\Z", mention.tail))
    )
    if count in (2, 4) and not half_a_box and all(abs(number) < _LARGEST for number in mention.numbers):
        return mention
    return replace(mention, numbers=())
