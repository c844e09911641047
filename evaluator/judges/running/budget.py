"""The limit on what some runs may spend together. A call is sent only once the most that it can cost is reserved."""

import asyncio
import math
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple, Protocol

from evaluator.core.options import option
from evaluator.core.scores import Usage
from evaluator.judges.failures import BUDGET_SPENT, NEEDS_BUDGET, NEEDS_PRICE, RunStoppedError
from evaluator.judges.prices import Charge
from evaluator.judges.progress import Trial, dollars
from evaluator.judges.running.ledger import Ledger
from evaluator.options import DEFAULT_DOLLARS, DEFAULT_TOKENS

MAX_OVERSHOOT = 1.05
ROOM = 1.25  # over a forecast, which rests on a few calls


class Amount(NamedTuple):
    dollars: float = 0
    tokens: int = 0
    unpriced_tokens: int = 0  # those that may be billed, at a price that we do not know

    def plus(self, other: "Amount", times: int = 1) -> "Amount":
        return Amount(
            self.dollars + times * other.dollars,
            self.tokens + times * other.tokens,
            self.unpriced_tokens + times * other.unpriced_tokens,
        )

    @classmethod
    def of(cls, tokens: int, cost: float | None, *, is_public: bool) -> "Amount":
        return cls(cost or 0, tokens, tokens if cost is None and is_public else 0)


class ProposedBudget(NamedTuple):
    """A budget with room over a forecast. Both are None where nothing is billed."""

    dollars: float | None = None
    tokens: int | None = None


def rounded_up(amount: float) -> float:
    """To two significant digits, and at least a cent."""
    digits = min(2, 1 - math.floor(math.log10(max(amount, 0.01))))
    return float(round(math.ceil(amount * 10**digits) / 10**digits, 2))


class Cap(Protocol):
    """A strict limit that is kept outside the runs, with its own prices and its own count."""

    async def reserve(self, most: Charge, stopping: asyncio.Event) -> Callable[[Charge], None]:
        """Waits until a call that uses at most this may be sent, and returns the function that takes what it used.

        Raises RunStoppedError if it may not be sent.
        """


