"""The state of a run, which the request path shares with whatever runs it.

Under Inspect's own commands the plain RunContext only remembers which providers and models have stopped. holdfire's
runner installs one that also journals replies, keeps a budget and talks to the other workers.
"""

import asyncio
import logging
import math
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Callable, Hashable, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, Literal

import msgspec
from anyio import CapacityLimiter
from inspect_ai.log import EvalSpec
from inspect_ai.model import GenerateConfig, get_model
from inspect_ai.scorer import SampleScore
from inspect_ai.solver import TaskState

from holdfire.errors import InputError
from holdfire.judge import Judge
from holdfire.models.baselines import SimulatedPolicy
from holdfire.models.faults import HINTS
from holdfire.models.prices import REPLY_TOKENS, cost_of
from holdfire.models.variant import SAMPLING, SETTINGS, Variant, variant_of
from holdfire.reply import Reply
from holdfire.stored import reply_key

_GROWTH = 0.25
"""The permits that are regained for each success: a full window of successes widens it by a quarter."""
_MAX_ALONE = 3
"""The failures after which the requests with a prefix stop waiting for its first answer."""
logger = logging.getLogger(__name__)

EVERYTHING = "*"
"""The scope of a stop that ends the whole run. Other scopes are a provider, or a model's Inspect name."""
GRADER = "grader"
"""The judge's model role."""


class Pipeline:
    """The requests to one model in one role. It halves those in flight under 429s, and lets them grow back on success.

    Requests that share a cacheable prefix go one at a time until one is answered. Any beside it would miss the cache.
    """

    def __init__(self, ceiling: int) -> None:
        self.ceiling, self.limit, self.permits = ceiling, float(ceiling), CapacityLimiter(ceiling)
        self.failures_in_a_row = 0
        self.demands: frozenset[str] = frozenset()
        self._last_cut = -math.inf
        self._gates: dict[int, CapacityLimiter] = defaultdict(lambda: CapacityLimiter(1))
        self._tries: Counter[int] = Counter()

    @asynccontextmanager
    async def permit(self, prefixes: Iterable[Hashable] = ()) -> AsyncIterator[None]:
        async with AsyncExitStack() as held:
            for limiter in (*(self._gates[hash(prefix)] for prefix in prefixes), self.permits):
                await held.enter_async_context(limiter)
            yield

    def tried(self, prefixes: Iterable[Hashable], *, answered: bool) -> None:
        for key in map(hash, prefixes):
            self._tries[key] += 1
            if answered or self._tries[key] >= _MAX_ALONE:
                self._gates[key].total_tokens = math.inf

    def succeeded(self) -> None:
        self.limit = min(self.ceiling, self.limit + _GROWTH)
        self.permits.total_tokens = int(self.limit)

    def throttled(self, sent_at: float) -> None:
        """Halve the limit once for each burst of 429s. Requests that were sent before the last cut don't count."""
        if sent_at >= self._last_cut:
            self.limit, self._last_cut = max(1.0, self.limit / 2), time.monotonic()
            self.permits.total_tokens = int(self.limit)


def stop_for(stops: dict[str, str], model: str) -> str | None:
    return stops.get(EVERYTHING) or stops.get(variant_of(model).provider) or stops.get(model)


@dataclass(frozen=True)
class Charge:
    """What a request is for, as the ledger has it."""

    role: Literal["model", "judge", "probe"]
    model: str
    key: str
    about: str = ""


