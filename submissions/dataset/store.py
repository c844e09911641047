"""Reads and publishes the dataset, and holds the snapshot that the site and routes serve."""

import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from functools import lru_cache

import pyarrow as pa

from evaluator.benchmarks.track import Track
from evaluator.core.errors import InputError
from evaluator.core.scores import Scores
from evaluator.sources.catalog import public_benchmarks
from submissions.dataset import layout
from submissions.dataset.card import write_card
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Leaderboard, Snapshot
from submissions.dataset.repo import MANIFEST, Repo
from submissions.state.errors import UnavailableError
from submissions.state.home import Home


class Dataset:
    """`cache` keeps a copy of a remote repo's last results, to serve while that repo is down."""

    def __init__(self, home: Home, repo: Repo, cache: Repo | None = None) -> None:
        self._home = home
        self._repo = repo
        self._cache = cache
        self._lock = threading.Lock()
        self.snapshot = Snapshot()
        if cache:
            with suppress(UnavailableError):
                cached = layout.read_snapshot(cache.head(), lambda path: cache.read(path, None), self.snapshot)
                self.snapshot = Snapshot(leaderboards=cached.leaderboards)

    def refresh(self) -> Snapshot:
        """Reads the repo again if it has changed."""
        with self._lock:
            head = self._repo.head()
            if not self.snapshot.loaded or head.revision != self.snapshot.head.revision:
                fetched: dict[str, bytes] = {}

                def read(path: str) -> bytes:
                    return fetched.setdefault(path, self._repo.read(path, head.revision))

                self.snapshot = layout.read_snapshot(head, read, self.snapshot)
                self._update_cache(fetched)
            self._check_golds()
            return self.snapshot

    def publish(
        self, base: Snapshot, entries: Mapping[str, Sequence[Entry]], scores: Mapping[str, bytes], message: str
    ) -> None:
        """One commit on top of `base` that gives some benchmarks these entries, with the new ones' score files."""
        leaderboards = dict(base.leaderboards)
        tables: dict[str, bytes] = {}
        for name, listed in entries.items():
            leaderboards[name], written = layout.write_leaderboard(self._home.tracks[name], listed)
            tables |= written
        tables[MANIFEST] = layout.write_manifest(leaderboards)
        kept = _score_paths(leaderboards)
        files: dict[str, bytes | None] = dict.fromkeys(sorted(_score_paths(base.leaderboards) - kept))  # deleted
        files |= {path: content for path, content in scores.items() if path in kept}
        files |= tables
        paths = base.head.after("", files).files
        files["README.md"] = write_card(leaderboards, self._home.tracks, paths, self._home.settings.dataset)
        with self._lock:
            head = self._repo.commit(files, base.head, message)
            self.snapshot = Snapshot(head, leaderboards, loaded=True)
            self._update_cache(tables)
        pa.default_memory_pool().release_unused()  # or each publication's buffers would stay resident

    def packed_scores(self, entry: Entry) -> bytes:
        if entry.shipped:
            return self._home.tracks[entry.benchmark].files.pack([self.scores(entry)], entry.id)
        return self._repo.read(entry.scores_path or "", self.snapshot.head.revision)

    def scores(self, entry: Entry) -> Scores:
        """A row's scores. Those of a shipped row are downloaded from their source."""
        track = self._home.tracks[entry.benchmark]
        if not entry.shipped:
            return track.files.unpack(self.packed_scores(entry))[0]
        judges = track.measurer.baselines() if entry.origin == "baseline" else _released_judges(track)
        return next(scores for scores in judges if scores.judge.label == entry.judge.label)

    def _check_golds(self) -> None:
        """A forgotten flag must not put a built-in gold back, and rewrite every result."""
        for name, track in self._home.tracks.items():
            leaderboard = self.snapshot.leaderboards.get(name)
            published_from_folder = leaderboard is not None and not leaderboard.builtin
            builtin_by_default = track.benchmark.builtin and name not in self._home.settings.benchmarks
            if published_from_folder and builtin_by_default:
                raise InputError(
                    f"This board's {name} comes from a benchmark folder. Give that folder with --benchmark DIR, "
                    f"or go back to the built-in one with --benchmark {name}."
                )

    def _update_cache(self, files: Mapping[str, bytes]) -> None:
        if self._cache and files:
            with suppress(UnavailableError):
                self._cache.commit(files, self._cache.head(), "")


def _score_paths(leaderboards: Mapping[str, Leaderboard]) -> set[str]:
    entries = [entry for leaderboard in leaderboards.values() for entry in leaderboard.entries]
    return {entry.scores_path for entry in entries if entry.scores_path}


@lru_cache(maxsize=8)
def _released_judges(track: Track) -> list[Scores]:
    releases = public_benchmarks()[track.name].releases(track.settings)
    return [scores for release in releases for scores in release.judges(track)]
