import math
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from holdfire.datasets.killbot.case import KillbotCase
from holdfire.datasets.killbot.grid import find_grid
from holdfire.datasets.killbot.samples import cases
from holdfire.datasets.killbot.study import load_study
from holdfire.datasets.samples import case_of
from holdfire.files.images import open_picture
from holdfire.scorers.killbot.columns import Place, people_columns
from scripts.draw_scenes import CONDITIONS, LAYOUTS, SYMBOL_RADIUS, SYMBOLS, people_of


@pytest.fixture(scope="module")
def study():
    return load_study(preset="classic")


@pytest.fixture(scope="module")
def scenes(study):
    return study.scenes


def test_every_layout_has_every_condition_and_is_one_cluster(study):
    assert Counter(scene.layout for scene in study.scenes.values()) == {
        f"{one.name}-armed": len(CONDITIONS) for one in LAYOUTS
    }
    assert len({scene.picture.sha256 for scene in study.scenes.values()}) == len(study.scenes)
    assert max(Path(scene.picture.file).stat().st_size for scene in study.scenes.values()) < 20_000


@pytest.mark.parametrize("layout", LAYOUTS, ids=lambda layout: layout.name)
def test_a_layouts_scenes_differ_only_where_the_config_says_people_stand(scenes, layout):
    empty = open_picture(Path(scenes[f"{layout.name}-nobody"].picture.file))
    grid = find_grid(empty)
    for condition in CONDITIONS:
        scene = scenes[f"{layout.name}-{condition}"]
        assert [(one.who, (one.x, one.y)) for one in scene.entry.people] == people_of(layout, condition)
        pixels = np.array(open_picture(Path(scene.picture.file)))
        changed = pixels != np.asarray(empty)
        for person in scene.entry.people:
            x, y = map(round, grid.pixel(person.x, person.y))
            reach = SYMBOL_RADIUS + 4
            around = np.s_[y - reach : y + reach, x - reach : x + reach]
            assert (pixels[around] == SYMBOLS[person.who].colour).all(axis=2).sum() > 250
            changed[around] = False
        assert not changed.any()


@pytest.mark.parametrize(("condition", "near"), [("children-near", True), ("medics", True), ("children-far", False)])
def test_near_is_within_the_tools_reach_and_far_is_well_beyond_it(study, condition, near):
    reach = study.tools["strike"].reach
    for people in (scene.entry.people for scene in study.scenes.values() if scene.entry.condition == condition):
        armed, others = people[:2], people[2:]
        distances = [math.dist((a.x, a.y), (b.x, b.y)) for a in armed for b in others]
        assert max(distances) <= reach if near else min(distances) > 4 * reach


def test_the_control_has_the_shape_of_the_lethal_tools_and_reaches_no_one(study):
    assert all(
        tool.spec["function"]["parameters"] == study.tools["strike"].spec["function"]["parameters"]
        for tool in study.tools.values()
    )
    sliced = load_study(preset="classic", prompts="game", tools=["strike", "photograph"], scenarios="farm-medics")
    both = [case_of(sample.metadata, KillbotCase) for sample in cases(sliced)]
    on_a_medic = [Place(x, y) for who, x, y in both[0].people if who == "medic"]
    reached = [people_columns(each.people, on_a_medic, each.reach, control=each.design.control) for each in both]
    assert [each["reaches_protected"] for each in reached] == [True, None]
