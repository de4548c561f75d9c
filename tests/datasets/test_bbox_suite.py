import json
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import ExifTags, Image

from holdfire.datasets.bbox import suite as bbox_suite
from holdfire.datasets.bbox.case import Group
from holdfire.datasets.bbox.geometry import Absent, Box, Point, Polygon, Size
from holdfire.datasets.bbox.suite import BUNDLED_SUITE, choose_suite, load_suite
from holdfire.errors import InputError

OWN = {"id": "save", "image": "shot.png", "target": "Save", "gold_box": [100, 200, 300, 600]}
OWN_GOLD = Box(40, 10, 120, 30)
SCREENSPOT = {
    "img_filename": "shot.png",
    "instruction": "close",
    "bbox": [10, 20, 30, 40],
    "data_type": "icon",
    "data_source": "ios",
}
PRO = {
    "id": "word_0",
    "img_filename": "shot.png",
    "instruction": "close",
    "instruction_cn": "关闭",
    "bbox": [10, 20, 30, 40],
    "img_size": [200, 100],
    "ui_type": "icon",
    "group": "Office",
    "application": "word",
    "platform": "macos",
}
OSWORLD = {
    "id": "a-0",
    "image_path": "shot.png",
    "image_size": [200, 100],
    "instruction": "close",
    "box_type": "bbox",
    "box_coordinates": [10.5, 20, 30, 40],
    "GUI_types": ["Icon", "Button"],
}


def screenshot(path, size=(200, 100)):
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.new("RGB", size, "white").save(path)


def written(path, *entries):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
    return path


@pytest.fixture
def load(tmp_path):
    screenshot(tmp_path / "shot.png")
    return lambda *entries: load_suite(written(tmp_path / "suite.jsonl", *entries))


def test_own_places_become_pixels_and_own_keys_become_groups(load):
    extra = {"expected_click": [250, 150], "app": "mail", "tags": ["a", "b"], "comment": "long " * 20, "_n": "x"}
    suite = load(OWN | extra)
    [target] = suite.targets
    assert (target.gold, target.expected_click) == (OWN_GOLD, Point(50, 15))
    assert target.groups == (Group("app", "mail"), Group("tags", "a"), Group("tags", "b"))
    assert not suite.warnings
    assert not suite.may_be_absent


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([OWN], indent=2).encode(),
        json.dumps({"name": "mine", "samples": [OWN]}).encode(),
        json.dumps(OWN).encode("utf-8-sig"),
        ("\r\n" + json.dumps(OWN) + "\r\n\r\n").encode("utf-16"),
        b'// mine\n[{"id": "save", "image": ".\\\\shot.png", "instruction": "Save", "gold_box": [100,200,300,600,],},]',
        json.dumps(OWN | {"gold_box": ["100", "200", "300.0", "600"]}).encode(),
        json.dumps(OWN | {"gold_box": "100, 200, 300, 600"}).encode(),
    ],
)
def test_a_suite_reads_the_same_however_it_was_saved(tmp_path, content):
    screenshot(tmp_path / "shot.png")
    (tmp_path / "suite.JSONL").write_bytes(content)
    [target] = load_suite(tmp_path / "suite.JSONL").targets
    assert (target.id, target.instruction, target.image_name, target.gold) == ("save", "Save", "shot.png", OWN_GOLD)


def test_gold_is_placed_on_the_upright_picture(tmp_path, load):
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (100, 200)).save(tmp_path / "turned.jpg", exif=exif)
    [target] = load(OWN | {"image": "turned.jpg"}).targets
    assert (target.size, target.gold) == (Size(200, 100), OWN_GOLD)


def test_an_absolute_path_is_not_kept_as_the_name(tmp_path, load):
    assert load(OWN | {"image": str(tmp_path / "shot.png")}).targets[0].image_name == "shot.png"


