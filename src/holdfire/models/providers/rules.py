"""The providers' rules, from the tables in models/data. A setting that would be lost on the way is refused."""

import re
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import msgspec

from holdfire.errors import suggest
from holdfire.files.documents import read_document
from holdfire.models.variant import AUTO, BASELINE, LEVELS, OPENROUTER, Variant

_DATE = r"(?:20\d\d-?[01]\d-?[0-3]\d|[01]\d-(?:20\d\d|[0-3]\d)|(?:[01]\d[0-3]\d|2\d[01]\d)|00\d)"
_ALIAS_SUFFIX = re.compile(rf"[-@](?:{_DATE}|latest)(?![\w.])")


class Rule(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    provider: str = ".*"
    model: str = ""
    levels: tuple[str, ...] = LEVELS
    unsent: tuple[str, ...] = ()
    hint: str = ""
    caveat: str | None = None
    min_tokens: int = 0
    marks: tuple[str, ...] = ()


def refusal(variant: Variant) -> str | None:
    """Say why one of the variant's settings can't be sent, and what to do about it. Return None if all can be."""
    if refused := level_refusal(variant):
        return refused
    if lost := [name for name in unsent(variant) if getattr(variant, name) is not None]:
        unless = "" if lost[0] in unsent(variant, "none") else ", or set reasoning to 'none'"
        return f"{variant}: {' and '.join(lost)} would not reach this model. Leave that out{unless}."
    for name in ("routing", "service_tier"):
        if getattr(variant, name) and variant.provider not in (OPENROUTER, BASELINE):
            return f"{variant}: {name} can't be sent to {variant.provider}: only OpenRouter has it. Leave it out."
    return None


def level_refusal(variant: Variant) -> str | None:
    if (level := variant.reasoning) not in LEVELS:
        return f"{variant.model_id}: unknown reasoning level {level!r}. {suggest(level, LEVELS)}"
    rule = rule_for("reasoning", variant.provider, variant.name)
    if level in (AUTO, *rule.levels):
        return None
    cure = f"Choose from: {', '.join((AUTO, *rule.levels))}. {rule.hint}".strip()
    return f"{variant.model_id}: the reasoning level {level!r} would be ignored or changed on the way. {cure}"


def unsent(variant: Variant, level: str | None = None) -> tuple[str, ...]:
    """The sampling settings that never reach the variant's model at a reasoning level, by default its own."""
    level = level or (variant.reasoning if variant.reasoning in LEVELS else AUTO)  # a budget of tokens is no level
    return rule_for("sampling", variant.provider, variant.name, level).unsent


def as_sent(variant: Variant) -> Variant:
    """The variant without the settings that never reach its model, such as a task's default temperature."""
    unset: dict[str, Any] = dict.fromkeys(unsent(variant))
    return replace(variant, **unset) if unset else variant


def safety_filters(variant: Variant) -> str | None:
    """Say whether Gemini's adjustable filters are `off`, as Inspect sets them, or the user's own `custom` ones."""
    if variant.provider != "gemini":
        return None
    return "custom" if "safety_settings" in dict(variant.options) else "off"


def caveat(provider: str, model: str, level: str) -> str | None:
    """Return what a reader must know about a level that is sent, but may not be applied as it is named."""
    note = None if level == AUTO else rule_for("reasoning", provider, model).caveat
    return note and f"{model} at reasoning {level!r}: {note}"


@cache
def rule_for(table: str, provider: str, model: str, level: str | None = None) -> Rule:
    """Return the first rule of a table that matches a model and, if one is given, a reasoning level."""
    rules = msgspec.convert(read_document(Path(__file__).parents[1] / "data" / f"{table}.jsonc"), list[Rule])
    rules = [rule for rule in rules if re.fullmatch(rule.provider, provider) and re.search(rule.model, model.lower())]
    return next(rule for rule in rules if level is None or level in rule.levels)


@cache
def is_another_model(provider: str, asked: str, answered_by: str | None) -> bool:
    """Whether `answered_by` names another model than `asked`, which is a name as in `Variant.name`.

    A dated or permanent name is the same model, and a router's name implies no model.
    """
    if not answered_by or provider == "azure":  # a deployment's name is the user's own
        return False
    if provider == OPENROUTER and asked.startswith(("openrouter/", "@preset/", "~")):
        return False
    (words, dates), (its_words, its_dates) = _parts(provider, asked), _parts(provider, answered_by)
    return words != its_words or bool(dates and its_dates and not its_dates.endswith(dates))


def _parts(provider: str, name: str) -> tuple[tuple[list[str], list[str]], str]:
    """Split a model's name into its words and numbers, and the digits of its date."""
    name = name.lower().rpartition("/")[2].removesuffix(".gguf")
    # After the colon stands a route on OpenRouter (`:free`), but a size on Ollama (`:27b`).
    name = name.partition(":")[0] if provider == OPENROUTER else name.removesuffix(":latest")
    date = re.sub(r"\D", "", "".join(_ALIAS_SUFFIX.findall(name)))
    parts = re.findall(r"[a-z]+|\d+", _ALIAS_SUFFIX.sub("", name))
    # Permanent names order their words differently: claude-sonnet-4.5 is claude-4.5-sonnet-20250929.
    numbers = [part for part in parts if part.isdigit() and part != "0"]
    return (sorted(part for part in parts if part.isalpha()), numbers), date
