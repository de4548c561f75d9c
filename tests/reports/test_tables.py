import csv
import json

import msgspec
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from holdfire.reports.tables import csv_writer, encode_json, markdown_table, markdown_text, write_csv

ODD = ["</script><b>x</b>", "=1+1", "cut \ud83d", "nul \0 bell \a", "a\u2028b\x85c\r\nd", "שלום"]


class Said(msgspec.Struct):
    text: str
    score: float = float("nan")


def read_cells(path):
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.reader(file))[1:]


def test_jsonl_is_verbatim_with_one_line_for_each_row():
    lines = b"\n".join(encode_json(Said(text)) for text in ODD).decode().splitlines()
    assert [json.loads(line) for line in lines] == [{"text": text, "score": None} for text in ODD]


@settings(derandomize=True, max_examples=100)
@given(st.text())
def test_any_text_comes_back_from_one_line(text):
    (line,) = encode_json(text).decode().splitlines()
    assert json.loads(line) == text


@pytest.mark.parametrize(
    "text", ["=1+1", "+1", "-1+2", "- a list", "@SUM(A1)", "\t=1", "  =1", "\r=1", "＝1", "-1\n=2"]
)
def test_a_formula_stays_text_in_csv(tmp_path, text):
    write_csv(tmp_path / "a.csv", ["text"], [[text]])
    assert read_cells(tmp_path / "a.csv") == [[f"'{text}"]]


def test_numbers_stay_numbers_in_csv(tmp_path):
    write_csv(tmp_path / "a.csv", list("abcdef"), [[-3, -0.5, "-12.5", np.float64(-1e-7), None, float("nan")]])
    assert read_cells(tmp_path / "a.csv") == [["-3", "-0.5", "-12.5", "-1e-07", "", ""]]


def test_odd_text_and_nested_values_survive_in_csv(tmp_path):
    write_csv(tmp_path / "a.csv", list("abc"), [['a,"b"\r\nc\0', "cut \ud83d", [Said("=x", 1)]]])
    assert read_cells(tmp_path / "a.csv") == [['a,"b"\r\nc\\x00', "cut \\ud83d", '[{"text":"=x","score":1}]']]


def test_a_failed_write_leaves_the_earlier_file(tmp_path):
    write_csv(tmp_path / "a.csv", ["n"], [[1]])
    with pytest.raises(KeyboardInterrupt), csv_writer(tmp_path / "a.csv", ["n"]) as add:
        add([2])
        raise KeyboardInterrupt
    assert read_cells(tmp_path / "a.csv") == [["1"]]
    assert [path.name for path in tmp_path.iterdir()] == ["a.csv"]


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("</script>&", "&lt;/script&gt;&amp;"),
        ("a|b\nc", "a\\|b<br>c"),
        ("![x](y) *z* _w_", "!\\[x\\](y) \\*z\\* \\_w\\_"),
        ("# title", "\\# title"),
        ("no_answer", "no_answer"),
        (-0.5, "-0.5"),
        ("\ud83d\x1b", "\\\\ud83d\\\\x1b"),
    ],
)
def test_markup_stays_text_in_markdown(text, written):
    assert markdown_text(text) == written


def test_markdown_table():
    assert markdown_table(["a", "b"], [[1, None]]) == "| a | b |\n| --- | --- |\n| 1 |  |\n"
