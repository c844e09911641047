"""Notices early that a run's replies will not give a fair result."""

import math
from collections import Counter, deque
from collections.abc import Iterable

from evaluator.core.scores import MAX_NO_REPLY_SHARE, NO_REPLY, Cause
from evaluator.judges.trial import CURES, TRIAL_CALLS

WINDOW = 150
FEWEST_ITEMS = TRIAL_CALLS + 1  # one odd item can fail for every system, and the trial speaks for itself


class ReplyHealth:
    def __init__(self, stored: Iterable[tuple[str, Cause]]) -> None:
        """`stored` has the item and the cause of each call already made."""
        self._calls = 0
        self._no_reply: Counter[Cause] = Counter()
        self._items_without_reply: set[str] = set()
        self._recent: deque[Cause] = deque(maxlen=WINDOW)
        for item, cause in stored:
            self.count(item, cause)

    def count(self, item: str, cause: Cause, *, first_try: bool = False) -> None:
        self._calls += 1
        if cause in NO_REPLY:
            self._no_reply[cause] += 1
            self._items_without_reply.add(item)
        if first_try and cause != Cause.PROMPT_TOO_LONG:
            self._recent.append(cause)

    def too_few_replies(self) -> str | None:
        """Why to pause, once the share of calls without a reply is three standard errors over what a rank allows."""
        missing, allowed = self._no_reply.total(), MAX_NO_REPLY_SHARE * self._calls
        margin = 3 * math.sqrt(allowed * (1 - MAX_NO_REPLY_SHARE))
        if len(self._items_without_reply) < FEWEST_ITEMS or missing <= allowed + margin:
            return None
        cure = CURES[self._no_reply.most_common(1)[0][0]]
        return (
            f"{missing:,} of {self._calls:,} calls gave no reply to read, and a rank allows {MAX_NO_REPLY_SHARE:.0%}. "
            f"{cure} Resumed unchanged, the run goes on, and is partial if this lasts."
        )

    def turned_unreadable(self) -> str | None:
        if len(self._recent) < WINDOW or self._recent[-1] == Cause.SCORED:
            return None
        if self._recent.count(Cause.SCORED) >= WINDOW / 10:
            return None
        return f"Nearly all of the last {WINDOW} replies were unscored. {CURES[self._recent[-1]]}"
