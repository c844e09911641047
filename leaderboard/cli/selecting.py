"""The command `select`."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from typer import Option

from evaluator.options import JudgeOptions
from evaluator.selection import api
from leaderboard.cli import options
from leaderboard.cli.parsing import Flags, Given
from leaderboard.cli.results import print_breakdown
from leaderboard.cli.terminal import print_table, resumable
from leaderboard.views.selection import SelectionView

HELP = {
    "budget": {"help": "US dollars, for all that the folder has spent and will spend. It pauses there."},
    "concurrency": {"flag_help": ""},
}


@dataclass(frozen=True)
class SelectOptions:
    benchmark: Annotated[str, Option(metavar="DIR", help="A benchmark folder, of labels or of preferences.")]
    model: Annotated[list[str], Option(metavar="NAME...", help="The server's names for the models to try.")]
    out: Annotated[
        Path, Option(metavar="DIR", help="The folder for judge.yaml, mistakes.csv, report.html and the stored replies.")
    ]
    settings: Annotated[Given, Flags(JudgeOptions, panel="Every candidate", without=api.NOT_SETTINGS, changes=HELP)]
    template: Annotated[
        list[Path] | None, Option(metavar="FILE...", help="The prompts to try with each model. Default: our own.")
    ] = None
    by: options.By = None
    api_key_env: options.KeyVariable = None
    encoding: options.Encoding = None
    keep_calls: Annotated[
        bool, Option("--keep-calls", help="Keeps the stored replies although the URL or a served model has changed.")
    ] = False
    as_json: options.AsJson = False


def select(given: SelectOptions) -> None:
    """Choose the best model and prompt on your own labels. Repeat the command to resume, or to add candidates."""
    with resumable() as watcher:
        selection = api.select(
            given.out,
            given.benchmark,
            model=given.model,
            template=given.template,
            by=given.by,
            api_key=options.key_from(given.api_key_env),
            encoding=given.encoding,
            keep_calls=given.keep_calls,
            watcher=watcher,
            **given.settings,
        )
    if given.as_json:
        print(json.dumps(selection.to_dict(), indent=2))
        return
    view = SelectionView(selection)
    print_table(*view.table())
    print("", view.headline, view.verdict, *view.error_rates, *view.findings, sep="\n")
    if selection.breakdown:
        print_breakdown(selection.breakdown)
    else:
        print()
    print(view.files, view.next_step, sep="\n")
