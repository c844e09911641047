"""The working state in SQLite, shared safely by threads and by `judgeboard tick` beside a site."""

import sqlite3
import threading
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from evaluator.core.database import Database
from evaluator.core.errors import InputError
from submissions.state.submission import WAITING, Status, Submission

FORMAT = 1
_TABLES = """
    CREATE TABLE IF NOT EXISTS submissions (
        id TEXT PRIMARY KEY, status TEXT NOT NULL, owner TEXT, accepted REAL NOT NULL, version INTEGER NOT NULL,
        document TEXT NOT NULL, synced INTEGER NOT NULL DEFAULT 0, attempts INTEGER NOT NULL DEFAULT 0,
        not_before REAL NOT NULL DEFAULT 0, sealed_key BLOB, progress TEXT, trial TEXT);
    CREATE INDEX IF NOT EXISTS submissions_by_status ON submissions (status, accepted);
    CREATE TABLE IF NOT EXISTS names (benchmark TEXT, name TEXT, realization TEXT, submission TEXT);
    CREATE INDEX IF NOT EXISTS names_by_name ON names (benchmark, name);
    CREATE INDEX IF NOT EXISTS names_by_submission ON names (submission);
"""


class Local(NamedTuple):
    """The part of a submission's state that never leaves the home folder."""

    synced: int  # the version that has reached the Hub
    attempts: int
    not_before: float
    sealed_key: bytes | None
    progress: str | None
    trial: str | None


class Queue(Database):
    def __init__(self, path: Path) -> None:
        self._path, self._threads = path, threading.local()
        try:
            self._prepare(_TABLES, FORMAT, str(path.parent))
        except sqlite3.DatabaseError as error:
            raise InputError(
                f"{path} cannot be opened ({error}). Restore it, or set another JUDGEBOARD_HOME."
            ) from None

    @property
    def _db(self) -> sqlite3.Connection:
        if not hasattr(self._threads, "db"):
            self._threads.db = sqlite3.connect(self._path, isolation_level=None, timeout=60)
            self._threads.db.executescript("PRAGMA synchronous = FULL; PRAGMA secure_delete = ON")
        connection: sqlite3.Connection = self._threads.db
        return connection

    @contextmanager
    def transaction(self) -> Iterator[None]:
        if self._db.in_transaction:
            yield
            return
        with self._db:
            self._db.execute("BEGIN IMMEDIATE")
            yield

    def get(self, submission_id: str) -> Submission | None:
        return next(iter(self._select("id = ?", submission_id)), None)

    def with_status(self, *statuses: Status) -> list[Submission]:
        return self._select(f"{_status_in(statuses)} ORDER BY accepted", *statuses)

    def newest(self, limit: int = -1) -> list[Submission]:
        return self._select("1 ORDER BY accepted DESC, id LIMIT ?", limit)

    def unsynced(self) -> list[Submission]:
        return self._select("synced < version")

    def ever_withdrawn(self) -> list[Submission]:
        return self._select("json_extract(document, '$.withdrawn_revision') > 0")

    def owned_by(self, owner: str) -> list[Submission]:
        return self._select("owner = ? COLLATE NOCASE", owner)

    def holding(self, benchmark: str, name: str) -> list[Submission]:
        return self._select("id IN (SELECT submission FROM names WHERE benchmark = ? AND name = ?)", benchmark, name)

    def waiting(self) -> tuple[int, float | None]:
        """How many submissions are queued or running, and when the oldest came in."""
        query = f"SELECT count(*), min(accepted) FROM submissions WHERE {_status_in(WAITING)}"
        count, oldest = self._db.execute(query, WAITING).fetchone()
        return count, oldest

    def save(self, submission: Submission, *, requested: bool = False, derived: bool = False) -> Submission:
        """A `derived` change can be worked out again after a lost disk, so it need not cost a commit."""
        if not derived:
            # Clock-based, so that of two boards' changes the later wins.
            version = max(submission.version + 1, time.time_ns() // 1_000_000)
            submission = submission.model_copy(
                update={"version": version} | ({"requested": version} if requested else {})
            )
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
                "INSERT INTO names VALUES (?, ?, ?, ?)", [(*claim, submission.id) for claim in submission.held_names]
            )
            self.record("changes", self.fact("changes", 0) + 1)
        return submission

    def advance(self, seen: Submission, *, derived: bool = False, **changes: object) -> Submission | None:
        """The worker's change, unless someone has changed the submission since the worker read it."""
        with self.transaction():
            current = self.get(seen.id)
            if current is None or current.version != seen.version:
                return None
            return self.save(current.model_copy(update=changes), derived=derived)

    def local(self, submission_id: str) -> Local:
        query = f"SELECT {', '.join(Local._fields)} FROM submissions WHERE id = ?"
        return Local(*self._db.execute(query, (submission_id,)).fetchone())

    def set_local(self, submission_id: str, **values: object) -> None:
        assignments = ", ".join(f"{name} = ?" for name in values)
        self._db.execute(f"UPDATE submissions SET {assignments} WHERE id = ?", (*values.values(), submission_id))

    def mark_synced(self, submissions: Sequence[Submission]) -> None:
        with self.transaction():
            marks = [(each.version, each.id) for each in submissions]
            if self._db.executemany("UPDATE submissions SET synced = ?1 WHERE id = ?2 AND synced < ?1", marks).rowcount:
                self.record("changes", self.fact("changes", 0) + 1)

    def scrub(self) -> None:
        """Empties the write-ahead log, which still holds the pages from before a key was erased."""
        self._db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _select(self, condition: str, *values: object) -> list[Submission]:
        rows = self._db.execute(f"SELECT document FROM submissions WHERE {condition}", values).fetchall()
        return [Submission.model_validate_json(document) for (document,) in rows]


def _status_in(statuses: Sequence[Status]) -> str:
    return f"status IN ({', '.join('?' * len(statuses))})"
