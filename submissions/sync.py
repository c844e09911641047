"""Downloads the pinned public sources and queues their judges."""

from collections.abc import Iterator
from dataclasses import dataclass

from evaluator.errors import InputError
from evaluator.releases import arena_hard_releases, pinned_releases
from submissions import intake
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Snapshot
from submissions.home import Home
from submissions.measuring import reported_entries


@dataclass(frozen=True)
class Step:
    number: int
    total: int
    title: str
    outcome: str
    failed: bool = False


def sync(home: Home) -> Iterator[Step]:
    """Skips what is already in, or was removed by the operator. A source that fails does not stop the others."""
    releases = pinned_releases()
    unavailable = set()
    for track in home.tracks.values():
        try:
            track.fetch()
        except InputError as error:
            unavailable.add(track.name)
            yield Step(0, len(releases), track.name, str(error), failed=True)
    try:
        releases += arena_hard_releases(home.settings)
    except InputError as error:
        yield Step(0, len(releases), "Arena-Hard's judgments", str(error), failed=True)
    for number, release in enumerate(releases, 1):
        if release.benchmark in unavailable:
            continue
        submission_id, track = (
            intake.release_id(release.title, release.upstream.revision),
            home.tracks[release.benchmark],
        )
        if (earlier := home.queue.get(submission_id)) and earlier.status != "failed":
            yield Step(number, len(releases), release.title, f"already {earlier.status}")
            continue
        try:
            judges = release.judges(track)
        except InputError as error:
            yield Step(number, len(releases), release.title, " ".join(error.problems[:3]), failed=True)
            continue
        intake.accept_release(home, submission_id, release.title, track, judges)
        unmatched = dict.fromkeys(note for scores in judges for note in scores.judge.notes if "unknown" in note)
        yield Step(number, len(releases), release.title, " ".join([f"queued {len(judges)}.", *unmatched]))


def beside_the_paper(home: Home, snapshot: Snapshot) -> list[tuple[Entry, float | None, float | None]]:
    """Each imported judge, with our headline figure and the paper's. A judge that matched no row has none."""
    papers = {entry.id: entry for track in home.tracks.values() for entry in reported_entries(track)}
    rows = []
    for entry in snapshot.entries.values():
        if entry.origin == "imported":
            metric, twin = snapshot.standings[entry.benchmark].metrics[0], papers.get(entry.id)
            rows.append((entry, entry.value(metric), twin.value(metric) if twin else None))
    return rows
