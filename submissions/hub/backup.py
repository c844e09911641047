"""Copies the private state to the private repo and back.

Only the writer changes `state.json`. A board that has been replaced leaves whatever it had not yet copied in
`handover/`, where the writer picks it up.
"""

import math
import sqlite3
import time
import zlib
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from pydantic import Base64Bytes, BaseModel, TypeAdapter
from pydantic_core import from_json

from evaluator.core.errors import InputError, check_format
from evaluator.judges.running.run_file import RunFile, read_checkpoint, write_checkpoint
from submissions.dataset.repo import Files, Head
from submissions.hub.lease import Lease, LeaseTracker
from submissions.hub.repo import CommitBudget, HubRepo
from submissions.state.errors import DamagedError, UnavailableError
from submissions.state.home import Home
from submissions.state.migration import upgraded
from submissions.state.removal import Removal
from submissions.state.roster import SPENDING, RosterState
from submissions.state.run_folder import merge_copies
from submissions.state.submission import Submission

FORMAT = 5
STATE = "state.json"
FILES_PER_COMMIT = 90
SQUASH_AFTER = 25
PLAIN_SUBMISSIONS = 50
_SUBMISSIONS: TypeAdapter[Sequence[Submission]] = TypeAdapter(Sequence[Submission])


def merge_submissions(home: Home, submissions: Sequence[Submission], run_delay: float) -> None:
    """Keeps the newer copy of each. A run that is taken over waits `run_delay` seconds, for the other board to stop."""
    queue = home.queue
    resume_at = time.time() + run_delay
    with queue.transaction():
        known = {submission.id: submission for submission in queue.newest()}
        for theirs in submissions:
            ours = known.get(theirs.id)
            if ours and _precedence(ours) >= _precedence(theirs):
                continue
            if ours and ours.version >= theirs.version:
                # Saved as a change of ours, since a version must never go back.
                queue.save(theirs.model_copy(update={"version": ours.version}))
            else:
                queue.save(theirs, derived=True)
            queue.set_local(theirs.id, not_before=resume_at if theirs.wants_calls else 0)
            if ours and ours.revision != theirs.revision:  # its key was for another endpoint
                home.keys.store(theirs.id, "")
        queue.mark_synced(submissions)


def _precedence(submission: Submission) -> tuple[int, int]:
    """The sort key for conflicting copies. A person's change wins over a worker's."""
    return submission.requested, submission.version


class State(Lease):
    """The content of `state.json`, and of a handover file."""

    format: int = FORMAT
    budget_full_at: float = 0
    commits: int = 0  # since the history was last squashed
    roster: RosterState = RosterState()
    removals: Sequence[Removal] = ()
    submissions: Sequence[Submission] = ()
    # Each commit sends the whole file, so all but the latest submissions are compressed.
    earlier: Base64Bytes = b""

    def holding(self, submissions: Sequence[Submission]) -> "State":
        latest, earlier = submissions[:PLAIN_SUBMISSIONS], submissions[PLAIN_SUBMISSIONS:]
        compressed = zlib.compress(_SUBMISSIONS.dump_json(earlier)) if earlier else b""
        return self.model_copy(update={"submissions": latest, "earlier": compressed})

    @classmethod
    def read(cls, content: bytes) -> "State":
        """The state of any format up to this one, with all its submissions in `submissions`."""
        document = from_json(content)
        check_format(_Version.model_validate(document).format, FORMAT, "The private repo")
        stored = _Documents.model_validate(document)
        earlier = from_json(zlib.decompress(stored.earlier)) if stored.earlier else ()
        records = [upgraded(each) for each in (*stored.submissions, *earlier)]
        submissions = [record for record in records if isinstance(record, Submission)]
        removals = [*stored.removals, *(record for record in records if isinstance(record, Removal))]
        current = {"format": FORMAT, "submissions": submissions, "removals": removals, "earlier": b""}
        return cls.model_validate(document | current)


class _Version(BaseModel):
    format: int


class _Documents(BaseModel):
    removals: list[Removal] = []
    submissions: list[Any] = []
    earlier: Base64Bytes = b""


@dataclass
class _Unsaved:
    """The uploads and run checkpoints that the repo lacks."""

    files: dict[str, bytes] = field(default_factory=dict)
    sizes: dict[str, list[int]] = field(default_factory=dict)  # by run, its cells and its ledger entries


