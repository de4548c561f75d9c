"""When a request to a model may be sent."""

import math
import time
from collections import Counter, defaultdict
from collections.abc import AsyncIterator, Hashable, Iterable
from contextlib import AsyncExitStack, asynccontextmanager

from anyio import CapacityLimiter

_GROWTH = 0.25
"""Permits regained for each success: a full window of successes widens it by a quarter."""
_MAX_ALONE = 3
"""The failures after which the requests with a prefix stop waiting for its first answer."""


class Limiter:
    """Halves the requests in flight under 429s, and lets them grow back to `ceiling` on success.

    Requests that share a cacheable prefix go one at a time until one is answered. Any beside it would miss the cache.
    """

    def __init__(self, ceiling: int) -> None:
        self.ceiling, self.limit, self.permits = ceiling, float(ceiling), CapacityLimiter(ceiling)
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
        """One burst of 429s is one signal: requests sent before the last cut don't cut again."""
        if sent_at >= self._last_cut:
            self.limit, self._last_cut = max(1.0, self.limit / 2), time.monotonic()
            self.permits.total_tokens = int(self.limit)
