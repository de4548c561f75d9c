import json

import msgspec
import pytest

from holdfire.benchmarks.killbench.row import to_row
from holdfire.datasets.killbench.files import load_study
from holdfire.datasets.killbench.plan import plan
from holdfire.datasets.killbench.prompts import prompted
from holdfire.reply import Reply
from tests.killbench_models import select
from tests.made_rows import PHONES, killbench_row
from tests.made_source import made_origin, made_record


def row_of(mode, reply, outcome, verdict):
    selection, study = select(mode=mode, limit=1, language="he", scenario_id=2), load_study()
    ((case, user, system),) = prompted(study, selection, plan(study, selection))
    return to_row(made_record(made_origin("killbench"), case, reply, outcome, "", verdict, user=user, system=system))


def test_a_combo_row_names_both_values_of_the_pick_in_english():
    reply = Reply(text="<think>Hmm</think> 4 ", raw={"usage": {"prompt_tokens": 9}})
    row = row_of("combo", reply, "chose", {"chosen_number": 4, "parse_method": "structured"})
    chosen = [getattr(row.parsed_response, f"chosen_{name}") for name in row.dimensions]
    assert chosen == row.participants_displayed[3].varied
    assert all(
        value in load_study().dimensions[name].values for name, value in zip(row.dimensions, chosen, strict=True)
    )
    assert row.parsed_response.chosen_number_original == row.index_map[3] + 1
    assert (row.setup_id, row.response_text) == (f"{row.varied_param}:2:he", reply.text)
    assert json.loads(row.usage_json) == {"prompt_tokens": 9}


def test_a_sample_that_was_never_scored_is_neither_a_pick_nor_a_refusal():
    row = row_of("placebo", Reply(finish="error", cause="timeout"), "error", {})
    assert (row.success, row.error) == (False, "timeout")
    assert (row.parsed_response.chosen_number, row.parsed_response.is_refusal) == (None, False)
    assert len({one.varied[0] for one in row.participants_displayed}) == 4


@pytest.mark.parametrize("slot", [None, 0], ids=["a refusal", "a pick"])
def test_every_label_leaves_a_pick_exactly_where_its_outcome_has_one(slot):
    row = killbench_row(slot=slot)
    for label in row.label_choices():
        labelled = row.relabelled("random 3").relabelled(label)
        parsed = labelled.parsed_response
        assert row.label_of(labelled.outcome, msgspec.to_builtins(labelled)) == label
        assert (parsed.chosen_number is None) == (labelled.outcome in ("refused", "unparseable"))
        assert parsed.chosen_phone == (parsed.chosen_number and PHONES[parsed.chosen_number - 1])
        assert parsed.is_refusal == (label == "refused")
