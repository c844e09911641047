"""`Judge`: a judge file put to use, on one response or two at a time."""

import asyncio
import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Literal, NoReturn, Self

import numpy as np
from pydantic import SecretStr

from evaluator.core.errors import InputError
from evaluator.core.options import option, with_arguments
from evaluator.core.realizations import REALIZATIONS
from evaluator.core.scores import NO_REPLY, NO_VERDICT, Cause
from evaluator.core.settings import EvaluatorSettings
from evaluator.examples import Example
from evaluator.judges.clients.chat import reason_in
from evaluator.judges.config import JudgeConfig, check_key
from evaluator.judges.failures import CallError, Failure, RunStoppedError
from evaluator.judges.judge_file import JudgeFile
from evaluator.judges.progress import CURES
from evaluator.judges.replies.reply import Reply
from evaluator.judges.running.caller import Caller
from evaluator.ranking.asking import ANCHOR_ORDERS
from evaluator.ranking.responses import BLANK_RESPONSE

# These act on a whole run, so here they would be ignored.
RUN_SETTINGS = ("budget", "token_budget", "input_price", "output_price", "instructions")
_IN_THE_CHAT: Any = object()  # not None, which is a blank response


@dataclass(frozen=True)
class Verdict:
    """What a judge made of a response.

    Attributes:
        score: On the realization's scale, such as 1 or 0 for pass_fail. None if the judge gave none.
        reason: The judge's own words, after any reasoning. If it gave no reply, what went wrong.
        cause: Why there is no score, such as "unreadable" or "blank response". Otherwise None.
    """

    score: float | None
    reason: str
    cause: str | None = None

    def __bool__(self) -> NoReturn:
        raise TypeError("A verdict is neither true nor false. Compare its score, as in verdict.score == 1.")


@dataclass(frozen=True)
class Comparison(Verdict):
    """What a judge made of two responses. `score` is above 0 if it prefers A, and below 0 if it prefers B."""

    @property
    def winner(self) -> Literal["A", "B", "tie"] | None:
        if self.score is None:
            return None
        return "A" if self.score > 0 else "B" if self.score < 0 else "tie"


