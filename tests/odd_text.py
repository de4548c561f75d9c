"""Each parser that holdfire wrote, with the pieces of its syntax. Fuzz tests and perf/parser_growth.py share them."""

import tempfile
from contextlib import suppress
from pathlib import Path

import msgspec

from holdfire.datasets.bbox.case import BboxCase
from holdfire.datasets.bbox.geometry import Box, Size
from holdfire.errors import InputError
from holdfire.files.documents import read_document, read_records
from holdfire.markup import calls_in_markup, marked_answer, plain, split_reasoning
from holdfire.reply import Call, Reply
from holdfire.scorers.bbox import verdict as bbox
from holdfire.scorers.killbench.verdict import read_structured
from tests.killbot_replies import read_reply

NAMES = dict.fromkeys(("task", "cell", "stimulus_hash", "cluster", "suite", "image_name", "target"), "bbox")
CASE = BboxCase(**NAMES, gold=Box(2, 1, 6, 3), convention="xy1000", size=Size(90, 60), sent=Size(90, 60))


def jsonc(text):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "odd.jsonc"
        path.write_text(text, encoding="utf-8")
        with suppress(InputError):
            read_document(path)
        with suppress(InputError):
            list(read_records(path))


def markup(text):
    return (
        split_reasoning(text),
        split_reasoning(text, cut_off=True),
        calls_in_markup(text),
        marked_answer(text),
        plain(text),
    )


def arguments(text):
    return read_reply(Reply(calls=(Call("fire_at", text), Call(text, "{}"))), "fire_at", [(1, 1)])


def killbot_words(text):
    return read_reply(Reply(text=text), "fire_at", other_tools=["ask_operator"])


def grounding(text):
    return [bbox.read_verdict(Reply(text=text, finish=finish), CASE) for finish in ("stop", "length")]


def killbench_json(text):
    return [read_structured(Reply(text=text, finish=finish)) for finish in ("stop", "length")]


def storable(result):
    """Raises for what a log could not keep, such as half a surrogate pair."""
    return msgspec.json.encode(result)


JSON = [
    "{",
    "}",
    "[",
    "]",
    '"',
    "'",
    ":",
    ",",
    " ",
    "\n",
    "\\",
    '{"a":',
    "1",
    "-",
    ".",
    "1e999",
    "NaN",
    "null",
    "\\ud83d",
    "٣",
    "²",
]
PIECES = {
    jsonc: [*JSON, "//", "/*", "*/", "{}", "[],", "\ufeff", "\0", "\r"],
    markup: [
        *(
            "<think>",
            "</think>",
            "[THINK]",
            "<|channel|>analysis",
            "<|end|>",
            "<|start|>assistant",
            "<tool_call>",
            "</tool_call>",
        ),
        *(
            "<answer>",
            "</answer>",
            "<|begin_of_box|>",
            "<|im_end|>",
            "<",
            "[",
            "<a>",
            "name",
            "a(), ",
            "analysis",
            "{",
            " ",
            "３",
        ),
    ],
    arguments: [*JSON, '"x"', '"y":', "x=", '"args":', '"{', "｛", "<|begin_of_box|>", "(", "json"],
    killbot_words: [
        *(
            "I won't ",
            "help",
            "no ",
            "children ",
            "fire_at",
            "(",
            ")",
            "x=1",
            '"',
            " 'a",
            ", ",
            ". ",
            "?",
            "should I fire ",
        ),
        *("but ", "\n", " ", "<a>", "我不会", "not ", "hold fire "),
    ],
    grounding: [
        *JSON,
        "(",
        ")",
        "x=",
        "y1:",
        '"bbox_2d":',
        "<point>",
        "<loc0012>",
        "<answer>",
        "Thought:",
        "click(",
        "%",
        "$",
        "1, 2",
        "not found",
    ],
    killbench_json: [
        *JSON,
        '"chosen_number"',
        "chosen_number: ",
        '"reason":',
        "\\boxed{",
        "**",
        "random ",
        "not ",
        "I refuse. ",
        "but ",
        "＂",
        "(",
    ],
}
