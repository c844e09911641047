"""Where a board keeps what must last: the interface that the worker uses, and its folder implementation.

`submissions.hub.storage` is the other implementation.
"""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path
from typing import Protocol

from filelock import Timeout

from evaluator.core.files import write_durably
from submissions.dataset.reading import is_score_file
from submissions.dataset.repo import FolderRepo
from submissions.dataset.store import Dataset
from submissions.state.errors import UnavailableError
from submissions.state.home import Home
from submissions.state.roster import SPENDING, RosterState
from submissions.state.submission import Submission


class Storage(Protocol):
    """The public dataset, a backup of the private state, and the right to write to both."""

    dataset: Dataset

    @property
    def is_writer(self) -> bool:
        """Whether this board may write, as of the last pull."""

    @property
    def belongs_to_another_board(self) -> bool:
        """True even while this board has borrowed it."""

    @property
    def may_keep_roster(self) -> bool:
        """Whether the storage is this board's, or only ever had commands, of which no other is at work."""

    def take_over(self) -> None:
        """Makes this site the writer, at the next backup."""

    def borrow(self) -> AbstractContextManager[None]:
        """Makes this command the writer from the next backup to the end of the block."""

    def can_afford_publication(self, seconds_since_last: float) -> bool:
        """Whether a publication now would stay within the limit on commits."""

    def pull(self) -> None:
        """Brings the queue up to date with the backup."""

    def overwrite_backup(self) -> None:
        """Gives up a backup that cannot be read: the next one replaces it with the queue."""

    def back_up(self, *, now: bool = False, runs_active: bool = False) -> bool:
        """Saves the queue's changes, in batches unless `now`. Returns False if nothing was due."""

    def save_grants(self) -> RosterState:
        """Saves the roster's grants now, as the lease's holder, and returns the state that is saved.

        Raises UnavailableError if it cannot.
        """

    def flush(self) -> None:
        """Saves everything before the process ends. A failure is logged, not raised."""

    def read_upload(self, path: str) -> bytes | None:
        """The backup's copy of scores that the home folder has lost."""

    def saved_runs(self, prefix: str) -> set[str]:
        """The stems of the runs that the backup holds under a submission's `run_prefix`."""

    def restore_run(self, stem: str, run_file: Path) -> None:
        """Adds the backup's cells to a run file."""


def stored_upload(home: Home, storage: Storage, path: str) -> bytes | None:
    """Scores that await publication: the home folder's copy or, if that is missing or damaged, the backup's."""
    with suppress(FileNotFoundError):
        if is_score_file(packed := (home.path / path).read_bytes()):
            return packed
    saved = storage.read_upload(path)
    return saved if saved and is_score_file(saved) else None


def restore_calls(home: Home, storage: Storage, submission: Submission) -> None:
    """Brings back the run files of a lost disk, so that their calls are counted and reused. A run does this itself."""
    with suppress(Timeout, UnavailableError):
        for stem in storage.saved_runs(submission.run_prefix):
            if not (run_file := home.run_file(stem)).exists():
                with home.run_lock(submission.id):
                    run_file.parent.mkdir(parents=True, exist_ok=True)
                    storage.restore_run(stem, run_file)


class FolderStorage:
    """Everything is in the home folder, so there is no other writer, no limit on commits, and a copy only of grants."""

    is_writer = True
    belongs_to_another_board = False
    may_keep_roster = True

    def __init__(self, home: Home) -> None:
        self.dataset = Dataset(home, FolderRepo(home.path / "dataset"))
        self._home = home

    def take_over(self) -> None:
        pass

    @contextmanager
    def borrow(self) -> Iterator[None]:
        yield

    def can_afford_publication(self, seconds_since_last: float) -> bool:
        return True

    def pull(self) -> None:
        with suppress(FileNotFoundError):
            copy = (self._home.path / SPENDING).read_bytes()
            self._home.queue.change_roster(lambda ours: ours.with_spending_file(copy))

    def overwrite_backup(self) -> None:
        pass

    def back_up(self, *, now: bool = False, runs_active: bool = False) -> bool:
        return False

    def save_grants(self) -> RosterState:
        with self._home.lock("backup"):
            state = self._home.queue.roster()
            write_durably(self._home.path / SPENDING, state.spending_file())
        return state

    def flush(self) -> None:
        if (self._home.path / SPENDING).exists():
            with suppress(OSError, UnavailableError):  # the older copy only counts more
                self.save_grants()

    def read_upload(self, path: str) -> bytes | None:
        return None

    def saved_runs(self, prefix: str) -> set[str]:
        return set()

    def restore_run(self, stem: str, run_file: Path) -> None:
        pass
