"""Reads and publishes the dataset, and holds the snapshot that the site and routes serve."""

import threading
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace

import pyarrow as pa

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.folder import RESERVED_NAMES
from evaluator.core.errors import InputError
from evaluator.core.scores import Scores
from evaluator.sources.catalog import shipped_scores
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Snapshot, Stored, rank
from submissions.dataset.manifest import CARD, INDEX, OVERALL, write_index, write_manifest
from submissions.dataset.privacy import has_text_ids, public_scores
from submissions.dataset.reading import Integrity, Reader, benchmarks_in
from submissions.dataset.repo import MANIFEST, Files, Head, Repo, retry_on_conflict
from submissions.dataset.tables import holds_same_figures, suite_frame, to_parquet
from submissions.dataset.writing import declares_configs, declares_overall, write_card, write_leaderboard
from submissions.state.errors import ConflictError, DamagedError, UnavailableError
from submissions.state.home import Home

REVISION = "revision.txt"
KEPT = (MANIFEST, INDEX, "results/", "comparisons/")  # format 1 is read from its comparisons too
MANIFEST_LOST = (
    f"The dataset's {MANIFEST} is missing or damaged, so nothing is published. "
    "Restore that file, or run `judgeboard verify --repair`."
)


class LastSeen:
    """A local cache of a remote repo's results. Failures to read or write it are ignored."""

    def __init__(self, folder: Repo) -> None:
        self._folder = folder

    def read(self, benchmarks: Mapping[str, Benchmark]) -> Snapshot:
        with suppress(UnavailableError):
            head = self._folder.head()
            stored = Reader(self._folder, head, Snapshot(), benchmarks).snapshot().stored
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


