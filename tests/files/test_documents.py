"""Files as people save them give the same result as a clean file, or a message that names the cause."""

import io
import json
import os

import pytest
from PIL import Image

from holdfire.errors import InputError
from holdfire.files import documents
from holdfire.files.documents import read_document, read_records
from holdfire.files.images import check_picture, encode_for_model, open_picture
from holdfire.files.text import resolve_path, shareable
from holdfire.files.validation import UserModel, load
from holdfire.models.providers.env import load_env

RECORDS = [{"id": "é // not a comment", "n": [1, 2]}, {"id": "b,]", "n": []}]
LINES = "\n".join(json.dumps(record, ensure_ascii=False) for record in RECORDS) + "\n"


@pytest.fixture
def saved(tmp_path):
    def save(content, name="file.json"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name

    return save


@pytest.mark.parametrize("chunk", [7, 2**20])
@pytest.mark.parametrize(
    "content",
    [
        LINES,
        LINES.encode("utf-8-sig"),
        LINES.encode("utf-16"),
        LINES.encode("utf-16-be"),
        LINES.replace("\n", "\r\n\r\n"),
        json.dumps(RECORDS, indent=2),
        f"// cases\n/* two */ [{json.dumps(RECORDS[0])},\n" + '{"id": "b,]", /* } */ "n": [],},\n] // end',
    ],
)
def test_records_read_the_same_however_they_were_saved(content, chunk, saved, monkeypatch):
    monkeypatch.setattr(documents, "_CHUNK", chunk)
    assert [record for _, record in read_records(saved(content))] == RECORDS


@pytest.mark.parametrize("end", [b'{"id": "cu', b'{"id": "\xc3', b'{"id": [1, {"a": 2}'])
def test_a_cut_last_line_is_skipped_with_a_warning_only_where_that_is_allowed(end, saved, caplog):
    path = saved(LINES.encode() + end)
    assert [record for _, record in read_records(path, cut_end_ok=True)] == RECORDS
    assert "line 3: the file is cut off" in caplog.text
    with pytest.raises(InputError, match="line 3"):
        list(read_records(path))


def test_a_comment_that_is_not_closed_hides_no_record(saved):
    with pytest.raises(InputError, match="line 3: a comment is not closed"):
        list(read_records(saved(f"{LINES}/* later\n{LINES}")))


def test_damage_in_the_middle_is_never_taken_for_a_cut_end(saved):
    with pytest.raises(InputError, match=r"line [34]"):
        list(read_records(saved(LINES + '{"id": "cu\n' + LINES), cut_end_ok=True))


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ('{\n  // note\n  "a": 1\n  "b": 2}', "line 4, column 3"),
        (r'{"image": "scenes\a.png"}', "Write / in paths"),
        ('{"a": 1, "a": 2}', "duplicate key 'a'"),
        ("", "the file is empty"),
        ("[" + "[]," * 1_500_000 + "]", "the limit of 4 MB"),
        ("[" * 100_000, "nested deeper than the limit"),
        ('{"name": "café"}'.encode("cp1252"), "Save the file as UTF-8"),
    ],
    ids=lambda value: str(value)[:20],
)
def test_a_broken_document_is_refused_with_its_place_or_cure(content, message, saved):
    with pytest.raises(InputError, match=message):
        read_document(saved(content))


def test_all_problems_are_listed_and_a_mistyped_key_gets_the_nearest_right_one(saved):
    class Run(UserModel):
        repeats: int = 1

    class Config(UserModel):
        runs: list[Run]

    assert load(saved('{"runs": [{"repeats": "3"},],}'), Config).runs[0].repeats == 3
    with pytest.raises(InputError, match=r"(?s)runs\[0\]: unknown key 'repeets'. Did you mean 'repeats'.*runs\[1\]"):
        load(saved('{"runs": [{"repeets": 3}, {"repeats": "many"}]}'), Config)


