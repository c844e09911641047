"""Which board may write to a pair of repos.

A site that starts takes over, by committing its own name as the writer; the board that it replaces stands by. A command
run from another home folder only borrows the repos: it gives them back, or the site takes them back when the loan ends.
"""

import secrets
import time

from pydantic import BaseModel

from submissions.state.queue import Queue

LOAN_SECONDS = 300


class Lease(BaseModel):
    writer: str | None = None
    since: float = 0  # when the site that writes, or lends, started
    lender: str | None = None
    lent_until: float = 0


class Writer:
    """This board's part. A board is a home folder, so a site and a `tick` beside it are the same one."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        with queue.transaction():
            self.name: str = queue.fact("board") or secrets.token_hex(6)
            queue.record("board", self.name)
        self.claiming = False
        self._lease = Lease()
        self._started: float | None = None  # a site has one, and a command does not

    @property
    def is_me(self) -> bool:
        return self._lease.writer == self.name

    @property
    def is_another(self) -> bool:
        """Whether the repos belong to another board, even if lent to this one."""
        return (self._lease.lender or self._lease.writer) not in (None, self.name)

    @property
    def has_borrowed(self) -> bool:
        return self.is_me and self._lease.lender is not None

    def take_over(self) -> None:
        """Makes this site the writer at the next commit, unless one that started later already is."""
        self.claiming, self._started = True, time.time()
        self._queue.record("standby", False)

    def observe(self, lease: Lease) -> None:
        """Acts on what the private repo says now."""
        self._lease = lease
        overtaken = self.claiming and self.is_another and self._started is not None and lease.since > self._started
        if (overtaken or (self.is_me and not lease.lender)) and not self._queue.fact("has_written"):
            self._queue.record("has_written", True)
        unclaimed = lease.writer is None or (lease.lender == self.name and time.time() > lease.lent_until)
        wanted = self.claiming or (unclaimed and self._started is not None)
        self.claiming = wanted and not (self.is_me or overtaken)
        standby = not (self.is_me or self.claiming or unclaimed) and bool(self._queue.fact("has_written"))
        if standby != bool(self._queue.fact("standby")):
            self._queue.record("standby", standby)

    def next_lease(self, *, giving_back: bool) -> Lease:
        lease = self._lease
        if giving_back:
            return Lease(writer=lease.lender, since=lease.since)
        if self._started is None and self.is_another:
            lender = lease.lender or lease.writer
            return Lease(writer=self.name, since=lease.since, lender=lender, lent_until=time.time() + LOAN_SECONDS)
        return Lease(writer=self.name, since=self._started or lease.since)