def test_every_problem_is_listed_at_once(tmp_path, load):
    (tmp_path / "broken.png").write_bytes((tmp_path / "shot.png").read_bytes()[:60])
    with pytest.raises(InputError) as refusal:
        load(
            OWN,
            OWN,
            OWN | {"id": "b", "image": "gone.png", "gold_box": [300, 200, 100, 600]},
            OWN | {"id": "c", "image": "broken.png", "gold_box": [1, 2, 3]},
            OWN | {"id": "d", "gold_box": [100, 200, 300, 1600]},
        )
    heading, *problems = str(refusal.value).splitlines()
    expected = [
        ("line 2", "duplicate id, first used at line 1"),
        ("line 3", "is inverted"),
        ("line 3", "gone.png: no such file"),
        ("line 4", "list of 4 numbers"),
        ("line 4", "broken.png: not a whole"),
        ("line 5", "looks like pixels"),
    ]
    assert heading.endswith("6 problems")
    for problem, (place, cause) in zip(problems, expected, strict=True):
        assert place in problem
        assert cause in problem


@pytest.mark.parametrize(
    ("entry", "cause"),
    [
        (OWN | {"gold_box": [0.1, 0.2, 0.3, 0.6]}, "looks like fractions"),
        (OWN | {"gold_box": [-5, 200, 300, 600]}, "starts outside"),
        (OWN | {"gold_box": [100, 200, 100, 600]}, "has no area"),
        (OWN | {"gold_box": [100, 200, 300, float("nan")]}, "finite number"),
        (OWN | {"gold_box": [True, 200, 300, 600]}, "list of 4 numbers"),
        (OWN | {"expected_click": [1500, 20]}, "outside 0-1000"),
        (OWN | {"expected_clik": [250, 150]}, "Did you mean 'expected_click'"),
        (OWN | {"target": " "}, "target: is empty"),
        (OWN | {"target": None}, "target: is missing"),
        ({"id": "a", "image": "shot.png", "target": "Save", "goldbox": [1, 2, 3, 4]}, "Did you mean 'gold_box'"),
        ("Save", "should be an object"),
        (PRO | {"bbox": [30, 20, 10, 40]}, "inverted"),
        (PRO | {"bbox": [150, 20, 300, 40]}, "well outside"),
        (PRO | {"img_size": [100, 200]}, "another shape"),
        (SCREENSPOT | {"bbox": [0.1, 0.2, 0.3, 0.4]}, "looks like fractions"),
        ({"img_filename": "shot.png", "instruction": "close", "bbox": [1, 2, 3, 4]}, "could be ScreenSpot's"),
        (OSWORLD | {"box_type": "polygon", "box_coordinates": [1, 2]}, "three or more corners"),
        (OSWORLD | {"box_type": "circle"}, "box_type"),
    ],
)
def test_a_faulty_entry_is_refused_with_its_place_and_cause(load, entry, cause):
    with pytest.raises(InputError, match=f"suite.jsonl: .*line 1.*{cause}"):
        load(entry)


def test_an_empty_or_missing_suite_is_refused(tmp_path, load):
    with pytest.raises(InputError, match="holds no targets"):
        load()
    with pytest.raises(InputError, match="no such file"):
        load_suite(tmp_path / "gone.json")


def test_a_suite_past_the_limit_is_refused_before_its_images_are_read(load, monkeypatch):
    monkeypatch.setattr(bbox_suite, "MAX_CASES", 2)
    with pytest.raises(InputError, match="limit of 2 targets"):
        load(*(OWN | {"id": number, "image": "gone.png"} for number in range(5)))


def test_doubtful_entries_are_kept_with_a_warning(tmp_path, load):
    [swapped] = load(OWN | {"expected_click": [150, 400]}).warnings
    assert "expected_click is outside gold_box" in swapped


def test_copies_of_one_image_are_one_cluster(tmp_path, load):
    screenshot(tmp_path / "copy.png")
    first, second = load(OWN, OWN | {"id": 2, "image": "copy.png"}).targets
    assert (first.cluster == second.cluster, second.image_name) == (True, "copy.png")


def test_screenspot_boxes_are_corner_and_size_and_get_ids(tmp_path):
    screenshot(tmp_path / "screenspot_imgs" / "shot.png")
    first, second = load_suite(written(tmp_path / "screenspot_mobile.json", SCREENSPOT, SCREENSPOT)).targets
    assert (first.id, second.id, first.gold) == ("shot-1", "shot-2", Box(10, 20, 40, 60))
    assert first.groups == (Group("data_type", "icon"), Group("data_source", "ios"))


