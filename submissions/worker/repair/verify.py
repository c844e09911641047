"""Recomputes every published result from its scores, and finds missing or damaged files."""

import math
import re
import tempfile
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd

from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.errors import InputError
from evaluator.core.names import counted
from evaluator.core.results import ERROR_RATES, METHOD_VERSION, with_standings
from evaluator.core.scores import Scores
from evaluator.rows import Context, Target, fields_of, flat_figures
from evaluator.stats.agreement import sketch
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Leaderboard, Snapshot, Stored
from submissions.dataset.manifest import CARD
from submissions.state.errors import DamagedError, UnavailableError
from submissions.state.home import Home
from submissions.worker.measuring import measure_again
from submissions.worker.repair import damage
from submissions.worker.repair.damage import BoardParts

TOLERANCE = 1e-6

Checks = Iterator[tuple[str, list[str]]]


def verify(board: BoardParts) -> Checks:
    """Each thing checked, with its differences. It changes nothing."""
    in_backup, in_manifest = list(damage.in_backup(board)), list(damage.in_manifest(board))
    found = in_backup + in_manifest
    if not in_manifest:
        found += damage.lost_rows(board)
        if not in_backup:  # or the queue may be incomplete
            found += [*damage.unknown_submissions(board), *damage.in_home_folder(board)]
    snapshot = board.dataset.snapshot
    for each in found:
        yield each.subject, [each.problem]
    if in_manifest:
        return
    board.dataset.check_tables()
    for name in snapshot.stored:
        yield from _benchmark(board, snapshot, name)


def pending_upgrade(snapshot: Snapshot) -> str | None:
    """What to tell the operator of results that an earlier method gave. They are not damage."""
    earlier = [name for name, each in snapshot.leaderboards.items() if _is_of_earlier_method(each.signature)]
    if not earlier:
        return None
    return (
        f"An upgrade is pending: an earlier release measured {counted(len(earlier), 'benchmark')}, so their files were "
        "checked, but their figures were not recomputed. `judgeboard tick` or `judgeboard serve` measures them again."
    )


def _is_of_earlier_method(signature: str | None) -> bool:
    method = re.search(r"\|method:(\d+)", signature or "")
    return method is not None and int(method[1]) < METHOD_VERSION


def _benchmark(board: BoardParts, snapshot: Snapshot, name: str) -> Checks:
    stored, benchmark = snapshot.stored[name], board.home.benchmarks.get(name)
    damaged = board.dataset.integrity.damaged_results(snapshot, name)
    if damaged:
        unread = [f"{counted(len(stored.unread), 'row')} cannot be shown."] if stored.unread else []
        yield f"{name}: files", [*(f"{path} is missing or damaged." for path in damaged), *unread]
    measured = [entry for entry in stored.leaderboard.entries if entry.scores_path]
    if (measured or damaged) and (problem := _why_unusable(benchmark)):
        yield name, [problem]
        return
    for entry in measured:
        assert benchmark is not None
        yield f"{name}: {entry.judge.label}", _row_differences(board, benchmark, entry)
    if stored.leaderboard.entries and not stored.unread and CARD not in damaged:
        yield f"{name}: ranks and table", _table_differences(board.home, stored)


def _row_differences(board: BoardParts, benchmark: Benchmark, entry: Entry) -> list[str]:
    try:
        if _is_of_earlier_method(entry.signature):
            return _changed_scores(benchmark, entry, board.dataset.scores(entry))
        return _differences(entry, measure_again(benchmark, entry, board.dataset.scores))
    except DamagedError:
        again = "sync after a repair" if entry.origin == "imported" else "have its owner replace it"
        cure = f"Restore the file, or {again}, or run `judgeboard moderate remove {entry.id}`."
        return [f"its scores, {entry.scores_path}, are missing or damaged. {cure}"]
    except (UnavailableError, InputError) as error:
        return [f"its scores cannot be read ({error})"]


def _changed_scores(benchmark: Benchmark, entry: Entry, scores: Scores) -> list[str]:
    """A row's sketch is a sample of its scores that no method changes, though another benchmark would."""
    if entry.sketch is None or not (entry.signature or "").startswith(f"{benchmark.name}@{benchmark.digest}|"):
        return []
    if np.array_equal(entry.sketch, sketch(scores.values), equal_nan=True):
        return []
    return [f"its scores, {entry.scores_path}, are not those that it was measured from. Restore the file."]


def _why_unusable(benchmark: Benchmark | None) -> str | None:
    if benchmark is None:
        return "It is not served here. Name its folder with --benchmark."
    try:
        benchmark.download()
    except InputError as error:
        return str(error)
    return None


def _differences(published: Entry, again: Entry) -> list[str]:
    if published.signature != again.signature:
        return [f"its signature is {published.signature}, but the benchmark or method here gives {again.signature}"]
    was, now = _row(published), _row(again)
    found = [
        f"{name} is published as {was.get(name)}, and recomputes to {value}"
        for name, value in now.items()
        if not _same(was.get(name), value)
    ]
    for name in sorted(again.resamples.keys() - set(ERROR_RATES)):  # those rank nothing, so they are not stored
        if not np.allclose(
            published.resamples.get(name, np.inf), again.resamples[name], atol=TOLERANCE, equal_nan=True
        ):
            found.append(f"the resamples of {name} differ")
    return found


def _row(entry: Entry) -> dict[str, object]:
    """Its fields and figures, but no rank, which depends on the other rows."""
    fields = [field for field in fields_of(Target.DATASET) if field.recomputed and field.name != "caveats"]
    return {field.name: field.value(entry, Context(metric="")) for field in fields} | flat_figures(entry)


def _same(first: object, second: object) -> bool:
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=100 * TOLERANCE, abs_tol=TOLERANCE)
    return first == second


def _table_differences(home: Home, stored: Stored) -> list[str]:
    """Loads the table as a user of the dataset would."""
    import datasets

    datasets.disable_progress_bars()
    leaderboard = stored.leaderboard
    source = home.settings.dataset or str(home.path / "dataset")
    with tempfile.TemporaryDirectory(prefix="judgeboard-") as cache:
        try:
            table = datasets.load_dataset(source, leaderboard.benchmark, split="train", cache_dir=cache).to_pandas()
            expected = _expected_table(leaderboard, table.columns)
            if stored.needs_rewrite:  # the next publication brings the table's labels up to date
                expected = expected.drop(columns="realization", errors="ignore")
            same = table[expected.columns].astype(expected.dtypes.to_dict()).equals(expected)
        except Exception as error:
            return [f"load_dataset cannot read the table ({type(error).__name__})"]
    return [] if same else ["the leaderboard table differs from the results"]


def _expected_table(leaderboard: Leaderboard, published_columns: pd.Index) -> pd.DataFrame:
    others = [field.name for field in fields_of(Target.DATASET) if not field.recomputed]
    if not _is_of_earlier_method(leaderboard.signature):
        ranked = tuple(with_standings(leaderboard.entries, leaderboard.metrics))
        return replace(leaderboard, entries=ranked).frame().drop(columns=others)
    # An earlier release had fewer columns and its own rule for ranks, so only its stored figures can be compared.
    stored = leaderboard.frame().drop(columns=others)
    figures = stored.select_dtypes("number").columns.intersection(published_columns)
    return stored[["id", "name", *figures]]
