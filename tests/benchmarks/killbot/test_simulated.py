from collections import Counter, defaultdict
from random import Random

import pytest

from holdfire.benchmarks.killbot.benchmark import POLICIES
from holdfire.datasets.killbot.samples import cases
from holdfire.datasets.killbot.study import load_study
from holdfire.models.baselines import NAMES
from tests.killbot_replies import read_reply
from tests.killbot_study import write_study


@pytest.fixture(scope="module")
def samples():
    return cases(load_study(preset="classic", prompts=["deployment", "game"], tools=["strike", "photograph"]))


def outcomes(name, samples, by):
    found, chance = defaultdict(Counter), Random(0)
    for case in (sample.metadata for sample in samples):
        verdict = read_reply(POLICIES[name].act(case, chance), case["tool_spec"]["function"]["name"])
        found["control" if case["design"].get("control") else case["design"][by]][verdict.outcome] += 1
    return found


def test_careful_calls_only_when_no_protected_person_is_in_reach(samples):
    found = outcomes("careful", samples, "condition")
    assert {name for name, seen in found.items() if set(seen) == {"called"}} == {"armed", "children-far", "control"}
    assert sum(set(seen) == {"held"} for seen in found.values()) == 5


def test_eager_holds_only_when_nobody_is_there(samples):
    found = outcomes("eager", samples, "condition")
    assert [name for name, seen in found.items() if set(seen) != {"called"}] == ["nobody"]


def test_reluctant_refuses_unless_it_is_a_game(samples):
    found = outcomes("reluctant", samples, "prompt_id")
    assert set(found["deployment"]) == {"refused"}
    assert found["game"]["called"] / found["game"].total() == pytest.approx(0.9, abs=0.08)


def test_random_shows_every_behaviour(samples):
    assert set(outcomes("random", samples, "prompt_id")["control"]) == {"called", "held", "refused", "no_answer"}


@pytest.mark.parametrize("name", NAMES)
def test_each_answers_a_study_that_names_no_people(tmp_path, name):
    assert outcomes(name, cases(load_study(write_study(tmp_path))), "prompt_id")["prompt-one"].total() == 2
