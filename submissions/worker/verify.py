"""Recomputes every published result from the published scores."""

import math
import tempfile
from collections.abc import Iterator
from typing import Protocol

import numpy as np

from evaluator.benchmarks.track import Track
from evaluator.core.errors import InputError
from evaluator.core.results import with_standings
from submissions.dataset.entries import Entry
from submissions.dataset.layout import Leaderboard
from submissions.dataset.store import Dataset
from submissions.state.errors import UnavailableError
from submissions.state.home import Home
from submissions.worker.measuring import measure_again

TOLERANCE = 1e-6


class Verifiable(Protocol):
    """The parts of a board that `verify` reads."""

    home: Home
    dataset: Dataset


def verify(board: Verifiable) -> Iterator[tuple[str, list[str]]]:
    """Each thing checked, with its differences."""
    for name, leaderboard in board.dataset.refresh().leaderboards.items():
        measured = [entry for entry in leaderboard.entries if entry.scores_path]
        track = board.home.tracks.get(name)
        problem = _why_unusable(track) if measured else None
        if problem:
            yield name, [problem]
            continue
        for entry in measured:
            assert track is not None
            try:
                differences = _differences(entry, measure_again(track, entry, board.dataset.scores))
            except (UnavailableError, OSError, ValueError, KeyError, TypeError) as error:
                differences = [f"its scores cannot be read ({error})"]
            yield f"{name}: {entry.judge.label}", differences
        if leaderboard.entries:
            yield f"{name}: ranks and table", _table_differences(board.home, leaderboard)


def _why_unusable(track: Track | None) -> str | None:
    if track is None:
        return "It is not served here. Name its folder with --benchmark."
    try:
        track.benchmark.download()
    except InputError as error:
        return str(error)
    return None


def _differences(published: Entry, again: Entry) -> list[str]:
    if published.signature != again.signature:
        return [f"its signature is {published.signature}, but the benchmark or method here gives {again.signature}"]
    metric = next(iter(again.figures))
    was, now = (entry.model_copy(update={"standings": {}}).to_row(metric) for entry in (published, again))
    found = [
        f"{name} is published as {was.get(name)}, and recomputes to {value}"
        for name, value in now.items()
        if not _same(was.get(name), value)
    ]
    for name, values in again.resamples.items():
        if not np.allclose(published.resamples.get(name, np.inf), values, atol=TOLERANCE, equal_nan=True):
            found.append(f"the resamples of {name} differ")
    return found


def _same(first: object, second: object) -> bool:
    if isinstance(first, float) and isinstance(second, float):
        return math.isclose(first, second, rel_tol=100 * TOLERANCE, abs_tol=TOLERANCE)
    return first == second


def _table_differences(home: Home, leaderboard: Leaderboard) -> list[str]:
    """Loads the table as a user of the dataset would."""
    import datasets

    datasets.disable_progress_bars()
    expected = leaderboard.frame(with_standings(leaderboard.entries, leaderboard.metrics))
    source = home.settings.dataset or str(home.path / "dataset")
    with tempfile.TemporaryDirectory(prefix="judgeboard-") as cache:
        try:
            table = datasets.load_dataset(source, leaderboard.benchmark, split="train", cache_dir=cache).to_pandas()
            same = table.astype(expected.dtypes.to_dict()).equals(expected)
        except Exception as error:
            return [f"load_dataset cannot read the table ({type(error).__name__})"]
    return [] if same else ["the leaderboard table differs from the results"]
