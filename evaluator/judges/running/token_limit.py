"""Raises the default token limit for a model that runs out of it, as one that thinks first does."""

from collections.abc import Callable
from functools import partial
from typing import Self

from evaluator.benchmarks.benchmark import Call
from evaluator.core.scores import Cause
from evaluator.judges.failures import CallError, Failure
from evaluator.judges.replies.reply import Reply
from evaluator.judges.running.run_file import RunFile
from evaluator.judges.running.spending import Ask

RAISED = "raised_token_limit"  # a fact
GROWTH = 8
HIGHEST = 16_000
MAY_BE_THE_LIMIT = (Failure.REJECTED, Failure.FATAL)


class GrowingLimit:
    """Later calls start at the raised limit, so that they are not paid for twice."""

    def __init__(self, default: int, raised: int = 0, on_raise: Callable[[int], None] | None = None) -> None:
        self._default, self._limit, self._on_raise = default, max(default, raised), on_raise

    @classmethod
    def stored_in(cls, store: RunFile, default: int) -> Self:
        if not store.fact(RAISED) and default < HIGHEST and (ran_out := store.cells(Cause.RAN_OUT_OF_TOKENS)):
            with store.transaction():  # they are from a batch, a limit that was set, or an earlier release
                store.ask_again(ran_out)
                store.record(RAISED, min(HIGHEST, GROWTH * default))
        return cls(default, store.fact(RAISED, 0), partial(store.record, RAISED))

    async def ask(self, call: Call, ask: Ask, check_running: Callable[[], None] = lambda: None) -> Reply:
        """`check_running` raises if no further call may be paid for."""
        limit, too_low, last = self._limit, 0, None
        was_refused = False
        while True:
            reply = await self._ask_at(call, ask, limit)
            if reply is None:  # the server allows less, or the prompt leaves less room. A refusal is free
                limit, was_refused = max(self._default, limit // 2), True
                if last and limit <= too_low:
                    return last
                continue
            if reply.cause != Cause.RAN_OUT_OF_TOKENS or was_refused or limit >= HIGHEST:
                return reply
            too_low, last, limit = limit, reply, max(self._limit, min(HIGHEST, GROWTH * limit))
            if limit > self._limit:
                self._limit = limit
                if self._on_raise:
                    self._on_raise(limit)
            check_running()

    async def _ask_at(self, call: Call, ask: Ask, limit: int) -> Reply | None:
        """None if a raised limit is refused."""
        try:
            reply = await ask(call._replace(token_limit=limit))
        except CallError as error:
            if limit > self._default and error.failure in MAY_BE_THE_LIMIT and "token" in error.detail.lower():
                return None
            raise
        return None if limit > self._default and reply.cause == Cause.PROMPT_TOO_LONG else reply
