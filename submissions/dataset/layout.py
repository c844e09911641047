"""The dataset's files, to and from an immutable snapshot."""

import hashlib
import io
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from evaluator.benchmarks.track import Systems, Track
from evaluator.core.comparisons import (
    Comparisons,
)
from evaluator.core.errors import check_format
from evaluator.core.result_tables import VECTORS, result_columns, results_from, vectors
from evaluator.core.results import results_frame, with_standings
from submissions.dataset.entries import Entry
from submissions.dataset.repo import MANIFEST, Head
from submissions.state.errors import ConflictError, UnavailableError

FORMAT = 2
FOLDERS = ("leaderboard", "results", "comparisons", "scores", "gold", "systems")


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

    def frame(self, entries: Sequence[Entry] | None = None, metric: str | None = None) -> pd.DataFrame:
        shown = self.entries if entries is None else entries
        # With no row to show, any entry still gives the columns.
        rows = [entry.to_shown_row(metric or self.metrics[0]) for entry in shown or self.entries[:1]]
        return results_frame(rows).head(len(shown))


@dataclass(frozen=True, eq=False)
class Snapshot:
    """`loaded` is false until the dataset has been read, or found to be empty."""

    head: Head = field(default_factory=lambda: Head(None))
    leaderboards: Mapping[str, Leaderboard] = field(default_factory=dict)
    loaded: bool = False

    @cached_property
    def entries(self) -> dict[str, Entry]:
        return {entry.id: entry for each in self.leaderboards.values() for entry in each.entries}


def rank(track: Track, entries: Sequence[Entry], checksum: str = "") -> Leaderboard:
    ranked = with_standings(entries, track.metrics)
    return Leaderboard(
        track.name,
        track.signature(),
        track.metrics,
        tuple(ranked),
        track.analyst.compare(ranked),
        checksum,
        track.benchmark.builtin,
    )


def write_leaderboard(track: Track, entries: Sequence[Entry]) -> tuple[Leaderboard, dict[str, bytes]]:
    leaderboard, name = rank(track, entries), track.name
    columns = result_columns(leaderboard.entries, track.metrics)
    columns["sketch"] = pa.array([entry.sketch for entry in leaderboard.entries], VECTORS)
    results = io.BytesIO()
    pq.write_table(pa.table(columns), results, compression="zstd", use_dictionary=False, row_group_size=200)
    files = {
        f"results/{name}.parquet": results.getvalue(),
        f"comparisons/{name}.json": leaderboard.comparisons.model_dump_json().encode(),
    }
    leaderboard = replace(leaderboard, checksum=_checksum(*files.values()))
    tables: dict[str, pd.DataFrame | None] = {"leaderboard": leaderboard.frame()}
    if track.systems:
        tables |= {"gold": track.systems.gold_table(), "systems": _system_scores(track.systems, leaderboard)}
    for folder, table in tables.items():
        if table is not None:
            files[f"{folder}/{name}.parquet"] = table.to_parquet(index=False, compression="zstd")
    return leaderboard, files


def _system_scores(systems: Systems, leaderboard: Leaderboard) -> pd.DataFrame | None:
    """Every judge's system scores, in one table."""
    tables = {entry.id: table for entry in leaderboard.entries if (table := systems.system_table(entry)) is not None}
    if not tables:
        return None
    return pd.concat(tables, names=["judge_id"]).reset_index(level="judge_id")


def write_manifest(leaderboards: Mapping[str, Leaderboard]) -> bytes:
    benchmarks = {
        name: {
            "signature": each.signature,
            "metrics": each.metrics,
            "judges": len(each.entries),
            "checksum": each.checksum,
            "builtin": each.builtin,
        }
        for name, each in leaderboards.items()
    }
    return json.dumps({"format": FORMAT, "benchmarks": benchmarks}, indent=2).encode()


def read_snapshot(head: Head, read: Callable[[str], bytes], known: Snapshot) -> Snapshot:
    """Reads only the benchmarks that differ from `known`."""
    if MANIFEST not in head.files:
        if any(path.startswith(FOLDERS) for path in head.files):
            raise UnavailableError(f"The dataset holds results but no {MANIFEST}. Restore that file from its history.")
        return Snapshot(head, {}, loaded=True)
    try:
        manifest = json.loads(read(MANIFEST))
        check_format(manifest.get("format"), FORMAT, "The dataset")
        leaderboards = {}
        for name, listed in manifest["benchmarks"].items():
            same = name in known.leaderboards and known.leaderboards[name].checksum == listed["checksum"]
            leaderboards[name] = known.leaderboards[name] if same else _read_leaderboard(name, listed, read)
    except (json.JSONDecodeError, UnicodeError, AttributeError, KeyError, TypeError) as error:
        raise UnavailableError(
            f"The dataset's {MANIFEST} is damaged. Restore it from a backup or its history."
        ) from error
    return Snapshot(head, leaderboards, loaded=True)


def _read_leaderboard(name: str, listed: dict[str, Any], read: Callable[[str], bytes]) -> Leaderboard:
    results, comparisons = read(f"results/{name}.parquet"), read(f"comparisons/{name}.json")
    if _checksum(results, comparisons) != listed["checksum"]:
        raise ConflictError(f"The results of {name} do not match the dataset's manifest. Restore them if this lasts.")
    table = pq.read_table(io.BytesIO(results))

    entries = tuple(
        entry.model_copy(update={"sketch": sketch}).with_known_facts()
        for entry, sketch in zip(results_from(table, Entry), vectors(table["sketch"]), strict=True)
    )
    return Leaderboard(
        name,
        listed["signature"],
        tuple(listed["metrics"]),
        entries,
        Comparisons.model_validate_json(comparisons),
        listed["checksum"],
        listed["builtin"],
    )


def _checksum(results: bytes, comparisons: bytes) -> str:
    digest = hashlib.sha256(results)
    digest.update(comparisons)
    return digest.hexdigest()
