"""Downloads the pinned public sources and queues their judges."""

import logging
from collections.abc import Iterator
from dataclasses import dataclass

from evaluator.benchmarks.track import Track
from evaluator.core.errors import DownloadError, InputError
from evaluator.core.names import counted
from evaluator.sources.catalog import public_benchmark
from evaluator.sources.public import Release
from submissions.board import Board
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Snapshot
from submissions.intake import accept
from submissions.state.home import Home
from submissions.worker.measuring import reported_entries

log = logging.getLogger(__name__)
OFFLINE = "This board is offline, so it shows the results that it came with. More judges come with a download."


@dataclass(frozen=True)
class SyncStep:
    number: int
    total: int
    title: str
    outcome: str
    error: InputError | None = None

    @property
    def failed(self) -> bool:
        return self.error is not None


def sync(home: Home) -> Iterator[SyncStep]:
    """Skips what is already in, or was removed by the operator. A source that fails does not stop the others."""
    releases: list[tuple[Track, Release]] = []
    for name, track in home.tracks.items():
        if (public := public_benchmark(track)) is None:
            continue
        try:
            track.benchmark.download()
            for release in public.releases(home.settings):
                releases.append((track, release))
        except InputError as error:
            yield SyncStep(0, 0, name, str(error), error)
    for number, (track, release) in enumerate(releases, 1):
        try:
            yield SyncStep(number, len(releases), release.title, _import(home, track, release))
        except InputError as error:
            yield SyncStep(number, len(releases), release.title, " ".join(error.problems[:3]), error)


def _import(home: Home, track: Track, release: Release) -> str:
    """Queues a release's judges, and says what came of it."""
    submission_id = accept.release_id(release.title, release.upstream.revision)
    if (earlier := home.queue.get(submission_id)) and earlier.status != "failed":
        return f"already {earlier.status}"
    judges = release.judges(track)
    accept.accept_release(home, submission_id, release.title, track, judges)
    unmatched = dict.fromkeys(note for scores in judges for note in scores.judge.notes if "unknown" in note)
    return " ".join([f"queued {len(judges)}.", *unmatched])


def sync_in_background(board: Board) -> None:
    """Syncs beside a running site, which shows how far it has come."""
    if board.home.settings.offline:
        board.sync_status = OFFLINE
        return
    if not board.wait_until_restored():
        return
    board.sync_status = "Downloading the benchmarks, to import more judges…"
    failures, imported = [], 0
    try:
        for step in sync(board.home):
            if board.closing.is_set():
                return
            if step.failed:
                failures.append(step)
            else:
                imported += 1
            if step.number:
                board.sync_status = f"Importing released judges: {step.number} of {step.total} sources…"
    finally:
        board.sync_status = None
    if failures and not imported and all(isinstance(step.error, DownloadError) for step in failures):
        board.sync_status = OFFLINE
    if failures:
        first = failures[0]
        log.warning("%s could not be imported. %s: %s", counted(len(failures), "source"), first.title, first.outcome)


def beside_the_paper(home: Home, snapshot: Snapshot) -> list[tuple[Entry, float | None, float | None]]:
    """Each imported judge, with our headline figure and the paper's. A judge that matched no row has none."""
    papers = {entry.id: entry for track in home.tracks.values() for entry in reported_entries(track)}
    rows = []
    for entry in snapshot.entries.values():
        if entry.origin == "imported" and not entry.shipped:
            metric, twin = snapshot.leaderboards[entry.benchmark].metrics[0], papers.get(entry.id)
            rows.append((entry, entry.value(metric), twin.value(metric) if twin else None))
    return rows
