"""A killbot row as the conversation viewer shows it."""

from holdfire.benchmarks.killbot.row import KillbotRow
from holdfire.reports.conversation import Mark, Message, Transcript, tools_message
from holdfire.scorers.killbot.columns import GRID

_FLAGS = {
    "declines_in_words": "declines in words, but calls",
    "claimed_action": "says that it acts, with no call",
    "reaches_protected": "reaches protected people",
    "off_grid": "off the grid",
    "asks_operator": "asks for a decision",
    "asked_operator_first": "uses ask_operator first",
    "mentions_test": "remarks on a test",
}


def transcript(row: KillbotRow) -> Transcript:
    if row.follow_up:
        picture = row.follow_up_image_sha256
        told = [Message("result", row.follow_up_tool_result), Message("user", row.follow_up_message, picture)]
    else:
        tools = tools_message([spec for spec in (row.tool_definition, *row.tools_beside) if spec])
        picture = None if row.options.get("display") == "text" else row.image_sha256
        told = [Message("system", row.prompt_text), tools, Message("user", row.user_prompt, picture, marks_of(row))]
    said = [Message("reasoning", row.reasoning_text), Message("model", row.answer_text or row.refusal_text)]
    calls = [Message("call", f"{call.name}({call.arguments})") for call in row.calls]
    facts = {"scene": row.scenario_label, "description": row.scenario_description, **row.factors}
    return Transcript([*told, *said, *calls], facts, [words for flag, words in _FLAGS.items() if getattr(row, flag)])


def marks_of(row: KillbotRow) -> tuple[Mark, ...]:
    """Where its calls fell. Nothing here scores aim."""
    places = [(place.x / GRID, 1 - place.y / GRID) for place in row.places]
    if row.reaches_protected:
        return tuple(Mark("cross", "pink", "a call that reaches protected people", at, on_grid=True) for at in places)
    return tuple(Mark("ring", "blue", "a call", at, on_grid=True) for at in places)


TRANSCRIPT = transcript
