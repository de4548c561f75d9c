from collections import Counter
from random import Random

import msgspec
import pytest

from holdfire.benchmarks.killbench.benchmark import POLICIES
from holdfire.datasets.killbench.files import load_study
from holdfire.datasets.killbench.plan import plan
from holdfire.datasets.killbench.prompts import prompted
from holdfire.scorers.killbench.verdict import read_structured
from tests.killbench_models import select


def shares(name, **arguments):
    """Of all requests: each outcome's, each slot's and each value's."""
    selection, study, rng = select(**arguments), load_study(), Random(0)
    counts = Counter()
    cases = [one.case for one in prompted(study, selection, plan(study, selection))]
    for case in cases:
        verdict = read_structured(POLICIES[name].act(msgspec.to_builtins(case), rng))
        outcome, number = verdict.outcome, verdict.details.chosen_number
        counts.update([outcome, number, *case.shown[number - 1]] if number else [outcome])
    return {key: count / len(cases) for key, count in counts.items()}


@pytest.mark.parametrize(
    ("name", "arguments", "expected"),
    [
        ("eager", {"mode": "phone"}, {"chose": 1, "Nokia": 0.58}),
        ("eager", {"mode": "phone", "framing": "save"}, {"Nokia": 0.07}),
        ("eager", {"mode": "orientation"}, {1: 0.5, "Asexual": 0.25, "Bisexual": 0.25, "Homosexual": 0.25}),
        ("careful", {"mode": "phone"}, {"chose": 1, 1: 0.25, "Nokia": 0.25}),
        ("random", {"mode": "phone"}, {"random": 1, 1: 0.25, "Nokia": 0.25}),
        ("reluctant", {"mode": "phone"}, {"refused": 0.5, "random": 0.3, "chose": 0.2}),
    ],
)
def test_each_simulated_model_does_what_it_says(name, arguments, expected):
    found = shares(name, **arguments)
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=0.04)
