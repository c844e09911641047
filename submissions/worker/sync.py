"""Downloads the pinned public sources and queues their judges."""

import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.downloads import Waiter
from evaluator.core.names import counted
from evaluator.core.realizations import authors_label
from evaluator.core.scores import Scores
from evaluator.sources.catalog import public_benchmark
from evaluator.sources.public import PublicBenchmark, Release, estimated_megabytes, reason_of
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


@dataclass
class _Source:
    """A benchmark's part of a sync."""

    benchmark: Benchmark
    public: PublicBenchmark
    releases: list[Release] = field(default_factory=list)
    error: Exception | None = None  # why the rest of its releases could not be listed


def sync(
    home: Home,
    *,
    everything: bool = True,
    retry_left_out: bool = True,
    waiter: Waiter | None = None,
    announce: Callable[[str], None] = lambda _: None,
) -> Iterator[SyncStep]:
    """Skips what is already in, or was removed by the operator. Failed imports are reported and skipped.

    Unless `everything`, it takes only the releases that a served board lacks. `announce` is told the download's size.
    """
    waiter = waiter or Waiter()
    sources = list(_sources(home, waiter, everything=everything))
    releases = [release for source in sources for release in source.releases]
    numbers = {release.title: number for number, release in enumerate(releases, 1)}
    due = {release.title for release in releases if _is_due(home, release, retry_left_out=retry_left_out)}
    if size := _download_size(home, sources, due):
        announce(size)
    for source in sources:
        name = source.benchmark.name
        try:
            if any(release.title in due for release in source.releases):
                waiter.run(source.benchmark.download)
        except Exception as error:
            yield SyncStep(0, 0, name, name, reason_of(error), error)
            continue
        for release in source.releases:
            step = partial(SyncStep, numbers[release.title], len(releases), name, release.label or release.title)
            try:
                outcome, left_out = _import(home, source.benchmark, release, waiter, is_due=release.title in due)
            except Exception as error:
                yield step(reason_of(error), error)
            else:
                yield step(outcome, submission=_submission_id(release), left_out=left_out)
        if source.error:
            yield SyncStep(0, 0, name, name, reason_of(source.error), source.error)


def _sources(home: Home, waiter: Waiter, *, everything: bool) -> Iterator[_Source]:
    for benchmark in home.benchmarks.values():
        if (public := public_benchmark(benchmark)) is None:
            continue
        source = _Source(benchmark, public)
        try:
            waiter.run(partial(_list_releases, home, source, everything=everything))
        except Exception as error:
            source.error = error
        yield source


def _list_releases(home: Home, source: _Source, *, everything: bool) -> None:
    """Keeps the releases that were listed before a failure."""
    # A dataset on the Hub is the public record, so it also holds the scores of the shipped rows.
    skips_shipped = not everything and not home.settings.dataset and bool(source.benchmark.shipped())
    listing = source.public.releases if everything else source.public.ranked_releases
    source.releases.clear()
    for release in listing(home.settings):
        if not (release.shipped and skips_shipped):
            source.releases.append(release)


def _submission_id(release: Release) -> str:
    return accept.release_id(release.title, release.upstream.revision)


def _is_due(home: Home, release: Release, *, retry_left_out: bool) -> bool:
    """Whether a release must be read. A later Judgeboard may read the judges that an earlier one left out."""
    earlier = home.queue.get(_submission_id(release))
    if earlier is None or earlier.status == "failed":
        return True
    return earlier.status != "withdrawn" and bool(earlier.notes) and retry_left_out


def _download_size(home: Home, sources: list[_Source], due: set[str]) -> str | None:
    """None if nothing will be downloaded."""
    settings = home.settings
    if settings.mirror or settings.offline:
        return None
    files = {}
    for source in sources:
        for release in source.releases:
            if release.title in due:
                for upstream, path in (*source.public.required, *((release.upstream, path) for path in release.paths)):
                    files[upstream.repo, path] = upstream
    missing = [upstream for (_, path), upstream in files.items() if not upstream.on_disk(path, settings)]
    if not missing:
        return None
    size = f"an estimated {estimated_megabytes(missing):,} MB"
    return f"Downloading {counted(len(missing), 'file')}, {size}, to import released judges."


def _import(
    home: Home, benchmark: Benchmark, release: Release, waiter: Waiter, *, is_due: bool
) -> tuple[str, tuple[str, ...]]:
    """Queues a release's judges. Gives what came of it, and what was left out, which its submission keeps as notes."""
    earlier = home.queue.get(_submission_id(release))
    if earlier and earlier.status == "withdrawn":
        return "already withdrawn", ()
    if earlier and not is_due:
        return f"already {earlier.status}", earlier.notes
    judges, left_out = waiter.run(partial(release.usable_judges, benchmark))
    if earlier and earlier.status != "failed" and len(left_out) >= len(earlier.notes):
        return f"already {earlier.status}", earlier.notes
    notes = tuple(map(str, left_out))
    name = (release.label or release.title).replace(f"{benchmark.name}: ", f"{benchmark.title}: ")
    judges = [scores.described(realization=authors_label(scores.judge.realization)) for scores in judges]
    accept.accept_release(home, _submission_id(release), name, benchmark, judges, notes)
    return " ".join([f"queued {len(judges)}.", *_one_note_of_each_kind(judges)]), notes


def _one_note_of_each_kind(judges: list[Scores]) -> list[str]:
    """Drops the notes that differ only in counts and row numbers, as those of one file's judges do."""
    kinds: dict[str, str] = {}
    for scores in judges:
        for note in scores.judge.notes:
            kinds.setdefault(re.sub(r"\d[\d,]*", "", note), note)
    return list(kinds.values())


def compare_with_papers(home: Home, snapshot: Snapshot) -> list[tuple[Entry, float | None, float | None]]:
    """Each imported judge, with our headline figure and the paper's. A judge that matched no row has none."""
    papers = {entry.id: entry for benchmark in home.benchmarks.values() for entry in reported_entries(benchmark)}
    rows = []
    for entry in snapshot.entries.values():
        if entry.origin == "imported" and not entry.shipped:
            metric = snapshot.leaderboards[entry.benchmark].metrics[0]
            twin = papers.get(entry.id)
            rows.append((entry, entry.value(metric), twin.value(metric) if twin else None))
    return rows
