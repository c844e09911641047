"""Reads users' score files against a benchmark of either track."""

import dataclasses
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from pathlib import Path

from evaluator.benchmarks.track import Track
from evaluator.core.errors import InputError
from evaluator.core.scores import Scores
from evaluator.reading.columns import Fields
from evaluator.reading.files import TableSource, read_table
from evaluator.reading.judges import ReadOptions
from evaluator.reading.table import Table

SUFFIXES = re.compile(r"(\.(csv|tsv|txt|jsonl?|ndjson|parquet|xlsx|gz|zip))+$", re.IGNORECASE)


def read_scores(
    track: Track, sources: Sequence[TableSource], options: ReadOptions, others: Callable[[], Iterable[Track]] = tuple
) -> list[Scores]:
    """The judges of some files. Files that name their judges are read as one table, since a judge may span them.

    A file that does not fit is told which of the `others` it does fit.
    """
    track.benchmark.download()
    problems: list[str] = []
    judges: list[Scores] = []
    joined: dict[tuple[str, ...], tuple[Table, str]] = {}

    def report(error: InputError, name: str) -> None:
        problems.extend(f"{name}: {problem}" if len(sources) > 1 else problem for problem in error.problems)

    for number, source in enumerate(sources):
        name = source.name if isinstance(source, Path) else options.fallback_name
        try:
            table = read_table(source, track.settings, options.vocabulary, options.encoding)
            key = tuple(table.headers) if Fields(table, options.vocabulary).has("judge") else (str(number),)
            if key in joined:
                earlier, name = joined[key]
                table = earlier + table
            joined[key] = (table, name)
        except InputError as error:
            report(error, name)
    stems = [SUFFIXES.sub("", name) for _, name in joined.values()]
    for number, ((table, name), stem) in enumerate(zip(joined.values(), stems, strict=True), 1):
        fallback = stem or options.fallback_name
        if stems.count(stem) > 1:
            fallback += f" ({number})"
        fields = Fields(table, options.vocabulary)
        try:
            fields.check_choices()
            judges += track.files.read(fields, dataclasses.replace(options, fallback_name=fallback))
        except InputError as error:
            report(InputError(*_other_benchmark(track, fields, others), *error.problems), name)
    if problems:
        raise InputError(*problems)
    return judges


def _other_benchmark(track: Track, fields: Fields, others: Callable[[], Iterable[Track]]) -> list[str]:
    with suppress(InputError):  # its columns are at fault, and the reader has said so
        if not track.files.recognises(fields):
            fitting = [other.name for other in others() if other.files.recognises(fields)]
            if fitting:
                return [f"This file fits {' or '.join(fitting)}, not {track.name}. Choose that with --benchmark."]
    return []
