"""A copy of a remote dataset's results: served while the Hub is down, and not downloaded again at the next start."""

from contextlib import suppress

from submissions.dataset.layout import Snapshot
from submissions.dataset.manifest import INDEX
from submissions.dataset.reading import Reader
from submissions.dataset.repo import MANIFEST, Files, Head, Repo
from submissions.state.errors import UnavailableError

REVISION = "revision.txt"
KEPT = (MANIFEST, INDEX, "results/", "comparisons/")  # format 1 is read from its comparisons too


class LastSeen:
    """Only a convenience, so a failure to read or write it is ignored."""

    def __init__(self, folder: Repo) -> None:
        self._folder = folder

    def read(self) -> Snapshot:
        with suppress(UnavailableError):
            head = self._folder.head()
            stored = Reader(self._folder, head, Snapshot(), {}).snapshot().stored
            revision = self._folder.read(REVISION, None).decode(errors="replace") if REVISION in head.files else None
            return Snapshot(Head(revision), stored)
        return Snapshot()

    def update(self, snapshot: Snapshot, changed: Files) -> None:
        with suppress(UnavailableError):
            head = self._folder.head()
            files: dict[str, bytes | None] = dict.fromkeys(head.files - snapshot.head.files)
            files |= {path: content for path, content in changed.items() if path.startswith(KEPT)}
            files[REVISION] = (snapshot.head.revision or "").encode()
            self._folder.commit(files, head, "")
