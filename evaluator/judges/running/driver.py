"""Drives any number of runs as one: a trial of each and one forecast, then the rest, under one budget."""

import asyncio
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, replace
from typing import Generic, TypeVar

from evaluator.benchmarks.benchmark import Call
from evaluator.core.options import option
from evaluator.core.scores import Usage
from evaluator.judges.config import Endpoint
from evaluator.judges.failures import (
    BUDGET_SPENT,
    NO_VERDICTS,
    SHARED_FAULTS,
    STOPPED,
    TRIAL_RATE_LIMITED,
    TRIAL_TOO_SLOW,
    RunStoppedError,
)
from evaluator.judges.prices import Pricing
from evaluator.judges.progress import TRIAL_CALLS, Progress, Trial, Watcher
from evaluator.judges.running.budget import Budget, Cap
from evaluator.judges.running.event_loop import run_to_end
from evaluator.judges.running.run_file import RunFile
from evaluator.judges.running.runner import Runner
from evaluator.judges.running.spending import Ask, priced
from evaluator.judges.running.token_limit import RAISED


@dataclass(frozen=True)
class Run(ABC):
    """A list of calls, the file that holds their replies, and the way to make one."""

    name: str  # what messages call it
    config: Endpoint
    calls: list[Call]
    store: RunFile
    token_limit: int
    max_lost_share: float | None  # it pauses if more of its calls give no reply. With None, it never does

    @abstractmethod
    def connect(self, caller: Executor) -> AbstractAsyncContextManager[Ask]:
        """Yields the function that makes one call. `caller` is the thread that drives the run."""

    async def find_pricing(self) -> Pricing:
        return Pricing()

    @property
    def needs_caller(self) -> bool:
        return False

    def prompt_of(self, call: Call) -> str:
        """The text that is sent, if there is one."""
        return ""

    def check_model(self, name: str) -> None:  # noqa: B027
        """Raises RunStoppedError if a reply from this model must not join the stored ones."""

    def watched_by(self, watcher: Watcher) -> Watcher:
        """Lets a kind of run change what its trial reports."""
        return watcher

    def pending(self) -> list[Call]:
        return self.store.pending(self.calls)


AnyRun = TypeVar("AnyRun", bound=Run)


