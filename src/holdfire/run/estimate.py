"""What the rest of a plan would cost, worked out without a tokenizer or a network."""

from dataclasses import dataclass
from statistics import fmean

from inspect_ai.dataset import Sample

from holdfire.models.caching import BYTES_PER_TOKEN, expected_use
from holdfire.models.prices import REPLY_TOKENS, cost_of
from holdfire.models.variant import Variant, as_json
from holdfire.run.plan import Plan
from holdfire.run.work import Work

PIXELS_PER_TOKEN = 750
_SAMPLES_MEASURED = 1000


@dataclass(frozen=True)
class Load:
    """The requests to one model, under test or as a judge."""

    task: str
    name: str
    variant: Variant
    judging: bool
    planned: int
    recorded: int
    to_send: int
    """The most that it can be, where that depends on the replies."""
    input_tokens: int
    cached: tuple[int, int] = (0, 0)
    """The input tokens that would be read from the provider's cache, and those that would be written to it."""
    batch: bool = False

    @property
    def output_tokens(self) -> int:
        return REPLY_TOKENS * self.to_send

    @property
    def cost(self) -> float | None:
        tokens, (read, written) = (self.input_tokens, self.output_tokens), self.cached
        return cost_of(self.variant, *tokens, cache_read=read, cache_write=written, batch=self.batch)


def estimate(plan: Plan, batch: bool = False) -> list[Load]:
    """A load for each variant, and then one for each judge that reads every reply."""
    loads: list[Load] = []
    judged: dict[Variant, list[Work]] = {}
    for work in plan.works:
        left = work.requests_left
        to_send = sum(left.values())
        # A later turn sends the conversation again.
        added = len((work.variant.instructions or "").encode()) / BYTES_PER_TOKEN
        tokens = to_send * (_prompt_tokens(work) + added) + (to_send - len(left)) * 2 * REPLY_TOKENS
        requests = ((work.samples[key.rpartition("#")[0]], count) for key, count in left.items())
        cached = expected_use(work.variant, () if batch else requests)
        counts = (work.total, work.total - len(left), to_send, max(round(tokens), sum(cached)))
        loads.append(Load(plan.task, work.label, work.variant, False, *counts, cached, batch))
        if work.grader and work.judge_reads_all:
            judged.setdefault(work.grader, []).append(work)
    return loads + [_judge_load(plan.task, judge, works) for judge, works in judged.items()]


def _judge_load(task: str, judge: Variant, works: list[Work]) -> Load:
    """The judge reads its instructions, the question and the reply."""
    planned, to_send = sum(work.total for work in works), sum(len(work.todo) for work in works)
    instructions = works[0].benchmark.judge.instructions if works[0].benchmark.judge else ""
    tokens = _prompt_tokens(works[0], images=False) + len(instructions.encode()) / BYTES_PER_TOKEN + REPLY_TOKENS
    return Load(task, f"{judge} (as judge)", judge, True, planned, planned - to_send, to_send, round(to_send * tokens))


def _prompt_tokens(work: Work, images: bool = True) -> float:
    samples = list(work.samples.values())
    measured = samples[:: max(1, len(samples) // _SAMPLES_MEASURED)]
    return fmean(_tokens(sample, images) for sample in measured) if measured else 0


def _tokens(sample: Sample, images: bool) -> float:
    metadata = sample.metadata or {}
    text = sample.input if isinstance(sample.input, str) else "".join(message.text for message in sample.input)
    text += as_json(metadata["tool_spec"]) if "tool_spec" in metadata else ""
    pixels = 0
    if images and (image := metadata.get("image")):
        width, height = metadata.get("sent") or (image["width"], image["height"])
        pixels = width * height
    return len(text.encode(errors="replace")) / BYTES_PER_TOKEN + pixels / PIXELS_PER_TOKEN
