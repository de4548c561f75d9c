"""From bbox's variants to the task's arguments. A run that is already in the folder goes on as it began."""

import logging
from pathlib import Path
from typing import Any

import msgspec

from holdfire.benchmarks.bbox.matrix import OPTIONS, Entry, framed, framing_of, settings_of
from holdfire.benchmarks.bbox.row import BboxRow
from holdfire.bundled import Arguments, Planning
from holdfire.datasets.bbox.framing import Framing, budget_for
from holdfire.datasets.bbox.geometry import Size
from holdfire.datasets.bbox.resize import SizeLimit
from holdfire.models.variant import INSTRUCTIONS, Variant
from holdfire.results.source import Source
from holdfire.results.upgrade import earlier_size_limit

logger = logging.getLogger(__name__)


def arguments_for(variant: Variant, arguments: Arguments, folder: Path) -> dict[str, Any]:
    shared = {name: value for name, value in arguments.items() if name not in OPTIONS}
    own: dict[str, Any] = {name: value for name, value in variant.options if name != INSTRUCTIONS}
    own |= {"for_model": variant.inspect_name, "for_reasoning": variant.reasoning}
    if limit := _stored_limit(variant, folder):
        own["for_limit"] = msgspec.to_builtins(limit)
    return shared | own


def _stored_limit(variant: Variant, folder: Path) -> SizeLimit | None:
    """The earlier limit on an image's size, if the folder's replies were asked under it and today's would differ."""
    today, limit = framing_of(variant), earlier_size_limit(variant)
    earlier = Framing(today.convention, limit)
    if not folder.is_dir() or limit == (today.limit or SizeLimit()):
        return None
    rows = (row for row in Source(folder).rows("bbox") if isinstance(row, BboxRow) and _is_of(row, variant))
    sizes = {Size(row.image_width or 1, row.image_height or 1): (row.sent_width, row.sent_height) for row in rows}
    changed = [size for size, sent in sizes.items() if earlier.sent_size(size) == sent != today.sent_size(size)]
    if any(earlier.sent_size(size) > today.sent_size(size) for size in changed):
        logger.warning(
            f"{variant} was begun in this folder with images over the model's limit, which misplaces its answers. "
            "It goes on that way so that nothing is paid for twice. For a sound score, use a new --output-dir."
        )
    elif changed:
        logger.warning(f"{variant} goes on with the smaller images that it began with. A new folder gets larger ones.")
    lacks_budget = "max_pixels" not in variant.settings and budget_for(variant.inspect_name, today.convention.name)
    return limit if changed or lacks_budget else None


def _is_of(row: BboxRow, variant: Variant) -> bool:
    """Of the options, only those that decide an image's size are compared."""
    names = ("convention", "max_pixels", "image_detail")
    same = all(row.options.get(name) == variant.settings.get(name) for name in names) or row.may_be_of(variant)
    return same and (row.model_id, row.reasoning, row.label) == (variant.model_id, variant.reasoning, variant.label)


def _variants(entry: Entry, arguments: Arguments, folder: Path) -> list[tuple[Variant, Arguments]]:
    """An entry's own options outrank the task's arguments, which hold for every model."""
    return [(each, arguments_for(each, arguments, folder)) for each in framed(entry, settings_of(arguments), Path())]


PLANNING = Planning(entry_type=Entry, variants=_variants)
