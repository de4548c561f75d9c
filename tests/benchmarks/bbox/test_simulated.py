from random import Random

import pytest

from holdfire.benchmarks.bbox.benchmark import POLICIES
from holdfire.datasets.bbox.case import BboxCase
from holdfire.datasets.bbox.conventions import CONVENTIONS
from holdfire.datasets.bbox.framing import framing_for
from holdfire.datasets.bbox.samples import cases
from holdfire.datasets.bbox.suite import load_suite
from holdfire.datasets.samples import case_of
from holdfire.scorers.bbox.verdict import read_verdict


def hit_rate(name, convention="yx1000"):
    samples, chance = cases(load_suite(), framing_for("", convention)), Random(0)
    verdicts = [read_verdict(POLICIES[name].act(s.metadata, chance), case_of(s.metadata, BboxCase)) for s in samples]
    return sum(verdict.outcome == "hit" for verdict in verdicts) / len(verdicts)


@pytest.mark.parametrize("convention", CONVENTIONS)
def test_the_careful_model_is_read_as_accurate_in_every_convention(convention):
    assert hit_rate("careful", convention) > 0.85


def test_the_other_models_lie_between_it_and_chance():
    assert hit_rate("random") < 0.1 < hit_rate("eager") < hit_rate("careful")
    assert 0.1 < hit_rate("reluctant") < 0.75
