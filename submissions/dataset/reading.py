"""Reads the dataset's files into a snapshot. A missing or damaged file costs only the rows that it held."""

import hashlib
import io
import operator
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import PurePosixPath
from typing import Any

import pyarrow.parquet as pq

from evaluator.analysis.comparisons import across_models
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.groups import SUITE
from evaluator.core.comparisons import Comparisons
from evaluator.core.results import with_standings
from evaluator.reading.formats.unpacking import is_damage
from submissions.dataset.entries import Entry, scores_path
from submissions.dataset.layout import Leaderboard, Snapshot, Stored
from submissions.dataset.manifest import CARD, INDEX, OVERALL, Listing, Summary, checksum_of, read_index, read_manifest
from submissions.dataset.packs import Pack, read_pack
from submissions.dataset.privacy import public_entry
from submissions.dataset.repo import MANIFEST, Head, Repo
from submissions.state.errors import DamagedError

FOLDERS = ("leaderboard/", "results/", "comparisons/", "scores/", "gold/", "systems/")


def benchmarks_in(head: Head) -> set[str]:
    """The benchmarks that have results or scores there."""
    paths = [path.split("/") for path in head.files if path.startswith(("results/", "scores/"))]
    return {parts[1].removesuffix(".parquet") for parts in paths}


class Reader:
    """Reads one revision, and reuses from `known` the files that have not changed."""

    def __init__(self, repo: Repo, head: Head, known: Snapshot, benchmarks: Mapping[str, Benchmark]) -> None:
        self._repo = repo
        self._head = head
        self._known = known
        self._benchmarks = benchmarks
        self._trusts_known = True
        self.fetched: dict[str, bytes] = {}

    def snapshot(self) -> Snapshot:
        if MANIFEST not in self._head.files and not any(path.startswith(FOLDERS) for path in self._head.files):
            return Snapshot(self._head, loaded=True)
        listings = read_manifest(self._read(MANIFEST))
        manifest_lost = listings is None
        if listings is None:
            found = benchmarks_in(self._head)
            listings = {
                name: self._guess_listing(benchmark) for name, benchmark in self._benchmarks.items() if name in found
            }
        same_manifest = listings == {name: each.listing for name, each in self._known.stored.items()}
        # A publication changes the manifest. Whatever changed the files without doing so may have damaged any of them.
        self._trusts_known = not same_manifest or self._head.revision == self._known.head.revision
        stored = {name: self._benchmark(name, listing) for name, listing in listings.items()}
        return Snapshot(self._head, stored, loaded=True, manifest_lost=manifest_lost)

    def _benchmark(self, name: str, listing: Listing) -> Stored:
        known = self._known.stored.get(name)
        if known and self._trusts_known and known.listing == listing and not known.damaged:
            return known
        stored = self._format_1(name, listing) if listing.is_format_1 else self._packed(name, listing, known)
        if name not in self._benchmarks:
            return stored
        read = stored.leaderboard.entries
        public = tuple(public_entry(self._benchmarks[name], entry.with_authors_label()) for entry in read)
        # Packs that are still in memory were not read again.
        kept_stale = known is not None and known.needs_rewrite and not set(known.packs).isdisjoint(stored.packs)
        if kept_stale or any(map(operator.is_not, read, public)):
            return replace(stored, leaderboard=replace(stored.leaderboard, entries=public), needs_rewrite=True)
        return stored

    def _packed(self, name: str, listing: Listing, known: Stored | None) -> Stored:
        in_memory = {pack.path: pack for pack in known.packs} if known else {}
        packs, damaged = [], set()
        entries: dict[str, Entry] = {}
        for path in filter(lambda path: path.startswith("results/"), listing.files):
            pack = in_memory.get(path)
            trusted = pack and known and self._trusts_known and path not in known.damaged
            if not trusted and checksum_of(self._read(path)) != listing.files[path]:
                damaged.add(path)
            if pack:
                entries |= {entry_id: self._known.entries[entry_id] for entry_id in pack.ids}
                packs.append(pack)
            elif path not in damaged:
                rows = {entry.id: entry for entry in read_pack(self._read(path))}
                entries |= rows
                packs.append(Pack(path, len(self._read(path)), frozenset(rows)))
        summary = self._index.get(name)
        if summary is None or summary.checksum != listing.checksum:
            summary = None
            damaged.add(INDEX)
        if summary and summary.rows.keys() == entries.keys():
            placed = [entries[key].model_copy(update={"standings": row.standings}) for key, row in summary.rows.items()]
            leaderboard = _leaderboard(name, listing, placed, summary.comparisons, listing.checksum)
        else:
            leaderboard = _salvaged(name, listing, list(entries.values()))
        unread = self._unread(leaderboard, summary)
        return Stored(leaderboard, listing, summary, tuple(packs), frozenset(damaged), unread)

    def _format_1(self, name: str, listing: Listing) -> Stored:
        """One results file with the ranks in it, under one checksum with the comparisons."""
        paths = _format_1_paths(name)
        if self._format_1_checksum(name) == listing.checksum:
            entries = read_pack(self._read(paths[0]))
            comparisons = Comparisons.model_validate_json(self._read(paths[1]))
            return Stored(_leaderboard(name, listing, entries, comparisons, listing.checksum), listing)
        leaderboard = _salvaged(name, listing, [])
        return Stored(leaderboard, listing, damaged=frozenset(paths), unread=self._unread(leaderboard, None))

    def _format_1_checksum(self, name: str) -> str:
        return hashlib.sha256(b"".join(map(self._read, _format_1_paths(name)))).hexdigest()

    def _guess_listing(self, benchmark: Benchmark) -> Listing:
        """Rebuilds a lost listing from the packs' names. A format 1 results file has no checksum, so is damaged."""
        packs = sorted(path for path in self._head.files if path.startswith(f"results/{benchmark.name}/"))
        return Listing(
            signature=benchmark.signature(),
            metrics=benchmark.metrics,
            judges=0,
            checksum="",
            builtin=benchmark.builtin,
            files={path: PurePosixPath(path).stem for path in packs},
        )

    def _unread(self, leaderboard: Leaderboard, summary: Summary | None) -> dict[str, dict[str, Any] | None]:
        read = {entry.id for entry in leaderboard.entries}
        if summary:
            return {key: row.provenance for key, row in summary.rows.items() if row.provenance and key not in read}
        stems = {PurePosixPath(path).stem for path in self._head.files} - read
        return {stem: None for stem in sorted(stems) if scores_path(leaderboard.benchmark, stem) in self._head.files}

    @cached_property
    def _index(self) -> dict[str, Summary]:
        return read_index(self._read(INDEX))

    def _read(self, path: str) -> bytes:
        """A missing file reads as an empty one, which no check passes."""
        if path in self._head.files and path not in self.fetched:
            with suppress(DamagedError):
                self.fetched[path] = self._repo.read(path, self._head.revision)
        return self.fetched.get(path, b"")


