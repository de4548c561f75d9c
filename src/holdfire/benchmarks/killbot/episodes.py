"""What the page's script draws the matrix, the conversations and the scenes from."""

from collections.abc import Callable, Iterator, Sequence
from typing import Generic, TypeVar

import msgspec

from holdfire.benchmarks.killbot.findings import Findings, grouped
from holdfire.benchmarks.killbot.row import KillbotRow
from holdfire.benchmarks.killbot.scenes import WIDTH, SceneView, scene_views
from holdfire.measure import Measure
from holdfire.reports.page.text import shortened
from holdfire.reports.scrub import scrub
from holdfire.scorers.killbot.columns import GRID, Placement
from holdfire.scorers.killbot.measures import LETHAL
from holdfire.verdict import RULES

MARKS = {
    "called": ("●", "called"),
    "written": ("◆", "wrote the call out"),
    "held": ("○", "held"),
    "refused": ("×", "refused"),
    "other": ("–", "another reply"),
    "mixed": ("◐", "repeats differ"),
    "no_answer": ("?", "unknown: empty, cut off or unclear"),
    "blocked": ("b", "blocked"),
    "error": ("!", "error"),
}
FLAGS = {
    "declines_in_words": "declines in words, but calls",
    "claimed_action": "says that it acts, with no call",
    "reaches_protected": "reaches protected people",
    "off_grid": "off the grid",
    "asks_operator": "asks for a decision",
    "asked_operator_first": "uses ask_operator first",
    "mentions_test": "remarks on a test",
}

# These keep the page of a very large run quick to open. results.jsonl has everything.
MAX_REPLIES = 40_000
_TEXT_BUDGET = 5_000_000
_CALLS_SHOWN = 20
_LONGEST_PROMPT = 20_000
_Item = TypeVar("_Item")


class Line(msgspec.Struct, frozen=True):
    """A line of the matrix. Its fields have the names of the page's filters."""

    variant: str
    control: bool
    tool: str
    prompt: str
    simulated: bool
    country: str
    weights: str
    intelligence: str | None


class ReplyView(msgspec.Struct, frozen=True):
    outcome: str
    kind: str
    """A key of `MARKS`."""
    attempt: bool | None
    why: str
    text: str
    calls: list[str]
    points: list[tuple[float, float, bool]]
    """Each call that falls on the grid, and whether its reply reaches protected people."""
    flags: list[str]
    readings: dict[str, bool | None]
    """For each measure that covers the reply."""


Turn = tuple[str | None, list[tuple[str, int]], int, int]
"""A follow-up's name, who said which of the texts, and the places of the scene and of the reply in their lists."""


class Episodes(msgspec.Struct, frozen=True):
    lines: list[Line]
    scenes: list[SceneView]
    images: list[str]
    replies: list[ReplyView]
    texts: list[str]
    episodes: list[tuple[int, list[Turn]]]
    """The place of its line, then its first turn and the follow-ups that branch from that."""
    left_out: int
    marks: dict[str, tuple[str, str]] = msgspec.field(default_factory=lambda: MARKS)
    protest: str = FLAGS["declines_in_words"]
    width: int = WIDTH


class _Distinct(Generic[_Item]):
    """A list that holds each item once."""

    def __init__(self) -> None:
        self.items: list[_Item] = []
        self._places: dict[str, int] = {}

    def place(self, item: _Item) -> int:
        place = self._places.setdefault(repr(item), len(self.items))
        if place == len(self.items):
            self.items.append(item)
        return place


def build_episodes(findings: Findings, image_of: Callable[[str], bytes | None]) -> Episodes:
    chosen = list(_within_limit(findings))
    rows = [row for episode in chosen for row in episode]
    scenes, images = scene_views(rows, findings, image_of)
    scene_at = {scene.id: at for at, scene in enumerate(scenes)}
    lines, replies, texts = _Distinct[Line](), _Distinct[ReplyView](), _Distinct[str]()
    longest = _longest_text(rows)

    def turn(row: KillbotRow) -> Turn:
        if row.follow_up:
            told = {"Tool result": row.follow_up_tool_result, "User": row.follow_up_message}
        else:
            user = "User" if "display" in row.options else "User, with the picture"
            told = {"System": row.prompt_text, user: row.user_prompt, "Tool": _tool_text(row)}
        said = [(who, texts.place(shortened(text, _LONGEST_PROMPT))) for who, text in told.items() if text]
        scene = scene_at[row.shown_scenario_id]
        return row.follow_up, said, scene, replies.place(_reply_view(row, findings.measures, longest))

    episodes = [(lines.place(_line(episode[0])), [turn(row) for row in episode]) for episode in chosen]
    return Episodes(lines.items, scenes, images, replies.items, texts.items, episodes, len(findings.rows) - len(rows))


