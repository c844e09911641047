"""Enters each call of a run in its ledger, and holds it against the budget."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import replace

from evaluator.benchmarks.benchmark import Call
from evaluator.core.options import option
from evaluator.core.scores import Cause
from evaluator.judges.clients.chat import LOWEST_TOKEN_LIMIT
from evaluator.judges.config import Endpoint
from evaluator.judges.failures import STOPPED, CallError, RunStoppedError
from evaluator.judges.prices import Charge, Rates
from evaluator.judges.progress import Trial, size
from evaluator.judges.replies.reply import Reply
from evaluator.judges.running.budget import Amount, Budget
from evaluator.judges.running.ledger import Ledger
from evaluator.judges.running.run_file import RunFile

Ask = Callable[[Call], Awaitable[Reply]]
FEWEST_CHARACTERS_PER_TOKEN = 3  # until the server has counted a prompt
CHAT_TEMPLATE_TOKENS = 256  # the most that a server is expected to put around a prompt


class SpendingMeter:
    """Once `stopping` is set, a call that waits is not sent."""

    def __init__(
        self,
        ask: Ask,
        store: RunFile,
        endpoint: Endpoint,
        budget: Budget,
        stopping: asyncio.Event,
        prompt_of: Callable[[Call], str],
    ) -> None:
        self._prompt_of = prompt_of
        self._ask, self._ledger, self._budget, self._stopping = ask, store.ledger, budget, stopping
        self._is_remote = endpoint.base_url is not None
        self._given, self._pricing = store.ledger.given_prices, store.ledger.pricing
        self._token_limit: int = store.fact("token_limit", 0)
        earlier = store.ledger.usage()
        self._usual_prompt = earlier.prompt_tokens // max(earlier.calls, 1)
        self._template_size = len(getattr(endpoint, "template", None) or "")
        self._tokens_per_character = 0.0
        self._longest_prompt = (0, 0)  # its tokens, and its size
        self._longest_reply = 0  # some providers bill reasoning beyond the limit

    async def ask(self, call: Call) -> Reply:
        most, reserved = await self._reserve(call)
        try:
            settle_cap = await self._reserve_under_cap(call)
        except BaseException:
            self._budget.settle(reserved, Amount())
            raise
        entry, started = self._ledger.reserve(most) if self._is_remote else None, time.monotonic()
        # A reply that never came whole may have used its whole limit.
        charge, is_scored = most if self._is_remote else Charge(), False
        was_priced = self._pricing.source is not None
        try:
            reply = await self._ask(call)
        except CallError as error:
            if not error.may_be_billed:
                charge = Charge(*error.paid, billing=error.billing)
            raise
        else:
            charge, is_scored = reply.charge, reply.cause == Cause.SCORED
            self._learn(call, reply)
            return reply._replace(seconds=time.monotonic() - started)
        finally:
            settle_cap(charge)
            self._settle(entry, reserved, charge, counts=is_scored)
            if self._pricing.source and not was_priced:
                self._budget.recount()

    async def _reserve(self, call: Call) -> tuple[Charge, Amount]:
        while True:
            longest_reply = max(call.token_limit or self._token_limit, self._longest_reply)
            most = Charge(self._most_prompt_tokens(call), longest_reply, estimated=True)
            amount = self._amount(most)
            if amount.unpriced_tokens and self._pricing.has_replied:
                self._budget.require_price()
            if self._budget.try_reserve(amount):
                return most, amount
            await self._budget.wait_for_a_call()
            if self._stopping.is_set():
                raise RunStoppedError(STOPPED)

    async def _reserve_under_cap(self, call: Call) -> Callable[[Charge], None]:
        """A cap gets a bound in place of an estimate: no tokenizer makes more tokens than there are bytes."""
        if self._budget.cap is None:
            return lambda _: None
        prompt_tokens = len(self._prompt_of(call).encode(errors="replace")) + CHAT_TEMPLATE_TOKENS
        reply_tokens = max(call.token_limit or self._token_limit, self._longest_reply, LOWEST_TOKEN_LIMIT)
        return await self._budget.cap.reserve(Charge(prompt_tokens, reply_tokens, estimated=True), self._stopping)

    def _most_prompt_tokens(self, call: Call) -> int:
        characters, (tokens, longest) = size(call), self._longest_prompt
        if not tokens:
            return max(self._usual_prompt, (characters + self._template_size) // FEWEST_CHARACTERS_PER_TOKEN)
        return round(min(characters * self._tokens_per_character, tokens * max(1, characters / longest)))

    def _learn(self, call: Call, reply: Reply) -> None:
        characters = size(call)
        self._tokens_per_character = max(self._tokens_per_character, reply.prompt_tokens / characters)
        self._longest_prompt = max(self._longest_prompt, (reply.prompt_tokens, characters))
        self._longest_reply = max(self._longest_reply, reply.completion_tokens)
        self._pricing.learn(reply.charge, reply.model)

    def _amount(self, charge: Charge) -> Amount:
        cost = self._given.over(self._pricing.rates(charge)).cost(charge)
        return Amount.of(charge.tokens, cost, is_public=self._pricing.is_public)

    def _settle(self, entry: str | None, reserved: Amount, charge: Charge, *, counts: bool) -> None:
        self._budget.settle(reserved, self._amount(charge))
        if charge.tokens or counts:
            self._ledger.add(charge, replacing=entry)
        elif entry:
            self._ledger.release(entry)


def priced(trial: Trial, ledger: Ledger, token_limit: int, concurrency: int) -> Trial:
    """The forecast with its cost. A mean call is priced, since a sum of tokens would reach a long-context tier."""
    calls = max(trial.calls, 1)
    mean = Charge(round((trial.tokens - trial.completion_tokens) / calls), round(trial.completion_tokens / calls))
    rates = ledger.given_prices.over(ledger.pricing.rates(mean))
    cost = rates.cost(Charge(trial.tokens - trial.completion_tokens, trial.completion_tokens))
    if cost is None:
        both = f"{option('input_price')} and {option('output_price')}"
        warning = f"Warning: Only one price is given, so the cost is unknown. Give both {both}."
        warnings = (*trial.warnings, warning) if ledger.given_prices != Rates() else trial.warnings
        return replace(trial, warnings=warnings, unpriced_tokens=trial.tokens if ledger.pricing.is_public else 0)
    reserve = min(concurrency, calls) * (rates.cost(mean._replace(completion_tokens=token_limit)) or 0)
    return replace(trial, cost=cost, price_source=ledger.price_source, reserve=reserve)