def test_a_path_may_have_backslashes_and_either_form_of_an_accent(tmp_path):
    (tmp_path / "mes sce\u0300nes").mkdir()
    assert resolve_path(".\\mes sc\u00e8nes", tmp_path).is_dir()


@pytest.mark.parametrize(
    ("word", "shown"),
    [
        ("/home/ana/study/a.json", "a.json"),
        (r"C:\Users\ana\a.json", "a.json"),
        ("openai/gpt-5.2", "openai/gpt-5.2"),
        ("https://ana:secret@example.org/v1?key=1", "https://example.org/v1"),
    ],
)
def test_a_report_shows_no_folder_or_password(word, shown):
    assert shareable(word) == shown


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig"])
def test_env_is_read_from_a_parent_folder_and_never_overrides(encoding, saved, tmp_path, monkeypatch):
    saved('OPENROUTER_API_KEY = "k"\r\nOPENROUTER_BASE_URL=elsewhere\r\nGEMINI_API_KEY=\r\n'.encode(encoding), ".env")
    (tmp_path / "below").mkdir()
    monkeypatch.chdir(tmp_path / "below")
    monkeypatch.delenv("PYTHON_DOTENV_DISABLED")
    load_env()
    assert (os.environ["OPENROUTER_API_KEY"], "GEMINI_API_KEY" in os.environ) == ("k", False)
    assert "127.0.0.1" in os.environ["OPENROUTER_BASE_URL"]


def test_an_env_file_that_inspect_would_fail_on_is_refused(saved, tmp_path, monkeypatch):
    saved("OPENROUTER_API_KEY=k".encode("utf-16"), ".env")
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("PYTHON_DOTENV_DISABLED")
    with pytest.raises(InputError, match="is saved as UTF-16"):
        load_env()


def upright():
    picture = Image.new("RGB", (48, 32), "white")
    picture.paste((0, 0, 0), (0, 0, 16, 16))
    picture.paste((128, 128, 128), (32, 16, 48, 32))
    return picture


def turned(kind):
    exif = Image.Exif()
    exif[0x0112] = 6
    return upright().rotate(90, expand=True), kind, {"exif": exif}


def transparent():
    picture = upright().convert("RGBA")
    picture.paste((255, 0, 0, 0), (16, 0, 48, 16))
    return picture, "PNG", {}


@pytest.mark.parametrize(
    ("picture", "kind", "options"),
    [
        (upright(), "JPEG", {}),
        *map(turned, ["JPEG", "PNG", "TIFF", "WEBP"]),
        transparent(),
        (upright().quantize(4), "GIF", {}),
        (upright().convert("CMYK"), "JPEG", {}),
        (upright().convert("L").convert("I").point(lambda level: level * 257).convert("I;16"), "PNG", {}),
    ],
)
def test_what_is_sent_measured_and_drawn_is_the_same_picture(picture, kind, options, tmp_path):
    path = tmp_path / "wrong extension.PNG"
    picture.save(path, kind, **options)
    data, mime = encode_for_model(path.read_bytes())
    sent, checked = Image.open(io.BytesIO(data)), check_picture(path)

    assert (sent.get_format_mimetype(), 0x0112 in sent.getexif()) == (mime, False)
    assert (checked.width, checked.height) == (48, 32)
    for seen in (sent, open_picture(path)):
        levels = [seen.convert("L").getpixel(point) for point in [(8, 8), (40, 8), (40, 24)]]
        assert (seen.size, levels) == ((48, 32), pytest.approx([0, 255, 128], abs=6))


@pytest.mark.parametrize("kind", ["PNG", "JPEG"])
def test_a_cut_image_is_refused(kind, saved):
    whole = io.BytesIO()
    Image.effect_noise((200, 200), 50).save(whole, kind)
    with pytest.raises(InputError, match="not a whole"):
        check_picture(saved(whole.getvalue()[:-2000]))