class Driver(Generic[AnyRun]):
    """The runs share the first one's budget and concurrency. `spent_elsewhere` counts against that budget too.

    Each method raises RunStoppedError if it ends early, with every reply kept.

    Args:
        budget: An earlier driver's, to go on under it. It must count these runs' files.
        cap: Takes the place of the default limits, and must allow every call.
        on_failure: Gets each run that stops for a fault of its own, while the others go on.
        with_later_calls: Adds to the forecast the calls that will follow these runs.
    """

    def __init__(
        self,
        runs: Sequence[AnyRun],
        watcher: Watcher,
        *,
        spent_elsewhere: Sequence[Usage] = (),
        budget: Budget | None = None,
        cap: Cap | None = None,
        on_failure: Callable[[AnyRun, RunStoppedError], None] | None = None,
        with_later_calls: Callable[[Trial], Trial] = lambda forecast: forecast,
    ) -> None:
        self._runs, self._watcher = runs, watcher
        self._on_failure, self._with_later_calls = on_failure, with_later_calls
        self._dropped: set[int] = set()
        for run in runs:
            run.store.ask_failed_again(run.token_limit)
        config, ledgers = runs[0].config, [run.store.ledger for run in runs]
        self.budget = budget or Budget(config.budget, config.token_budget, ledgers, spent_elsewhere, cap)
        self._done = [len(run.calls) - len(run.pending()) for run in runs]
        self._total = sum(len(run.calls) for run in runs)
        self._needs_caller = any(run.needs_caller for run in runs)

    def trial(self, seconds: float | None = None) -> list[Trial | None]:
        """Makes a few calls of each run, and returns their forecasts. A run with nothing left to ask has None.

        With `seconds`, each trial is cut off after that long, and one that was cut short still gives a forecast.
        """

        async def work(caller: Executor) -> list[Trial | None]:
            await self._find_prices()
            self.budget.allow_trial()
            return await self._try_all(caller, seconds)

        return run_to_end(work, needs_caller=self._needs_caller)

    def finish(self, on_finished: Callable[[AnyRun], None] = lambda _: None) -> None:
        """Makes every call that is left, beginning with a trial. `on_finished` gets each run as soon as it ends."""

        async def work(caller: Executor) -> None:
            await self._find_prices()
            if confirm := self._watcher.confirm:
                self.budget.allow_trial()

            def on_trial(trial: Trial) -> None:
                self._watcher.on_trial(trial)
                self.budget.approve_before_next_call(trial, confirm)

            watcher = replace(self._watcher, on_trial=on_trial)
            # So that a wrong setting costs little, and the forecast covers them all.
            if len(self._runs) > 1 or self._on_failure:
                if trials := [trial for trial in await self._try_all(caller, None) if trial]:
                    self.budget.approve(self._with_later_calls(Trial.total(trials)), confirm)
                watcher = replace(watcher, on_trial=lambda _: None)
            for at, run in enumerate(self._runs):
                if at in self._dropped:
                    continue
                try:
                    await self._make_calls(at, caller, watcher, trial_only=False)
                except RunStoppedError as stop:
                    self._drop(at, stop)
                else:
                    on_finished(run)

        run_to_end(work, needs_caller=self._needs_caller)

    def _drop(self, at: int, stop: RunStoppedError) -> None:
        """Goes on without one run, or raises what stopped it."""
        if self._on_failure is None or stop.fault in SHARED_FAULTS or self._watcher.should_stop():
            raise stop
        self._dropped.add(at)
        self._total -= len(self._runs[at].calls) - self._done[at]
        self._on_failure(self._runs[at], stop)

    async def _find_prices(self) -> None:
        """Asks once for each model, unless the user gave its prices or no call is left to make."""
        found: dict[tuple[str | None, str], Pricing] = {}
        for run in self._runs if sum(self._done) < self._total else ():
            ledger, model = run.store.ledger, (run.config.base_url, run.config.model)
            if None in ledger.given_prices:
                found[model] = found.get(model) or await run.find_pricing()
                ledger.use_pricing(found[model])
        self.budget.recount()

    async def _try_all(self, caller: Executor, seconds: float | None) -> list[Trial | None]:
        trials: list[Trial | None] = [None] * len(self._runs)
        failures: dict[int, Exception] = {}
        slots = asyncio.Semaphore(max(1, self._runs[0].config.concurrency // TRIAL_CALLS))

        async def try_or_drop(at: int) -> None:
            try:
                await self._try(at, caller, trials, seconds)
            except RunStoppedError as stop:
                # Five calls are too few to drop a run that gave some scores.
                if not (self._on_failure and stop.fault == NO_VERDICTS and not stop.failed):
                    self._drop(at, stop)
                    trials[at] = None

        async def attempt(at: int) -> None:
            async with slots:
                try:
                    if not failures:
                        await try_or_drop(at)
                except Exception as error:  # raised below, once the other trials' paid calls have landed
                    failures[at] = error

        await attempt(0)  # alone, so that a wrong key or model costs one call
        await asyncio.gather(*map(attempt, range(1, len(trials))))
        if failures:
            if failed := trials[first := min(failures)]:
                self._watcher.on_trial(failed)
            raise failures[first]
        if made := [trial for trial in trials if trial]:
            forecast = self._with_later_calls(Trial.total(made))
            self._watcher.on_trial(replace(forecast, warnings=self._named_warnings(trials)))
        return trials

    def _named_warnings(self, trials: Sequence[Trial | None]) -> tuple[str, ...]:
        """Each warning once, with the runs that it is about, unless it is about them all."""
        names: dict[str, list[str]] = {}
        for run, trial in zip(self._runs, trials, strict=True):
            for warning in dict.fromkeys(trial.warnings if trial else ()):
                names.setdefault(warning, []).append(run.name)
        return tuple(
            warning if len(on) == len(self._runs) - len(self._dropped) else f"On {', '.join(on)}: {warning}"
            for warning, on in names.items()
        )

    async def _try(self, at: int, caller: Executor, trials: list[Trial | None], seconds: float | None) -> None:
        started, was_limited = time.monotonic(), False

        def is_late() -> bool:
            return seconds is not None and time.monotonic() - started > seconds

        def on_trial(trial: Trial) -> None:
            trials[at] = trial

        def on_progress(progress: Progress) -> None:
            nonlocal was_limited
            was_limited |= progress.rate_limit_wait > 0
            self._watcher.on_progress(progress)

        watcher = Watcher(on_trial, on_progress, lambda: is_late() or self._watcher.should_stop())
        try:
            await self._make_calls(at, caller, watcher, trial_only=True)
        except RunStoppedError as stop:
            if seconds is None or not (is_late() or stop.fault == BUDGET_SPENT):
                raise
            if trials[at] is None:
                if stop.fault != BUDGET_SPENT:
                    stop.fault = TRIAL_RATE_LIMITED if was_limited else TRIAL_TOO_SLOW
                raise

    async def _make_calls(self, at: int, caller: Executor, watcher: Watcher, *, trial_only: bool) -> None:
        run, is_one_of_many = self._runs[at], len(self._runs) > 1
        if watcher.should_stop():
            raise RunStoppedError(STOPPED)

        def on_progress(progress: Progress) -> None:
            self._done[at] = progress.done
            watcher.on_progress(progress.within(sum(self._done) - progress.done, self._total - progress.total))

        def on_trial(trial: Trial) -> None:
            token_limit = max(run.token_limit, run.store.fact(RAISED, 0))
            trial = priced(trial, run.store.ledger, token_limit, run.config.concurrency)
            if run.config.budget and trial.cost is None and not trial.unpriced_tokens:
                no_use = f"Warning: A local server has no price, so {option('budget')} sets no limit."
                trial = replace(trial, warnings=(*trial.warnings, no_use))
            watcher.on_trial(trial)

        own = run.watched_by(replace(watcher, on_trial=on_trial, on_progress=on_progress))
        try:
            async with run.connect(caller) as ask:
                runner = Runner(
                    ask, run.store, run.config, own, self.budget, run.max_lost_share, run.check_model, run.prompt_of
                )
                await runner.run(run.calls, trial_only=trial_only)
        except RunStoppedError as stop:
            if not is_one_of_many or self._on_failure:
                raise
            raise RunStoppedError(str(stop), failed=stop.failed, fault=stop.fault, on=run.name) from None
