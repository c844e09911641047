"""The working state in SQLite, shared safely by threads and by `judgeboard tick` beside a site."""

import json
import sqlite3
import threading
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from pydantic import BaseModel

from evaluator.core.database import Database, is_intact
from evaluator.core.errors import InputError
from submissions.state.errors import DATABASE_GONE, DamagedError, DamagedQueueError
from submissions.state.migration import upgraded
from submissions.state.removal import Removal
from submissions.state.roster import RosterState
from submissions.state.submission import BOARD, SeenRequest, Submission
from submissions.state.transitions import WAITING, Status, WorkerEvent

FORMAT = 5
_TABLES = """
    CREATE TABLE IF NOT EXISTS submissions (
        id TEXT PRIMARY KEY, status TEXT NOT NULL, owner TEXT, accepted REAL NOT NULL, version INTEGER NOT NULL,
        document TEXT NOT NULL, synced INTEGER NOT NULL DEFAULT 0, attempts INTEGER NOT NULL DEFAULT 0,
        not_before REAL NOT NULL DEFAULT 0, sealed_key BLOB, progress TEXT, trial TEXT);
    CREATE INDEX IF NOT EXISTS submissions_by_status ON submissions (status, accepted);
    CREATE TABLE IF NOT EXISTS names (benchmark TEXT, name TEXT, realization TEXT, submission TEXT);
    CREATE INDEX IF NOT EXISTS names_by_name ON names (benchmark, name);
    CREATE INDEX IF NOT EXISTS names_by_submission ON names (submission);
    CREATE TABLE IF NOT EXISTS removals (
        id TEXT PRIMARY KEY, submission TEXT, document TEXT NOT NULL, synced INTEGER NOT NULL);
"""


class LocalState(NamedTuple):
    """The part of a submission's state that never leaves the home folder."""

    synced: int  # the version that has reached the Hub
    attempts: int  # crashes while it was measured, or tries to reach its endpoint
    not_before: float  # when its run may start
    sealed_key: bytes | None  # its API key, encrypted
    progress: str | None
    trial: str | None


class Facts(BaseModel, frozen=True, extra="forbid"):
    """The board's own persistent state. Each field is one row of the `facts` table."""

    board: str | None = None  # its name in the lease
    has_written: bool = False  # it has been the writer, or was overtaken on its way there
    standby: bool = False  # another board has taken over
    budget_full_at: float = 0  # when the commit budget is full again
    changes: int = 0  # counts the queue's changes, so that a worker in any process notices them
    last_pass: float | None = None
    roster_unsynced: bool = False  # the backup lacks a change of this board's


class Backlog(NamedTuple):
    """The submissions that are queued or running."""

    size: int
    oldest: float | None  # when the first of them came in


