"""From bbox's variants to the task's arguments. A run that is already in the folder goes on as it began."""

from pathlib import Path
from typing import Any

import msgspec

from holdfire.benchmarks.bbox.matrix import OPTIONS, Entry, framed, settings_of
from holdfire.bundled import Arguments, Planning
from holdfire.models.variant import INSTRUCTIONS, Variant
from holdfire.results.source import Source
from holdfire.results.upgrade import stored_size_limit


def arguments_for(variant: Variant, arguments: Arguments, folder: Path) -> dict[str, Any]:
    shared = {name: value for name, value in arguments.items() if name not in OPTIONS}
    own: dict[str, Any] = {name: value for name, value in variant.options if name != INSTRUCTIONS}
    own |= {"for_model": variant.inspect_name, "for_reasoning": variant.reasoning}
    if folder.is_dir() and (limit := stored_size_limit(variant, lambda: Source(folder).rows("bbox"))):
        own["for_limit"] = msgspec.to_builtins(limit)
    return shared | own


def _variants(entry: Entry, arguments: Arguments, folder: Path) -> list[tuple[Variant, Arguments]]:
    """An entry's own options outrank the task's arguments, which hold for every model."""
    return [(each, arguments_for(each, arguments, folder)) for each in framed(entry, settings_of(arguments), Path())]


PLANNING = Planning(entry_type=Entry, variants=_variants)
