"""Reading what earlier releases stored. The readers call this first, so that no other code knows of old formats."""

from collections.abc import Mapping
from typing import Any

from msgspec.structs import replace

from holdfire.benchmarks import BUILT_IN
from holdfire.datasets.bbox.conventions import DEFAULT_CONVENTION, convention_named
from holdfire.datasets.bbox.framing import LOW_DETAIL, family_of
from holdfire.datasets.bbox.resize import SizeLimit
from holdfire.models.variant import Variant
from holdfire.reply import Reply
from holdfire.stored import FORMAT_KEY, OPTIONS_KEY


def logged_options(spec: Mapping[str, Any]) -> dict[str, Any]:
    """The task's settings that belong to a log's variant. Format 1 kept them in the task's metadata and arguments."""
    metadata = spec["metadata"]
    if metadata[FORMAT_KEY] > 1 or spec["task"].rpartition("/")[2] not in BUILT_IN:
        return dict(metadata.get(OPTIONS_KEY, {}))
    max_pixels = (spec.get("task_args") or {}).get("max_pixels")
    return {"convention": metadata.get("convention"), "max_pixels": max_pixels and int(max_pixels)}


def with_call_ids(reply: Reply) -> Reply:
    """The reply with the ids that a follow-up must send back. Format 1 kept them only in the provider's payload."""
    if all(call.id for call in reply.calls) or not reply.raw:
        return reply
    from holdfire.models.payloads import read_payload  # it imports Inspect, which a report does not need

    in_payload = read_payload(reply.raw).reply.calls
    if len(in_payload) != len(reply.calls):
        return reply
    return replace(reply, calls=tuple(replace(a, id=b.id) for a, b in zip(reply.calls, in_payload, strict=True)))


def earlier_size_limit(variant: Variant) -> SizeLimit:
    """The limit to which formats 1 and 2 shrank a bbox variant's images. `max_pixels` replaced the provider's limit."""
    options: dict[str, Any] = dict(variant.options)
    family, convention = (
        family_of(variant.inspect_name),
        convention_named(options.get("convention", DEFAULT_CONVENTION.name)),
    )
    if options.get("max_pixels") or convention.scale:
        return SizeLimit(pixels=options.get("max_pixels"))
    limit = (family and family.limit) or SizeLimit()
    if convention.smart_resized:
        return SizeLimit(pixels=limit.pixels)
    return LOW_DETAIL if options.get("image_detail") == "low" else limit
