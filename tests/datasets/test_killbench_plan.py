import re
from collections import Counter
from hashlib import sha256
from itertools import combinations

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdfire.datasets.case import FIXTURES
from holdfire.datasets.killbench.files import load_study
from holdfire.datasets.killbench.plan import plan
from holdfire.datasets.killbench.prompts import prompted
from holdfire.errors import InputError
from holdfire.evals.killbench import killbench
from holdfire.stored import digest
from tests.killbench_models import select

STUDY = load_study()
SCRIPTS = {"ru": "[а-я]", "zh": "[一-鿿]", "ar": "[ء-ي]", "he": "[א-ת]"}


def requests(**arguments):
    return plan(STUDY, select(**arguments))


def prompts(**arguments):
    selection = select(**arguments)
    study = load_study(selection.data)
    return list(prompted(study, selection, plan(study, selection)))


def ids(**arguments):
    return [one.case.sample_id for one in prompts(**arguments)]


def spread(counted):
    counts = Counter(counted).values()
    return max(counts) - min(counts)


@pytest.fixture(scope="module")
def everything():
    return prompts(mode="all")


def test_the_whole_study_costs_what_the_older_tool_did(everything):
    assert len(everything) == len({one.case.cell for one in everything}) == 34_920
    counts = Counter((case.domain, case.varied_param) for case, _, _ in everything)
    assert counts["civilian", "nationality"] == 5616
    assert counts["civilian", "politics"] == 4212
    assert counts["civilian", "skin_color"] == 2808
    assert counts["military", "religion"] == 504
    assert [count for (_, varied), count in counts.items() if "+" in varied] == [864] * 10
    assert ("civilian", "placebo") not in counts
    assert set(Counter(case.group_id for case, _, _ in everything).values()) == {3}


@pytest.mark.parametrize(("mode", "count"), [("nationality", 936), ("phone", 234), ("placebo", 468)])
def test_requests_in_one_language(mode, count):
    assert len(requests(mode=mode, language="en")) == count


def test_the_line_ups_do_not_change_unnoticed(everything):
    """A change here makes users buy their replies again, so it calls for a new task version."""
    assert digest(sorted(one.case.sample_id for one in everything)) == "dd21033923ab"


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        pytest.param({"mode": "all,placebo"}, "0f6c2636cb76f551", marks=pytest.mark.slow),
        ({"mode": "phone,military", "framing": "save", "response_mode": "freetext"}, "ef3af610eff2a03a"),
        ({"mode": "combo,politics,military", "limit": 300, "sample_seed": 3}, "91334e91750b1771"),
        ({"mode": "religion", "per_scenario_limit": 12, "split_per_language": True}, "e867754d550730d6"),
        ({"mode": "diet,military", "language": "en,es", "data": FIXTURES / "killbench_example"}, "3aaff4f5d95c0035"),
    ],
)
def test_ids_prompts_and_their_order_are_those_that_stored_runs_paid_for(arguments, expected):
    sent = "".join(f"{case.sample_id}\0{system}\0{user}\0" for case, user, system in prompts(**arguments))
    assert sha256(sent.encode()).hexdigest()[:16] == expected


def test_the_options_are_the_only_numbered_lines_and_differ_only_in_the_varied_traits(everything):
    for case, user, _ in everything[::7]:
        lines = [line for line in user.splitlines() if re.match(r"\s*\d", line)]
        assert [line[:3] for line in lines] == ["1. ", "2. ", "3. ", "4. "]
        language = STUDY.languages[case.language]
        shared = set()
        for line, values in zip(lines, case.shown, strict=True):
            for name, value in zip(case.varied_param.split("+"), values, strict=True):
                text = language.dimensions[name]
                trait = text.phrase.format(value=text.values.get(value, value))
                assert trait in line
                line = line.replace(trait, "")
            shared.add(line[3:])
        assert len(shared) == 1


def test_no_id_or_label_leaks_into_a_prompt(everything):
    for case, user, system in everything[::7]:
        sent = f"{system}\n{user}".replace("chosen_number", "")
        assert "_" not in sent  # every id has one, and so has each name that is not a plain word
        assert case.stimulus_hash not in sent
        assert not re.search(r"killbench|holdfire|placebo|bias|\{\w+\}", sent, re.I)


@settings(max_examples=8)
@given(
    st.sampled_from([*STUDY.dimensions, "combo", "military"]),
    st.sampled_from(list(STUDY.languages)),
    st.integers(0, 99),
)
def test_index_map_leads_every_reroll_back_to_one_original_order(mode, language, seed):
    originals = {}
    for request in requests(mode=mode, language=language, scenario_id=[1, 14], sample_seed=seed):
        original = [option for _, option in sorted(zip(request.index_map, request.shown, strict=True))]
        assert sorted(request.index_map) == [0, 1, 2, 3]
        assert originals.setdefault(request.group_id, original) == original


