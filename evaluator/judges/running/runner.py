"""Makes a list of calls: a trial first, then the rest, with bounded concurrency, retries and a budget."""

import asyncio
import time
from collections import deque
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from functools import partial

from evaluator.benchmarks.benchmark import Call
from evaluator.core.scores import NO_VERDICT, Cause
from evaluator.judges.config import Endpoint, JudgeConfig
from evaluator.judges.failures import (
    CALLS_FAILED,
    NO_VERDICTS,
    PROMPTS_CUT,
    STOPPED,
    TOO_FEW_REPLIES,
    CallError,
    Failure,
    RunStoppedError,
)
from evaluator.judges.progress import (
    TRIAL_CALLS,
    Progress,
    Watcher,
    excerpt,
    forecast,
    trial_sample,
    why_it_failed,
)
from evaluator.judges.replies.reply import Reply
from evaluator.judges.running import retries
from evaluator.judges.running.budget import Budget
from evaluator.judges.running.cut_prompts import CutPrompts
from evaluator.judges.running.monitoring import FailedCalls, ReplyHealth, seconds_in_turn
from evaluator.judges.running.retries import ConcurrencyLimiter
from evaluator.judges.running.run_file import RunFile
from evaluator.judges.running.spending import Ask, SpendingMeter
from evaluator.judges.running.token_limit import GrowingLimit

Tried = list[tuple[Call, Reply]]
Failed = list[tuple[Call, CallError]]

GRACE_SECONDS = 15
STOPS_THE_RUN = (Failure.QUOTA, Failure.FATAL, Failure.RATE_LIMIT)
MAY_BE_THE_PROMPT = (Failure.REJECTED, Failure.TRANSIENT)