class Budget:
    """Without a limit or a `cap`, the default limits hold. `elsewhere` is spent outside the ledgers."""

    def __init__(
        self,
        limit: float | None,
        token_limit: int | None,
        ledgers: Sequence[Ledger],
        elsewhere: Sequence[Usage] = (),
        cap: Cap | None = None,
    ) -> None:
        self.cap = cap
        self._is_default = limit is None and token_limit is None and cap is None
        self._limit = DEFAULT_DOLLARS if self._is_default else limit or math.inf
        self._token_limit = token_limit or math.inf
        self._unpriced_limit = DEFAULT_TOKENS if self._is_default else math.inf
        self._ledgers, self._elsewhere = ledgers, elsewhere
        self.spent = self._reserved = Amount()
        self._in_flight = 0
        self._waiting: list[asyncio.Future[None]] = []
        self._before_next_call: Callable[[], None] | None = None

    @property
    def needs_price(self) -> bool:
        """Whether its only limit is one in dollars."""
        return not self._is_default and self._limit < self._token_limit == math.inf

    def recount(self) -> None:
        """Reads what is spent from the ledgers, after a price has become known."""
        is_public = any(ledger.pricing.is_public for ledger in self._ledgers)
        for ledger in self._ledgers:
            ledger.fill_prices()
        self.spent = Amount()
        for usage in (*self._elsewhere, *(ledger.usage() for ledger in self._ledgers)):
            self.spent = self.spent.plus(Amount.of(usage.tokens, usage.cost, is_public=is_public))

    def allow_trial(self) -> None:
        """Lets a run that is past the default limits make a forecast, so that its owner can be asked."""
        if self._is_default:
            self._limit = self.spent.dollars + DEFAULT_DOLLARS
            self._unpriced_limit = self.spent.unpriced_tokens + DEFAULT_TOKENS

    def propose(self, forecast: Trial) -> ProposedBudget:
        # The room for calls in flight keeps the last ones from going one at a time.
        if forecast.unpriced_tokens:
            return ProposedBudget(tokens=round(rounded_up(self.spent.tokens + ROOM * forecast.tokens + 1000)))
        needed = self.spent.dollars + ROOM * (forecast.cost or 0) + forecast.reserve
        return ProposedBudget(rounded_up(needed) if forecast.cost else None)

    def approve(self, forecast: Trial, confirm: Callable[[str], bool] | None) -> None:
        """Raises RunStoppedError if the forecast is over the default limit, unless the user agrees to it."""
        if not self._is_default or not forecast.calls:
            return
        cost, unpriced = self.spent.dollars + (forecast.cost or 0), self.spent.unpriced_tokens
        proposal = self.propose(forecast)
        if forecast.unpriced_tokens and (tokens := unpriced + forecast.unpriced_tokens) > DEFAULT_TOKENS:
            over = f"take about {tokens:,} tokens at an unknown price, over the default limit of {DEFAULT_TOKENS:,}"
            budget, flag = f"{proposal.tokens:,} tokens", option("token_budget", str(proposal.tokens))
        elif proposal.dollars and cost > DEFAULT_DOLLARS:
            over = f"cost about {dollars(cost)}, over the default limit of {dollars(DEFAULT_DOLLARS)}"
            budget, flag = dollars(proposal.dollars), option("budget", f"{proposal.dollars:.12g}")
        else:
            self._limit, self._unpriced_limit = DEFAULT_DOLLARS, DEFAULT_TOKENS
            return
        if not (confirm and confirm(f"The whole run will {over}. Go on, with a budget of {budget}?")):
            raise RunStoppedError(f"The whole run would {over}. To go on, add {flag}.", fault=NEEDS_BUDGET)
        self._is_default, self._unpriced_limit = False, math.inf
        self._limit, self._token_limit = proposal.dollars or math.inf, proposal.tokens or math.inf

    def approve_before_next_call(self, forecast: Trial, confirm: Callable[[str], bool] | None) -> None:
        """For a trial that may yet be found to have failed, which is the more useful thing to say."""

        def check() -> None:
            nonlocal confirm
            asking, confirm = confirm, None  # after a no, the calls that were about to start do not ask again
            self.approve(forecast, asking)
            self._before_next_call = None

        self._before_next_call = check

    def require_price(self) -> None:
        if self.needs_price:
            prices = f"{option('input_price')} and {option('output_price')}"
            raise RunStoppedError(
                f"The model's price is unknown, so a budget in dollars cannot be kept. Give {prices}, "
                f"or {option('token_budget')}.",
                fault=NEEDS_PRICE,
            )

    def try_reserve(self, most: Amount) -> bool:
        """False if the call must wait for those in flight. Raises RunStoppedError if it cannot be afforded at all."""
        if self._before_next_call:
            self._before_next_call()
        if refusal := self._refusal(self.spent.plus(self._reserved), most):
            if self._in_flight:
                return False
            raise RunStoppedError(refusal, fault=BUDGET_SPENT)
        self._reserved = self._reserved.plus(most)
        self._in_flight += 1
        return True

    async def wait_for_a_call(self) -> None:
        self._waiting.append(settled := asyncio.get_running_loop().create_future())
        await settled

    def settle(self, reserved: Amount, spent: Amount) -> None:
        self._in_flight -= 1
        self._reserved = self._reserved.plus(reserved, -1) if self._in_flight else Amount()
        self.spent = self.spent.plus(spent)
        waiting, self._waiting = self._waiting, []
        for settled in waiting:
            with suppress(asyncio.InvalidStateError):  # its call was cancelled
                settled.set_result(None)

    def _refusal(self, used: Amount, most: Amount) -> str | None:
        if used.tokens >= self._token_limit:
            return f"The token budget of {self._token_limit:,} is spent. Raise it to go on."
        if most.unpriced_tokens and used.unpriced_tokens >= self._unpriced_limit:
            return (
                f"The default limit of {DEFAULT_TOKENS:,} tokens at an unknown price is spent. "
                f"To go on, give a higher {option('token_budget')}."
            )
        is_spent = used.dollars >= self._limit * (1 - 1e-9)  # a sum of floats may fall just short
        if not most.dollars or not (is_spent or used.dollars + most.dollars > MAX_OVERSHOOT * self._limit):
            return None
        limit = f"The {'default limit' if self._is_default else 'budget'} of {dollars(self._limit)}"
        cure = f"To go on, give a higher {option('budget')}"
        if is_spent:
            return f"{limit} is spent. {cure}."
        return (
            f"{limit} has no room for another call: {dollars(used.dollars)} is spent, and one may cost "
            f"{dollars(most.dollars)}. {cure}, or a lower {option('max_tokens')}."
        )
