"""A grounding suite as Inspect samples."""

import msgspec
from inspect_ai.dataset import MemoryDataset, Sample

from holdfire.datasets.bbox.case import BboxCase, Request
from holdfire.datasets.bbox.framing import Framing
from holdfire.datasets.bbox.geometry import Size, crop_size
from holdfire.datasets.bbox.prompting import Prompting, filled
from holdfire.datasets.bbox.suite import Suite, Target
from holdfire.datasets.samples import to_sample
from holdfire.hashing import digest


def cases(suite: Suite, framing: Framing, own: Prompting | None = None, zoom: float | None = None) -> MemoryDataset:
    """A sample for each target. It names its screenshot, which is read only when the request is sent."""
    samples = [_sample(target, suite, framing, own or Prompting(), zoom) for target in suite.targets]
    return MemoryDataset(samples, name=suite.name)


def _request(words: str, size: Size, suite: Suite, framing: Framing, own: Prompting) -> Request:
    sent = framing.sent_size(size)
    prompt, system_prompt, tools = filled([own.prompt, own.system_prompt, own.tools], words, sent)
    prompt = prompt or framing.prompt(words, size, may_be_absent=suite.may_be_absent)
    return Request(size, sent, prompt, system_prompt, tools)


def _sample(target: Target, suite: Suite, framing: Framing, own: Prompting, zoom: float | None) -> Sample:
    first = _request(target.instruction, target.size, suite, framing, own)
    second = _request(target.instruction, crop_size(target.size, zoom), suite, framing, own) if zoom else None
    # The right answer is hashed too, so that a resumed run never keeps a verdict on a gold box since corrected.
    answer = msgspec.to_builtins((target.gold, target.expected_click))
    sha256 = target.image.sha256 if target.image else ""
    extras = msgspec.to_builtins([part for part in (first.system_prompt, first.tools, second) if part])
    case = BboxCase(
        task="bbox",
        cell=target.id,
        stimulus_hash=digest(first.prompt, sha256, first.sent, framing.convention.name, answer, *extras),
        suite=suite.name,
        suite_targets=len(suite.targets) + suite.left_out,
        target=target.instruction,
        convention=framing.convention.name,
        sent=first.sent,
        may_be_absent=suite.may_be_absent,
        tool_spec=first.tools,
        zoom=second,
        **{name: getattr(target, name) for name in Target.__struct_fields__ if name in BboxCase.__struct_fields__},
    )
    return to_sample(case, first.prompt, first.system_prompt)
