"""`evaluate` and `panel`: measuring judges locally, without storing anything."""

import json
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from evaluator.analysis.cross_track import read_model_scores
from evaluator.api import Benchmarks, check_by, read_judges
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.core.comparisons import (
    NoPanelSearch,
    Panel,
    PanelSearch,
)
from evaluator.core.errors import InputError
from evaluator.core.options import column_choices
from evaluator.core.outputs import ReportFile, check_path
from evaluator.core.results import format_estimate
from evaluator.core.scores import Scores, named_judge
from evaluator.core.settings import EvaluatorSettings
from evaluator.ranking.benchmark import for_panels
from evaluator.report import against_earlier, breakdowns_by, given_reasons, measure_all, pairs_to_quote
from leaderboard.cli import options
from leaderboard.cli.results import print_overall, print_results
from leaderboard.cli.terminal import print_table, warn

BENCHMARK_HELP = "A built-in benchmark, or a benchmark folder. Default: the one that the files fit."
VERDICTS = {"gain": "The panel does better.", "loss": "The panel does worse."}


def panel(
    files: options.ScoreFiles,
    benchmark: Annotated[str | None, Option(metavar="NAME|DIR", help=BENCHMARK_HELP)] = None,
    judge: Annotated[
        list[str] | None, Option(help="A member of your own panel. Give two to five, or none to search.")
    ] = None,
    as_json: options.AsJson = False,
    column: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Search for the best panel of up to five judges, or measure one of your own."""
    read = _read(files, benchmark, columns=column_choices(column), encoding=encoding)
    if len(read) > 1:
        raise InputError("A panel is for one benchmark, and these scores are for several. Give the files of one.")
    ((chosen, judges),) = read.items()
    systems = for_panels(chosen)
    found: Panel | PanelSearch | NoPanelSearch
    if judge:
        everyone = [scores.judge for scores in judges]
        found = systems.combine([judges[named_judge(everyone, name)] for name in dict.fromkeys(judge)])
    else:
        found = systems.best_panel(measure_all(chosen, judges, diagnose=False))
    if isinstance(found, NoPanelSearch):
        raise InputError(found.declined)
    if as_json:
        print(json.dumps(found.model_dump(), indent=2))
        return
    if isinstance(found, Panel):
        _print_panel(found)
    else:
        _print_search(found)
    print(VERDICTS.get(found.verdict, "No clear gain."))


def _print_panel(found: Panel) -> None:
    print_table(["Member", "Tau"], [(member.label, f"{member.tau:.3f}") for member in found.members])
    print(
        f"\nTogether: tau {format_estimate(found.tau)}. "
        f"Against {found.best_member}: {format_estimate(found.gain, '+.3f')}."
    )


def _print_search(found: PanelSearch) -> None:
    rows = [(member.label, f"{member.chosen:.0%} of splits") for member in found.members]
    print_table(["The panel chosen on all systems", "Chosen in"], rows)
    print(
        f"\nOn unseen systems, over {found.splits} splits: panel {found.panel_tau:.3f}, "
        f"best single judge {found.single_tau:.3f}."
    )
    print(f"Difference: {format_estimate(found.gain, '+.3f')}.")


def evaluate(
    files: Annotated[
        list[Path],
        Argument(help="Score files, or a folder or zip of them.", show_default=False),
    ],
    benchmark: Annotated[list[str] | None, Option(metavar="NAME|DIR", help=BENCHMARK_HELP)] = None,
    as_json: options.AsJson = False,
    report: Annotated[
        Path | None, Option(metavar="FILE.html", help="Also writes every page as one offline file.")
    ] = None,
    against: Annotated[
        Path | None, Option(metavar="FILE", help="An earlier version's scores, read alike, to compare with.")
    ] = None,
    by: options.By = None,
    name: Annotated[str | None, Option(help="The name of a file's only judge. Default: the file's.")] = None,
    model_id: Annotated[str | None, Option(help="The one model behind files that name it differently.")] = None,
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
    if report:
        check_path(report, (".html",))
        ReportFile(report).check()
    elif instance_scores:
        raise InputError("--instance-scores is plotted in the report. Add --report out.html.")
    notes: list[str] = []
    instance = read_model_scores(instance_scores, settings, notes, encoding) if instance_scores else None
    for note in notes:
        warn(f"{instance_scores}: {note}")
    alike: dict[str, Any] = {"realization": realization, "lower_is_better": lower_is_better, "encoding": encoding}
    alike["columns"] = column_choices(column)
    read = _read(files, benchmark, name=name, system=system, model_id=model_id, **alike)
    check_by(list(read), by)
    if len(read) > 1 and (report or against):
        raise InputError("--report and --against are for one benchmark, and these scores are for several. Give one's.")
    if len(read) > 1 or (len(files) == 1 and files[0].is_dir() and not (report or against or by)):
        print_overall(
            {each: measure_all(each, judges, diagnose=False) for each, judges in read.items()}, as_json=as_json
        )
        return
    ((chosen, judges),) = read.items()
    if instance and not chosen.ranks_systems:
        warn(f"--instance-scores is plotted against tau, which {chosen.title} does not have.")
    results = measure_all(chosen, judges, diagnose=report is not None)
    found = against_earlier(chosen, judges, results, _earlier(chosen, against, alike)) if against else None
    breakdowns = breakdowns_by(chosen, judges, results, by)
    print_results(chosen, results, as_json=as_json, against=found, breakdowns=breakdowns)
    if report:
        from leaderboard.views.report import html_report

        reasons, wrong_pairs = given_reasons(chosen, judges), pairs_to_quote(chosen, judges)
        page = html_report(
            chosen, results, instance, reasons=reasons, wrong_pairs=wrong_pairs, against=found, breakdowns=breakdowns
        )
        ReportFile(report).write_page(page)
        warn(f"Wrote {report}")


def _read(files: list[Path], benchmark: Benchmarks, **reading: Any) -> dict[Benchmark, list[Scores]]:
    judges, notes = read_judges(files, benchmark, **reading)
    for note in notes:
        warn(note)
    return judges


def _earlier(benchmark: Benchmark, file: Path, reading: dict[str, Any]) -> list[Scores]:
    try:
        read = _read([file], benchmark.folder, **reading)
        if len(read) > 1:
            raise InputError(f"It has scores for several benchmarks. Give only those for {benchmark.title}.")
    except InputError as error:
        raise InputError(*(f"--against {file.name}: {problem}" for problem in error.problems)) from None
    return next(iter(read.values()))
