"""Retries with backoff, and adaptive concurrency after rate limits and timeouts."""

import asyncio
import random
import time
from collections import Counter
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from tenacity import AsyncRetrying, retry_if_exception_type

from evaluator.judges.failures import UNSCORED_BY, CallError, Failure
from evaluator.judges.replies.reply import Reply

SLOW_DOWN = 0.7
SPEED_UP = 0.2
FIRST_WAIT = 0.25
MAX_BACKOFF = 30
SHARE_OF_TIMEOUT = 0.5  # the longest that a call should wait in a server's queue
POLL_SECONDS = 0.05


class ConcurrencyLimiter:
    def __init__(self, most: int) -> None:
        self._most = most
        self._slowed_at = self._limited_until = 0.0
        self._patience = float("inf")  # a reply slower than this shows a queue, which more calls would lengthen
        self.concurrency = float(most)
        self.in_flight = self.replies = self.timeouts = 0

    @property
    def seconds_to_wait(self) -> float:
        """Until the endpoint takes calls again. Negative if it does now."""
        return self._limited_until - time.monotonic()

    def on_rate_limit(self, call_started: float, wait: float) -> None:
        self._limited_until = max(self._limited_until, time.monotonic() + wait)
        if call_started > self._slowed_at:  # once for a burst of rate limits
            self.concurrency = max(1.0, SLOW_DOWN * self.concurrency)
            self._slowed_at = time.monotonic()

    def on_timeout(self, call_started: float, replies_meanwhile: int) -> None:
        self.timeouts += 1
        self._patience = SHARE_OF_TIMEOUT * (time.monotonic() - call_started)
        if call_started > self._slowed_at:
            # The replies that came during the wait show how many the server can give in that time.
            self.concurrency = max(1.0, SHARE_OF_TIMEOUT * min(self.concurrency, replies_meanwhile or self._most))
            self._slowed_at = time.monotonic()

    def on_queue(self, seconds_a_call: float, timeout: float) -> None:
        """For a server that takes one call at a time."""
        self._patience = SHARE_OF_TIMEOUT * timeout
        self.concurrency = max(1.0, min(self.concurrency, self._patience / seconds_a_call))

    def on_reply(self, seconds: float) -> None:
        self.replies += 1
        if seconds < SLOW_DOWN * self._patience:
            self.concurrency = min(self._most, self.concurrency + SPEED_UP / self._caution)

    @property
    def _caution(self) -> float:
        """A queue shows only after a whole round of calls, so after one the concurrency grows more slowly."""
        return 1 if self._patience == float("inf") else self.concurrency**0.5


@dataclass(frozen=True)
class RetryPolicy:
    """The most attempts for each kind of failure. A call slower than `slow_seconds` to fail gets only two."""

    transient: int
    unreached: int
    rate_limited: int
    empty: int = 2  # an empty reply may be paid for
    timed_out: int = 2  # and so may one that came too late
    slow_seconds: float = float("inf")


TRIAL = RetryPolicy(transient=4, unreached=4, rate_limited=7)
# It waits out a short outage, and reports a wrong host quickly.
FIRST_CALL = RetryPolicy(transient=6, unreached=4, rate_limited=7, empty=6, slow_seconds=5)
RUN = RetryPolicy(transient=6, unreached=6, rate_limited=30)


class Attempts:
    """The attempts at one call. Once `stopping` is set, a wait ends at once with the last error."""

    def __init__(self, policy: RetryPolicy, stopping: asyncio.Event, limiter: ConcurrencyLimiter) -> None:
        self._policy, self._stopping, self._limiter = policy, stopping, limiter
        self._failures: Counter[Failure] = Counter()
        self._started = 0.0
        self._error: CallError

    async def reply(self, ask: Callable[[], Awaitable[Reply]]) -> Reply:
        """As `make`, but a failure that is this one prompt's gives a reply without a score."""
        try:
            return await self.make(ask)
        except CallError as error:
            if error.failure not in UNSCORED_BY:
                raise
            return Reply(None, UNSCORED_BY[error.failure], str(error))

    async def make(self, ask: Callable[[], Awaitable[Reply]]) -> Reply:
        # Nearly every call succeeds at once, and setting up its retries would add a fifth to its cost.
        try:
            return await self._attempt(ask)
        except CallError:
            if self._are_used_up():
                raise
        await self._sleep(self._wait_seconds())
        retrying = AsyncRetrying(
            retry=retry_if_exception_type(CallError),
            stop=lambda _: self._are_used_up(),
            wait=lambda _: self._wait_seconds(),
            sleep=self._sleep,
            reraise=True,
        )
        reply: Reply = await retrying(self._attempt, ask)
        return reply

    async def _attempt(self, ask: Callable[[], Awaitable[Reply]]) -> Reply:
        limiter, self._started = self._limiter, time.monotonic()
        replies_before = limiter.replies
        limiter.in_flight += 1
        try:
            return await ask()
        except CallError as error:
            self._error = error
            self._failures[error.failure] += 1
            if error.failure is Failure.TIMED_OUT:
                limiter.on_timeout(self._started, limiter.replies - replies_before)
            raise
        finally:
            limiter.in_flight -= 1

    def _are_used_up(self) -> bool:
        policy, failure = self._policy, self._error.failure
        allowed = {
            Failure.TRANSIENT: policy.transient,
            Failure.TIMED_OUT: policy.timed_out,
            Failure.UNREACHED: policy.unreached,
            Failure.RATE_LIMIT: policy.rate_limited,
            Failure.EMPTY: policy.empty,
        }
        was_slow = self._error.wait is None and time.monotonic() - self._started > policy.slow_seconds
        return self._failures[failure] >= allowed.get(failure, 1) or (was_slow and self._failures.total() > 1)

    def _wait_seconds(self) -> float:
        if self._error.wait is not None:
            return self._error.wait + 0.001
        backoff = min(MAX_BACKOFF, FIRST_WAIT * 2.0 ** (self._failures[self._error.failure] - 1))
        return backoff * random.uniform(0.75, 1.25)

    async def _sleep(self, seconds: float) -> None:
        if self._error.failure is Failure.RATE_LIMIT:
            self._limiter.on_rate_limit(self._started, seconds)
        with suppress(TimeoutError):
            await asyncio.wait_for(self._stopping.wait(), seconds)
        while self._must_queue():
            await asyncio.sleep(POLL_SECONDS)
        if self._stopping.is_set():
            raise self._error

    def _must_queue(self) -> bool:
        """Calls that timed out together would do so again if they were all sent again at once."""
        is_full = self._limiter.in_flight + 1 > self._limiter.concurrency
        return is_full and self._error.failure is Failure.TIMED_OUT and not self._stopping.is_set()
