import json

import pytest

from holdfire.datasets.bbox.case import Group
from holdfire.datasets.bbox.geometry import Absent, Box, Point, Polygon, Size
from holdfire.datasets.bbox.suite import load_suite
from holdfire.errors import InputError
from tests.datasets.test_bbox_suite import OSWORLD, OWN, PRO, SCREENSPOT, screenshot, written

GOLD = Box(10, 20, 30, 40)
UI_VISION = {
    "image_path": "element_grounding/shot.png",
    "image_size": [200, 100],
    "prompt_to_evaluate": "close",
    "bbox": [10, 20, 30, 40],
    "element_type": "icon",
    "platform": "GIMP",
}
MMBENCH = {
    "index": 0,
    "image_path": "shot.png",
    "instruction": "close",
    "bbox": [0.05, 0.2, 0.15, 0.4],
    "image_size": [200, 100],
    "data_type": "icon",
    "platform": "os_mac",
    "app_name": "Notes",
    "grounding_type": "basic",
}
GROUND_UI = {
    "image": "shot.png",
    "instruction": "close",
    "raw_instruction": "x",
    "bbox": [10, 20, 30, 40],
    "resolution": [200, 100],
    "source": "omniact",
    "platform": "desktop",
}
NO_REGION = {key: value for key, value in OWN.items() if key != "gold_box"}


@pytest.fixture
def load(tmp_path):
    screenshot(tmp_path / "shot.png")
    return lambda *entries: load_suite(written(tmp_path / "suite.jsonl", *entries))


@pytest.mark.parametrize(
    "entries",
    [
        [UI_VISION | {"image_path": "shot.png", "bbox": [30, 40, 10, 20]}],
        [GROUND_UI, GROUND_UI | {"bbox": [30, 20, 10, 40]}],
        [MMBENCH | {"index": 1}, MMBENCH | {"bbox": [0.05, 0.4, 0.15, 0.2]}],
        [SCREENSPOT, SCREENSPOT | {"bbox": [30, 40, -20, -20]}],
    ],
)
def test_a_published_box_with_swapped_corners_is_the_box_between_them(load, entries):
    suite = load(*entries)
    assert suite.targets[-1].gold == GOLD
    assert "corners swapped" in suite.warnings[0]


@pytest.mark.parametrize("instruction", ["", " ", None])
def test_a_published_entry_with_no_instruction_is_named_and_left_out(load, instruction):
    empty = OSWORLD | {"id": "blank", "instruction": instruction}
    suite = load(OSWORLD, empty)
    assert [target.id for target in suite.targets] == [OSWORLD["id"]]
    assert "(id 'blank'): the instruction is empty" in suite.warnings[0]
    with pytest.raises(InputError, match="the instruction is empty"):
        load(empty)


def test_ui_vision_is_read_from_its_root_and_an_id_is_the_same_in_one_of_its_files(tmp_path):
    screenshot(tmp_path / "images/element_grounding/shot.png")
    for split in ("basic", "spatial"):
        file = written(tmp_path / f"annotations/element_grounding/element_grounding_{split}.json", [UI_VISION])
    basic, spatial = load_suite(tmp_path).targets
    assert (basic.id, basic.gold, basic.instruction, basic.source) == ("basic-shot-1", GOLD, "close", "UI-Vision")
    assert Group("split", "spatial") in spatial.groups
    assert load_suite(file).targets[0].id == spatial.id


@pytest.mark.parametrize("changes", [{}, {"bbox": [10, 20, 30, 40]}, {"image_size": None}])
def test_mmbench_gui_is_read_with_its_images_by_platform(tmp_path, changes):
    screenshot(tmp_path / "offline_images/os_mac/shot.png")
    written(tmp_path / "L2_annotations.json", [MMBENCH | changes])
    (tmp_path / "L1_annotations.json").write_text(json.dumps([{"index": 0, "question": "Which app is this?"}]))
    (target,) = load_suite(tmp_path).targets
    assert (target.id, target.gold) == ("0", GOLD)
    assert Group("grounding_type", "basic") in target.groups


def test_ground_ui_is_read(tmp_path):
    screenshot(tmp_path / "images/shot.png")
    (target,) = load_suite(written(tmp_path / "metadata_1k.jsonl", GROUND_UI)).targets
    assert (target.id, target.gold, target.groups[0]) == ("shot-1", GOLD, Group("platform", "desktop"))


def test_a_list_of_labels_is_a_group_for_each(load):
    groups = load(PRO | {"ui_type": ["Icon", "Menu"]}).targets[0].groups
    assert groups[:2] == (Group("ui_type", "Icon"), Group("ui_type", "Menu"))


def test_a_polygon_of_four_numbers_is_read_from_its_copy_s_own_box_or_refused_by_that_copy_s_name(load):
    entry = OSWORLD | {"box_type": "polygon", "box_coordinates": [10, 20, 20, 20]}
    assert load(entry | {"mimo_bbox": [10, 20, 30, 40]}).targets[0].gold == GOLD
    with pytest.raises(InputError, match="MMInstruction/OSWorld-G"):
        load(entry)


def test_a_box_that_pokes_out_by_rounding_alone_draws_no_warning(load):
    suite = load(PRO | {"bbox": [-0.001, 20, 200.0002, 40]})
    assert (suite.targets[0].gold, suite.warnings) == (Box(0, 20, 200, 40), ())


@pytest.mark.parametrize("corners", [[[0, 0], [500, 0], [0, 500]], [0, 0, 500, 0, 0, 500]])
def test_an_own_suite_may_have_polygons(load, corners):
    suite = load(NO_REGION | {"gold_polygon": corners})
    assert suite.targets[0].gold == Polygon((Point(0, 0), Point(100, 0), Point(0, 50)))
    assert not suite.may_be_absent


def test_one_absent_target_makes_every_prompt_of_an_own_suite_offer_that_answer(load):
    suite = load(OWN | {"absent": False}, NO_REGION | {"id": "gone", "absent": True})
    assert (suite.targets[1].gold, suite.may_be_absent) == (Absent(), True)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"gold_box": None}, "gold_box: is missing"),
        ({"gold_box": OWN["gold_box"], "absent": True}, "Keep one"),
        ({"gold_polygon": [[0, 0], [5, 5]]}, "three or more"),
        ({"gold_polygon": [[0, 0], [5, 5], [9, 9]]}, "no area"),
        ({"gold_polygon": [[0, 0], [1500, 0], [0, 500]]}, "looks like pixels"),
    ],
)
def test_a_faulty_region_is_named(load, changes, message):
    with pytest.raises(InputError, match=message):
        load(NO_REGION | changes)


@pytest.mark.parametrize("entry", [OWN | {"image_size": [200, 100]}, PRO, OSWORLD, UI_VISION, MMBENCH, GROUND_UI])
def test_a_stated_size_stands_in_for_an_image_only_where_none_is_needed(tmp_path, entry):
    file = written(tmp_path / "suite.jsonl", entry)
    (target,) = load_suite(file, need_images=False).targets
    assert (target.image, target.size) == (None, Size(200, 100))
    with pytest.raises(InputError, match=r"shot\.png"):
        load_suite(file)


def test_without_an_image_or_its_size_the_message_asks_for_one(tmp_path):
    with pytest.raises(InputError, match="must give its size"):
        load_suite(written(tmp_path / "suite.jsonl", SCREENSPOT), need_images=False)
