"""The ways in which a call fails, named by what to do about it."""

from enum import Enum, auto
from typing import Self

from evaluator.core.scores import Cause
from evaluator.judges.prices import Billing


class Failure(Enum):
    RATE_LIMIT = auto()  # wait as told, and slow down
    TRANSIENT = auto()  # the server is in trouble: try again
    UNREACHED = auto()  # nothing that speaks this API answered: try again
    TIMED_OUT = auto()  # try again, but only once, since each try may be billed
    EMPTY = auto()  # try again, then leave the cell unscored
    TOO_LONG = auto()  # this cell is unscored
    OUT_OF_TOKENS = auto()  # so is this one
    FILTERED = auto()  # and this one
    REJECTED = auto()  # the same request would fail again
    QUOTA = auto()  # pause the run
    FATAL = auto()  # no call can work


UNSCORED_BY = {
    Failure.TOO_LONG: Cause.PROMPT_TOO_LONG,
    Failure.OUT_OF_TOKENS: Cause.RAN_OUT_OF_TOKENS,
    Failure.FILTERED: Cause.REFUSED,
    Failure.EMPTY: Cause.EMPTY_REPLY,
}

# What anyone may be told. An endpoint's own words can hold its URL or an account, and are for the run's owner.
FAULTS = {
    Failure.RATE_LIMIT: "The endpoint kept limiting the rate.",
    Failure.QUOTA: "The endpoint's account is out of quota.",
    Failure.FATAL: "The endpoint refused the key or the settings.",
    Failure.REJECTED: "The endpoint rejected the requests.",
}
KEY_REFUSED = "The endpoint refused the key."
CALLS_FAILED = "The endpoint's calls failed."
BUDGET_SPENT = "Its budget is spent."
NEEDS_BUDGET = "Its forecast is over the default limit."
NEEDS_PRICE = "Its budget needs a price."
MODEL_CHANGED = "The endpoint began to answer with another model."
PROMPTS_CUT = "The endpoint cuts long prompts short."
STOPPED = "The run was stopped."
TRIAL_RATE_LIMITED = "The endpoint limited the rate for the whole trial."
TRIAL_TOO_SLOW = "The endpoint gave no reply in time for the trial."
NO_VERDICTS = "No verdicts could be read from the replies."
TOO_FEW_REPLIES = "Too many calls gave no reply to read."
# No other model or prompt would fare better after these.
SHARED_FAULTS = (KEY_REFUSED, FAULTS[Failure.QUOTA], BUDGET_SPENT, NEEDS_BUDGET, NEEDS_PRICE)


class CallError(Exception):
    def __init__(
        self,
        failure: Failure,
        message: str,
        wait: float | None = None,
        detail: str = "",
        *,
        may_be_billed: bool = False,
        fault: str | None = None,
    ) -> None:
        super().__init__(message)
        self.failure, self.wait, self.detail = failure, wait, detail
        self.fault = fault or FAULTS.get(failure, CALLS_FAILED)
        self.paid = (0, 0)  # the prompt and completion tokens that the failed call is billed for
        self.billing = Billing()
        self.may_be_billed = may_be_billed  # for an amount that the server never told

    def billed(self, prompt_tokens: int | None, completion_tokens: int | None, billing: Billing | None = None) -> Self:
        """Marks a call that the model worked on. If the server counted no tokens, an estimate takes their place."""
        self.paid = (prompt_tokens or 0, completion_tokens or 0)
        self.billing = billing or Billing()
        self.may_be_billed = prompt_tokens is None
        return self


class RunStoppedError(Exception):
    """A run ended early, with every judged cell kept. `failed` means that repeating it unchanged cannot help."""

    def __init__(self, reason: str, *, failed: bool = False, fault: str = CALLS_FAILED, on: str = "") -> None:
        super().__init__(f"On {on}: {reason}" if on else reason)
        self.on = on  # the benchmark, if the run has several
        self.fault = fault  # the kind of fault, without the endpoint's words
        self.failed = failed
