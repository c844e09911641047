"""Downloads the pinned public sources and queues their judges."""

import logging
from collections.abc import Callable, Iterator
from dataclasses import dataclass

from evaluator.benchmarks.track import Track
from evaluator.core.errors import DownloadError, InputError
from evaluator.core.names import counted
from evaluator.sources.catalog import public_benchmark
from evaluator.sources.public import Release
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Snapshot
from submissions.intake import accept
from submissions.state.home import Home
from submissions.worker.measuring import reported_entries
from submissions.worker.schedule import Worker

log = logging.getLogger(__name__)
OFFLINE = "This board is offline, so it shows the results that it came with. More judges come with a download."


@dataclass(frozen=True)
class SyncStep:
    """What came of one release. A benchmark that could not be downloaded has the number 0."""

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
        public = public_benchmark(track)
        if public is None:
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
    earlier = home.queue.get(submission_id)
    if earlier and earlier.status != "failed":
        return f"already {earlier.status}"
    judges = release.judges(track)
    accept.accept_release(home, submission_id, release.title, track, judges)
    notes = dict.fromkeys(note for scores in judges for note in scores.judge.notes)
    return " ".join([f"queued {len(judges)}.", *notes])


def sync_in_background(home: Home, worker: Worker, show: Callable[[str | None], None]) -> None:
    """Syncs beside a running site. `show` is given a line for visitors, or None when there is nothing to say."""
    if home.settings.offline:
        show(OFFLINE)
        return
    if not worker.wait_until_writer():
        return
    show("Downloading the benchmarks, to import more judges…")
    failures = []
    imported = 0
    try:
        for step in sync(home):
            if worker.closing.is_set():
                return
            if step.failed:
                failures.append(step)
            else:
                imported += 1
            if step.number:
                show(f"Importing released judges: {step.number} of {step.total} sources…")
    finally:
        show(None)
    if failures and not imported and all(isinstance(step.error, DownloadError) for step in failures):
        show(OFFLINE)
    if failures:
        first = failures[0]
        log.warning("%s could not be imported. %s: %s", counted(len(failures), "source"), first.title, first.outcome)


def compare_with_papers(home: Home, snapshot: Snapshot) -> list[tuple[Entry, float | None, float | None]]:
    """Each imported judge, with our headline figure and the paper's. A judge that matched no row has none."""
    papers = {entry.id: entry for track in home.tracks.values() for entry in reported_entries(track)}
    rows = []
    for entry in snapshot.entries.values():
        if entry.origin == "imported" and not entry.shipped:
            metric = snapshot.leaderboards[entry.benchmark].metrics[0]
            twin = papers.get(entry.id)
            rows.append((entry, entry.value(metric), twin.value(metric) if twin else None))
    return rows
