"""Makes a list of calls: a trial first, then the rest, with bounded concurrency, retries and a budget."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace

from evaluator.benchmarks.track import Call
from evaluator.core.scores import Cause
from evaluator.judges import retries
from evaluator.judges.config import Endpoint
from evaluator.judges.failures import CALLS_FAILED, CallError, Failure, RunStoppedError
from evaluator.judges.progress import Progress, Watcher
from evaluator.judges.run_file import Reply, RunFile
from evaluator.judges.trial import CURES, TRIAL_CALLS, forecast, trial_sample

Ask = Callable[[Call], Awaitable[Reply]]

NO_VERDICTS = "No verdicts could be read from the replies."
UNSCORED_BY = {Failure.TOO_LONG: Cause.PROMPT_TOO_LONG, Failure.FILTERED: Cause.REFUSED}
MAX_CONSECUTIVE_FAILURES = 12
UNREADABLE_WINDOW = 150
GRACE_SECONDS = 15
UNREADABLE = (Cause.UNREADABLE, Cause.RAN_OUT_OF_TOKENS, Cause.NEITHER_YES_NOR_NO, Cause.REFUSED)


class Runner:
    def __init__(self, ask: Ask, store: RunFile, endpoint: Endpoint, watcher: Watcher, spent: int = 0) -> None:
        self._ask, self._store, self._endpoint, self._watcher = ask, store, endpoint, watcher
        self._tokens = spent + store.usage().tokens
        self._done = self._total = self._consecutive_failures = 0
        self._concurrency = float(endpoint.concurrency)
        self._slowed_at = self._rate_limited_until = 0.0
        self._recent: deque[Cause] = deque(maxlen=UNREADABLE_WINDOW)
        self._given_up: list[tuple[Call, str]] = []
        self._stopped: RunStoppedError | None = None
        self._stopping = asyncio.Event()

    async def run(self, calls: Sequence[Call], *, trial_only: bool = False) -> None:
        """Returns once every call has a stored reply; otherwise raises RunStoppedError."""
        pending = self._pending(calls)
        self._total, self._done = len(calls), len(calls) - len(pending)
        if not pending:
            return
        self._check_budget()
        work = asyncio.create_task(self._work(pending, trial_only))
        history = deque([(time.monotonic(), self._done)], maxlen=240)
        try:
            while not (await asyncio.wait([work], timeout=0.25))[0]:
                history.append((time.monotonic(), self._done))
                seconds, done = history[-1][0] - history[0][0], self._done - history[0][1]
                left = (self._total - self._done) * seconds / done if done > TRIAL_CALLS else None
                self._watcher.on_progress(
                    Progress(self._done, self._total, left, self._rate_limited_until - time.monotonic())
                )
                if self._watcher.should_stop():
                    self._stop("The run was stopped.")
                    # Calls in flight are paid for, so give them time to land.
                    await asyncio.wait([work], timeout=GRACE_SECONDS)
                    break
            if work.done():
                work.result()
        finally:
            work.cancel()
            await asyncio.wait([work])
            self._store.record(
                "failed", sorted(self._failed_before() | {(call.item, call.slot) for call, _ in self._given_up})
            )
        self._watcher.on_progress(Progress(self._done, self._total, None))
        if self._stopped and self._done < self._total:
            raise self._stopped

    async def _work(self, pending: list[Call], trial_only: bool) -> None:
        # Calls that failed before are now at the front, where a streak of them would stop every resume. They go last.
        failed = self._failed_before()
        pending = sorted(pending, key=lambda call: (call.item, call.slot) in failed)
        if not self._stopped:
            await self._trial(pending)
        if trial_only:
            return
        await self._ask_all(self._pending(pending))
        if self._stopped:
            return
        again, self._given_up = self._given_up, []
        self._consecutive_failures = 0
        await self._ask_all(call for call, _ in again)
        if len(self._given_up) > max(1, self._total // 100):
            self._stop(f"{len(self._given_up):,} calls keep failing. {self._given_up[-1][1]}")
        if not self._stopped:
            for call, message in self._given_up:
                self._store_reply(call, Reply(None, Cause.CALL_FAILED, message))

    def _failed_before(self) -> set[tuple[str, str]]:
        return {(item, slot) for item, slot in self._store.fact("failed") or []}

    def _pending(self, calls: Sequence[Call]) -> list[Call]:
        answered = self._store.answers()
        return [call for call in calls if (call.item, call.slot) not in answered]

    async def _trial(self, pending: list[Call]) -> None:
        proven = self._store.any_scored()
        sample = trial_sample(pending)
        tried: list[tuple[Call, Reply]] = []
        errors: list[CallError] = []

        async def attempt(call: Call) -> None:
            try:
                reply = await self._ask_with_retries(call, retries.TRIAL if self._done else retries.FIRST_CALL)
                tried.append((call, reply))
                self._store_reply(call, reply)
            except CallError as error:
                errors.append(error)

        await attempt(sample[0])  # alone, so that a wrong key costs one call and settings adapt once
        for start in range(1, len(sample), self._endpoint.concurrency):
            if (
                (tried or proven)
                and not self._stopped
                and all(error.failure not in (Failure.FATAL, Failure.QUOTA) for error in errors)
            ):
                await asyncio.gather(*map(attempt, sample[start : start + self._endpoint.concurrency]))
        if not tried:
            if proven and errors[0].failure not in (Failure.FATAL, Failure.QUOTA):
                return  # these calls may be the few that always fail; the rest of the run will tell
            waits = proven or errors[0].failure in (Failure.QUOTA, Failure.RATE_LIMIT)
            raise self._stopped or RunStoppedError(str(errors[0]), failed=not waits, fault=errors[0].fault)
        causes = Counter(reply.cause for _, reply in tried)
        hopeless = not proven and not causes[Cause.SCORED] and not self._stopped
        trial = forecast(tried, pending, self._total - self._done, self._endpoint)
        self._watcher.on_trial(replace(trial, warnings=()) if hopeless else trial)
        if hopeless:
            self._store.forget(*causes)
            raise RunStoppedError(CURES[causes.most_common(1)[0][0]], failed=True, fault=NO_VERDICTS)

    async def _ask_all(self, calls: Iterable[Call]) -> None:
        running: set[asyncio.Task[None]] = set()
        finished: asyncio.Queue[asyncio.Task[None]] = asyncio.Queue()

        async def wait_until_under(limit: Callable[[], float]) -> None:
            while running and len(running) + 1 > limit():
                task = await finished.get()
                running.remove(task)
                task.result()

        try:
            for call in calls:
                await wait_until_under(lambda: self._concurrency)
                if self._stopped:
                    break
                task = asyncio.create_task(self._ask_one(call))
                running.add(task)
                task.add_done_callback(finished.put_nowait)
            await wait_until_under(lambda: 0)
        finally:
            for task in running:
                task.cancel()

    async def _ask_one(self, call: Call) -> None:
        try:
            self._store_reply(call, await self._ask_with_retries(call, retries.RUN))
        except CallError as error:
            if error.failure in (Failure.QUOTA, Failure.FATAL, Failure.RATE_LIMIT):
                self._stop(str(error), error.fault)
                return
            self._given_up.append((call, str(error)))
            self._consecutive_failures += 1
            if self._consecutive_failures >= MAX_CONSECUTIVE_FAILURES and self._endpoint_is_failing():
                self._stop(f"Calls keep failing. {error}")

    def _endpoint_is_failing(self) -> bool:
        """A streak within one item may be that item's fault."""
        return (
            len({call.item for call, _ in self._given_up[-self._consecutive_failures :]}) > 1
            or self._consecutive_failures > 150
        )

    async def _ask_with_retries(self, call: Call, policy: retries.RetryPolicy) -> Reply:
        try:
            return await retries.Attempts(policy, self._stopping, self._slow_down).make(lambda: self._ask(call))
        except CallError as error:
            if error.failure not in UNSCORED_BY:
                raise
            return Reply(None, UNSCORED_BY[error.failure], str(error))

    def _slow_down(self, call_started: float, wait: float) -> None:
        self._rate_limited_until = max(self._rate_limited_until, time.monotonic() + wait)
        if call_started > self._slowed_at:  # once for a burst of rate limits
            self._concurrency = max(1.0, 0.7 * self._concurrency)
            self._slowed_at = time.monotonic()

    def _store_reply(self, call: Call, reply: Reply) -> None:
        self._store.add(call, reply)
        self._done += 1
        self._consecutive_failures = 0
        self._tokens += reply.prompt_tokens + reply.completion_tokens
        self._concurrency = min(self._endpoint.concurrency, self._concurrency + 0.2)
        self._check_budget()
        self._recent.append(reply.cause)
        if (
            reply.cause in UNREADABLE
            and len(self._recent) == UNREADABLE_WINDOW
            and self._recent.count(Cause.SCORED) < UNREADABLE_WINDOW / 10
        ):
            self._stop(
                f"Nearly all of the last {UNREADABLE_WINDOW} replies were unscored. {CURES[reply.cause]}", NO_VERDICTS
            )

    def _check_budget(self) -> None:
        if (budget := self._endpoint.token_budget) and self._tokens >= budget:
            self._stop(f"The token budget of {budget:,} is spent. Raise it to go on.", "Its token budget is spent.")

    def _stop(self, reason: str, fault: str = CALLS_FAILED) -> None:
        self._stopped = self._stopped or RunStoppedError(reason, fault=fault)
        self._stopping.set()
