"""The command `run`."""

import gc
import json
import os
import shlex
import sys
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

from evaluator import runs
from evaluator.benchmarks.benchmark import Benchmark
from evaluator.benchmarks.groups import SUITE
from evaluator.core.errors import InputError
from evaluator.core.names import counted
from evaluator.core.options import column_choices
from evaluator.jobs import ScoreFile
from evaluator.judges.failures import RunStoppedError
from evaluator.judges.progress import Watcher, usage_in_words
from evaluator.options import LocalOptions
from evaluator.report import measure_all
from evaluator.sources.catalog import DEFAULT_BENCHMARK
from leaderboard.cli import options
from leaderboard.cli.parsing import Flags, Given
from leaderboard.cli.rechecking import print_recheck, rechecking
from leaderboard.cli.results import print_overall, print_results
from leaderboard.cli.terminal import resumable, warn

STDOUT, STDERR = 1, 2
# At Python's default of 700, the calls in flight set off a full collection every few seconds, which stalls them all.
OBJECTS_BETWEEN_COLLECTIONS = 50_000


@dataclass(frozen=True)
class RunOptions:
    out: Annotated[
        Path,
        Option(
            help="The score file to write, or for several benchmarks a folder. Replies and a judge.yaml go beside it."
        ),
    ]
    settings: Annotated[Given, Flags(LocalOptions, panel="The judge")]
    judge: Annotated[
        Path | None,
        Option(metavar="FILE", help="A judge.yaml, from a board or an earlier run. Other flags override it."),
    ] = None
    function: Annotated[
        str | None,
        Option(
            metavar="FILE.py:NAME", help="Judges by NAME(instruction, response), with any other column that it names."
        ),
    ] = None
    suite: Annotated[bool, Option("--suite", help="Runs the ten benchmarks that give an overall rank.")] = False
    benchmark: Annotated[
        list[str] | None,
        Option(metavar="NAME|DIR", help=f"A built-in benchmark or a folder. Repeatable. Default: {DEFAULT_BENCHMARK}."),
    ] = None
    responses: Annotated[
        Path | None,
        Option(
            metavar="FILE",
            help="Judges your table of id, instruction and response, or messages, with any system and context.",
        ),
    ] = None
    column: options.Columns = None
    criterion: Annotated[str | None, Option(metavar="TEXT", help="With --responses or --judge: what to rate.")] = None
    anchor: Annotated[
        str | None, Option(metavar="SYSTEM", help="With --responses: the system that anchor compares the others with.")
    ] = None
    api_key_env: options.KeyVariable = None
    trial: Annotated[bool, Option("--trial", help="Stops after the trial and its forecast.")] = False
    encoding: options.Encoding = None
    ask_again: Annotated[bool, Option("--ask-again", help="Asks again for the replies that gave no verdict.")] = False
    keep_calls: Annotated[
        bool, Option("--keep-calls", help="Keeps the stored replies although the URL or the served model has changed.")
    ] = False
    recheck: Annotated[
        bool, Option("--recheck", help="Asks 100 earlier prompts again, and exits with 1 if the judge has changed.")
    ] = False
    reasons: Annotated[
        bool, Option("--reasons", help="Adds the judge's own words to the score file, as a reason column.")
    ] = False
    batch_out: Annotated[
        Path | None, Option(metavar="FILE", help="Writes the calls still to do as an OpenAI Batch file.")
    ] = None
    batch_in: Annotated[
        list[Path] | None,
        Option(metavar="FILE", exists=True, dir_okay=False, help="Reads a batch's results or errors. Can be repeated."),
    ] = None
    batch_tokens: Annotated[
        str | None, Option(metavar="N", help="The most prompt tokens in one batch file. Default: 2M.")
    ] = None
    as_json: options.AsJson = False


