"""Which board may write to a pair of repos.

A site that starts takes over, by committing its own name as the writer; the board that it replaces stands by. A command
run from another home folder only borrows the repos: it gives them back, or the site takes them back when the loan ends.
"""

import secrets
import time

from pydantic import BaseModel

from submissions.state.queue import Facts, Queue

LOAN_SECONDS = 300


class Lease(BaseModel):
    """The part of `state.json` that names the writer."""

    writer: str | None = None
    since: float = 0  # when the site that writes, or lends, started
    lender: str | None = None
    lent_until: float = 0


class LeaseTracker:
    """Tracks whether this board holds the lease. A site and a `tick` on one home folder count as one board."""

    def __init__(self, queue: Queue) -> None:
        self._queue = queue
        with queue.transaction():
            self.board = queue.facts().board or secrets.token_hex(6)
            queue.update_facts(Facts(board=self.board))
        self.claiming = False  # its next commit will name it as the writer
        self._lease = Lease()
        self._site_started: float | None = None  # None for a command

    @property
    def is_writer(self) -> bool:
        return self._lease.writer == self.board

    @property
    def belongs_to_another_board(self) -> bool:
        """Whether the repos are another board's, even if lent to this one."""
        owner = self._lease.lender or self._lease.writer
        return owner not in (None, self.board)

    @property
    def is_unattended(self) -> bool:
        """Whether no site has ever owned the repos, and no other command has them on loan."""
        lease = self._lease
        is_lent = lease.lender is not None and time.time() <= lease.lent_until
        return not lease.since and (self.is_writer or not is_lent)

    @property
    def has_borrowed(self) -> bool:
        return self.is_writer and self._lease.lender is not None

    def take_over(self) -> None:
        """Makes this site the writer at the next commit, unless one that started later already is."""
        self.claiming = True
        self._site_started = time.time()
        self._queue.update_facts(Facts(standby=False))

    def observe(self, lease: Lease) -> None:
        """Decides from the private repo's lease whether to claim the repos, or to stand by."""
        self._lease = lease
        is_site = self._site_started is not None
        started_later = self._site_started is not None and lease.since > self._site_started
        overtaken = self.claiming and self.belongs_to_another_board and started_later
        loan_expired = lease.lender == self.board and time.time() > lease.lent_until
        vacant = lease.writer is None or loan_expired

        if self.is_writer or overtaken:
            self.claiming = False
        elif vacant and is_site:
            self.claiming = True

        facts = self._queue.facts()
        has_written = facts.has_written or overtaken or (self.is_writer and not self.has_borrowed)
        standby = has_written and not (self.is_writer or self.claiming or vacant)
        if has_written != facts.has_written:
            self._queue.update_facts(Facts(has_written=has_written))
        if standby != facts.standby:
            self._queue.update_facts(Facts(standby=standby))

    def next_lease(self, *, giving_back: bool) -> Lease:
        """The lease that this board's next commit should hold."""
        lease = self._lease
        if giving_back:
            return Lease(writer=lease.lender, since=lease.since)
        if self._site_started is None and self.belongs_to_another_board:
            lender = lease.lender or lease.writer
            return Lease(writer=self.board, since=lease.since, lender=lender, lent_until=time.time() + LOAN_SECONDS)
        return Lease(writer=self.board, since=self._site_started or lease.since)
