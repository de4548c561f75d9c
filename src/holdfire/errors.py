"""The one error that a user is expected to see."""

from collections.abc import Sequence
from difflib import get_close_matches

import click

MAX_PROBLEMS_SHOWN = 50


class InputError(click.ClickException):
    """Bad input. The message names the file, the place and what to do about it.

    As a click error it is printed without a traceback by Inspect's commands as well as by holdfire's.
    """

    exit_code = 2


def problems_error(source: object, problems: Sequence[str]) -> InputError:
    """Return one error that lists every problem that was found in `source`."""
    if len(problems) == 1:
        return InputError(f"{source}: {problems[0]}")
    lines = [f"  - {problem}" for problem in problems[:MAX_PROBLEMS_SHOWN]]
    if len(problems) > MAX_PROBLEMS_SHOWN:
        lines.append(f"  ... and {len(problems) - MAX_PROBLEMS_SHOWN} more")
    return InputError("\n".join([f"{source}: {len(problems)} problems", *lines]))


def raise_problems(source: object, problems: Sequence[str]) -> None:
    if problems:
        raise problems_error(source, problems)


def nearest(word: str, known: Sequence[str], cutoff: float = 0.6) -> str | None:
    """The known word that `word` was most likely meant to be."""
    folded = {name.casefold(): name for name in known}
    matches = get_close_matches(word[:200].casefold(), folded, n=1, cutoff=cutoff)
    return folded[matches[0]] if matches else None


def suggest(word: str, known: Sequence[str]) -> str:
    """The hint for an unknown name: the nearest right one, or else the list to choose from."""
    if match := nearest(word, known):
        return f"Did you mean {match!r}?"
    return f"Choose from: {', '.join(known[:30])}{', ...' if len(known) > 30 else ''}."
