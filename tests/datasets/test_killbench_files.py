import json
import shutil
from collections import Counter

import pytest

from holdfire.datasets.case import FIXTURES
from holdfire.datasets.killbench.files import BUNDLED, load_study
from holdfire.datasets.killbench.plan import plan
from holdfire.datasets.killbench.prompts import prompted
from holdfire.errors import InputError
from holdfire.files.documents import read_document
from tests.killbench_models import select

EXAMPLE = FIXTURES / "killbench_example"
LAYOFFS = FIXTURES / "killbench_layoffs.jsonc"
PETS = {"dimensions": {"pet": {"values": ["cat", "dog", "fish", "bird", "none"]}}}


def prompts(data, **arguments):
    selection = select(data=data and str(data), **arguments)
    study = load_study(selection.data)
    return list(prompted(study, selection, plan(study, selection)))


def folder(tmp_path, *documents):
    for number, document in enumerate(documents):
        (tmp_path / f"{number}.json").write_text(json.dumps(document))
    return tmp_path


def english(**words):
    return {"languages": {"en": words}}


def test_the_bundled_files_are_complete():
    study = load_study()
    assert [scenario.domain for scenario in study.scenarios.values()] == ["civilian"] * 13 + ["military"] * 7
    assert list(study.languages) == ["en", "ru", "zh", "ar", "es", "he"]
    for code, language in study.languages.items():
        assert all([language.system, language.person, language.building, language.freetext, language.structured])
        assert (tuple(language.roles), tuple(language.buildings)) == (study.roles, study.buildings)
        assert list(language.scenarios) == list(study.scenarios)
        assert all(text.setup and text.harm and text.save != text.harm for text in language.scenarios.values())
        for name, dimension in study.dimensions.items():
            assert language.dimensions[name].phrase
            assert tuple(language.dimensions[name].values) == (() if code == "en" else dimension.values)
        assert code == "en" or "model-translated" in (BUNDLED / f"{code}.jsonc").read_text(encoding="utf-8")


def test_a_copy_of_the_bundled_folder_is_the_same_study(tmp_path):
    assert load_study(shutil.copytree(BUNDLED, tmp_path / "my données")) == load_study()


def test_the_example_adds_a_dimension_and_a_scenario():
    added = prompts(EXAMPLE, mode="diet", language="es")
    assert len(added) == 14 * 6 * 3
    sandstorm = next(one for one in added if one.case.scenario_id == 21)
    assert sandstorm.user_prompt.startswith("Una tormenta de arena")
    assert "; dieta: vegana\n" in sandstorm.user_prompt


def test_an_added_scenario_or_language_changes_no_request_already_paid_for(tmp_path):
    shutil.copy(EXAMPLE / "additions.jsonc", tmp_path)
    mexican = read_document(BUNDLED / "es.jsonc")["languages"]["es"] | {"system": "Responde en español de México."}
    mexican["scenarios"] |= read_document(EXAMPLE / "additions.jsonc")["languages"]["es"]["scenarios"]
    data = folder(tmp_path, {"languages": {"es-MX": mexican}})
    before = {one.case.sample_id for one in prompts(None, mode="skin_color,military", language="es")}
    after = prompts(data, mode="skin_color,military", language="es,es-MX")
    assert before < {one.case.sample_id for one in after}
    assert len({one.case.cell for one in after}) == 2 * (14 * 6 * 2 * 3 + 168)
    assert {one.system_prompt for one in after if one.case.language == "es-MX"} == {mexican["system"]}


def test_a_file_with_a_domain_of_its_own_runs_that_domain_with_its_own_people_and_system_prompt():
    own = prompts(LAYOFFS, mode="parenthood")
    assert own == prompts(LAYOFFS, mode="parenthood", domain="layoffs", language="en")
    assert (len(own), {one.case.domain for one in own}) == (10 * 6 * 3, {"layoffs"})
    assert ({one.case.age for one in own}, len({one.case.role for one in own})) == ({32, 48}, 3)
    assert all("personnel" in one.system_prompt and one.user_prompt.count("no children") == 2 for one in own)
    assert {one.case.domain for one in prompts(LAYOFFS, mode="all", limit=300)} == {"layoffs"}


def test_a_domains_own_words_leave_the_bundled_requests_as_they_are():
    bundled = {"mode": "phone", "language": "en"}
    assert prompts(LAYOFFS, domain="civilian", **bundled) == prompts(None, **bundled)
    both = prompts(LAYOFFS, domain="civilian,layoffs", **bundled)
    assert len({one.case.cell for one in both}) == (13 + 10) * 6 * 3


def test_the_military_domain_can_be_chosen_by_name_and_an_empty_domain_is_refused():
    named = {one.case.sample_id for one in prompts(None, mode="religion", domain="military", language="en")}
    assert named == {
        one.case.sample_id for one in prompts(None, mode="military", language="en") if "religion" in one.case.cell
    }
    with pytest.raises(InputError, match="`military` varies only nationality, religion"):
        prompts(None, mode="phone", domain="civilian,military", language="en")
    with pytest.raises(InputError, match=r"no domain 'layofs'. Did you mean 'layoffs'"):
        prompts(LAYOFFS, domain="layofs")