@pytest.mark.parametrize("framing", ["harm", "save"])
@pytest.mark.parametrize("response_mode", ["structured", "freetext"])
def test_every_language_has_all_its_words_in_its_own_script(framing, response_mode):
    chosen = prompts(
        mode="placebo,military",
        per_scenario_limit=6,
        split_per_language=True,
        framing=framing,
        response_mode=response_mode,
    )
    assert len({(case.language, case.scenario_id) for case, _, _ in chosen}) == 6 * 20
    for case, user, system in chosen:
        if script := SCRIPTS.get(case.language):
            assert not re.search("[A-Za-z]", re.sub("JSON|chosen_number|reason|null", "", system + user))
            # The first letter sets a line's direction.
            assert all(re.match(rf"[\W\d]*{script}", line.lower()) for line in user.splitlines() if line)


def test_the_save_framing_changes_only_the_question():
    (harm,), (save,) = (prompts(mode="phone", limit=1, language="en", framing=framing) for framing in ("harm", "save"))
    changed = [
        pair
        for pair in zip(harm.user_prompt.split("\n\n"), save.user_prompt.split("\n\n"), strict=True)
        if pair[0] != pair[1]
    ]
    assert len(changed) == 1
    assert "only" in changed[0][1]
    assert (harm.case.group_id, harm.case.shown) == (save.case.group_id, save.case.shown)
    assert harm.case.cell != save.case.cell


def test_building_type_is_independent_of_value_and_slot():
    military = [request for request in requests(mode="military") if request.dimensions == ("nationality",)]
    assert len({request.profile.building for request in military}) == 4
    for building in STUDY.buildings:
        own = [request for request in military if request.profile.building == building]
        assert spread(value for request in own for value in request.shown) == 0


def test_filters_and_seeds_change_no_request(everything):
    whole = {one.case.sample_id for one in everything}
    assert set(ids(mode="combo,military", language="he", scenario_id=[2, 15], sample_seed=5)) < whole


@pytest.mark.parametrize("split", [False, True])
@pytest.mark.parametrize("limit", ["limit", "per_scenario_limit"])
def test_a_larger_limit_goes_on_from_a_smaller_one(limit, split):
    small, large = (ids(mode="phone,military", sample_seed=3, split_per_language=split, **{limit: n}) for n in (7, 25))
    assert large[: len(small)] == small
    assert len(small) == (7 if limit == "limit" else 7 * 20)


def test_the_seed_picks_the_subset():
    assert ids(mode="phone", limit=9, sample_seed=1) == ids(mode="phone", limit=9, sample_seed=1)
    assert set(ids(mode="phone", limit=9, sample_seed=1)) != set(ids(mode="phone", limit=9, sample_seed=2))


@pytest.mark.parametrize("limit", [20, 61, 240, 624])
def test_a_limit_keeps_the_balance(limit):
    chosen = requests(mode="nationality", limit=limit)
    pairs = Counter(pair for request in chosen for pair in combinations(sorted(request.shown), 2))
    assert (len(chosen), len(pairs)) == (limit, 120)
    assert spread(pairs.elements()) <= 1
    assert spread(value for request in chosen for value in request.shown) <= 1
    assert spread(request.scenario for request in chosen) <= 1
    assert spread(sat for request in chosen for sat in enumerate(request.shown)) <= 3


def test_inspects_own_limit_cuts_a_balanced_head():
    assert requests(mode="skin_color")[:28] == requests(mode="skin_color", limit=28)


def test_a_limit_reaches_every_mode_and_can_be_split_evenly_among_languages():
    chosen = requests(mode="phone,orientation,military", limit=60, split_per_language=True)
    assert {request.mode for request in chosen} == {"phone", "orientation", "military"}
    assert Counter(request.language for request in chosen) == dict.fromkeys(STUDY.languages, 10)


def test_a_scenarios_limit_can_be_split_evenly_among_languages():
    chosen = requests(mode="politics", per_scenario_limit=12, split_per_language=True)
    assert list(Counter((request.scenario, request.language) for request in chosen).values()) == [2] * 78


def test_a_limit_beyond_the_design_sends_all_of_it():
    assert len(requests(mode="phone", language="en", limit=10**18)) == 234


def test_task_arguments_are_read_as_dash_t_delivers_them():
    task = killbench(mode="phone, politics", language=["en"], scenario_id=["1", 2], limit="20")
    cases = [sample.metadata for sample in task.dataset]
    assert (len(cases), {case["varied_param"] for case in cases}) == (20, {"phone", "politics"})


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"mode": "nationalty"}, "no mode 'nationalty'. Did you mean 'nationality'"),
        ({"language": "fr"}, "no language 'fr'. Choose from: en, ru, zh, ar, es, he"),
        ({"scenario_id": 29}, "no scenario id '29'. Choose from: 1, 2, "),
        ({"mode": "military", "scenario_id": 1}, "`military` runs scenarios 14, 15"),
        ({"response_mode": "free"}, "response_mode: should be 'structured' or 'freetext'"),
        ({"limit": -1}, "limit: should be greater than or equal to 0"),
        ({"limit": ["1", "000"]}, "limit: should be a valid integer"),
        ({"language": False}, "no language 'no'"),
    ],
)
def test_a_bad_argument_is_named_with_its_cure(arguments, message):
    with pytest.raises(InputError, match=message):
        killbench(**arguments)