def run(given: RunOptions) -> None:
    """Have a judge score benchmarks or your own responses. Repeat the command to resume."""
    if given.function and given.api_key_env:
        raise InputError("There is no use for --api-key-env with --function. Leave that out.")
    if given.responses and given.suite:
        raise InputError("--responses and --suite each say what to judge. Give only one of them.")
    settings: dict[str, Any] = {
        name: Path(value) if name == "template" else value for name, value in given.settings.items()
    }
    is_batched = bool(given.batch_out or given.batch_in)
    if not given.function:
        gc.set_threshold(OBJECTS_BETWEEN_COLLECTIONS)
    with (
        _printing_to_stderr() if given.function else nullcontext(),
        rechecking() if given.recheck else _batched() if is_batched else resumable() as watcher,
    ):
        result = runs.run(
            given.out,
            [*(SUITE if given.suite else ()), *(given.benchmark or ())],
            responses=given.responses,
            judge=given.judge,
            function=given.function,
            api_key=options.key_from(given.api_key_env) if given.api_key_env and not is_batched else None,
            columns=column_choices(given.column),
            criterion=given.criterion,
            anchor=given.anchor,
            encoding=given.encoding,
            trial=given.trial,
            ask_again=given.ask_again,
            keep_calls=given.keep_calls,
            recheck=given.recheck,
            reasons=given.reasons,
            batch_out=given.batch_out,
            batch_in=given.batch_in,
            batch_tokens=given.batch_tokens,
            watcher=watcher,
            **settings,
        )
    if result.none_scored or (result.calls_left and not result.batch_files):
        raise typer.Exit(1)
    if result.recheck:
        print_recheck(result.recheck, as_json=given.as_json)
    if result.written:
        _report(result, given.out, as_json=given.as_json)


@contextmanager
def _batched() -> Iterator[Watcher]:
    try:
        yield Watcher(on_note=warn)
    except RunStoppedError as stop:
        warn(f"Paused. {stop}")
        raise typer.Exit(1) from None


@contextmanager
def _printing_to_stderr() -> Iterator[None]:
    """Keeps the results clear of what the function, its C libraries and its child processes print."""
    stdout = os.dup(STDOUT)
    os.dup2(STDERR, STDOUT)
    try:
        with redirect_stdout(sys.stderr):
            yield
    finally:
        sys.stdout.flush()
        os.dup2(stdout, STDOUT)
        os.close(stdout)


def _report(result: runs.RunResult, out: Path, *, as_json: bool) -> None:
    """`out` is the file or folder that the command named."""
    files = result.written
    source = files[0].source
    if not isinstance(source, Benchmark):
        for note in files[0].scores.judge.notes:
            warn(note)
        _summarise(files[0], out, as_json=as_json)
        return
    measured = {
        each.source: measure_all(each.source, [each.scores], diagnose=False)
        for each in files
        if isinstance(each.source, Benchmark)
    }
    with_prompt = ", which publishes your prompt" if files[0].scores.judge.template else ""
    submit = f"To put it on a board{with_prompt}: judgeboard submit {shlex.quote(str(out))}"
    if len(files) == 1:
        print_results(source, measured[source], as_json=as_json)
        warn(f"{submit} --benchmark {source.name} --server URL")
        return
    calls = f"{counted(result.new_calls, 'new call')} and {result.reused_calls:,} reused"
    warn(f"In all: {calls}. So far: {usage_in_words(result.usage)}.")
    print_overall(measured, as_json=as_json)
    warn(f"{submit} --server URL")


def _summarise(file: ScoreFile, out: Path, *, as_json: bool) -> None:
    frame = file.to_frame()
    systems, instructions = frame["system"].nunique(), frame["instruction_id"].nunique()
    scored = int(frame["score"].count())
    unscored = {str(cause): int(count) for cause, count in frame["unscored"].value_counts().items()}
    command = f"judgeboard rank {shlex.quote(str(out))}"
    if as_json:
        counts = {"systems": systems, "instructions": instructions, "scored": scored, "unscored": unscored}
        calls = {"new_calls": file.new_calls, "reused_calls": file.reused_calls}
        print(json.dumps({"file": str(out), **counts, **calls, "next": command}, indent=2))
        return
    size = f"{counted(systems, 'system')} on {counted(instructions, 'instruction')}"
    print(f"Scored {scored:,} of {counted(len(frame), 'response')}: {size}.")
    for cause, count in unscored.items():
        print(f"Unscored ({cause}): {count:,}.")
    if systems == 1:
        print("Ranking needs a second system: add its responses, and repeat this command.")
        print("To check this judge against people's labels, make a benchmark with `judgeboard benchmark create`.")
    print(f"Next: {command}")
