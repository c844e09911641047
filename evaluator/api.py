"""Files or DataFrames in, a report out."""

import dataclasses
import os
import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import pandas as pd

from evaluator.benchmarks.create import create
from evaluator.catalog import DEFAULT_BENCHMARK, open_track
from evaluator.errors import InputError
from evaluator.reading.columns import Fields, Vocabulary
from evaluator.reading.files import Source, read_table
from evaluator.reading.judges import ReadOptions
from evaluator.reading.table import Table
from evaluator.results import Report, Result, with_standings
from evaluator.scores import Scores
from evaluator.settings import EvaluatorSettings
from evaluator.track import Track

Data = pd.DataFrame | str | os.PathLike[str]


def evaluate(
    scores: Data,
    benchmark: str | Path = DEFAULT_BENCHMARK,
    *,
    name: str | None = None,
    realization: str | None = None,
    lower_is_better: bool = False,
    columns: Mapping[str, str] | None = None,
) -> Report:
    """Measures every judge in a DataFrame or score file. Raises InputError with every problem that it has."""
    track = open_track(benchmark, EvaluatorSettings.load())
    options = ReadOptions(
        name=name, realization=realization, lower_is_better=lower_is_better, vocabulary=Vocabulary(columns)
    )
    return report_of(track, measure_all(track, read_scores(track, [_source(scores)], options), diagnose=False))


def create_benchmark(
    folder: str | Path,
    gold: Data,
    *,
    scores: Data | None = None,
    responses: Data | None = None,
    columns: Mapping[str, str] | None = None,
) -> list[str]:
    """Writes a benchmark folder for `evaluate`, and returns notes on what was read and left out."""
    return create(
        Path(folder),
        _source(gold),
        EvaluatorSettings.load(),
        Vocabulary(columns),
        scores=None if scores is None else _source(scores),
        responses=None if responses is None else _source(responses),
    )


def read_scores(track: Track, sources: Sequence[Source], options: ReadOptions) -> list[Scores]:
    """The judges of some files. Files that name their judges are read as one table, since a judge may span them."""
    if track.missing:
        raise InputError(track.missing)
    problems: list[str] = []
    judges: list[Scores] = []
    joined: dict[tuple[str, ...], tuple[Table, str]] = {}

    def report(error: InputError, name: str) -> None:
        problems.extend(f"{name}: {problem}" if len(sources) > 1 else problem for problem in error.problems)

    for number, source in enumerate(sources):
        name = source.name if isinstance(source, Path) else options.fallback_name
        try:
            table = read_table(source, track.settings, options.vocabulary)
            key = tuple(table.headers) if Fields(table, options.vocabulary).has("judge") else (str(number),)
            joined[key] = (joined[key][0] + table, joined[key][1]) if key in joined else (table, name)
        except InputError as error:
            report(error, name)
    stems = [
        re.sub(r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx|gz|zip))+$", "", name, flags=re.I)
        for _, name in joined.values()
    ]
    for number, ((table, name), stem) in enumerate(zip(joined.values(), stems, strict=True), 1):
        fallback = (stem or options.fallback_name) + (f" ({number})" if stems.count(stem) > 1 else "")
        try:
            (fields := Fields(table, options.vocabulary)).check_choices()
            judges += track.read(fields, dataclasses.replace(options, fallback_name=fallback))
        except InputError as error:
            report(error, name)
    if problems:
        raise InputError(*problems)
    return judges


def measure_all(track: Track, judges: Sequence[Scores], *, diagnose: bool) -> list[Result]:
    results = [
        track.measure(scores, diagnose=diagnose).model_copy(update={"id": f"judge-{number}"})
        for number, scores in enumerate(judges, 1)
    ]
    return with_standings(results, track.metrics)


def report_of(track: Track, results: Sequence[Result]) -> Report:
    return Report(track.name, track.signature(), track.metrics[0], tuple(results))


def _source(data: Data) -> Source:
    return data if isinstance(data, pd.DataFrame) else Path(data)
