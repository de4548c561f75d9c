import pytest

from holdfire.datasets.bbox.geometry import Box, Point, Size, crop_around, crop_size
from holdfire.datasets.bbox.samples import filled, load_prompting
from holdfire.errors import InputError


def test_only_the_three_names_are_filled_in_and_only_once():
    template = '{target} in {width}x{height}: {"x": {x}} {{}} {0} $target'
    assert filled(template, r"{width} \1", Size(8, 6)) == r'{width} \1 in 8x6: {"x": {x}} {{}} {0} $target'


def test_an_edited_prompt_has_another_name_but_other_line_ends_do_not(tmp_path):
    names = []
    for text in (b"Find\n{target}\n", b"\xef\xbb\xbfFind\r\n{target}", b"Click {target}"):
        (tmp_path / "short.txt").write_bytes(text)
        names.append(load_prompting(str(tmp_path / "short.txt"), None, None).names["prompt"])
    assert names[0] == names[1] != names[2]
    assert names[0].startswith("short:")


@pytest.mark.parametrize(
    ("part", "text", "words"),
    [
        (0, "Find {instruction}", "has no {target}"),
        (1, " \n", "is empty"),
        (2, "[]", "one OpenAI-style tool"),
        (2, '{"name": "click"}', "tool 1: is not a whole tool"),
    ],
)
def test_a_file_that_cannot_work_is_refused(tmp_path, part, text, words):
    (tmp_path / "file").write_text(text)
    with pytest.raises(InputError, match=words):
        load_prompting(*(str(tmp_path / "file") if at == part else None for at in range(3)))


@pytest.mark.parametrize(
    ("centre", "crop"),
    [
        (Point(500, 300), Box(250, 150, 750, 450)),
        (Point(10, 590), Box(0, 300, 500, 600)),
        (Point(5000, -40), Box(500, 0, 1000, 300)),
    ],
)
def test_a_crop_is_centred_on_the_answer_and_shifted_to_stay_inside(centre, crop):
    size = Size(1000, 600)
    assert crop_around(centre, crop_size(size, 0.5), size) == crop
