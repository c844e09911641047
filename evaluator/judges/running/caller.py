"""Makes a judge's calls as they come, from any thread or event loop, and stores nothing."""

import asyncio
import os
import threading
import time
from collections.abc import AsyncIterator, Sequence
from concurrent.futures import Future
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from functools import cache, partial
from typing import TYPE_CHECKING

from pydantic import SecretStr

from evaluator.benchmarks.benchmark import Call
from evaluator.core.scores import Cause
from evaluator.judges.clients.asking import asking
from evaluator.judges.clients.chat import ChatRequests
from evaluator.judges.config import JudgeConfig
from evaluator.judges.failures import CallError, Failure
from evaluator.judges.progress import TRIAL_CALLS
from evaluator.judges.replies.prompting import Prompt
from evaluator.judges.replies.reply import Reply
from evaluator.judges.running import retries
from evaluator.judges.running.cut_prompts import is_a_context_size
from evaluator.judges.running.runner import MAY_BE_THE_PROMPT, STOPS_THE_RUN
from evaluator.judges.running.spending import Ask
from evaluator.judges.running.token_limit import GrowingLimit

if TYPE_CHECKING:
    from evaluator.judges.clients.client import Client

REFUSAL_SECONDS = 10  # a wrong key may be refused before the next of many calls has even been made ready
_starting = threading.Lock()


@cache
def _loop_of(process: int) -> asyncio.AbstractEventLoop:
    """All calls share one loop, so that one limit binds them. A forked process needs its own."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="judge calls", daemon=True).start()
    return loop


@dataclass
class _Connection:
    """Open only while calls are under way, so that a judge needs no closing."""

    client: "Client | None"
    slots: asyncio.Semaphore
    asks: dict[str, Ask] = field(default_factory=dict)  # a local model batches the calls that share one
    errors: list[CallError] = field(default_factory=list)
    users: int = 0
    active: int = 0


class Caller:
    """Like a run's trial, calls go alone until one is answered, so a wrong key costs one call and settings adapt once.

    Until then a failed call raises its CallError. Later it gives a reply without a score, unless it would stop a run.
    """

    def __init__(self, config: JudgeConfig, key: SecretStr) -> None:
        self._config, self._key = config, key
        self._limiter = retries.ConcurrencyLimiter(config.concurrency)
        self._growing = GrowingLimit(config.token_limit) if config.token_limit_may_grow else None
        self._requests: ChatRequests | None = None  # as the server's complaints have changed them
        self._connection: _Connection | None = None
        self._is_proven = False
        self._refusal, self._refused_until = "", 0.0

    def submit(self, prompt: Prompt | None, calls: Sequence[Call]) -> Future[list[Reply]]:
        with _starting:
            loop = _loop_of(os.getpid())
        return asyncio.run_coroutine_threadsafe(self._ask_all(prompt, calls), loop)

    async def _ask_all(self, prompt: Prompt | None, calls: Sequence[Call]) -> list[Reply]:
        distinct = {call.request: call for call in calls}
        async with self._connected() as connection:
            if (name := repr(prompt)) not in connection.asks:
                connection.asks[name] = asking(connection.client, self._config, prompt)
            asked = (self._ask(connection, connection.asks[name], call) for call in distinct.values())
            outcomes = await asyncio.gather(*asked, return_exceptions=True)  # all end before their client is closed
        replies = {}
        for request, outcome in zip(distinct, outcomes, strict=True):
            if isinstance(outcome, BaseException):
                raise outcome
            replies[request] = outcome
        return [replies[call.request] for call in calls]

    @asynccontextmanager
    async def _connected(self) -> AsyncIterator[_Connection]:
        connection = self._connection or _Connection(self._new_client(), asyncio.Semaphore(self._config.concurrency))
        self._connection = connection
        connection.users += 1
        try:
            yield connection
        finally:
            connection.users -= 1
            if not connection.users:
                self._connection = None
                if connection.client:
                    await asyncio.shield(connection.client.close())

    def _new_client(self) -> "Client | None":
        if self._config.base_url is None:
            return None
        from evaluator.judges.clients.client import Client  # imports openai, which is slow to load

        client = Client(self._config, self._key.get_secret_value(), None, self._config.token_limit)
        client.requests = self._requests = self._requests or client.requests
        return client

    async def _ask(self, connection: _Connection, ask: Ask, call: Call) -> Reply:
        errors_before = len(connection.errors)
        try:
            async with self._turn(connection):
                self._check_not_hopeless(connection.errors[errors_before:])
                reply = await self._ask_noting_errors(connection, ask, call)
        except CallError as error:
            if error.failure in STOPS_THE_RUN or not self._is_proven:
                raise
            return Reply(None, Cause.CALL_FAILED, str(error))
        is_cut = reply.cut and is_a_context_size(reply.prompt_tokens)
        return Reply(None, Cause.PROMPT_TOO_LONG) if is_cut else reply

    @asynccontextmanager
    async def _turn(self, connection: _Connection) -> AsyncIterator[None]:
        async with connection.slots:  # so that only a few calls poll
            while connection.active + 1 > (self._limiter.concurrency if self._is_proven else 1):
                await asyncio.sleep(retries.POLL_SECONDS)
            connection.active += 1
            try:
                yield
            finally:
                connection.active -= 1

    def _check_not_hopeless(self, errors: list[CallError]) -> None:
        """`errors` came while a call waited its turn."""
        if time.monotonic() < self._refused_until:
            raise CallError(Failure.FATAL, self._refusal)
        for error in errors:
            is_the_endpoints = len(errors) >= TRIAL_CALLS or error.failure not in MAY_BE_THE_PROMPT
            if error.failure in STOPS_THE_RUN or (is_the_endpoints and not self._is_proven):
                raise CallError(error.failure, str(error))

    async def _ask_noting_errors(self, connection: _Connection, ask: Ask, call: Call) -> Reply:
        policy = retries.RUN if self._is_proven else retries.FIRST_CALL

        async def at_one_limit(call: Call) -> Reply:
            return await retries.Attempts(policy, asyncio.Event(), self._limiter).reply(partial(ask, call))

        started = time.monotonic()
        try:
            reply = await (self._growing.ask(call, at_one_limit) if self._growing else at_one_limit(call))
        except CallError as error:
            connection.errors.append(error)
            if error.failure is Failure.FATAL and not self._is_proven:
                self._refusal, self._refused_until = str(error), time.monotonic() + REFUSAL_SECONDS
            raise
        self._limiter.on_reply(time.monotonic() - started)
        self._is_proven = True
        return reply
