"""Replaces a damaged queue with what can still be read of it."""

import json
import sqlite3
import tempfile
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from submissions.state.migration import upgraded
from submissions.state.queue import Queue
from submissions.state.removal import Removal
from submissions.state.roster import RosterState
from submissions.state.submission import Submission


def set_aside(home: Path, path: Path) -> Path:
    """Moves a folder, or a database with its log, out of the board's way. Nothing is deleted."""
    (home / "set-aside").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="", dir=home / "set-aside"))
    # The log first, or a crash in between would leave it to a new database.
    for ending in ("-journal", "-shm", "-wal", ""):
        with suppress(FileNotFoundError):
            path.with_name(path.name + ending).rename(folder / (path.name + ending))
    return folder / path.name


def salvage_queue(path: Path) -> str:
    """Replaces the queue, and returns a summary. API keys are not carried over, so owners must give them again."""
    damaged = set_aside(path.parent, path)
    records = {record.id: record for record in _readable_records(damaged)}
    queue = Queue(path)
    with queue.transaction():
        for record in records.values():
            if isinstance(record, Removal):
                queue.save_removal(record)
            else:
                queue.save(record, derived=True)
        for document in _readable_documents(damaged, "facts WHERE name = 'roster'", "value"):
            with suppress(ValueError):
                queue.change_roster(RosterState.model_validate_json(document).merged)
    count = sum(isinstance(record, Submission) for record in records.values())
    return f"A new database has the {count:,} submissions that could be read. The old one is {damaged}."


def _readable_records(path: Path) -> Iterator[Submission | Removal]:
    for document in _readable_documents(path, "submissions"):
        with suppress(ValueError):
            yield upgraded(json.loads(document))
    for document in _readable_documents(path, "removals"):
        with suppress(ValueError):
            yield Removal.model_validate_json(document)


def _readable_documents(path: Path, table: str, column: str = "document") -> Iterator[bytes]:
    """Reads the table forwards and then backwards, each time up to the damaged page."""
    for order in ("ASC", "DESC"):
        with suppress(sqlite3.DatabaseError), closing(sqlite3.connect(path)) as db:
            db.execute("PRAGMA writable_schema = ON")  # or SQLite refuses a file that was cut short
            for (document,) in db.execute(f"SELECT CAST({column} AS BLOB) FROM {table} ORDER BY rowid {order}"):
                yield document or b""
