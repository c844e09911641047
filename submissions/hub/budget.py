"""Keeps a board's commits to both repos under the Hub's hourly limit."""

import time

from submissions.state.queue import Facts, Queue

BURST = 30
REFILL_SECONDS = 60  # with the burst, at most 90 commits in any hour
MIN_BATCHING_SECONDS = 1.0


class CommitBudget:
    """A token bucket, stored as the time at which it is full again, so that it outlives a restart."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue

    @property
    def full_at(self) -> float:
        return self._queue.facts().budget_full_at

    @property
    def left(self) -> float:
        return BURST - max(0.0, self.full_at - time.time()) / REFILL_SECONDS

    def spend(self) -> None:
        with self._queue.transaction():
            full_at = max(self.full_at, time.time()) + REFILL_SECONDS
            self._queue.update_facts(Facts(budget_full_at=full_at))

    def adopt(self, full_at: float) -> None:
        """Takes on what an earlier board on the same repos has spent, up to two bursts."""
        full_at = min(full_at, time.time() + 2 * BURST * REFILL_SECONDS)
        with self._queue.transaction():
            if full_at > self.full_at:
                self._queue.update_facts(Facts(budget_full_at=full_at))

    @property
    def batching_seconds(self) -> float:
        """How long to collect changes between commits: longer as the budget runs down."""
        left = self.left
        if left > 24:
            return MIN_BATCHING_SECONDS
        if left > 16:
            return 5
        if left > 8:
            return 20
        return 2 * REFILL_SECONDS