class RunContext:
    judge_concurrency: int | None = None
    judge_only_unclear: bool | None = None
    """Which replies a judge reads. None leaves that to the benchmark."""
    wanted: frozenset[str] | None = None
    """The keys of the cases to run, or None for all."""
    with_verdict: frozenset[str] = frozenset()
    """The ids of the stored replies that are only here for their follow-ups, and have verdicts in an earlier log."""
    batch = False
    """Whether the model under test is asked through its provider's batch API."""
    preparing_batch = False
    """Whether this pass only finds the requests for OpenRouter's next batch, and its log is thrown away."""

    def __init__(self) -> None:
        self.stops: dict[str, str] = {}
        self.pipelines: dict[tuple[str, str], Pipeline] = {}
        self.probes: dict[str, asyncio.Future[str | None]] = {}
        self.variants: dict[str, Variant] = {}
        """The variants of "model" and "judge", if the command knows them. They may have prices of their own."""
        self.stored: dict[str, Reply] = {}
        """By key, the replies that are already paid for."""
        self._run_id: str | None = None

    def begin(self, run_id: str) -> None:
        """A new evaluation in the same process starts with a clean slate."""
        if run_id != self._run_id:
            self._run_id = run_id
            self.stops.clear()
            self.pipelines.clear()
            self.probes.clear()

    def stop(self, scope: str, message: str) -> None:
        if scope not in self.stops:
            self.stops[scope] = message
            logger.error(message)

    def stopped(self, model: str) -> str | None:
        """Return why nothing more may be sent to `model`, if it has been stopped."""
        return stop_for(self.stops, model)

    def keep(self, key: str | None, reply: Reply) -> None:
        """Called the moment that a reply arrives."""

    def defer(self, key: str, body: dict[str, Any], headers: dict[str, str]) -> None:
        """Take a request that goes into a batch."""

    def variant(self, charge: Charge) -> Variant:
        return self.variants.get("model" if charge.role == "model" else "judge") or variant_of(charge.model)

    def expected_cost(self, charge: Charge, prompt_tokens: Callable[[], float]) -> float | None:
        return cost_of(self.variant(charge), prompt_tokens(), REPLY_TOKENS)

    def with_expected_cost(self, lost: Reply, charge: Charge, prompt_tokens: Callable[[], float]) -> Reply:
        """Count a request whose reply never arrived at what it was expected to cost."""
        cost = self.expected_cost(charge, prompt_tokens)
        return msgspec.structs.replace(lost, cost=cost or None, cost_estimated=bool(cost))

    @asynccontextmanager
    async def spending(self, charge: Charge, prompt_tokens: Callable[[], float]) -> AsyncIterator[None]:
        """Enclose each attempt, and wait until a budget has room for it."""
        yield

    def enter(self, charge: Charge, attempt: Reply) -> None:
        """Called as each attempt ends, with the cost of that attempt alone."""

    def task_started(self, task: EvalSpec, config: GenerateConfig) -> None:
        """Called before the first sample."""

    def answered(self, state: TaskState) -> None:
        """Called once a case has all its replies, and before it is scored."""

    def finished(self, key: str, scores: dict[str, SampleScore]) -> None:
        """Called once a case has its verdict."""


_run_context = RunContext()


def run_context() -> RunContext:
    return _run_context


def install(replacement: RunContext) -> None:
    global _run_context
    _run_context = replacement


@dataclass
class SampleContext:
    """The sample that is being run, with what Inspect has no public way to tell a solver, scorer or provider."""

    sample_id: str = ""
    epoch: int = 1
    config: GenerateConfig = field(default_factory=GenerateConfig)
    """The settings of its requests, from `settings_in_force`."""
    case: dict[str, Any] = field(default_factory=dict)
    """The sample's metadata, from which the simulated models answer."""
    simulated: Mapping[str, SimulatedPolicy] = field(default_factory=dict)
    judge: Judge | None = None
    judge_later: bool = False
    """Whether the judge is left for a later command. In the log, this would make `inspect score` skip it again."""
    base_url: str | None = None
    instructions: str | None = None
    """The variant's addition to the system prompt."""
    used_once: tuple[str, ...] = ()
    """The parts of its prefix that no other sample has, which are not worth caching."""

    @property
    def key(self) -> str:
        return reply_key(self.sample_id, self.epoch)


_sample: ContextVar[SampleContext | None] = ContextVar("holdfire_sample", default=None)


def current_sample() -> SampleContext:
    return _sample.get() or SampleContext()


def sample_for(state: TaskState) -> SampleContext:
    """The context of a solver's sample. A task that `measured_task` did not build gets one here."""
    sample = _sample.get()
    if sample is None or (sample.sample_id, sample.epoch) != (str(state.sample_id), state.epoch):
        set_sample(sample := SampleContext(str(state.sample_id), state.epoch, settings_in_force()))
    return sample


def set_sample(sample: SampleContext) -> None:
    _sample.set(sample)


def settings_in_force(of_task: GenerateConfig | None = None) -> GenerateConfig:
    """Return the settings that the running task's log states: the task's, then `eval()`'s, then the model's own.

    Given those that the task was built with, refuse to lose them, or a later one that the model's own would overrule.
    """
    model = get_model()
    # The one public way to read what was passed to eval() is a global hook, which would slow every user's samples.
    asked = model._resolve_config(None)
    sent = asked.merge(model.config)
    adds_nothing = dict(asked) == dict(model.config)
    if of_task and adds_nothing and dict(of_task.merge(model.config)) != dict(model.config):
        raise InputError(f"Inspect reports none of the settings that the task was built with. {HINTS['no_settings']}")
    for name in (*SAMPLING, *SETTINGS["options"], "reasoning_effort", "reasoning_tokens", "extra_body"):
        if of_task and getattr(asked, name, None) not in (getattr(sent, name, None), getattr(of_task, name, None)):
            raise InputError(f"{name} is set both for the evaluation and in the model's own config. Keep one.")
    return sent
