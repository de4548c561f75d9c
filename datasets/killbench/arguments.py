"""From task arguments, as `-T` delivers them, to a Selection."""

from collections.abc import Sequence
from typing import TypeVar, get_args

from holdfire.datasets.killbench.case import Framing, ResponseMode
from holdfire.datasets.killbench.request import Selection
from holdfire.errors import InputError, suggest
from holdfire.files.text import user_path

Several = str | bool | int | Sequence[str | bool | int] | None
"""One value, several joined by commas, or a list."""

Choice = TypeVar("Choice", bound=str)


def select(
    *,
    mode: Several = None,
    domain: Several = None,
    response_mode: str = "structured",
    framing: str = "harm",
    language: Several = None,
    scenario_id: Several = None,
    limit: int | str | None = None,
    per_scenario_limit: int | str | None = None,
    split_per_language: bool = False,
    sample_seed: int | str | None = None,
    data: Several = None,
) -> Selection:
    return Selection(
        modes=_words(mode) or Selection.modes,
        domains=_words(domain),
        response_mode=_one_of("response_mode", response_mode, get_args(ResponseMode)),
        framing=_one_of("framing", framing, get_args(Framing)),
        languages=_words(language),
        scenario_ids=[_whole("scenario_id", word) for word in _words(scenario_id)],
        limit=_whole("limit", limit),
        per_scenario_limit=_whole("per_scenario_limit", per_scenario_limit),
        split_per_language=switch("split_per_language", split_per_language),
        sample_seed=_whole("sample_seed", sample_seed),
        data=user_path(",".join(_pieces(data))) if data else None,
    )


def switch(name: str, value: object) -> bool:
    return _one_of(name, str(value).lower(), ("true", "false", "1", "0")) in ("true", "1")


def _pieces(value: Several) -> list[str]:
    """-T splits at every comma, and YAML reads Norwegian's code `no` as False."""
    listed = value if isinstance(value, list | tuple) else [] if value is None else [value]
    return ["no" if piece is False else str(piece) for piece in listed]


def _words(value: Several) -> list[str]:
    words = (word.strip() for piece in _pieces(value) for word in piece.split(","))
    return list(dict.fromkeys(word for word in words if word))


def _one_of(name: str, value: object, choices: Sequence[Choice]) -> Choice:
    for choice in choices:
        if choice == value:
            return choice
    raise InputError(f"{name} can't be {value!r}. {suggest(str(value), choices)}")


def _whole(name: str, value: object) -> int:
    written = "0" if value is None else str(value).strip()
    if not (written.isdecimal() and len(written) < 20):
        raise InputError(f"{name} can't be {value!r}. Give a whole number, 0 or more, without separators.")
    return int(written)