class Queue(Database):
    def __init__(self, path: Path) -> None:
        self._path = path
        self._threads = threading.local()
        try:
            if not is_intact(path):
                raise DamagedQueueError(path)
            self._inode = path.stat().st_ino
            self._leave_wal()  # first, so that nothing is migrated under an earlier release
            self._prepare(_TABLES, FORMAT, str(path.parent), self._migrate)
            if not self._holds_only_json():
                raise DamagedQueueError(path)
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{path} cannot be opened ({error}). Restore it, or set another JUDGEBOARD_HOME."
            ) from None

    @property
    def _db(self) -> sqlite3.Connection:
        # SQLite would go on writing to a deleted file, and receipts would be given for what nobody can read.
        if not self._path.exists() or self._path.stat().st_ino != self._inode:
            raise DamagedError(DATABASE_GONE)
        if not hasattr(self._threads, "db"):
            self._threads.db = sqlite3.connect(self._path, isolation_level=None, timeout=60)
            self._threads.db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
        connection: sqlite3.Connection = self._threads.db
        return connection

    def facts(self) -> Facts:
        names = tuple(Facts.model_fields)
        rows = self._db.execute(f"SELECT name, value FROM facts WHERE name IN ({_placeholders(names)})", names)
        return Facts.model_validate({name: json.loads(value) for name, value in rows})

    def update_facts(self, facts: Facts) -> None:
        """Stores only the fields that were given, as in `update_facts(Facts(standby=True))`."""
        for name, value in facts.model_dump(exclude_unset=True).items():
            self.record(name, value)

    def saved_size(self, run: str) -> object:
        """How many of a run's cells and ledger entries the backup holds. Formats 1 and 2 counted only the cells."""
        return self.fact(f"saved {run}", [0, 0])

    def set_saved_size(self, run: str, size: list[int]) -> None:
        self.record(f"saved {run}", size)

    def get(self, submission_id: str) -> Submission | None:
        found = self._select("id = ?", submission_id)
        return found[0] if found else None

    def is_current(self, submission: Submission) -> bool:
        """Whether nobody has changed the submission since it was read."""
        row = self._db.execute("SELECT version FROM submissions WHERE id = ?", (submission.id,)).fetchone()
        return row is not None and row[0] == submission.version

    def with_status(self, *statuses: Status) -> list[Submission]:
        return self._select(f"status IN ({_placeholders(statuses)}) ORDER BY accepted", *statuses)

    def newest(self, limit: int = -1) -> list[Submission]:
        return self._select("1 ORDER BY accepted DESC, id LIMIT ?", limit)

    def unsynced(self) -> list[Submission]:
        return self._select("synced < version")

    def has_unsynced(self) -> bool:
        """Whether the backup lacks anything."""
        return bool(self.unsynced() or self.removals(synced=False) or self.facts().roster_unsynced)

    def roster(self) -> RosterState:
        return RosterState.model_validate(self.fact("roster", {}))

    def change_roster(self, change: Callable[[RosterState], RosterState], *, synced: bool = False) -> RosterState:
        """Applies `change` to the state as it is now. A `synced` change comes from the backup."""
        with self.transaction():
            before = self.roster()
            if (after := change(before)) != before:
                self.record("roster", after.model_dump(mode="json"))
                if not synced:
                    self.update_facts(Facts(roster_unsynced=True))
                self.count_change()
        return after

    def update_model(self, model: str, **changes: object) -> None:
        """Changes some fields of the roster's record of a model."""

        def change(state: RosterState) -> RosterState:
            before = state.record(model)
            if (after := before.model_copy(update=changes)) == before:
                return state
            after = after.model_copy(update={"version": _next_version(before.version)})
            return state.model_copy(update={"models": state.models | {model: after}})

        self.change_roster(change)

    def mark_roster_synced(self, saved: RosterState) -> None:
        with self.transaction():
            if self.facts().roster_unsynced and self.roster() == saved:
                self.update_facts(Facts(roster_unsynced=False))

    def ever_withdrawn(self) -> list[Submission]:
        """Those that have withdrawn all their rows, or those of one benchmark."""
        return self._select(
            "json_extract(document, '$.withdrawn_revision') > 0 OR json_extract(document, '$.dropped') != '{}'"
        )

    def removals(self, *, synced: bool | None = None) -> list[Removal]:
        """All of them, or only those that the backup has or lacks."""
        return self._select_removals("?1 IS NULL OR synced = ?1", synced)

    def removals_from(self, submission_id: str) -> dict[str, Removal]:
        """By row id, the single rows that the operator has removed from a submission."""
        return {each.row.id: each for each in self._select_removals("submission = ?", submission_id)}

    def save_removal(self, removal: Removal, *, synced: bool = False) -> None:
        """A removal is final, so the first record of it stays."""
        with self.transaction():
            saved = self._db.execute(
                """INSERT INTO removals VALUES (?1, ?2, ?3, ?4)
                ON CONFLICT (id) DO UPDATE SET synced = ?4 WHERE synced < ?4""",
                (removal.id, removal.row.submission, removal.model_dump_json(), synced),
            )
            if saved.rowcount:
                self.count_change()

    def lost(self) -> list[Submission]:
        return self._select("status = 'failed' AND json_extract(document, '$.loss') NOT NULL")

    def count(self, status: Status) -> int:
        return int(self._db.execute("SELECT count(*) FROM submissions WHERE status = ?", (status,)).fetchone()[0])

    def requests_with_key(self, key: str) -> list[tuple[Submission, SeenRequest]]:
        mentioning = self._select("instr(document, ?)", key)
        return [(each, request) for each in mentioning for request in each.requests if request.key == key]

    def owned_by(self, owner: str) -> list[Submission]:
        return self._select("owner = ? COLLATE NOCASE", owner)

    def reserving(self, benchmark: str, name: str) -> list[Submission]:
        return self._select("id IN (SELECT submission FROM names WHERE benchmark = ? AND name = ?)", benchmark, name)

    def backlog(self, *, visitors: bool = False) -> Backlog:
        """With `visitors`, the roster's submissions do not count."""
        query = f"SELECT count(*), min(accepted) FROM submissions WHERE status IN ({_placeholders(WAITING)})"
        query += " AND NOT (? AND owner IS ?)"
        return Backlog(*self._db.execute(query, (*WAITING, visitors, BOARD)).fetchone())

    def save(self, submission: Submission, *, requested: bool = False, derived: bool = False) -> Submission:
        """Stores a submission under a new version, and returns it.

        A `requested` change is a person's. A `derived` one can be worked out again after a lost disk, so it keeps its
        version and costs no commit.
        """
        if not derived:
            version = _next_version(submission.version)
            submission = submission.model_copy(update={"version": version})
            if requested:
                submission = submission.model_copy(update={"requested": version})
        row = (submission.id, submission.status, submission.owner, submission.accepted[-1], submission.version)
        with self.transaction():
            self._db.execute(
                """INSERT INTO submissions (id, status, owner, accepted, version, document)
                VALUES (?1, ?2, ?3, ?4, ?5, ?6)
                ON CONFLICT (id) DO UPDATE SET status = ?2, owner = ?3, accepted = ?4, version = ?5, document = ?6""",
                (*row, submission.model_dump_json()),
            )
            if not submission.wants_calls:  # a key is kept only while its run goes on
                self.set_local(submission.id, sealed_key=None)
            self._db.execute("DELETE FROM names WHERE submission = ?", (submission.id,))
            self._db.executemany(
                "INSERT INTO names VALUES (?, ?, ?, ?)",
                [(*claim, submission.id) for claim in submission.reserved_names],
            )
            self.count_change()
        return submission

    def advance(
        self, seen: Submission, event: WorkerEvent, *, derived: bool = False, **changes: object
    ) -> Submission | None:
        """Applies the worker's event, unless someone has changed or published the submission since it was read."""
        with self.transaction():
            current = self.get(seen.id)
            # Publishing is a derived change, so the version does not show it.
            if current is None or current.version != seen.version or current.status == "published":
                return None
            return self.save(current.after(event, **changes), derived=derived)

    def update(self, seen: Submission, derive: Callable[[Submission], Submission]) -> Submission | None:
        """Applies a derived change to the submission as it is now, unless a person has changed it since it was read."""
        with self.transaction():
            current = self.get(seen.id)
            if current is None or current.requested != seen.requested or current.status == "published":
                return None
            changed = derive(current)
            return current if changed == current else self.save(changed, derived=True)

    def change(self, seen: Submission, changed: Submission, *, derived: bool = False) -> None:
        """Stores the change, unless someone has changed the submission since it was read."""
        with self.transaction():
            if self.is_current(seen):
                self.save(changed, derived=derived)

    def local(self, submission_id: str) -> LocalState:
        query = f"SELECT {', '.join(LocalState._fields)} FROM submissions WHERE id = ?"
        return LocalState(*self._db.execute(query, (submission_id,)).fetchone())

    def set_local(self, submission_id: str, **values: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in values)
        self._db.execute(f"UPDATE submissions SET {assignments} WHERE id = ?", (*values.values(), submission_id))

    def crashes(self, submission: Submission) -> int:
        """How often the board stopped while measuring it. An unfinished run needs `attempts` for its endpoint."""
        if submission.scored:
            return self.local(submission.id).attempts
        return int(self.fact(f"crashes {submission.id} {submission.requested}", 0))

    def set_crashes(self, submission: Submission, count: int) -> None:
        if submission.scored:
            self.set_local(submission.id, attempts=count)
        else:
            self.record(f"crashes {submission.id} {submission.requested}", count)

    def mark_synced(self, submissions: Sequence[Submission]) -> None:
        with self.transaction():
            marks = [(each.version, each.id) for each in submissions]
            updated = self._db.executemany("UPDATE submissions SET synced = ?1 WHERE id = ?2 AND synced < ?1", marks)
            if updated.rowcount:
                self.count_change()

    def _migrate(self) -> None:
        rows = self._db.execute("SELECT id, document, synced >= version FROM submissions").fetchall()
        for row_id, document, synced in rows:
            try:
                record = upgraded(json.loads(document))
            except ValueError:
                raise DamagedQueueError(self._path) from None
            if isinstance(record, Removal):
                self._db.execute("DELETE FROM submissions WHERE id = ?", (row_id,))
                self.save_removal(record, synced=bool(synced))
            else:
                self._db.execute("UPDATE submissions SET document = ? WHERE id = ?", (record.model_dump_json(), row_id))

    def _leave_wal(self) -> None:
        """Formats 1 to 3 used WAL, which several writers can corrupt before SQLite 3.51.3."""
        try:
            self._db.execute("PRAGMA journal_mode = DELETE")
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode != sqlite3.SQLITE_BUSY:
                raise
            raise InputError(f"An earlier release is still using {self._path.parent}. Stop it first.") from None

    def _holds_only_json(self) -> bool:
        """SQLite's own check does not look inside a value."""
        documents = "SELECT document AS text FROM submissions UNION ALL SELECT document FROM removals"
        texts = f"{documents} UNION ALL SELECT value FROM facts"
        return self._db.execute(f"SELECT 1 FROM ({texts}) WHERE NOT json_valid(text)").fetchone() is None

    def count_change(self) -> None:
        self.update_facts(Facts(changes=self.facts().changes + 1))

    def _select(self, condition: str, *values: object) -> list[Submission]:
        rows = self._db.execute(f"SELECT document FROM submissions WHERE {condition}", values).fetchall()
        return [Submission.model_validate_json(document) for (document,) in rows]

    def _select_removals(self, condition: str, *values: object) -> list[Removal]:
        rows = self._db.execute(f"SELECT document FROM removals WHERE {condition} ORDER BY rowid", values).fetchall()
        return [Removal.model_validate_json(document) for (document,) in rows]


def _next_version(version: int) -> int:
    """Clock-based, so that of two boards' changes the later wins."""
    return max(version + 1, time.time_ns() // 1_000_000)


def _placeholders(values: Sequence[str]) -> str:
    return ", ".join("?" for _ in values)
