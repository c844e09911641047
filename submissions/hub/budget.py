"""Keeps a board's commits to both repos under the Hub's hourly limit."""

import time

from submissions.state.queue import Queue

BURST = 30
REFILL_SECONDS = 60  # with the burst, at most 90 commits in any hour


class CommitBudget:
    """A token bucket, stored as the time at which it is full again, so that it outlives a restart."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    @property
    def full_at(self) -> float:
        return float(self._queue.fact("budget_full_at", 0))

    @property
    def left(self) -> float:
        return BURST - max(0.0, self.full_at - time.time()) / REFILL_SECONDS

    def spend(self) -> None:
        with self._queue.transaction():
            self._queue.record("budget_full_at", max(self.full_at, time.time()) + REFILL_SECONDS)

    def adopt(self, full_at: float) -> None:
        """Takes on what an earlier board on the same repos has spent."""
        with self._queue.transaction():
            self._queue.record(
                "budget_full_at", max(self.full_at, min(full_at, time.time() + 2 * BURST * REFILL_SECONDS))
            )

    @property
    def gathering_seconds(self) -> float:
        """How long to gather changes between commits: longer as the budget runs down."""
        left = self.left
        return 1 if left > 24 else 5 if left > 16 else 20 if left > 8 else 2 * REFILL_SECONDS
