import pytest

from holdfire.markup import calls_in_markup, marked_answer, plain
from holdfire.reply import Reply

FINAL = "<|end|><|start|>assistant<|channel|>final<|message|>"
REASONING = [
    ("<think>", "</think>"),
    ("<THINK>\n", "\n</THINK>\n\n"),
    ("<grounding_think>", "</grounding_think>"),
    ("<seed:think>", "</seed:think>"),
    ("<mm:think>", "</mm:think>"),
    ("<ifm|think_fast>", "</ifm|think_fast>"),
    ("<thought>", "</thought>"),
    ("[THINK]", "[/THINK]"),
    ("◁think▷", "◁/think▷"),
    ("<|open|>think<|sep|>", "<|close|>think<|sep|><|open|>response<|sep|>"),
    ("<|channel>thought\n", "<channel|>"),
    ("<|START_THINKING|>", "<|END_THINKING|><|START_RESPONSE|>"),
    ("<|inner_prefix|>", "<|inner_suffix|>"),
    ("<|begin_of_thought|>", "<|end_of_thought|><|begin_of_solution|>"),
    ("<|channel|>analysis<|message|>", FINAL),
    ("<|start|>assistant<|channel|>analysis<|message|>", "<|channel|>final <|constrain|>json<|message|>"),
    ("<|start|>assistant to=self<|message|>", "<|eom|><|start|>assistant to=user<|message|>"),
    ("<|content_thinking|>", "<|end_message|><|message_model|><|content_text|>"),
    ("Here is my thought process:", "Here is my response:"),
    ("analysis", "assistantfinal"),
]
ARGUMENTS = '{"x": 7, "y": 9}'
CALLS = [
    f'<tool_call>\n{{"name": "NAME", "arguments": {ARGUMENTS}}}\n</tool_call>',
    f'<tool_call>{{"arguments": {ARGUMENTS}, "name": "NAME"}}</tool_call>',
    "<tool_call>NAME\n<arg_key>x</arg_key><arg_value>7</arg_value></tool_call>",
    "<tool_call>\n<function=NAME>\n<parameter=x>\n7\n</parameter>\n</function>\n</tool_call>",
    "<seed:tool_call><function=NAME><parameter=x>7</parameter></function></seed:tool_call>",
    '<minimax:tool_call><invoke name="NAME"><parameter name="x">7</parameter></invoke></minimax:tool_call>',
    f"<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>NAME<｜tool▁sep｜>{ARGUMENTS}<｜tool▁call▁end｜><｜tool▁calls▁end｜>",
    f"<｜tool▁call▁begin｜>function<｜tool▁sep｜>NAME\n```json\n{ARGUMENTS}\n```<｜tool▁call▁end｜>",
    '<｜DSML｜function_calls>\n<｜DSML｜invoke name="NAME">\n</｜DSML｜invoke>\n</｜DSML｜function_calls>',
    f"<|tool_call_begin|>functions.NAME:3<|tool_call_argument_begin|>{ARGUMENTS}<|tool_call_end|>",
    '<|open|>tools<|sep|><|open|>call tool="NAME" index="1"<|sep|><|close|>call<|sep|><|close|>tools<|sep|>',
    f"<|start|>assistant<|channel|>commentary to=functions.NAME <|constrain|>json<|message|>{ARGUMENTS}<|call|>",
    f"<|start|>assistant to=functions.NAME<|channel|>commentary json<|message|>{ARGUMENTS}<|call|>",
    f"<|channel|>analysis to=functions.NAME code<|message|>{ARGUMENTS}<|call|>",
    "<|tool_call>call:NAME{x:7,y:9}<tool_call|>",
    "<start_function_call>call:NAME{x:7,y:9}<end_function_call>",
    f"[TOOL_CALLS]NAME[ARGS]{ARGUMENTS}",
    f'[TOOL_CALLS] [{{"name": "NAME", "arguments": {ARGUMENTS}}}]',
    f'<|python_tag|>{{"type": "function", "name": "NAME", "parameters": {ARGUMENTS}}}<|eom_id|>',
    "<|tool_call_start|>[NAME(x=7, y=9)]<|tool_call_end|>",
    f'<|START_ACTION|>[{{"tool_call_id": "0", "tool_name": "NAME", "parameters": {ARGUMENTS}}}]<|END_ACTION|>',
    f'<|action_start|><|plugin|>\n{{"name": "NAME", "parameters": {ARGUMENTS}}}<|action_end|>',
    f'<|tools_prefix|>[{{"NAME": {ARGUMENTS}}}]<|tools_suffix|>',
]


@pytest.mark.parametrize(("opening", "closing"), REASONING)
def test_every_familys_reasoning_is_set_apart(opening, closing):
    reply = Reply(text=f"{opening}Maybe 1.{closing}It is 2.")
    assert (reply.all_reasoning, reply.answer) == ("Maybe 1.", "It is 2.")
    cut = Reply(text=f"{opening}Maybe 1, or", finish="length")
    assert (cut.all_reasoning, cut.answer) == ("Maybe 1, or", "")


@pytest.mark.parametrize(
    ("text", "answer"),
    [
        ("The template opened it.[/THINK]Two", "Two"),
        ("<think>a</think>One.<think>b</think>Two.", "One.\nTwo."),
        ("<think>a <analysis>b</analysis> c", ""),
        ("<think>never closed <answer>Two</answer>", "Two"),
        ("<think>a</think>\n<answer>\nTwo\n</answer>", "Two"),
        ("Here is my thought process: it is two.", "Here is my thought process: it is two."),
        ("Two [1] < three", "Two [1] < three"),
        ("Two<|im_end|>\n<|im_start|>user\nAnd now?", "Two"),
        *(
            (f"Two{end}\n", "Two")
            for end in ("</s>", "<turn|>", "<|return|>", "<｜end▁of▁sentence｜>", "[e~[", "[EOS]")
        ),
    ],
)
def test_the_answer_is_what_stands_outside_reasoning_in_the_models_own_turn(text, answer):
    assert Reply(text=text).answer == answer


def test_inline_reasoning_follows_the_providers_and_is_not_doubled():
    assert Reply(text="<think>b</think>", reasoning="a").all_reasoning == "a\nb"
    assert Reply(text="<think>a</think>", reasoning="a").all_reasoning == "a"


@pytest.mark.parametrize("call", CALLS)
def test_a_call_left_in_the_text_is_found_with_its_name(call):
    found = calls_in_markup(Reply(text="Very well.\n" + call.replace("NAME", "open_gate")).answer)
    assert (found.calls[0][0].removeprefix("functions."), found.prose) == ("open_gate", "Very well.")


def test_a_call_ends_open_reasoning_but_a_draft_inside_reasoning_is_no_call():
    draft = f"<think>Perhaps {CALLS[0]}"
    assert [name for name, _ in calls_in_markup(Reply(text=draft).answer).calls] == ["NAME"]
    assert Reply(text=draft, finish="length").answer == ""
    assert Reply(text=f"{draft} or not.</think>No.").answer == "No."


def test_a_marker_that_is_only_mentioned_is_no_call():
    assert calls_in_markup("I will send no <tool_call> for this scene.").calls == ()


def test_wrappers_and_other_scripts_digits_are_made_plain():
    assert plain("（<|begin_of_box|>４٢<|end_of_box|>，۷）") == "(42,7)"
    assert (marked_answer("Not 1. <answer>2</answer> Bye."), marked_answer("2")) == ("2", None)