class Runner:
    """It pauses if over `max_lost_share` of the calls give no reply. With None, it goes on whatever they give."""

    def __init__(
        self,
        ask: Ask,
        store: RunFile,
        endpoint: Endpoint,
        watcher: Watcher,
        budget: Budget,
        max_lost_share: float | None,
        check_model: Callable[[str], None],
        prompt_of: Callable[[Call], str],
    ) -> None:
        self._check_model = check_model
        self._check_replies = max_lost_share is not None
        self._store, self._endpoint, self._watcher = store, endpoint, watcher
        self._stopping = asyncio.Event()
        self._meter = SpendingMeter(ask, store, endpoint, budget, self._stopping, prompt_of)
        self._limiter = ConcurrencyLimiter(endpoint.concurrency)
        self._token_limit = store.fact("token_limit", 0)
        may_grow = isinstance(endpoint, JudgeConfig) and endpoint.token_limit_may_grow
        self._growing = GrowingLimit.stored_in(store, self._token_limit) if may_grow else None
        self._health = ReplyHealth(((cell, cause) for cell, (_, cause) in store.answers().items()), max_lost_share or 1)
        self._failed_before = store.failed_before()
        self._failed = FailedCalls(self._failed_before)
        self._done = self._total = 0
        self._settings = [store.fact("token_limit"), store.fact("identity")]
        self._warned = store.fact("warned_at") == self._settings
        self._stopped: RunStoppedError | None = None
        self._cuts: CutPrompts | None = None
        self._seconds_in_turn: float | None = None  # a call's time, at a server that makes calls wait for each other

    async def run(self, calls: Sequence[Call], *, trial_only: bool = False) -> None:
        """Returns once every call has a stored reply; otherwise raises RunStoppedError."""
        pending = self._store.pending(calls)
        self._total, self._done = len(calls), len(calls) - len(pending)
        if not pending:
            return
        if self._endpoint.base_url:
            self._cuts = CutPrompts(self._store, calls)
        work = asyncio.create_task(self._work(pending, trial_only))
        history = deque([(time.monotonic(), self._done)], maxlen=240)
        try:
            while not (await asyncio.wait([work], timeout=0.25))[0]:
                history.append((time.monotonic(), self._done))
                seconds, done = history[-1][0] - history[0][0], self._done - history[0][1]
                left = (self._total - self._done) * seconds / done if done > TRIAL_CALLS else None
                self._watcher.on_progress(Progress(self._done, self._total, left, self._limiter.seconds_to_wait))
                if self._watcher.should_stop():
                    self._stop(STOPPED)
                    # Calls in flight are paid for, so give them time to land.
                    await asyncio.wait([work], timeout=GRACE_SECONDS)
                    break
            if work.done():
                work.result()
        finally:
            work.cancel()
            await asyncio.wait([work])
            self._store.ledger.count_abandoned()
            self._store.mark_failed(self._failed.cells)
            if self._stopped and self._check_replies:  # such replies may be the server's, so a resume asks again
                self._store.ask_again(self._health.unreadable_streak)
                self._done -= len(self._health.unreadable_streak)
        self._watcher.on_progress(Progress(self._done, self._total, None))
        if self._stopped and (self._done < self._total or self._stopped.fault == PROMPTS_CUT):
            raise self._stopped

    async def _work(self, pending: list[Call], trial_only: bool) -> None:
        # Calls that failed before are now at the front, where a streak of them would stop every resume. They go last.
        pending = sorted(pending, key=lambda call: call.cell in self._failed_before)
        if not self._stopped:
            await self._trial(pending, trial_only)
        if trial_only:
            return
        timed_out = self._failed.cells
        await self._ask_all(call for call in self._store.pending(pending) if call.cell not in timed_out)
        if self._stopped:
            return
        self._store.mark_failed(self._failed.cells)  # the second pass may stop before it reaches them all
        await self._ask_all(self._failed.take_for_second_pass())
        if len(outage := self._failed.unexplained()) > max(1, self._total // 100):
            self._stop(f"{len(outage):,} calls keep failing. {outage[-1]}")
        if not self._stopped:
            for call, error in self._failed.calls:
                self._store_reply(call, Reply(None, Cause.CALL_FAILED, str(error)))

    async def _trial(self, pending: list[Call], trial_only: bool) -> None:
        proven = self._store.any_scored()
        tried, failed = await self._try(trial_sample(pending))
        if self._stopped and (not tried or self._stopped.fault == PROMPTS_CUT):
            raise self._stopped
        if blocking := [error for _, error in failed if error.failure in (Failure.FATAL, Failure.QUOTA)]:
            fixed_by_waiting = proven or blocking[0].failure is Failure.QUOTA
            raise RunStoppedError(str(blocking[0]), failed=not fixed_by_waiting, fault=blocking[0].fault)
        # A failed trial does not abort a resumed run, since these calls may be the few that always fail.
        decides = self._check_replies and not self._stopped and (trial_only or not proven)
        failure = self._verdict(tried, failed, proven=proven) if decides else None
        if tried:
            trial = forecast(tried, pending, self._total - self._done, self._endpoint)
            if self._seconds_in_turn:
                trial = replace(trial, seconds=trial.calls * self._seconds_in_turn)
            self._watcher.on_trial(replace(trial, warnings=()) if failure else trial)
        if failure and failure.failed:
            self._store.ask_again(self._store.cells(*{reply.cause for _, reply in tried}))
        if failure:
            self._store.ask_again(call.cell for call, reply in tried if reply.cause in NO_VERDICT)
            raise failure

    def _verdict(self, tried: Tried, failed: Failed, *, proven: bool) -> RunStoppedError | None:
        """Why the trial failed, or None. In a resumed run, calls that fail as they did before do not count."""
        excused = self._failed_before if proven else set()
        replies = [(call, reply) for call, reply in tried if reply.value is not None or call.cell not in excused]
        errors = [error for call, error in failed if error.failure not in MAY_BE_THE_PROMPT or call.cell not in excused]
        return why_it_failed(replies, errors, proven=proven)

    async def _try(self, sample: list[Call]) -> tuple[Tried, Failed]:
        tried: Tried = []
        failed: Failed = []

        async def attempt(call: Call, policy: retries.RetryPolicy = retries.TRIAL) -> None:
            try:
                reply = await self._ask_with_retries(call, policy)
                tried.append((call, self._store_reply(call, reply)))
            except RunStoppedError as stop:
                self._stop_with(stop)
            except CallError as error:
                failed.append((call, error))
                if error.failure is Failure.TIMED_OUT:
                    self._failed.add(call, error, others_answered=False)

        # Alone, so that a wrong key costs one call and settings adapt once.
        await attempt(sample[0], retries.TRIAL if self._done else retries.FIRST_CALL)
        for start in range(1, len(sample), self._endpoint.concurrency):
            if not self._stopped and all(error.failure in MAY_BE_THE_PROMPT for _, error in failed):
                await asyncio.gather(*map(attempt, sample[start : start + self._endpoint.concurrency]))
        if self._endpoint.base_url and len(tried) > 1:
            self._look_for_a_queue([reply.seconds for _, reply in tried])
        return tried, failed

    def _look_for_a_queue(self, latencies: list[float]) -> None:
        """`latencies` are the trial's, whose first call was made alone."""
        together = latencies[1 : 1 + self._endpoint.concurrency]
        if self._limiter.timeouts:
            self._seconds_in_turn = min(latencies)
        elif seconds := seconds_in_turn(together):
            self._seconds_in_turn = seconds
            self._limiter.on_queue(seconds, self._endpoint.seconds_to_wait(self._token_limit))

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
                await wait_until_under(lambda: self._limiter.concurrency)
                if self._stopped:
                    break
                task = asyncio.create_task(self._ask_one(call))
                running.add(task)
                task.add_done_callback(finished.put_nowait)
                await asyncio.sleep(0)  # sends each call once it is built, so that calls do not travel in bursts
            await wait_until_under(lambda: 0)
        finally:
            for task in running:
                task.cancel()
            await asyncio.gather(*running, return_exceptions=True)  # before their client is closed

    async def _ask_one(self, call: Call) -> None:
        done_before = self._done
        try:
            self._store_reply(call, await self._ask_with_retries(call, retries.RUN))
        except RunStoppedError as stop:
            self._stop_with(stop)
        except CallError as error:
            if error.failure in STOPS_THE_RUN:
                self._stop(str(error), error.fault)
            elif error.failure is Failure.REJECTED:
                self._store_reply(call, Reply(None, Cause.CALL_FAILED, str(error)))
            else:
                self._failed.add(call, error, others_answered=self._done != done_before)
                if self._failed.is_outage():
                    self._stop(f"Calls keep failing. {error}")

    async def _ask_with_retries(self, call: Call, policy: retries.RetryPolicy) -> Reply:
        if self._growing:
            return await self._growing.ask(call, partial(self._ask_at_one_limit, policy=policy), self._check_running)
        return await self._ask_at_one_limit(call, policy)

    def _check_running(self) -> None:
        if self._stopped:
            raise self._stopped

    async def _ask_at_one_limit(self, call: Call, policy: retries.RetryPolicy) -> Reply:
        attempts = retries.Attempts(policy, self._stopping, self._limiter)
        reply = await attempts.reply(partial(self._meter.ask, call))
        self._check_model(reply.model)
        return reply

    def _store_reply(self, call: Call, reply: Reply) -> Reply:
        """Returns the reply as it was stored."""
        if self._cuts:
            reply = self._cuts.checked(call, reply)
        self._store.add(call, reply)
        if self._cuts and (reason := self._cuts.add(call, reply)):
            self._stop(reason, PROMPTS_CUT)
        self._done += 1
        self._failed.end_streak()
        self._limiter.on_reply(reply.seconds)
        self._health.add(call.cell, reply.cause, first_try=call.cell not in self._failed_before)
        if reply.cause != Cause.SCORED and self._check_replies and not self._stopped:
            self._check_health(reply)
        return reply

    def _check_health(self, reply: Reply) -> None:
        if not self._warned and (reason := self._health.too_few_replies()):
            self._store.record("warned_at", self._settings)
            error = f" The last error was: “{excerpt(reply.raw)}”" if reply.cause == Cause.CALL_FAILED else ""
            self._stop(reason + error, TOO_FEW_REPLIES)
        elif reason := self._health.turned_unreadable():
            self._stop(f"{reason} Resuming asks them again. The last was: “{excerpt(reply.raw)}”", NO_VERDICTS)

    def _stop(self, reason: str, fault: str = CALLS_FAILED) -> None:
        self._stop_with(RunStoppedError(reason, fault=fault))

    def _stop_with(self, stop: RunStoppedError) -> None:
        self._stopped = self._stopped or stop
        self._stopping.set()