class Backup:
    """The caller holds the home folder's backup lock, and pulls before each push or handover."""

    def __init__(
        self, home: Home, repo: HubRepo, budget: CommitBudget, lease: LeaseTracker, handover_seconds: float
    ) -> None:
        self._home = home
        self._queue = home.queue
        self._repo = repo
        self._budget = budget
        self._lease = lease
        self._handover_seconds = handover_seconds
        self._head: Head | None = None
        self._remote = State()
        self.committed_at = -math.inf
        self.overwrites_damage = False  # a file that cannot be read then counts as empty

    @property
    def saved_roster(self) -> RosterState:
        """What `state.json` holds, as of the last pull or push."""
        return self._remote.roster

    def pull(self) -> None:
        """Merges what the repo holds into the queue, and learns who the writer is."""
        head = self._repo.head()
        if self._head is None or head.revision != self._head.revision:
            self._remote = self._read(STATE, head) if STATE in head.files else State()
            self._budget.adopt(self._remote.budget_full_at)
            self._merge(self._remote)
            if SPENDING in head.files:
                copy = self._repo.read(SPENDING, head.revision)
                self._queue.change_roster(lambda ours: ours.with_spending_file(copy), synced=True)
            for path in _handovers(head):
                self._merge(self._read(path, head))
            self._head = head
        self._lease.observe(self._remote)

    def push(self, *, final: bool = False, checkpoints: bool = False, giving_back: bool = False) -> None:
        """Commits the queue as the writer, if anything changed. A `final` push saves runs too, whatever the budget."""
        with self._queue.transaction():  # together, since the roster's records name submissions
            submissions, removals, roster = self._queue.newest(), self._queue.removals(), self._queue.roster()
        unsaved = self._unsaved(submissions, include_running=final or checkpoints)
        handovers = _handovers(self._pulled_head())
        lease = self._lease.next_lease(giving_back=giving_back)
        changes_hands = (lease.writer, lease.lender) != (self._remote.writer, self._remote.lender)
        has_changed = self._queue.has_unsynced() or roster != self._remote.roster
        if not (unsaved.files or handovers or changes_hands or has_changed):
            return
        squash = self._remote.commits >= SQUASH_AFTER and self._budget.left >= 3 and not final
        commits = 0 if squash else self._remote.commits + 1
        state = State(**dict(lease), budget_full_at=self._budget.full_at, commits=commits, removals=removals)
        state = state.model_copy(update={"roster": roster}).holding(submissions)
        index = {STATE: state.model_dump_json().encode(), **dict.fromkeys(handovers)}
        if roster.grants or roster.lost_month:
            index[SPENDING] = roster.spending_file()
        if not self._commit(unsaved.files, index, self._unused_files(submissions), ignore_budget=final):
            return
        self._remote = state
        self._lease.claiming = False
        self._lease.observe(state)
        self._mark_saved(submissions, removals, roster, unsaved)
        if squash:
            self._repo.squash()

    def hand_over(self) -> None:
        """Leaves this board's unsaved changes for the writer."""
        submissions, removals, roster = self._queue.unsynced(), self._queue.removals(synced=False), self._queue.roster()
        unsaved = self._unsaved(self._queue.newest(), include_running=True)
        if not (submissions or removals or unsaved.files or self._queue.facts().roster_unsynced):
            return
        path = f"handover/{self._lease.board}-{time.time_ns()}.json"
        index = {path: State(submissions=submissions, removals=removals, roster=roster).model_dump_json().encode()}
        self._commit(unsaved.files, index, [], ignore_budget=True)
        self._mark_saved(submissions, removals, roster, unsaved)

    def read_upload(self, path: str) -> bytes | None:
        if self._head and path not in self._head.files:
            return None
        return self._repo.read(path, None)

    def saved_runs(self, prefix: str) -> set[str]:
        return {path.split(".")[0] for path in self._pulled_head().files if path.startswith(prefix)}

    def restore_run(self, stem: str, run_file: Path) -> None:
        """Adds the cells that any board has saved for a run."""
        paths = {path for path in self._pulled_head().files if path.startswith(f"{stem}.")}
        if run_file.exists():
            paths.discard(self._checkpoint_path(stem))
        if copies := [read_checkpoint(self._repo.read(path, None)) for path in sorted(paths)]:
            merge_copies(run_file, copies)

    def _pulled_head(self) -> Head:
        if self._head is None:
            raise UnavailableError("The private repo has not been read yet.")
        return self._head

    def _merge(self, state: State) -> None:
        with self._queue.transaction():
            merge_submissions(self._home, state.submissions, self._handover_seconds)
            self._queue.change_roster(lambda ours: ours.merged(state.roster), synced=True)
            for removal in state.removals:
                self._queue.save_removal(removal, synced=True)

    def _read(self, path: str, head: Head) -> State:
        content = self._repo.read(path, head.revision)
        try:
            return State.read(content)
        except InputError:
            raise
        except (ValueError, zlib.error):
            if self.overwrites_damage:
                return State()
            cure = "Restore it from its history, or run `judgeboard verify --repair`."
            raise DamagedError(f"The private repo's {path} is damaged. {cure}") from None

    def _commit(self, files: dict[str, bytes], index: Files, unused: list[str], *, ignore_budget: bool) -> bool:
        """`index` lands only after every file that it refers to. False if the budget ran out before that."""
        paths = sorted(files)
        while len(paths) > FILES_PER_COMMIT:
            batch = {path: files[path] for path in paths[:FILES_PER_COMMIT]}
            paths = paths[FILES_PER_COMMIT:]
            self._head = self._repo.commit(batch, self._pulled_head(), "Store uploads")
            if self._budget.left < 1 and not ignore_budget:
                return False
        deletions = dict.fromkeys(unused[: FILES_PER_COMMIT - len(paths)])
        additions = {path: files[path] for path in paths}
        self._head = self._repo.commit({**deletions, **additions, **index}, self._pulled_head(), "Save the queue")
        self.committed_at = time.monotonic()
        return True

    def _unsaved(self, submissions: Sequence[Submission], *, include_running: bool) -> _Unsaved:
        unsaved = _Unsaved()
        for submission in submissions:
            for path in submission.uploads - self._pulled_head().files:
                with suppress(FileNotFoundError):  # replaced or withdrawn just now
                    unsaved.files[path] = (self._home.path / path).read_bytes()
            if submission.endpoint and (include_running or not submission.wants_calls):
                for file in self._home.run_folder(submission.id).run_files():
                    with suppress(InputError, sqlite3.DatabaseError):  # a damaged run must not stop every backup
                        self._add_checkpoint(unsaved, f"runs/{submission.id}/{file.stem}")
        return unsaved

    def _add_checkpoint(self, unsaved: _Unsaved, stem: str) -> None:
        run_file = self._home.run_file(stem)
        if not run_file.exists():
            return
        with closing(RunFile(run_file)) as run:
            size = [len(run), len(run.ledger)]
            if size != self._queue.saved_size(stem):
                unsaved.files[self._checkpoint_path(stem)] = write_checkpoint(run)
                unsaved.sizes[stem] = size

    def _unused_files(self, submissions: Sequence[Submission]) -> list[str]:
        uploads = {path for submission in submissions for path in submission.uploads}
        # A run keeps the calls of all its settings, so that a correction or a full run after a preview reuses them.
        runs = tuple(submission.run_prefix for submission in submissions if submission.has_calls)
        return sorted(
            path
            for path in self._pulled_head().files
            if path.startswith(("uploads/", "runs/")) and path not in uploads and not path.startswith(runs)
        )

    def _mark_saved(
        self, submissions: Sequence[Submission], removals: Sequence[Removal], roster: RosterState, unsaved: _Unsaved
    ) -> None:
        with self._queue.transaction():
            self._queue.mark_roster_synced(roster)
            self._queue.mark_synced(submissions)
            for removal in removals:
                self._queue.save_removal(removal, synced=True)
        for stem, size in unsaved.sizes.items():
            self._queue.set_saved_size(stem, size)

    def _checkpoint_path(self, stem: str) -> str:
        return f"{stem}.{self._lease.board}.parquet"


def _handovers(head: Head) -> list[str]:
    return sorted(path for path in head.files if path.startswith("handover/"))