class Dataset:
    """`cache` keeps a copy of a remote repo's last results, to serve while that repo is down."""

    def __init__(self, home: Home, repo: Repo, cache: Repo | None = None) -> None:
        self._home = home
        self._repo = repo
        self._last_seen = LastSeen(cache) if cache else None
        self._lock = threading.Lock()
        self.integrity = Integrity(repo)
        self.snapshot = self._last_seen.read(home.benchmarks) if self._last_seen else Snapshot()

    def refresh(self, *, afresh: bool = False) -> Snapshot:
        """Reads the repo again if it has changed. `afresh` trusts nothing that was read before."""
        with self._lock:
            retry_on_conflict(lambda: self._read(Snapshot() if afresh else self.snapshot))
            if self.snapshot.manifest_lost:
                raise DamagedError(MANIFEST_LOST)
            self._check_golds()
            return self.snapshot

    def publish(
        self, base: Snapshot, entries: Mapping[str, Sequence[Entry]], scores: Mapping[str, bytes], message: str
    ) -> None:
        """One commit on top of `base` that gives some benchmarks these entries, with the new ones' score files."""
        written = {name: self._write(base, self._home.benchmarks[name], listed) for name, listed in entries.items()}
        for name, each in base.stored.items():
            if name not in written and each.listing.is_format_1 and not each.damaged:  # served here or not
                written[name] = write_leaderboard(each.leaderboard, None)
        after = Snapshot(stored={**base.stored, **{name: stored for name, (stored, _) in written.items()}}, loaded=True)
        files: dict[str, bytes | None] = dict.fromkeys(_unused(base, after, written.keys()))
        files |= {path: content for path, content in scores.items() if path in after.score_paths}
        for _, tables in written.values():
            files |= tables
        if (overall := suite_frame(self._home.benchmarks, after.leaderboards)) is not None:
            files[OVERALL] = to_parquet(overall)
        elif OVERALL in base.head.files:
            files[OVERALL] = None
        files[INDEX] = write_index({name: each.summary for name, each in after.stored.items() if each.summary})
        files[MANIFEST] = write_manifest({name: each.listing for name, each in after.stored.items()})
        paths = base.head.after("", files).files
        files[CARD] = write_card(after.leaderboards, self._home.benchmarks, paths, self._home.settings.dataset)
        with self._lock:
            self.snapshot = replace(after, head=self._repo.commit(files, base.head, message))
            self.integrity.forget(files)
            if self._last_seen:
                self._last_seen.update(self.snapshot, files)
        pa.default_memory_pool().release_unused()  # or each publication's buffers would stay resident

    def check_tables(self) -> None:
        """Reads the files that are there only for the dataset's users, so that `integrity` knows of their damage."""
        snapshot = self.snapshot
        listed = [file for each in snapshot.stored.values() for file in each.listing.files.items()]
        self.integrity.check({path: known for path, known in listed if not path.startswith("results/")}, snapshot.head)
        if CARD not in snapshot.head.files:
            return
        card = self._repo.read(CARD, snapshot.head.revision)
        if not declares_configs(card, snapshot.leaderboards):
            self.integrity.report(CARD)
        if declares_overall(card) and self._is_overall_damaged(snapshot):  # earlier releases wrote no such table
            self.integrity.report(OVERALL)

    def _is_overall_damaged(self, snapshot: Snapshot) -> bool:
        if OVERALL not in snapshot.head.files:
            return True
        # The rows to compare it with are not all there, or not as they were when it was written.
        if any(each.damaged or each.needs_rewrite for each in snapshot.stored.values()):
            return False
        expected = suite_frame(self._home.benchmarks, snapshot.leaderboards)
        stored = self._repo.read(OVERALL, snapshot.head.revision)
        return expected is not None and not holds_same_figures(stored, expected)

    def restore_manifest(self) -> None:
        """Writes a manifest of the files that are there. The next publication completes it."""
        snapshot = self.snapshot
        if unserved := sorted(benchmarks_in(snapshot.head) - snapshot.stored.keys()):
            raise InputError(
                f"{MANIFEST} cannot be written without {', '.join(unserved)}. Name each folder with --benchmark."
            )
        manifest = write_manifest({name: each.listing for name, each in snapshot.stored.items()})
        self._repo.commit({MANIFEST: manifest}, snapshot.head, "Restore the manifest")

    def packed_scores(self, entry: Entry) -> bytes:
        """Raises DamagedError if the row's file is missing or damaged."""
        if entry.shipped:
            return self._home.benchmarks[entry.benchmark].files.pack([self.scores(entry)], entry.id)
        packed = self.integrity.read_scores(entry.scores_path or "", self.snapshot.head)
        benchmark = self._home.benchmarks.get(entry.benchmark)
        if benchmark and (entry.stale_score_file or has_text_ids(benchmark, entry)):  # until it is written again
            scores = public_scores(benchmark, benchmark.files.unpack(packed)[0])
            return benchmark.files.pack([scores.described(realization=entry.judge.realization)], entry.id)
        return packed

    def scores(self, entry: Entry) -> Scores:
        """A row's scores. Those of a shipped row are downloaded from their source."""
        benchmark = self._home.benchmarks[entry.benchmark]
        if not entry.shipped:
            return benchmark.files.unpack(self.packed_scores(entry))[0]
        if entry.origin != "baseline":
            return shipped_scores(benchmark, entry.judge)
        return next(scores for scores in benchmark.baselines() if scores.judge.label == entry.judge.label)

    def _read(self, known: Snapshot) -> None:
        head = self._repo.head()
        if known.loaded and head.revision == known.head.revision:
            return
        reader = Reader(self._repo, head, known, self._home.benchmarks)
        snapshot = reader.snapshot()
        looks_damaged = snapshot.manifest_lost or any(each.damaged for each in snapshot.stored.values())
        if looks_damaged and self._repo.head().revision != head.revision:  # a folder has no earlier revisions
            raise ConflictError("The dataset changed while it was read.")
        self.snapshot = snapshot
        self.integrity.check_again(snapshot)
        if self._last_seen and not looks_damaged:
            self._last_seen.update(snapshot, reader.fetched)

    def _write(self, base: Snapshot, benchmark: Benchmark, entries: Sequence[Entry]) -> tuple[Stored, dict[str, bytes]]:
        leaderboard, earlier = rank(benchmark, entries), base.stored.get(benchmark.name)
        if (
            earlier is None
            or earlier.needs_rewrite
            or earlier.listing.signature != leaderboard.signature
            or earlier.listing.metrics != leaderboard.metrics
            or self.integrity.damaged_results(base, benchmark.name)
        ):
            return write_leaderboard(leaderboard, benchmark)
        untouched = {entry.id for entry in entries if base.entries.get(entry.id) is entry}
        return write_leaderboard(leaderboard, benchmark, earlier, untouched)

    def _check_golds(self) -> None:
        """Refuses to replace a custom gold with the built-in one, which a forgotten flag would otherwise do."""
        for name, benchmark in self._home.benchmarks.items():
            leaderboard = self.snapshot.leaderboards.get(name)
            published_from_folder = leaderboard is not None and not leaderboard.builtin
            builtin_by_default = benchmark.builtin and name not in self._home.settings.benchmarks
            if published_from_folder and builtin_by_default:
                raise InputError(_folder_needed(name))


def _folder_needed(name: str) -> str:
    cause = f"This board's {name} comes from a benchmark folder. Give that folder with --benchmark DIR"
    if name in RESERVED_NAMES:
        return f"{cause}, or go back to the built-in one with --benchmark {name}."
    return (
        f"{cause}, and it keeps its rows. Judgeboard also has a built-in {name}: --benchmark {name} "
        "puts that in its place, and takes the rank from every row whose scores do not fit it."
    )


def _unused(base: Snapshot, after: Snapshot, benchmarks: Collection[str]) -> list[str]:
    """The files of these benchmarks that no row needs any more."""
    unused: set[str] = set()
    for name in benchmarks:
        folders = (f"results/{name}/", f"systems/{name}/", f"scores/{name}/")
        earlier_format = (f"results/{name}.parquet", f"comparisons/{name}.json")
        own = {path for path in base.head.files if path.startswith(folders) or path in earlier_format}
        unused |= own - after.stored[name].listing.files.keys() - after.score_paths
    return sorted(unused)
