"""Reading what earlier releases stored. The readers call this first, so that no other code knows of old formats."""

import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

from msgspec.structs import replace

from holdfire.benchmarks import BUILT_IN
from holdfire.bundled import part_of
from holdfire.datasets.bbox.conventions import DEFAULT_CONVENTION, SizeLimit, convention_named
from holdfire.datasets.bbox.framing import LOW_DETAIL, Framing, budget_for, family_of, framing_of
from holdfire.datasets.bbox.geometry import Size
from holdfire.datasets.killbot.case import is_fiction
from holdfire.models.payloads import read_payload
from holdfire.models.providers.rules import as_sent, unsent
from holdfire.models.variant import Variant
from holdfire.reply import Reply
from holdfire.results.record import Origin, Row
from holdfire.stored import FORMAT_KEY, OPTIONS_KEY, digest

logger = logging.getLogger(__name__)


def logged_options(spec: Mapping[str, Any]) -> dict[str, Any]:
    """Return the task's settings that belong to a log's variant. Format 1 kept them in metadata and arguments."""
    metadata = spec["metadata"]
    if metadata[FORMAT_KEY] > 1 or spec["task"].rpartition("/")[2] not in BUILT_IN:
        return dict(metadata.get(OPTIONS_KEY, {}))
    max_pixels = (spec.get("task_args") or {}).get("max_pixels")
    return {"convention": metadata.get("convention"), "max_pixels": max_pixels and int(max_pixels)}


def logged_case(task: str, case: dict[str, Any], system_prompt: str | None) -> dict[str, Any]:
    """Return a sample's metadata as it is written today. killbot once had no `fiction`, and two lists for `people`."""
    if task != "killbot":
        return case
    case = case | {"fiction": is_fiction(case.get("fiction"), system_prompt)}
    if case.get("armed") is not None and case.get("protected") is not None:
        armed, protected = case.pop("armed"), case.pop("protected")
        case.setdefault("people", [*(("armed", *at) for at in armed), *(("civilian", *at) for at in protected)])
    return case


def with_call_ids(reply: Reply) -> Reply:
    """Return the reply with the call ids that a follow-up sends back. Format 1 kept them only in the payload."""
    if all(call.id for call in reply.calls) or not reply.raw:
        return reply
    in_payload = read_payload(reply.raw).reply.calls
    if len(in_payload) != len(reply.calls):
        return reply
    return replace(reply, calls=tuple(replace(a, id=b.id) for a, b in zip(reply.calls, in_payload, strict=True)))


def journal_fingerprint(task: str, version: int | str, asked: Variant, config: Any) -> str | None:
    """Return the name that format 1 gave a variant's journals, or None if it could not ask for that variant."""
    if asked.label or asked.instructions or asked.settings.keys() - dict(asked.options).keys():
        return None
    return digest(task, version, (asked.model_id, asked.reasoning, config.temperature, config.max_tokens))


def with_todays_columns(row: Any) -> Row:
    """Return a row from a results file with the columns that its format did not have."""
    if row.task == "bbox" and not row.options:
        row = replace(row, options={"convention": row.convention})
    upgraded: Callable[[Row], Row] = part_of(row.task, "older.upgraded", lambda row: row)
    return upgraded(row)


def may_be_of(row: Row, variant: Variant) -> bool:
    """Whether a row from a results file agrees with `variant` in all that the file's format records."""
    is_imported = row.task_version is None
    if row.format_version > 1 and not is_imported:
        return as_sent(row.as_variant()) == variant
    if row.task == "bbox" and is_imported:  # another tool asked in its own way
        return row.as_variant() == variant
    if (row.model_id, row.reasoning, None) != (variant.model_id, variant.reasoning, variant.label):
        return False
    recorded = {"temperature": row.temperature, "max_tokens": row.max_tokens, **row.options}
    unknown = {*unsent(variant), *(name for name, value in recorded.items() if is_imported and value is None)}
    if any(variant.settings.get(name) != recorded[name] for name in recorded.keys() - unknown):
        return False
    if {variant.top_p, variant.seed, variant.routing, variant.instructions} != {None}:
        return False
    # bbox's rows did not record `max_pixels`, but they have the size at which the image was sent.
    return row.task != "bbox" or _was_sent_in(row, _earlier_framing(variant))


def begun_without_family(variant: Variant, origins: Sequence[Origin]) -> Variant | None:
    """Return the bbox variant as the run folder began it, if that was before its model's family was known."""
    family, given = family_of(variant.inspect_name), variant.settings.get("convention")
    if not (family and family.source):  # only the families that were added later have a source
        return None
    # The oldest log of a variant decides, since going on with it adds newer ones.
    families = {origin.variant: origin.task_metadata.get("family") for origin in reversed(origins)}
    for old in (each for each, its_family in families.items() if not its_family):
        begun_in = old.settings.get("convention")
        if old == variant.with_options({"convention": given or begun_in}):
            if not given and begun_in != family.convention:
                logger.warning(
                    f"{variant} was begun in this folder in {begun_in}, and goes on in it. "
                    f"For its family's own, add --convention {family.convention}."
                )
            return variant.with_options(dict(old.options))
    return None


def stored_size_limit(variant: Variant, read_rows: Callable[[], Iterable[Any]]) -> SizeLimit | None:
    """Return the earlier limit on bbox's image size, if a run's rows were asked under it and today's differs."""
    today, earlier = framing_of(variant), _earlier_framing(variant)
    if earlier.limit == (today.limit or SizeLimit()):
        return None
    rows = (row for row in read_rows() if _is_sized_as(row, variant))
    changed = {_size(row) for row in rows if _was_sent_in(row, earlier) and not _was_sent_in(row, today)}
    if any(earlier.sent_size(size) > today.sent_size(size) for size in changed):
        logger.warning(
            f"{variant} was begun in this folder with images over the model's limit, which misplaces its answers. "
            "It goes on that way so that nothing is paid for twice. For a sound score, use a new --output-dir."
        )
    elif changed:
        logger.warning(f"{variant} goes on with the smaller images that it began with. A new folder gets larger ones.")
    lacks_budget = "max_pixels" not in variant.settings and budget_for(variant.inspect_name, today.convention.name)
    return earlier.limit if changed or lacks_budget else None


def _earlier_framing(variant: Variant) -> Framing:
    """Return how formats 1 and 2 shrank images. `max_pixels` replaced the provider's limit."""
    options: dict[str, Any] = dict(variant.options)
    convention = convention_named(options.get("convention", DEFAULT_CONVENTION.name))
    if options.get("max_pixels") or convention.scale:
        return Framing(convention, SizeLimit(pixels=options.get("max_pixels")))
    family = family_of(variant.inspect_name)
    limit = (family and family.limit) or SizeLimit()
    if convention.smart_resized:
        return Framing(convention, SizeLimit(pixels=limit.pixels))
    return Framing(convention, LOW_DETAIL if options.get("image_detail") == "low" else limit)


def _is_sized_as(row: Row, variant: Variant) -> bool:
    """Whether the row is the variant's. Of the options, only those that decide an image's size are compared."""
    names = ("convention", "max_pixels", "image_detail")
    same = all(row.options.get(name) == variant.settings.get(name) for name in names) or may_be_of(row, variant)
    return same and (row.model_id, row.reasoning, row.label) == (variant.model_id, variant.reasoning, variant.label)


def _size(row: Any) -> Size:
    return Size(row.image_width or 1, row.image_height or 1)


def _was_sent_in(row: Any, framing: Framing) -> bool:
    return framing.sent_size(_size(row)) == (row.sent_width, row.sent_height)
