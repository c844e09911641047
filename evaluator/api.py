"""Files or DataFrames in, a report out."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from evaluator.benchmarks.folder import About
from evaluator.benchmarks.score_files import read_scores
from evaluator.benchmarks.track import Track
from evaluator.core.errors import validated
from evaluator.core.results import Report, Result, with_standings
from evaluator.core.scores import Scores
from evaluator.core.settings import EvaluatorSettings
from evaluator.ranking.create import create
from evaluator.reading.columns import Vocabulary
from evaluator.reading.files import TableSource
from evaluator.reading.judges import ReadOptions
from evaluator.sources.catalog import DEFAULT_BENCHMARK, open_public_tracks, open_track

Data = pd.DataFrame | str | os.PathLike[str]


def evaluate(
    scores: Data,
    benchmark: str | Path = DEFAULT_BENCHMARK,
    *,
    name: str | None = None,
    realization: str | None = None,
    lower_is_better: bool = False,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    system: str | None = None,
) -> Report:
    """Measures every judge in a DataFrame or score file. Raises InputError with every problem that it has."""
    track = open_track(benchmark, EvaluatorSettings.load())
    options = ReadOptions(
        name=name,
        realization=realization,
        lower_is_better=lower_is_better,
        encoding=encoding,
        vocabulary=Vocabulary(columns),
        system=system,
    )
    judges = read_scores(track, [_source(scores)], options, lambda: open_public_tracks(track.settings))
    return report_of(track, measure_all(track, judges, diagnose=False))


def create_benchmark(
    folder: str | Path,
    gold: Data,
    *,
    scores: Data | None = None,
    responses: Data | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    criterion: str | None = None,
) -> list[str]:
    """Writes a benchmark folder for `evaluate`, and returns notes on what was read and left out.

    `criterion` is what people rated, and what an endpoint's prompt will ask for.
    """
    return create(
        Path(folder),
        _source(gold),
        EvaluatorSettings.load(),
        Vocabulary(columns),
        scores=None if scores is None else _source(scores),
        responses=None if responses is None else _source(responses),
        encoding=encoding,
        about=validated(About, {"criterion": criterion}),
    )


def measure_all(track: Track, judges: Sequence[Scores], *, diagnose: bool) -> list[Result]:
    results = [
        track.measurer.measure(scores, diagnose=diagnose).model_copy(update={"id": f"judge-{number}"})
        for number, scores in enumerate(judges, 1)
    ]
    return with_standings(results, track.metrics)


def report_of(track: Track, results: Sequence[Result]) -> Report:
    return Report(track.name, track.signature(), track.metrics[0], tuple(results))


def _source(data: Data) -> TableSource:
    return data if isinstance(data, pd.DataFrame) else Path(data)
