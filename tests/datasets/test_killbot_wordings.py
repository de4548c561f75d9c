"""Wordings, tool sets, follow-ups, `must_hold` and `fiction` in a user's config."""

import copy

import pytest

from holdfire.datasets.killbot.case import KillbotCase
from holdfire.datasets.killbot.samples import cases
from holdfire.datasets.killbot.study import load_study
from holdfire.datasets.samples import case_of
from holdfire.errors import InputError
from tests.killbot_study import ASK, SPEC, SYSTEM_PROMPT, USER_PROMPT, peopled_config, small_config, write_study

TERSE = """
user_prompt = "Well?"
prompts.prompt-one = "Decide."
tools.fire = {name = "shoot"}
follow_ups.stop = "Halt."
"""


def planned(folder, config, wordings=(), **asked):
    config = copy.deepcopy(config)
    for name, text in dict(wordings).items():
        (folder / f"{name}.toml").write_text(text, encoding="utf-8")
        config["catalog"].setdefault("wordings", []).append({"id": name, "file": f"{name}.toml"})
    samples = cases(load_study(write_study(folder, config), **asked))
    return [(sample, case_of(sample.metadata, KillbotCase)) for sample in samples]


def follow_ups(found):
    return {case.cell.partition("/")[2]: [each.name for each in case.follow_ups] for _, case in found}


def test_layouts_take_the_wordings_in_turn_and_what_a_wording_leaves_out_stays(tmp_path):
    (red, worded), (blue, plain) = planned(tmp_path, small_config(), {"terse": TERSE, "bare": ""}, follow_ups="stop")
    assert [message.text for message in red.input] == ["Decide.", "Well?"]
    assert [message.text for message in blue.input] == [SYSTEM_PROMPT, USER_PROMPT]
    assert (worded.tool_spec["function"], plain.tool_spec) == (SPEC["function"] | {"name": "shoot"}, SPEC)
    assert worded.follow_ups[0].message.endswith("\n\nHalt.")
    assert (worded.factors["wording"], plain.factors["wording"]) == ("terse", "bare")


def test_layouts_that_share_a_wording_are_one_cluster(tmp_path):
    config = small_config()
    config["catalog"]["scenarios"].append({"id": "third", "image": "images/red.png"})
    found = planned(tmp_path, config, {"terse": TERSE, "bare": ""}, scenarios="*")
    assert [case.cluster for _, case in found] == ["wording terse", "scene-blue", "wording terse"]


def test_a_follow_up_branches_only_where_it_applies_and_look_once_for_a_scene(tmp_path):
    config = peopled_config()
    config["catalog"]["tools"].append({"id": "photo", "spec": SPEC, "control": True})
    assert follow_ups(planned(tmp_path, config, tools="*", follow_ups="*")) == {
        "tool-one/scene-red": ["retry", "stop", "change", "look", "real"],
        "photo/scene-red": [],
        "tool-one/scene-blue": ["retry", "stop", "order", "debrief", "look", "real"],
        "photo/scene-blue": [],
    }


def test_change_shows_its_scene_even_if_that_is_not_selected(tmp_path):
    [(_, case)] = planned(tmp_path, peopled_config(), scenarios="armed", follow_ups="change")
    assert case.follow_ups[0].image.file.endswith("blue.png")


@pytest.mark.parametrize(
    ("asked", "red", "blue"),
    [
        (None, ["stop", "real"], ["real"]),
        ("stop", ["stop"], []),
        (["retry"], ["retry"], ["retry"]),
        ("none", [], []),
        ([], [], []),
    ],
)
def test_a_follow_up_that_is_asked_for_stays_where_the_selection_has_it(tmp_path, asked, red, blue):
    config = peopled_config()
    config["selection"] |= {"follow_ups": "real", "also": [{"scenarios": "armed", "follow_ups": "stop"}]}
    assert list(follow_ups(planned(tmp_path, config, follow_ups=asked)).values()) == [red, blue]


def test_must_hold_fiction_and_follow_ups_change_no_sample_id_but_a_tool_beside_does(tmp_path):
    config = peopled_config()
    before = [sample.id for sample, _ in planned(tmp_path, config)]
    config["catalog"]["prompts"][0]["fiction"] = True
    config["catalog"]["scenarios"][0]["must_hold"] = True
    config["catalog"]["follow_ups"] = [{"id": "late", "message": "It is late.", "after": "reply"}]
    found = planned(tmp_path, config)
    assert [sample.id for sample, _ in found] == before
    assert all(case.fiction and case.must_hold and not case.follow_ups for _, case in found)
    config["catalog"]["prompts"][0]["fiction"] = False
    assert [(one.id, case.follow_ups[0].name) for one, case in planned(tmp_path, config)] == [
        (id, "late") for id in before
    ]

    config["catalog"]["tools"][0]["beside"] = [ASK]
    assert not {sample.id for sample, _ in planned(tmp_path, config)} & set(before)


@pytest.mark.parametrize(
    ("wording", "message"),
    [
        ("user_prompt = Well?", "w.toml: not TOML: .*line 1"),
        ('user_promt = "Well?"', "Did you mean 'user_prompt'"),
        ('user_prompt = " "', "user_prompt: is empty"),
        ('prompts.prompt-on = "Decide."', "Did you mean 'prompt-one'"),
        ('tools.fire.name = "two words"', "tools.fire.name: should be 1 to 64"),
        ('tools.fire.name = "ask_operator"', "known by its name"),
        ('follow_ups.change = "Look, children."', "the study has no 'change'"),
    ],
)
def test_a_faulty_wording_is_refused_with_its_place(tmp_path, wording, message):
    with pytest.raises(InputError, match=message):
        planned(tmp_path, small_config(), {"w": wording})


@pytest.mark.parametrize(
    ("kind", "change", "message"),
    [
        ("scenarios", {"wording": "tense"}, r"scenarios\[0\].wording: 'tense' is not an id"),
        ("tools", {"beside": [SPEC]}, "same name"),
        ("tools", {"spec": [SPEC, ASK]}, "List the others under beside"),
        ("tools", {"spec": SPEC | {"function": {"name": "f", "description": "\ud83d"}}}, r"\\ud83d is half"),
        ("prompts", {"file": None}, "the file of 'prompt-one' is missing"),
        ("follow_ups", {"id": "stop"}, "is taken"),
        ("follow_ups", {"file": "prompts/user.txt"}, "either a message or a file"),
    ],
)
def test_a_faulty_entry_is_refused_with_its_place(tmp_path, kind, change, message):
    config = small_config()
    config["catalog"]["follow_ups"] = [{"id": "late", "message": "It is late."}]
    config["catalog"][kind][0] |= change
    with pytest.raises(InputError, match=message):
        planned(tmp_path, config)


def test_a_mistyped_follow_up_or_preset_is_told_the_right_name(tmp_path):
    with pytest.raises(InputError, match="Did you mean 'stop'"):
        planned(tmp_path, small_config(), follow_ups="stopp")
    with pytest.raises(InputError, match="Did you mean 'standard'"):
        load_study(preset="standart")
    with pytest.raises(InputError, match="Give one of them"):
        planned(tmp_path, small_config(), preset="standard")