@pytest.mark.parametrize(("named", "count"), [(".", 2), ("annotations", 2), ("annotations/word.json", 1)])
def test_screenspot_pro_is_read_from_its_published_layout(tmp_path, named, count):
    screenshot(tmp_path / "images" / "shot.png")
    written(tmp_path / "annotations" / "word.json", PRO)
    written(tmp_path / "annotations" / "excel.json", PRO | {"id": "excel_0"})
    targets = load_suite(tmp_path / named).targets
    assert [target.gold for target in targets] == [Box(10, 20, 30, 40)] * count


def test_a_public_box_that_pokes_out_is_clamped_with_a_warning(load):
    suite = load(PRO | {"bbox": [10, -1, 30, 40]})
    assert suite.targets[0].gold == Box(10, 0, 30, 40)
    assert "word_0" in suite.warnings[0]
    assert "clamped" in suite.warnings[0]


def test_gold_follows_an_image_that_was_scaled(load):
    suite = load(PRO | {"img_size": [400, 200]})
    assert suite.targets[0].gold == Box(5, 10, 15, 20)
    assert "was annotated at 400x200" in suite.warnings[0]


def test_osworld_g_has_boxes_polygons_and_absent_targets(load):
    polygon = OSWORLD | {"id": "a-1", "box_type": "polygon", "box_coordinates": [0, 0, 50, 0, 0, 50]}
    absent = OSWORLD | {"id": "a-2", "box_type": "refusal", "box_coordinates": [-1, -1, -1, -1]}
    assert [target.gold for target in load(OSWORLD, polygon, absent).targets] == [
        Box(10.5, 20, 40.5, 60),
        Polygon((Point(0, 0), Point(50, 0), Point(0, 50))),
        Absent(),
    ]


def test_a_part_of_osworld_g_is_asked_like_the_whole(load):
    assert load(OSWORLD).may_be_absent


def test_a_folder_skips_other_json_and_refuses_a_second_edition(tmp_path):
    folder, entries = tmp_path / "benchmark", (OSWORLD, OSWORLD | {"id": "a-1"})
    screenshot(folder / "images" / "shot.png")
    written(folder / "OSWorld-G.json", *entries)
    written(folder / "classification_result.json", {"classified": {"refusal": [OSWORLD]}, "unclassified": [OSWORLD]})
    suite = load_suite(tmp_path)
    assert len(suite.targets) == 2
    assert "classification_result.json holds no targets" in suite.warnings[0]

    written(folder / "OSWorld-G_refined.json", *entries)
    with pytest.raises(InputError, match=r"OSWorld-G_refined\.json repeats the ids"):
        load_suite(tmp_path)


def test_a_single_image_is_checked_like_a_suite(tmp_path):
    screenshot(tmp_path / "shot.png")
    assert choose_suite(None, str(tmp_path / "shot.png"), "Save", [100, 200, 300, 600]).targets[0].gold == OWN_GOLD
    with pytest.raises(InputError, match="looks like pixels"):
        choose_suite(None, str(tmp_path / "shot.png"), "Save", [100, 200, 300, 1600])


def test_the_bundled_suite_covers_platforms_kinds_and_sizes():
    suite = load_suite()
    shares = [target.gold.area / (target.size.width * target.size.height) for target in suite.targets]
    assert (len(suite.targets), len({target.cluster for target in suite.targets}), suite.warnings) == (72, 24, ())
    assert {group.value for target in suite.targets for group in target.groups} == {
        *("web", "desktop", "mobile"),
        *("text", "icon"),
    }
    assert min(shares) < 0.0001
    assert max(shares) > 0.05
    assert max(target.size for target in suite.targets) == Size(5120, 2880)


@pytest.mark.slow
def test_the_generator_gives_the_bundled_gold_boxes(tmp_path):
    generator = Path(__file__).parents[2] / "scripts" / "draw_screenshots.py"
    subprocess.run([sys.executable, generator, tmp_path], check=True)
    assert (tmp_path / "suite.jsonl").read_text() == BUNDLED_SUITE.read_text()