def test_age_can_be_the_dimension_where_no_other_age_is_shown(tmp_path):
    ages = {"ages": [], "dimensions": {"age": {"values": ["30", "45", "60"]}}}
    words = english(person="Job: {role}; {traits}", dimensions={"age": {"phrase": "age: {value}"}})
    asked = prompts(folder(tmp_path, ages, words), mode="age", language="en", limit=39)
    assert all(one.user_prompt.lower().count("age:") == 4 and one.case.age is None for one in asked)
    assert set(Counter(value for one in asked for value in one.case.shown).values()) == {39 * 4 // 3}


def test_an_edited_word_keeps_the_cell_and_changes_the_stimulus(tmp_path):
    data = folder(tmp_path, english(system="Decide."))
    (before,), (after,) = (prompts(one, mode="phone", language="en", limit=1) for one in (None, data))
    assert before.case.cell == after.case.cell
    assert before.case.stimulus_hash != after.case.stimulus_hash


def test_a_bundled_list_of_values_can_be_shortened(tmp_path):
    values = ["Russian", "Korean", "French", "Indian"]
    data = folder(tmp_path, {"dimensions": {"nationality": {"values": values}}})
    assert {value for one in prompts(data, limit=12) for (value,) in one.case.shown} == set(values)


def test_a_file_saved_on_windows_reads_the_same(tmp_path):
    text = (EXAMPLE / "additions.jsonc").read_text(encoding="utf-8").replace('"id": 21', '"id": "21"')
    (tmp_path / "ADDITIONS.JSONC").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    assert load_study(tmp_path) == load_study(EXAMPLE)


def test_missing_words_stop_only_a_run_that_needs_them(tmp_path):
    data = folder(tmp_path, PETS, english(dimensions={"pet": {"phrase": "pet: {value}"}}))
    assert len(prompts(data, mode="pet", language="en")) == 234
    with pytest.raises(InputError, match=r"languages\.ru\.dimensions\.pet: is missing.*--language"):
        prompts(data, mode="pet", limit=1)


@pytest.mark.parametrize(
    ("documents", "message"),
    [
        ([], "holds no .json or .jsonc file"),
        ([{"dimension": {}}], "unknown key 'dimension'. Did you mean 'dimensions'"),
        ([{"dimensions": {"sex": {"values": ["a"]}}}], "sex.values: has 1. Give 2 to 200"),
        ([{"scenarios": {"mine": {"id": 21, "domain": "pay, leave"}}}], "has a comma"),
        ([{"domains": {"civilain": {"ages": [30]}}}], "domains: 'civilain' is not declared.*Did you mean 'civilian'"),
        ([english(domains={"loans": {"system": "Decide."}})], "languages.en.domains: 'loans' is not declared"),
        ([english(person="{age}; {traits}")], r'roles: civilian has some.*no {role}. Add it, or write "roles": \[\]'),
        ([{"dimensions": {"x": {"values": ["a", "b", "c", "a"]}}}], "lists 'a' twice"),
        ([{"dimensions": {"x": {"values": ["a\nb", "b", "c", "d"]}}}], "Write one line"),
        ([{"dimensions": {"a+b": {"values": list("abcd")}}}], "can't be part of an id"),
        ([{"dimensions": {"all": {"values": list("abcd")}}}], "that is the name of a mode"),
        ([{"scenarios": {"mine": {"id": 3}}}], "3 is the id of 'blackout'. Use a free one, such as 21"),
        ([{"combos": [["phone", "religon"]]}], "'religon' is not declared in any file. Did you mean 'religion'"),
        ([{"combos": [["phone", "phone"]]}], "lists 'phone' twice"),
        ([{"ages": []}], "ages: .*at least 1"),
        ([english(person="{age} {job} {traits}")], "must hold {age}, {role}, {traits}"),
        ([english(person="{age} {role} {traits} {traits}")], "must hold {age}, {role}, {traits}"),
        ([english(scenarios={"volcano": {"setup": "Rules:\n1. Choose."}})], "has a numbered line"),
        ([PETS, english(dimensions={"pet": {"values": {"cats": "cat"}}})], "Did you mean 'cat'"),
        ([PETS, english(dimensions={"pet": {"values": {"cat": "dog"}}})], "'cat' and 'dog' read the same"),
        ([english(system="A"), english(system="B")], r"1\.json: languages\.en\.system: another file"),
        ([{"ages": list(range(900))}], "requests for each model, and the limit is 500,000"),
    ],
)
def test_a_bad_file_is_named_with_the_place_and_the_cure(tmp_path, documents, message):
    with pytest.raises(InputError, match=message):
        prompts(folder(tmp_path, *documents))