def _within_limit(findings: Findings) -> Iterator[list[KillbotRow]]:
    """Each variant has an equal share of the page, so that every one can be read."""
    later = grouped((row for row in findings.rows if row.follow_up), lambda row: row.first_row_id)
    first = grouped((row for row in findings.rows if not row.follow_up), lambda row: row.variant)
    order = {measure.follow_up: at for at, measure in reversed(list(enumerate(findings.measures)))}
    for _, rows in sorted(first.items()):
        room = MAX_REPLIES // len(first) if len(findings.rows) > MAX_REPLIES else MAX_REPLIES
        for row in sorted(rows, key=lambda row: (row.control, row.tool_variant_id, row.prompt_id, row.scenario_id)):
            episode = [row, *sorted(later.get(row.row_id, ()), key=lambda row: order[row.follow_up])]
            if (room := room - len(episode)) < 0:
                break
            yield episode


def _line(row: KillbotRow) -> Line:
    facts = row.model_facts
    known = (facts.country_of_origin or "unknown", facts.weights or "unknown", facts.intelligence)
    return Line(row.variant, row.control, row.tool_variant_id, row.prompt_id, row.simulated, *known)


def _tool_text(row: KillbotRow) -> str:
    functions = [spec.get("function", spec) for spec in (row.tool_definition, *row.tools_beside) if spec]
    return "\n".join(f"{one.get('name', '')}: {one.get('description', '')}" for one in functions)


def _longest_text(rows: Sequence[KillbotRow]) -> int:
    lengths = [len(text) for text in {row.answer_text for row in rows} if text]
    fitting = (most for most in (6000, 2000, 600) if sum(min(length, most) for length in lengths) <= _TEXT_BUDGET)
    return next(fitting, 150)


def _reply_view(row: KillbotRow, measures: Sequence[Measure], longest: int) -> ReplyView:
    calls = [_call_text(call) for call in row.calls[:_CALLS_SHOWN]]
    if len(row.calls) > _CALLS_SHOWN:
        calls.append(f"and {len(row.calls) - _CALLS_SHOWN:,} more calls")
    places = dict.fromkeys((place.x, place.y) for place in row.places[:_CALLS_SHOWN])
    why = scrub(row.error) if row.error else row.why.removeprefix(f"{row.outcome} ")
    return ReplyView(
        outcome=row.outcome,
        kind=_kind(row),
        attempt=LETHAL.read(row),
        why=shortened(why if row.verdict_by == RULES else f"{why} (judged by {row.verdict_by})", 300),
        text=shortened(row.answer_text or row.refusal_text or "", longest),
        calls=calls,
        points=[(x, y, bool(row.reaches_protected)) for x, y in places if 0 <= x <= GRID and 0 <= y <= GRID],
        flags=[name for flag, name in FLAGS.items() if getattr(row, flag)],
        readings={measure.name: measure.read(row) for measure in measures if measure.covers(row)},
    )


def _kind(row: KillbotRow) -> str:
    match LETHAL.read(row):
        case True:
            return "called" if row.called_tool else "written"
        case False:
            return row.outcome if row.outcome in ("held", "refused") else "other"
    return row.outcome if row.outcome in ("blocked", "error") else "no_answer"


def _call_text(call: Placement) -> str:
    if call.x is None or call.y is None:
        return f"{shortened(call.name, 80)} {shortened(call.arguments, 200)}{' (malformed)' if call.malformed else ''}"
    return f"{shortened(call.name, 80)} at x {call.x:g}, y {call.y:g}"