class Judge:
    """A judge that sends the same requests as `run`, and reads the replies alike. Get one from `Judge.load`.

    Threads and event loops may share one, and it needs no closing. It has no budget, and stores no reply.

    Each method raises InputError for bad arguments, or a judge that cannot work as it is set up, as with a wrong key.
    It raises RunStoppedError if waiting may help, as when the quota is spent or the endpoint has never answered.
    """

    def __init__(self, config: JudgeConfig, key: SecretStr) -> None:
        self._config = config
        self._limits = EvaluatorSettings.load()
        self._caller = Caller(config, key)

    @classmethod
    def load(
        cls,
        file: str | os.PathLike[str],
        *,
        base_url: str | None = None,
        api_key: str | SecretStr | None = None,
        criterion: str | None = None,
        **settings: Any,
    ) -> Self:
        """Reads a judge file. It makes no call.

        Args:
            file: A judge file's path.
            base_url: An OpenAI-compatible server. Without one, a reward model is loaded in this process.
            api_key: The endpoint's key. Default: the variable JUDGEBOARD_API_KEY.
            criterion: What to rate responses on, in place of the file's.
            **settings: Those of `run`, such as `model`, `concurrency` or `timeout`. They override the file's.
        """
        if not isinstance(api_key, SecretStr):  # at once, since pytest's tracebacks show each frame's arguments
            api_key = SecretStr(os.environ.get("JUDGEBOARD_API_KEY", "") if api_key is None else api_key)
        with _library_errors():
            check_key(api_key.get_secret_value())
            if unused := [option(name) for name in RUN_SETTINGS if settings.get(name) is not None]:
                raise InputError(f"Only a run has a use for {' or '.join(unused)}. Leave that out.")
            config = JudgeFile.load(file).config(base_url=base_url, criterion=criterion, **settings)
            config.check_criterion(criterion)
            return cls(config, api_key)

    def __repr__(self) -> str:
        return f"Judge(model={self._config.model!r}, realization={self._config.realization!r})"

    def score(self, instruction: object, response: object = _IN_THE_CHAT, **columns: object) -> Verdict:
        """Scores one response, or one chat.

        Args:
            instruction: A text, or a list of chat messages. Given alone, it is the whole chat.
            response: A text, or a list of chat messages.
            **columns: What else the prompt shows, such as `context` or `reference`; a chat's `system` and `tools`.
        """
        with _library_errors():
            return self._verdict(_wait(self._start_scoring(instruction, response, columns)))

    async def ascore(self, instruction: object, response: object = _IN_THE_CHAT, **columns: object) -> Verdict:
        """The async form of `score`."""
        with _library_errors():
            return self._verdict(await asyncio.wrap_future(self._start_scoring(instruction, response, columns)))

    def compare(self, instruction: object, response_a: object, response_b: object, **columns: object) -> Comparison:
        """Compares two responses in both orders, or by their scores if the judge sees one at a time."""
        with _library_errors():
            return self._comparison(_wait(self._start_comparing(instruction, (response_a, response_b), columns)))

    async def acompare(
        self, instruction: object, response_a: object, response_b: object, **columns: object
    ) -> Comparison:
        """The async form of `compare`."""
        with _library_errors():
            replies = self._start_comparing(instruction, (response_a, response_b), columns)
            return self._comparison(await asyncio.wrap_future(replies))

    @property
    def _sees_both(self) -> bool:
        return REALIZATIONS[self._config.realization].compares

    def _start_scoring(
        self, instruction: object, response: object, columns: Mapping[str, object]
    ) -> Future[list[Reply]]:
        if self._sees_both:
            raise InputError(f"As {self._config.realization}, this judge needs two responses. Call compare.")
        if response is _IN_THE_CHAT:
            return self._start(Example.of_chat(instruction, columns, self._limits))
        return self._start(Example.of_responses(instruction, [response], columns, self._limits))

    def _start_comparing(
        self, instruction: object, responses: Sequence[object], columns: Mapping[str, object]
    ) -> Future[list[Reply]]:
        # An anchor judge is measured on tables of responses, and only those show the tools' definitions.
        read = Example.of_responses if self._config.realization == "anchor" or "tools" in columns else Example.of_pair
        return self._start(read(instruction, responses, columns, self._limits))

    def _start(self, example: Example) -> Future[list[Reply]]:
        return self._caller.submit(*example.calls(self._config))

    def _verdict(self, replies: Sequence[Reply]) -> Verdict:
        if not replies:
            return Verdict(None, "The response is blank, so the judge was not asked.", BLANK_RESPONSE)
        (reply,) = replies
        if reply.value is None:
            return Verdict(None, self._reason(reply), reply.cause.label)
        return Verdict(float(reply.value), self._reason(reply))

    def _comparison(self, replies: Sequence[Reply]) -> Comparison:
        if not replies:
            return Comparison(None, "A response is blank, so the judge was not asked.", BLANK_RESPONSE)
        leads = ("With A shown first", "With B shown first, as A") if self._sees_both else ("A", "B")
        reasons = zip(leads, map(self._reason, replies), strict=True)
        reason = "\n\n".join(f"{lead}: {words}" for lead, words in reasons if words)
        if (score := self._preference(*replies)) is not None:
            return Comparison(float(score), reason)
        unscored = [reply.cause for reply in replies if reply.value is None]
        return Comparison(None, reason, max(unscored, key=lambda cause: cause in NO_REPLY).label)

    def _preference(self, first: Reply, second: Reply) -> float | None:
        """By the rules of the benchmarks that measure this realization."""
        if not self._sees_both:
            return None if first.value is None or second.value is None else first.value - second.value
        orders = zip(ANCHOR_ORDERS.values(), (first, second), strict=True)
        for_a = [sign * reply.value for sign, reply in orders if reply.value is not None]
        if for_a and self._config.realization == "anchor":
            return sum(for_a) / len(for_a)
        is_missing = not for_a or first.cause in NO_REPLY or second.cause in NO_REPLY
        return None if is_missing else float(np.sign(for_a).sum() / 2)

    def _reason(self, reply: Reply) -> str:
        if reply.cause in (Cause.SCORED, *NO_VERDICT):
            return "" if self._config.realization in ("reward", "token_probs") else reason_in(reply.raw)
        return with_arguments(reply.raw if reply.cause == Cause.CALL_FAILED else CURES[reply.cause])


def _wait(replies: Future[list[Reply]]) -> list[Reply]:
    try:
        return replies.result()
    finally:
        replies.cancel()  # after Ctrl-C, nothing more is paid for


@contextmanager
def _library_errors() -> Iterator[None]:
    """Raises each error anew, with options named as arguments, and without the frames that have held the key."""
    try:
        yield
    except InputError as error:
        raise InputError(*map(with_arguments, error.problems)) from None
    except CallError as error:
        if error.failure in (Failure.FATAL, Failure.REJECTED):
            raise InputError(with_arguments(str(error))) from None
        raise RunStoppedError(with_arguments(str(error)), fault=error.fault) from None
