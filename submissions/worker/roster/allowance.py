"""Keeps the roster within its monthly budget: money is granted before it is spent.

A process holds one small grant at a time, and raises it as it goes. It spends only what the saved state shows, so
whoever reads that state next counts at least what was billed.
"""

import asyncio
import secrets
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from filelock import FileLock, Timeout

from evaluator.core.errors import InputError
from evaluator.judges.failures import NEEDS_PRICE, STOPPED, RunStoppedError
from evaluator.judges.prices import Charge, Rates
from evaluator.judges.progress import dollars
from submissions.dataset.storage import Storage
from submissions.state.errors import UnavailableError
from submissions.state.home import Home
from submissions.state.roster import MONTH_SPENT, NO_GRANT, Grant, RosterState, month_of, spending_of
from submissions.state.roster_file import Roster
from submissions.worker.roster.listing import read_listing

# A grant's unspent part, as a share of the budget. A lost disk forfeits that part, and each raise costs a commit.
LEAST_SHARE, MOST_SHARE = 0.01, 0.1
QUICK_SECONDS = 300  # a share that lasted less than this is doubled
CALLS_AT_ONCE = 16
CUSHION = 4  # calls go out together only if the month could bear this many times their reservations
FREE_CALL_SHARE = 0.001  # what a call reserves at a price of nothing, in case it is billed after all
QUIET_SECONDS = 900  # before a month's end. It is longer than any call, so none is billed in the next month
IDLE_SECONDS = 20  # a grant stays open this long, so that a trial and its run need one commit
PROBLEM_SECONDS = 600  # whatever was held up tries again well within this
DEAR = Rates(5, 25)  # a price to which that of a free or cheap model may rise unseen
DRAWN = "drawn"  # a fact: the open grant, as it must be settled if its process is killed


@dataclass
class _OpenGrant:
    month: str
    id: str = field(default_factory=lambda: secrets.token_hex(6))
    billed: defaultdict[str, float] = field(default_factory=lambda: defaultdict(float))
    reserved: float = 0
    in_flight: int = 0
    asked: float = 0
    granted: float = 0  # what the saved state shows
    ceiling: float = 0  # the budget, less all other grants
    drawn: float = 0  # what the home folder counts after a kill
    share: float = LEAST_SHARE
    raised_at: float | None = None

    @property
    def spent(self) -> float:
        return sum(self.billed.values())

    def covers(self, most: float) -> bool:
        return self.spent + self.reserved + most <= self.granted

    def has_room(self, most: float) -> bool:
        has_cushion = self.spent + CUSHION * (self.reserved + most) <= self.ceiling
        return self.covers(most) and (has_cushion or not self.in_flight)

    def headroom(self, most: float, budget: float) -> float:
        return min(self.share * budget + CALLS_AT_ONCE * most, MOST_SHARE * budget + most)