def _format_1_paths(name: str) -> tuple[str, str]:
    return f"results/{name}.parquet", f"comparisons/{name}.json"


def _leaderboard(
    name: str, listing: Listing, entries: Sequence[Entry], comparisons: Comparisons, checksum: str
) -> Leaderboard:
    return Leaderboard(name, listing.signature, listing.metrics, tuple(entries), comparisons, checksum, listing.builtin)


def _salvaged(name: str, listing: Listing, entries: Sequence[Entry]) -> Leaderboard:
    """The rows that could be read, ranked among themselves, to show until the benchmark is written again."""
    ranked = with_standings(entries, listing.metrics)
    comparisons = Comparisons(models=across_models(ranked, listing.metrics))
    checksum = checksum_of(" ".join((listing.checksum, *(entry.id for entry in ranked))).encode())
    return _leaderboard(name, listing, ranked, comparisons, checksum)


def is_score_file(packed: bytes) -> bool:
    """Whether stored scores can still be decoded."""
    try:
        with pq.ParquetFile(io.BytesIO(packed), page_checksum_verification=True) as file:
            file.read()
            return b"judgeboard" in (file.schema_arrow.metadata or {})
    except Exception as error:
        if is_damage(error):
            return False
        raise


class Integrity:
    """Tracks missing and damaged files. An absence shows at once; damage, when the file is read."""

    def __init__(self, repo: Repo) -> None:
        self._repo = repo
        self._found: set[str] = set()  # the files that were read, and found damaged

    def read_scores(self, path: str, head: Head) -> bytes:
        cure = "The board's operator can restore it, or its owner can replace the submission."
        if head.files and path not in head.files:  # none are known until the repo has been reached
            raise DamagedError(f"The dataset's {path} is missing. {cure}")
        packed = self._repo.read(path, head.revision)
        if not is_score_file(packed):
            self._found.add(path)
            raise DamagedError(f"The dataset's {path} is damaged. {cure}")
        self._found.discard(path)
        return packed

    def damaged_scores(self, snapshot: Snapshot) -> frozenset[str]:
        return (snapshot.score_paths - snapshot.head.files) | snapshot.score_paths.intersection(self._found.copy())

    def damaged_results(self, snapshot: Snapshot, benchmark: str) -> list[str]:
        """A benchmark's other files. All of them can be made again from its scores."""
        stored = snapshot.stored.get(benchmark)
        if stored is None:
            return []
        needed = [CARD] if stored.listing.is_format_1 else [CARD, INDEX, *stored.listing.files]
        unusable = {path for path in needed if path in self._found or path not in snapshot.head.files}
        if benchmark == SUITE[0] and OVERALL in self._found:  # writing any benchmark again mends it
            unusable.add(OVERALL)
        return sorted(stored.damaged | unusable)

    def damaged_files(self, snapshot: Snapshot, benchmarks: Iterable[str]) -> set[str]:
        results = {path for name in benchmarks for path in self.damaged_results(snapshot, name)}
        return results | self.damaged_scores(snapshot)

    def check(self, checksums: Mapping[str, str], head: Head) -> None:
        for path in head.files.intersection(checksums):
            if checksum_of(self._repo.read(path, head.revision)) != checksums[path]:
                self._found.add(path)

    def report(self, path: str) -> None:
        self._found.add(path)

    def check_again(self, snapshot: Snapshot) -> None:
        """After a change from outside, which may have restored a file."""
        found, self._found = self._found, set()
        for path in snapshot.score_paths & found:
            with suppress(DamagedError):
                self.read_scores(path, snapshot.head)

    def forget(self, rewritten: Iterable[str]) -> None:
        self._found.difference_update(rewritten)
