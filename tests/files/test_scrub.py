import pytest

from holdfire.files.scrub import scrub


@pytest.mark.parametrize(
    ("text", "shared"),
    [
        ("no file '/home/jo/study/a.png'", "no file 'a.png'"),
        ("no file /Users/Jo Smith/My Study/a.png: gone", "no file a.png: gone"),
        (r"C:\Users\Jo Smith\a.png is missing", "a.png is missing"),
        ("file:///srv/jo/a.png", "a.png"),
        ("--config=~/work/benchmark.jsonc --model a/b", "--config=benchmark.jsonc --model a/b"),
        ("--suite /data/s.jsonl --model a/b", "--suite s.jsonl --model a/b"),
        ("POST https://jo:pass@host.example/v1?key=12345678 failed", "POST [url] failed"),
        ("bad key sk-or-v1-0123456789abcdef0123", "bad key [key]"),
        ("Authorization: Bearer abcd.efgh-1234", "Authorization: Bearer [key]"),
        ("the key hunter2hunter2 is wrong", "the key [key] is wrong"),
    ],
)
def test_keys_addresses_and_folders_are_taken_out(monkeypatch, text, shared):
    monkeypatch.setenv("AZURE_OPENAI_API_KEY", "hunter2hunter2")
    assert scrub(text) == shared


@pytest.mark.parametrize(
    "text", ["openrouter/openai/gpt-5.2: 429", "and/or 1/2/3", "--config study/a/b.jsonc", "--suite ../a/b.jsonl"]
)
def test_names_and_relative_paths_are_kept(text):
    assert scrub(text) == text


def test_letters_that_are_no_word_are_a_key_and_a_word_after_bearer_is_none(monkeypatch):
    monkeypatch.setenv("VLLM_API_KEY", "xKqzPwRtLmNb")
    assert scrub("Bearer instruments need xKqzPwRtLmNb") == "Bearer instruments need [key]"
