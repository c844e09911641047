"""`panel`: combining judges on one's own machine."""

import json
from typing import Annotated

from typer import Option

from evaluator.benchmarks.score_files import read_scores
from evaluator.core.comparisons import (
    NoPanelSearch,
    Panel,
    PanelSearch,
)
from evaluator.core.errors import InputError
from evaluator.core.results import Estimate
from evaluator.core.scores import named_judge
from evaluator.core.settings import EvaluatorSettings
from evaluator.reading.columns import Vocabulary
from evaluator.reading.judges import ReadOptions
from evaluator.report import measure_all
from evaluator.sources.catalog import DEFAULT_BENCHMARK, open_track
from leaderboard.cli import options
from leaderboard.cli.terminal import print_table

VERDICTS = {"gain": "The panel does better.", "loss": "The panel does worse."}


def panel(
    files: options.ScoreFiles,
    benchmark: options.Benchmark = DEFAULT_BENCHMARK,
    judge: Annotated[
        list[str] | None, Option(help="A member of your own panel. Give two to five, or none to search.")
    ] = None,
    as_json: options.AsJson = False,
    column: options.Columns = None,
    encoding: options.Encoding = None,
) -> None:
    """Search for the best panel of up to five judges, or measure one of your own."""
    track = open_track(benchmark, EvaluatorSettings.load())
    judges = read_scores(track, files, ReadOptions(encoding=encoding, vocabulary=Vocabulary.parse(column or [])))
    systems = track.systems_for_panels()
    found: Panel | PanelSearch | NoPanelSearch
    if judge:
        everyone = [scores.judge for scores in judges]
        found = systems.combine([judges[named_judge(everyone, name)] for name in dict.fromkeys(judge)])
    else:
        found = systems.best_panel(measure_all(track, judges, diagnose=False))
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
    print(f"\nTogether: tau {_figure(found.tau)}. Against {found.best_member}: {_figure(found.gain, '+')}.")


def _print_search(found: PanelSearch) -> None:
    rows = [(member.label, f"{member.chosen:.0%} of splits") for member in found.members]
    print_table(["The panel chosen on all systems", "Chosen in"], rows)
    print(
        f"\nOn unseen systems, over {found.splits} splits: panel {found.panel_tau:.3f}, "
        f"best single judge {found.single_tau:.3f}."
    )
    print(f"Difference: {_figure(found.gain, '+')}.")


def _figure(figure: Estimate, sign: str = "") -> str:
    bounds = "" if figure.low is None else f" ({figure.low:{sign}.3f} to {figure.high:{sign}.3f})"
    return f"{figure.value:{sign}.3f}{bounds}"
