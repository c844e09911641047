"""Makes a list of calls: a trial first, then the rest, with bounded concurrency, retries and a budget."""

import asyncio
import time
from collections import deque
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import replace

from evaluator.benchmarks.track import Call
from evaluator.core.scores import Cause
from evaluator.judges import retries
from evaluator.judges.config import Endpoint
from evaluator.judges.failures import CALLS_FAILED, NO_VERDICTS, UNSCORED_BY, CallError, Failure, RunStoppedError
from evaluator.judges.health import ReplyHealth
from evaluator.judges.progress import Progress, Watcher
from evaluator.judges.run_file import Reply, RunFile
from evaluator.judges.trial import TRIAL_CALLS, forecast, trial_sample, why_it_failed

Ask = Callable[[Call], Awaitable[Reply]]

MAX_CONSECUTIVE_FAILURES = 12
GRACE_SECONDS = 15
STOPS_THE_RUN = (Failure.QUOTA, Failure.FATAL, Failure.RATE_LIMIT)
MAY_BE_THE_PROMPT = (Failure.REJECTED, Failure.TRANSIENT)


class Runner:
    """Without `check_replies`, it goes on however many replies give no score."""

    def __init__(
        self,
        ask: Ask,
        store: RunFile,
        endpoint: Endpoint,
        watcher: Watcher,
        spent: int = 0,
        *,
        check_replies: bool = True,
    ) -> None:
        self._check_replies = check_replies
        self._ask, self._store, self._endpoint, self._watcher = ask, store, endpoint, watcher
        self._tokens = spent + store.usage().tokens
        self._done = self._total = self._consecutive_failures = 0
        self._concurrency = float(endpoint.concurrency)
        self._slowed_at = self._rate_limited_until = 0.0
        self._health = ReplyHealth((item, cause) for (item, _), (_, cause) in store.answers().items())
        self._failed_before = store.failed_before()
        self._settings = [store.fact("token_limit"), store.fact("identity")]
        self._warned = store.fact("warned_at") == self._settings
        self._given_up: list[tuple[Call, CallError]] = []
        self._stopped: RunStoppedError | None = None
        self._stopping = asyncio.Event()

    async def run(self, calls: Sequence[Call], *, trial_only: bool = False) -> None:
        """Returns once every call has a stored reply; otherwise raises RunStoppedError."""
        pending = self._pending(calls)
        self._total, self._done = len(calls), len(calls) - len(pending)
        if not pending:
            return
        self._spend(0)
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
            self._mark_failed()
        self._watcher.on_progress(Progress(self._done, self._total, None))
        if self._stopped and self._done < self._total:
            raise self._stopped

    async def _work(self, pending: list[Call], trial_only: bool) -> None:
        # Calls that failed before are now at the front, where a streak of them would stop every resume. They go last.
        pending = sorted(pending, key=lambda call: call.cell in self._failed_before)
        if not self._stopped:
            await self._trial(pending, trial_only)
        if trial_only:
            return
        await self._ask_all(self._pending(pending))
        if self._stopped:
            return
        self._mark_failed()  # the second try may stop before it reaches them all
        again, self._given_up = self._given_up, []
        self._consecutive_failures = 0
        await self._ask_all(call for call, _ in again)
        outage = [error for call, error in self._given_up if not self._always_fails(call, error)]
        if len(outage) > max(1, self._total // 100):
            self._stop(f"{len(outage):,} calls keep failing. {outage[-1]}")
        if not self._stopped:
            for call, error in self._given_up:
                self._store_reply(call, Reply(None, Cause.CALL_FAILED, str(error)))

    def _mark_failed(self) -> None:
        self._store.mark_failed({call.cell for call, _ in self._given_up})

    def _always_fails(self, call: Call, error: CallError) -> bool:
        return call.cell in self._failed_before and error.failure is not Failure.UNREACHED

    def _pending(self, calls: Sequence[Call]) -> list[Call]:
        answered = self._store.answers()
        return [call for call in calls if call.cell not in answered]

    async def _trial(self, pending: list[Call], trial_only: bool) -> None:
        proven = self._store.any_scored()
        tried, errors = await self._try(trial_sample(pending))
        if self._stopped and not tried:
            raise self._stopped
        if blocking := [error for error in errors if error.failure in (Failure.FATAL, Failure.QUOTA)]:
            fixed_by_waiting = proven or blocking[0].failure is Failure.QUOTA
            raise RunStoppedError(str(blocking[0]), failed=not fixed_by_waiting, fault=blocking[0].fault)
        # In a run that has worked, these calls may be the few that always fail; the rest of it will tell.
        decides = self._check_replies and not self._stopped and (trial_only or not proven)
        failure = why_it_failed(tried, errors, proven=proven) if decides else None
        if tried:
            trial = forecast(tried, pending, self._total - self._done, self._endpoint)
            self._watcher.on_trial(replace(trial, warnings=()) if failure else trial)
        if failure and failure.failed:
            self._store.forget(*{reply.cause for _, reply in tried})
        if failure:
            raise failure

    async def _try(self, sample: list[Call]) -> tuple[list[tuple[Call, Reply]], list[CallError]]:
        tried: list[tuple[Call, Reply]] = []
        errors: list[CallError] = []

        async def attempt(call: Call, policy: retries.RetryPolicy = retries.TRIAL) -> None:
            try:
                reply = await self._ask_with_retries(call, policy)
                tried.append((call, reply))
                self._store_reply(call, reply)
            except CallError as error:
                errors.append(error)

        # Alone, so that a wrong key costs one call and settings adapt once.
        await attempt(sample[0], retries.TRIAL if self._done else retries.FIRST_CALL)
        for start in range(1, len(sample), self._endpoint.concurrency):
            if not self._stopped and all(error.failure in MAY_BE_THE_PROMPT for error in errors):
                await asyncio.gather(*map(attempt, sample[start : start + self._endpoint.concurrency]))
        return tried, errors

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
        done_before = self._done
        try:
            self._store_reply(call, await self._ask_with_retries(call, retries.RUN))
        except CallError as error:
            if error.failure in STOPS_THE_RUN:
                self._stop(str(error), error.fault)
            elif error.failure is Failure.REJECTED:
                self._store_reply(call, Reply(None, Cause.CALL_FAILED, str(error)))
            else:
                self._given_up.append((call, error))
                # Failing calls wait, and so end together. If others were answered meanwhile, that is no outage.
                if self._done == done_before and not self._always_fails(call, error):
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
        async def ask() -> Reply:
            try:
                return await self._ask(call)
            except CallError as error:
                self._store.add_discarded(*error.paid)
                self._spend(sum(error.paid))
                raise

        try:
            return await retries.Attempts(policy, self._stopping, self._slow_down).make(ask)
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
        self._concurrency = min(self._endpoint.concurrency, self._concurrency + 0.2)
        self._spend(reply.prompt_tokens + reply.completion_tokens)
        self._health.count(call.item, reply.cause, first_try=call.cell not in self._failed_before)
        if reply.cause == Cause.SCORED or self._stopped or not self._check_replies:
            return
        if not self._warned and (reason := self._health.too_few_replies()):
            self._store.record("warned_at", self._settings)
            self._stop(reason, "Too many calls gave no reply to read.")
        elif reason := self._health.turned_unreadable():
            self._stop(reason, NO_VERDICTS)

    def _spend(self, tokens: int) -> None:
        self._tokens += tokens
        if (budget := self._endpoint.token_budget) and self._tokens >= budget:
            self._stop(f"The token budget of {budget:,} is spent. Raise it to go on.", "Its token budget is spent.")

    def _stop(self, reason: str, fault: str = CALLS_FAILED) -> None:
        self._stopped = self._stopped or RunStoppedError(reason, fault=fault)
        self._stopping.set()
