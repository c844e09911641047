"""The dataset in memory: an immutable snapshot, which `reading` makes from the files and `writing` turns into them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.comparisons import Comparisons
from evaluator.core.results import with_standings
from evaluator.rows import Context, Target, to_frame
from submissions.dataset.entries import Entry
from submissions.dataset.manifest import Listing, Summary
from submissions.dataset.packs import Pack
from submissions.dataset.repo import Head


@dataclass(frozen=True, eq=False)
class Leaderboard:
    """One benchmark's part of the dataset, best judge first."""

    benchmark: str
    signature: str
    metrics: tuple[str, ...]
    entries: tuple[Entry, ...]
    comparisons: Comparisons
    checksum: str = ""
    builtin: bool = True

    def frame(self, responses: int | None = None) -> pd.DataFrame:
        """The dataset's table. Costs need `responses`, the number that a full run judges."""
        return to_frame(self.entries, Context(self.metrics[0], responses), Target.DATASET)


@dataclass(frozen=True, eq=False)
class Stored:
    """A leaderboard, and the dataset files that hold it."""

    leaderboard: Leaderboard
    listing: Listing
    summary: Summary | None = None
    packs: tuple[Pack, ...] = ()
    damaged: frozenset[str] = frozenset()  # the files that it should have been read from, and could not be
    # The rows that those files held, by id, each with what the index says of where it came from.
    unread: Mapping[str, dict[str, Any] | None] = field(default_factory=dict)
    needs_rewrite: bool = False  # its files hold something private or an earlier label, which reading has corrected


@dataclass(frozen=True, eq=False)
class Snapshot:
    """`loaded` is false until the dataset has been read, or found to be empty."""

    head: Head = field(default_factory=lambda: Head(None))
    stored: Mapping[str, Stored] = field(default_factory=dict)
    loaded: bool = False
    manifest_lost: bool = False  # so `stored` is a guess from the files

    @cached_property
    def leaderboards(self) -> dict[str, Leaderboard]:
        return {name: each.leaderboard for name, each in self.stored.items()}

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return {entry.id: entry for each in self.leaderboards.values() for entry in each.entries}

    @cached_property
    def renamed(self) -> dict[str, Entry]:
        """Rows by their former ids."""
        return {former_id: entry for entry in self.entries.values() for former_id in entry.former_ids}

    @cached_property
    def score_paths(self) -> frozenset[str]:
        return frozenset(entry.scores_path for entry in self.entries.values() if entry.scores_path)

    def rows_of(self, submission_id: str) -> tuple[Entry, ...]:
        return tuple(entry for entry in self.entries.values() if entry.submission == submission_id)


def rank(benchmark: Benchmark, entries: Sequence[Entry], checksum: str = "") -> Leaderboard:
    ranked = with_standings(entries, benchmark.metrics)
    return Leaderboard(
        benchmark.name,
        benchmark.signature(),
        benchmark.metrics,
        tuple(ranked),
        benchmark.compare(ranked),
        checksum,
        benchmark.builtin,
    )
