"""Finds what is missing or damaged in the home folder. `verify` reports it, and `repair` acts on it."""

from pathlib import Path
from typing import Protocol

from evaluator.core.database import is_intact
from submissions.dataset.storage import Storage, stored_upload
from submissions.dataset.store import Dataset
from submissions.state.home import Home
from submissions.state.submission import Submission
from submissions.state.transitions import UNFINISHED


class Inspected(Protocol):
    """The parts of a board that `verify` and `repair` use."""

    home: Home
    storage: Storage
    dataset: Dataset

    def tick(self, *, with_runs: bool = True) -> None: ...


def label_of(submission: Submission) -> str:
    return f"submission {submission.id} ({submission.details.name})"


def without_uploads(board: Inspected) -> list[Submission]:
    """The submissions that wait with scores which are gone."""
    queue = board.home.queue
    return [
        submission
        for submission in queue.with_status(*UNFINISHED)
        if any(stored_upload(board.home, board.storage, path) is None for path in submission.uploads.values())
        and queue.get(submission.id) == submission  # a site may have published it meanwhile
    ]


def ownerless_folders(home: Home) -> list[Path]:
    """The uploads and runs of submissions that the queue does not know."""
    with home.queue.transaction():  # an upload is written just before its submission
        folders = [*home.path.glob("uploads/*"), *home.path.glob("runs/*")]
        return sorted(folder for folder in folders if home.queue.get(folder.name) is None)


def damaged_runs(home: Home) -> list[Path]:
    return [file for file in sorted(home.path.glob("runs/*/*.sqlite")) if not is_intact(file)]
