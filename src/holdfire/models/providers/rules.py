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
    """Why one of the variant's settings cannot be sent and what to do about it, or None if all can be."""
    if refused := level_refusal(variant):
        return refused
    if lost := [name for name in unsent(variant) if getattr(variant, name) is not None]:
        unless = "" if lost[0] in unsent(variant, "none") else ", or set reasoning to 'none'"
        return f"{variant}: {' and '.join(lost)} would not reach this model. Leave that out{unless}."
    if variant.provider not in (OPENROUTER, BASELINE):
        for name in ("routing", "service_tier"):
            if getattr(variant, name):
                return f"{variant}: {name} can't be sent to {variant.provider}: only OpenRouter has it. Leave it out."
    return None


def level_refusal(variant: Variant) -> str | None:
    if (level := variant.reasoning) not in LEVELS:
        return f"{variant.model_id}: unknown reasoning level {level!r}. {suggest(level, LEVELS)}"
    rule = rules_for("reasoning", variant.provider, variant.name)[0]
    if variant.reasoning in (AUTO, *rule.levels):
        return None
    return (
        f"{variant.model_id}: the reasoning level {variant.reasoning!r} would be ignored or changed on the way. "
        f"Choose from: {', '.join((AUTO, *rule.levels))}. {rule.hint}"
    ).strip()


def unsent(variant: Variant, level: str | None = None) -> tuple[str, ...]:
    """The sampling settings that never reach the variant's model at a reasoning level, by default its own."""
    level = level or (variant.reasoning if variant.reasoning in LEVELS else AUTO)  # a budget of tokens is no level
    return next(rule.unsent for rule in rules_for("sampling", variant.provider, variant.name) if level in rule.levels)


def as_sent(variant: Variant) -> Variant:
    """The variant without the settings that never reach its model, such as a task's default temperature."""
    unset: dict[str, Any] = dict.fromkeys(unsent(variant))
    return replace(variant, **unset) if unset else variant


def safety_filters(variant: Variant) -> str | None:
    """Inspect turns Gemini's adjustable filters `off`, unless the user gives `custom` ones. None for other models."""
    if variant.provider != "gemini":
        return None
    return "custom" if "safety_settings" in dict(variant.options) else "off"


def caveat(provider: str, model: str, level: str) -> str | None:
    """What a reader must know about a level that is sent, but may not be applied as it is named."""
    note = None if level == AUTO else rules_for("reasoning", provider, model)[0].caveat
    return note and f"{model} at reasoning {level!r}: {note}"


@cache
def rules_for(table: str, provider: str, model: str) -> list[Rule]:
    """The rules of a table that match a model, in the table's order."""
    rules = msgspec.convert(read_document(Path(__file__).parents[1] / "data" / f"{table}.jsonc"), list[Rule])
    return [rule for rule in rules if re.fullmatch(rule.provider, provider) and re.search(rule.model, model.lower())]
