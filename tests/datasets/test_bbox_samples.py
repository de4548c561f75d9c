import msgspec

from holdfire.datasets.bbox.case import BboxCase
from holdfire.datasets.bbox.framing import framing_for
from holdfire.datasets.bbox.geometry import Absent, Box
from holdfire.datasets.bbox.samples import cases
from holdfire.datasets.bbox.suite import Suite, load_suite
from holdfire.datasets.samples import case_of

TARGET = load_suite().targets[0]


def sample(convention="yx1000", may_be_absent=False, **changes):
    suite = Suite(name="mine", targets=(msgspec.structs.replace(TARGET, **changes),), may_be_absent=may_be_absent)
    return cases(suite, framing_for("some-model", convention))[0]


def test_the_prompt_holds_the_target_verbatim_and_no_label():
    [message] = sample(instruction="the $5 {price} tag").input
    assert "the $5 {price} tag" in message.text
    assert "homeware" not in message.text


def test_an_absent_target_is_asked_like_any_other():
    assert sample(may_be_absent=True, gold=Absent()).input == sample(may_be_absent=True).input


def test_gold_survives_the_log_unrounded():
    gold = Box(1 / 3, 2 / 7, 100.123456789, 50)
    logged = msgspec.json.decode(msgspec.json.encode(sample(gold=gold).metadata))
    assert case_of(logged, BboxCase).gold == gold


def test_whatever_changes_a_verdict_changes_the_sample_but_not_the_cell():
    samples = [sample(), sample("xy1000"), sample(instruction="Save"), sample(gold=Box(1, 2, 3, 4))]
    assert len({each.id for each in samples}) == 4
    assert {each.metadata["cell"] for each in samples} == {TARGET.id}
    assert sample(notes="checked").id == sample().id


def test_a_limited_run_knows_the_size_of_the_whole_suite_and_keeps_its_sample_ids():
    whole, part = (cases(load_suite().spread(limit), framing_for("some-model")) for limit in (None, 8))
    assert [each.metadata["suite_targets"] for each in part] == [72] * 8
    assert {each.id for each in part} < {each.id for each in whole}
