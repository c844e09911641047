"""Downloads the pinned public sources and queues their judges."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial

from evaluator.benchmarks.track import Track
from evaluator.core.scores import Scores
from evaluator.sources.catalog import public_benchmark
from evaluator.sources.public import Release, reason_of
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Snapshot
from submissions.intake import accept
from submissions.state.home import Home
from submissions.worker.measuring import reported_entries


@dataclass(frozen=True)
class SyncStep:
    """What came of one release. A benchmark that could not be downloaded has the number 0."""

    number: int
    total: int
    benchmark: str
    title: str
    outcome: str
    error: Exception | None = None
    submission: str | None = None
    left_out: tuple[str, ...] = ()  # the judges that did not import, each with its reason

    @property
    def failed(self) -> bool:
        return self.error is not None


def sync(home: Home, *, retry_left_out: bool = True) -> Iterator[SyncStep]:
    """Skips what is already in, or was removed by the operator. A source or judge that fails stops no other."""
    releases: list[tuple[Track, Release]] = []
    for name, track in home.tracks.items():
        public = public_benchmark(track)
        if public is None:
            continue
        try:
            track.benchmark.download()
            for release in public.releases(home.settings):
                releases.append((track, release))
        except Exception as error:
            yield SyncStep(0, 0, name, name, reason_of(error), error)
    for number, (track, release) in enumerate(releases, 1):
        submission_id = accept.release_id(release.title, release.upstream.revision)
        step = partial(SyncStep, number, len(releases), track.name, release.title)
        try:
            outcome, left_out = _import(home, track, release, submission_id, retry_left_out=retry_left_out)
        except Exception as error:
            yield step(reason_of(error), error)
        else:
            yield step(outcome, submission=submission_id, left_out=left_out)


def _import(
    home: Home, track: Track, release: Release, submission_id: str, *, retry_left_out: bool
) -> tuple[str, tuple[str, ...]]:
    """Queues a release's judges. Gives what came of it, and what was left out, which its submission keeps as notes."""
    earlier = home.queue.get(submission_id)
    if earlier is None or earlier.status == "failed":
        judges, left_out = release.usable_judges(track)
    elif earlier.status == "withdrawn":
        return "already withdrawn", ()
    elif earlier.notes and retry_left_out:  # a later Judgeboard may read them
        judges, left_out = release.usable_judges(track)
        if len(left_out) >= len(earlier.notes):
            return f"already {earlier.status}", earlier.notes
    else:
        return f"already {earlier.status}", earlier.notes
    notes = tuple(map(str, left_out))
    accept.accept_release(home, submission_id, release.title, track, judges, notes)
    return " ".join([f"queued {len(judges)}.", *_one_note_of_each_kind(judges)]), notes


def _one_note_of_each_kind(judges: list[Scores]) -> list[str]:
    """Judges of one file have the same notes, but for counts and row numbers."""
    kinds: dict[str, str] = {}
    for scores in judges:
        for note in scores.judge.notes:
            kinds.setdefault(re.sub(r"\d[\d,]*", "", note), note)
    return list(kinds.values())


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