class Allowance:
    """The one way to the roster's money, for runs, trials and rechecks. It serves one of them at a time."""

    def __init__(self, home: Home, storage: Storage) -> None:
        self._home, self._queue, self._storage = home, home.queue, storage
        self._mutex = threading.RLock()  # never held while the Hub is asked
        # Held while a grant is open, so whoever gets it knows that an earlier grant's process has ended.
        self._lock = FileLock(self._home.lock("allowance").lock_file, thread_local=False)
        self._open: _OpenGrant | None = None
        self._model: str | None = None  # whose calls it pays for now
        self._idle_since = 0.0
        self._problem, self._problem_until = "", 0.0

    @property
    def problem(self) -> str | None:
        """What has just kept it from spending, if the operator should know."""
        return self._problem if time.time() < self._problem_until else None

    @property
    def budget(self) -> float:
        return self._home.roster.monthly_budget if self._home.roster else 0

    def left(self) -> float:
        """The dollars that this process could still spend this month."""
        with self._mutex:
            self._tidy()
            if (grant := self._open) and grant.month == month_of(time.time()):
                return max(0.0, self._ceiling(grant) - grant.spent)
            return spending_of(self._queue.roster(), self.budget).left

    @contextmanager
    def spending(self, model: str) -> Iterator["ModelCap"]:
        """Yields the `cap` for a Driver or a recheck of this model.

        It and the calls raise RunStoppedError, with the fault MONTH_SPENT, NO_GRANT or NEEDS_PRICE.
        """
        assert self._home.roster is not None
        with self._mutex:
            if self._model is not None or not self._take_lock():
                raise RunStoppedError("The roster is making other calls just now.", fault=NO_GRANT)
            self._model = model
        try:
            cap = ModelCap(self, self._home.roster, model, self._queue.roster().record(model).overrun)
            try:
                yield cap
            finally:
                cap.finish()
                self._queue.update_model(model, next_call=cap.refused, overrun=cap.overrun)
        finally:
            with self._mutex:
                try:
                    if self._open:
                        self._record(self._open)
                finally:
                    self._model, self._idle_since = None, time.monotonic()
                    self._tidy()

    def settle(self) -> None:
        """Gives back what is not spent. Calls in flight count at their reservations."""
        with self._mutex:
            if grant := self._open:
                if self._model and grant.in_flight:
                    grant.billed[self._model] += grant.reserved
                self._record(grant, settled=True)
                self._open = None
            self._tidy()

    def settle_if_idle(self) -> None:
        with self._mutex:
            if self._model is None and time.monotonic() - self._idle_since > IDLE_SECONDS:
                self.settle()

    def try_reserve(self, model: str, most: float) -> Callable[[float], None] | None:
        """The function that takes the call's cost, or None if the grant has no room for it now."""
        with self._mutex:
            grant = self._grant()
            if grant.month != month_of(time.time()) or not grant.has_room(most):
                return None
            if grant.spent + grant.reserved + most > grant.drawn:
                self._draw(grant, model, grant.reserved + most)
            grant.reserved += most
            grant.in_flight += 1
            self._problem_until = 0
            return partial(self._land, grant, model, most)

    def should_raise(self, most: float) -> bool:
        """Whether a call without room is worth a commit, or had better wait for those in flight."""
        with self._mutex:
            grant = self._grant()
            is_low = grant.granted - grant.spent < grant.headroom(most, self.budget) / 3
            can_help = grant.month == month_of(time.time()) and grant.granted < grant.ceiling
            return not grant.in_flight or (is_low and can_help and not grant.covers(most))

    def raise_grant(self, most: float) -> None:
        """Makes room for a call that reserves `most`, and for some after it. It waits for the Hub."""
        with self._mutex:
            grant = self._grant()
            grant.ceiling = self._ceiling(grant)
            if grant.spent + most > grant.ceiling:
                raise RunStoppedError(
                    f"The monthly budget of {dollars(self.budget)} has no room for another call, which may cost "
                    f"{dollars(most)}. It goes on next month.",
                    fault=MONTH_SPENT,
                )
            if grant.raised_at is not None:
                was_quick = time.monotonic() - grant.raised_at < QUICK_SECONDS
                grant.share = min(MOST_SHARE, 2 * grant.share) if was_quick else max(LEAST_SHARE, grant.share / 2)
            grant.asked = max(grant.asked, min(grant.ceiling, grant.spent + grant.headroom(most, self.budget)))
            grant.raised_at = None
            self._record(grant)
        try:
            saved = self._storage.save_grants().grants.get(grant.id)
            if saved is None or saved.dollars < grant.asked:
                raise UnavailableError("The private repo has not taken the grant yet.")
        except (UnavailableError, InputError) as error:
            raise self.stuck(error) from None
        with self._mutex:
            # Another board's grants may have come in with that commit.
            grant.ceiling = self._ceiling(grant)
            grant.granted, grant.raised_at = min(saved.dollars, grant.ceiling), time.monotonic()

    def stuck(self, error: Exception) -> RunStoppedError:
        self._problem = f"The roster makes no calls for now. {error}"
        self._problem_until = time.time() + PROBLEM_SECONDS
        return RunStoppedError(self._problem, fault=NO_GRANT)

    def add(self, model: str, cost: float) -> None:
        """Counts a cost that no reservation covers."""
        with self._mutex:
            if (grant := self._open) and grant.month == month_of(time.time()):
                grant.billed[model] += cost
                self._record(grant)
            else:
                self._merge(
                    secrets.token_hex(6), Grant(month=month_of(time.time()), billed={model: cost}, settled=True)
                )

    def _land(self, grant: _OpenGrant, model: str, most: float, cost: float) -> None:
        with self._mutex:
            if grant is self._open:
                grant.in_flight -= 1
                grant.reserved = grant.reserved - most if grant.in_flight else 0
                grant.billed[model] += cost
                if cost > most:
                    self._record(grant)
            if cost and grant.month != month_of(time.time()):  # the clock has jumped, and either month may bear it
                self.add(model, cost)
            elif grant is not self._open and cost > most:
                self.add(model, cost - most)

    def _grant(self) -> _OpenGrant:
        """The open grant. An earlier month's stays open until its calls have landed."""
        month = month_of(time.time())
        if month != month_of(time.time() + QUIET_SECONDS):
            raise RunStoppedError("The roster makes no calls in the last minutes of a month.", fault=NO_GRANT)
        if self._open and self._open.month != month and not self._open.in_flight:
            self.settle()
        self._open = self._open or _OpenGrant(month)
        return self._open

    def _ceiling(self, grant: _OpenGrant) -> float:
        state = self._queue.roster()
        others = {name: each for name, each in state.grants.items() if name != grant.id}
        return spending_of(state.model_copy(update={"grants": others}), self.budget, grant.month).left

    def _stored(self, grant: _OpenGrant, *, settled: bool) -> Grant:
        board = self._queue.facts().board
        return Grant(month=grant.month, board=board, dollars=grant.asked, billed=grant.billed, settled=settled)

    def _record(self, grant: _OpenGrant, *, settled: bool = False) -> None:
        if not (grant.asked or grant.spent):
            return
        with self._queue.transaction():
            self._merge(grant.id, self._stored(grant, settled=settled))
            if settled:
                self._queue.record(DRAWN, None)
            else:
                self._draw(grant, self._model or "", grant.reserved)

    def _draw(self, grant: _OpenGrant, model: str, reserved: float) -> None:
        """Notes on disk the most that may be billed. It looks a little ahead, so that few calls wait for the disk."""
        ahead = reserved and max(reserved, min(reserved + LEAST_SHARE * self.budget / 10, grant.granted - grant.spent))
        at_worst = self._stored(grant, settled=True)
        if ahead:
            at_worst.billed[model] = at_worst.billed.get(model, 0) + ahead
        self._queue.record(DRAWN, {grant.id: at_worst.model_dump()})
        grant.drawn = grant.spent + ahead

    def _merge(self, name: str, grant: Grant) -> None:
        self._queue.change_roster(lambda state: state.merged(RosterState(grants={name: grant})))

    def _take_lock(self) -> bool:
        """Taking it settles the grant of a process that was killed."""
        if self._lock.is_locked:
            return True
        try:
            self._lock.acquire(timeout=0)
        except Timeout:
            return False
        try:
            with self._queue.transaction():
                for name, grant in (self._queue.fact(DRAWN) or {}).items():
                    self._merge(name, Grant.model_validate(grant))
                    self._queue.record(DRAWN, None)
        except BaseException:
            self._lock.release()
            raise
        return True

    def _tidy(self) -> None:
        """While it has nothing open, it holds no lock, and leaves no killed process's grant unsettled."""
        if self._open is None and self._model is None:
            if self._queue.fact(DRAWN):
                self._take_lock()
            self._lock.release()


