"""What the rest of a plan would cost, worked out without a tokenizer."""

from collections import Counter
from dataclasses import dataclass
from functools import cache
from statistics import fmean

from holdfire.grouping import grouped
from holdfire.models.caching import BYTES_PER_TOKEN, expected_use, is_cached, prefix_of
from holdfire.models.prices import LONG_REPLY_TOKENS, REPLY_TOKENS, cost_of
from holdfire.models.variant import Variant
from holdfire.run.plan import Plan
from holdfire.run.workload import Cases, Workload

PIXELS_PER_TOKEN = 750
_SAMPLES_MEASURED = 1000


@dataclass(frozen=True)
class Load:
    """The requests to one model, under test or as a judge. Its tokens and `cost` are the expected ones."""

    task: str
    name: str
    variant: Variant
    judging: bool
    planned: int
    recorded: int
    to_send: int
    """The most that it can be, where that depends on the replies."""
    input_tokens: int
    output_tokens: int
    cost: float | None
    highest_cost: float | None
    """The cost if every turn is taken, every reply is as long as it may be, and nothing is found in the cache."""
    cached: tuple[int, int] = (0, 0)
    """The input tokens that are read from the provider's cache, and those that are written to it."""


def estimate(plan: Plan, batch: bool = False) -> list[Load]:
    """Return a load for each variant, and then one for each judge."""
    workloads, tokens = [work for work in plan.workloads if not work.only_replays], cache(_mean_tokens)
    loads = [_model_load(work, sum(tokens(work.cases)), batch) for work in workloads]
    for judge, judged in grouped(workloads, lambda work: work.grader).items():
        if judge:
            loads.append(_judge_load(judge, judged, tokens(judged[0].cases)[0]))
    return loads


def _model_load(work: Workload, prompt: float, batch: bool) -> Load:
    variant, most = work.variant, work.requests_left
    expected = most | {key: min(most[key], each) for key, each in work.cases.expected_requests.items() if key in most}
    prompt += len((variant.instructions or "").encode()) / BYTES_PER_TOKEN
    highest, to_send = Counter(most.values()), sum(most.values())
    usual = Counter(expected.values()) if work.cases.expected_requests else highest
    requests, longest = sum(expected.values()), variant.max_tokens or LONG_REPLY_TOKENS
    groups = (group for prefix, group in work.cases.by_prefix.items() if not batch and is_cached(variant, prefix))
    uses = ((each, expected.get(key)) for group in groups for each in group for key in work.cases.keys(str(each.id)))
    read, written = expected_use(variant, ((sample, count) for sample, count in uses if count))
    tokens = max(read + written, _input_tokens(work, usual, prompt, REPLY_TOKENS)), requests * REPLY_TOKENS
    cost = cost_of(variant, *tokens, cache_read=read, cache_write=written, batch=batch)
    most_tokens = _input_tokens(work, highest, prompt, longest), to_send * longest
    marked = (read + written) * to_send / max(1, requests)
    costs = [cost_of(variant, *most_tokens, cache_write=each, batch=batch) for each in (0, marked)]
    counts = work.total, work.total - len(most), to_send, round(tokens[0]), tokens[1]
    return Load(
        work.name, work.label, variant, False, *counts, cost, cost and max(filter(None, costs)), (read, written)
    )


def _input_tokens(work: Workload, cases: Counter[int], prompt: float, reply: int) -> float:
    """`cases` has how many send each number of requests. A later turn adds the earlier replies and a message."""
    earlier = sum(
        count * min(turn, 2 * work.cases.hooks.turns - 1) for sent, count in cases.items() for turn in range(sent)
    )
    return sum(sent * count for sent, count in cases.items()) * prompt + earlier * (reply + REPLY_TOKENS)


def _judge_load(judge: Variant, workloads: list[Workload], prompt: float) -> Load:
    """Estimate a judge, which reads its instructions, the question and the reply. Few replies are unclear."""
    first = workloads[0]
    prompt += len((first.benchmark.judge.instructions if first.benchmark.judge else "").encode()) / BYTES_PER_TOKEN
    planned, pending = sum(work.total for work in workloads), sum(len(work.todo) for work in workloads)
    requests = sum(len(work.todo) for work in workloads if work.judge_reads_all)
    tokens = round(requests * (prompt + REPLY_TOKENS)), requests * REPLY_TOKENS
    most = sum(max(len(work.todo), sum(work.requests_left.values())) for work in workloads)
    longest = max(work.variant.max_tokens or LONG_REPLY_TOKENS for work in workloads)
    costs = cost_of(judge, *tokens), cost_of(judge, most * (prompt + longest), most * LONG_REPLY_TOKENS)
    return Load(first.name, f"{judge} (as judge)", judge, True, planned, planned - pending, pending, *tokens, *costs)


def _mean_tokens(cases: Cases) -> tuple[float, float]:
    """Return the mean tokens of a first request's text, and those of its image."""
    texts, pixels = [], []
    for sample in list(cases.samples.values())[:: max(1, len(cases.samples) // _SAMPLES_MEASURED)]:
        metadata = sample.metadata or {}
        text = sample.input if isinstance(sample.input, str) else "".join(message.text for message in sample.input)
        texts.append(len(text.encode(errors="replace")) + len(prefix_of(sample).tools))
        image = metadata.get("image") or {"width": 0, "height": 0}
        width, height = metadata.get("sent") or (image["width"], image["height"])
        pixels.append(width * height)
    return fmean(texts or [0]) / BYTES_PER_TOKEN, fmean(pixels or [0]) / PIXELS_PER_TOKEN
