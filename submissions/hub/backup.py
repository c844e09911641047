"""Copies the private state to the private repo and back.

Only the writer changes `state.json`. A board that has been replaced leaves whatever it had not yet copied in
`handover/`, where the writer picks it up.
"""

import time
from collections.abc import Callable, Sequence
from contextlib import closing
from pathlib import Path

from pydantic_core import from_json

from evaluator.core.errors import check_format
from evaluator.judges.run_file import RunFile
from evaluator.judges.runner import GRACE_SECONDS
from submissions.dataset.repo import Files, Head
from submissions.hub.budget import CommitBudget
from submissions.hub.lease import Lease, Writer
from submissions.hub.repo import HubRepo
from submissions.state.errors import UnavailableError, retrying_conflicts
from submissions.state.home import Home
from submissions.state.submission import Submission

FORMAT = 1
STATE = "state.json"
FILES_PER_COMMIT = 90
SQUASH_AFTER = 25
MAX_POLL_SECONDS = 15


class State(Lease):
    format: int = FORMAT
    budget_full_at: float = 0
    commits: int = 0  # since the history was last squashed
    submissions: Sequence[Submission] = ()


class Backup:
    def __init__(self, home: Home, repo: HubRepo, budget: CommitBudget, runs_active: Callable[[], bool]) -> None:
        self._home, self._queue, self._repo, self._budget = home, home.queue, repo, budget
        self._runs_active = runs_active
        self.writer = Writer(home.queue)
        self._head: Head | None = None
        self._remote = State()
        self._polled = self._committed = -float("inf")
        self._checkpointed = time.monotonic()

    def borrow(self) -> None:
        """Makes this command the writer at the next sync, until `give_back`."""
        if self.writer.is_another and self._budget.left < 3:
            raise UnavailableError("The board's commits for this hour are used up. Try again in a few minutes.")
        self.writer.claiming = not self.writer.is_me

    def give_back(self) -> None:
        self.writer.claiming = False
        self._retrying(lambda: self._push(final=True, giving_back=True) if self.writer.has_borrowed else None)

    def pull(self) -> None:
        with self._home.lock("backup"):
            self._pull()

    def sync(self, *, now: bool = False, final: bool = False) -> bool:
        """Copies what has changed, gathering changes unless `now`. A `final` one saves runs too, whatever the budget.

        Returns whether it reached the Hub at all.
        """
        clock = time.monotonic()
        gathered = now or clock - self._committed >= self._budget.gathering_seconds
        may_commit = final or (gathered and self._budget.left >= 1)
        checkpoint_due = clock - self._checkpointed >= self._home.settings.checkpoint_interval
        poll_due = clock - self._polled >= min(self._home.settings.interval, MAX_POLL_SECONDS)
        commit_due = may_commit and (self.writer.claiming or checkpoint_due or self._queue.unsynced())
        if not (now or final or poll_due or commit_due):
            return False

        def step() -> None:
            # A board that is closing must not take the repos from one that is not.
            if may_commit and (self.writer.is_me or (self.writer.claiming and not (final and self.writer.is_another))):
                self._push(final=final, checkpoints=checkpoint_due)
            elif final or (may_commit and self._home.standby and not self._runs_active()):
                self._hand_over()

        self._retrying(step)
        if may_commit and checkpoint_due:
            self._checkpointed = clock
        return True

    def upload(self, path: str) -> bytes | None:
        return None if self._head and path not in self._head.files else self._repo.read(path, None)

    def restore_run(self, stem: str, run_file: Path) -> None:
        """Adds the cells that any board has saved for a run."""
        if self._head is None:
            raise UnavailableError("The private repo has not been read yet.")
        for path in sorted(self._head.files):
            if path.startswith(f"{stem}.") and not (path == self._checkpoint_path(stem) and run_file.exists()):
                content = self._repo.read(path, None)
                with closing(RunFile(run_file)) as store:
                    store.merge(content)

    def _retrying(self, step: Callable[[], None]) -> None:
        def afresh() -> None:
            self._pull()
            step()

        with self._home.lock("backup"):
            retrying_conflicts(afresh)

    def _pull(self) -> None:
        head, self._polled = self._repo.head(), time.monotonic()
        if self._head is None or head.revision != self._head.revision:
            self._remote = self._read(STATE, head) if STATE in head.files else State()
            self._budget.adopt(self._remote.budget_full_at)
            self._absorb(self._remote.submissions)
            for path in sorted(path for path in head.files if path.startswith("handover/")):
                self._absorb(self._read(path, head).submissions)
            self._head = head
        self.writer.observe(self._remote)

    def _read(self, path: str, head: Head) -> State:
        try:
            document = from_json(self._repo.read(path, head.revision))
        except ValueError:
            raise UnavailableError(f"The private repo's {path} is damaged. Restore it from its history.") from None
        check_format(document.get("format"), FORMAT, "The private repo")
        return State.model_validate(document)

    def _absorb(self, submissions: Sequence[Submission]) -> None:
        # Another board may still be making this run's calls, until it notices and hands over.
        settled = time.time() + 2 * min(self._home.settings.interval, MAX_POLL_SECONDS) + GRACE_SECONDS
        with self._queue.transaction():
            known = {each.id: each for each in self._queue.newest()}
            for theirs in submissions:
                mine = known.get(theirs.id)
                # What a person asked for outranks what a worker did meanwhile on the other board.
                if mine and (mine.requested, mine.version) >= (theirs.requested, theirs.version):
                    continue
                overtakes = mine is not None and mine.version >= theirs.version
                self._queue.save(
                    theirs.model_copy(update={"version": mine.version}) if mine and overtakes else theirs,
                    derived=not overtakes,
                )
                self._queue.set_local(theirs.id, not_before=settled if theirs.wants_calls else 0)
                if mine and mine.revision != theirs.revision:  # its key was for another endpoint
                    self._home.keep_key(theirs.id, "")
            self._queue.mark_synced(submissions)

    def _push(self, *, final: bool, checkpoints: bool = False, giving_back: bool = False) -> None:
        assert self._head is not None
        submissions = self._queue.newest()
        files, saved = self._new_files(submissions, running_too=final or checkpoints)
        handovers = [path for path in self._head.files if path.startswith("handover/")]
        lease = self.writer.next_lease(giving_back=giving_back)
        changes_hands = (lease.writer, lease.lender) != (self._remote.writer, self._remote.lender)
        if not (files or handovers or changes_hands or self._queue.unsynced()):
            return
        uploads = {path for each in submissions for path in each.uploads.values()}
        # A published run keeps its cells, so that a replacement, or the full run after a preview, reuses them.
        runs = {stem for each in submissions for stem in each.runs.values()}
        stale = sorted(
            path
            for path in self._head.files
            if path.startswith(("uploads/", "runs/")) and path not in uploads and path.split(".")[0] not in runs
        )
        squash = self._remote.commits >= SQUASH_AFTER and self._budget.left >= 3 and not final
        commits = 0 if squash else self._remote.commits + 1
        state = State(**dict(lease), budget_full_at=self._budget.full_at, commits=commits, submissions=submissions)
        if self._commit(files, {STATE: state.model_dump_json().encode()} | dict.fromkeys(handovers), stale, final):
            self._remote, self.writer.claiming = state, False
            self.writer.observe(self._remote)
            self._landed(submissions, saved)
            if squash:
                self._repo.squash()

    def _hand_over(self) -> None:
        submissions = self._queue.unsynced()
        files, saved = self._new_files(self._queue.newest(), running_too=True)
        if submissions or files:
            note = {
                f"handover/{self.writer.name}-{time.time_ns()}.json": State(submissions=submissions)
                .model_dump_json()
                .encode()
            }
            if self._commit(files, note, [], final=True):
                self._landed(submissions, saved)

    def _commit(self, files: dict[str, bytes], last: Files, stale: list[str], final: bool) -> bool:
        """`last` lands only after every file that it refers to. False if the budget ran out before that."""
        assert self._head is not None
        paths = sorted(files)
        while len(paths) > FILES_PER_COMMIT:
            batch, paths = paths[:FILES_PER_COMMIT], paths[FILES_PER_COMMIT:]
            self._head = self._repo.commit({path: files[path] for path in batch}, self._head, "Store uploads")
            if self._budget.left < 1 and not final:
                return False
        rest: dict[str, bytes | None] = dict.fromkeys(stale[: FILES_PER_COMMIT - len(paths)])
        self._head = self._repo.commit(
            rest | {path: files[path] for path in paths} | dict(last), self._head, "Save the queue"
        )
        self._committed = time.monotonic()
        return True

    def _new_files(
        self, submissions: Sequence[Submission], *, running_too: bool
    ) -> tuple[dict[str, bytes], dict[str, int]]:
        """The files that the repo lacks, and how many cells each checkpoint among them holds."""
        assert self._head is not None
        files, saved = {}, {}
        for submission in submissions:
            for path in set(submission.uploads.values()) - self._head.files:
                try:
                    files[path] = (self._home.path / path).read_bytes()
                except FileNotFoundError:  # replaced or withdrawn just now
                    continue
            if submission.wants_calls and not running_too:
                continue
            for stem in submission.runs.values():
                if (run_file := self._home.path / f"{stem}.sqlite").exists():
                    with closing(RunFile(run_file)) as store:
                        if (cells := len(store)) != self._queue.fact(f"saved {stem}", 0):
                            files[self._checkpoint_path(stem)], saved[stem] = store.checkpoint(), cells
        return files, saved

    def _landed(self, submissions: Sequence[Submission], saved: dict[str, int]) -> None:
        self._queue.mark_synced(submissions)
        for stem, cells in saved.items():
            self._queue.record(f"saved {stem}", cells)

    def _checkpoint_path(self, stem: str) -> str:
        return f"{stem}.{self.writer.name}.parquet"