class _Price(NamedTuple):
    rates: Rates
    each_call: float = 0

    def of(self, charge: Charge) -> float:
        return (self.rates.cost(charge) or 0) + self.each_call if charge.tokens else 0


class ModelCap:
    """Prices one model's calls, and holds them against the allowance. Implements the evaluator's `Cap`.

    A call counts at its price or at the cost that its reply states, whichever is higher.
    """

    def __init__(self, allowance: Allowance, roster: Roster, model: str, overrun: float) -> None:
        self._allowance, self._roster, self._model = allowance, roster, model
        self.overrun = overrun
        self.refused = 0.0  # the reservation for which the month had no room
        self._markup = 1.0  # of stated costs over the price
        # The calls since the last look at the price whose replies stated no cost, each with what it counted.
        self._unstated: list[tuple[Charge, float]] = []
        self._at_risk = self._most_at_risk = 0.0  # what those calls may have cost if the price has risen
        self._is_asking = False
        self._waiting: list[asyncio.Future[None]] = []
        self._price = _Price(Rates(0, 0))
        self._look_at_price()

    async def reserve(self, most: Charge, stopping: asyncio.Event) -> Callable[[Charge], None]:
        while not stopping.is_set():
            listed = self._markup * self._price.of(most) or FREE_CALL_SHARE * self._allowance.budget
            amount = max(listed, 2 * self.overrun)
            if self._is_asking:
                await self._wait()
            elif self._at_risk > self._most_at_risk:
                await self._ask(self._look_at_price)
            elif land := self._allowance.try_reserve(self._model, amount):
                return partial(self._settle, land, most, amount)
            elif self._allowance.should_raise(amount):
                await self._ask(partial(self._raise_grant, amount))
            else:
                await self._wait()
        raise RunStoppedError(STOPPED)

    def finish(self) -> None:
        if self._unstated:
            with suppress(RunStoppedError):
                self._look_at_price()

    def _settle(self, land: Callable[[float], None], most: Charge, reserved: float, charge: Charge) -> None:
        stated = charge.billing.cost
        counted = most if charge.estimated else charge
        priced = self._price.of(counted)
        if stated is None:
            cost = max(self._markup * priced, self.overrun if charge.estimated else 0)
            if counted.tokens:
                self._unstated.append((counted, cost))
                self._at_risk += max(CUSHION * cost, DEAR.cost(counted) or 0)
        else:
            cost = max(stated, self._price.of(charge))
            self._markup = max(self._markup, stated / priced if priced else 1)
        if cost > reserved:
            self.overrun = cost
        try:
            land(cost)
        finally:
            self._wake()

    def _raise_grant(self, amount: float) -> None:
        try:
            self._allowance.raise_grant(amount)
        except RunStoppedError as stop:
            self.refused = amount if stop.fault == MONTH_SPENT else 0
            raise

    def _look_at_price(self) -> None:
        """Where replies state no cost, only the listing shows a rise. The calls since the last look then bear it."""
        calls, given = self._unstated[:], self._roster.price(self._model)  # more may land meanwhile
        price = _Price(given) if given else self._listed_price()
        del self._unstated[: len(calls)]
        self._at_risk = 0
        if rise := sum(max(0, price.of(charge) - counted) for charge, counted in calls):
            self._allowance.add(self._model, rise)
        if price != self._price:
            self._price, self._markup = price, 1
        self._most_at_risk = min(MOST_SHARE * self._allowance.budget, self._allowance.left() / 2)

    def _listed_price(self) -> _Price:
        try:
            listed = read_listing(self._roster).models.get(self._model)
        except InputError as error:
            raise self._allowance.stuck(error) from None
        if listed is None or listed.price is None:
            raise RunStoppedError("The server no longer lists a price for this model.", fault=NEEDS_PRICE)
        return _Price(listed.price, listed.call_price)

    async def _ask(self, question: Callable[[], None]) -> None:
        """In a thread, so that the calls in flight go on."""
        self._is_asking = True
        try:
            await asyncio.to_thread(question)
        finally:
            self._is_asking = False
            self._wake()

    async def _wait(self) -> None:
        self._waiting.append(woken := asyncio.get_running_loop().create_future())
        await woken

    def _wake(self) -> None:
        waiting, self._waiting = self._waiting, []
        for woken in waiting:
            if not woken.done():
                woken.set_result(None)
