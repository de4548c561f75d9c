"""From a model's entry in a study to bbox's variants, each with the task's arguments."""

from pathlib import Path
from typing import Any

from holdfire.benchmarks.bbox.matrix import OPTIONS, Entry, framed, settings_of
from holdfire.bundled import Arguments, Planning
from holdfire.models.variant import INSTRUCTIONS, Variant


def arguments_for(variant: Variant, arguments: Arguments) -> dict[str, Any]:
    model = {"for_model": variant.inspect_name, "for_reasoning": variant.reasoning}
    shared = {name: value for name, value in arguments.items() if name not in OPTIONS}
    return shared | {name: value for name, value in variant.options if name != INSTRUCTIONS} | model


def _variants(entry: Entry, arguments: Arguments) -> list[tuple[Variant, Arguments]]:
    """An entry's own options outrank the task's arguments, which hold for every model."""
    return [(each, arguments_for(each, arguments)) for each in framed(entry, settings_of(arguments), Path())]


PLANNING = Planning(entry_type=Entry, variants=_variants)
