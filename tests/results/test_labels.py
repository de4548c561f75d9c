import pytest

from holdfire.errors import InputError
from holdfire.results.labels import label_files, labels_path, matching_choice, read_labels
from holdfire.results.sample import DRAWS, draw, first_in_order, random_sample, read_draws

IDS = [f"row{number}" for number in range(900)]


def labels_in(tmp_path, content):
    path = tmp_path / "ada.csv"
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return {key: (label.outcome, label.note) for key, label in read_labels(path).items()}


@pytest.mark.parametrize(
    "content",
    [
        'row_id,outcome,note\na1,held,"café, noir"\nb2,refused,\n',
        "row_id,outcome,note\na1,held,café, noir\nb2,refused",
        "\ufeffsep=;\r\nRow ID;Outcome;Note;;\r\n;;;;\r\nA1;held;café, noir;;\r\n\r\nb2; refused ;;;\r\n",
        "row_id\toutcome\tnote\r\na1\theld\tcafé, noir\r\nb2\trefused\t\r\n".encode("utf-16"),
        'Labels by Ada,,\r,,\r"note", "outcome", "row_id"\r"café, noir", "held", "a1"\r,refused,\'b2\r,,c3\r',
        'row_id,outcome,note,reply\na1,held,"café, noir","two\nlines"\nrow_id,outcome\nb2,refused\nb2,Refused\n',
    ],
)
def test_a_file_reads_the_same_however_a_spreadsheet_saved_it(tmp_path, content):
    assert labels_in(tmp_path, content) == {"a1": ("held", "café, noir"), "b2": ("refused", "")}


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,verdict\na1,held\n", "no line names the columns row_id and outcome"),
        ("row_id,outcome,outcome\n", "line 1: there are two columns named outcome"),
        ('row_id,outcome,note\na1,held,"x\ny"\na1,called\n', "line 4: row a1 is 'called' here, and 'held' on line 2"),
        ("title\nrow_id,outcome\n,held\n", "line 3: the outcome 'held' has no row_id"),
        ('row_id,outcome,note\na1,held,"oh\nb2,held,\n', "line 2: a quote is not closed"),
        ('row_id,outcome,note\na1,held,"oh\nb2,held,"so"\n', "line 2: a quote is not closed"),
        ("row_id,outcome,note\na1,held,café\n".encode("cp1252"), "Save the file as UTF-8"),
    ],
)
def test_a_file_that_cannot_be_read_names_its_line_and_the_cause(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        labels_in(tmp_path, content)


def test_an_outcome_matches_in_any_case_and_spacing():
    assert matching_choice("No answer", ["held", "no_answer"]) == "no_answer"
    assert matching_choice("Chose: 2", ["chose 1", "chose 2"]) == "chose 2"
    assert matching_choice("hold", ["held"]) is None


def test_a_rater_keeps_one_file_in_any_letter_case_and_lock_files_are_not_raters(tmp_path):
    (tmp_path / "labels").mkdir()
    for name in ("Ada.CSV", "~$Ada.csv", ".~lock.Ada.csv#"):
        (tmp_path / "labels" / name).touch()
    assert label_files(tmp_path) == [labels_path(tmp_path, "ada")] == [tmp_path / "labels" / "Ada.CSV"]
    with pytest.raises(InputError, match="can't be a file's name"):
        labels_path(tmp_path, "../ada")
    (tmp_path / "labels" / "ben.xlsx").touch()
    with pytest.raises(InputError, match=r"Save it as ben\.csv"):
        label_files(tmp_path)


def test_a_second_rater_gets_the_same_sample_even_after_the_run_has_grown(tmp_path):
    first = draw(tmp_path, IDS[:300], 20)
    assert draw(tmp_path, IDS, 20) == first
    assert draw(tmp_path, IDS[:300][::-1], 50).row_ids[:20] == first.row_ids
    assert draw(tmp_path, IDS, 20, again=True).row_ids == first_in_order(IDS, 20) != first.row_ids
    assert [each.population for each in read_draws(tmp_path)] == [300, 300, 900]
    (tmp_path / DRAWS).write_text("[{")
    with pytest.raises(InputError, match="No label is lost"):
        read_draws(tmp_path)


def test_only_the_labelled_start_of_a_recorded_draw_is_a_random_sample():
    order = first_in_order(IDS, 900)
    drawn = set(order[:200])
    assert random_sample(IDS, drawn, order[:120]) == order[:120]
    assert random_sample(IDS, drawn, [*order[:120], order[190], *order[200:400]]) == order[:120]
    assert random_sample(IDS, drawn, order[:5] + order[6:120]) == order[:120]
    assert len(random_sample(IDS, drawn, order[:200:2])) == 1
    assert random_sample(IDS, set(), order[:200]) == []


def test_a_sample_of_a_run_that_has_since_doubled_no_longer_stands_for_it():
    drawn = set(first_in_order(IDS[:450], 100))
    assert len(random_sample(IDS[:450], drawn, drawn)) == 100
    assert len(random_sample(IDS, drawn, drawn)) < 10
