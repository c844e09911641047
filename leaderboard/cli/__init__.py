"""The `judgeboard` command. Commands import the site and the Hub client only when they need them, as both are slow."""

import logging
import sys
from collections.abc import Callable, Sequence
from importlib.metadata import version
from typing import Annotated

import typer

from evaluator.core.errors import InputError
from evaluator.core.files import DISK_FULL, FREE_SOME_SPACE, is_disk_full
from leaderboard.cli import benchmarks, deploying, evaluating, operating, ranking, remote
from leaderboard.cli.parsing import Command, Group, with_option_groups
from leaderboard.cli.roster import roster
from leaderboard.cli.running import run
from leaderboard.cli.selecting import select
from leaderboard.cli.terminal import EscapingStream, warn
from submissions.state.errors import UnavailableError

app = typer.Typer(
    cls=Group,
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
)
PANELS: dict[str, tuple[Callable[..., None], ...]] = {
    "To use a judge": (run, ranking.rank),
    "To measure a judge": (select, evaluating.evaluate, evaluating.panel),
    "To put a judge on a board": (remote.submit, remote.manage),
    "To run a board": (
        operating.serve,
        operating.tick,
        roster,
        operating.sync,
        operating.verify,
        operating.moderate,
        deploying.deploy,
    ),
}
for title, commands in PANELS.items():
    for command in commands:
        app.command(cls=Command, rich_help_panel=title)(with_option_groups(command))
app.add_typer(benchmarks.app, name="benchmark", rich_help_panel="To measure a judge")
app.add_typer(benchmarks.pairs_app, name="pairs", rich_help_panel="To measure a judge")


def _print_version(asked: bool) -> None:
    if asked:
        print(f"judgeboard {version('judgeboard')}")
        raise typer.Exit


@app.callback()
def _options(
    _: Annotated[bool, typer.Option("--version", callback=_print_version, help="Prints the version.")] = False,
) -> None:
    """The leaderboard of LLM judges as system rankers."""


def main(arguments: Sequence[str] | None = None) -> None:
    """Exits with 0, with 2 for bad input, or with 1 when something else stopped the work."""
    log = logging.StreamHandler(EscapingStream(sys.stderr))
    logging.basicConfig(handlers=[log], level=logging.WARNING, format="%(asctime)s %(levelname)s %(message)s")
    try:
        app(arguments, prog_name="judgeboard")
    except Exception as error:
        if is_disk_full(error):
            warn(f"{DISK_FULL} {FREE_SOME_SPACE} Then repeat the command: what it had saved is kept.")
            raise SystemExit(1) from None
        if isinstance(error, InputError | UnavailableError):
            warn(str(error))
            raise SystemExit(2 if isinstance(error, InputError) else 1) from None
        if isinstance(error, OSError) and error.filename is not None:
            warn(f"{error.filename}: {error.strerror}. Check the path and its permissions.")
            raise SystemExit(2) from None
        raise
