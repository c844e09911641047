"""`deploy`: puts a board on a Space, and checks that it works there."""

import re
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from evaluator.core.errors import InputError
from leaderboard.cli import options
from leaderboard.cli.terminal import warn
from submissions.state.settings import REPO_ID, Settings


def deploy(
    space: Annotated[str, Argument(metavar="OWNER/NAME", help="The Space.")],
    dataset: Annotated[
        str | None, Option(help="The public dataset. Default: JUDGEBOARD_DATASET, or the Space's name.")
    ] = None,
    state: Annotated[str | None, Option(help="The private repo. Default: the dataset's name with -state.")] = None,
    operator: Annotated[list[str] | None, Option(help="A Hub user who may moderate. Repeatable. Default: you.")] = None,
    benchmark: options.Benchmarks = None,
    private: Annotated[bool, Option("--private", help="The Space and the dataset must be private too.")] = False,
    no_roster: Annotated[
        bool, Option("--no-roster", help="Removes the Space's roster. Default: sends JUDGEBOARD_ROSTER, if it is set.")
    ] = False,
    source: Annotated[Path, Option(help="The checkout to upload.")] = Path(),
    dry_run: Annotated[bool, Option("--dry-run", help="Prints the steps, and touches nothing.")] = False,
    check: Annotated[bool, Option("--check", help="Only checks the running Space, and changes nothing.")] = False,
    wait: Annotated[
        int, Option(metavar="SECONDS", min=0, help="How long to wait for the build and the import.")
    ] = 1200,
) -> None:
    """Create or update a Space and its two repos, set their settings, and check that the board works."""
    from submissions.hub.deploy import plan, run_step

    if not re.fullmatch(REPO_ID, space):
        raise InputError("Name the Space as OWNER/NAME, as in my-team/judgeboard.")
    if not check:
        flags = {"dataset": dataset or Settings.load().dataset or space, "state": state, "benchmarks": benchmark}
        settings = Settings.load(**{name: value for name, value in flags.items() if value})
        for step in plan(space, settings, source.resolve(), operator or [], private=private, no_roster=no_roster):
            print(step.description, flush=True)
            if not dry_run:
                run_step(step)
    print(f"Check the running Space, for up to {wait:,} seconds. Ctrl-C stops only the check.", flush=True)
    if dry_run:
        print("That was a dry run: nothing was changed.")
    else:
        _check(space, wait)


def _check(space: str, wait: int) -> None:
    from huggingface_hub.constants import ENDPOINT

    from submissions.hub.space import Verdict, watch

    status = watch(space, wait, lambda line: warn(f"  {line}"))
    print(*status.lines, sep="\n", flush=True)
    again = f"`judgeboard deploy {space} --check` looks again."
    if status.verdict in (Verdict.WAITING, Verdict.UNSEEN):
        warn(f"The board is not known to work yet. The Space goes on by itself, and {again}")
        raise typer.Exit(1)
    if status.verdict is Verdict.FAILED:
        warn(f"The board does not work. Mend the cause above and deploy again; {again}")
        raise typer.Exit(1)
    print(f"Deployed: {ENDPOINT}/spaces/{space}")
