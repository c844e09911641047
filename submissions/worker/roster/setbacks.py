"""What a model's failure means, and how long the roster leaves it alone. A failure that was paid for waits longer."""

from typing import Literal

from evaluator.core.scores import Cause
from evaluator.judges.failures import (
    CALLS_FAILED,
    FAULTS,
    KEY_REFUSED,
    MODEL_CHANGED,
    NO_VERDICTS,
    PROMPTS_CUT,
    TOO_FEW_REPLIES,
    Failure,
)
from submissions.state.submission import RunTotals

HOUR = 3600
DAY = 24 * HOUR
GROWTH = 4
LONGEST = 90 * DAY
CURABLE = {Cause.CALL_FAILED.label, Cause.EMPTY_REPLY.label}  # asking again may give a score
INCURABLE = {Cause.PROMPT_TOO_LONG.label, Cause.RAN_OUT_OF_TOKENS.label, Cause.ONLY_REASONING.label}

# Anyone may read these. No model is to blame for them.
SERVER_FAULTS = {
    KEY_REFUSED: "Its server refuses the key. Check the variable that api_key_env names.",
    FAULTS[Failure.QUOTA]: "Its account at the server has no credit. Add some.",
}
MANY_FAIL = "The calls to one model after another fail. Check its server, and what the key may use."

Kind = Literal["passing", "refused", "unusable"]


def kind_of(fault: str | None, tally: RunTotals | None = None) -> Kind:
    """`tally` is that of a run that has stopped."""
    if fault == TOO_FEW_REPLIES and tally:
        curable, incurable = (sum(tally.unscored.get(each, 0) for each in labels) for labels in (CURABLE, INCURABLE))
        return "unusable" if incurable > curable else "passing"
    if fault in (NO_VERDICTS, PROMPTS_CUT):
        return "unusable"
    return "refused" if fault in (FAULTS[Failure.FATAL], FAULTS[Failure.REJECTED], MODEL_CHANGED) else "passing"


def may_be_the_server(fault: str | None, reason: str) -> bool:
    """Whether the same fault in several models would show a fault of the server or the key."""
    return fault == CALLS_FAILED or (fault == FAULTS[Failure.FATAL] and "HTTP 403" in reason)


def wait_after(kind: Kind, failures: int, *, paid: bool) -> float:
    """In seconds. `failures` counts those in a row before this one."""
    if kind == "unusable":
        return LONGEST
    if paid:
        first, longest = 3 * DAY, LONGEST
    else:
        first, longest = (HOUR, 7 * DAY) if kind == "passing" else (DAY, 30 * DAY)
    return float(min(longest, first * GROWTH ** min(failures, 10)))


def wait_after_relisting(failures: int) -> float:
    """Some prices change daily, so a new listing ends a skip at once only the first time."""
    return min(LONGEST, 14 * DAY * max(0, failures - 1) ** 2)
