"""A board's storage on the Hub: a public repo for the dataset, a private one for the backup, and when to commit."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from tenacity import Retrying, retry_if_exception_type, stop_after_attempt, wait_incrementing

from evaluator.core.errors import InputError
from evaluator.judges.running.runner import GRACE_SECONDS
from submissions.dataset.repo import FolderRepo, retry_on_conflict
from submissions.dataset.store import Dataset
from submissions.hub.backup import Backup
from submissions.hub.lease import LOAN_SECONDS, LeaseTracker
from submissions.hub.repo import CommitBudget, HubRepo
from submissions.state.errors import UnavailableError
from submissions.state.home import Home
from submissions.state.roster import RosterState

log = logging.getLogger(__name__)

MAX_POLL_SECONDS = 15
COMMITS_PER_LOAN = 3  # to borrow the repos, to publish, and to give them back
FLUSH_ATTEMPTS = 3
FLUSH_WAIT_SECONDS = 1
NO_COMMITS = "The board's commits for this hour are used up. Try again in a few minutes."


class HubStorage:
    """Implements `submissions.dataset.storage.Storage`, which documents the methods."""

    def __init__(self, home: Home) -> None:
        settings = home.settings
        assert settings.dataset is not None
        if settings.state_repo == settings.dataset:
            raise InputError("JUDGEBOARD_STATE must be another repo than JUDGEBOARD_DATASET. Unset it for the default.")
        self._home = home
        self._budget = CommitBudget(home.queue)
        self._lease = LeaseTracker(home.queue)
        self._poll_seconds = min(settings.interval, MAX_POLL_SECONDS)
        # A replaced board goes on making a run's calls until it notices, and hands over.
        handover_seconds = 2 * self._poll_seconds + GRACE_SECONDS
        private_repo = HubRepo(settings.state_repo, self._budget, private=True)
        public_repo = HubRepo(settings.dataset, self._budget, private=False)
        self._backup = Backup(home, private_repo, self._budget, self._lease, handover_seconds)
        self.dataset = Dataset(home, public_repo, cache=FolderRepo(home.path / "last-seen"))
        self._pulled_at = -math.inf
        self._checkpointed_at = time.monotonic()

    @property
    def is_writer(self) -> bool:
        return self._lease.is_writer

    @property
    def belongs_to_another_board(self) -> bool:
        return self._lease.belongs_to_another_board

    @property
    def may_keep_roster(self) -> bool:
        return not self.belongs_to_another_board or self._lease.is_unattended

    def take_over(self) -> None:
        self._lease.take_over()

    @contextmanager
    def borrow(self) -> Iterator[None]:
        if self.belongs_to_another_board and self._budget.left < COMMITS_PER_LOAN:
            raise UnavailableError(NO_COMMITS)
        self._lease.claiming = not self.is_writer
        try:
            yield
        finally:
            self.flush()
            self._give_back()

    def can_afford_publication(self, seconds_since_last: float) -> bool:
        # Publications wait half as long as backups, so that neither starves the other of commits.
        return self._budget.left >= 1 and seconds_since_last >= self._budget.batching_seconds / 2

    def pull(self) -> None:
        with self._home.lock("backup"):
            self._pull()

    def overwrite_backup(self) -> None:
        self._backup.overwrites_damage = True

    def back_up(self, *, now: bool = False, runs_active: bool = False) -> bool:
        clock = time.monotonic()
        batch_is_ready = now or clock - self._backup.committed_at >= self._budget.batching_seconds
        may_commit = batch_is_ready and self._budget.left >= 1
        renewal = LOAN_SECONDS / 2 if self._lease.has_borrowed else math.inf  # each commit renews a loan
        checkpoint_due = clock - self._checkpointed_at >= min(self._home.settings.checkpoint_interval, renewal)
        commit_due = may_commit and (self._lease.claiming or checkpoint_due or self._home.queue.has_unsynced())
        poll_due = clock - self._pulled_at >= self._poll_seconds
        if not (now or commit_due or poll_due):
            return False

        def commit() -> None:
            if not may_commit:
                return
            if self.is_writer or self._lease.claiming:
                self._backup.push(checkpoints=checkpoint_due)
            elif self._home.standby and not runs_active:
                self._backup.hand_over()

        self._pull_then(commit)
        if may_commit and checkpoint_due:
            self._checkpointed_at = clock
        return True

    def save_grants(self) -> RosterState:
        def commit() -> None:
            if not (self.is_writer and self.may_keep_roster):
                raise UnavailableError("Another board writes to the private repo.")
            if self._home.queue.roster().grants == self._backup.saved_roster.grants:
                return
            if self._budget.left < 1:
                raise UnavailableError(NO_COMMITS)
            self._backup.push(checkpoints=True)  # so that a lost disk loses only the calls of the latest grant

        self._pull_then(commit)
        return self._backup.saved_roster

    def flush(self) -> None:
        def commit() -> None:
            # A board that is closing must not take the repos from one that is not.
            if self.is_writer or (self._lease.claiming and not self.belongs_to_another_board):
                self._backup.push(final=True)
            else:
                self._backup.hand_over()

        retrying = Retrying(
            retry=retry_if_exception_type(UnavailableError),
            stop=stop_after_attempt(FLUSH_ATTEMPTS),
            wait=wait_incrementing(start=FLUSH_WAIT_SECONDS, increment=FLUSH_WAIT_SECONDS),
            reraise=True,
        )
        try:
            retrying(self._pull_then, commit)
        except UnavailableError:
            log.warning("The Hub cannot be reached, so the latest changes are only in the home folder.")

    def read_upload(self, path: str) -> bytes | None:
        return self._backup.read_upload(path)

    def saved_runs(self, prefix: str) -> set[str]:
        return self._backup.saved_runs(prefix)

    def restore_run(self, stem: str, run_file: Path) -> None:
        self._backup.restore_run(stem, run_file)

    def _give_back(self) -> None:
        def commit() -> None:
            if self._lease.has_borrowed:
                self._backup.push(final=True, giving_back=True)

        self._lease.claiming = False
        self._pull_then(commit)

    def _pull_then(self, commit: Callable[[], None]) -> None:
        """Commits on top of the latest state, and again if another board gets in between."""

        def attempt() -> None:
            self._pull()
            commit()

        with self._home.lock("backup"):
            retry_on_conflict(attempt)

    def _pull(self) -> None:
        self._backup.pull()
        self._pulled_at = time.monotonic()
