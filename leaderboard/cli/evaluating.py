"""`evaluate`: measuring on one's own machine, storing nothing."""

import dataclasses
from pathlib import Path
from typing import Annotated

from typer import Option

from evaluator.analysis.changes import changes
from evaluator.analysis.cross_track import read_model_scores
from evaluator.benchmarks.score_files import read_scores
from evaluator.benchmarks.track import Track
from evaluator.core.errors import InputError
from evaluator.core.files import write_durably
from evaluator.core.results import Result
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.columns import Vocabulary
from evaluator.reading.judges import ReadOptions
from evaluator.report import measure_all
from evaluator.sources.catalog import DEFAULT_BENCHMARK, open_public_tracks, open_track
from leaderboard.cli import options
from leaderboard.cli.terminal import check_output, print_results, warn


def evaluate(
    files: options.ScoreFiles,
    benchmark: options.Benchmark = DEFAULT_BENCHMARK,
    as_json: options.AsJson = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also writes every page as one offline file.")
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="FILE", help="An earlier version's scores, read alike, to compare with.")
    ] = None,
    name: Annotated[str | None, Option(help="The name of a file's only judge. Default: the file's.")] = None,
    realization: options.Declared = None,
    lower_is_better: options.LowerIsBetter = False,
    column: options.Columns = None,
    system: options.System = None,
    encoding: options.Encoding = None,
    instance_scores: Annotated[
        Path | None, Option(help="Models and their scores on another benchmark, to plot in the report.")
    ] = None,
) -> None:
    """Check and score files on this machine."""
    settings = EvaluatorSettings.load()
    track = open_track(benchmark, settings)
    if report:
        check_output(report, (".html",))
    elif instance_scores:
        raise InputError("--instance-scores is plotted in the report. Add --report out.html.")
    notes: list[str] = []
    instance = read_model_scores(instance_scores, settings, notes, encoding) if instance_scores else None
    for note in notes:
        warn(f"{instance_scores}: {note}")
    reading = ReadOptions(
        name=name,
        realization=realization,
        lower_is_better=lower_is_better,
        encoding=encoding,
        vocabulary=Vocabulary.parse(column or []),
        system=system,
    )
    judges = read_scores(track, files, reading, lambda: open_public_tracks(track.settings))
    results = measure_all(track, judges, diagnose=report is not None)
    found = changes(results, _earlier(track, against, reading), track.metrics) if against else []
    print_results(track, results, as_json=as_json, changes=found)
    if report:
        from leaderboard.views.report import html_report

        write_durably(report, html_report(track, results, instance).encode())
        warn(f"Wrote {report}")


def _earlier(track: Track, file: Path, reading: ReadOptions) -> list[Result]:
    try:
        judges = read_scores(track, [file], dataclasses.replace(reading, name=None, system=None))
    except InputError as error:
        raise InputError(*(f"--against {file.name}: {problem}" for problem in error.problems)) from None
    return measure_all(track, judges, diagnose=False)
