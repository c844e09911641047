"""Options that several commands take."""

import os
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from evaluator.core.errors import InputError
from evaluator.options import EndpointOptions, ReadingOptions
from leaderboard.cli.parsing import flag_for

Benchmark = Annotated[str, Option(metavar="NAME|DIR", help="A built-in benchmark, or a benchmark folder.")]
Benchmarks = Annotated[
    list[str] | None, Option(metavar="DIR", help="A benchmark folder to add to the board. Repeatable.")
]
ScoreFiles = Annotated[list[Path], Argument(help="Score files, each with one judge or many.", show_default=False)]
Columns = Annotated[list[str] | None, flag_for(ReadingOptions, "column")]
Encoding = Annotated[str | None, flag_for(ReadingOptions, "encoding")]
System = Annotated[str | None, flag_for(ReadingOptions, "system")]
Declared = Annotated[str | None, flag_for(ReadingOptions, "realization")]
LowerIsBetter = Annotated[bool, flag_for(ReadingOptions, "lower_is_better", unset="")]
AsJson = Annotated[bool, Option("--json", help="Prints JSON.")]
By = Annotated[
    str | None, Option(metavar="COLUMN", help="Also gives the figures for each value of this column of the benchmark.")
]
BenchmarkName = Annotated[str | None, Option(help="The benchmark's name. Default: the folder's.")]
KeyVariable = Annotated[
    str | None, Option(metavar="NAME", help="The variable that holds the key. Default: JUDGEBOARD_API_KEY.")
]
Server = Annotated[str, Option(metavar="URL", help="The board's address, or its Space's page on the Hub.")]
Token = Annotated[str | None, Option(envvar="JUDGEBOARD_TOKEN", help="The token from the receipt.")]
BaseUrl = Annotated[str | None, flag_for(EndpointOptions, "base_url")]
MaxTokens = Annotated[str | None, flag_for(EndpointOptions, "max_tokens", unset="")]
Budget = Annotated[str | None, flag_for(EndpointOptions, "budget")]
TokenBudget = Annotated[str | None, flag_for(EndpointOptions, "token_budget")]


def key_from(variable: str | None) -> str:
    if variable and not os.environ.get(variable):
        # Its name is not repeated, in case the key itself was given here.
        raise InputError("The variable named for the key is not set. Export the key in it, and give only its name.")
    return os.environ.get(variable or "JUDGEBOARD_API_KEY", "")
