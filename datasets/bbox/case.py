"""One target on one screenshot, as one model is asked for it."""

from typing import Any

import msgspec

from holdfire.datasets.bbox.geometry import Point, Region, Size
from holdfire.datasets.case import Case


class Group(msgspec.Struct, frozen=True):
    """One of a suite's own labels, such as `platform` = `web`."""

    name: str
    value: str


class Request(msgspec.Struct, frozen=True, omit_defaults=True):
    """What is sent with an image of `size`, once that is brought to the size `sent`."""

    size: Size
    sent: Size
    prompt: str
    system_prompt: str | None = None
    tools: list[dict[str, Any]] | None = None


class BboxCase(Case, frozen=True, kw_only=True, omit_defaults=True):
    """`cell` is the target's id. Places are in pixels of the upright image, unrounded."""

    suite: str
    image_name: str
    target: str
    gold: Region
    convention: str
    size: Size
    sent: Size
    """The image's size in the request."""
    suite_targets: int = 1
    """The number of targets in the whole suite, so that a run of a part of it can be told from a whole one."""
    may_be_absent: bool = False
    """Whether the prompt says that the target may not be there."""
    expected_click: Point | None = None
    groups: tuple[Group, ...] = ()
    source: str | None = None
    license: str | None = None
    notes: str | None = None
    tool_spec: list[dict[str, Any]] | None = None
    zoom: Request | None = None
    """The second request. Only where its crop lies depends on the first answer."""
    read_as: str | None = None
    """The convention that `rescore` puts in place of the one that was asked for."""
